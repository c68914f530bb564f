"""The numbers by which NumPy compares the items of a dtype."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._core.request import Field
from .._core.types import Array, Dtype, is_bfloat16, is_gpu_key
from .device_view import DeviceView, dtype_name, is_opaque

# The offset, count and dtype of some neighbouring numbers in an item.
_Leaf: TypeAlias = tuple[int, int, Dtype]

_BYTE = np.dtype(np.uint8)
_CHARACTER = np.dtype(np.uint32)
# Before this, NumPy compares a subarray by its bytes.
_NUMPY_READS_SUBARRAYS = np.lib.NumpyVersion(np.__version__) >= "2.6.0"


def is_record(dtype: Dtype) -> bool:
    """Whether the items are strings, structures or raw bytes, which the GPU can compare."""
    return dtype.kind in "SUV" and not is_bfloat16(dtype) and bool(fields_of(dtype))


def _is_structure(dtype: Dtype) -> bool:
    """A number or a string may have fields too, but is compared as a whole."""
    return dtype.kind == "V" and dtype.names is not None


def _repeated(leaves: list[_Leaf], item_bytes: int, count: int) -> list[_Leaf]:
    """Return the leaves of `count` neighbouring items, given those of the first."""
    if len(leaves) == 1 and leaves[0][1] * leaves[0][2].itemsize == item_bytes:
        offset, length, number = leaves[0]
        return [(offset, length * count, number)]
    starts = [position * item_bytes for position in range(count)]
    return [
        (start + offset, length, number) for start in starts for offset, length, number in leaves
    ]


def _leaves(dtype: Dtype, offset: int, names: Any = None) -> list[_Leaf]:
    if _is_structure(dtype):
        members: Any = dtype.fields
        places = [members[name][:2] for name in names or dtype.names or ()]
        return [leaf for member, start in places for leaf in _leaves(member, offset + start)]
    if dtype.subdtype and _NUMPY_READS_SUBARRAYS:
        return _repeated(_leaves(dtype.base, offset), dtype.base.itemsize, math.prod(dtype.shape))
    if dtype.kind == "U":
        return [(offset, dtype.itemsize // 4, _CHARACTER.newbyteorder(dtype.byteorder))]
    if issubclass(dtype.type, np.bytes_ | np.void):
        return [(offset, dtype.itemsize, _BYTE)]
    return [(offset, 1, dtype)]


@functools.lru_cache(maxsize=256)
def fields_of(
    dtype: Dtype, position: int = 0, descending: bool = False, first_names: tuple[str, ...] = ()
) -> tuple[Field, ...]:
    """Return the fields of the input at `position`, the most significant first.

    There are none if the GPU cannot compare the dtype.
    """
    is_structure = _is_structure(dtype)
    if dtype.hasobject or is_opaque(dtype):
        return ()
    if is_bfloat16(dtype):
        return (Field(position, 0, 1, dtype, descending, False),)
    leaves = _leaves(dtype, 0, dict.fromkeys(first_names + (dtype.names or ())))
    # In a structure, bfloat16 is left to NumPy, which has another order for its NaNs.
    if not all(is_gpu_key(number) and not is_bfloat16(number) for *_, number in leaves):
        return ()
    return tuple(Field(position, *leaf, descending, is_structure) for leaf in leaves if leaf[1])


def fields_of_keys(
    keys: Sequence[Array | DeviceView], directions: Sequence[bool]
) -> tuple[Field, ...]:
    """Return the fields of several inputs, of which the first is the most significant."""
    return tuple(
        field
        for position, (key, descending) in enumerate(zip(keys, directions, strict=True))
        for field in fields_of(key.dtype, position, descending)
    )


def fields_of_row(dtype: Dtype, length: int) -> tuple[Field, ...]:
    """Return the fields of records of `length` items each, which NumPy treats as a structure."""
    leaves = [(field.offset, field.length, field.dtype) for field in fields_of(dtype)]
    return tuple(Field(0, *leaf, False, True) for leaf in _repeated(leaves, dtype.itemsize, length))


def key_obstacle(keys: Array | DeviceView) -> str | None:
    dtype = keys.dtype
    if is_gpu_key(dtype):
        is_readable = dtype.isnative or type(keys) is not DeviceView
    else:
        is_readable = is_record(dtype)
    return None if is_readable else f"the GPU cannot sort keys of dtype {dtype_name(dtype)}"


def _equals_by_its_order(dtype: Dtype) -> bool:
    if dtype.subdtype:
        return dtype.base.kind in "biuSU"
    return all(_equals_by_its_order(dtype[name]) for name in dtype.names or ())


def equality_obstacle(keys: Array | DeviceView) -> str | None:
    """Return why the GPU cannot test these keys for equality, or None if it can.

    NumPy tests a subarray by value, but before 2.6 orders it by its bytes. The two differ for zeros
    and NaNs.
    """
    if _equals_by_its_order(keys.dtype):
        return key_obstacle(keys)
    return f"the GPU cannot test the subarrays of dtype {keys.dtype} for equality"
