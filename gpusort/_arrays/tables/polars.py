"""Polars' frames and Series, whose buffers go to and from pyarrow with no copy."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ..._core.types import Array
from . import arrow
from .column import TableColumn
from .table import LoneColumn, NewColumn, Table, check_text_name

_TIMES = (pl.Date, pl.Datetime, pl.Duration, pl.Time)


def _is_wide_integer(dtype: Any) -> bool:
    return bool(dtype.is_integer() and str(dtype).endswith("128"))


class _OtherColumn(TableColumn):
    """A Series that only Polars can move, because its type would not come back from Arrow."""

    def __init__(self, label: str, series: Any) -> None:
        super().__init__(label, len(series))
        self.series = series

    @property
    def nbytes(self) -> int:
        return int(self.series.estimated_size())

    def take(self, positions: Array) -> Any:
        return self.series.gather(positions)

    @property
    def missing(self) -> Array:
        return np.asarray(self.series.is_null())

    @functools.cached_property
    def stand_in(self) -> TableColumn:
        series = self.series
        if series.dtype == pl.Enum:
            series = series.to_physical()
        elif _is_wide_integer(series.dtype):
            series = series.rank("dense")
        elif not isinstance(series.dtype, pl.Categorical | pl.Null):
            raise self.refuse_as_key(series.dtype)
        return arrow.read_column(self.label, pa.chunked_array(series))


def _read_series(label: str, series: Any) -> TableColumn:
    dtype = series.dtype
    is_number = dtype.is_numeric() and not _is_wide_integer(dtype)
    if not (is_number or dtype in (pl.Boolean, pl.String, pl.Binary, *_TIMES)):
        return _OtherColumn(label, series)

    def wrap(moved: Any) -> Any:
        return pl.Series(series.name, moved.chunk(0)) if len(moved) else series.clear()

    column = arrow.read_column(label, pa.chunked_array(series), wrap)
    as_arrow = column.wrap_computed
    column.wrap_computed = lambda values: pl.Series(series.name, as_arrow(values))
    return column


def _named(column: NewColumn) -> Any:
    return pl.Series(str(column.name), column.data)


class _Series(LoneColumn):
    def summary(self, columns: Sequence[NewColumn]) -> Any:
        return pl.DataFrame(list(map(_named, columns)))

    def lone_summary(self, column: NewColumn) -> Any:
        return _named(column)


class _Frame(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame.height, frame.columns)
        self.frame = frame

    @functools.cached_property
    def columns(self) -> Sequence[TableColumn]:
        return list(map(_read_series, self.labels, self.frame.get_columns()))

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        return pl.DataFrame(dict(zip(self.names, map(moved, self.columns), strict=True)))

    def take(self, positions: Array) -> Any:
        return self.frame[positions] if len(positions) else self.frame.clear()

    def summary(self, columns: Sequence[NewColumn]) -> Any:
        return pl.DataFrame(list(map(_named, columns)))

    def check_name(self, name: Hashable) -> None:
        check_text_name(name)


def read(a: Any, label: str) -> Table:
    return _Frame(a) if isinstance(a, pl.DataFrame) else _Series(_read_series(label, a), a.name)
