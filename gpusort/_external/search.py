"""searchsorted in a long array: each query is sent to the one piece of it that holds its place."""

import functools
import itertools
from typing import Any

import numpy as np

from .._core import bars
from .._core.request import Request, Rows
from .._core.types import Array
from .merge import position_dtype, scatter, sort_table, table_of
from .sorters import GpuSorter, Outputs, longest_fitting

# Grouping the queries, searching for them, and putting the answers in their order.
_STEP_COUNT = 3


def _request(model: Request, keys: Array, queries: Array, places: Array) -> Request:
    index_bound = len(keys) + 1 if places.itemsize == 8 else 0
    inputs = (Rows(queries, ()), Rows(keys, None), None)
    results = (Rows(places, (), index_bound),)
    return model._replace(inputs=inputs, results=results, wants_report=False)


class _Search:
    def __init__(self, sorter: GpuSorter, model: Request, piece_length: int) -> None:
        self.sorter, self.model, self.piece_length = sorter, model, piece_length

    def find(self, keys: Array, order: Array | None, queries: Array, places: Array) -> None:
        """Searches ``keys[order]``, or with no order the keys as they lie."""
        length = len(keys if order is None else order)
        step, storage = self.piece_length, self.sorter.storage
        if length <= step:
            self.sorter.target.run(
                _request(self.model, _part(keys, order, slice(None)), queries, places)
            )
            return
        piece_count, count = -(-length // step), queries.size
        pieces = storage.empty((count,), position_dtype(piece_count))
        positions = storage.empty((count,), position_dtype(count))
        grouped = storage.empty((count,), queries.dtype)
        with bars.part(0, 1, _STEP_COUNT):
            self._group(keys, order, queries, Outputs(positions, (pieces, grouped)))

        bounds = pieces.searchsorted(np.arange(piece_count + 1, dtype=pieces.dtype)).tolist()
        answers = storage.empty((count,), position_dtype(length + 1))
        with bars.part(1, 2, _STEP_COUNT):
            for number, (first, end) in enumerate(itertools.pairwise(bounds)):
                if first < end:
                    piece = _part(keys, order, slice(number * step, (number + 1) * step))
                    with bars.part(first, end, count):
                        self.find(piece, None, grouped[first:end], answers[first:end])
                    answers[first:end] += number * step
        with bars.part(2, 3, _STEP_COUNT):
            scatter(self.sorter, answers, positions, places.reshape(-1))

    def _group(self, keys: Array, order: Array | None, queries: Array, outputs: Outputs) -> None:
        """Sorts the queries by their piece, which is their place among the later pieces' firsts."""
        step, model = self.piece_length, outputs.columns[0]
        pieces = self.sorter.storage.empty(queries.shape, model.dtype)  # type: ignore[union-attr]
        with bars.part(0, 0, 1):
            if order is None:
                self.find(keys[step::step], None, queries, pieces)
            else:
                self.find(keys, order[step::step], queries, pieces)
        sort_table(self.sorter, table_of(pieces, queries), outputs)


def _part(keys: Array, order: Array | None, stretch: slice) -> Array:
    return keys[stretch] if order is None else keys[order[stretch]]


def _needed_bytes(
    model: Request, keys: Array, queries: Array, places: Array, budget: int, length: int
) -> int:
    """Twice the least, so that the queries' batches have as much as the piece."""
    return 2 * _request(model, keys[:length], queries, places).plan(budget // 2).device_bytes


def search(sorter: GpuSorter, request: Request) -> int:
    """As the request's own run, whose report it returns."""
    arrays: list[Any] = [rows and rows.array for rows in (*request.inputs, *request.results)]
    queries, keys, order, places = arrays
    if order is not None and not 0 <= order.min() <= order.max() < len(keys):
        return 1
    need = functools.partial(_needed_bytes, request, keys, queries, places, sorter.target.budget)
    piece_length = longest_fitting(sorter.target.budget, len(keys), need)
    _Search(sorter, request, piece_length).find(keys, order, queries, places)
    return 0
