"""Where an array lies in memory, and host arrays that are made with their axes in a given order.

Structures are kept from `__array_interface__`, which `as_strided` and NumPy's `byte_bounds` read:
NumPy describes them in Python, and swallows a Ctrl-C that lands there.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import _native
from .types import Array, Dtype

NO_BYTES = np.dtype("V0")


def memory_order(strides: tuple[int, ...]) -> list[int]:
    """The axes from the slowest to the fastest. A broadcast one counts as slow."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis] or math.inf))


def inverse_order(axes: list[int]) -> list[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)


def byte_bounds(a: Array) -> tuple[int, int]:
    """The address of its first byte, and that after its last."""
    reaches = [(length - 1) * stride for length, stride in zip(a.shape, a.strides, strict=True)]
    low = a.ctypes.data + sum(min(reach, 0) for reach in reaches if a.size)
    return low, low + (sum(map(abs, reaches)) + a.itemsize if a.size else 0)


def layout_model(shape: tuple[int, ...], dtype: Dtype, axes: list[int] | None = None) -> Array:
    """An array that must not be read. `axes` has the slowest first, and None means C order."""
    axes = list(range(len(shape))) if axes is None else axes
    strides = [(len(axes) - place) * max(dtype.itemsize, 1) for place in inverse_order(axes)]
    if dtype.names is None or dtype.hasobject:
        return as_strided(np.empty(1, dtype), shape, strides)
    return as_strided(np.empty(1, f"V{dtype.itemsize}"), shape, strides).view(dtype)


def empty_in_order(shape: tuple[int, ...], dtype: Dtype, axes: list[int] | None = None) -> Array:
    """As `layout_model`, with memory from the pool of result buffers."""
    model = layout_model(shape, NO_BYTES, axes)
    return _native.empty_like(model, dtype, "C" if axes is None or axes == sorted(axes) else "K")
