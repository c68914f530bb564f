"""What sorts the windows of a long row: a GPU, through the pipeline, or NumPy."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._arrays import numpy_sort
from .._arrays.conversions import wide_dtype
from .._arrays.fields import Field
from .._core import bars, host
from .._core.dispatch import NO_TIME, GpuPlan, Job, Target, add_phases
from .._core.layout import layout_model
from .._core.request import Rows, Task, all_axes
from .._core.sizes import UNLIMITED
from .._core.types import Array
from .storage import Storage

# In records. With fewer, the slack of a merge would leave little of a window.
MIN_WINDOW_LENGTH = 64
# With less, windows would be so short that their launches take longer than the link.
MIN_BUDGET_BYTES = 16 << 20
# Past this, longer windows gain nothing, and the card may be shared.
_MAX_BUDGET_BYTES = 2 << 30
# Covers the shortest window in every lane, and what the record sort keeps for each byte of a key.
_BUDGET_PER_RECORD_BYTE = 1024
# The first upload and the last download of a pass overlap nothing, so there should be many windows.
_PREFERRED_WINDOW_COUNT = 16
# Though not at the price of shorter ones than this.
_PREFERRED_WINDOW_BYTES = 32 << 20
_LANE_COUNT = 3
# So that a guess at a length ends within the budget, and not just over it.
_SHRINKING_MARGIN = 0.98

# NumPy's windows are sized for so much memory, in which each record and its index has four copies.
MAX_NUMPY_BYTES = 256 << 20
_NUMPY_COPIES = 4


class Table(NamedTuple):
    """Arrays with a record for each place in a row: along their first axis, or flat in C order."""

    columns: tuple[Array, ...]  # The keys come first.
    fields: tuple[Field, ...]
    length: int

    @property
    def key_count(self) -> int:
        return 1 + max((field.input for field in self.fields), default=0)

    @property
    def record_bytes(self) -> int:
        return sum(a.nbytes for a in self.columns) // self.length

    def shape_for(self, column: Array, length: int) -> tuple[int, ...]:
        """That of `length` records like the column's."""
        return (length,) if column.size == self.length else (length, *column.shape[1:])


class Outputs(NamedTuple):
    """Where a table's sorted records go, or the first of them. None is for what is not wanted."""

    positions: Array | None
    columns: tuple[Array | None, ...]

    @property
    def length(self) -> int:
        return next(len(a) for a in (self.positions, *self.columns) if a is not None)


class Windows(NamedTuple):
    """csrc/ops/jobs/windows.h explains them. The tables are of int64."""

    slices: Array  # For each window and slice: its first record, and its reach.
    deliveries: Array  # For each window: the records that are skipped, and delivered, and where to.
    kept_length: int


def straight_windows(firsts: Array, length: int, destinations: Array, kept_length: int) -> Windows:
    """Each is one slice, and delivers the start of its order."""
    slices = np.stack(np.broadcast_arrays(firsts, length), -1)[:, None]
    deliveries = np.stack(np.broadcast_arrays(0, kept_length, destinations), -1)
    return Windows(np.ascontiguousarray(slices), np.ascontiguousarray(deliveries), kept_length)


class Engine(Protocol):
    storage: Storage

    def window_length(self, table: Table) -> int:
        """The best for a sort that reads and writes all the table's columns."""

    def sort_windows(self, table: Table, outputs: Outputs, windows: Windows) -> None: ...


def plan_pieces(algorithm: str, record_bytes: int, budget: int) -> GpuPlan:
    """Each step of the job then fits itself to this plan's bytes."""
    least = MIN_BUDGET_BYTES + _BUDGET_PER_RECORD_BYTE * record_bytes
    return GpuPlan(f"{algorithm} in pieces", max(min(budget, _MAX_BUDGET_BYTES), least), 1)


def _order_task(table: Table, outputs: Outputs, windows: Windows) -> Task:
    def result(a: Array | None, index_bound: int = 0, is_sorted: bool = False) -> Rows | None:
        return None if a is None else Rows(a, all_axes(a), index_bound, is_sorted)

    positions = outputs.positions
    is_widened = positions is not None and positions.itemsize == 8
    results = [result(positions, table.length if is_widened else 0)]
    for number, (source, a) in enumerate(zip(table.columns, outputs.columns, strict=True)):
        is_widened = a is not None and a.itemsize > source.itemsize
        is_sorted = number == 0 and a is not None and a.ndim == 1
        results.append(result(a, 1 << 32 if is_widened else 0, is_sorted))
    inputs = tuple(Rows(a, all_axes(a)) for a in table.columns)
    options, length = (windows.kept_length,), int(windows.slices[0, -1, 1])
    task = Task("order", options, length, inputs, tuple(results), table.fields)
    return task._replace(windows=(*windows, table.length, outputs.length))


