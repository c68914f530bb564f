"""Builds the Dask graph of a sample sort.

    chunks --> run --> samples --> plan
                |                   |
                +----> slices <-----+      one from each run for each merge
                         |
                       merge --> chunks of the result

Neighbouring chunks are sorted into a run. The plan gives each merge an *excerpt*: one slice of
every run, which together hold that merge's ranks (see `_external/excerpts.py`). The ranks are
chosen in advance, so the sizes of the result's chunks are known before any key is seen.

With k runs there are k² slices. If those would be too many tasks, the slices travel in *bundles*
through k *relays*. Each relay connects √k runs with √k merges, so there are about 2k√k tasks.

    run --> √k bundles --> relay --> √k joined slices --> merge
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from .._core.types import Array
from . import steps
from .chunking import MAX_DIRECT_RUNS, choose_chunking, cut_at, even_bounds
from .steps import Order

# An excerpt exceeds its merge's share of the result by at most two blocks of each run. With this
# many blocks in an average slice, that excess is an eighth.
_BLOCKS_PER_SLICE = 16


def _deal(count: int, hand_count: int) -> list[Array]:
    """Return the numbers below `count` dealt into hands, in a new random order for each round.

    A hand is the merges that one relay serves. Neighbouring merges are in different hands, so the
    relays are evenly loaded even if the input is already sorted. The shuffles keep that nearly so
    when whole chunks are out of place by some regular stride. The seed keeps the graph repeatable.
    """
    rounds = np.arange(math.ceil(count / hand_count) * hand_count).reshape(-1, hand_count)
    return [hand[hand < count] for hand in np.random.default_rng(0).permuted(rounds, axis=1).T]


def _chunks_by_run(a: Any, run_bounds: list[int]) -> list[List]:
    """Return the chunks of `a` that make up each run. No chunk may straddle two runs."""
    keys: list[Any] = [(a.name, i, *[0] * (a.ndim - 1)) for i in range(a.numblocks[0])]
    starts = list(itertools.accumulate(a.chunks[0], initial=0))
    firsts = [bisect.bisect_left(starts, start) for start in run_bounds[:-1]]
    return [List(*map(TaskRef, keys[i:j])) for i, j in itertools.pairwise([*firsts, len(keys)])]


class _Graph:
    def __init__(self, token: str) -> None:
        self.token = token
        self.tasks: dict[Any, Task] = {}

    def add(self, step: Any, index: tuple[int, ...], *arguments: Any) -> TaskRef:
        key: Any = (f"gpusort-{step.__name__.replace('_', '-')}-{self.token}", *index)
        self.tasks[key] = Task(key, step, *arguments)
        return TaskRef(key)

    def add_runs(
        self, arrays: Sequence[Any], order: Order, bounds: list[int], wants_positions: bool
    ) -> list[TaskRef]:
        by_run = zip(*(_chunks_by_run(a, bounds) for a in arrays), strict=True)
        dtypes, total = [a.dtype for a in arrays], bounds[-1] if wants_positions else None
        return [
            self.add(steps.make_run, (i,), order, List(*chunks), dtypes, bounds[i], total)
            for i, chunks in enumerate(by_run)
        ]

    def add_plan(
        self, runs: list[TaskRef], order: Order, run_bounds: list[int], ranks: list[int]
    ) -> TaskRef:
        block = max(ranks[-1] // (_BLOCKS_PER_SLICE * len(runs) ** 2), 1)
        samples = [
            self.add(steps.take_samples, (i,), run, len(order.directions), block)
            for i, run in enumerate(runs)
        ]
        options = (np.diff(run_bounds), block, np.array(ranks))
        return self.add(steps.plan_slices, (0,), order, List(*samples), *options)

    def add_slices(self, runs: list[TaskRef], plan: TaskRef) -> list[list[TaskRef]]:
        """Return each merge's slices, in the order of the runs."""
        return [
            [self.add(steps.take_slice, (j, i), run, plan, j, i) for i, run in enumerate(runs)]
            for j in range(len(runs))
        ]

    def add_relayed_slices(self, runs: list[TaskRef], plan: TaskRef) -> list[list[TaskRef]]:
        """As `add_slices`, but each slice is joined from those of several neighbouring runs."""
        width = math.isqrt(len(runs) - 1) + 1
        slices: list[list[TaskRef]] = [[] for _ in runs]
        for h, hand in enumerate(_deal(len(runs), width)):
            bundles = [
                self.add(steps.take_bundle, (h, i), run, plan, hand, i)
                for i, run in enumerate(runs)
            ]
            for first in range(0, len(runs), width):
                relay = self.add(steps.relay, (h, first), List(*bundles[first : first + width]))
                for place, j in enumerate(hand.tolist()):
                    slices[j].append(self.add(steps.unbundle, (j, first), relay, place))
        return slices

    def add_merges(
        self, runs: list[TaskRef], order: Order, run_bounds: list[int], ranks: list[int]
    ) -> list[TaskRef]:
        plan = self.add_plan(runs, order, run_bounds, ranks)
        is_direct = len(runs) <= MAX_DIRECT_RUNS
        slices = (self.add_slices if is_direct else self.add_relayed_slices)(runs, plan)
        return [
            self.add(steps.merge, (j,), order, List(*slices[j]), plan, j, range(*bounds))
            for j, bounds in enumerate(itertools.pairwise(ranks))
        ]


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
    run_bounds, result_bounds = choose_chunking(arrays, least_length)
    arrays = [cut_at(a, run_bounds) for a in arrays]
    options = (order.directions, order.device, wants_positions, run_bounds, result_bounds)
    graph = _Graph(tokenize(arrays, options))
    runs = graph.add_runs(arrays, order, run_bounds, wants_positions)
    # There are as many merges as runs. Each gives whole chunks of the result, so it may exceed
    # the average run by one of those.
    first_chunks = even_bounds(len(result_bounds) - 1, len(runs))
    ranks = [result_bounds[i] for i in first_chunks]
    merges = graph.add_merges(runs, order, run_bounds, ranks) if len(runs) > 1 else runs
    sources = [
        (merge, result_bounds[i] - rank, result_bounds[i + 1] - rank)
        for merge, rank, own in zip(merges, ranks, itertools.pairwise(first_chunks), strict=False)
        for i in range(*own)
    ]
    sort_name = f"gpusort-sort-{graph.token}"
    shared = HighLevelGraph.from_collections(sort_name, graph.tasks, dependencies=arrays)

    columns = [(i, arrays[i].shape[1:], arrays[i].dtype) for i in wanted]
    columns += [(len(arrays), (), np.dtype(np.intp))] * wants_positions
    results = []
    for column, record_shape, dtype in columns:
        name = f"gpusort-sorted-{tokenize(graph.token, column)}"
        keys: list[Any] = [(name, i, *[0] * len(record_shape)) for i in range(len(sources))]
        layer = {
            key: Task(key, steps.take_chunk, merge, column, begin, end, dtype)
            for key, (merge, begin, end) in zip(keys, sources, strict=True)
        }
        whole = HighLevelGraph(
            {**shared.layers, name: layer}, {**shared.dependencies, name: {sort_name}}
        )
        chunks = (tuple(np.diff(result_bounds).tolist()), *((length,) for length in record_shape))
        results.append(da.Array(whole, name, chunks, meta=np.empty((0,) * len(chunks), dtype)))
    return results
