"""Reads pyarrow's arrays, and through pyarrow anything else that exports an Arrow array."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.types import FLOAT64, INT64, Array
from .categories import Categories
from .column import Column
from .numbers import Numbers, SelfMarked, integer_keys
from .objects import Ranked

# int64 holds every decimal that has at most this many digits.
_INT64_DIGITS = 18


def _codes(indices: Any) -> Array:
    """Return `indices` as a NumPy array of signed integers, with -1 for a null."""
    if not pa.types.is_signed_integer(indices.type):
        indices = indices.cast(pa.int64())
    return np.asarray(indices.fill_null(-1))


def _in_plain_layout(array: Any) -> Any:
    """Return a chunked array with no extension type, run-end encoding, views or 32-bit offsets.

    pyarrow has few compute functions for the first three, and 32-bit offsets may overflow in a
    take.
    """
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        chunks = [chunk.storage for chunk in array.chunks]
        return _in_plain_layout(pa.chunked_array(chunks, kind.storage_type))
    if pa.types.is_run_end_encoded(kind):
        return _in_plain_layout(pc.run_end_decode(array))
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return array.cast(pa.large_string())
    if pa.types.is_binary(kind) or pa.types.is_binary_view(kind):
        return array.cast(pa.large_binary())
    return array


def _decoded(array: Any) -> Any:
    """Return a dictionary-encoded array with each index replaced by its label.

    pyarrow's own conversion of a dictionary to NumPy can turn a null into one of the labels.
    """
    chunks = [
        _in_plain_layout(pa.chunked_array([chunk.dictionary])).take(chunk.indices)
        for chunk in array.chunks
    ]
    empty = _in_plain_layout(pa.chunked_array([], array.type.value_type))
    return pa.chunked_array([part for chunk in chunks for part in chunk.chunks], empty.type)


def _dense_ranks(array: Any) -> Array:
    """Return each value's dense rank, or -1 for a null. Only the distinct values are sorted."""
    encoded = array.combine_chunks().dictionary_encode()
    return _codes(pc.rank(encoded.dictionary, tiebreaker="dense").take(encoded.indices))


def _read_ordered(array: Any) -> Column | Array:
    """Return an ordered dictionary array as a column of categories.

    Each chunk may have its own dictionary. The longest dictionary gives the order, and the others
    must agree with it.
    """
    if array.num_chunks == 0:
        return read(_decoded(array))
    labels = max((chunk.dictionary for chunk in array.chunks), key=len)
    labels = _in_plain_layout(pa.chunked_array([labels])).drop_null().unique()
    parts = []
    for chunk in array.chunks:
        own = _in_plain_layout(pa.chunked_array([chunk.dictionary]))
        places = pc.index_in(own, labels)
        is_in_order = (np.diff(np.asarray(places.drop_null().unique())) > 0).all()
        if places.null_count > own.null_count or not is_in_order:
            raise TypeError(
                "the chunks of this ordered dictionary disagree on its categories; "
                "choose their order with unify_dictionaries()"
            )
        is_same = np.array_equal(_codes(places), np.arange(len(own)))
        parts.append(_codes(chunk.indices if is_same else places.take(chunk.indices)))
    return Categories(np.concatenate(parts) if len(parts) > 1 else parts[0], read(labels), None)


def _as_integers(array: Any) -> Any:
    """Return times of day or short decimals as integers in the same order; else return None."""
    kind = array.type
    if pa.types.is_time(kind):
        return array.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
    if pa.types.is_decimal(kind) and kind.precision <= _INT64_DIGITS:
        wide = array.cast(pa.decimal128(kind.precision, kind.scale)).combine_chunks()
        return wide.view(pa.decimal128(kind.precision, 0)).cast(pa.int64())
    return None


def _objects(array: Any) -> Array:
    """Return the values as a NumPy array, or raise TypeError if that would drop nanoseconds."""
    is_fine = array.type == pa.time64("ns")
    if is_fine and (np.asarray(array.cast(pa.int64()).drop_null()) % 1000).any():
        raise TypeError("a NumPy array cannot hold times of day in nanoseconds; cast them to int64")
    return np.asarray(array)


def read(a: Any, missing: Any = None) -> Column | Array:
    """Return an Arrow array as a Column, or as a NumPy array if that conversion loses nothing.

    `missing` stands for a null in a result of dtype object.
    """
    if isinstance(a, pa.Array):
        a = pa.chunked_array([a])
    elif not isinstance(a, pa.ChunkedArray):
        a = pa.chunked_array(a if hasattr(a, "__arrow_c_stream__") else [pa.array(a)])
    array = _in_plain_layout(a)
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return _read_ordered(array) if kind.ordered else read(_decoded(array), missing)
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return SelfMarked(np.asarray(array), None if getattr(kind, "tz", None) else False)
    if types.is_nested(kind):
        items = read(pc.list_flatten(array)) if hasattr(kind, "value_type") else None
        if isinstance(items, Column):
            items.require_values()
        return np.asarray(array)

    nulls = np.asarray(array.is_null()) if array.null_count else None
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        if nulls is None:
            return np.asarray(array)
        zero = pa.array(np.zeros(1, kind.to_pandas_dtype()))[0]
        return Numbers(np.asarray(array.fill_null(zero)), nulls, missing, FLOAT64)

    def take(positions: Array) -> Array:
        objects = np.require(_objects(array.take(positions)), requirements="W")
        if nulls is not None:
            objects[nulls[positions]] = missing
        return objects

    if types.is_null(kind):
        return Ranked(len(array), nulls, lambda: np.full(len(array), -1), take)
    if (integers := _as_integers(array)) is None:
        return Ranked(len(array), nulls, lambda: _dense_ranks(array), take)
    keys = integer_keys(np.asarray(integers.fill_null(0), INT64), nulls)
    return Ranked(len(array), nulls, lambda: keys, take, has_codes=False)


def columns_of(a: Any) -> list[Any] | None:
    """Return the columns of `a`, or None if `a` is not a table."""
    return pa.table(a).columns if hasattr(a, "columns") else None
