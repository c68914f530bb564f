"""Reduces a `searchsorted` that involves columns to a search of plain arrays.

The nulls are removed from both sides, categories become codes, and Python's times become NumPy's.
The null queries get their places afterwards. As in `searchsorted`, `a` is the sorted array and `v`
has the queries.
"""

import datetime
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._arrays.columns.categories import Categories
from .._arrays.columns.column import Column, any_or_none
from .._arrays.columns.numbers import Numbers, SelfMarked
from .._arrays.columns.objects import Objects, Ranked, missing_in
from .._arrays.conversions import from_sequence
from .._arrays.device_view import DeviceView
from .._core.request import Operand
from .._core.types import Array

# A search on the CPU. It takes an array, the queries, a side and a sorter, and returns the places.
Search = Callable[[Any, Any, str, Any], Any]


# NumPy converts a Python timedelta to int64 microseconds, so a longer one would overflow.
_LONGEST_DURATION = datetime.timedelta(microseconds=2**63 - 1)


class Compared(NamedTuple):
    """One side of a search, without its nulls."""

    values: Operand
    is_zoned: bool | None


def _as_time(value: Any) -> Any:
    if hasattr(value, "to_numpy"):  # This keeps the nanoseconds of a pandas time, and gives UTC.
        return value.to_numpy()
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(value)


def _with_times_read(side: Compared, other: Compared) -> Compared:
    """Return `side` with Python's times converted to NumPy's, if `other` has NumPy's times.

    NumPy would otherwise turn its own times into integers, and compare the objects with those.
    """
    objects = side.values
    if isinstance(objects, DeviceView) or objects.dtype.kind != "O" or objects.size == 0:
        return side
    time_type = {"M": datetime.date, "m": datetime.timedelta}.get(other.values.dtype.kind)
    if time_type is None or not all(isinstance(value, time_type) for value in objects.flat):
        return side
    if time_type is datetime.timedelta and max(map(abs, objects.flat)) > _LONGEST_DURATION:
        return side
    zones = {getattr(value, "tzinfo", None) is not None for value in objects.flat}
    if len(zones) > 1:
        raise TypeError("some of these times have a zone and some have none; give all of them one")
    times = from_sequence(list(map(_as_time, objects.flat)))
    return Compared(times.reshape(objects.shape), zones.pop())


def in_common_terms(a: Compared, b: Compared) -> tuple[Operand, Operand]:
    """Return the values of both sides. Raises TypeError if only one has times with a zone."""
    a, b = _with_times_read(a, b), _with_times_read(b, a)
    are_times = a.values.dtype.kind == b.values.dtype.kind == "M"
    if are_times and {a.is_zoned, b.is_zoned} == {True, False}:
        raise TypeError("times with a zone cannot be compared with times that have none")
    return a.values, b.values


def _sorts_its_nulls(a: Operand | Column) -> bool:
    """Return whether NaN or NaT stands for a null in `a`, so that a search needs no mask."""
    return isinstance(a, SelfMarked) or (not isinstance(a, Column) and a.dtype.kind in "fmM")


def _null_queries(a: Operand | Column, v: Operand | Column) -> Array | None:
    """Return a mask of the null queries that must be kept out of the search, or None."""
    if DeviceView in (type(a), type(v)) or (_sorts_its_nulls(a) and _sorts_its_nulls(v)):
        return None
    if isinstance(v, Column):
        return v.nulls
    if isinstance(v, np.ndarray) and v.dtype.kind == "O":
        return any_or_none(missing_in(v))
    if v.dtype.kind not in "fmM" or not (isinstance(a, Column) or a.dtype.kind == "O"):
        return None
    # Results show nulls as NaN, so a NaN query finds the nulls, unless the column has real NaNs.
    return None if isinstance(a, Numbers) and a.has_nan else any_or_none(np.asarray(v != v))


def without_nulls(v: Operand | Column, nulls: Array | None) -> Compared:
    """Return the comparable values of `v`, without those that `nulls` marks."""
    values = v.comparable() if isinstance(v, Column) else v
    if nulls is not None and not isinstance(values, DeviceView):
        values = values[~nulls]
        # A list such as [5, None] was of objects only because of its nulls.
        if values.dtype.kind == "O" and not isinstance(v, Column):
            inferred = from_sequence(values.tolist())
            values = inferred if inferred.shape == values.shape else values
    return Compared(values, v.is_zoned if isinstance(v, Column) else False)


