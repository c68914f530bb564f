"""partition, argpartition and top_k."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays import numpy_sort
from .._arrays.columns.column import Column
from .._arrays.device_view import DeviceView, Operand
from .._arrays.fields import fields_of
from .._arrays.operands import order_keys, read_sortable, unmasked
from .._core import crossover
from .._core.device_choice import DeviceLike
from .._core.dispatch import GpuPlan, Job, Phases, Target, explained_by, run
from .._core.request import NewArray, Rows, Task, to_user, with_length
from .._core.types import Array, is_gpu_key
from .resident_sort_jobs import ResidentSortJob
from .rows import AxisJob
from .sort_operations import ArgsortJob, SortJob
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


class PartitionJob(AxisJob):
    function = "partition"
    wants_indices = False

    def __init__(self, a: Operand, kth: Any, axis: int | None) -> None:
        a = unmasked(self.function, a)
        if self.wants_indices and not a.shape and axis is not None:  # As numpy.argsort takes one.
            normalize_axis_index(axis, 1)
            axis = None
        self.read_rows(a, axis)
        self.places = _read_places(self.function, kth, self.length, is_checked=0 not in a.shape)
        self.settle([a])
        self.is_worth_gpu = crossover.is_partition_worth_gpu(self.size, self.length)

        # Sorted rows are partitioned at every place. One comes back packed, which gains more on
        # the link than selection would on the GPU.
        is_packed = self.library is None and not self.wants_indices and self.length == self.size
        self.sort: Job[Any] | None = None
        if not self.is_trivial and (len(self.places) != 1 or is_packed or not is_gpu_key(a.dtype)):
            self.sort = self._sort_job(a, axis)
        self.given_axis = axis

    def _sort_job(self, a: Operand, axis: int | None) -> Job[Any]:
        options = (axis, None, None, None, False)
        if isinstance(a, DeviceView):
            return ResidentSortJob(a, *options, self.wants_indices)
        return ArgsortJob(a, *options) if self.wants_indices else SortJob(a, *options, None)

    def plan_gpu(self, budget: int) -> GpuPlan:
        return self.sort.plan_gpu(budget) if self.sort else super().plan_gpu(budget)

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        return self.sort.run_gpu(target) if self.sort else super().run_gpu(target)

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        return self._sort_job(self.keys.array, self.given_axis).plan_pieces(budget)

    def run_pieces(self, target: Target) -> tuple[Any, Phases]:
        sort = self._sort_job(self.keys.array, self.given_axis)
        outcome = sort.run_pieces(target)
        self.peak_bytes = sort.peak_bytes
        return outcome

    def task(self, new: NewArray) -> Task:
        results: tuple[Rows | None, ...]
        if self.wants_indices:
            results = (None, self.new_indices(new, self.shape, (self.axis,), self.length))
        else:
            results = (Rows(new(self.shape, self.keys.array.dtype), (self.axis,)), None)
        return Task("partition", (self.places[0],), self.length, (self.keys,), results)

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        function: Any = np.argpartition if self.wants_indices else np.partition
        return function(a.reshape(self.shape), np.array(self.places, np.intp), self.axis)


class ArgpartitionJob(PartitionJob):
    function = "argpartition"
    wants_indices = True


class TopKJob(AxisJob):
    """Its results are always in order, which also serves for ``sorted=False``."""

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
        self.is_worth_gpu = self.size >= crossover.TOP_K_SIZE and self.length > 1

    def task(self, new: NewArray) -> Task:
        dtype, axes = self.keys.array.dtype, (self.axis,)
        # Past a quarter of one row, all of it is sorted. A view of that spares copying it out.
        is_view = self.library is not None and len(self.shape) == 1 and 4 * self.k > self.length
        kept = self.length if is_view else self.k
        shape = with_length(self.shape, self.axis, kept)
        results = (self.new_indices(new, shape, axes, self.length), Rows(new(shape, dtype), axes))
        fields = fields_of(dtype, 0, self.descending)
        return Task("order", (kept,), self.length, (self.keys,), results, fields)

    def finish(self, results: list[Any], report: int) -> Any:
        if results[0].shape[self.axis] > self.k:
            results = [view._replace(shape=(self.k,)) for view in results]
        return to_user(results[1]), to_user(results[0])

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        a = a.reshape(self.shape)
        indices = numpy_sort.first_of_argsort(a, self.k, self.axis, self.descending)
        return np.take_along_axis(a, indices, self.axis), indices


def _argpartition_job(a: Any, kth: Any, axis: int | None) -> Job[Any]:
    return ArgpartitionJob(order_keys(a), kth, axis)


def _partition_job(a: Any, kth: Any, axis: int | None) -> Job[Any]:
    column = read_sortable(a)
    if not isinstance(column, Column):
        return PartitionJob(column, kth, axis)
    column.require_values()
    job = _argpartition_job(column, kth, axis)
    job.function = "partition"
    return job.then(lambda positions: column.take(positions, axis))


def _top_k_job(a: Any, k: int, *, axis: int | None, mode: str, sorted: bool) -> Job[Any]:
    column = read_sortable(a)
    if not isinstance(column, Column):
        return TopKJob(column, k, axis, mode)
    job = TopKJob(column.keys(descending=mode == "largest"), k, axis, mode)
    return job.then(lambda found: (column.take(found[1], axis), found[1]))


@explained_by(_partition_job)
def partition(a: Any, kth: Any, axis: int | None = -1, *, device: DeviceLike = None) -> Any:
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
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Examples
    --------
    >>> gpusort.partition([9, 1, 5], 1)
    array([1, 5, 9])
    """
    return run(_partition_job(a, kth, axis), device)


@explained_by(_argpartition_job)
def argpartition(a: Any, kth: Any, axis: int | None = -1, *, device: DeviceLike = None) -> Any:
    """Return the indices that partition an array, as `numpy.argpartition` does.

    The arguments are those of `partition`. Of several equal elements, any may be at `kth`.

    Examples
    --------
    >>> gpusort.argpartition([9, 1, 5], 1)
    array([1, 2, 0])
    """
    return run(_argpartition_job(a, kth, axis), device)


@explained_by(_top_k_job)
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
    return run(_top_k_job(a, k, axis=axis, mode=mode, sorted=sorted), device)  # type: ignore[no-any-return]
