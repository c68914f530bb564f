"""The operation behind `oaconvolve`.

The shorter input is the filter. One request transforms it into a response, which stays on the GPU,
and a second streams the longer input past that.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ... import _native
from ..._arrays.device_handle import OWN_LIBRARY
from ..._arrays.device_view import DeviceView
from ..._core import costs
from ..._core.layout import memory_order
from ..._core.operation import to_user
from ..._core.request import GpuPlan, New, Request, Target
from ..._core.types import FLOAT32, Array, Dtype, Shape
from ..cast import cast_request
from . import numpy_signals
from .extra import scipy_signal
from .operation import Spectra
from .recipe import Arrays, Recipe, Step, Synthesis, Transform
from .samples import Samples, broadcast, complex_dtype, with_entry, with_last
from .segments import check_choice

_MODES = ("full", "same", "valid")
# The bounds of the fused kernel, in parts. See kernels/fft/fused.h.
_MIN_FUSED_PARTS, _MAX_FUSED_PARTS = 128, 8192
# Frames start and end on whole lines of the cache, in the samples and in the result.
_HOP_MULTIPLE = 32


def _power_of_two_from(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _transform_length(tap_count: int, result_length: int, max_fused: int) -> int:
    """A longer transform wastes less on the overlap, and takes more work for each sample.

    The fused kernel beats cuFFT until two thirds of each frame are overlap.
    """
    if 3 * tap_count <= 2 * max_fused:
        length = min(_power_of_two_from(max(8 * tap_count, 512)), max_fused)
    else:
        length = _power_of_two_from(max(4 * tap_count, 512))
    enough = _power_of_two_from(result_length + tap_count + _HOP_MULTIPLE)
    return max(min(length, enough), _MIN_FUSED_PARTS)


def _read_axes(axes: Any, ndim: int) -> Shape:
    try:
        chosen = normalize_axis_tuple(range(ndim) if axes is None else axes, ndim, "axes")
    except TypeError:
        raise ValueError(f"axes must be an integer or some integers, not {axes!r}") from None
    if not chosen:
        raise ValueError("axes cannot be empty")
    return chosen


def _result_shape(first: Shape, second: Shape, axes: Shape, mode: str) -> Shape:
    """`axes` are those along which both inputs are longer than 1."""
    pairs = list(enumerate(zip(first, second, strict=True)))
    if any(a != b and 1 not in (a, b) for axis, (a, b) in pairs if axis not in axes):
        raise ValueError(f"incompatible shapes for in1 and in2: {first} and {second}")
    if mode == "valid" and {1, -1} <= {np.sign(first[axis] - second[axis]) for axis in axes}:
        raise ValueError("for mode 'valid', one input must be at least as large along every axis")
    if mode == "same":
        return first
    return tuple(
        max(a, b) if axis not in axes else a + b - 1 if mode == "full" else abs(a - b) + 1
        for axis, (a, b) in pairs
    )


def _precision_of(samples: Samples, taps: Samples) -> Dtype:
    """A filter is usually designed in float64, which narrow samples have no use for."""
    return FLOAT32 if samples.is_narrow() else np.promote_types(samples.real_dtype, taps.real_dtype)


class Convolution(Spectra):
    """It has no step if there are no samples, or if only SciPy can take the arguments."""

    partner: Samples
    real_dtype: Dtype
    start: int  # Where the result starts within the full convolution of the samples and the taps.

    def __init__(
        self,
        in1: Any,
        in2: Any,
        mode: str,
        axes: Any,
        *,
        scale: float,
        offset: float,
        iq: str | None,
    ) -> None:
        first, second = self.inputs = Samples(in1, scale, offset, iq), Samples(in2)
        super().__init__("oaconvolve", first)
        self.check_dtype(second)
        self.partner, self.mode, self.axes = second, mode, axes
        if len(first.shape) != len(second.shape):
            raise ValueError(
                f"in1 and in2 need as many axes, but have shapes {first.shape} and {second.shape}"
            )
        self.size = max(first.size, second.size) if first.size and second.size else 0
        if self.size and not first.shape:
            self.obstacle = "the GPU convolves along an axis, and scalars have none"
        elif self.size:
            self._read_shapes(_read_axes(axes, len(first.shape)))
        self.place()
        self.is_repeatable = False  # It takes two requests.

    def _read_shapes(self, axes: Shape) -> None:
        first, second = self.inputs
        check_choice("mode", self.mode, _MODES)
        long_axes = tuple(axis for axis in axes if 1 not in (first.shape[axis], second.shape[axis]))
        shape = _result_shape(first.shape, second.shape, long_axes, self.mode)
        if len(long_axes) > 1:
            self.obstacle = f"the GPU convolves along one axis, not {len(long_axes)}"
            return
        axis = max(long_axes or axes, key=shape.__getitem__)
        for other, length in enumerate(second.shape):
            if other != axis and length > shape[other]:  # SciPy keeps the middle along every axis.
                second = second.narrowed(other, (length - 1) // 2, 1)
        counts = first.shape[axis], second.shape[axis]
        self.start = {"full": 0, "same": (counts[1] - 1) // 2, "valid": min(counts) - 1}[self.mode]
        samples, taps = (first, second) if counts[0] >= counts[1] else (second, first)
        self.real_dtype = _precision_of(samples, taps)
        self.samples = samples.broadcast_around(axis, shape, axis)
        self.partner = taps
        self.steps = [self._filter_step(shape, axis)]

    def _delay(self) -> int:
        """A zero before the taps can make frames start at even samples, which load as pairs."""
        return self.start % 2

    def _filter_step(self, shape: Shape, axis: int) -> Step:
        is_complex = self.samples.is_complex or self.partner.is_complex
        is_single = self.real_dtype == FLOAT32
        max_fused = _MAX_FUSED_PARTS // (2 if is_complex else 1) if is_single else 0
        tap_count = self.partner.shape[axis] + self._delay()
        length = _transform_length(tap_count, shape[axis], max_fused)
        hop = (length - tap_count + 1) // _HOP_MULTIPLE * _HOP_MULTIPLE
        lead = length - hop - self.start - self._delay()
        if lead < 0:  # So many of the first samples play no part. It is an even number.
            self.samples = self.samples.narrowed(axis, -lead, self.samples.shape[axis] + lead)
            self.start += lead
        samples = self.samples
        recipe = Recipe(
            Transform.FORWARD if is_complex else Transform.FORWARD_REAL,
            (axis,),
            (length,),
            length,
            not is_single,
            samples.has_pairs,
            samples.scale,
            *samples.offsets,
            hop=hop,
            frame_count=-(-shape[axis] // hop),
            lead=max(lead, 0),
            synthesis=Synthesis.FILTER,
            result_hop=hop,
        )
        dtype = complex_dtype(self.real_dtype) if is_complex else self.real_dtype
        return Step(recipe, shape, dtype, memory_order(samples.strides))

    def cost(self) -> costs.Cost:
        if not self.steps:
            return costs.of_transforms(
                6 * self.size, self.size, self.link_bytes(), is_segmented=False
            )
        recipe, shape, dtype, _ = self.steps[0]
        count = 2 * math.prod(shape) * (2 if dtype.kind == "c" else 1)
        return costs.of_transforms(count, recipe.lengths[0], self.link_bytes(), is_segmented=True)

    def _has_wide_taps(self) -> bool:
        return self.partner.real_dtype.itemsize > self.real_dtype.itemsize

    def _narrow_taps(self) -> New | None:
        """Return what taps on the GPU must first be cast to, if anything."""
        taps = self.partner.array
        if not (self._has_wide_taps() and isinstance(taps, DeviceView)):
            return None
        return New(
            taps.shape, complex_dtype(FLOAT32) if taps.dtype.kind == "c" else FLOAT32, OWN_LIBRARY
        )

    def _response_request(self, narrow_taps: DeviceView | None) -> tuple[Request, New]:
        recipe, taps = self.steps[0].recipe, self.partner
        if narrow_taps is not None:
            taps = taps.holding(narrow_taps)
        elif self._has_wide_taps():
            taps = Samples(taps.whole().astype(taps.dtype_in(FLOAT32)))
        (axis,), (length,) = recipe.axes, recipe.lengths
        bin_count = length if recipe.transform == Transform.FORWARD else length // 2 + 1
        shape = with_entry(taps.shape, axis, bin_count)
        order = with_last(memory_order(self.samples.strides), axis)
        response = New(shape, complex_dtype(self.real_dtype), OWN_LIBRARY, order)
        options = Recipe(
            recipe.transform,
            (axis,),
            (length,),
            taps.shape[axis] + self._delay(),
            recipe.is_double,
            taps.has_pairs,
            taps.scale / length,
            *taps.offsets,
            lead=self._delay(),
        )._asdict()
        return self.checked(Arrays(taps.array, result=response).request(options)), response

    def _filter_request(self, response: DeviceView) -> Request:
        (step,) = self.steps
        (axis,) = step.recipe.axes
        rows = broadcast(response, with_entry(step.shape, axis, response.shape[axis]))
        return self.step_request(step, self.samples.array, rows)

    def plan_gpu(self, budget: int) -> GpuPlan:
        if not self.steps:
            return super().plan_gpu(budget)
        narrow = self._narrow_taps()
        request, response = self._response_request(None if narrow is None else narrow.model())
        held = 0 if narrow is None else _native.block_footprint(narrow.nbytes)
        peak = held + request.plan(max(budget - held, 0), self.gpu).device_bytes
        if narrow is not None:
            peak = max(peak, cast_request(self.partner.array, narrow).plan(budget).device_bytes)
        held = _native.block_footprint(response.nbytes)
        plan = self._filter_request(response.model()).plan(max(budget - held, 0), self.gpu)
        return plan._replace(device_bytes=max(held + plan.device_bytes, peak))

    def run_gpu(self, target: Target) -> Any:
        if not self.steps:
            return super().run_gpu(target)

        def held_result(request: Request) -> DeviceView:
            view: DeviceView = target.run(request).results[0]
            target.held_bytes = _native.block_footprint(view.nbytes)
            return view

        target.held_bytes, view = 0, None
        if narrow := self._narrow_taps():
            view = held_result(cast_request(self.partner.array, narrow))
        view = held_result(self._response_request(view)[0])
        return to_user(held_result(self._filter_request(view)))

    def compute(self) -> Array:
        if not self.steps:
            return self._with_scipy()
        result, (axis,) = self.host_result(), self.steps[0].recipe.axes
        taps = self.partner.broadcast_around(axis, result.shape, axis)
        numpy_signals.convolve(result, self.samples, taps, axis, self.start, self.real_dtype)
        return result

    def _with_scipy(self) -> Array:
        real_dtype = _precision_of(*sorted(self.inputs, key=lambda a: -a.size))
        arrays = (a.converted(np.asarray(a.array), real_dtype) for a in self.inputs)
        oaconvolve = scipy_signal("oaconvolve with these arguments").oaconvolve
        return oaconvolve(*arrays, self.mode, self.axes)  # type: ignore[no-any-return]

    def empty_result(self) -> Array:
        return np.empty(0)
