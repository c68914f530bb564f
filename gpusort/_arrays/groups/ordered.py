"""The outputs that are read from each group's sorted values, computed with NumPy."""

from typing import NamedTuple

import numpy as np

from ..._core.threads import for_each_stretch
from ..._core.types import INT64, Array
from . import RANK_METHODS
from .outputs import Kind, Output
from .quantiles import quantiles_of
from .ties import BLOCK_LENGTH, write_ranks


class Ordered(NamedTuple):
    """Values in the order of their groups, and sorted within each, with the missing ones last."""

    sizes: Array  # Of the groups.
    values: Array
    missing: Array
    rows: Array | None  # Where the values came from. Only leaders and ranks need them.

    def output(self, output: Output) -> Array:
        starts = self.sizes.cumsum() - self.sizes
        if output.kind == Kind.LEADERS:
            return self._leaders(starts, output.parameter)
        if output.kind == Kind.RANKS:
            return self._ranks(starts, RANK_METHODS[output.parameter])
        if output.kind == Kind.DISTINCT:
            return np.add.reduceat(self._heads(starts) & ~self.missing, starts, dtype=INT64)
        counts = self.sizes
        if self.missing.any():
            counts = counts - np.add.reduceat(self.missing, starts, dtype=INT64)
        is_median = output.kind == Kind.MEDIAN
        return quantiles_of(
            lambda places: self.values[starts + places],
            counts,
            output.fraction,
            output.dtype,
            is_median,
        )

    def _heads(self, starts: Array) -> Array:
        """Mark the first of each run of equal values. A missing value is a run of its own."""
        is_head = self.missing.copy()
        is_head[1:] |= self.values[1:] != self.values[:-1]
        is_head[starts] = True
        return is_head

    def _leaders(self, starts: Array, count: int) -> Array:
        assert self.rows is not None
        counts = np.minimum(self.sizes, count)
        ends = counts.cumsum()
        places: Array = np.arange(ends[-1]) + np.repeat(starts - (ends - counts), counts)
        return self.rows[places]

    def _ranks(self, starts: Array, method: str) -> Array:
        rows = self.rows
        assert rows is not None
        ranks, results = np.empty(len(rows)), np.empty(len(rows))
        write_ranks(self._heads(starts), method, ranks)
        ranks -= np.repeat(ranks[starts] - 1 if method == "dense" else starts, self.sizes)
        ranks[self.missing] = np.nan

        def deliver(at: slice) -> None:
            results[rows[at]] = ranks[at]

        for_each_stretch(deliver, len(rows), BLOCK_LENGTH)
        return results
