"""The stable order of one long row: it is cut into sorted runs, and those are merged.

Each pass over the data is a series of ordinary sorts of excerpts. One merge takes hundreds of runs,
so most rows need two passes.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._arrays.fields import fields_of
from .._core import bars
from .._core.request import Excerpts
from .._core.types import Array, Dtype
from .excerpts import find_excerpts, widen
from .sorters import Outputs, Sorter, Table, straight_excerpts

# Positions up to here cross the link, and wait in the runs, as 32 bits.
MAX_NARROW_LENGTH = 1 << 32
# The number of a merge's slices grows with the square of this.
MAX_FAN_IN = 1024
# A shorter slice of a run costs more to find, in the RAM or on a disk, than to copy.
MIN_SLICE_BYTES = 8 << 10
# In one call on the sorter. It bounds the memory of their table.
MAX_SLICES = 1 << 18
# Each run adds two blocks of slack to an excerpt, which are uploaded for nothing. With this many
# blocks to a slice, that is a quarter of it at most.
_MIN_BLOCKS_PER_SLICE = 8
# The samples are sorted by this same method, so they must be fewer than the records.
_MIN_BLOCK_LENGTH = 4
# A sample takes about as long as so many records of slack.
_SAMPLE_COST = 64
# Packed downloads start at a multiple of this many bytes.
_ALIGNMENT = 16


def position_dtype(bound: int) -> Dtype:
    return np.dtype(np.uint32 if bound <= MAX_NARROW_LENGTH else np.int64)


class _Schedule(NamedTuple):
    excerpt_length: int  # A whole number of blocks, as is every run but the last.
    block_length: int
    fan_in: int
    merge_count: int


def _block_length(slice_length: int) -> int:
    """That at which the samples and the slack cost the same."""
    length = min(
        math.isqrt(slice_length * _SAMPLE_COST // 2), slice_length // _MIN_BLOCKS_PER_SLICE
    )
    return length // _ALIGNMENT * _ALIGNMENT or max(length, _MIN_BLOCK_LENGTH)


def _schedule(table: Table, longest: int) -> _Schedule:
    """The fewest merges, and the least fan-in with which they suffice."""
    by_slices = longest * table.record_bytes // MIN_SLICE_BYTES
    by_slack = longest // (_MIN_BLOCKS_PER_SLICE * _MIN_BLOCK_LENGTH)
    most = max(min(by_slices, by_slack, MAX_FAN_IN), 2)
    for merge_count in itertools.count(1):
        least = int((table.length / longest) ** (1 / merge_count))
        for fan_in in range(max(least, 2), most + 1):
            block = _block_length(longest // fan_in)
            excerpt = longest // block * block
            if excerpt * fan_in**merge_count >= table.length:
                return _Schedule(excerpt, block, fan_in, merge_count)
    raise AssertionError("itertools.count has no end")


class _Runs(NamedTuple):
    table: Table  # If positions are wanted, they are its last column.
    run_length: int


class _LongSort:
    """Where only the first ranks are wanted, no run is kept longer than those."""

    def __init__(self, sorter: Sorter, schedule: _Schedule, wanted_length: int) -> None:
        self.sorter = sorter
        self.excerpt_length, self.block_length, self.fan_in, _ = schedule
        self.max_run_length = -(-wanted_length // self.block_length) * self.block_length

    def _room_for_runs(self, source: Table, stretch: int) -> _Runs:
        """One run for each `stretch` of the source's records."""
        run_length = min(stretch, self.max_run_length)
        count, rest = divmod(source.length, stretch)
        length = count * run_length + min(rest, run_length)
        columns = []
        for a in source.columns:  # In a traceback, a comprehension would keep `source` alive.
            columns.append(self.sorter.storage.empty(source.shape_for(a, length), a.dtype))
        return _Runs(Table(tuple(columns), source.fields, length), run_length)

    def cut(self, table: Table, with_positions: Table) -> _Runs:
        excerpt = self.excerpt_length
        runs = self._room_for_runs(with_positions, excerpt)
        moved = len(table.columns)
        outputs = Outputs(next(iter(runs.table.columns[moved:]), None), runs.table.columns[:moved])
        count, rest = divmod(table.length, excerpt)
        for numbers, length in ((np.arange(count), excerpt), (np.array([count]), rest)):
            if length > 0:
                kept = min(length, runs.run_length)
                excerpts = straight_excerpts(
                    numbers * excerpt, length, numbers * runs.run_length, kept
                )
                first = int(numbers[0]) * excerpt
                with bars.part(first, first + len(numbers) * length, table.length):
                    self.sorter.sort_excerpts(table, outputs, excerpts)
        return runs

    def merge_groups(self, runs: _Runs) -> _Runs:
        table, stretch = runs.table, self.fan_in * runs.run_length
        merged = self._room_for_runs(table, stretch)
        for number, first in enumerate(range(0, table.length, stretch)):
            end = min(first + stretch, table.length)
            group = Table(tuple(a[first:end] for a in table.columns), table.fields, end - first)
            start, length = number * merged.run_length, merged.run_length
            outputs = Outputs(None, tuple(a[start : start + length] for a in merged.table.columns))
            with bars.part(first, end, table.length):
                self.merge(_Runs(group, runs.run_length), outputs)
        return merged

    def _sample_runs(self, runs: _Runs) -> Array:
        table, block = runs.table, self.block_length
        keys = tuple(a[::block] for a in table.columns[: table.key_count])
        samples = Table(keys, table.fields, len(keys[0]))
        order = self.sorter.storage.empty((samples.length,), position_dtype(samples.length))
        with bars.part(0, 0, 1):
            sort_table(self.sorter, samples, Outputs(order, (None,) * len(keys)))
        order //= runs.run_length // block
        return order

    def merge(self, runs: _Runs, outputs: Outputs) -> None:
        table, excerpt, block = runs.table, self.excerpt_length, self.block_length
        if table.length <= excerpt:
            _sort_whole(self.sorter, table, outputs)
            return
        starts = np.arange(0, table.length, runs.run_length)
        lengths = np.minimum(table.length - starts, runs.run_length)
        ranks = [*range(0, outputs.length, excerpt - 2 * len(starts) * block), outputs.length]
        done, most = 0, max(MAX_SLICES // len(starts), 1)
        for begins, ends in find_excerpts(self._sample_runs(runs), lengths, block, ranks, most):
            widen(begins, ends, lengths, excerpt)
            bounds = np.array(ranks[done : done + len(begins) + 1])
            slices = np.stack([starts + begins, (ends - begins).cumsum(1)], -1)
            deliveries = np.stack([bounds[:-1] - begins.sum(1), np.diff(bounds), bounds[:-1]], -1)
            with bars.part(bounds[0], bounds[-1], outputs.length):
                self.sorter.sort_excerpts(table, outputs, Excerpts(slices, deliveries, excerpt))
            done += len(begins)


def _sort_whole(sorter: Sorter, table: Table, outputs: Outputs) -> None:
    start = np.zeros(1, np.int64)
    sorter.sort_excerpts(
        table, outputs, straight_excerpts(start, table.length, start, outputs.length)
    )


def sort_table(sorter: Sorter, table: Table, outputs: Outputs) -> None:
    """An output of int64 may take a column of uint32. None may overlap the table."""
    with_positions, moved = table, outputs.columns
    if outputs.positions is not None:
        model = np.broadcast_to(np.zeros((), position_dtype(table.length)), table.length)
        with_positions = table._replace(columns=(*table.columns, model))
        moved = (*moved, outputs.positions)
    longest = sorter.excerpt_length(with_positions)
    if table.length <= longest:
        _sort_whole(sorter, table, outputs)
        return
    schedule = _schedule(with_positions, longest)
    sort, pass_count = _LongSort(sorter, schedule, outputs.length), schedule.merge_count + 1
    with bars.part(0, 1, pass_count):
        runs = sort.cut(table, with_positions)
    for number in range(1, schedule.merge_count):
        with bars.part(number, number + 1, pass_count):
            runs = sort.merge_groups(runs)
    with bars.part(pass_count - 1, pass_count, pass_count):
        sort.merge(runs, Outputs(None, moved))


def table_of(keys: Array, *values: Array) -> Table:
    """Flat and ascending, by one column."""
    return Table((keys, *values), fields_of(keys.dtype), keys.size)


def scatter(sorter: Sorter, values: Array, positions: Array, result: Array) -> None:
    """``result[positions] = values`` for a permutation, with no access that is out of order."""
    sort_table(sorter, table_of(positions, values), Outputs(None, (None, result)))
