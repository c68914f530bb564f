"""Checks of the sorting functions' arguments, with NumPy's exceptions, the same on every device."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ._device_view import DeviceView, dtype_name
from ._libraries import operand
from ._masked import is_masked
from ._types import USER_DEFINED, Array, Dtype

# As a job's axis, which is otherwise counted from the front: all the keys are one row.
FLATTENED = -1

_NO_KEYS = np.empty(0)
_GPU_KEY_TYPES = frozenset("?" + np.typecodes["AllInteger"] + "efdFDMm")


def is_gpu_key(dtype: Dtype) -> bool:
    return dtype.char in _GPU_KEY_TYPES and dtype.isbuiltin != USER_DEFINED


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


def check_order(dtype: Dtype, order: Any) -> None:
    np.empty(0, dtype).sort(order=order)


def check_out(out: object, a: Array, shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array or a device array, not {type(out).__name__}")
    if not np.can_cast(a.dtype, out.dtype, "equiv"):
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {a.dtype}")
    if is_masked(a) != is_masked(out):
        raise TypeError("out must be a masked array if, and only if, the input is one")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def check_device_out(out: DeviceView, dtype: Dtype, shape: tuple[int, ...]) -> None:
    if out.dtype != dtype:
        raise TypeError(f"out has dtype {dtype_name(out.dtype)}, but the result has dtype {dtype}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not out.is_writable:
        raise ValueError("out is read-only")
    steps = zip(shape, out.explicit_strides(), strict=True)
    if out.nbytes and any(length > 1 and stride == 0 for length, stride in steps):
        raise ValueError("out is broadcast, so its elements share their memory")


def _unmasked(a: object, keeps_values: bool) -> DeviceView | Array:
    if is_masked(a):
        raise TypeError("sort_by_key does not take masked arrays; use argsort, or fill them first")
    return operand(a, keeps_values)


def directions_for(keys: object, descending: Any) -> tuple[bool, ...]:
    """Whether each of sort_by_key's keys is descending."""
    count = len(keys) if isinstance(keys, tuple) else 1
    if count == 0:
        raise TypeError("sort_by_key needs at least one array of keys, not an empty tuple")
    if not isinstance(descending, tuple | list):
        return (bool(descending),) * count
    if len(descending) != count:
        raise ValueError(f"descending has {len(descending)} directions for {count} arrays of keys")
    return tuple(map(bool, descending))


def keys_and_values(
    keys: Any, values: tuple[Any, ...], return_keys: bool
) -> tuple[tuple[Any, ...], bool]:
    """The keys and then the values, as NumPy arrays or DeviceViews, and whether any is a view."""
    operands: tuple[Any, ...] = ()
    is_resident = False
    for array in keys if isinstance(keys, tuple) else (keys,):
        if type(array) is not np.ndarray:
            array = _unmasked(array, return_keys)
            is_resident |= type(array) is DeviceView
        if len(array.shape) != 1:
            hint = "; a tuple means several arrays of keys" if isinstance(keys, tuple) else ""
            raise ValueError(f"keys must have one dimension, but have shape {array.shape}{hint}")
        if operands and array.shape != operands[0].shape:
            lengths = f"{operands[0].shape[0]} and {array.shape[0]}"
            raise ValueError(f"all keys need the same length, but there are {lengths}")
        operands += (array,)
    for position, array in enumerate(values):
        if type(array) is not np.ndarray:
            array = _unmasked(array, True)
            is_resident |= type(array) is DeviceView
        if array.shape[:1] != operands[0].shape:
            raise ValueError(
                f"there are {operands[0].shape[0]} keys, so each value array needs that length "
                f"along its first axis, but values[{position}] has shape {array.shape}"
            )
        operands += (array,)
    return operands, is_resident
