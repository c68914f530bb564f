"""Views of an array on a GPU. Where it can, NumPy works out their layout, on a model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..._arrays.device_view import DeviceView, transposed
from ..._core.layout import NO_BYTES, memory_order
from ..._core.types import Array, Dtype, Shape

# Elements of no size, so that a model of any layout needs no memory behind it.
_NOTHING = np.empty(1, NO_BYTES)


def rearranged(view: DeviceView, arrange: Callable[[Array], Array]) -> DeviceView:
    """Return the view that `arrange` would give of a NumPy array. It must not make a copy."""
    whole = as_strided(_NOTHING, view.shape, view.strides)
    part = arrange(whole)
    offset = part.ctypes.data - whole.ctypes.data if part.size else 0
    # The direction of an axis that takes no step would only trouble other libraries.
    steps = zip(part.strides, part.shape, strict=True)
    strides = tuple(step if length > 1 and part.size else abs(step) for step, length in steps)
    is_writable = view.is_writable and part.flags.writeable
    return view.replace(offset=offset, shape=part.shape, strides=strides, is_writable=is_writable)


def flags_of(view: DeviceView) -> Any:
    item = np.empty(1, f"V{view.dtype.itemsize}")
    return as_strided(item, view.shape, view.strides, writeable=view.is_writable).flags


def axes_in_order(view: DeviceView, order: Any) -> Shape:
    """Return the axes from the slowest to the fastest, as NumPy's argument `order` has them."""
    _NOTHING.copy(order)  # Raises for an order that NumPy does not know.
    order, axes = (order or "C").upper(), tuple(range(len(view.shape)))
    if order == "C" or (order != "F" and (flags := flags_of(view)).c_contiguous):
        return axes
    if order == "F" or flags.f_contiguous:
        return axes[::-1]
    return axes if order == "A" else memory_order(view.strides)


def new_shape(view: DeviceView, shape: tuple[Any, ...]) -> Shape:
    """Check the arguments of `reshape`, and fill in a length of -1."""
    model: Array = np.broadcast_to(_NOTHING.reshape(()), view.shape).reshape(*shape)
    return tuple(model.shape)


def reshaped(view: DeviceView, shape: Shape) -> DeviceView | None:
    """Return the same elements in C order with another shape, or None if that takes a copy."""
    if math.prod(shape) == 0:
        return view.replace(shape=shape, strides=None)
    runs: list[tuple[int, int]] = []  # The length and stride of axes that can act as one.
    for length, stride in zip(view.shape, view.strides, strict=True):
        if runs and length > 1 and runs[-1][1] == length * stride:
            runs[-1] = (runs[-1][0] * length, stride)
        elif length > 1:
            runs.append((length, stride))
    strides, left, stride = [], 1, view.dtype.itemsize
    for length in reversed(shape):
        if left == 1 and length > 1:
            left, stride = runs.pop()
        if left % length:
            return None
        strides.append(stride if length > 1 else abs(stride))
        left, stride = left // length, stride * length
    return view.replace(shape=shape, strides=tuple(reversed(strides)))


def reversed_axes(view: DeviceView) -> DeviceView:
    return transposed(view, range(len(view.shape))[::-1])


def field_of(view: DeviceView, dtype: Dtype, offset: int) -> DeviceView:
    """Return the part of each element that starts at byte `offset`. A subarray gets axes."""
    inner = np.empty((), dtype)
    shape, strides = view.shape + inner.shape, view.strides + inner.strides
    return view.replace(offset=offset, shape=shape, strides=strides, dtype=inner.dtype)


def reinterpreted(view: DeviceView, dtype: Dtype) -> DeviceView:
    """Return the same bytes as another dtype, as ``ndarray.view`` does."""
    old_bytes, new_bytes = view.dtype.itemsize, dtype.itemsize
    if dtype.hasobject or new_bytes == 0:
        raise TypeError(f"an array on a GPU cannot be viewed as dtype {dtype}")
    if new_bytes != old_bytes:
        *outer, length = view.shape or (0,)
        is_packed = view.shape and (view.strides[-1] == old_bytes or length == 1 or not view.nbytes)
        if not is_packed or length * old_bytes % new_bytes:
            raise ValueError(
                f"to view {view.dtype} as {dtype}, the last axis must be contiguous and hold a "
                f"multiple of {new_bytes} bytes, but the shape is {view.shape} and the strides "
                f"are {view.strides}"
            )
        shape, strides = (*outer, length * old_bytes // new_bytes), (*view.strides[:-1], new_bytes)
        view = view.replace(shape=shape, strides=strides)
    return field_of(view, dtype, 0)
