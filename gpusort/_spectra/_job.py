"""Runs steps on the GPU, wherever their samples are and wherever their result goes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native
from .._device_view import DEFAULT_STREAM, DeviceView, Dtype, view_of_block
from .._dispatch import NO_TIME, GpuPlan, Phases, Target, add_phases
from .._libraries import operand
from .._numpy_sort import Array
from .._resident_job import ResidentJob
from .._sort_arguments import check_device_out, check_out
from .._transfer_jobs import download, empty_in_order, layout_model, upload_bytes, upload_in_c_order
from ._extra import load_cufft
from ._recipe import Step, Transform
from ._samples import FLOAT64, Samples

# No machine has so much memory, and the runtime's sums of a few such sizes cannot overflow.
_MAX_BYTES = 1 << 56


def _result_bytes(step: Step) -> int:
    return math.prod(step.shape) * step.dtype.itemsize


class SpectraJob(ResidentJob[Any]):
    """Each step takes the result of the one before. There are none if there are no samples."""

    steps: Sequence[Step] = ()
    coordinates: tuple[Array, ...] = ()  # Returned before the result, and kept where that is.
    obstacle: str | None = None
    out: DeviceView | Array | None = None
    given_out: object = None
    views: list[DeviceView] | None = None  # The samples and any `out`, if either is on a GPU.

    def __init__(self, function: str, samples: Samples) -> None:
        self.function, self.samples, self.size = function, samples, samples.size
        if samples.real_dtype.itemsize > FLOAT64.itemsize:
            self.obstacle = f"the GPU cannot transform samples of dtype {samples.array.dtype}"

    def compute(self) -> Array:
        """The result, on the CPU; in `out`, if that is a NumPy array."""
        raise NotImplementedError

    def empty_result(self) -> Array:
        raise NotImplementedError

    def set_out(self, out: Any, shape: tuple[int, ...], dtype: Dtype) -> None:
        view = operand(out) if not isinstance(out, list | tuple) else None
        source = self.samples.array
        if isinstance(view, DeviceView):
            check_device_out(view, dtype, shape)
        else:
            check_out(out, np.empty(0, dtype), shape)
            if isinstance(source, np.ndarray) and np.may_share_memory(source, out):
                raise ValueError("out must not share memory with the samples")
            view = np.asarray(out)
        self.out, self.given_out = view, out

    def place(self) -> None:
        """Called last, when the job is complete."""
        if any(_result_bytes(step) > _MAX_BYTES for step in self.steps):
            raise ValueError(f"a result of shape {self.steps[-1].shape} is too big")
        operands = [self.samples.array, *([self.out] if isinstance(self.out, DeviceView) else [])]
        if isinstance(operands[0], DeviceView) or len(operands) > 1:
            self.views = self.settle(operands)
            self.takes_memory_once = True  # Or as good as: `out` is written last.
            if self.obstacle:
                raise TypeError(f"{self.obstacle}; move the operands with gpusort.to_host")

    def gpu_obstacle(self) -> str | None:
        return self.obstacle

    def run_cpu(self) -> Any:
        return self._answer(self.coordinates, self.compute() if self.size else self.empty_result())

    def _answer(self, coordinates: Sequence[Any], result: Any) -> Any:
        result = result if self.out is None else self.given_out
        return (*coordinates, result) if coordinates else result

    def _load_cufft(self) -> None:
        """Also where the fused kernel would do, so that no length fails where another worked."""
        if self.steps and self.steps[0].recipe.transform != Transform.NONE:
            load_cufft()

    def _companions(self, views: list[DeviceView]) -> list[Array]:
        """What is made on the host, and uploaded to join a result that stays on the GPU."""
        if isinstance(self.out, np.ndarray):
            return []
        dtype = views[0].library.coordinate_dtype()
        arrays = [values.astype(dtype, copy=False) for values in self.coordinates]
        return arrays if self.steps else [*arrays, self.empty_result()]

    def _destination(self, step: Step, source: DeviceView) -> tuple[DeviceView, int]:
        """Where a step on the GPU writes, and the memory that this will take."""
        if isinstance(self.out, DeviceView):
            return self.out, 0
        view = DeviceView(
            0,
            step.shape,
            None,
            step.dtype,
            DEFAULT_STREAM,
            source.device,
            True,
            None,
            source.library,
        )
        return view, _native.block_footprint(_result_bytes(step))

    def plan_gpu(self, budget: int) -> GpuPlan:
        self._load_cufft()
        source: DeviceView | Array = self.views[0] if self.views else self.samples.array
        fixed = self.upload_bytes
        if self.views:
            fixed += sum(map(upload_bytes, self._companions(self.views)))
        plans, source_bytes = [], 0
        for step in self.steps:
            result: DeviceView | Array
            if isinstance(source, DeviceView):
                result, result_bytes = self._destination(step, source)
            else:
                result, result_bytes = self._host_model(step), 0
            held = fixed + source_bytes + result_bytes
            name, size, count = _native.plan_spectra(
                step.recipe, source, result, max(budget - held, 0)
            )
            plans.append(GpuPlan(name, size + held, count))
            source, source_bytes = result, result_bytes
        return max(
            plans, key=lambda plan: plan.device_bytes, default=GpuPlan("nothing to do", fixed, 1)
        )

    def _host_model(self, step: Step) -> Array:
        if isinstance(self.out, np.ndarray):
            return self.out
        if step is self.steps[-1]:
            return layout_model(step.shape, step.order)
        return empty_in_order(step.shape, step.dtype, step.order)  # Its pages are never touched.

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        self._load_cufft()
        self.peak_bytes = 0
        if self.views:
            return self._run_resident(self.views, target)
        if not self.steps:
            return self.run_cpu(), NO_TIME
        source, phases = self.samples.array, NO_TIME
        for step in self.steps:
            result = (
                empty_in_order(step.shape, step.dtype, step.order) if self.out is None else self.out
            )
            (_, more), taken = _native.run_spectra(
                step.recipe, source, result, self.out is None, target
            )
            source, phases = result, add_phases(phases, more)
            self.peak_bytes = max(self.peak_bytes, taken)
        return self._answer(self.coordinates, source), phases

    def _run_resident(self, views: list[DeviceView], target: Target) -> tuple[Any, Phases]:
        library = views[-1].library
        (source, *_), phases = self.upload(views, target)
        companions, fixed = [], self.upload_bytes
        for values in self._companions(views):
            view, more = upload_in_c_order(values, target, library)
            companions.append(library.wrap(view))
            phases, fixed = add_phases(phases, (sum(more), 0, 0)), fixed + upload_bytes(values)

        peak, source_bytes = fixed, 0
        for step in self.steps:
            result, result_bytes = self._destination(step, source)
            left = target._replace(
                budget=max(target.budget - fixed - source_bytes - result_bytes, 0)
            )
            is_new = result is not self.out
            (block, more), taken = _native.run_spectra(step.recipe, source, result, is_new, left)
            if is_new:
                result = view_of_block(block, step.shape, step.dtype, source.device, library)
            phases, peak = add_phases(phases, more), max(peak, fixed + source_bytes + taken)
            source, source_bytes = result, result_bytes
        self.peak_bytes = peak

        if isinstance(self.out, np.ndarray):
            if self.steps:
                self.out[...], more = download(source, target)
                phases = add_phases(phases, more)
            return self._answer(self.coordinates, None), phases
        if self.out is not None:
            library.note_write(self.given_out)
            return self._answer(companions[: len(self.coordinates)], None), phases
        result = library.wrap(source) if self.steps else companions.pop()
        return self._answer(companions, result), phases
