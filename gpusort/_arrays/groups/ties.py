"""The ranks of one long sorted row, a block at a time and on all the threads."""

import numpy as np

from ..._core.threads import for_each_stretch
from ..._core.types import Array

# A block's temporary arrays stay in the cache.
BLOCK_LENGTH = 1 << 16


def write_ranks(is_head: Array, method: str, ranks: Array) -> None:
    """`is_head` marks the first of each run of equal values, and `ranks` are float64."""
    length, block = len(is_head), BLOCK_LENGTH
    # For each block: the heads up to its end, the last of those, and the first from its start on.
    totals, lasts = np.zeros((2, -(-length // block) + 1), np.int64)
    firsts = np.full_like(totals, length)

    def survey(at: slice) -> None:
        if len(heads := np.flatnonzero(is_head[at]) + at.start):
            number = at.start // block
            totals[number + 1], lasts[number + 1], firsts[number] = len(heads), heads[-1], heads[0]

    def write(at: slice) -> None:
        number, runs = at.start // block, is_head[at].cumsum()
        if method == "ordinal":
            ranks[at] = np.arange(at.start, at.start + len(runs)) + 1
        elif method == "dense":
            ranks[at] = totals[number] + runs
        else:
            bounds = np.r_[
                lasts[number], np.flatnonzero(is_head[at]) + at.start, firsts[number + 1]
            ]
            least, greatest = bounds[:-1] + 1, bounds[1:]
            ranks[at] = {"min": least, "max": greatest}.get(method, (least + greatest) / 2)[runs]

    for_each_stretch(survey, length, block)
    totals, lasts = totals.cumsum(), np.maximum.accumulate(lasts)
    firsts = np.minimum.accumulate(firsts[::-1])[::-1]
    for_each_stretch(write, length, block)
