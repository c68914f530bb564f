"""What the merge needs of whatever sorts the excerpts of a long row, and the GPU's way to do it."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .._core.layout import layout_model
from .._core.request import Excerpts, Field, GpuPlan, Request, Rows, Target, all_axes
from .._core.sizes import UNLIMITED
from .._core.types import Array
from .storage import Storage

# In records. With fewer, the slack of a merge would leave little of an excerpt.
MIN_EXCERPT_LENGTH = 64
# With less, excerpts would be so short that their launches take longer than the link.
MIN_BUDGET_BYTES = 16 << 20
# Past this, longer excerpts gain nothing, and the card may be shared.
_MAX_BUDGET_BYTES = 2 << 30
# Covers the shortest excerpt in every buffer, and the record sort's needs for each byte of a key.
_BUDGET_PER_RECORD_BYTE = 1024
# The first upload and the last download of a pass overlap nothing, so excerpts should be many.
_PREFERRED_EXCERPT_COUNT = 16
# Though not at the price of shorter ones than this.
_PREFERRED_EXCERPT_BYTES = 32 << 20
_DEPTH = 3
# So that a guess at a length ends within the budget, and not just over it.
_SHRINKING_MARGIN = 0.98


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


def straight_excerpts(
    firsts: Array, length: int, destinations: Array, kept_length: int
) -> Excerpts:
    """Return excerpts of one slice each, which deliver the start of their order."""
    slices = np.stack(np.broadcast_arrays(firsts, length), -1)[:, None]
    deliveries = np.stack(np.broadcast_arrays(0, kept_length, destinations), -1)
    return Excerpts(np.ascontiguousarray(slices), np.ascontiguousarray(deliveries), kept_length)


class Sorter(Protocol):
    storage: Storage

    def excerpt_length(self, table: Table) -> int:
        """The best for a sort that reads and writes all the table's columns."""

    def sort_excerpts(self, table: Table, outputs: Outputs, excerpts: Excerpts) -> None: ...


def plan_pieces(algorithm: str, record_bytes: int, budget: int, more_bytes: int = 0) -> GpuPlan:
    """Each step of the operation then fits itself to this plan's bytes."""
    least = MIN_BUDGET_BYTES + _BUDGET_PER_RECORD_BYTE * record_bytes + more_bytes
    return GpuPlan(f"{algorithm} in pieces", max(min(budget, _MAX_BUDGET_BYTES), least), 1)


def _order_request(table: Table, outputs: Outputs, excerpts: Excerpts) -> Request:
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
    options, length = {"kept_length": excerpts.kept_length}, int(excerpts.slices[0, -1, 1])
    excerpts = excerpts._replace(input_length=table.length, result_length=outputs.length)
    return Request(
        "order", options, inputs, tuple(results), length, table.fields, excerpts=excerpts
    )


def _needed_bytes(table: Table, length: int) -> int:
    """The device memory for excerpts of `length` in every buffer."""
    models = tuple(layout_model(table.shape_for(a, length), a.dtype) for a in table.columns)
    starts = np.zeros(_DEPTH, np.int64)
    excerpts = straight_excerpts(starts, length, starts, length)
    request = _order_request(Table(models, table.fields, length), Outputs(None, models), excerpts)
    return request.plan(UNLIMITED).device_bytes


def longest_fitting(budget: int, length: int, needed_bytes: Callable[[int], int]) -> int:
    """At most `length`, and about the most whose need of bytes is within the budget."""
    while length > MIN_EXCERPT_LENGTH and (need := needed_bytes(length)) > budget:
        length = max(int(length * _SHRINKING_MARGIN * budget / need), MIN_EXCERPT_LENGTH)
    return length


class GpuSorter:
    """Runs the steps of one call within its budget."""

    def __init__(self, target: Target, storage: Storage) -> None:
        self.target, self.storage = target, storage

    def excerpt_length(self, table: Table) -> int:
        preferred = max(
            table.length // _PREFERRED_EXCERPT_COUNT,
            _PREFERRED_EXCERPT_BYTES // table.record_bytes,
            MIN_EXCERPT_LENGTH,
        )
        return longest_fitting(
            self.target.budget,
            min(preferred, table.length),
            functools.partial(_needed_bytes, table),
        )

    def sort_excerpts(self, table: Table, outputs: Outputs, excerpts: Excerpts) -> None:
        self.target.run(_order_request(table, outputs, excerpts))
