"""Sorts a table that does not fit on the device: it is cut into sorted runs, and those are merged.

Both passes are a series of ordinary sorts of *pieces*. A piece of the first pass is a stretch of
the table. A piece of a merge has a slice of each run, and the slices end where one row, the
*pivot*, would fall. So every row of a piece precedes those of the next.

Text makes rows differ in size, so no piece's length is fixed in advance. The engine's plan for one
piece tells how long the next can be.
"""

import functools
import itertools
import random
from collections.abc import Callable, Iterator

import numpy as np

from .. import _native
from .._arrays.tables.column import Moved
from .._arrays.tables.requests import MAX_ROWS, Sorted, Sorting
from .._core import bars
from .._core.buffers import Buffers, Layout, buffers_of
from .._core.request import GpuPlan, New, Target
from .._core.sizes import UNLIMITED
from .._core.types import INT64, Array, Dtype, Shape, is_gpu_key
from .sorters import plan_pieces
from .storage import Storage
from .table_writer import TableWriter

# A merge's work in Python grows with the square of this.
MAX_FAN_IN = 256
# A piece aims at this share of the budget, so that the next seldom has to be cut twice.
_FILL = 0.95
# A merge's piece may fall short of its length by this share, which saves most of the search.
_SLACK = 0.1

# The longest row is looked for only in blocks of this many rows that have this much text.
_BLOCK_LENGTH, _BLOCK_TEXT_BYTES = 256, 256 << 10

# Given the rows that are done and a length, it gives the ends of the next piece's slices.
_Cut = Callable[[Array, int], Array]


def _longest_text(column: Buffers) -> int:
    """Return an upper bound on the text of one row."""
    longest = _BLOCK_TEXT_BYTES
    for offsets in map(column.items_of, column.chunks) if column.layout == Layout.OFFSETS else ():
        block_bytes = np.diff(offsets[::_BLOCK_LENGTH], append=offsets[-1])
        for first in _BLOCK_LENGTH * np.flatnonzero(block_bytes > longest):
            longest = max(longest, int(np.diff(offsets[first : first + _BLOCK_LENGTH + 1]).max()))
    return min(longest, column.text_bytes)


def plan_in_pieces(sorting: Sorting, budget: int) -> GpuPlan:
    """The least plan holds all the keys of one row, and two other columns coming and going."""
    columns, key_count = sorting.columns, len(sorting.keys)
    texts = list(map(_longest_text, columns))
    ranks = [key.buffers.texts[0] for key in sorting.keys if key.buffers.layout == Layout.CODES]
    more_bytes = sum(texts[:key_count]) + 4 * max(texts) + sum(a.nbytes for a in ranks)
    items = [column.dtype.itemsize for column in columns]
    return plan_pieces("table merge", sum(items[:key_count]) + max(items), budget, more_bytes)


def _cut_table(length: int, firsts: Array, count: int) -> Array:
    ends: Array = np.minimum(firsts + count, length)
    return ends


def _cut_runs(keys: Sorting, run_ends: Array, firsts: Array, count: int) -> Array:
    """A quickselect over all the runs at once. Each pivot narrows a window in each."""
    if (run_ends - firsts).sum() <= count:
        return run_ends
    request, choose = (
        keys.request(Sorted(None, [None] * len(keys.keys))),
        random.Random(0).randrange,
    )
    windows = np.stack([firsts, np.minimum(firsts + count, run_ends)], 1)
    lows, highs = windows.T
    while (lows - firsts).sum() < (1 - _SLACK) * count:
        reaches = (highs - lows).cumsum()
        place = choose(int(reaches[-1]))
        run = reaches.searchsorted(place, "right")
        pivot = int(highs[run] - reaches[run] + place)
        cuts = _native.cut_runs(request, pivot, windows)
        if (cuts - firsts).sum() <= count:
            lows[:] = cuts
        else:
            highs[:] = cuts
            highs[run] = pivot
    return windows[:, 0]


def _excerpt(sorting: Sorting, firsts: Array, ends: Array) -> Sorting:
    bounds = firsts.tolist(), ends.tolist()
    return sorting.of([column.excerpt(*bounds) for column in sorting.columns])


