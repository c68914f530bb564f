"""Reads a Polars Series with Polars' own methods, because its users need not have pyarrow."""

import functools
import importlib.util
from typing import Any

import numpy as np
import polars as pl

from ..._core.types import FLOAT32, INT64, Array, Dtype
from .categories import Categories
from .column import Column
from .numbers import Numbers, SelfMarked, integer_keys
from .objects import Objects, Ranked


def _codes(indices: Any, bound: int) -> Array:
    """Return `indices`, which are at most `bound`, as signed integers with -1 for a null."""
    return np.asarray(indices.cast(pl.Int16 if bound < 1 << 15 else pl.Int64).fill_null(-1))


def _objects(series: Any) -> Array:
    if series.dtype == pl.Time and (series.dt.nanosecond() % 1000 != 0).any():
        raise TypeError("a NumPy array cannot hold times of day in nanoseconds; cast them to Int64")
    return np.fromiter(series, object, len(series))


def _for_gpu(strings: Any) -> Any:
    """Polars' strings reach a GPU through pyarrow."""
    return strings if importlib.util.find_spec("pyarrow") else None


class _PaddedStrings(Column):
    """Strings that NumPy holds at one width, which is that of the longest."""

    def __init__(self, series: Any) -> None:
        self.series, self.shape, self.strings = series, (len(series),), _for_gpu(series)

    @property
    def nulls(self) -> None:
        return None

    @functools.cached_property
    def dtype(self) -> Dtype:
        return np.dtype((str, self.series.str.len_chars().max() or 1))

    def keys(self, descending: bool) -> Array:
        return _codes(self.series.rank("dense"), len(self.series))

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return np.asarray(self.series.gather(positions)).astype(self.dtype, copy=False)

    def values(self) -> Array:
        return np.asarray(self.series)

    def plain(self) -> Array:
        return self.values()


def _read_objects(series: Any, nulls: Array | None) -> Column:
    def take(positions: Array) -> Array:
        return _objects(series.gather(positions))

    if series.dtype == pl.Null:
        return Ranked(len(series), nulls, lambda: np.full(len(series), -1), take)
    if series.dtype.is_numeric() or series.dtype == pl.Time:
        integers = series.to_physical().cast(pl.Int64, strict=False)
        if integers.null_count() == series.null_count():  # Every value fits in int64.
            keys = integer_keys(np.asarray(integers.fill_null(0), INT64), nulls)
            return Ranked(len(series), nulls, lambda: keys, take, has_codes=False)
    strings = _for_gpu(series) if series.dtype in (pl.String, pl.Binary) else None
    return Ranked(
        len(series), nulls, lambda: _codes(series.rank("dense"), len(series)), take, True, strings
    )


def read(series: Any) -> Column | Array:
    """Return a Series as a Column, or as a NumPy array if that conversion loses nothing."""
    dtype = series.dtype
    if dtype == pl.Enum:
        labels = _objects(dtype.categories)
        return Categories(_codes(series.to_physical(), len(labels)), labels, None)
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return SelfMarked(np.asarray(series), None if getattr(dtype, "time_zone", None) else False)
    if dtype == pl.Array and isinstance(items := read(series.reshape((-1,))), Column):
        return items.values().reshape(-1, *dtype.shape)
    if dtype == pl.List:
        items = read(series.filter(series.list.len() > 0).explode())
        if isinstance(items, Column):
            items.require_values()
    if dtype.is_nested():
        return np.asarray(series)

    nulls = np.asarray(series.is_null()) if series.null_count() else None
    is_wide = dtype.is_decimal() or str(dtype).endswith("128")
    if dtype == pl.Boolean or (dtype.is_numeric() and not is_wide):
        if nulls is None:
            return np.asarray(series)
        data = np.asarray(series.fill_null(strategy="zero"))
        return Numbers(data, nulls, None, np.promote_types(data.dtype, FLOAT32))
    if dtype == pl.Object:
        return Objects(_objects(series), nulls)
    # NumPy's fixed-width strings drop trailing NUL characters.
    if dtype == pl.String and nulls is None and not series.str.ends_with("\0").any():
        return _PaddedStrings(series)
    is_categorical = isinstance(dtype, pl.Categorical)
    return _read_objects(series.cast(pl.String) if is_categorical else series, nulls)


def columns_of(a: Any) -> list[Any] | None:
    """Return the columns of a DataFrame or of a Series of structs, and otherwise None."""
    if isinstance(a, pl.DataFrame):
        return list(a.get_columns())
    return a.struct.unnest().get_columns() if a.dtype == pl.Struct else None
