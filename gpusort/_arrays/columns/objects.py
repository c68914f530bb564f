"""Columns whose values are Python objects in NumPy: strings, decimals, periods and so on.

A GPU cannot compare objects, so the keys of such a column are its ranks, or other integers in the
same order.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.types import FLOAT64, Array, Dtype
from ..numpy_sort import take_along
from .column import Column, Restore, keys_of_codes, objects_with

# Whether NumPy compares StringDType only as far as a NUL character, as old versions do.
STOPS_AT_NUL = bool(np.equal(*np.array([["\0a"], ["\0b"]], np.dtypes.StringDType()))[0])

_STRING_TYPES: dict[type, type] = {str: str, np.str_: str, bytes: bytes, np.bytes_: bytes}


def _is_missing(value: Any) -> bool:
    is_equal = value == value  # For pandas' NA this is NA, and not a bool.
    return value is None or not (is_equal is True or is_equal is np.True_)


def missing_in(objects: Array) -> Array:
    """Return a mask that is true where an object is None, NaN, NaT or NA."""
    return np.fromiter(map(_is_missing, objects.flat), bool, objects.size).reshape(objects.shape)


def nulls_in_strings(strings: Array) -> Array:
    """Return a mask of the nulls of StringDType. A null that stands for a string is that string."""
    if isinstance(getattr(strings.dtype, "na_object", ""), str):
        return np.zeros(strings.shape, bool)
    return np.asarray(np.isnan(strings.astype(np.dtypes.StringDType(na_object=np.nan), copy=False)))


def may_be_strings(objects: Array, nulls: Array | None) -> bool:
    """Return whether the first object that is not null is a string, or all are null."""
    if objects.size == 0:
        return False
    if nulls is None:
        return type(objects.flat[0]) in _STRING_TYPES
    return bool(nulls.all()) or type(objects.flat[nulls.argmin()]) in _STRING_TYPES


def string_type_of(objects: Array, nulls: Array | None) -> type | None:
    """Return str or bytes if all the objects are that. A subclass may have its own order."""
    types = set(map(type, objects.flat if nulls is None else objects[~nulls]))
    first, *others = set(map(_STRING_TYPES.get, types)) or [str]
    return None if others else first


class Ranked(Column):
    """A column whose own library ranks its values and gathers them, each only when needed.

    If `has_codes` is true, `find_keys` returns signed codes with -1 for a null. Otherwise it
    returns keys that suit both directions as they are.
    """

    def __init__(
        self,
        length: int,
        nulls: Array | None,
        find_keys: Callable[[], Array],
        take: Callable[[Array], Array],
        has_codes: bool = True,
        strings: Any = None,
    ) -> None:
        self.shape, self._nulls, self._take, self.strings = (length,), nulls, take, strings
        self._find_keys, self._has_codes = find_keys, has_codes

    @property
    def nulls(self) -> Array | None:
        return self._nulls

    def keys(self, descending: bool) -> Array:
        keys = self._find_keys()
        return keys_of_codes(keys, descending) if self._has_codes else keys

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return self._take(positions)

    @property
    def dtype(self) -> Dtype:
        return np.dtype(object)


class Objects(Column):
    """An array of objects that may have missing values, which would upset the order of the rest."""

    def __init__(self, objects: Array, nulls: Array | None, are_strings: bool = False) -> None:
        self.objects, self._nulls, self.shape = objects, nulls, objects.shape
        self.strings = objects if are_strings or may_be_strings(objects, nulls) else None

    @property
    def nulls(self) -> Array | None:
        return self._nulls

    @functools.cached_property
    def _codes(self) -> Array:
        present = np.ones(self.shape, bool) if self.nulls is None else ~self.nulls
        codes = np.full(self.shape, -1)
        codes[present] = np.unique(self.comparable()[present], return_inverse=True)[1]
        return codes

    def keys(self, descending: bool) -> Array:
        return keys_of_codes(self._codes, descending)

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return take_along(self.objects, positions, axis)

    def values(self) -> Array:
        return self.objects

    @property
    def dtype(self) -> Dtype:
        return self.objects.dtype

    def comparable(self) -> Array:
        return np.asarray(self.objects, object if STOPS_AT_NUL else None)

    def for_quantiles(self, omits_nulls: bool, blends: bool) -> tuple[Array, Restore | None]:
        """Return Python's numbers as float64 if they are blended and need floats.

        They need floats if any of them is one, or if the array has both nulls and several
        dimensions. Other objects follow the rule of `Column.for_quantiles`.
        """
        present = self.objects if self.nulls is None else self.objects[~self.nulls]
        types = set(map(type, present.flat))
        is_plain = all(issubclass(kind, int | float) for kind in types)
        has_floats = any(issubclass(kind, float) for kind in types)
        has_rows_with_nulls = self.nulls is not None and self.objects.ndim > 1
        if not (blends and is_plain and (has_floats or has_rows_with_nulls)):
            return super().for_quantiles(omits_nulls, blends)
        if self.nulls is None:
            return np.asarray(self.objects, FLOAT64), None
        return np.asarray(objects_with(np.nan, self.objects, self.nulls), FLOAT64), None


class WithRanks(Column):
    """Another column, whose ranks have been found. They are signed, with -1 for a null."""

    def __init__(self, column: Column, ranks: Array) -> None:
        self.column, self.ranks, self.shape = column, ranks, column.shape

    @property
    def nulls(self) -> Array | None:
        return self.column.nulls

    def keys(self, descending: bool) -> Array:
        return keys_of_codes(self.ranks, descending)

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return self.column.take(positions, axis)

    def values(self) -> Array:
        return self.column.values()

    @property
    def dtype(self) -> Dtype:
        return self.column.dtype
