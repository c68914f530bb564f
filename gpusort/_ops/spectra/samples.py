"""An array of samples with its layout, offset and scale checked, and its conversion on the CPU."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..._arrays.conversions import widened
from ..._arrays.device_view import DeviceView, dtype_name
from ..._arrays.masks import is_masked
from ..._arrays.operands import numbers
from ..._core.request import Operand
from ..._core.types import FLOAT32, FLOAT64, USER_DEFINED, Array, Dtype, Shape, numpy_dtype

# The precision in which each type is transformed. It is NumPy's, but for 8- and 16-bit samples.
_REAL_DTYPES: dict[str, Dtype] = {
    **dict.fromkeys("bBhHefF", FLOAT32),
    **dict.fromkeys("?iIlLqQdD", FLOAT64),
    **dict.fromkeys("gG", np.dtype(np.longdouble)),
}


def complex_dtype(real_dtype: Dtype) -> Dtype:
    return np.dtype(real_dtype.char.upper())


def _real_number(name: str, value: Any) -> float:
    if type(value) is not float:
        if np.ndim(value) or np.iscomplexobj(value) or not hasattr(value, "__float__"):
            raise TypeError(f"{name} must be a real number, not {value!r}")
        value = float(value)
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return value  # type: ignore[no-any-return]


def _with_layout(a: Operand, shape: Shape, strides: Shape) -> Operand:
    if isinstance(a, DeviceView):
        return a.replace(shape=shape, strides=strides)
    return as_strided(a, shape, strides, writeable=False)


def narrowed(a: Operand, axis: int, start: int, length: int) -> Any:
    """Return the view of `a` that has `length` entries along `axis`, from `start` on."""
    if isinstance(a, DeviceView):
        shape = with_entry(a.shape, axis, length)
        return a.replace(offset=start * a.strides[axis], shape=shape, strides=a.strides)
    return a[(*[slice(None)] * axis, slice(start, start + length))]


def broadcast(a: Operand, shape: Shape) -> Operand:
    """Stretch the axes of length 1 to `shape`, which has as many axes as `a`."""
    steps = zip(a.strides, a.shape, shape, strict=True)
    strides = tuple(step if have == want else 0 for step, have, want in steps)
    return a if shape == a.shape else _with_layout(a, shape, strides)


def with_entry(shape: Shape, axis: int, entry: int) -> Shape:
    return (*shape[:axis], entry, *shape[axis + 1 :])


def with_last(axes: Iterable[int], axis: int) -> Shape:
    return (*(other for other in axes if other != axis), axis)


def _as_pairs(a: Operand, iq: object) -> Operand:
    if not isinstance(iq, str) or iq not in ("interleaved", "pairs"):
        raise ValueError(f"iq must be 'interleaved', 'pairs' or None, not {iq!r}")
    if a.dtype.kind == "c":
        raise TypeError(f"iq={iq!r} takes real numbers, but the samples are {a.dtype} already")
    if iq == "pairs":
        if a.shape[-1:] != (2,):
            raise ValueError(
                f"iq='pairs' needs a last axis of length 2, but the shape is {a.shape}"
            )
        return a
    count = a.shape[-1] if a.shape else 1
    if count % 2:
        raise ValueError(
            f"iq='interleaved' needs a Q for each I, but the last axis has an odd count, {count}"
        )
    *outer, step = a.strides
    shape, strides = (*a.shape[:-1], count // 2, 2), (*outer, 2 * step, step)
    return _with_layout(a, shape, strides)


class Samples:
    """`shape` and `strides` are those of the samples, real or complex. `array` may have pairs."""

    def __init__(self, a: Any, scale: Any = 1.0, offset: Any = 0.0, iq: str | None = None) -> None:
        if is_masked(a):
            raise TypeError("a masked array has no spectrum; fill it first")
        array = numbers(a)
        if not isinstance(array, DeviceView):
            array = np.asarray(array)
        dtype = numpy_dtype(array.dtype)
        if dtype.char not in _REAL_DTYPES or dtype.isbuiltin == USER_DEFINED:
            raise TypeError(f"samples must be numbers of a NumPy dtype, not {dtype_name(dtype)}")
        if isinstance(array, DeviceView) and not dtype.isnative:
            raise TypeError(f"samples on the GPU must be in its byte order, not {dtype}")
        self.real_dtype = _REAL_DTYPES[dtype.char]
        self.has_pairs = iq is not None
        self.is_complex = self.has_pairs or dtype.kind == "c"
        self._hold(_as_pairs(array, iq) if self.has_pairs else array)
        self.scale = _real_number("scale", scale)
        offset = _real_number("offset", offset)
        self.offsets = (offset, offset if self.has_pairs else 0.0)

    def _hold(self, array: Operand) -> None:
        self.array = array
        self.shape: Shape = array.shape[:-1] if self.has_pairs else array.shape
        self.strides = array.strides[: len(self.shape)]
        self.size = math.prod(self.shape)

    def holding(self, array: Operand) -> "Samples":
        """Return samples that are converted as these are. `array` has pairs if they have."""
        other = copy.copy(self)
        other._hold(array)
        return other

    def narrowed(self, axis: int, start: int, length: int) -> "Samples":
        return self.holding(narrowed(self.array, axis, start, length))

    def broadcast_around(self, own_axis: int, shape: Shape, axis: int) -> "Samples":
        """Return these with `own_axis` at `axis`, and their other axes broadcast to `shape`."""
        array, ndim = self.array, len(self.shape)
        if own_axis == axis and with_entry(shape, axis, self.shape[axis]) == self.shape:
            return self
        layout = list(zip(array.shape, array.strides, strict=True))
        along = layout.pop(own_axis)
        layout[:0] = [(1, 0)] * (len(shape) - ndim)
        layout.insert(axis, along)
        lengths, strides = zip(*layout, strict=True)
        if lengths != array.shape or strides != array.strides:
            array = _with_layout(array, lengths, strides)
        return self.holding(
            broadcast(array, with_entry(shape, axis, along[0]) + lengths[len(shape) :])
        )

    def is_narrow(self) -> bool:
        """Whether they have at most 16 bits, and so never need double precision."""
        return self.real_dtype == FLOAT32 and self.array.dtype.itemsize <= 2

    def is_plain(self) -> bool:
        return self.scale == 1 and not any(self.offsets) and not self.has_pairs

    def dtype_in(self, real_dtype: Dtype) -> Dtype:
        return complex_dtype(real_dtype) if self.is_complex else real_dtype

    def converted(self, part: Array, real_dtype: Dtype) -> Array:
        """Return `array`, or a part of it, as floats that are rounded exactly as on the GPU."""
        part, dtype = widened(part), self.dtype_in(real_dtype)
        if self.has_pairs:
            result = np.empty(part.shape[:-1], dtype)
            numbers = [result[..., np.newaxis].view(real_dtype)]
            numbers[0][...] = part
        else:
            result = part.astype(dtype)
            numbers = [result.real, result.imag] if self.is_complex else [result]
        for values, offset in zip(numbers, self.offsets, strict=False):
            coarse = real_dtype.type(offset)
            for level in filter(None, (coarse, real_dtype.type(offset - float(coarse)))):
                values -= level
            if self.scale != 1:
                values *= real_dtype.type(self.scale)
        return result

    def whole(self) -> Array:
        """Return all the samples, converted, for a function that must have them at once."""
        return self.converted(np.asarray(self.array), self.real_dtype)

    def weights(self, window: Array, gain: float) -> Array:
        """Return a real window as the GPU takes it."""
        weights = np.multiply(window, self.scale * gain, dtype=FLOAT64)
        return for_each_part(weights, self.dtype_in(self.real_dtype))


def for_each_part(values: Array, dtype: Dtype) -> Array:
    """Return real factors for samples of `dtype`, in its precision, with one for each part."""
    factors = values.astype(dtype.char.lower())
    return factors.repeat(2) if dtype.kind == "c" else factors
