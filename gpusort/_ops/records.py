"""The sorts as tasks: for strings, structures and several keys, and for any keys in pieces."""

import math
from collections.abc import Sequence
from typing import Any

from .._arrays.device_view import Operand
from .._arrays.fields import Field, fields_of
from .._core.request import Rows, Task, all_axes


def record_sort(
    keys: Operand, result: Operand, axis: int, order: Any, descending: bool, wants_indices: bool
) -> Task:
    """A negative `axis` makes all of either array one row."""
    first_names = (order,) if isinstance(order, str) else tuple(order or ())
    fields = fields_of(keys.dtype, 0, descending, first_names)
    length = math.prod(keys.shape) if axis < 0 else keys.shape[axis]
    key_axes, axes = (all_axes(a) if axis < 0 else (axis,) for a in (keys, result))
    results = (Rows(result, axes, length), None) if wants_indices else (None, Rows(result, axes))
    return Task("order", (length,), length, (Rows(keys, key_axes),), results, fields)


def keyed_sort(
    operands: Sequence[Operand], fields: tuple[Field, ...], results: Sequence[Operand]
) -> Task:
    """The `results` are for the last so many `operands`."""
    length, unwanted = operands[0].shape[0], [None] * (1 + len(operands) - len(results))
    inputs, moved = ([Rows(a, all_axes(a)) for a in arrays] for arrays in (operands, results))
    return Task("order", (length,), length, tuple(inputs), (*unwanted, *moved), fields)
