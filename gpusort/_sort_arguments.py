"""Checks of the sorting functions' arguments, with NumPy's exceptions, the same on every device."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ._masked import is_masked
from ._numpy_sort import Array

_NO_KEYS = np.empty(0)


def along_axis(a: Array, axis: int | None) -> tuple[Array, int]:
    """The array to sort, flattened if `axis` is None, and its axis counted from the front."""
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


def check_order(a: Array, order: Any) -> None:
    np.empty(0, a.dtype).sort(order=order)


def check_out(out: object, a: Array, shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if not np.can_cast(a.dtype, out.dtype, "equiv"):
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {a.dtype}")
    if is_masked(a) != is_masked(out):
        raise TypeError("out must be a masked array if, and only if, the input is one")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def _unmasked(a: object) -> Array:
    if is_masked(a):
        raise TypeError("sort_by_key does not take masked arrays; use argsort, or fill them first")
    return np.asanyarray(a)


def keys_and_values(
    keys: Any, values: tuple[Any, ...], descending: object
) -> tuple[Array, tuple[Array, ...]]:
    if isinstance(keys, tuple) or isinstance(descending, tuple):
        raise TypeError("sort_by_key takes one array of keys and one direction, not a tuple")
    key_array = keys if type(keys) is np.ndarray else _unmasked(keys)
    if key_array.ndim != 1:
        raise ValueError(f"keys must have one dimension, but have shape {key_array.shape}")
    arrays: tuple[Array, ...] = ()
    for given in values:
        array = given if type(given) is np.ndarray else _unmasked(given)
        if array.ndim == 0 or len(array) != len(key_array):
            raise ValueError(
                f"there are {key_array.size} keys, so each value array needs that length along "
                f"its first axis, but values[{len(arrays)}] has shape {array.shape}"
            )
        arrays += (array,)
    return key_array, arrays