def _needed_bytes(table: Table, length: int) -> int:
    """The device memory for windows of `length` in every lane."""
    models = tuple(layout_model(table.shape_for(a, length), a.dtype) for a in table.columns)
    starts = np.zeros(_LANE_COUNT, np.int64)
    windows = straight_windows(starts, length, starts, length)
    task = _order_task(Table(models, table.fields, length), Outputs(None, models), windows)
    return task.plan(UNLIMITED).device_bytes


class GpuEngine:
    """Runs the steps of one call within its budget, and adds up their time."""

    def __init__(self, target: Target, storage: Storage) -> None:
        self.target, self.storage = target, storage
        self.phases, self.peak_bytes = NO_TIME, 0

    def run(self, task: Task) -> None:
        self.peak_bytes = max(self.peak_bytes, task.plan(self.target.budget).device_bytes)
        self.phases = add_phases(self.phases, task.run(self.target)[2])

    def run_job(self, job: Job[Any]) -> Any:
        self.peak_bytes = max(self.peak_bytes, job.plan_gpu(self.target.budget).device_bytes)
        result, phases = job.run_gpu(self.target)
        self.phases = add_phases(self.phases, phases)
        return result

    def longest_fitting(self, length: int, needed_bytes: Callable[[int], int]) -> int:
        """At most `length`, and about the most whose need of bytes is within the budget."""
        budget = self.target.budget
        while length > MIN_WINDOW_LENGTH and (need := needed_bytes(length)) > budget:
            length = max(int(length * _SHRINKING_MARGIN * budget / need), MIN_WINDOW_LENGTH)
        return length

    def window_length(self, table: Table) -> int:
        preferred = max(
            table.length // _PREFERRED_WINDOW_COUNT,
            _PREFERRED_WINDOW_BYTES // table.record_bytes,
            MIN_WINDOW_LENGTH,
        )
        return self.longest_fitting(
            min(preferred, table.length), functools.partial(_needed_bytes, table)
        )

    def sort_windows(self, table: Table, outputs: Outputs, windows: Windows) -> None:
        self.run(_order_task(table, outputs, windows))


def _joined(column: Array, slices: Array) -> Array:
    records = column if column.ndim == 1 else column.flat
    window, start = np.empty(slices[-1, 1], column.dtype), 0
    for first, reach in slices.tolist():
        window[start:reach] = records[first : first + reach - start]
        start = reach
    return window


class NumpyEngine:
    """For one column of keys, of any dtype, and their positions. It needs no fields."""

    def __init__(
        self, storage: Storage, key_bytes: int, order: Any, stable: bool, descending: bool
    ) -> None:
        self.storage = storage
        self.order, self.stable, self.descending = order, stable, descending
        room = min(host.available_ram() // 2, MAX_NUMPY_BYTES)
        self.max_window_length = max(room // (_NUMPY_COPIES * (key_bytes + 8)), MIN_WINDOW_LENGTH)

    def sort(self, rows: Array, is_merge: bool = False) -> Array:
        """A merge's windows overlap, so they must agree on the order of ties that differ."""
        if wide_dtype(rows.dtype) is not None:
            return np.take_along_axis(rows, self.argsort(rows), -1)
        stable = self.stable or (is_merge and rows.dtype.kind not in "iu")
        return numpy_sort.sort(rows, rows.ndim - 1, self.order, stable, self.descending)

    def argsort(self, rows: Array) -> Array:
        if (dtype := wide_dtype(rows.dtype)) is not None:
            rows = rows.astype(dtype)
        return numpy_sort.argsort(rows, rows.ndim - 1, self.order, self.descending)

    def window_length(self, table: Table) -> int:
        return self.max_window_length

    def sort_windows(self, table: Table, outputs: Outputs, windows: Windows) -> None:
        for number, slices in enumerate(windows.slices):
            with bars.part(number, number + 1, len(windows.slices)):
                self._sort_window(table, outputs, slices, *windows.deliveries[number].tolist())

    def _sort_window(
        self, table: Table, outputs: Outputs, slices: Array, skipped: int, length: int, first: int
    ) -> None:
        kept, places = slice(skipped, skipped + length), slice(first, first + length)
        keys, *values = (_joined(column, slices) for column in table.columns)
        if not values and outputs.positions is None and outputs.columns[0] is not None:
            outputs.columns[0][places] = self.sort(keys, is_merge=len(slices) > 1)[kept]
            return
        order = self.argsort(keys)[kept]
        for column, output in zip((keys, *values), outputs.columns, strict=True):
            if output is not None:
                output[places] = column[order]
        if outputs.positions is not None:
            outputs.positions[places] = order + slices[0, 0]
