"""The operations behind gpusort.fft. On every device they check arguments as NumPy does."""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._arrays.device_view import DeviceView
from ..._core import costs
from ..._core.layout import memory_order
from ..._core.maps import may_share_storage
from ..._core.operation import Operation
from ..._core.request import Operand
from ..._core.types import FLOAT64, Array
from ..outs import copying_to, read_out
from ..transfer import Stay
from . import windows
from .operation import Spectra
from .recipe import MAX_RANK, Recipe, Step, Transform
from .samples import Samples, complex_dtype

_NUMPY: dict[Transform, Callable[..., Array]] = {
    Transform.FORWARD: np.fft.fft,
    Transform.FORWARD_REAL: np.fft.rfft,
    Transform.INVERSE: np.fft.ifft,
    Transform.INVERSE_REAL: np.fft.irfft,
}
_REAL = (Transform.FORWARD_REAL, Transform.INVERSE_REAL)
_INVERSE = (Transform.INVERSE, Transform.INVERSE_REAL)

# The power of the length that a forward transform is divided by. An inverse one gets the rest.
_NORMS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}
_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


class Conversion(Spectra):
    def __init__(self, samples: Any, scale: float, offset: float, iq: str | None) -> None:
        super().__init__("to_float", source := Samples(samples, scale, offset, iq))
        self.dtype = source.dtype_in(source.real_dtype)
        if self.size:
            order = memory_order(source.strides)
            axis = next((axis for axis in reversed(order) if source.shape[axis] > 1), 0)
            recipe = Recipe(
                Transform.NONE,
                (axis,),
                (1,),
                1,
                source.real_dtype == FLOAT64,
                source.has_pairs,
                source.scale,
                *source.offsets,
                frame_count=source.shape[axis] if source.shape else 1,
            )
            self.steps = [Step(recipe, source.shape, self.dtype, order)]
        self.place()

    def cost(self) -> costs.Cost:
        return costs.of_conversion(self.size, self.link_bytes())

    def compute(self) -> Array:
        return self.samples.whole()

    def empty_result(self) -> Array:
        return np.empty(self.samples.shape, self.dtype)


class _Line(NamedTuple):
    """A transform along one axis."""

    transform: Transform
    axis: int
    length: int

    def bin_count(self) -> int:
        return self.length // 2 + 1 if self.transform == Transform.FORWARD_REAL else self.length

    def input_count(self) -> int:
        return self.length // 2 + 1 if self.transform == Transform.INVERSE_REAL else self.length


def _line(transform: Transform, axis: Any, n: Any, shape: list[int]) -> _Line:
    """Also leaves the shape of its result in `shape`."""
    axis = normalize_axis_index(axis, len(shape))
    if n is None:
        n = 2 * (shape[axis] - 1) if transform == Transform.INVERSE_REAL else shape[axis]
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    line = _Line(transform, axis, operator.index(n))
    shape[axis] = line.bin_count()
    return line


def _groups(lines: list[_Line]) -> list[list[_Line]]:
    """Consecutive lines along different axes, which can be transformed at once."""
    groups: list[list[_Line]] = [[]]
    for line in lines:
        if len(groups[-1]) == MAX_RANK or any(line.axis == other.axis for other in groups[-1]):
            groups.append([])
        groups[-1].append(line)
    return groups