class _Cutter:
    """Finds pieces that are about as long as the budget allows."""

    def __init__(self, budget: int) -> None:
        self.budget, self.count = budget, MAX_ROWS

    def pieces(
        self, sorting: Sorting, firsts: Array, run_ends: Array, cut: _Cut, overlap: int = 0
    ) -> Iterator[Sorting]:
        """Each piece but the first also starts with the last `overlap` rows of the one before."""
        start, failure_count = firsts, 0
        while (firsts < run_ends).any():
            ends = cut(firsts, self.count)
            piece = _excerpt(sorting, np.maximum(firsts - overlap, start), ends)
            length, needed_bytes = int((ends - firsts).sum()), piece.plan(UNLIMITED).device_bytes
            share = _FILL * self.budget / needed_bytes
            if needed_bytes <= self.budget or length == 1:
                yield piece
                firsts, failure_count = ends, 0
            else:
                # If scaling fails, one row has much of the text, and halving soon gets clear of it.
                share, failure_count = (
                    min(share, 0.5 if failure_count > 1 else 1),
                    failure_count + 1,
                )
            self.count = min(max(int(length * share), 1), MAX_ROWS - overlap)

    def stretches(self, sorting: Sorting, overlap: int = 0) -> Iterator[Sorting]:
        cut = functools.partial(_cut_table, sorting.length)
        return self.pieces(sorting, np.zeros(1, INT64), np.array([sorting.length]), cut, overlap)

    def merged(self, runs: Sorting, bounds: list[int]) -> Iterator[Sorting]:
        firsts, ends = np.array(bounds[:-1]), np.array(bounds[1:])
        cut = functools.partial(_cut_runs, runs._replace(others=()), ends)
        return self.pieces(runs, firsts, ends, cut)


def _new(shape: Shape, dtype: Dtype) -> Array:
    return _native.empty(New(shape, dtype))


def _write_runs(
    writer: TableWriter, runs: Iterator[Iterator[Sorting]]
) -> tuple[Sorting, list[int]]:
    """Return the runs as a table that carries its positions, and the bounds of the runs."""
    bounds = [0, *(writer.write(pieces) for pieces in runs)]
    sorting, (positions, moved) = writer.sorting, writer.rooms
    columns = [
        part.like(source, sorting.length)
        for part, source in zip(moved, sorting.columns, strict=True)
        if part is not None
    ]
    columns += [] if positions is None else [buffers_of(positions)]
    return sorting.of(columns)._replace(wants_positions=False), bounds


def _sort(sorting: Sorting, target: Target, rooms: Sorted, storage: Storage) -> None:
    def temporary(shape: Shape, dtype: Dtype) -> Array:
        """The host compares the runs' numbers, which the pipeline can put in its byte order."""
        return storage.empty(shape, dtype.newbyteorder("=") if is_gpu_key(dtype) else dtype)

    cutter = _Cutter(target.budget)
    runs = sorting._replace(wants_keys=[True] * len(sorting.keys))
    with bars.part(0, 1, 2):
        writer = TableWriter(runs, runs.rooms(temporary), target)
        runs, bounds = _write_runs(writer, (iter([piece]) for piece in cutter.stretches(runs)))
    while len(bounds) - 1 > MAX_FAN_IN:
        groups = [bounds[i : i + MAX_FAN_IN + 1] for i in range(0, len(bounds) - 1, MAX_FAN_IN)]
        with bars.part(1, 1, 2):
            writer = TableWriter(runs, runs.rooms(temporary), target)
            runs, bounds = _write_runs(writer, map(cutter.merged, itertools.repeat(runs), groups))
    runs = runs._replace(wants_keys=sorting.wants_keys)
    carried = [] if rooms.positions is None else [Moved(rooms.positions)]
    with bars.part(1, 2, 2):
        writer = TableWriter(runs, Sorted(None, [*rooms.columns, *carried]), target)
        writer.write(cutter.merged(runs, bounds))


def _rank(sorting: Sorting, target: Target) -> Array:
    """Equal strings are neighbours once they are sorted, so pieces that overlap can be ranked."""
    ranks = _new((sorting.length,), INT64)
    storage = Storage(ranks)
    whole = sorting._replace(wants_keys=[True], wants_ranks=False)
    positions, (strings,) = rooms = whole.rooms(storage.empty)
    assert strings is not None
    with bars.part(0, 2, 3):
        _sort(whole, target, rooms, storage)
    in_order = sorting.of([strings.like(sorting.columns[0], sorting.length)])
    first = rank = 0
    for piece in _Cutter(target.budget).stretches(in_order, overlap=1):
        end = first + piece.length
        with bars.part(2 * sorting.length + first, 2 * sorting.length + end, 3 * sorting.length):
            own = piece.run(target).positions.astype(INT64) + rank
        ranks[positions[first:end]] = own
        first, rank = end - 1, own[-1]
    return ranks


def sort_in_pieces(sorting: Sorting, target: Target) -> Sorted:
    """As `Sorting.run`, within the target's budget."""
    if sorting.wants_ranks:
        return Sorted(_rank(sorting, target), [None])
    rooms = sorting.rooms(_new)
    arrays = [rooms.positions, *(a for room in rooms.columns for a in room or ())]
    _sort(sorting, target, rooms, Storage(*(a for a in arrays if a is not None)))
    return rooms
