"""Runs steps on the GPU, wherever their samples are and wherever their result goes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _native
from ..._arrays.conversions import converted
from ..._arrays.device_view import DeviceView, Library, view_of_block
from ..._arrays.libraries import device_view
from ..._arrays.outputs import check_device_out, check_out
from ..._arrays.transfers import upload_bytes, upload_in_c_order
from ..._core.dispatch import NO_TIME, NOTHING_TO_DO, GpuPlan, Job, Phases, Target, add_phases
from ..._core.layout import empty_in_order, layout_model
from ..._core.maps import overlap_in_a_file
from ..._core.types import FLOAT64, Array, Dtype
from ..resident_job import common_device
from .extra import load_cufft
from .recipe import Step, Transform
from .samples import Samples

# No machine has so much memory, and the runtime's sums of a few such sizes cannot overflow.
_MAX_BYTES = 1 << 56


def _result_bytes(step: Step) -> int:
    return math.prod(step.shape) * step.dtype.itemsize


class SpectraJob(Job[Any]):
    """Each step takes the result of the one before. There are none if there are no samples."""

    steps: Sequence[Step] = ()
    coordinates: tuple[Array, ...] = ()  # Returned before the result, and kept where that is.
    obstacle: str | None = None
    out: DeviceView | Array | None = None
    given_out: object = None
    library: Library | None = None  # Whose arrays the results are, if they stay on a GPU.

    def __init__(self, function: str, samples: Samples) -> None:
        self.function, self.samples, self.size = function, samples, samples.size
        if samples.real_dtype.itemsize > FLOAT64.itemsize:
            self.obstacle = f"the GPU cannot transform samples of dtype {samples.array.dtype}"

    def compute(self) -> Array:
        """The result, on the CPU; in `out`, if that is a NumPy array."""
        raise NotImplementedError

    def empty_result(self) -> Array:
        raise NotImplementedError

    def coordinate_values(self) -> Sequence[Array]:
        """A long one may be only a model in `coordinates`, so that a plan takes no memory."""
        return self.coordinates

    def set_out(self, out: Any, shape: tuple[int, ...], dtype: Dtype) -> None:
        view: DeviceView | Array | None = device_view(out, keeps_values=True)
        source = self.samples.array
        if isinstance(view, DeviceView):
            check_device_out(view, dtype, shape)
        else:
            check_out(out, np.empty(0, dtype), shape)
            if isinstance(source, np.ndarray) and (
                np.may_share_memory(source, out) or overlap_in_a_file(source, out)
            ):
                raise ValueError("out must not share memory with the samples")
            view = self.host_out = np.asarray(out)
        self.out, self.given_out = view, out

    def place(self) -> None:
        """Called last, when the job is complete."""
        if any(_result_bytes(step) > _MAX_BYTES for step in self.steps):
            raise ValueError(f"a result of shape {self.steps[-1].shape} is too big")
        destination = self.samples.array if self.out is None else self.out
        if isinstance(destination, DeviceView):
            self.library = destination.library
        views = [a for a in (self.samples.array, self.out) if isinstance(a, DeviceView)]
        if views:
            self.home = common_device(self.function, views)
            if self.obstacle:
                raise TypeError(f"{self.obstacle}; move the operands with gpusort.to_host")

    def gpu_obstacle(self) -> str | None:
        return self.obstacle

    def run_cpu(self) -> Any:
        result = self.compute() if self.size else self.empty_result()
        return self._answer(self.coordinate_values(), result)

    def _answer(self, coordinates: Sequence[Any], result: Any) -> Any:
        result = result if self.out is None else self.given_out
        return (*coordinates, result) if coordinates else result

    def _load_cufft(self) -> None:
        """Also where the fused kernel would do, so that no length fails where another worked."""
        if self.steps and self.steps[0].recipe.transform != Transform.NONE:
            load_cufft()

    def _companions(self, coordinates: Sequence[Array]) -> list[Array]:
        """What is made on the host, and uploaded to join a result that stays on the GPU."""
        if self.library is None:
            return []
        dtype = self.library.coordinate_dtype()
        arrays = [converted(values, dtype) for values in coordinates]
        return arrays if self.steps or self.out is not None else [*arrays, self.empty_result()]

    def _destination(self, step: Step, is_model: bool) -> tuple[DeviceView | Array, int]:
        """Where a step writes, and the device memory that this will take."""
        if self.out is not None:
            return self.out, 0
        source = self.samples.array
        if isinstance(source, DeviceView):
            view = source._replace(address=0, shape=step.shape, strides=None, dtype=step.dtype)
            return view, _native.block_footprint(_result_bytes(step))
        make = layout_model if is_model else empty_in_order
        return make(step.shape, step.dtype, step.order), 0

    def plan_gpu(self, budget: int) -> GpuPlan:
        self._load_cufft()
        source, source_bytes = self.samples.array, 0
        fixed = sum(map(upload_bytes, self._companions(self.coordinates)))
        largest = NOTHING_TO_DO._replace(device_bytes=fixed)
        for step in self.steps:
            result, result_bytes = self._destination(step, is_model=True)
            held = fixed + source_bytes + result_bytes
            algorithm, step_bytes, batch_count = _native.plan_spectra(
                step.recipe, source, result, max(budget - held, 0)
            )
            if step_bytes + held >= largest.device_bytes:
                largest = GpuPlan(algorithm, step_bytes + held, batch_count)
            source, source_bytes = result, result_bytes
        return largest

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        self._load_cufft()
        library, is_new = self.library, self.out is None
        if library is None and not self.steps:
            return self.run_cpu(), NO_TIME

        phases, fixed = NO_TIME, 0
        companions = list(self.coordinate_values()) if library is None else []
        if library is not None:
            for values in self._companions(self.coordinate_values()):
                view, more = upload_in_c_order(values, target, library)
                companions.append(library.wrap(view))
                phases, fixed = add_phases(phases, (sum(more), 0, 0)), fixed + upload_bytes(values)

        source, source_bytes, peak = self.samples.array, 0, fixed
        for step in self.steps:
            result, result_bytes = self._destination(step, is_model=False)
            left = target._replace(
                budget=max(target.budget - fixed - source_bytes - result_bytes, 0)
            )
            (block, more), taken = _native.run_spectra(step.recipe, source, result, is_new, left)
            if library is not None and is_new:
                result = view_of_block(block, step.shape, step.dtype, target.device, library)
            phases, peak = add_phases(phases, more), max(peak, fixed + source_bytes + taken)
            source, source_bytes = result, result_bytes
        self.peak_bytes = peak

        if library is None:
            return self._answer(companions, source), phases
        if not is_new:
            library.note_write(self.given_out)
            return self._answer(companions, None), phases
        assert isinstance(source, DeviceView)
        last = library.wrap(source) if self.steps else companions.pop()
        return self._answer(companions, last), phases
