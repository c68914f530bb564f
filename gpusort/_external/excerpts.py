"""Which records of some sorted runs can have given ranks among them all. It compares no keys.

The runs are cut into blocks, and the first record of each block is a *sample*. Take the blocks in
the stable order of their samples. Every record before sample m is in the first m blocks; and of
those blocks, all but each run's last lie wholly before it. So with k runs the sample's rank is
between m - k and m blocks, whatever the keys.

The ranks from a to b therefore lie in an *excerpt* of one slice from each run, which is at most 2k
blocks longer than they are. All that precedes the slices has a lower rank and all that follows a
higher one, so a stable sort of the excerpt alone puts those ranks in their places.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .._core.types import Array


class _BlockCounter:
    """How many of the first m blocks are each run's, for an m that only grows."""

    def __init__(self, sample_runs: Array, run_count: int) -> None:
        self.sample_runs, self.place = sample_runs, 0
        self.counts = np.zeros(run_count, np.int64)

    def up_to(self, place: int) -> Array:
        more = np.bincount(self.sample_runs[self.place : place], minlength=len(self.counts))
        self.counts, self.place = self.counts + more, place
        return self.counts


def find_excerpts(
    sample_runs: Array, run_lengths: Array, block_length: int, ranks: Sequence[int], most: int
) -> Iterator[tuple[Array, Array]]:
    """Where the slices begin and end in their runs, for each stretch between two of the `ranks`.

    `sample_runs` has the run of each sample, in the samples' stable order. It yields tables with a
    column for each run, and a row for each of the next `most` excerpts.
    """
    run_count = len(run_lengths)
    behind, ahead = (_BlockCounter(sample_runs, run_count) for _ in range(2))
    stretches = itertools.pairwise(ranks)
    while some := list(itertools.islice(stretches, most)):
        begins = np.array([behind.up_to(first // block_length) for first, _ in some])
        ends = np.array([ahead.up_to(-(-end // block_length) + run_count) for _, end in some])
        yield np.maximum(begins - 1, 0) * block_length, np.minimum(ends * block_length, run_lengths)


def _shared_out(amounts: Array, rooms: Array) -> Array:
    """Each row's amount goes to its first columns, as far as they have room."""
    return np.diff(np.minimum(rooms.cumsum(1), amounts[:, None]), prepend=0)


def widen(begins: Array, ends: Array, run_lengths: Array, length: int) -> None:
    """Makes every excerpt just so long, in place. More records do no harm."""
    ends += _shared_out(length - (ends - begins).sum(1), run_lengths - ends)
    begins -= _shared_out(length - (ends - begins).sum(1), begins)
