"""unique. One task finds the groups, and once their number is known another delivers them."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._arrays.columns.column import Column
from .._arrays.device_array import OWN_LIBRARY
from .._arrays.device_view import DeviceView, Operand, new_on_device
from .._arrays.fields import Field, equality_obstacle, fields_of, fields_of_row
from .._arrays.operands import read_sortable, unmasked
from .._core.crossover import is_unique_worth_gpu
from .._core.device_choice import DeviceLike
from .._core.dispatch import GpuPlan, Job, Phases, Target, add_phases, explained_by, run
from .._core.request import NewArray, Rows, Shape, Task, all_axes, to_user, with_length
from .._core.types import INT64, Array, Dtype, is_gpu_key
from .._external.groups import find_groups
from .._external.sorters import GpuEngine, Table, plan_pieces
from .._external.storage import Storage
from .rows import TaskJob

_UINT32 = np.dtype(np.uint32)
# A result on the device keeps the room that it was made with, if no more of that is spare.
_MAX_SPARE_SHARE = 1 / 8


class UniqueJob(TaskJob):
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
        self.search_bytes = 0
        self.settle([a])
        is_float_sort = a.dtype.kind == "f" and self.axis is None and not any(self.wanted[:2])
        self.is_worth_gpu = is_unique_worth_gpu(self.size, self.length, is_float_sort)

    def gpu_obstacle(self) -> str | None:
        return equality_obstacle(self.array)

    def _room(self, shape: Shape, dtype: Dtype) -> Rows:
        view = new_on_device(
            self.gpu.index, self.library or OWN_LIBRARY, (self.max_count, *shape), dtype
        )
        return Rows(view, all_axes(view))

    def _fields(self) -> tuple[Field, ...]:
        dtype = self.array.dtype
        return (
            fields_of(dtype)
            if self.axis is None
            else fields_of_row(dtype, self.size // self.length)
        )

    def task(self, new: NewArray) -> Task:
        a, length = self.array, self.length
        dtype = a.dtype.newbyteorder("=") if is_gpu_key(a.dtype) else a.dtype
        record_axes = () if self.axis is None else self.axes[1:]
        records = self._room(tuple(a.shape[axis] for axis in record_axes), dtype)
        is_narrow = self.library is None and length < 1 << 32
        indices = self._room((), _UINT32 if is_narrow else self.index_dtype(length + 1))
        index, inverse, counts = self.wanted
        shape = self.inverse_shape
        labels = self.new_indices(new, shape, tuple(range(len(shape))), length) if inverse else None
        results = (records, indices if index else None, indices if counts else None, labels)
        inputs = (Rows(a, self.axes),)
        return Task("unique", (self.equal_nan,), length, inputs, results, self._fields())

    def _delivery(self, new: NewArray, found: list[DeviceView], count: int) -> Task:
        a = self.array
        if self.axis is None:
            results = [Rows(new((count,), a.dtype), (0,), is_sorted=True)]
        else:
            results = [Rows(new(with_length(a.shape, self.axis, count), a.dtype), self.axes)]
        for view in found[1:]:
            is_widened = view.dtype == _UINT32
            result = new((count,), INT64 if is_widened else view.dtype)
            results.append(Rows(result, (0,), self.length + 1))
        inputs = tuple(Rows(_first(view, count), all_axes(view)) for view in found)
        return Task("copy", (), count, inputs, tuple(results))

    def _delivery_bytes(self, made: list[Any], count: int, budget: int) -> int:
        held = sum(_native.block_footprint(a.nbytes) for a in made if type(a) is DeviceView)
        found = made[: len(made) - self.wanted[1]]
        return held + self._delivery(self.maker(is_for_plan=True), found, count).plan(budget)[1]

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.is_trivial:
            return super().plan_gpu(budget)
        task = self.task(self.maker(is_for_plan=True))
        plan = task.plan(budget)
        self.search_bytes = plan.device_bytes
        made = [rows.array for rows in task.results if rows]
        delivery_bytes = self._delivery_bytes(made, self.max_count, budget)
        return plan._replace(device_bytes=max(plan.device_bytes, delivery_bytes))

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        if self.is_trivial:
            return super().run_gpu(target)
        new = self.maker(is_for_plan=False)
        made, count, phases = self.task(new).run(target)
        found = made[: len(made) - self.wanted[1]]
        self.peak_bytes = self.search_bytes
        is_nearly_full = count >= (1 - _MAX_SPARE_SHARE) * self.max_count
        if self.library and self.axis in (None, 0) and is_nearly_full:
            results = [_first(view, count) for view in found]
        else:
            results, _, more = self._delivery(new, found, count).run(target)
            phases = add_phases(phases, more)
            if self.search_bytes:
                delivery_bytes = self._delivery_bytes(made, count, target.budget)
                self.peak_bytes = max(self.search_bytes, delivery_bytes)
        if self.wanted[1]:
            results.insert(1 + self.wanted[0], made[-1])
        answer = tuple(to_user(a) if type(a) is DeviceView else a for a in results)
        return answer if len(answer) > 1 else answer[0], phases

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        if self.library:
            return None
        return plan_pieces("merge", self.array.nbytes // self.length, budget)

    def run_pieces(self, target: Target) -> tuple[Any, Phases]:
        a, new = np.asarray(self.array), self.maker(is_for_plan=False)
        labels: Any = new(self.inverse_shape, INT64) if self.wanted[1] else None
        engine = GpuEngine(target, Storage(*[labels] * self.wanted[1]))
        records = a if self.axis is None else a.transpose(self.axes)
        record_shape = () if self.axis is None else records.shape[1:]
        table = Table((records,), self._fields(), self.length)
        groups = find_groups(engine, table, record_shape, self.wanted, self._piece_job, labels)

        values = groups.records if self.axis is None else np.moveaxis(groups.records, 0, self.axis)
        answer = [_copied(values, a.dtype, new)]
        if groups.first_positions is not None:
            answer.append(_copied(groups.first_positions, INT64, new))
        if labels is not None:
            answer.append(labels)
        if groups.sizes is not None:
            answer.append(_copied(groups.sizes, INT64, new))
        self.peak_bytes = engine.peak_bytes
        return tuple(answer) if len(answer) > 1 else answer[0], engine.phases

    def _piece_job(self, records: Array) -> "UniqueJob":
        job = UniqueJob(records, *self.wanted, 0, equal_nan=self.equal_nan)
        job.gpu = self.gpu
        return job

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        index, inverse, counts = self.wanted
        joins_nans = self.equal_nan and self.axis is None and a.dtype.kind != "V"
        has_lone_nans = a.dtype.kind not in "biuSU" and not joins_nans
        # Only for an index does NumPy sort stably, and so number NaNs in the order they occur. With
        # nothing but values to find, it may join NaTs whatever `equal_nan` says.
        is_stable = index or (has_lone_nans and (inverse or a.dtype.kind == "M"))
        answer: Any = np.unique(a, is_stable, inverse, counts, self.axis, equal_nan=self.equal_nan)  # type: ignore[call-overload]
        if not (is_stable or inverse):
            return answer
        parts = [answer[0], *answer[1 + (is_stable and not index) :]]
        if inverse:  # NumPy 2.0.0 gives it another shape.
            parts[1 + index] = parts[1 + index].reshape(self.inverse_shape)
        return tuple(parts) if len(parts) > 1 else parts[0]


def _copied(a: Array, dtype: Dtype, new: NewArray) -> Any:
    result: Any = new(a.shape, dtype)
    result[...] = a
    return result


def _first(view: DeviceView, count: int) -> DeviceView:
    return view._replace(shape=(count, *view.shape[1:]))


def _unique_job(ar: Any, return_index: bool, *others: Any, equal_nan: bool) -> Job[Any]:
    column = read_sortable(ar)
    if not isinstance(column, Column):
        return UniqueJob(column, return_index, *others, equal_nan=equal_nan)
    column.require_values()
    keys = column.keys(descending=False) if equal_nan else column.keys_with_nan()
    job = UniqueJob(keys, True, *others, equal_nan=equal_nan)
    axis = job.axis

    def with_values(found: tuple[Array, ...]) -> Any:
        _, firsts, *rest = found
        values = column.take(firsts) if axis is None else column.values().take(firsts, axis)
        answer = (values, *[firsts] * bool(return_index), *rest)
        return answer if len(answer) > 1 else values

    return job.then(with_values)


@explained_by(_unique_job)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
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
    job = _unique_job(ar, return_index, return_inverse, return_counts, axis, equal_nan=equal_nan)
    return run(job, device)
