"""unique of a long row: the row is sorted, and the ordinary unique then groups each piece."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._core import bars
from .._core.operation import Operation
from .._core.sizes import UNLIMITED
from .._core.types import Array
from .merge import position_dtype, scatter, sort_table
from .sorters import GpuSorter, Outputs, Table, longest_fitting


class Groups(NamedTuple):
    """Views of temporary arrays, with None for what was not asked for."""

    records: Array
    first_positions: Array | None
    sizes: Array | None


def _needed_bytes(operation_for: Callable[[Array], Operation], records: Array, length: int) -> int:
    return operation_for(records[:length]).plan_gpu(UNLIMITED).device_bytes


class _Finder:
    """A piece opens with the last record of the one before, whose group it may continue."""

    def __init__(self, sorter: GpuSorter, records: Array, wanted: tuple[bool, ...]) -> None:
        length, empty = len(records), sorter.storage.empty
        dtype = position_dtype(length + 1)
        self.records, self.wanted, self.count = records, wanted, 0
        self.firsts, self.labels, self.sizes = (
            empty((length if is_wanted else 0,), dtype) for is_wanted in wanted
        )

    def add(self, first: int, found: Any, positions: Array) -> None:
        """`found` is unique's answer for the records from `first` on."""
        parts = iter(found if any(self.wanted) else (found,))
        known = 1 if first > 0 else 0
        groups = next(parts)[known:]
        places = slice(self.count, self.count + len(groups))
        self.records[places] = groups  # These have been read, or are the same again.
        wants_firsts, wants_labels, wants_sizes = self.wanted
        if wants_firsts:
            self.firsts[places] = positions[first:][next(parts)[known:]]
        if wants_labels:
            labels = next(parts)
            labels += self.count - known
            self.labels[first : first + len(labels)] = labels
        if wants_sizes:
            sizes = next(parts)
            self.sizes[places] = sizes[known:]
            if known:
                self.sizes[self.count - 1] += int(sizes[0]) - 1
        self.count = places.stop


def find_groups(
    sorter: GpuSorter,
    table: Table,
    record_shape: tuple[int, ...],
    wanted: tuple[bool, ...],
    operation_for: Callable[[Array], Operation],
    labels: Array | None,
) -> Groups:
    """`operation_for` makes the unique of records along their first axis, as `wanted` asks."""
    length, step_count = table.length, 2 if labels is None else 3
    records = sorter.storage.empty((length, *record_shape), table.columns[0].dtype)
    wants_order = any(wanted[:2])
    positions = sorter.storage.empty((length if wants_order else 0,), position_dtype(length))
    with bars.part(0, 1, step_count):
        sort_table(sorter, table, Outputs(positions if wants_order else None, (records,)))

    finder = _Finder(sorter, records, wanted)
    piece_length = longest_fitting(
        sorter.target.budget, length, functools.partial(_needed_bytes, operation_for, records)
    )
    with bars.part(1, 2, step_count):
        for first in range(0, max(length - 1, 1), max(piece_length - 1, 1)):
            piece = records[first : first + piece_length]
            with bars.part(first, first + len(piece), length):
                finder.add(first, operation_for(piece).run_gpu(sorter.target), positions)
    if labels is not None:
        with bars.part(2, 3, step_count):
            scatter(sorter, finder.labels, positions, labels.reshape(-1))
    firsts, sizes = (a[: finder.count] if len(a) else None for a in (finder.firsts, finder.sizes))
    return Groups(records[: finder.count], firsts, sizes)
