"""Sorting on the CPU. NumPy does every sort, and the orders that it lacks are built from those."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.types import FLOAT32, USER_DEFINED, Array, Dtype, is_bfloat16
from . import bfloat16
from .conversions import widened

_NUMERIC_KINDS = "biufcmM"
# NumPy can sort these kinds of dtype in descending order by itself.
_DESCENDING_KINDS = _NUMERIC_KINDS + "SU" if np.lib.NumpyVersion(np.__version__) >= "2.5.0" else ""
# Below this many elements, selecting the first keys costs more than sorting them all.
_SELECTION_SIZE = 2048


def _mirrored(a: Array) -> Array:
    """Return a copy whose values sort in the opposite order, with NaN and NaT still last.

    Mirroring twice gives the original values.
    """
    mirror = a.copy(order="K")
    if a.dtype.kind in "biu":
        bits = mirror.view(f"u{a.itemsize}")
        np.invert(bits, out=bits)
    else:
        values = mirror.view(a.dtype.str.replace("M", "m"))
        np.negative(values, out=values)
    return mirror


def check_direction(dtype: Dtype, descending: bool) -> None:
    if descending and dtype.names is not None and not is_bfloat16(dtype):
        raise TypeError(
            "structured arrays cannot be sorted in descending order; "
            "pass their fields to sort_by_key as a tuple of keys"
        )


def _argsort_flipped(a: Array, axis: int, order: Any) -> Array:
    """Return the stable descending order: the reverse of the reversed array's stable order."""
    check_direction(a.dtype, descending=True)
    flipped = np.flip(np.asarray(a), axis).argsort(axis, order=order, stable=True)
    indices = np.ascontiguousarray(a.shape[axis] - 1 - np.flip(flipped, axis))
    return move_last(indices, np.isnan(a), axis) if a.dtype.kind == "T" else indices


def take_along(a: Array, indices: Array, axis: int | None) -> Array:
    """As `numpy.take_along_axis`, which in old versions corrupts long strings of StringDType."""
    if a.dtype.kind != "T":
        return np.take_along_axis(a, indices, axis)
    if axis is not None and a.ndim > 1:
        indices = np.take_along_axis(np.arange(a.size).reshape(a.shape), indices, axis)
    return a.take(indices)


def move_last(indices: Array, marked: Array, axis: int) -> Array:
    """Return `indices` with those of marked elements last, and each group still in its order."""
    regrouping = np.take_along_axis(marked, indices, axis).argsort(axis, stable=True)
    return np.take_along_axis(indices, regrouping, axis)


def _kind_of(a: Array) -> str:
    """Return the kind of the dtype, or "V" for another library's dtype.

    Such a dtype may claim one of NumPy's kinds without having its sorts or its arithmetic.
    """
    return "V" if a.dtype.isbuiltin == USER_DEFINED else a.dtype.kind


def may_missort(dtype: Dtype) -> bool:
    """Return whether NumPy's unstable sort can misorder this dtype, as it can float16.

    With AVX-512 but no float16 arithmetic, as on Ice Lake and Zen 4, it chooses some pivots by
    their bits. NumPy's stable sorts, argsorts and partitions do not.
    """
    return dtype.type is np.float16


def converted(a: Array, dtype: Dtype) -> Array:
    """Return `a` in another float dtype that holds its values, even a signalling NaN."""
    with np.errstate(invalid="ignore"):
        return a.astype(dtype)


def sort(a: Array, axis: int, order: Any, stable: bool, descending: bool) -> Array:
    if is_bfloat16(a.dtype):
        return bfloat16.truncated(sort(widened(a), axis, order, stable, descending), a.dtype)
    if not stable and may_missort(a.dtype):
        if type(a) is not np.ndarray:  # A subclass may not survive a change of dtype.
            return sort(a, axis, order, True, descending)
        return converted(sort(converted(a, FLOAT32), axis, order, False, descending), a.dtype)
    if not descending:
        result = a.copy(order="K")
        # These are the arguments that numpy.sort passes, which a subclass will expect.
        result.sort(axis=axis, kind=None, order=order, stable=stable)
    elif _kind_of(a) in _DESCENDING_KINDS:
        result = a.copy(order="K")
        np.ndarray.sort(result, axis, order=order, stable=stable, descending=True)
    elif _kind_of(a) in _NUMERIC_KINDS:
        result = _mirrored(sort(_mirrored(a), axis, order, stable, descending=False))
    else:
        result = take_along(a, _argsort_flipped(a, axis, order), axis)
    return result


