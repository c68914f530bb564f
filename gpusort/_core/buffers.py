"""A table's column as the engine takes it: Arrow's buffers, in chunks, wherever they already lie.

kernels/tables/series.h describes the layouts. The binding reads a Buffers' attributes by name, and
a Chunk as a tuple.
"""

import bisect
import enum
import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .types import INT64, Array, Dtype

VIEW_DTYPE = np.dtype("V16")


class Layout(enum.IntEnum):
    FIXED = 0
    CODES = 1
    BITS = 2
    OFFSETS = 3
    VIEWS = 4


class Chunk(NamedTuple):
    """`length` rows of some buffers, from row `first` on. It is never empty."""

    length: int
    first: int
    validity: Any  # A bit for each row that is not null, or None if no row is null.
    values: Any  # Only a column's lone chunk may be an array with strides.
    first_text: int = 0  # Among the column's texts. Offsets point into one, and views into any.
    text_count: int = 0


@dataclass(frozen=True, eq=False)
class Buffers:
    layout: Layout
    dtype: Dtype  # Of an item, a code, an offset or a view.
    chunks: list[Chunk]
    # For codes, one array of int32 with each category's rank, or -1 if the category is null.
    texts: list[Any] = field(default_factory=list)

    @functools.cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(chunk.length for chunk in self.chunks)]

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def has_validity(self) -> bool:
        return any(chunk.validity is not None for chunk in self.chunks)

    def items_of(self, chunk: Chunk) -> Array:
        """Return a chunk's items, codes or views, or its offsets, of which there is one more."""
        count = chunk.length + (self.layout == Layout.OFFSETS)
        if isinstance(chunk.values, np.ndarray):
            return chunk.values[chunk.first : chunk.first + count]
        return np.frombuffer(chunk.values, self.dtype, count, chunk.first * self.dtype.itemsize)

    @functools.cached_property
    def text_bytes(self) -> int:
        """The bytes between the rows' offsets, or 0 for any other layout."""
        if self.layout != Layout.OFFSETS:
            return 0
        offsets = map(self.items_of, self.chunks)
        return sum(max(ends.item(-1) - ends.item(0), 0) for ends in offsets)

    def _chunks_between(self, first: int, end: int) -> Iterable[Chunk]:
        number = bisect.bisect_right(self._starts, first) - 1
        while first < end:
            start, stop = self._starts[number], min(self._starts[number + 1], end)
            _, own_first, *rest = self.chunks[number]
            yield Chunk(stop - first, own_first + first - start, *rest)
            first, number = stop, number + 1

    def excerpt(self, firsts: Iterable[int], ends: Iterable[int]) -> "Buffers":
        """Return the rows from each of `firsts` up to its end, one stretch after another."""
        chunks = itertools.chain.from_iterable(map(self._chunks_between, firsts, ends))
        return Buffers(self.layout, self.dtype, list(chunks), self.texts)


def buffers_of(a: Array, nulls: Array | None = None) -> Buffers:
    """Return an array of one dimension as a column, with nulls wherever `nulls` is true."""
    return Buffers(Layout.FIXED, a.dtype, [Chunk(len(a), 0, validity_of(nulls), a)])


def _with_wide_offsets(strings: Buffers, chunk: Chunk) -> Chunk:
    """The chunk keeps its place within a byte of the validity bits."""
    if strings.dtype == INT64:
        return chunk
    skipped_bytes, first = divmod(chunk.first, 8)
    offsets = np.empty(first + chunk.length + 1, INT64)
    offsets[first:] = strings.items_of(chunk)
    validity = None if chunk.validity is None else memoryview(chunk.validity)[skipped_bytes:]
    return chunk._replace(first=first, validity=validity, values=offsets)


def joined_strings(columns: Iterable[Buffers]) -> Buffers:
    """Return columns with offsets as one column. No text is copied."""
    joined = Buffers(Layout.OFFSETS, INT64, [])
    for strings in columns:
        for chunk in strings.chunks:
            first_text = len(joined.texts) + chunk.first_text
            joined.chunks.append(_with_wide_offsets(strings, chunk)._replace(first_text=first_text))
        joined.texts.extend(strings.texts)
    return joined


def validity_of(nulls: Array | None) -> Array | None:
    if nulls is None:
        return None
    bits = np.packbits(nulls, bitorder="little")
    return np.invert(bits, out=bits) if bits.any() else None


def bit_bytes(bit_count: int) -> int:
    return (bit_count + 7) // 8
