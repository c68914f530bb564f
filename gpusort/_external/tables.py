"""Sorts a table that does not fit on the device: it is cut into sorted runs, and those are merged.

Both passes are a series of ordinary sorts of *pieces*. A piece of the first pass is a stretch of
the table. A piece of a merge has a slice of each run, and the slices end where one row, the
*pivot*, would fall. So every row of a piece precedes those of the next.
"""

import functools
import random
from collections.abc import Iterator, Sequence

import numpy as np

from .. import _native
from .._arrays.tables.column import Moved
from .._arrays.tables.requests import Sorted, Sorting
from .._core import bars
from .._core.buffers import Buffers, Layout, buffers_of
from .._core.request import GpuPlan, New, Target
from .._core.types import INT64, Array, Dtype, Shape, is_gpu_key
from .cutter import Cutter
from .sorters import plan_pieces
from .storage import Storage
from .table_writer import TableWriter

# A merge's work in Python grows with the square of this.
MAX_FAN_IN = 256
# A merge's piece may fall short of its length by this share, which saves most of the search.
_SLACK = 0.1

# The longest row is looked for only in blocks of this many rows that have this much text.
_BLOCK_LENGTH, _BLOCK_TEXT_BYTES = 256, 256 << 10


def _longest_text(column: Buffers) -> int:
    """Return an upper bound on the text of one row."""
    longest = _BLOCK_TEXT_BYTES
    for offsets in map(column.items_of, column.chunks) if column.layout == Layout.OFFSETS else ():
        block_bytes = np.diff(offsets[::_BLOCK_LENGTH], append=offsets[-1])
        for first in _BLOCK_LENGTH * np.flatnonzero(block_bytes > longest):
            longest = max(longest, int(np.diff(offsets[first : first + _BLOCK_LENGTH + 1]).max()))
    return min(longest, column.text_bytes)


def plan_in_pieces(sorting: Sorting, budget: int, algorithm: str = "table merge") -> GpuPlan:
    """The least plan holds all the keys of one row, and two other columns coming and going."""
    columns, key_count = sorting.columns, len(sorting.keys)
    texts = list(map(_longest_text, columns))
    ranks = [key.buffers.texts[0] for key in sorting.keys if key.buffers.layout == Layout.CODES]
    more_bytes = sum(texts[:key_count]) + 4 * max(texts) + sum(a.nbytes for a in ranks)
    items = [column.dtype.itemsize for column in columns]
    return plan_pieces(algorithm, sum(items[:key_count]) + max(items), budget, more_bytes)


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


def _merged(cutter: Cutter, runs: Sorting, bounds: list[int]) -> Iterator[Sorting]:
    firsts, ends = np.array(bounds[:-1]), np.array(bounds[1:])
    cut = functools.partial(_cut_runs, runs._replace(others=()), ends)
    return cutter.pieces(runs, firsts, ends, cut)


def _new(shape: Shape, dtype: Dtype) -> Array:
    return _native.empty(New(shape, dtype))


def _columns_of(moved: Sequence[Moved | None], sorting: Sorting) -> list[Buffers]:
    pairs = zip(moved, sorting.columns, strict=True)
    return [part.like(source, sorting.length) for part, source in pairs if part is not None]


def _write_runs(
    writer: TableWriter, runs: Iterator[Iterator[Sorting]]
) -> tuple[Sorting, list[int]]:
    """Return the runs as a table that carries its positions, and the bounds of the runs."""
    bounds = [0, *(writer.write(pieces) for pieces in runs)]
    sorting, (positions, moved) = writer.sorting, writer.rooms
    columns = _columns_of(moved, sorting)
    columns += [] if positions is None else [buffers_of(positions)]
    return sorting.of(columns)._replace(wants_positions=False), bounds


def _sort(sorting: Sorting, target: Target, rooms: Sorted, storage: Storage) -> None:
    def temporary(shape: Shape, dtype: Dtype) -> Array:
        """The host compares the runs' numbers, which the pipeline can put in its byte order."""
        return storage.empty(shape, dtype.newbyteorder("=") if is_gpu_key(dtype) else dtype)

    cutter = Cutter(target.budget)
    runs = sorting._replace(wants_keys=[True] * len(sorting.keys))
    with bars.part(0, 1, 2):
        writer = TableWriter(runs, runs.rooms(temporary), target)
        runs, bounds = _write_runs(writer, (iter([piece]) for piece in cutter.stretches(runs)))
    while len(bounds) - 1 > MAX_FAN_IN:
        groups = [bounds[i : i + MAX_FAN_IN + 1] for i in range(0, len(bounds) - 1, MAX_FAN_IN)]
        with bars.part(1, 1, 2):
            writer = TableWriter(runs, runs.rooms(temporary), target)
            runs, bounds = _write_runs(
                writer, map(functools.partial(_merged, cutter, runs), groups)
            )
    runs = runs._replace(wants_keys=sorting.wants_keys)
    carried = [] if rooms.positions is None else [Moved(rooms.positions)]
    with bars.part(1, 2, 2):
        writer = TableWriter(runs, Sorted(None, [*rooms.columns, *carried]), target)
        writer.write(_merged(cutter, runs, bounds))


def _rank(sorting: Sorting, target: Target) -> Array:
    """Equal keys are neighbours once they are sorted, so pieces that overlap can be ranked."""
    ranks = _new((sorting.length,), INT64)
    storage = Storage(ranks)
    whole = sorting._replace(wants_keys=[True] * len(sorting.keys), goal="sorted")
    positions, moved = rooms = whole.rooms(storage.empty)
    with bars.part(0, 2, 3):
        _sort(whole, target, rooms, storage)
    in_order = sorting.of(_columns_of(moved, sorting))
    first = rank = 0
    for piece in Cutter(target.budget).stretches(in_order, overlap=1):
        end = first + piece.length
        with bars.part(2 * sorting.length + first, 2 * sorting.length + end, 3 * sorting.length):
            own = piece.run(target).positions.astype(INT64) + rank
        ranks[positions[first:end]] = own
        first, rank = end - 1, own[-1]
    return ranks


def sort_in_pieces(sorting: Sorting, target: Target) -> Sorted:
    """As `Sorting.run`, within the target's budget."""
    if sorting.goal == "ranks":
        return Sorted(_rank(sorting, target), [None] * len(sorting.keys))
    rooms = sorting.rooms(_new)
    arrays = [rooms.positions, *(a for room in rooms.columns for a in room or ())]
    _sort(sorting, target, rooms, Storage(*(a for a in arrays if a is not None)))
    return rooms