class Transforms(Spectra):
    """`lines` holds a transform, an axis and a length or None for each, in NumPy's order.

    A Hermitian transform is the real one of the other direction, with its half spectrum conjugated.
    """

    def __init__(
        self,
        function: str,
        samples: Samples,
        lines: Sequence[tuple[Transform, Any, Any]],
        norm: str | None,
        window: Any = None,
        is_hermitian: bool = False,
    ) -> None:
        super().__init__(function, samples)
        shape = list(samples.shape)
        self.lines = [_line(*line, shape) for line in lines]
        self.shape = tuple(shape)
        if not (norm is None or isinstance(norm, str)) or norm not in _NORMS:
            raise ValueError(
                f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".'
            )
        self.norm = _OPPOSITE_NORMS[norm] if is_hermitian else norm
        self.conjugates = is_hermitian
        if samples.is_complex and self.lines[0].transform == Transform.FORWARD_REAL:
            raise TypeError(f"{function} takes real samples, not {samples.array.dtype}")
        is_real = self.lines[-1].transform == Transform.INVERSE_REAL
        self.dtype = samples.real_dtype if is_real else complex_dtype(samples.real_dtype)
        self.window = None if window is None else self._read_window(window)

        if self.size and not self.obstacle:
            self.steps = self._steps()
        self.place()

    def cost(self) -> costs.Cost:
        is_real = self.lines[-1].transform == Transform.INVERSE_REAL
        number_count = math.prod(self.shape) * (1 if is_real else 2)
        length = math.prod(line.length for line in self.lines)
        return costs.of_transforms(number_count, length, self.link_bytes(), is_segmented=False)

    def _read_window(self, window: Any) -> Array:
        """It covers the samples that are used: after a cut, and before any padding."""
        _, axis, length = self.lines[0]
        available = self.samples.shape[axis]
        used = min(length, available)
        if windows.is_name(window):
            return windows.named(window, max(used, 1))
        values = windows.given(window)
        if values.dtype.kind == "c":
            raise TypeError(f"window must be real, not {values.dtype}")
        if len(values) not in (used, available):
            raise ValueError(f"window has {len(values)} values, but {used} samples are transformed")
        return values[:used]

    def _steps(self) -> list[Step]:
        samples = self.samples
        order = memory_order(samples.strides)
        shape = list(samples.shape)
        steps: list[Step] = []
        for group in _groups(self.lines):
            group.sort(key=lambda line: (line.transform in _REAL, order.index(line.axis)))
            last = group[-1]
            lengths = tuple(line.length for line in group)
            power = _NORMS[self.norm]
            gain = math.prod(lengths) ** -(1 - power if last.transform in _INVERSE else power)
            recipe = Recipe(
                last.transform,
                tuple(line.axis for line in group),
                lengths,
                min(shape[last.axis], last.input_count()),
                samples.real_dtype == FLOAT64,
                samples.has_pairs,  # Only a lone step has these four.
                samples.scale * gain,
                *samples.offsets,
                None if self.window is None else samples.weights(self.window, gain),
                conjugates=self.conjugates,
            )
            for line in group:
                shape[line.axis] = line.bin_count()
            is_real = last.transform == Transform.INVERSE_REAL
            dtype = samples.real_dtype if is_real else complex_dtype(samples.real_dtype)
            steps.append(Step(recipe, tuple(shape), dtype, order))
        return steps

    def compute(self) -> Array:
        samples, first = self.samples, self.lines[0]
        used = (slice(None),) * first.axis + (slice(first.input_count()),)
        a: Array = np.asarray(samples.array)[used]
        is_plain = samples.is_plain() and self.window is None
        if not is_plain or a.dtype != samples.dtype_in(samples.real_dtype):
            a = samples.converted(a, samples.real_dtype)
        if self.window is not None:
            np.moveaxis(a, first.axis, -1)[...] *= self.window.astype(samples.real_dtype)
        if self.conjugates and first.transform == Transform.INVERSE_REAL:
            a = a.conj()
        for line in self.lines:
            out = self.out if line is self.lines[-1] else None
            a = _NUMPY[line.transform](a, line.length, line.axis, self.norm, out)
        if self.conjugates and first.transform == Transform.FORWARD_REAL:
            np.conjugate(a, out=a)
        return a

    def empty_result(self) -> Array:
        return np.zeros(self.shape, self.dtype)

    def _can_write_directly(self, out: Operand) -> bool:
        source = self.samples.array
        if len(self.steps) != 1 or out.dtype != self.dtype or type(out) is not type(source):
            return False
        if isinstance(source, DeviceView):
            return isinstance(out, DeviceView) and not source.may_overlap(out)
        return isinstance(out, np.ndarray) and not may_share_storage(source, out)

    def into(self, out: Any) -> Operation:
        if out is None:
            return self
        destination = read_out(out, self.shape, self.dtype)
        if isinstance(destination, np.ndarray):
            destination = np.asarray(destination)
        if not self._can_write_directly(destination):
            return copying_to(out, destination, self)
        self.set_out(out, self.shape, self.dtype)
        self.place()
        return self


def line_operation(
    function: str,
    transform: Transform,
    a: Any,
    n: int | None,
    axis: int,
    norm: str | None,
    out: Any,
    scale: float = 1.0,
    offset: float = 0.0,
    window: Any = None,
    iq: str | None = None,
    *,
    is_hermitian: bool = False,
) -> Operation:
    samples, lines = Samples(a, scale, offset, iq), [(transform, axis, n)]
    return Transforms(function, samples, lines, norm, window, is_hermitian).into(out)


def _lengths_and_axes(
    shape: tuple[int, ...], s: Any, axes: Any, transform: Transform
) -> tuple[list[Any], list[Any]]:
    if axes is None:
        if s is not None:
            _deprecated("`axes` should not be `None` if `s` is not `None`")
        axes = range(-len(shape if s is None else s), 0)
    axes = [normalize_axis_index(axis, len(shape)) for axis in axes]
    if s is None:
        lengths = [shape[axis] for axis in axes]
        if lengths and transform == Transform.INVERSE_REAL:
            lengths[-1] = 2 * lengths[-1] - 2
        return lengths, axes
    if len(s := list(s)) != len(axes):
        raise ValueError(f"Shape and axes have different lengths: {len(s)} and {len(axes)}.")
    if None in s:
        _deprecated("`s` should not contain `None`")
    return [shape[axis] if n == -1 else n for n, axis in zip(s, axes, strict=True)], axes


def _deprecated(rule: str) -> None:
    warnings.warn(f"{rule} (deprecated in NumPy 2.0)", DeprecationWarning, stacklevel=5)


def nd_operation(
    function: str, transform: Transform, a: Any, s: Any, axes: Any, norm: str | None, out: Any
) -> Operation:
    samples = Samples(a)
    lengths, axes = _lengths_and_axes(samples.shape, s, axes, transform)
    others = Transform.INVERSE if transform in _INVERSE else Transform.FORWARD
    lines = [(others, axis, n) for axis, n in zip(axes, lengths, strict=True)]
    if transform in _REAL:
        if not lines:
            raise IndexError(f"{function} needs at least one axis")
        lines[-1] = (transform, axes[-1], lengths[-1])
    elif not lines:  # NumPy too hands the array back.
        array = samples.array
        stay = Stay(
            function, *((a, array.device) if isinstance(array, DeviceView) else (array, None))
        )
        return (
            stay if out is None else copying_to(out, read_out(out, array.shape, array.dtype), stay)
        )
    lines = lines if transform == Transform.INVERSE_REAL else lines[::-1]
    return Transforms(function, samples, lines, norm).into(out)
