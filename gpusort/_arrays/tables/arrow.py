"""Columns that are Arrow arrays. Their buffers go to the GPU as they lie, chunk by chunk."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.buffers import VIEW_DTYPE, Buffers, Chunk, Layout, bit_bytes
from ..._core.threads import for_each_stretch
from ..._core.types import Array, Dtype
from ..columns.arrow import (
    as_bytes,
    dense_ranks_of_values,
    in_plain_layout,
    validate,
    with_one_dictionary,
)
from . import arrow_layouts as layouts
from .arrow_index import described_index
from .column import Key, KeyForm, Moved, TableColumn, as_it_is, key_of_ranks
from .host_order import dense_ranks
from .table import NewColumn, Table, check_text_name

# Views may hold on to far more text than they use. Below this much for each row, that is harmless.
_HARMLESS_TEXT_BYTES = 256
# Checking and joining this many rows takes about as long as slicing out one.
_ROWS_PER_SLICE = 2000
# Fewer values are searched for NaN before a thread could start.
_MARKED_LENGTH = 1 << 21


def _decimal_dtype(size: int) -> Dtype:
    """Return a dtype whose fields are the words of a decimal, the most significant first."""
    if size <= 8:
        return np.dtype(f"i{size}")
    offsets = range(size - 8, -1, -8)
    formats = ["i8", *["u8"] * (len(offsets) - 1)]
    return np.dtype({"names": list(map(str, offsets)), "formats": formats, "offsets": offsets})


def _item_dtype(kind: Any) -> Dtype | None:
    """Return a dtype that sorts as the items of a fixed width do, or None for any other type."""
    types = pa.types
    if types.is_decimal(kind):
        return _decimal_dtype(kind.byte_width)
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
    elif types.is_fixed_size_binary(kind) or types.is_interval(kind):
        letter = "V"
    elif types.is_temporal(kind):
        letter = "i"
    else:
        return None
    return np.dtype(f"{letter}{kind.byte_width}") if kind.byte_width else None


def array_of_computed(source_kind: Any, values: Array) -> Any:
    """NaN and NaT become nulls. pyarrow itself would copy the values, on one thread."""
    kind = source_kind if values.dtype.kind == "M" else pa.from_numpy_dtype(values.dtype)
    validity = None
    if values.dtype.kind in "fmM":
        bits = np.empty(bit_bytes(len(values)), np.uint8)

        def mark(at: slice) -> None:
            bits[at.start // 8 : at.stop // 8] = ~np.packbits(
                np.isnan(values[at]), bitorder="little"
            )

        for_each_stretch(mark, len(values), _MARKED_LENGTH)
        validity = layouts.buffer_of(bits) if bits.min(initial=0xFF) < 0xFF else None
    return pa.Array.from_buffers(kind, len(values), [validity, layouts.buffer_of(values)])


class ArrowColumn(TableColumn):
    """A column that only pyarrow can move. `wrap` makes the library's column of a chunked array."""

    is_storage = False  # That of an extension type, whose numbers may stand for anything.

    def __init__(self, label: str, array: Any, wrap: Callable[[Any], Any]) -> None:
        super().__init__(label, len(array))
        self.array, self.wrap = array, wrap
        self.has_offsets = _item_dtype(array.type) is None  # Or at least it may.
        self.wrap_computed = functools.partial(array_of_computed, array.type)

    @property
    def nbytes(self) -> int:
        """Counting exactly would be slow for many chunks, so the first speaks for the rest."""
        first = next(filter(len, self.array.iterchunks()), None)
        return 0 if first is None else int(self.length * first.nbytes / len(first))

    def check_buffers(self) -> None:
        validate(self.array, self.label, is_thorough=self.has_offsets)

    def take(self, positions: Array) -> Any:
        array = self.array
        if 0 < len(positions) * (_ROWS_PER_SLICE + array.num_chunks) < self.length:
            rows = [chunk for i in positions.tolist() for chunk in array.slice(i, 1).chunks]
            array, positions = pa.chunked_array(rows), np.arange(len(positions))
        validate(array, self.label, is_thorough=self.has_offsets)
        try:
            return self.wrap(layouts.take(array, positions))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise ValueError(f"pyarrow cannot move the rows of {self.label}: {error}") from None

    @functools.cached_property
    def stand_in(self) -> TableColumn:
        kind = self.array.type
        if pa.types.is_run_end_encoded(kind):
            self.check_buffers()
            return read_column(self.label, pc.run_end_decode(self.array))
        if pa.types.is_null(kind):
            return read_column(self.label, self.array.cast(pa.bool_()))
        if pa.types.is_fixed_size_binary(kind):  # Its width is 0.
            return read_column(self.label, self.array.cast(pa.binary()))
        raise self.refuse_as_key(kind)

    @property
    def missing(self) -> Array:
        if pa.types.is_run_end_encoded(self.array.type):
            return super().missing
        validate(self.array, self.label, is_thorough=False)
        if not (self.array.null_count or pa.types.is_floating(self.array.type)):
            return np.zeros(self.length, bool)
        return np.asarray(self.array.is_null(nan_is_null=True), bool)

    @property
    def number_dtype(self) -> Dtype | None:
        kind, types = self.array.type, pa.types
        if self.is_storage:
            return None
        if types.is_run_end_encoded(kind) or types.is_null(kind):
            return self.stand_in.number_dtype
        if types.is_timestamp(kind) or types.is_duration(kind):
            return np.dtype(f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
        if types.is_boolean(kind):
            return np.dtype(bool)
        return _item_dtype(kind) if types.is_integer(kind) or types.is_floating(kind) else None


class FlatColumn(ArrowColumn):
    """Bits, or items of one width."""

    def __init__(self, *arguments: Any, layout: Layout, dtype: Dtype) -> None:
        super().__init__(*arguments)
        self.layout, self.dtype = layout, dtype

    def _chunks(self) -> list[tuple[Chunk, list[Any]]]:
        """Return each chunk that has rows, and its texts."""
        validate(self.array, self.label, is_thorough=False)
        chunks = []
        for array in filter(len, self.array.chunks):
            validity, values, *texts = array.buffers()
            validity = validity if validity is not None and array.null_count else None
            chunks.append((Chunk(len(array), array.offset, validity, values), texts))
        return chunks

    @functools.cached_property
    def parts(self) -> Sequence[Buffers]:
        return [Buffers(self.layout, self.dtype, [chunk for chunk, _ in self._chunks()])]

    def _array_of(self, moved: Moved, length: int, *texts: Any) -> Any:
        buffers = [layouts.buffer_of(moved.validity), layouts.buffer_of(moved.values), *texts]
        return pa.chunked_array([pa.Array.from_buffers(self.array.type, length, buffers)])

    def rebuilt(self, moved: Sequence[Moved], length: int) -> Any:
        return self.wrap(self._array_of(moved[0], length))

    def check_key(self) -> None:
        if pa.types.is_interval(self.array.type):
            raise self.refuse_as_key(self.array.type)

    def key(self, descending: bool) -> Key:
        return Key(self.parts[0], descending, is_first_part=True)

    def host_key(self, descending: bool) -> Key:
        return self.key(descending)


class StringColumn(FlatColumn):
    """Strings or binary, with offsets or as views."""

    @property
    def string_type(self) -> type[str] | type[bytes]:
        is_text = self.array.type in (pa.string(), pa.large_string(), pa.string_view())
        return str if is_text else bytes

    @functools.cached_property
    def parts(self) -> Sequence[Buffers]:
        """Slices of one array all have the same texts, which are then listed only once."""
        chunks: list[Chunk] = []
        all_texts: list[Any] = []
        places: dict[tuple[tuple[int, int], ...], int] = {}
        for chunk, texts in self._chunks():
            texts = [pa.py_buffer(b"") if text is None else text for text in texts]
            identity = tuple([(text.address, text.size) for text in texts])
            if identity not in places:
                places[identity] = len(all_texts)
                all_texts += texts
            chunks.append(Chunk(*chunk[:4], places[identity], len(texts)))
        return [Buffers(self.layout, self.dtype, chunks, all_texts)]

    def rebuilt(self, moved: Sequence[Moved], length: int) -> Any:
        ((values, validity, text),) = moved
        if self.layout == Layout.VIEWS:
            return self.wrap(self._array_of(moved[0], length, *self.parts[0].texts))
        text = layouts.buffer_of(np.empty(0) if text is None else text)
        if values.dtype == self.dtype:
            return self.wrap(self._array_of(moved[0], length, text))
        validity = layouts.buffer_of(validity)
        return self.wrap(layouts.with_narrow_offsets(self.array.type, values, validity, text))

    def _text_bytes(self) -> int:
        return sum(text.size for text in self.parts[0].texts)

    def _has_idle_text(self) -> bool:
        if self.layout != Layout.VIEWS or self._text_bytes() < _HARMLESS_TEXT_BYTES * self.length:
            return False
        views = map(self.parts[0].items_of, self.parts[0].chunks)
        used_bytes = sum(int(chunk.view(np.uint32)[::4].sum()) for chunk in views)
        return 2 * used_bytes < self._text_bytes()

    @functools.cached_property
    def with_offsets(self) -> Buffers:
        """Views are copied to make them."""
        if self.layout == Layout.OFFSETS:
            return self.parts[0]
        self.check_buffers()
        return read_column(self.label, in_plain_layout(as_bytes(self.array))).parts[0]

    def key(self, descending: bool) -> Key:
        if self._has_idle_text():
            return Key(self.with_offsets, descending)
        return super().key(descending)

    def compact_key(self, descending: bool) -> Key:
        if self.layout == Layout.VIEWS and self._text_bytes():
            return Key(self.with_offsets, descending)
        return super().key(descending)

    def host_key(self, descending: bool) -> Key:
        self.check_buffers()
        ranks = dense_ranks_of_values(in_plain_layout(as_bytes(self.array)))
        return key_of_ranks(ranks, np.arange(ranks.max() + 1), descending)


def strings_among(column: TableColumn, strings: list[Any]) -> Array:
    """Return whether each string of an Arrow column is one of `strings`. No null is."""
    assert isinstance(column, StringColumn)
    column.check_buffers()
    tests = [s.encode(errors="surrogatepass") if isinstance(s, str) else s for s in strings]
    found = pc.is_in(in_plain_layout(as_bytes(column.array)), pa.array(tests, pa.large_binary()))
    return np.asarray(found, bool)


class DictionaryColumn(ArrowColumn):
    """Only the indices move. If the chunks' dictionaries differ, the host renumbers them."""

    @property
    def nbytes(self) -> int:
        return int(self.length * self.array.type.index_type.byte_width)

    @functools.cached_property
    def _unified(self) -> tuple[TableColumn, Any]:
        """The indices, and the one dictionary."""
        validate(self.array, self.label, is_thorough=False)
        try:
            indices, labels = with_one_dictionary(self.array)
        except (TypeError, pa.ArrowException) as error:
            kind = ValueError if isinstance(error, ValueError | IndexError) else TypeError
            raise kind(f"the dictionaries of {self.label} cannot be joined: {error}") from None
        return read_column(self.label, indices), labels

    @functools.cached_property
    def _labels(self) -> TableColumn:
        return read_column(self.label, pa.chunked_array([self._unified[1]]))

    def _with_labels(self, indices: Any) -> Any:
        kind, labels = self.array.type, self._unified[1]
        if indices.type != kind.index_type:
            raise TypeError(
                f"the chunks of {self.label} have {len(labels)} categories in all, which "
                f"{kind.index_type} cannot number; cast it to a dictionary with wider indices"
            )
        make = functools.partial(pa.DictionaryArray.from_arrays, ordered=kind.ordered, safe=False)
        return self.wrap(pa.chunked_array([make(part, labels) for part in indices.chunks], kind))

    @property
    def parts(self) -> Sequence[Buffers]:
        return self._unified[0].parts

    def rebuilt(self, moved: Sequence[Moved], length: int) -> Any:
        return self._with_labels(self._unified[0].rebuilt(moved, length))

    def take(self, positions: Array) -> Any:
        return self._with_labels(self._unified[0].take(positions))

    def _check_labels(self) -> None:
        read_column(self.label, pa.chunked_array([], self.array.type.value_type)).check_key()

    def check_key(self) -> None:
        if not self.array.type.ordered:
            self._check_labels()

    def _places(self) -> Array:
        """Return each label's place in an ordered dictionary. One that repeats has its first."""
        try:
            self._check_labels()
            ranks = dense_ranks(self._labels, descending=False)
        except TypeError:
            ranks = np.where(self._unified[1].is_null(), -1, np.arange(self._labels.length))
        _, firsts, groups = np.unique(ranks, return_index=True, return_inverse=True)
        return np.asarray(np.where(ranks < 0, -1, firsts[groups]), np.int32)

    def key(self, descending: bool) -> Key:
        """A label may be NaN, which is last both ways. So the labels' ranks have the direction."""
        is_ordered = self.array.type.ordered
        ranks = self._places() if is_ordered else dense_ranks(self._labels, descending)
        (codes,) = self.parts
        buffers = Buffers(Layout.CODES, codes.dtype, codes.chunks, [ranks])
        return Key(buffers, descending and is_ordered, is_first_part=True)

    @property
    def missing(self) -> Array:
        self.check_buffers()
        codes = with_one_dictionary(self.array)[0].cast(pa.int64()).fill_null(-1)
        missing: Array = np.append(self._labels.missing, True)[np.asarray(codes)]
        return missing

    def group_key(self, form: KeyForm) -> Key:
        key = self.key(False)
        ranks = np.where(self._labels.missing, np.int32(-1), key.buffers.texts[0])
        return key._replace(buffers=dataclasses.replace(key.buffers, texts=[ranks]))

    def host_key(self, descending: bool) -> Key:
        return self.key(descending)


def read_column(label: str, array: Any, wrap: Callable[[Any], Any] = as_it_is) -> ArrowColumn:
    """Read a chunked array. `wrap` makes the library's column of a chunked array of that type."""
    kind, types = array.type, pa.types
    if isinstance(kind, pa.BaseExtensionType):
        storage = pa.chunked_array([chunk.storage for chunk in array.chunks], kind.storage_type)
        column = read_column(label, storage, lambda moved: wrap(kind.wrap_array(moved)))
        column.is_storage = True
        return column
    if types.is_dictionary(kind):
        return DictionaryColumn(label, array, wrap)
    if layouts.is_view(kind):
        return StringColumn(label, array, wrap, layout=Layout.VIEWS, dtype=VIEW_DTYPE)
    is_large = types.is_large_string(kind) or types.is_large_binary(kind)
    if is_large or types.is_string(kind) or types.is_binary(kind):
        dtype = np.dtype(np.int64 if is_large else np.int32)
        return StringColumn(label, array, wrap, layout=Layout.OFFSETS, dtype=dtype)
    if types.is_boolean(kind):
        return FlatColumn(label, array, wrap, layout=Layout.BITS, dtype=np.dtype(np.uint8))
    if (item_dtype := _item_dtype(kind)) is not None:
        return FlatColumn(label, array, wrap, layout=Layout.FIXED, dtype=item_dtype)
    return ArrowColumn(label, array, wrap)


def _read_array(label: str, array: Any) -> TableColumn:
    def lone_chunk(moved: Any) -> Any:
        if moved.num_chunks > 1:
            raise OverflowError(
                f"the rows of {label} have over 2 GiB of text, which one array of {array.type} "
                "cannot hold; pass a ChunkedArray or a Table, or cast it to the large type"
            )
        return moved.chunk(0) if moved.num_chunks else array.slice(0, 0)

    return read_column(label, pa.chunked_array([array]), lone_chunk)


class ArrowTable(Table):
    """A Table or a RecordBatch."""

    def __init__(self, table: Any) -> None:
        super().__init__(table.num_rows, table.schema.names)
        self.table, self.index = table, described_index(table)

    def _read(self, label: str, array: Any) -> TableColumn:
        return (read_column if isinstance(self.table, pa.Table) else _read_array)(label, array)

    @functools.cached_property
    def columns(self) -> Sequence[TableColumn]:
        return list(map(self._read, self.labels, self.table.columns))

    @functools.cached_property
    def _with_index(self) -> Any:
        return self.table if self.index is None else self.index.appended_to(self.table)

    @functools.cached_property
    def carried(self) -> Sequence[TableColumn]:
        more = self._with_index.columns[len(self.names) :]
        return [*self.columns, *(self._read("the index", array) for array in more)]

    def keys_beside_columns(self, name: Hashable) -> list[TableColumn]:
        is_index = self.index is not None and name is not None and name == self.index.name
        return [self.carried[-1]] if is_index and not self.has_name(name) else []

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        make, schema = type(self.table).from_arrays, self._with_index.schema
        if not self.carried:  # Only a table that has had a column can have rows with none.
            return make([pa.nulls(length)], [""], metadata=schema.metadata).select([])
        return make(list(map(moved, self.carried)), schema=schema)

    def summary(self, columns: Sequence[NewColumn]) -> Any:
        """Keys keep their fields. What pandas has noted about the old columns is dropped."""
        arrays = [pa.array(data) if isinstance(data, np.ndarray) else data for *_, data in columns]
        own = dict(zip(self.columns, self.table.schema, strict=True))
        fields = [
            own[source] if is_key and source in own else pa.field(name, array.type)
            for (name, source, is_key, _), array in zip(columns, arrays, strict=True)
        ]
        notes = {
            k: note for k, note in (self.table.schema.metadata or {}).items() if k != b"pandas"
        }
        return type(self.table).from_arrays(arrays, schema=pa.schema(fields, notes or None))

    def check_name(self, name: Hashable) -> None:
        check_text_name(name)


def read(a: Any, label: str) -> Table | TableColumn:
    """Another library's stream of structs is a table, and whatever else it exports is a column."""
    if isinstance(a, pa.Table | pa.RecordBatch):
        return ArrowTable(a)
    if isinstance(a, pa.ChunkedArray):
        return read_column(label, a)
    if not hasattr(a, "__arrow_c_stream__"):
        return _read_array(label, a if isinstance(a, pa.Array) else pa.array(a))
    try:
        stream = pa.RecordBatchReader.from_stream(a)
    except pa.ArrowInvalid:
        return read_column(label, pa.chunked_array(a))
    return ArrowTable(stream.read_all())
