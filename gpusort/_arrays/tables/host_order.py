"""The order of a table's rows on the CPU. Each key becomes plain arrays, which NumPy sorts."""

from collections.abc import Sequence

import numpy as np

from ..._core.buffers import Buffers, Chunk, Layout
from ..._core.types import Array
from .. import numpy_sort
from .column import Key, TableColumn


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _bits_of(bits: object, chunk: Chunk) -> Array:
    if bits is None:
        return np.ones(chunk.length, bool)
    packed, skipped = np.frombuffer(bits, np.uint8)[chunk.first // 8 :], chunk.first % 8  # type: ignore[call-overload]
    unpacked: Array = np.unpackbits(packed, count=skipped + chunk.length, bitorder="little")
    return unpacked[skipped:].view(bool)


def _values_of(buffers: Buffers) -> Array:
    if buffers.layout == Layout.BITS:
        return _joined([_bits_of(chunk.values, chunk) for chunk in buffers.chunks])
    return _joined(list(map(buffers.items_of, buffers.chunks)))


def values_and_nulls(key: Key, label: str = "a column") -> tuple[Array, Array]:
    """The key must be numbers, codes or bits. Codes become their ranks."""
    buffers = key.buffers
    values = _values_of(buffers)
    nulls = np.zeros(len(values), bool)
    if buffers.has_validity:
        nulls = ~_joined([_bits_of(chunk.validity, chunk) for chunk in buffers.chunks])
    if key.missing_is_null:
        nulls |= values == -1 if buffers.layout == Layout.CODES else np.isnan(values)
    if buffers.layout != Layout.CODES or nulls.all():
        return values, nulls
    (ranks,), codes = buffers.texts, np.where(nulls, 0, values)
    if not 0 <= codes.min() <= codes.max() < len(ranks):
        raise ValueError(f"{label} has codes that point outside its {len(ranks)} categories")
    values = ranks[codes]
    # NumPy sorts narrow integers far faster.
    return values.astype(np.min_scalar_type(len(ranks))), nulls | (values < 0)


def _plain_keys(
    column: TableColumn, descending: bool, nulls_first: bool
) -> tuple[list[Array], list[bool], Array]:
    """Return arrays that compare as the column does, their directions, and the column's nulls."""
    key = column.host_key(descending)
    values, nulls = values_and_nulls(key, column.label)
    if has_nulls := bool(nulls.any()):
        values = np.where(nulls, np.zeros((), values.dtype), values)
    names = values.dtype.names  # The words of a decimal.
    arrays = [values[name] for name in names] if names else [values]
    directions = [key.descending] * len(arrays)
    if has_nulls:
        return [nulls, *arrays], [nulls_first, *directions], nulls
    return arrays, directions, nulls


def order_of(keys: Sequence[tuple[TableColumn, bool]], nulls_first: bool) -> Array:
    """Return the stable order by columns that are not empty. Each comes with its direction."""
    arrays: list[Array] = []
    directions: list[bool] = []
    for column, descending in keys:
        own_arrays, own_directions, _ = _plain_keys(column, descending, nulls_first)
        arrays += own_arrays
        directions += own_directions
    return numpy_sort.argsort_by_keys(arrays, directions)


def dense_ranks(column: TableColumn, descending: bool) -> Array:
    """Return int32 that ascend as the column sorts in this direction, with -1 for a null."""
    ranks = np.zeros(column.length, np.int32)
    if column.length == 0:
        return ranks
    arrays, directions, nulls = _plain_keys(column, descending, nulls_first=False)
    order = numpy_sort.argsort_by_keys(arrays, directions)
    differs = np.zeros(column.length - 1, bool)
    for values in (a[order] for a in arrays):
        is_present = values == values
        differs |= (values[1:] != values[:-1]) & (is_present[1:] | is_present[:-1])
    ranks[order[1:]] = differs.cumsum()
    ranks[nulls] = -1
    return ranks
