"""Columns of numbers or times.

Their values serve as keys once each null has become a NaN or a NaT, which every sort puts last.
"""

import functools
from typing import Any

import numpy as np

from ..._core.types import FLOAT64, INT64, Array, Dtype
from ..conversions import converted, holds
from .column import Column, Restore, any_or_none, objects_with

_LEAST, _GREATEST = np.iinfo(INT64).min, np.iinfo(INT64).max


def integer_keys(integers: Array, nulls: Array | None) -> Array:
    """Return keys that sort as these 64-bit integers do, with the nulls last.

    If there are nulls, the keys are timedelta64, because NaT sorts last in both directions.
    """
    if nulls is None:
        return integers
    keys = integers.astype(INT64)
    if integers.dtype.kind == "u":
        keys ^= _LEAST
    # The least int64 is NaT, so no value may keep it. That value, and the consecutive values just
    # above it, each move up by one into the first gap.
    lowest = np.unique(keys[keys <= _LEAST + keys.size])
    run_length = np.count_nonzero(lowest == _LEAST + np.arange(len(lowest)))
    keys += keys < _LEAST + int(run_length)
    keys[nulls] = _LEAST
    return keys.view("m8[ns]")


def _float_keys(floats: Array, nulls: Array, descending: bool) -> Array:
    """Return timedelta64 keys that sort as `floats` do, followed by NaN and then by the nulls."""
    is_nan = np.isnan(floats)
    bits = np.where(is_nan, 0, floats).astype(FLOAT64).view(INT64)
    keys = np.where(bits < 0, _LEAST - bits, bits)  # Both zeros give 0.
    keys[is_nan] = _LEAST + 1 if descending else _GREATEST
    keys[nulls] = _LEAST
    return keys.view("m8[ns]")


class Numbers(Column):
    """Numbers with a mask of nulls. NumPy gets them as floats with NaN, and bools as objects."""

    def __init__(self, data: Array, nulls: Array, missing: Any, float_dtype: Dtype) -> None:
        self.data, self._nulls, self.missing, self.shape = data, nulls, missing, data.shape
        self.float_dtype = data.dtype if data.dtype.kind in "fc" else float_dtype

    @property
    def nulls(self) -> Array:
        return self._nulls

    @functools.cached_property
    def floats(self) -> Array:
        floats = self.data.astype(self.float_dtype)
        floats[self.nulls] = np.nan
        return floats

    @functools.cached_property
    def _would_round(self) -> bool:
        return not holds(self.float_dtype, self.data)

    @functools.cached_property
    def has_nan(self) -> bool:
        return self.data.dtype.kind == "f" and bool((np.isnan(self.data) & ~self.nulls).any())

    @property
    def dtype(self) -> Dtype:
        if self._would_round:
            raise TypeError(
                f"a NumPy array cannot hold both nulls and these {self.data.dtype} values, which "
                "float64 would round; drop or fill the nulls, or reorder the column with argsort"
            )
        return np.dtype(object) if self.data.dtype.kind == "b" else self.float_dtype

    def values(self) -> Array:
        if self.dtype.hasobject:
            return objects_with(self.missing, self.data, self.nulls)
        return self.floats

    def plain(self) -> Array | None:
        is_plain = self.data.dtype.kind != "b" and not (self._would_round or self.has_nan)
        return self.floats if is_plain else None

    def keys(self, descending: bool) -> Array:
        if self.has_nan:
            return _float_keys(self.data, self.nulls, descending)
        return self.keys_with_nan()

    def keys_with_nan(self) -> Array:
        return integer_keys(self.data, self.nulls) if self._would_round else self.floats

    def take(self, positions: Array, axis: int | None = None) -> Array:
        if self._would_round and not self.nulls[positions].any():
            return self.data[positions]
        return self.values()[positions]

    def comparable(self) -> Array:
        return self.data

    def for_quantiles(self, omits_nulls: bool, blends: bool) -> tuple[Array, Restore | None]:
        return self.data[~self.nulls] if omits_nulls and self._would_round else self.floats, None


class SelfMarked(Column):
    """Floats or times that need no mask, because NaN or NaT marks each null.

    `box`, if given, converts the data to the objects that `numpy.asarray` gives for the column.
    """

    def __init__(self, data: Array, is_zoned: bool | None, box: Restore | None = None) -> None:
        self.data, self.is_zoned, self.box, self.shape = data, is_zoned, box, data.shape

    @functools.cached_property
    def nulls(self) -> Array | None:
        return any_or_none(np.isnan(self.data))

    def values(self) -> Array:
        return self.box(self.data) if self.box else self.data

    def plain(self) -> Array | None:
        return None if self.box else self.data

    def keys(self, descending: bool) -> Array:
        return self.data

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return self.box(self.data[positions]) if self.box else self.data[positions]

    def comparable(self) -> Array:
        return self.data

    def for_quantiles(self, omits_nulls: bool, blends: bool) -> tuple[Array, Restore | None]:
        return self.data, self.box


class NarrowNumbers(Column):
    """An array of a dtype that the GPU lacks, such as float8, which `wide_dtype` holds exactly."""

    def __init__(self, array: Array, wide_dtype: Dtype) -> None:
        self.array, self.wide_dtype, self.shape = array, wide_dtype, array.shape

    @property
    def nulls(self) -> None:
        return None

    def values(self) -> Array:
        return self.array

    @property
    def dtype(self) -> Dtype:
        return self.array.dtype

    def keys(self, descending: bool) -> Array:
        return self.comparable()

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return np.take_along_axis(self.array, positions, axis)

    def comparable(self) -> Array:
        with np.errstate(invalid="ignore"):  # Converting a signalling NaN would warn.
            return converted(np.asarray(self.array), self.wide_dtype)

    def for_quantiles(self, omits_nulls: bool, blends: bool) -> tuple[Array, Restore | None]:
        return self.comparable(), self._narrowed

    def _narrowed(self, result: Array) -> Array:
        return result.astype(self.dtype) if result.dtype == self.wide_dtype else result
