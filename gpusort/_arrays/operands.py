"""Reads what users pass as arrays, without changing a value or the order of two.

An argument whose elements are only moved or computed with is read by `operand`. One whose elements
are compared is read by `read_keys`, and may then be a Column.
"""

from typing import Any

import numpy as np

from .._core.types import Array, has_plain_numbers
from .columns.column import Column
from .columns.reading import SEQUENCES, read_array, read_container, read_sequence
from .device_view import DeviceView, Operand, dtype_name, is_opaque
from .libraries import device_view
from .masks import is_masked

# Any number of elements of no size fit in a tiny file, and NumPy would still visit each of them.
MAX_SIZELESS_COUNT = 1 << 24


def check_size(a: Array) -> None:
    if a.itemsize == 0 and a.size > MAX_SIZELESS_COUNT:
        raise ValueError(
            f"the array has {a.size} elements of no size, and the limit is {MAX_SIZELESS_COUNT}"
        )


def read(a: Any, keeps_values: bool = True, is_compared: bool = False) -> Operand | Column:
    """Whatever this returns passes through it again."""
    if isinstance(a, np.ndarray):
        check_size(a)
        return a
    if isinstance(a, Column):
        return a
    if view := device_view(a, keeps_values):
        return view
    if isinstance(a, SEQUENCES):
        return read_sequence(a, is_compared)
    container = read_container(a, is_compared)
    return np.asanyarray(a) if container is None else container


def operand(a: Any, keeps_values: bool = True) -> Operand:
    """A view of `a` if it is on a GPU, and otherwise a NumPy array of its values."""
    a = read(a, keeps_values)
    return a.values() if isinstance(a, Column) else a


def numbers(a: Any) -> Operand:
    """As `operand`, but a list that mixes floats and huge integers gives floats, not objects."""
    array = operand(a)
    is_list_of_objects = array.dtype.kind == "O" and isinstance(a, list | tuple)
    return np.asarray(a) if is_list_of_objects else array


def read_keys(a: Any, keeps_values: bool = True) -> Operand | Column:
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
    """As `read_keys`, but a Column only if its values cannot be sorted as they are."""
    if has_plain_numbers(a):
        return a  # type: ignore[no-any-return]
    keys = read_keys(a, keeps_values)
    plain = keys.plain() if isinstance(keys, Column) else None
    return keys if plain is None else plain


def order_keys(a: Any, descending: bool = False) -> Operand:
    """An array that a sort in this direction puts in the same order as `a`."""
    keys = read_keys(a, keeps_values=False)
    return keys.keys(descending) if isinstance(keys, Column) else keys


def unmasked(function: str, a: Operand) -> Operand:
    """For the functions that take a subclass of NumPy's array as a plain one."""
    if type(a) is np.ndarray or type(a) is DeviceView:
        return a
    if is_masked(a):
        raise TypeError(f"{function} does not take masked arrays; fill or compress them first")
    return np.asarray(a)
