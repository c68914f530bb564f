"""partition, argpartition and top_k."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays import bfloat16, numpy_sort
from .._arrays.columns.column import Column
from .._arrays.conversions import widened
from .._arrays.fields import fields_of
from .._arrays.operands import order_keys, read_sortable, unmasked
from .._core import costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.layout import order_like
from .._core.operation import Operation, to_user
from .._core.request import New, Operand, Request, Rows
from .._core.types import Array, is_bfloat16, is_gpu_key
from .prepared import call
from .rows import AxisOperation, with_length
from .sort_arguments import check_order, direction
from .sort_operations import Sort, sort_operation
from .strings import on_ranks
from .transfer import read_on_host


def _read_places(function: str, kth: Any, length: int, is_checked: bool) -> list[int]:
    places = read_on_host(function, kth)
    if places.ndim > 1 or places.dtype.kind == "b":
        raise ValueError(f"kth must be an integer or a sequence of them, not {kth!r}")
    if places.dtype.kind not in "iu":
        raise TypeError(f"kth must be an integer or a sequence of them, not {kth!r}")
    for place in (listed := places.ravel().tolist()):
        if is_checked and not -length <= place < length:
            raise ValueError(f"kth(={place}) out of bounds ({length})")
    return sorted({place % max(length, 1) for place in listed})


class Partition(AxisOperation):
    function = "partition"
    wants_indices = False

    def __init__(
        self, a: Operand, kth: Any, axis: int | None, kind: Any, order: Any, descending: bool
    ) -> None:
        a = unmasked(self.function, a)
        if kind != "introselect":
            raise (ValueError if isinstance(kind, str) else TypeError)(
                f"kind must be 'introselect', not {kind!r}"
            )
        if order is not None:
            check_order(a.dtype, order)
        numpy_sort.check_direction(a.dtype, descending)
        self.order, self.descending = order, descending
        if self.wants_indices and not a.shape and axis is not None:  # As numpy.argsort takes one.
            normalize_axis_index(axis, 1)
            axis = None
        self.read_rows(a, axis)
        self.places = _read_places(self.function, kth, self.length, is_checked=0 not in a.shape)
        self.settle([a])

        # A sorted row is partitioned at every place. A lone sorted row also crosses the link as
        # differences, which saves more time than selecting instead of sorting would.
        is_packed = self.library is None and not self.wants_indices and self.length == self.size
        self.sorts = len(self.places) != 1 or is_packed or descending or not is_gpu_key(a.dtype)
        self.given_axis = axis

    def cost(self) -> costs.Cost:
        return costs.of_partition(
            self.on_host[0], self.length, len(self.places), self.wants_indices
        )

    def _sort(self) -> Sort:
        return sort_operation(
            self.array, self.given_axis, None, self.order, None, self.descending, self.wants_indices
        )

    def request(self) -> Request:
        if self.sorts:
            return self._sort().request()
        results: tuple[Rows | None, ...]
        if self.wants_indices:
            results = (None, self.new_indices(self.shape, (self.axis,), self.length))
        else:
            is_like_input = self.library is None and self.shape == self.array.shape
            order = order_like(self.on_host[0]) if is_like_input else None
            results = (
                Rows(New(self.shape, self.array.dtype, self.library, order), (self.axis,)),
                None,
            )
        return Request("partition", {"place": self.places[0]}, (self.keys,), results, self.length)

    def request_for_pieces(self) -> Request:
        return self._sort().request_for_pieces()

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        if is_bfloat16(a.dtype):
            answer = self.numpy(widened(a))
            return answer if self.wants_indices else bfloat16.truncated(answer, a.dtype)
        a, places = a.reshape(self.shape), np.array(self.places, np.intp)
        if self.descending:
            return numpy_sort.partition_descending(a, places, self.axis, self.wants_indices)
        function: Any = np.argpartition if self.wants_indices else np.partition
        return function(a, places, self.axis, order=self.order)


class Argpartition(Partition):
    function = "argpartition"
    wants_indices = True


class TopK(AxisOperation):
    """The results are always in order, which also serves for ``sorted=False``."""

    function = "top_k"

    def __init__(self, a: Operand, k: int, axis: int | None, mode: str) -> None:
        a, self.k = unmasked(self.function, a), operator.index(k)
        if mode not in ("largest", "smallest"):
            raise ValueError(f"mode must be 'largest' or 'smallest', not {mode!r}")
        self.descending = mode == "largest"
        numpy_sort.check_direction(a.dtype, self.descending)
        self.read_rows(a, axis)
        if not 0 <= self.k <= self.length:
            raise ValueError(f"k must be from 0 to {self.length}, the length of a row, not {k}")
        self.settle([a], is_trivial=self.k == 0)

    def cost(self) -> costs.Cost:
        return costs.of_top_k(self.on_host[0], self.length, self.k)

    def request(self) -> Request:
        dtype, axes = self.array.dtype, (self.axis,)
        # Past a quarter of one row, all of it is sorted. A view of that spares copying it out.
        is_view = self.library is not None and len(self.shape) == 1 and 4 * self.k > self.length
        kept = self.length if is_view else self.k
        shape = with_length(self.shape, self.axis, kept)
        results = (self.new_indices(shape, axes, self.length), Rows(self.new(shape, dtype), axes))
        fields = fields_of(dtype, 0, self.descending)
        return Request("order", {"kept_length": kept}, (self.keys,), results, self.length, fields)

    def finish(self, results: list[Any], report: int) -> Any:
        if results[0].shape[self.axis] > self.k:
            results = [view.replace(shape=(self.k,)) for view in results]
        return to_user(results[1]), to_user(results[0])

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        a = a.reshape(self.shape)
        indices = numpy_sort.first_of_argsort(a, self.k, self.axis, self.descending)
        return numpy_sort.take_along(a, indices, self.axis), indices


def _argpartition(
    a: Any, kth: Any, axis: int | None, kind: Any, order: Any, descending: Any
) -> Operation:
    descending = direction("argpartition", descending)
    return Argpartition(order_keys(a, descending), kth, axis, kind, order, descending)


def _partition(
    a: Any, kth: Any, axis: int | None, kind: Any, order: Any, descending: Any
) -> Operation:
    column, options = read_sortable(a), (kth, axis, kind, order, direction("partition", descending))
    if not isinstance(column, Column):
        return Partition(column, *options)
    column.require_values()
    operation = _argpartition(column, *options)
    operation.function = "partition"
    return operation.then(lambda positions: column.take(positions, axis))


def _top_k(a: Any, k: int, axis: int | None, mode: str, sorted: bool) -> Operation:
    def build(column: Operand | Column) -> Operation:
        if not isinstance(column, Column):
            return TopK(column, k, axis, mode)
        operation = TopK(column.keys(descending=mode == "largest"), k, axis, mode)
        return operation.then(lambda found: (column.take(found[1], axis), found[1]))

    return on_ranks(build, read_sortable(a))


@explained_by(_partition)
def partition(
    a: Any,
    kth: Any,
    axis: int | None = -1,
    kind: str = "introselect",
    order: str | Sequence[str] | None = None,
    descending: bool = False,
    *,
    device: DeviceLike = None,
) -> Any:
    """Return a copy in which element `kth` is where a sort would put it, as `numpy.partition` does.

    Nothing before it is greater, and nothing after it is less. NaN and NaT count as the greatest.
    The order within either side is not defined, and differs between devices.

    Parameters
    ----------
    a : array_like or device array
    kth : int or sequence of int
        A position along `axis`, or several. Negative ones count from the end.
    axis : int or None, optional
        None flattens the array first.
    kind : {"introselect"}, optional
        Has no effect.
    order : str or list of str, optional
        The fields to compare first, for a structured array.
    descending : bool, optional
        Put the greater elements first. NaN and NaT still come last.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Examples
    --------
    >>> gpusort.partition([9, 1, 5], 1)
    array([1, 5, 9])
    """
    return call(_partition, (a,), (kth, axis, kind, order, descending), device)


@explained_by(_argpartition)
def argpartition(
    a: Any,
    kth: Any,
    axis: int | None = -1,
    kind: str = "introselect",
    order: str | Sequence[str] | None = None,
    descending: bool = False,
    *,
    device: DeviceLike = None,
) -> Any:
    """Return the indices that partition an array, as `numpy.argpartition` does.

    The arguments are those of `partition`. Of several equal elements, any may be at `kth`.

    Examples
    --------
    >>> gpusort.argpartition([9, 1, 5], 1)
    array([1, 2, 0])
    """
    return call(
        _argpartition, (a,), (kth, axis, kind, order, descending), device, keeps_values=False
    )


@explained_by(_top_k)
def top_k(
    a: Any,
    k: int,
    /,
    *,
    axis: int | None = -1,
    mode: str = "largest",
    sorted: bool = True,
    device: DeviceLike = None,
) -> tuple[Any, Any]:
    """Return the `k` largest or smallest elements along an axis, and their indices.

    They are the first `k` of `argsort`'s stable order: of equal elements the earliest are taken,
    and NaN only if nothing else is left.

    Parameters
    ----------
    a : array_like or device array
    k : int
        From 0 to the length of `axis`.
    axis : int or None, optional
        None flattens the array first.
    mode : {"largest", "smallest"}, optional
    sorted : bool, optional
        False promises only the same elements, in some order.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    values, indices : array
        In the shape of `a`, with `k` along `axis`.

    Examples
    --------
    >>> gpusort.top_k([3.0, np.nan, 8.0, 3.0], 2)
    (array([8., 3.]), array([2, 0]))
    """
    return call(_top_k, (a,), (k, axis, mode, sorted), device)  # type: ignore[no-any-return]
