"""Reads pyarrow's arrays, and through pyarrow anything else that exports an Arrow array."""

import functools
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

# A list, because extension types have no hash.
_STRING_TYPES = [
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
]


def _codes(indices: Any) -> Array:
    """Return `indices` as a NumPy array of signed integers, with -1 for a null."""
    if not pa.types.is_signed_integer(indices.type):
        indices = indices.cast(pa.int64())
    return np.asarray(indices.fill_null(-1))


def as_bytes(array: Any) -> Any:
    """Return a chunked array of strings as binary, so that nothing checks its UTF-8."""
    kind = {
        pa.string(): pa.binary(),
        pa.large_string(): pa.large_binary(),
        pa.string_view(): pa.binary_view(),
    }.get(array.type)
    return array if kind is None else pa.chunked_array([c.view(kind) for c in array.chunks], kind)


def validate(array: Any, label: str, is_thorough: bool) -> None:
    """pyarrow's functions trust offsets and views. Only a thorough check reads them all."""
    try:
        array.validate()
        if is_thorough:
            as_bytes(array).validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowIndexError) as error:
        raise ValueError(f"{label} is damaged, as its buffers do not agree: {error}") from None


def in_plain_layout(array: Any) -> Any:
    """Return a chunked array with no extension type, run-end encoding, views or 32-bit offsets.

    pyarrow has few compute functions for the first three, and 32-bit offsets may overflow in a
    take.
    """
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        chunks = [chunk.storage for chunk in array.chunks]
        return in_plain_layout(pa.chunked_array(chunks, kind.storage_type))
    if pa.types.is_run_end_encoded(kind):
        return in_plain_layout(pc.run_end_decode(array))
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
        in_plain_layout(pa.chunked_array([chunk.dictionary])).take(chunk.indices)
        for chunk in array.chunks
    ]
    empty = in_plain_layout(pa.chunked_array([], array.type.value_type))
    return pa.chunked_array([part for chunk in chunks for part in chunk.chunks], empty.type)


def dense_ranks_of_values(array: Any) -> Array:
    """Return each value's dense rank, or -1 for a null. Only the distinct values are sorted."""
    encoded = array.combine_chunks().dictionary_encode()
    return _codes(pc.rank(encoded.dictionary, tiebreaker="dense").take(encoded.indices))


def _place_of(array: Any) -> tuple[Any, ...]:
    return len(array), array.offset, *(getattr(part, "address", 0) for part in array.buffers())


def _are_alike(dictionaries: list[Any]) -> bool:
    if len(set(map(_place_of, dictionaries))) <= 1:
        return True
    for dictionary in dictionaries:
        dictionary.validate(full=True)
    first = dictionaries[0]
    return not pa.types.is_floating(first.type) and all(map(first.equals, dictionaries))


def with_one_dictionary(array: Any) -> tuple[Any, Any]:
    """Return the indices of a chunked dictionary array, and one dictionary for all of them.

    If it is ordered, the longest dictionary gives the order, and the others must agree with it.
    The indices keep their type unless there are too many labels for that.
    """
    kind = array.type
    dictionaries = [chunk.dictionary for chunk in array.chunks]
    indices = [chunk.indices for chunk in array.chunks]
    if _are_alike(dictionaries):
        labels = dictionaries[0] if dictionaries else pa.nulls(0, kind.value_type)
        return pa.chunked_array(indices, kind.index_type), labels
    sources = [max(dictionaries, key=len)] if kind.ordered else dictionaries
    labels = in_plain_layout(pa.chunked_array(sources)).drop_null().unique()
    owns = in_plain_layout(pa.chunked_array(dictionaries))
    all_places, first = pc.index_in(owns, labels).combine_chunks(), 0
    if len(labels) <= np.iinfo(kind.index_type.to_pandas_dtype()).max + 1:
        all_places = all_places.cast(kind.index_type)
    for number, own in enumerate(dictionaries):
        places, first = all_places.slice(first, len(own)), first + len(own)
        order = np.asarray(places.drop_null().unique(), INT64)
        if kind.ordered and (places.null_count > own.null_count or (np.diff(order) < 0).any()):
            raise TypeError(
                "the chunks of this ordered dictionary disagree on its categories; "
                "choose their order with unify_dictionaries()"
            )
        indices[number] = places.take(indices[number])
    return pa.chunked_array(indices), labels.cast(kind.value_type)


def _read_ordered(array: Any) -> Column | Array:
    """Return an ordered dictionary array as a column of categories."""
    indices, dictionary = with_one_dictionary(array)
    own = in_plain_layout(pa.chunked_array([dictionary]))
    labels = own.drop_null().unique()
    if len(labels) < len(own):
        indices = pc.index_in(own, labels).take(indices)
    return Categories(_codes(indices), read(labels), None)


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


def _read_objects(array: Any, missing: Any, strings: Any = None) -> Ranked:
    """Return a column that NumPy holds as objects. Its layout changes only once that is needed."""
    nulls = np.asarray(array.is_null()) if array.null_count else None

    @functools.cache
    def plain() -> Any:
        if strings is not None:
            validate(array, "the column", is_thorough=True)
        return in_plain_layout(array)

    def take(positions: Array) -> Array:
        objects = np.require(_objects(plain().take(positions)), requirements="W")
        if nulls is not None:
            objects[nulls[positions]] = missing
        return objects

    if pa.types.is_null(array.type):
        return Ranked(len(array), nulls, lambda: np.full(len(array), -1), take)
    if (integers := _as_integers(array)) is None:
        return Ranked(
            len(array), nulls, lambda: dense_ranks_of_values(plain()), take, True, strings
        )
    keys = integer_keys(np.asarray(integers.fill_null(0), INT64), nulls)
    return Ranked(len(array), nulls, lambda: keys, take, has_codes=False)


def read(a: Any, missing: Any = None) -> Column | Array:
    """Return an Arrow array as a Column, or as a NumPy array if that conversion loses nothing.

    `missing` stands for a null in a result of dtype object.
    """
    if isinstance(a, pa.Array):
        a = pa.chunked_array([a])
    elif not isinstance(a, pa.ChunkedArray):
        a = pa.chunked_array(a if hasattr(a, "__arrow_c_stream__") else [pa.array(a)])
    if a.type in _STRING_TYPES:
        return _read_objects(a, missing, strings=a)
    array = in_plain_layout(a)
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

    if not (types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        return _read_objects(array, missing, array if kind in _STRING_TYPES else None)
    if not array.null_count:
        return np.asarray(array)
    zero = pa.array(np.zeros(1, kind.to_pandas_dtype()))[0]
    return Numbers(np.asarray(array.fill_null(zero)), np.asarray(array.is_null()), missing, FLOAT64)


def columns_of(a: Any) -> list[Any] | None:
    """Return the columns of `a`, or None if `a` is not a table."""
    return pa.table(a).columns if hasattr(a, "columns") else None
