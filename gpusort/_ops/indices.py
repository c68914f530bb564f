"""The indices of `take` and `tables.take`."""

from typing import Any

import numpy as np

from .._arrays.columns.column import Column
from .._arrays.device_view import dtype_name
from .._arrays.operands import read, unmasked
from .._core.request import Operand
from .._core.types import INT64, Array


def read_indices(function: str, indices: Any, kinds: str) -> Operand:
    """Return integers, whose dtype has one of `kinds`. Their range is not checked."""
    found = read(indices, keeps_values=False)
    if isinstance(found, Column) and found.nulls is not None:
        raise ValueError(f"the indices of {function} have nulls; drop or fill them first")
    found = unmasked(function, found.values() if isinstance(found, Column) else found)
    if found.dtype.kind in kinds:
        return found
    if isinstance(found, np.ndarray):
        if found.size == 0 and not hasattr(indices, "dtype"):  # An empty list has no type.
            return found.astype(INT64)
        if found.dtype.kind == "O" and all(type(index) is int for index in found.flat):
            try:
                return found.astype(INT64)
            except OverflowError:
                raise IndexError(f"index {max(found.flat, key=abs)} is out of bounds") from None
    hint = "; numpy.flatnonzero gives those of a mask" if found.dtype.kind == "b" else ""
    raise TypeError(f"indices must be integers, not {dtype_name(found.dtype)}{hint}")


def check_range(indices: Array, length: int, subject: str) -> None:
    """`subject` names what has `length` rows."""
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for {subject} with size {length}")


def as_positions(indices: Array, length: int, subject: str) -> Array:
    """Return int64 from 0 up to `length`, in an array of their own."""
    check_range(indices, length, subject)
    positions = indices.astype(INT64, "C")
    return np.add(positions, length, out=positions, where=positions < 0)
