"""Builds the Dask graph of a sample sort.

    chunk --> run --> samples --> plan
               |                   |
               +----> slices <-----+      one from each run for each result
                        |
                      merge --> result

Each chunk is sorted into a run. The plan gives each chunk of the result an *excerpt*: one slice of
every run, which together hold that chunk's ranks (see `_external/excerpts.py`). The ranks are
chosen in advance, so the sizes of the result's chunks are known before any key is seen.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.utils import parse_bytes

from . import steps
from .steps import Order

# The graph has a node for each pair of runs, so beyond this many, neighbouring chunks are joined.
MAX_RUN_COUNT = 128
# A run's arrays total at most this many bytes, even if that makes more runs than MAX_RUN_COUNT. A
# worker must hold a run several times over.
MAX_RUN_BYTES = 1 << 30
# An excerpt exceeds its chunk of the result by at most two blocks of each run. With this many
# blocks in an average slice, that excess is an eighth.
_BLOCKS_PER_SLICE = 16


def _even_ranks(length: int, count: int) -> list[int]:
    return [length * i // count for i in range(count + 1)]


def _run_lengths(arrays: Sequence[Any], least_length: int) -> tuple[int, ...]:
    """Return the length of each run.

    The runs follow the chunks of the largest array. Chunks that are too long are cut, and chunks
    that are too short or too many are joined.
    """
    largest = max(arrays, key=lambda a: a.nbytes)
    total = len(largest)
    longest = max(MAX_RUN_BYTES * total // max(sum(a.nbytes for a in arrays), 1), 1)
    pieces: list[int] = []
    for length in filter(None, largest.chunks[0]):
        pieces += np.diff(_even_ranks(length, math.ceil(length / longest))).tolist()
    if len(pieces) > MAX_RUN_COUNT:
        least_length = max(least_length, math.ceil(total / MAX_RUN_COUNT))
    lengths = [0]
    for length in pieces:
        if lengths[-1] < least_length and lengths[-1] + length <= longest:
            lengths[-1] += length
        else:
            lengths.append(length)
    return tuple(lengths)


def whole_rows(x: Any, axis: int) -> Any:
    """Return `x` with one chunk along `axis`, or None if its rows are too long for that."""
    if x.numblocks[axis] == 1:
        return x
    if x.size == 0:
        return da.empty(x.shape, dtype=x.dtype, chunks=-1)
    limit = max(
        parse_bytes(dask.config.get("array.chunk-size")), x.itemsize * math.prod(x.chunksize)
    )
    if x.ndim == 1 or x.shape[axis] * x.itemsize > limit:
        return None
    chunks, room = list(x.chunksize), max(math.prod(x.chunksize) // x.shape[axis], 1)
    for other in reversed(range(x.ndim)):
        chunks[other] = -1 if other == axis else min(x.shape[other], room)
        room = max(room // abs(chunks[other]), 1)
    return x.rechunk(tuple(chunks))


class _Graph:
    def __init__(self, token: str) -> None:
        self.token = token
        self.tasks: dict[Any, Task] = {}

    def add(self, step: Any, index: tuple[int, ...], *arguments: Any) -> TaskRef:
        key: Any = (f"gpusort-{step.__name__.replace('_', '-')}-{self.token}", *index)
        self.tasks[key] = Task(key, step, *arguments)
        return TaskRef(key)

    def add_runs(self, arrays: Sequence[Any], order: Order, total: int | None) -> list[TaskRef]:
        starts, runs = itertools.accumulate(arrays[0].chunks[0], initial=0), []
        for i, start in zip(range(arrays[0].numblocks[0]), starts, strict=False):
            keys: list[Any] = [(a.name, i, *[0] * (a.ndim - 1)) for a in arrays]
            chunks, dtypes = List(*map(TaskRef, keys)), [a.dtype for a in arrays]
            runs.append(self.add(steps.make_run, (i,), order, chunks, dtypes, start, total))
        return runs

    def add_merges(
        self, runs: list[TaskRef], lengths: tuple[int, ...], order: Order, ranks: list[int]
    ) -> list[TaskRef]:
        block = max(ranks[-1] // (_BLOCKS_PER_SLICE * len(runs) ** 2), 1)
        samples = [
            self.add(steps.take_samples, (i,), run, len(order.directions), block)
            for i, run in enumerate(runs)
        ]
        options = (np.array(lengths), block, np.array(ranks))
        plan = self.add(steps.plan_slices, (0,), order, List(*samples), *options)
        merges = []
        for j, bounds in enumerate(itertools.pairwise(ranks)):
            slices = [
                self.add(steps.take_slice, (j, i), run, plan, j, i) for i, run in enumerate(runs)
            ]
            merges.append(
                self.add(steps.merge, (j,), order, List(*slices), plan, j, range(*bounds))
            )
        return merges


def sample_sort(
    arrays: Sequence[Any],
    order: Order,
    wanted: Sequence[int],
    wants_positions: bool,
    least_length: int = 1,
) -> list[Any]:
    """Return the arrays whose indices are in `wanted`, sorted by the keys.

    The keys are the first of `arrays`, one for each direction in `order`. If `wants_positions` is
    true, the original positions follow as one more result.
    """
    lengths = _run_lengths(arrays, least_length)
    total = sum(lengths)
    arrays = [a.rechunk((lengths, *[-1] * (a.ndim - 1))) for a in arrays]
    graph = _Graph(tokenize(arrays, order.directions, order.device, wants_positions))
    runs = graph.add_runs(arrays, order, total if wants_positions else None)
    ranks = _even_ranks(total, len(runs))
    if len(runs) > 1:
        runs = graph.add_merges(runs, lengths, order, ranks)
    sort_name = f"gpusort-sort-{graph.token}"
    shared = HighLevelGraph.from_collections(sort_name, graph.tasks, dependencies=arrays)

    columns = [(i, arrays[i].shape[1:], arrays[i].dtype) for i in wanted]
    columns += [(len(arrays), (), np.dtype(np.intp))] * wants_positions
    results = []
    for column, record_shape, dtype in columns:
        name = f"gpusort-sorted-{tokenize(graph.token, column)}"
        keys: list[Any] = [(name, j, *[0] * len(record_shape)) for j in range(len(runs))]
        layer = {
            key: Task(key, steps.take_column, run, column, dtype)
            for key, run in zip(keys, runs, strict=True)
        }
        whole = HighLevelGraph(
            {**shared.layers, name: layer}, {**shared.dependencies, name: {sort_name}}
        )
        chunks = (tuple(np.diff(ranks).tolist()), *((length,) for length in record_shape))
        results.append(da.Array(whole, name, chunks, meta=np.empty((0,) * len(chunks), dtype)))
    return results
