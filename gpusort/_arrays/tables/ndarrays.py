"""Columns that are NumPy arrays, by themselves or inside a pandas array."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import _native
from ..._core.buffers import Buffers, Chunk, Layout, buffers_of, validity_of
from ..._core.types import INT64, USER_DEFINED, Array, Dtype, is_real, numpy_dtype
from ..columns.objects import missing_in, nulls_in_strings
from ..conversions import converted, wide_dtype, widened
from .column import Key, Moved, TableColumn, as_it_is, key_of_ranks

# A guess at the bytes that a short string holds outside its array.
_STRING_BYTES = 16


class NumpyColumn(TableColumn):
    """Items of one width. `wrap` makes the library's column of them, and of `mask` if there is one.

    NaT is always null. NaN is null only if `nan_is_null`.
    """

    def __init__(
        self,
        label: str,
        values: Array,
        wrap: Callable[..., Any] = as_it_is,
        mask: Array | None = None,
        nan_is_null: bool = False,
    ) -> None:
        super().__init__(label, len(values))
        self.values, self.wrap, self.mask, self.nan_is_null = values, wrap, mask, nan_is_null
        self.arrays = [values] if mask is None else [values, mask]

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for a in self.arrays)

    @functools.cached_property
    def parts(self) -> Sequence[Buffers]:
        dtype = self.values.dtype
        return [] if dtype.hasobject or dtype.itemsize == 0 else list(map(buffers_of, self.arrays))

    def rebuilt(self, moved: Sequence[Moved], length: int) -> Any:
        return self.wrap(*(part.values for part in moved))

    def take(self, positions: Array) -> Any:
        return self.wrap(*(a[positions] for a in self.arrays))

    def check_key(self) -> None:
        dtype = numpy_dtype(self.values.dtype)
        is_foreign = dtype.isbuiltin == USER_DEFINED and wide_dtype(dtype) is None
        if is_foreign or (dtype.kind == "V" and dtype.names is not None):
            raise self.refuse_as_key(dtype)

    def key(self, descending: bool) -> Key:
        values, nulls = self.values, self.mask
        if (dtype := wide_dtype(values.dtype)) is not None:
            with np.errstate(invalid="ignore"):  # Converting a signalling NaN would warn.
                values = converted(values, dtype)
        elif values.itemsize == 0:
            values = np.broadcast_to(False, self.length)
        kind = values.dtype.kind
        if kind == "c" and self.nan_is_null:
            nulls = np.isnan(values)
        missing_is_null = kind in "mM" or (kind == "f" and self.nan_is_null)
        # The GPU erases what lies under a key's nulls, and a mask must not lose that.
        is_first_part = values is self.values and nulls is None
        return Key(buffers_of(values, nulls), descending, missing_is_null, is_first_part)

    @property
    def key_dtype(self) -> Dtype | None:
        dtype = self.values.dtype
        return None if dtype.hasobject else wide_dtype(dtype) or dtype

    def host_key(self, descending: bool) -> Key:
        return self.key(descending)

    @property
    def missing(self) -> Array:
        can_be_nan = (wide_dtype(self.values.dtype) or self.values.dtype).kind in "fcmM"
        with np.errstate(invalid="ignore"):
            missing: Array = (
                np.isnan(widened(self.values)) if can_be_nan else np.zeros(self.length, bool)
            )
        return missing if self.mask is None else missing | self.mask

    @property
    def number_dtype(self) -> Dtype | None:
        dtype = self.key_dtype
        return dtype if dtype is not None and is_real(dtype) else None


def _packed_objects(strings: Array, nulls: Array, string_type: type | None) -> tuple[Array, Array]:
    present = strings[~nulls].tolist()
    if string_type is str:  # Surrogates too then keep their places among the code points.
        present = [string.encode(errors="surrogatepass") for string in present]
    offsets = np.zeros(len(strings) + 1, INT64)
    offsets[1:][~nulls] = np.fromiter(map(len, present), INT64, len(present))
    return offsets.cumsum(), np.frombuffer(b"".join(present), np.uint8)


class ReferenceColumn(NumpyColumn):
    """Objects or StringDType, which NumPy moves. Strings are packed on the host to be compared."""

    @property
    def nbytes(self) -> int:
        return self.length * (self.values.itemsize + _STRING_BYTES)

    @functools.cached_property
    def _nulls(self) -> Array:
        values = self.values
        nulls = np.zeros(self.length, bool) if self.mask is None else self.mask.copy()
        if values.dtype.kind == "T":
            return nulls | nulls_in_strings(values)
        if others := self._types - {str, bytes}:
            suspects = np.fromiter((type(x) in others for x in values), bool, self.length)
            nulls[suspects] |= missing_in(values[suspects])
        return nulls

    @functools.cached_property
    def _types(self) -> set[type]:
        return set(map(type, self.values))

    @functools.cached_property
    def string_type(self) -> type[str] | type[bytes] | None:
        if self.values.dtype.kind == "T":
            return str
        types = set(map(type, self.values[~self._nulls])) if self._nulls.any() else self._types
        return next(
            (kind for kind in (str, bytes) if all(issubclass(t, kind) for t in types)), None
        )

    def check_key(self) -> None:
        if self.string_type is None:
            raise TypeError(
                f"{self.label} holds objects that are not all str or all bytes, so it cannot be a "
                "key; convert it to another dtype, or name other columns in `by`"
            )

    @functools.cached_property
    def with_offsets(self) -> Buffers:
        if self.values.dtype.kind == "T":
            offsets, text, nulls = _native.pack_strings(self.values)
            nulls = nulls if self.mask is None else nulls | self.mask
        else:
            nulls = self._nulls
            offsets, text = _packed_objects(self.values, nulls, self.string_type)
        chunk = Chunk(self.length, 0, validity_of(nulls), offsets, 0, 1)
        return Buffers(Layout.OFFSETS, INT64, [chunk], [text])

    @property
    def missing(self) -> Array:
        return self._nulls

    def check_group_key(self, needs_order: bool) -> None:
        if self.string_type is not None:
            return
        try:
            (sorted if needs_order else list)(self._distinct)
        except TypeError as error:
            raise TypeError(f"the objects of {self.label} cannot be compared: {error}") from None

    def key(self, descending: bool) -> Key:
        if self.string_type is None:
            return self.host_key(descending)
        return Key(self.with_offsets, descending)

    @functools.cached_property
    def _distinct(self) -> list[Any]:
        """The values that are not null, once each. They are in order if they have one."""
        distinct = list(dict.fromkeys(self.values[~self._nulls].tolist()))
        with contextlib.suppress(TypeError):
            distinct.sort()
        return distinct

    def host_key(self, descending: bool) -> Key:
        """Python compares the strings, since an old NumPy stops at a NUL in StringDType."""
        ranks = {value: rank for rank, value in enumerate(self._distinct)}
        present, codes = self.values[~self._nulls].tolist(), np.full(self.length, -1)
        codes[~self._nulls] = np.fromiter(map(ranks.__getitem__, present), INT64, len(present))
        return key_of_ranks(codes, np.arange(len(ranks)), descending)


class CodesColumn(NumpyColumn):
    """Signed codes, with -1 for a null, for categories that are in the order of their codes."""

    def __init__(self, label: str, codes: Array, wrap: Callable[..., Any], count: int) -> None:
        super().__init__(label, codes, wrap)
        self.count = count

    def key(self, descending: bool) -> Key:
        key = key_of_ranks(self.values, np.arange(self.count), descending)
        return key._replace(is_first_part=True)

    @property
    def missing(self) -> Array:
        return self.values < 0

    @property
    def number_dtype(self) -> None:
        return None


def numpy_column(label: str, values: Array, *arguments: Any, **options: Any) -> NumpyColumn:
    kind = ReferenceColumn if values.dtype.kind in "OT" else NumpyColumn
    return kind(label, values, *arguments, **options)


class SubclassColumn(TableColumn):
    """A subclass of ndarray, which alone knows what it must keep when its items move."""

    def __init__(self, label: str, a: Array) -> None:
        super().__init__(label, len(a))
        self.array = a

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def take(self, positions: Array) -> Any:
        return self.array[positions]

    @functools.cached_property
    def stand_in(self) -> TableColumn:
        return numpy_column(self.label, np.asarray(self.array))

    @property
    def key_dtype(self) -> Dtype | None:
        return self.stand_in.key_dtype

    @property
    def number_dtype(self) -> Dtype | None:
        return self.stand_in.number_dtype
