"""NumPy's sort and argsort into a mapped file, in bounded memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._arrays import numpy_sort
from .._arrays.conversions import converted, wide_dtype
from .._core import bars, host
from .._core.request import Excerpts
from .._core.types import Array
from .merge import sort_table
from .sorters import MIN_EXCERPT_LENGTH, Outputs, Table
from .storage import Storage

# NumPy's excerpts are sized for so much memory, in which each record and its index has four copies.
MAX_NUMPY_BYTES = 256 << 20
_NUMPY_COPIES = 4


def _joined(column: Array, slices: Array) -> Array:
    records = column if column.ndim == 1 else column.flat
    excerpt, start = np.empty(slices[-1, 1], column.dtype), 0
    for first, reach in slices.tolist():
        excerpt[start:reach] = records[first : first + reach - start]
        start = reach
    return excerpt


class NumpySorter:
    """For one column of keys, of any dtype, and their positions. It needs no fields."""

    def __init__(
        self, out: Array, key_bytes: int, order: Any, stable: bool, descending: bool
    ) -> None:
        self.storage = Storage(out)
        self.order, self.stable, self.descending = order, stable, descending
        room = min(host.available_ram() // 2, MAX_NUMPY_BYTES)
        self.max_excerpt_length = max(room // (_NUMPY_COPIES * (key_bytes + 8)), MIN_EXCERPT_LENGTH)

    def sort(self, rows: Array, is_merge: bool = False) -> Array:
        """A merge's excerpts overlap, so they must agree on the order of ties that differ."""
        if wide_dtype(rows.dtype) is not None:
            return np.take_along_axis(rows, self.argsort(rows), -1)
        stable = self.stable or (is_merge and rows.dtype.kind not in "iu")
        return numpy_sort.sort(rows, rows.ndim - 1, self.order, stable, self.descending)

    def argsort(self, rows: Array) -> Array:
        if (dtype := wide_dtype(rows.dtype)) is not None:
            rows = converted(rows, dtype)
        return numpy_sort.argsort(rows, rows.ndim - 1, self.order, self.descending)

    def excerpt_length(self, table: Table) -> int:
        return self.max_excerpt_length

    def sort_excerpts(self, table: Table, outputs: Outputs, excerpts: Excerpts) -> None:
        for number, slices in enumerate(excerpts.slices):
            with bars.part(number, number + 1, len(excerpts.slices)):
                self._sort_excerpt(table, outputs, slices, *excerpts.deliveries[number].tolist())

    def _sort_excerpt(
        self, table: Table, outputs: Outputs, slices: Array, skipped: int, length: int, first: int
    ) -> None:
        kept, places = slice(skipped, skipped + length), slice(first, first + length)
        keys, *values = (_joined(column, slices) for column in table.columns)
        if not values and outputs.positions is None and outputs.columns[0] is not None:
            outputs.columns[0][places] = self.sort(keys, is_merge=len(slices) > 1)[kept]
            return
        order = self.argsort(keys)[kept]
        for column, output in zip((keys, *values), outputs.columns, strict=True):
            if output is not None:
                output[places] = column[order]
        if outputs.positions is not None:
            outputs.positions[places] = order + slices[0, 0]


def _boxes(shape: tuple[int, ...], most: int) -> Iterator[tuple[int | slice, ...]]:
    """Indices that take whole rows, up to `most` elements of them, or else a single one."""
    inner = math.prod(shape[1:])
    if len(shape) == 1:
        yield ()
    elif inner <= most:
        yield from ((slice(i, i + most // inner),) for i in range(0, shape[0], most // inner))
    else:
        yield from ((i, *box) for i in range(shape[0]) for box in _boxes(shape[1:], most))


def _sort_row(sorter: NumpySorter, row: Array, result: Array, wants_indices: bool) -> None:
    outputs = Outputs(result, (None,)) if wants_indices else Outputs(None, (result,))
    sort_table(sorter, Table((row,), (), row.size), outputs)


def sort_rows(
    sorter: NumpySorter, keys: Array, axis: int, result: Array, wants_indices: bool
) -> None:
    """A negative `axis` makes all the keys one row. `result` must not overlap them."""
    keys, result, done = np.asarray(keys), np.asarray(result), 0
    if axis < 0:
        _sort_row(sorter, keys, result, wants_indices)
        return
    keys, result = np.moveaxis(keys, axis, -1), np.moveaxis(result, axis, -1)
    for box in _boxes(keys.shape, sorter.max_excerpt_length):
        rows = keys[box]
        with bars.part(done, done + rows.size, keys.size):
            if rows.ndim == 1:
                _sort_row(sorter, rows, result[box], wants_indices)
            else:
                result[box] = sorter.argsort(rows) if wants_indices else sorter.sort(rows)
        done += rows.size