def _codes_for(a: Categories, v: Any, nulls: Array | None, side: str, search: Search) -> Array:
    """Return the queries as codes of `a`.

    If the categories ascend, any value has a place among them. Otherwise each query must be a
    category.
    """
    labels, picks = a.labels, None
    if isinstance(v, Categories):
        v, picks = v.labels, v.codes if nulls is None else v.codes[~nulls]
    elif nulls is not None:
        v = (
            v.take(np.flatnonzero(~nulls))
            if isinstance(v, Column)
            else without_nulls(v, nulls).values
        )
    values = labels.comparable() if isinstance(labels, Column) else labels
    order = values.argsort(stable=True)
    left, right = (np.asarray(search(labels, v, end, order)) for end in ("left", "right"))
    if picks is not None:
        left, right = left[picks], right[picks]
    if (order[1:] > order[:-1]).all():
        return left if side == "left" else right - 1
    if (left == right).any():
        raise TypeError(
            "v has a value that is not among the categories of a, so it has no place in their order"
        )
    places: Array = order.take(left)
    return places


class ColumnSearch:
    """A search that involves columns, reduced to the plain `keys`, `queries` and `sorter`.

    The caller searches those, and passes the places that it finds to `finish`.
    """

    def __init__(
        self, a: Operand | Column, v: Operand | Column, side: str, sorter: Any, search: Search
    ) -> None:
        if isinstance(v, Objects):  # As plain objects, queries that are None also count as null.
            v = np.asarray(v.values(), object)
        elif isinstance(a, DeviceView) and isinstance(v, Numbers | Categories | Ranked):
            # `finish` cannot edit a result on the GPU, so the nulls go there as NaN.
            v = v.values()
        has_object_queries = isinstance(v, Ranked) or (
            isinstance(v, np.ndarray) and v.dtype.kind == "O"
        )
        if has_object_queries and isinstance(a, np.ndarray) and a.dtype.kind in "fmM":
            a = SelfMarked(a, False)  # Compared as objects, the NaNs of `a` would upset the search.
        self.null_queries = _null_queries(a, v)
        if isinstance(a, Categories) and not isinstance(v, DeviceView):
            keys = Compared(a.codes, False)
            queries = Compared(_codes_for(a, v, self.null_queries, side, search), False)
        else:
            keys, queries = without_nulls(_by_value(a), None), without_nulls(v, self.null_queries)

        self.length = present_count = a.shape[0]
        needs_mask = (
            has_object_queries or self.null_queries is not None or not isinstance(a, SelfMarked)
        )
        if needs_mask and isinstance(a, Column) and a.nulls is not None:  # The nulls are last.
            present_count -= int(np.count_nonzero(a.nulls))
            ordered: Any = keys.values if sorter is None else _reordered(keys.values, sorter)
            keys, sorter = keys._replace(values=ordered[:present_count]), None
        self.null_place = present_count if side == "left" else self.length

        (self.keys, self.queries), self.sorter = in_common_terms(keys, queries), sorter
        if self.null_queries is not None and self.null_queries.all():
            self.queries = np.empty(0, self.keys.dtype)

    def finish(self, places: Any) -> Any:
        """Return the places of all queries, given the `places` of those that are not null."""
        if self.null_queries is None:
            return places
        all_places = np.full(self.null_queries.shape, self.null_place, np.intp)
        all_places[~self.null_queries] = places
        return all_places[()]


def _by_value(a: Operand | Column) -> Operand | Column:
    if isinstance(a, Categories) and not a.has_ascending_numbers():
        raise TypeError("categories cannot be searched for a device array; use gpusort.to_host")
    return a


def _reordered(keys: Any, sorter: Array) -> Any:
    if sorter.size and not 0 <= sorter.min() <= sorter.max() < len(keys):
        raise ValueError(f"sorter has an index that is out of range for {len(keys)} elements")
    return keys[sorter]