def argsort(a: Array, axis: int, order: Any, descending: bool) -> Array:
    a = widened(a)
    if not descending:
        if type(a) is np.ndarray:
            return a.argsort(axis, "stable", order)
        return np.argsort(a, axis, "stable", order)
    if _kind_of(a) in _DESCENDING_KINDS:
        return np.argsort(a, axis, order=order, stable=True, descending=True)
    if _kind_of(a) in _NUMERIC_KINDS:
        return argsort(_mirrored(a), axis, order, descending=False)
    return _argsort_flipped(a, axis, order)


def partition_descending(a: Array, places: Array, axis: int, wants_indices: bool) -> Array:
    """Other dtypes than numbers and times are sorted, which partitions them at every place."""
    if _kind_of(a) not in _NUMERIC_KINDS:
        return argsort(a, axis, None, True) if wants_indices else sort(a, axis, None, False, True)
    mirror = _mirrored(a)
    if wants_indices:
        return mirror.argpartition(places, axis)
    mirror.partition(places, axis)
    return _mirrored(mirror)


def sort_by_key(
    keys: Array, values: tuple[Array, ...], descending: bool, return_keys: bool
) -> tuple[Array, ...]:
    indices = argsort(keys, 0, None, descending)
    return tuple([a.take(indices, axis=0) for a in ((keys, *values) if return_keys else values)])


def argsort_by_keys(keys: Sequence[Array], directions: Sequence[bool]) -> Array:
    """Return the stable order by several keys. The first matters most, so it is sorted last."""
    order = argsort(keys[-1], 0, None, directions[-1])
    for key, descending in zip(keys[-2::-1], directions[-2::-1], strict=True):
        order = order[argsort(key[order], 0, None, descending)]
    return order


def _first_positions(rows: Array, count: int) -> Array:
    """Return the positions, in ascending order, of the `count` keys that sort first in each row."""
    last = np.partition(rows, count - 1)[..., count - 1 : count]
    is_before, is_tied = rows < last, rows == last
    if (reaches_nan := last != last).any():
        is_before |= reaches_nan & (rows == rows)
        is_tied |= reaches_nan & (rows != rows)
    room = count - np.count_nonzero(is_before, -1, keepdims=True)
    if np.count_nonzero(is_tied) > room.sum():
        is_tied &= is_tied.cumsum(-1) <= room
    positions: Array = np.flatnonzero(is_before | is_tied) % rows.shape[-1]
    return positions.reshape(*rows.shape[:-1], count)


def first_of_argsort(a: Array, count: int, axis: int, descending: bool) -> Array:
    """Return the first `count` indices of the stable argsort along `axis`."""
    a = widened(a)
    if count == 0:
        order = np.zeros_like(a, np.intp, shape=(*a.shape[:axis], 0, *a.shape[axis + 1 :]))
    elif a.dtype.kind in "biuf" and a.size >= _SELECTION_SIZE and count <= a.shape[axis] // 4:
        # Inverting the bytes of bools would make all of them true.
        keys = a.view(np.uint8) if a.dtype.kind == "b" else a
        rows = np.moveaxis(_mirrored(keys) if descending else keys, axis, -1)
        positions = _first_positions(rows, count)
        shuffle = np.take_along_axis(rows, positions, -1).argsort(-1, stable=True)
        order = np.moveaxis(np.take_along_axis(positions, shuffle, -1), -1, axis)
    else:
        order = argsort(a, axis, None, descending).take(np.arange(count), axis)
    return np.require(order, requirements=["C", "O"])
