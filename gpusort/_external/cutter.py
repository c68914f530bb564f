"""Cuts the work on a table into pieces that each fit the budget.

Text makes rows differ in size, so no piece's length is fixed in advance. The engine's plan for one
piece tells how long the next can be.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, Self, TypeVar

import numpy as np

from .._arrays.tables.requests import MAX_ROWS
from .._core.buffers import Buffers
from .._core.request import GpuPlan
from .._core.sizes import UNLIMITED
from .._core.types import INT64, Array

# A piece aims at this share of the budget, so that the next seldom has to be cut twice.
_FILL = 0.95

# Given the rows that are done and a length, it gives the ends of the next piece's slices.
_Cut = Callable[[Array, int], Array]


class _Divisible(Protocol):
    @property
    def columns(self) -> list[Buffers]: ...

    @property
    def length(self) -> int: ...

    def of(self, columns: Sequence[Buffers]) -> Self:
        """Return the same work, for other columns in the places of its own."""

    def plan(self, budget: int) -> GpuPlan: ...


_Work = TypeVar("_Work", bound=_Divisible)


def _cut_table(length: int, firsts: Array, count: int) -> Array:
    ends: Array = np.minimum(firsts + count, length)
    return ends


def _excerpt(work: _Work, firsts: Array, ends: Array) -> _Work:
    bounds = firsts.tolist(), ends.tolist()
    return work.of([column.excerpt(*bounds) for column in work.columns])


class Cutter:
    """Finds pieces that are about as long as the budget allows."""

    def __init__(self, budget: int) -> None:
        self.budget, self.count = budget, MAX_ROWS

    def pieces(
        self, work: _Work, firsts: Array, run_ends: Array, cut: _Cut, overlap: int = 0
    ) -> Iterator[_Work]:
        """Each piece but the first also starts with the last `overlap` rows of the one before."""
        start, failure_count = firsts, 0
        while (firsts < run_ends).any():
            ends = cut(firsts, self.count)
            piece = _excerpt(work, np.maximum(firsts - overlap, start), ends)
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

    def stretches(self, work: _Work, overlap: int = 0) -> Iterator[_Work]:
        cut = functools.partial(_cut_table, work.length)
        return self.pieces(work, np.zeros(1, INT64), np.array([work.length]), cut, overlap)
