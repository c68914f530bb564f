"""Reads the arrays that users pass, without changing any value or the order of any two.

`operand` reads an argument whose elements are only moved or computed with. `read_keys` reads one
whose elements are compared, and may return a Column. `keeps_values` is true if the argument's
values reach the result.
"""

from typing import Any

import numpy as np

from .._core.request import Operand
from .._core.types import Array, has_plain_numbers
from .columns.column import Column
from .columns.reading import SEQUENCES, read_array, read_container, read_sequence
from .conversions import from_sequence
from .device_view import DeviceView, dtype_name, is_opaque
from .libraries import device_view, host_array
from .masks import is_masked

# A tiny file can hold any number of zero-byte elements, and NumPy would still visit each of them.
MAX_SIZELESS_COUNT = 1 << 24


def check_size(a: Array) -> None:
    if a.itemsize == 0 and a.size > MAX_SIZELESS_COUNT:
        raise ValueError(
            f"the array has {a.size} elements of no size, and the limit is {MAX_SIZELESS_COUNT}"
        )


def read(a: Any, keeps_values: bool = True, is_compared: bool = False) -> Operand | Column:
    """Return `a` as a NumPy array, a DeviceView or a Column. Reading it again changes nothing."""
    if isinstance(a, np.ndarray):
        check_size(a)
        return a
    if isinstance(a, Column):
        return a
    if view := device_view(a, keeps_values):
        return view
    if isinstance(a, SEQUENCES):
        return read_sequence(a, is_compared)
    if isinstance(a, str | bytes):  # NumPy would drop any NULs at its end.
        return from_sequence([a]).reshape(())
    container = read_container(a, is_compared)
    return host_array(a) if container is None else container


def operand(a: Any, keeps_values: bool = True) -> Operand:
    """Return a view of `a` if `a` is on a GPU, and otherwise a NumPy array of its values."""
    a = read(a, keeps_values)
    return a.values() if isinstance(a, Column) else a


def numbers(a: Any) -> Operand:
    """Return `operand(a)`, except that a list of floats and huge integers becomes floats."""
    array = operand(a)
    is_list_of_objects = array.dtype.kind == "O" and isinstance(a, list | tuple)
    return np.asarray(a) if is_list_of_objects else array


def read_keys(a: Any, keeps_values: bool = True) -> Operand | Column:
    """Return `a` ready for comparing: as a Column if a plain array would lose its order."""
    if has_plain_numbers(a):
        return a  # type: ignore[no-any-return]
    keys = read(a, keeps_values, is_compared=True)
    if isinstance(keys, Column):
        return keys
    if keys.dtype.kind == "V" and is_opaque(keys.dtype):
        raise TypeError(
            f"gpusort cannot compare values of dtype {dtype_name(keys.dtype)} in this array; "
            "convert them to float32 first"
        )
    return keys if isinstance(keys, DeviceView) or is_masked(keys) else read_array(keys)


def read_sortable(a: Any, keeps_values: bool = True) -> Operand | Column:
    """Return `read_keys(a)`, but as a plain array if the values are best sorted as they are."""
    if has_plain_numbers(a):
        return a  # type: ignore[no-any-return]
    keys = read_keys(a, keeps_values)
    plain = keys.plain() if isinstance(keys, Column) and keys.strings is None else None
    return keys if plain is None else plain


def keys_of(keys: Operand | Column, descending: bool = False) -> Operand:
    """Return an array that a sort in this direction puts in the order of what has been read."""
    return keys.keys(descending) if isinstance(keys, Column) else keys


def order_keys(a: Any, descending: bool = False) -> Operand:
    return keys_of(read_keys(a, keeps_values=False), descending)


def unmasked(function: str, a: Operand) -> Operand:
    """Return a subclass of ndarray as a plain array. A masked array raises TypeError."""
    if type(a) is np.ndarray or type(a) is DeviceView:
        return a
    if is_masked(a):
        raise TypeError(f"{function} does not take masked arrays; fill or compress them first")
    return np.asarray(a)
