"""Sorting on the CPU. NumPy does all of it; this adds descending order where NumPy lacks it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_NUMERIC_KINDS = "biufcmM"
# The kinds of dtype that NumPy sorts in descending order by itself.
_DESCENDING_KINDS = _NUMERIC_KINDS + "SU" if np.lib.NumpyVersion(np.__version__) >= "2.5.0" else ""


def _mirrored(a: Array) -> Array:
    """A copy in the opposite order, in which NaN and NaT are still last. It is its own inverse."""
    mirror = a.copy(order="K")
    if a.dtype.kind in "biu":
        bits = mirror.view(f"u{a.itemsize}")
        np.invert(bits, out=bits)
    else:
        values = mirror.view(a.dtype.str.replace("M", "m"))
        np.negative(values, out=values)
    return mirror


def _argsort_flipped(a: Array, axis: int, order: Any) -> Array:
    """Stable descending order is the reverse of the reversed array's stable ascending order."""
    if a.dtype.names is not None:
        raise TypeError("structured arrays cannot be sorted in descending order")
    flipped = np.flip(np.asarray(a), axis).argsort(axis, order=order, stable=True)
    indices = np.ascontiguousarray(a.shape[axis] - 1 - np.flip(flipped, axis))
    return move_last(indices, np.isnan(a), axis) if a.dtype.kind == "T" else indices


def move_last(indices: Array, marked: Array, axis: int) -> Array:
    """Moves the indices of the marked elements to the end, keeping the order within both groups."""
    regrouping = np.take_along_axis(marked, indices, axis).argsort(axis, stable=True)
    return np.take_along_axis(indices, regrouping, axis)


def sort(a: Array, axis: int, order: Any, stable: bool, descending: bool) -> Array:
    if not descending:
        result = a.copy(order="K")
        result.sort(axis, order=order, stable=stable)
    elif a.dtype.kind in _DESCENDING_KINDS:
        result = a.copy(order="K")
        result.sort(axis, order=order, stable=stable, descending=True)
    elif a.dtype.kind in _NUMERIC_KINDS:
        result = _mirrored(sort(_mirrored(a), axis, order, stable, descending=False))
    else:
        result = np.take_along_axis(a, _argsort_flipped(a, axis, order), axis)
    return result


def argsort(a: Array, axis: int, order: Any, descending: bool) -> Array:
    if not descending:
        return a.argsort(axis, "stable", order)  # Not every subclass knows `stable=`.
    if a.dtype.kind in _DESCENDING_KINDS:
        return a.argsort(axis, order=order, stable=True, descending=True)
    if a.dtype.kind in _NUMERIC_KINDS:
        return _mirrored(a).argsort(axis, order=order, stable=True)
    return _argsort_flipped(a, axis, order)


def sort_by_key(
    keys: Array, values: tuple[Array, ...], descending: bool, return_keys: bool
) -> tuple[Array, ...]:
    indices = argsort(keys, 0, None, descending)
    return tuple([a.take(indices, 0) for a in ((keys, *values) if return_keys else values)])
