"""unique."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._arrays import bfloat16
from .._arrays.columns.column import Column
from .._arrays.conversions import widened
from .._arrays.device_view import DeviceView
from .._arrays.fields import equality_obstacle, fields_of, fields_of_row
from .._arrays.numpy_sort import converted, may_missort
from .._arrays.operands import read_sortable, unmasked
from .._core import costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import Operation, to_user
from .._core.request import Field, GpuPlan, New, Operand, Request, Rows, Target, all_axes
from .._core.types import FLOAT32, INT64, Array, Dtype, is_bfloat16
from .prepared import call
from .rows import RowOperation, with_length
from .strings import on_ranks


class Unique(RowOperation):
    function = "unique"

    def __init__(
        self,
        ar: Operand,
        return_index: bool,
        return_inverse: bool,
        return_counts: bool,
        axis: int | None,
        *,
        equal_nan: bool,
    ) -> None:
        self.array = a = unmasked(self.function, ar)
        self.wanted = (bool(return_index), bool(return_inverse), bool(return_counts))
        self.equal_nan = bool(equal_nan)
        axis = None if axis is None else normalize_axis_index(axis, len(a.shape))
        self.axis = None if len(a.shape) == 1 else axis
        self.length = math.prod(a.shape) if self.axis is None else a.shape[self.axis]
        self.inverse_shape = a.shape if self.axis is None else (self.length,)
        # The records' axis, and then those within a record.
        self.axes = tuple(sorted(all_axes(a), key=lambda other: other != self.axis))
        self.max_count = self.length
        if self.axis is None and a.dtype.kind in "biu":
            self.max_count = min(self.length, 1 << 8 * a.dtype.itemsize)
        self.settle([a])

    def cost(self) -> costs.Cost:
        return costs.of_unique(self.on_host[0], self.length, self.wanted)

    def gpu_obstacle(self) -> str | None:
        return equality_obstacle(self.array)

    def _fields(self) -> tuple[Field, ...]:
        dtype = self.array.dtype
        return (
            fields_of(dtype)
            if self.axis is None
            else fields_of_row(dtype, self.size // self.length)
        )

    def request(self) -> Request:
        a, length, count = self.array, self.length, self.max_count
        if self.axis is None:
            records = Rows(
                New((count,), a.dtype, self.library, counted_axis=0), (0,), is_sorted=True
            )
        else:
            shape = with_length(a.shape, self.axis, count)
            records = Rows(New(shape, a.dtype, self.library, counted_axis=self.axis), self.axes)
        new = New((count,), self.index_dtype(length + 1), self.library, counted_axis=0)
        indices = Rows(new, (0,), length + 1)
        index, inverse, counts = self.wanted
        shape = self.inverse_shape
        labels = self.new_indices(shape, tuple(range(len(shape))), length) if inverse else None
        results = (records, indices if index else None, indices if counts else None, labels)
        options = {"missing_tie": self.equal_nan}
        return Request("unique", options, (Rows(a, self.axes),), results, length, self._fields())

    def finish(self, results: list[Any], report: int) -> Any:
        answer = [to_user(a) if type(a) is DeviceView else a for a in results]
        if self.wanted[1]:  # The inverse is the request's last result, but comes before the counts.
            answer.insert(1 + self.wanted[0], answer.pop())
        return tuple(answer) if len(answer) > 1 else answer[0]

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        from .._external.sorters import plan_pieces

        record_bytes = self.array.nbytes // max(self.length, 1)
        return None if self.library else plan_pieces("merge", record_bytes, budget)

    def run_pieces(self, target: Target) -> Any:
        from .._external.groups import find_groups
        from .._external.sorters import GpuSorter, Table
        from .._external.storage import Storage

        a = np.asarray(self.array)
        labels: Any = _native.empty(New(self.inverse_shape, INT64)) if self.wanted[1] else None
        sorter = GpuSorter(target, Storage(*[labels] * self.wanted[1]))
        records = a if self.axis is None else a.transpose(self.axes)
        record_shape = () if self.axis is None else records.shape[1:]
        table = Table((records,), self._fields(), self.length)
        groups = find_groups(sorter, table, record_shape, self.wanted, self._unique_of, labels)

        values = groups.records if self.axis is None else np.moveaxis(groups.records, 0, self.axis)
        answer = [_copied(values, a.dtype)]
        if groups.first_positions is not None:
            answer.append(_copied(groups.first_positions, INT64))
        if labels is not None:
            answer.append(labels)
        if groups.sizes is not None:
            answer.append(_copied(groups.sizes, INT64))
        return tuple(answer) if len(answer) > 1 else answer[0]

    def _unique_of(self, records: Array) -> "Unique":
        return Unique(records, *self.wanted, 0, equal_nan=self.equal_nan)

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        index, inverse, counts = self.wanted
        if is_bfloat16(a.dtype):
            return _narrowed(self.numpy(widened(a)), bfloat16.truncated, a.dtype)
        if may_missort(a.dtype) and self.axis is None:
            return _narrowed(self.numpy(converted(a, FLOAT32)), converted, a.dtype)
        joins_nans = self.equal_nan and self.axis is None and a.dtype.kind != "V"
        has_lone_nans = a.dtype.kind not in "biuSU" and not joins_nans
        # Only for an index does NumPy sort stably, and so number NaNs in the order they occur. With
        # nothing but values to find, it may join NaTs whatever `equal_nan` says.
        is_stable = index or (has_lone_nans and (inverse or a.dtype.kind == "M"))
        is_stable |= may_missort(a.dtype)  # Wider floats would order NaNs differently in a slice.
        answer: Any = np.unique(a, is_stable, inverse, counts, self.axis, equal_nan=self.equal_nan)  # type: ignore[call-overload]
        if not (is_stable or inverse):
            return answer
        parts = [answer[0], *answer[1 + (is_stable and not index) :]]
        if inverse:  # NumPy 2.0.0 gives it another shape.
            parts[1 + index] = parts[1 + index].reshape(self.inverse_shape)
        return tuple(parts) if len(parts) > 1 else parts[0]


def _narrowed(answer: Any, narrow: Callable[[Array, Dtype], Array], dtype: Dtype) -> Any:
    """Return an answer that was found in float32, with its distinct values in `dtype`."""
    if isinstance(answer, tuple):
        return narrow(answer[0], dtype), *answer[1:]
    return narrow(answer, dtype)


def _copied(a: Array, dtype: Dtype) -> Array:
    result = _native.empty(New(a.shape, dtype))
    result[...] = a
    return result


def _unique_of_read(
    column: Operand | Column,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    equal_nan: bool,
) -> Operation:
    others = (return_inverse, return_counts, axis)
    if not isinstance(column, Column):
        return Unique(column, return_index, *others, equal_nan=equal_nan)
    column.require_values()
    keys = column.keys(descending=False) if equal_nan else column.keys_with_nan()
    operation = Unique(keys, True, *others, equal_nan=equal_nan)
    axis = operation.axis

    def with_values(found: tuple[Array, ...]) -> Any:
        _, firsts, *rest = found
        values = column.take(firsts) if axis is None else column.values().take(firsts, axis)
        answer = (values, *[firsts] * bool(return_index), *rest)
        return answer if len(answer) > 1 else values

    return operation.then(with_values)


def unique_operation(
    ar: Any,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    equal_nan: bool,
    sorted: bool = True,
) -> Operation:
    keys, options = (
        read_sortable(ar),
        (return_index, return_inverse, return_counts, axis, equal_nan),
    )
    if axis is not None and len(keys.shape) > 1:  # NumPy compares no slices of such strings.
        return _unique_of_read(keys, *options)
    return on_ranks(lambda own: _unique_of_read(own, *options), keys)


@explained_by(unique_operation)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    device: DeviceLike = None,
) -> Any:
    """Return the distinct elements of an array in order, as `numpy.unique` does.

    Parameters
    ----------
    ar : array_like or device array
    return_index : bool, optional
        Also return where each first occurs.
    return_inverse : bool, optional
        Also return, for each element of `ar`, its place among the distinct ones.
    return_counts : bool, optional
        Also return how often each occurs.
    axis : int or None, optional
        Compare whole slices along this axis, such as rows for 0. The default flattens the array.
    equal_nan : bool, optional
        Count all NaNs as one. As in NumPy, a slice or a structure with a NaN equals no other.
    sorted : bool, optional
        Has no effect, since the result is always in order.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array or tuple of array
        The distinct elements, and then whatever else was asked for, in the order above.

    Examples
    --------
    >>> gpusort.unique([30, 10, 30], return_inverse=True, return_counts=True)
    (array([10, 30]), array([1, 0, 1]), array([1, 2]))
    >>> gpusort.unique([[2, 1], [1, 5], [2, 1]], axis=0)
    array([[1, 5],
           [2, 1]])
    """
    options = (return_index, return_inverse, return_counts, axis, equal_nan)
    return call(unique_operation, (ar,), options, device)
