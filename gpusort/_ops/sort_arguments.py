"""Checks the arguments of the sorting functions, so that every device raises what NumPy would."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays.columns.column import Column
from .._arrays.masks import is_masked
from .._arrays.operands import read, read_sortable
from .._core import auto, costs, gpus
from .._core.device_choice import DeviceLike, choose
from .._core.dispatch import LARGE_SIZE
from .._core.profiles import open_profiles
from .._core.request import Operand
from .._core.types import Array, Dtype

# As the axis of a request, this means that all the keys form one row. Real axes are never negative
# there.
FLATTENED = -1

_NO_KEYS = np.empty(0)


@functools.lru_cache(maxsize=256)
def _test_for_numpy(
    dtype: Dtype, size: int, length: int, stable: bool, wants_indices: bool, is_in_order: bool
) -> Callable[[], bool] | None:
    """Return a test of whether NumPy should take such a sort now, or None if it always should."""
    verdict = auto.weigh(costs.of_rows(dtype, size, length, stable, wants_indices, is_in_order))
    if verdict.obstacle or (gpus.has_started() and not gpus.inventory().usable):
        return None
    test = auto.contention_test(verdict)
    return test if verdict.gpu_index is not None else functools.partial(_test_before_start, test)


def _test_before_start(test: Callable[[], bool]) -> bool:
    """A call that goes on may start CUDA, and the real card may deserve other verdicts."""
    if test():
        return True
    _test_for_numpy.cache_clear()
    return False


def is_for_numpy(
    a: object, axis: int | None, stable: bool, wants_indices: bool, device: DeviceLike
) -> bool:
    """Whether NumPy should sort `a` at once, with no operation built.

    Building one takes as long as a small sort, and holds the GIL that other threads' sorts need.
    """
    if type(a) is not np.ndarray or a.ndim == 0 or a.size >= LARGE_SIZE:
        return False
    choice = choose(device)
    if choice not in ("auto", "cpu") or open_profiles.get():
        return False
    if (size := a.size) < costs.TINY_SIZE or choice == "cpu":
        return True
    length = size if a.ndim == 1 or axis is None else a.shape[normalize_axis_index(axis, a.ndim)]
    test = _test_for_numpy(a.dtype, size, length, stable, wants_indices, False)
    if test is None or test():
        return True
    is_in_order = stable and costs.seems_in_order(a)
    return is_in_order and not _test_for_numpy(a.dtype, size, length, stable, wants_indices, True)


def along_axis(a: Array, axis: int | None) -> tuple[Array, int]:
    """Return the array to sort, flattened if `axis` is None, and its non-negative axis."""
    if axis is None:
        a, axis = a.reshape(-1), -1  # A numpy.matrix keeps two dimensions.
    return a, normalize_axis_index(axis, a.ndim)


def is_stable(kind: Any, stable: object) -> bool:
    if kind is None:
        return bool(stable)
    _NO_KEYS.sort(kind=kind)  # Raises for a kind that NumPy does not know.
    if stable is not None:
        raise ValueError("`kind` and `stable` cannot both be given; use only one of them")
    return kind[:1].lower() in ("m", "s", b"m", b"s")  # NumPy too reads only the first letter.


def check_order(dtype: Dtype, order: Any) -> None:
    np.empty(0, dtype).sort(order=order)


def direction(function: str, descending: Any) -> bool:
    """Return `descending` as a bool. A sequence is refused, since even [False] would be true."""
    if descending is False or descending is True:
        return descending
    if isinstance(descending, str) or np.ndim(descending):
        raise TypeError(
            f"{function} takes one bool as descending, not {descending!r}; for a direction for "
            "each of several keys, pass the keys to sort_by_key as a tuple"
        )
    return bool(descending)


def directions_for(keys: object, descending: Any) -> tuple[bool, ...]:
    """Return whether each of the keys of `sort_by_key` is descending."""
    count = len(keys) if isinstance(keys, tuple) else 1
    if count == 0:
        raise TypeError("sort_by_key needs at least one array of keys, not an empty tuple")
    if type(descending) is bool or not np.ndim(descending):
        return (direction("sort_by_key", descending),) * count
    if len(descending) != count:
        raise ValueError(f"descending has {len(descending)} directions for {count} arrays of keys")
    return tuple(direction("each key of sort_by_key", one) for one in descending)


def keys_and_values(
    keys: Any, values: tuple[Any, ...], return_keys: bool
) -> tuple[Operand | Column, ...]:
    """Read and check the arguments of `sort_by_key`, and return the keys and then the values."""
    is_tuple = isinstance(keys, tuple)
    operands = [read_sortable(a, return_keys) for a in (keys if is_tuple else (keys,))]
    shape = operands[0].shape
    for array in operands:
        if len(array.shape) != 1:
            hint = "; a tuple means several arrays of keys" if is_tuple else ""
            raise ValueError(f"keys must have one dimension, but have shape {array.shape}{hint}")
        if array.shape != shape:
            lengths = f"{shape[0]} and {array.shape[0]}"
            raise ValueError(f"all keys need the same length, but there are {lengths}")
    for position, array in enumerate(map(read, values)):
        if array.shape[:1] != shape:
            raise ValueError(
                f"there are {shape[0]} keys, so each value array needs that length "
                f"along its first axis, but values[{position}] has shape {array.shape}"
            )
        operands.append(array)
    if any(map(is_masked, operands)):
        raise TypeError("sort_by_key does not take masked arrays; use argsort, or fill them first")
    return tuple(operands)
