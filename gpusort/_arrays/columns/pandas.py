"""Reads pandas' Series, indexes and extension arrays. Whatever pandas counts as missing is null."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.types import FLOAT64, Array
from .categories import Categories
from .column import Column, any_or_none
from .numbers import Numbers, SelfMarked
from .objects import Objects, Ranked

_NULLABLE_NUMBERS = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def _read_numpy(values: Array) -> Column | Array:
    if values.dtype.kind in "fmM":
        return SelfMarked(values, is_zoned=False)
    nulls = any_or_none(pd.isna(values)) if values.dtype.kind == "O" else None
    return values if nulls is None else Objects(values, nulls)


def _zoned(times: Array, zone: Any) -> SelfMarked:
    """Return a column of the UTC `times`, whose values come back as Timestamps in `zone`."""

    def box(utc: Array) -> Array:
        return np.asarray(pd.DatetimeIndex(utc).tz_localize("UTC").tz_convert(zone), object)

    return SelfMarked(times, True, box)


def _read_arrow(array: Any) -> Column | Array:
    from . import arrow

    chunks = array.__arrow_array__()
    column = arrow.read(chunks, array.dtype.na_value)
    if isinstance(column, SelfMarked) and column.is_zoned is None:
        return _zoned(column.data, chunks.type.tz)
    # pandas gives Arrow's dates to NumPy as objects.
    if isinstance(column, SelfMarked) and np.asarray(array[:0]).dtype.hasobject:
        return SelfMarked(
            column.data, False, lambda days: np.asarray(pd.array(days.astype(object), array.dtype))
        )
    return column


def _read_multi_index(index: Any) -> Array:
    has_nulls = any((codes < 0).any() for codes in index.codes)
    if has_nulls or any(isinstance(level.dtype, pd.CategoricalDtype) for level in index.levels):
        raise TypeError(
            "tuples cannot hold the order of a MultiIndex with nulls or categories; pass its "
            "levels, from get_level_values, to sort_by_key as a tuple of keys"
        )
    return np.asarray(index)


def read(a: Any) -> Column | Array:
    """Return a pandas column as a Column, or as a NumPy array if that conversion loses nothing."""
    if isinstance(a, pd.MultiIndex):
        return _read_multi_index(a)
    array = a.array if isinstance(a, pd.Series | pd.Index) else a
    dtype = array.dtype
    if isinstance(a.dtype, np.dtype) or type(array) is pd.arrays.NumpyExtensionArray:
        return _read_numpy(np.asarray(a))
    if isinstance(dtype, pd.CategoricalDtype):
        return Categories(array.codes, read(array.categories), np.nan)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _zoned(np.asarray(array.tz_convert(None)), dtype.tz)
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _read_arrow(array)

    nulls = any_or_none(np.asarray(array.isna()))
    if isinstance(array, _NULLABLE_NUMBERS):
        data = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return data if nulls is None else Numbers(data, nulls, pd.NA, FLOAT64)
    if isinstance(dtype, pd.SparseDtype):
        if nulls is None or dtype.subtype.kind not in "iu":
            return _read_numpy(np.asarray(array))
        data = np.zeros(len(array), dtype.subtype)
        data[array.sp_index.indices] = array.sp_values
        return Numbers(data, nulls, np.nan, FLOAT64)
    if isinstance(dtype, pd.StringDtype):
        return Objects(np.asarray(array, object), nulls, are_strings=True)

    def take(positions: Array) -> Array:
        return np.asarray(array.take(positions), object)

    if isinstance(dtype, pd.PeriodDtype):
        return Ranked(len(array), nulls, lambda: array.asi8.view("m8[ns]"), take, has_codes=False)
    if not (values := np.asarray(array[:0])).dtype.hasobject:
        return _read_numpy(np.asarray(array, values.dtype))
    return Ranked(len(array), nulls, lambda: pd.factorize(array, sort=True)[0], take)


def columns_of(a: Any) -> list[Any] | None:
    """Return the columns of `a` that need checking, or None if `a` is not a DataFrame.

    The list is empty if all columns have the same numeric NumPy dtype, which converts without loss.
    """
    if not isinstance(a, pd.DataFrame):
        return None
    dtype, *others = set(a.dtypes) or [None]
    is_matrix = not others and isinstance(dtype, np.dtype) and dtype.kind in "biufc"
    return [] if is_matrix else [column for _, column in a.items()]
