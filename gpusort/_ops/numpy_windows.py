"""Rolling quantiles with NumPy, by the wavelet matrix that kernels/select/rolling.h explains.

NumPy's own way, a partition of every window, takes a time that grows with the window.
"""

from typing import NamedTuple

import numpy as np

from .._arrays.groups.quantiles import quantiles_of
from .._core.threads import for_each_stretch
from .._core.types import FLOAT64, Array

# The results of one block, unless the window is longer. Its arrays then stay in the cache.
_BLOCK_LENGTH = 1 << 14


class Windows(NamedTuple):
    before: int
    after: int
    min_count: int
    fraction: float


def _running_counts(marks: Array) -> Array:
    counts = np.zeros(len(marks) + 1, np.intp)
    np.cumsum(marks, out=counts[1:])
    return counts


def _select(ranks: Array, firsts: Array, ends: Array, places: Array) -> Array:
    """Return the rank at each place in the order of its window."""
    found = np.zeros_like(places)
    for bit in reversed(range((len(ranks) - 1).bit_length())):
        is_clear = ranks >> bit & 1 == 0
        counts = _running_counts(is_clear)
        clear_firsts, clear_ends = counts[firsts], counts[ends]
        sizes = clear_ends - clear_firsts
        is_set = places >= sizes
        found = 2 * found + is_set
        places = places - sizes * is_set
        firsts = clear_firsts + is_set * (counts[-1] + firsts - 2 * clear_firsts)
        ends = clear_ends + is_set * (counts[-1] + ends - 2 * clear_ends)
        ranks = np.concatenate([ranks.compress(is_clear), ranks.compress(~is_clear)])
    return found


def _quantiles(keys: Array, firsts: Array, ends: Array, windows: Windows, result: Array) -> None:
    if keys.dtype.kind == "f":
        keys = np.where(np.isinf(keys), np.nan, keys.astype(FLOAT64))
    order = keys.argsort()
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    present = _running_counts(keys == keys)
    counts = present[ends] - present[firsts]
    counts[counts < windows.min_count] = 0

    def value_at(places: Array) -> Array:
        values: Array = keys[order[_select(ranks, firsts, ends, places)]]
        return values

    result[...] = quantiles_of(value_at, counts, windows.fraction, result.dtype)


def roll(keys: Array, length: int, windows: Windows, results: Array) -> None:
    """Both arrays are flat, and have rows of `length` end to end."""

    def compute(at: slice) -> None:
        places = np.arange(*at.indices(len(keys)))
        row_starts = places - places % length
        firsts = np.maximum(places - windows.before, row_starts)
        ends = np.minimum(places + windows.after + 1, row_starts + length)
        _quantiles(
            keys[firsts[0] : ends[-1]], firsts - firsts[0], ends - firsts[0], windows, results[at]
        )

    for_each_stretch(compute, len(keys), max(_BLOCK_LENGTH, windows.before + windows.after))
