"""Runs steps on the GPU, wherever their samples are and wherever their result goes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _native
from ..._arrays.device_view import DeviceView
from ..._arrays.libraries import device_view
from ..._arrays.outputs import check_device_out, check_out
from ..._arrays.transfers import upload_request
from ..._core.layout import layout_model
from ..._core.maps import overlap_in_a_file
from ..._core.operation import Operation
from ..._core.request import NOTHING_TO_DO, GpuPlan, New, Operand, Request, Rows, Target
from ..._core.sizes import UNLIMITED
from ..._core.types import FLOAT64, Array, Dtype, Shape
from .extra import is_cufft_ready, require_cufft
from .recipe import Step
from .samples import Samples

# No machine has so much memory, and the engine's sums of a few such sizes cannot overflow.
_MAX_BYTES = 1 << 56
# A request that is kept for later calls keeps its window too.
_MAX_KEPT_WINDOW_LENGTH = 1 << 13
_COORDINATE_NAMES = ("frequencies", "times")


def _result_bytes(step: Step) -> int:
    return math.prod(step.shape) * step.dtype.itemsize


class Spectra(Operation):
    """Each step takes the result of the one before. There are none if there are no samples."""

    steps: Sequence[Step] = ()
    # Frequencies, and perhaps times, are returned before the result, and kept where that is. Only
    # an operation with one step, or none, has any.
    coordinate_shapes: tuple[Shape, ...] = ()
    obstacle: str | None = None
    out: DeviceView | Array | None = None
    given_out: object = None

    def __init__(self, function: str, samples: Samples) -> None:
        self.function, self.samples, self.size = function, samples, samples.size
        if samples.real_dtype.itemsize > FLOAT64.itemsize:
            self.obstacle = f"the GPU cannot transform samples of dtype {samples.array.dtype}"

    def compute(self) -> Array:
        """Return the result from the CPU, in `out` if that is a NumPy array."""
        raise NotImplementedError

    def empty_result(self) -> Array:
        raise NotImplementedError

    def coordinates(self) -> Sequence[Array]:
        return ()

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
        """Called last, when the operation is complete."""
        if any(_result_bytes(step) > _MAX_BYTES for step in self.steps):
            raise ValueError(f"a result of shape {self.steps[-1].shape} is too big")
        self.find_home([self.samples.array, self.out])
        if self.out is not None:
            self.library = self.out.library if isinstance(self.out, DeviceView) else None
        elif len(self.steps) == 1 and not self.coordinate_shapes:
            window = self.steps[0].recipe.window
            self.is_repeatable = window is None or window.size <= _MAX_KEPT_WINDOW_LENGTH

    def link_bytes(self) -> int:
        """Return the bytes of the samples and of the result."""
        return self.samples.array.nbytes + sum(map(_result_bytes, self.steps[-1:]))

    def gpu_obstacle(self) -> str | None:
        return self.obstacle

    def run_cpu(self) -> Any:
        result = self.compute() if self.size else self.empty_result()
        return self._answer(self.coordinates(), result)

    def _answer(self, coordinates: Sequence[Any], result: Any) -> Any:
        result = result if self.out is None else self.given_out
        return (*coordinates, result) if coordinates else result

    def _new_coordinates(self) -> list[New]:
        if self.library is None:
            return []
        dtype = self.library.coordinate_dtype()
        return [self.new(shape, dtype) for shape in self.coordinate_shapes]

    def _request(self, step: Step, source: Operand, coordinates: Sequence[Array] = ()) -> Request:
        """A request that is only to be planned needs no `coordinates`."""
        new = New(step.shape, step.dtype, self.library, None if self.library else step.order)
        options, results = step.recipe._asdict(), self._new_coordinates()
        for name, result, values in zip(_COORDINATE_NAMES, results, coordinates, strict=False):
            options[name] = values.astype(result.dtype, copy=False)
        rows = (Rows(new if self.out is None else self.out), *map(Rows, results))
        request = Request("spectra", options, (Rows(source),), rows)
        if not is_cufft_ready(self.gpu) and request.plan(UNLIMITED, self.gpu).algorithm == "cuFFT":
            require_cufft(self.gpu)
        return request

    def request(self) -> Request:
        return self._request(self.steps[0], self.samples.array)

    def finish(self, results: list[Any], report: int) -> Any:
        return results[0] if self.library is None else self.library.wrap(results[0])

    def _empty_answer(self) -> list[Array]:
        """Return the arrays to upload where there are no samples, and the result is on the GPU."""
        dtype = self.library.coordinate_dtype()
        arrays = [values.astype(dtype) for values in self.coordinates()]
        return arrays if self.out is not None else [*arrays, self.empty_result()]

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.library is not None and not self.steps:
            sizes = (_native.block_footprint(a.nbytes) for a in self._empty_answer())
            return NOTHING_TO_DO._replace(device_bytes=sum(sizes))
        largest, source, held = NOTHING_TO_DO, self.samples.array, 0
        for step in self.steps:
            plan = self._request(step, source).plan(max(budget - held, 0), self.gpu)
            if held + plan.device_bytes >= largest.device_bytes:
                largest = plan._replace(device_bytes=held + plan.device_bytes)
            if self.library is None:
                source = layout_model(step.shape, step.dtype, step.order)
            else:
                source = DeviceView(None, self.library, 0, step.shape, None, step.dtype, 0, 0)
                held = _native.block_footprint(source.nbytes)
        return largest

    def _run_with_no_samples(self, target: Target) -> Any:
        if self.library is None:
            return self.run_cpu()
        arrays = []
        for a in self._empty_answer():
            (view,) = target.run(upload_request(a, self.library)).results
            target.held_bytes += _native.block_footprint(view.nbytes)
            arrays.append(self.library.wrap(view))
        result = arrays.pop() if self.out is None else None
        return self._answer(arrays, result)

    def run_gpu(self, target: Target) -> Any:
        target.held_bytes = 0
        if not self.steps:
            return self._run_with_no_samples(target)
        coordinates, result = self.coordinates(), self.samples.array
        for step in self.steps:
            result, *views = target.run(self._request(step, result, coordinates)).results
            target.held_bytes = _native.block_footprint(result.nbytes) if self.library else 0
        if self.library is None:
            return self._answer(coordinates, result)
        if self.out is None:
            result = self.library.wrap(result)
        else:
            self.library.note_write(self.given_out)
        return self._answer(list(map(self.library.wrap, views)), result)
