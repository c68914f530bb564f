"""Where an array lies in memory, and the order of its axes there.

Structures are kept from `__array_interface__`, which `as_strided` and NumPy's `byte_bounds` read:
NumPy describes them in Python, and swallows a Ctrl-C that lands there.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .types import Array, Dtype, Shape

NO_BYTES = np.dtype("V0")


def memory_order(strides: Shape) -> Shape:
    """Return the axes from the slowest to the fastest. A broadcast one counts as slow."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis] or math.inf)))


def order_like(a: Array) -> Shape | None:
    """Return the order of the axes in ``numpy.empty_like(a)``, or None for C order."""
    if a.flags.c_contiguous:
        return None
    if a.flags.f_contiguous:
        return tuple(reversed(range(a.ndim)))
    return tuple(sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis])))


def inverse_order(axes: Shape) -> Shape:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def byte_bounds(a: Array) -> tuple[int, int]:
    """Return the address of an array's first byte, and that after its last."""
    reaches = [(length - 1) * stride for length, stride in zip(a.shape, a.strides, strict=True)]
    low = a.ctypes.data + sum(min(reach, 0) for reach in reaches if a.size)
    return low, low + (sum(map(abs, reaches)) + a.itemsize if a.size else 0)


def layout_model(shape: Shape, dtype: Dtype, axes: Shape | None = None) -> Array:
    """Return an array for planning with, which must not be read. `axes` is as a New's order."""
    axes = tuple(range(len(shape))) if axes is None else axes
    strides = [(len(axes) - place) * max(dtype.itemsize, 1) for place in inverse_order(axes)]
    if dtype.names is None or dtype.hasobject:
        return as_strided(np.empty(1, dtype), shape, strides)
    return as_strided(np.empty(1, f"V{dtype.itemsize}"), shape, strides).view(dtype)
