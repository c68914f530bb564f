"""What pyarrow lacks for tables: a take for every type, and for over 2 GiB of text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import _native
from ..._core.buffers import VIEW_DTYPE, validity_of
from ..._core.request import New
from ..._core.threads import for_each_stretch
from ..._core.types import INT64, Array
from . import requests

# A few huge pages of offsets, so that threads seldom fault on the same one.
_STRETCH_LENGTH = 1 << 21

_WIDE_TYPES = {
    pa.string(): pa.large_string(),
    pa.string_view(): pa.large_string(),
    pa.binary(): pa.large_binary(),
    pa.binary_view(): pa.large_binary(),
}


def is_view(kind: Any) -> bool:
    return bool(pa.types.is_string_view(kind) or pa.types.is_binary_view(kind))


def buffer_of(a: Array | None) -> Any:
    return None if a is None else pa.py_buffer(a.view(np.uint8))


def _from_zero(offsets: Array, skipped: int) -> Array:
    """Return `offsets` less the first, as int32, after so many more zeros."""
    narrow = _native.empty(New((skipped + len(offsets),), np.dtype(np.int32)))
    narrow[:skipped] = 0

    def subtract(at: slice) -> None:
        np.subtract(offsets[at], offsets[0], out=narrow[skipped:][at], casting="unsafe")

    for_each_stretch(subtract, len(offsets), _STRETCH_LENGTH)
    return narrow


def with_narrow_offsets(kind: Any, offsets: Array, validity: Any, text: Any) -> Any:
    """Return strings with int64 offsets as chunks of `kind`, whose offsets are int32."""
    chunks, first = [], 0
    while first < len(offsets) - 1:
        start = offsets[first]
        end = int(offsets.searchsorted(start + requests.MAX_NARROW_OFFSET, "right")) - 1
        # The chunk keeps its place within a byte of the validity bits.
        skipped = first % 8
        narrow = _from_zero(offsets[first : end + 1], skipped)
        bits = None if validity is None else validity.slice(first // 8)
        buffers = [bits, buffer_of(narrow), text.slice(start, int(narrow[-1]))]
        chunks.append(pa.Array.from_buffers(kind, end - first, buffers, offset=skipped))
        first = end
    return pa.chunked_array(chunks, kind)


def _take_views(array: Any, positions: Array) -> Any:
    """The result points into the same text."""
    whole = array.combine_chunks()
    _, views, *texts = whole.buffers()
    views = np.frombuffer(views, VIEW_DTYPE, whole.offset + len(whole))[whole.offset :]
    nulls = np.asarray(whole.is_null())[positions] if whole.null_count else None
    buffers = [buffer_of(validity_of(nulls)), buffer_of(views[positions]), *texts]
    return pa.chunked_array([pa.Array.from_buffers(array.type, len(positions), buffers)])


def _take_narrow(array: Any, positions: Array) -> Any:
    """pyarrow's take joins the chunks, which overflows their offsets past 2 GiB."""
    taken = array.cast(_WIDE_TYPES[array.type]).combine_chunks().take(positions)
    validity, offsets, text = taken.buffers()
    offsets = np.frombuffer(offsets, INT64, len(positions) + 1)
    return with_narrow_offsets(array.type, offsets, validity, text or pa.py_buffer(b""))


def _widened_field(field: Any) -> Any:
    return field.with_type(_widened(field.type))


def _widened(kind: Any) -> Any:
    """Return `kind` with 64-bit offsets in the place of any views, which pyarrow cannot take."""
    types = pa.types
    if types.is_struct(kind):
        return pa.struct(map(_widened_field, kind))
    if types.is_map(kind):
        fields = map(_widened_field, (kind.key_field, kind.item_field))
        return pa.map_(*fields, kind.keys_sorted)
    if types.is_fixed_size_list(kind):
        return pa.list_(_widened_field(kind.value_field), kind.list_size)
    if types.is_list(kind) or types.is_large_list(kind):
        return (pa.list_ if types.is_list(kind) else pa.large_list)(
            _widened_field(kind.value_field)
        )
    return _WIDE_TYPES[kind] if is_view(kind) else kind


def take(array: Any, positions: Array) -> Any:
    """Return the rows at `positions` of a chunked array that is valid."""
    kind = array.type
    if len(positions) == 0:
        return array.slice(0, 0)
    if is_view(kind):
        return _take_views(array, positions)
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return _take_narrow(array, positions)
    if pa.types.is_run_end_encoded(kind):
        taken = take(pc.run_end_decode(array), positions)
        return pc.run_end_encode(taken, run_end_type=kind.run_end_type)
    wide = _widened(kind)
    return array.take(positions) if wide == kind else array.cast(wide).take(positions).cast(kind)
