"""Turns a search among columns, or for their values, into one of plain arrays."""

import datetime
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._arrays.columns.categories import Categories
from .._arrays.columns.column import Column, any_or_none
from .._arrays.columns.numbers import Numbers, SelfMarked
from .._arrays.columns.objects import Objects, Ranked, missing_in
from .._arrays.conversions import from_sequence
from .._arrays.device_view import DeviceView, Operand
from .._core.types import Array

# As searchsorted on the CPU: from an array, queries, a side and a sorter to places.
Search = Callable[[Any, Any, str, Any], Any]


# NumPy reads Python's durations in microseconds.
_LONGEST_DURATION = datetime.timedelta(microseconds=2**63 - 1)


class Compared(NamedTuple):
    """One side of a search, without its nulls."""

    values: Operand
    is_zoned: bool | None


def _as_time(value: Any) -> Any:
    if hasattr(value, "to_numpy"):  # pandas' own keep their nanoseconds, and give UTC.
        return value.to_numpy()
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(value)


def _with_times_read(side: Compared, other: Compared) -> Compared:
    """Beside NumPy's times, Python's become NumPy's too. NumPy would compare them with integers."""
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


def _sorts_its_nulls(a: Operand | Column) -> bool:
    """Whether NaN or NaT has the place of a null in it, so that a search needs no mask."""
    return isinstance(a, SelfMarked) or (not isinstance(a, Column) and a.dtype.kind in "fmM")


def _null_queries(a: Operand | Column, v: Operand | Column) -> Array | None:
    if DeviceView in (type(a), type(v)) or (_sorts_its_nulls(a) and _sorts_its_nulls(v)):
        return None
    if isinstance(v, Column):
        return v.nulls
    if isinstance(v, np.ndarray) and v.dtype.kind == "O":
        return any_or_none(missing_in(v))
    if v.dtype.kind not in "fmM" or not (isinstance(a, Column) or a.dtype.kind == "O"):
        return None
    # Results show nulls as NaN, so NaN finds them, unless the column has NaN of its own.
    return None if isinstance(a, Numbers) and a.has_nan else any_or_none(np.asarray(v != v))


def _queries(v: Operand | Column, nulls: Array | None) -> Compared:
    values = v.comparable() if isinstance(v, Column) else v
    if nulls is not None and not isinstance(values, DeviceView):
        values = values[~nulls]
        if values.dtype.kind == "O" and not isinstance(v, Column):  # As in [5, None].
            inferred = from_sequence(values.tolist())
            values = inferred if inferred.shape == values.shape else values
    return Compared(values, v.is_zoned if isinstance(v, Column) else False)


def _codes_for(a: Categories, v: Any, nulls: Array | None, side: str, search: Search) -> Array:
    """Queries in terms of the codes. Where categories ascend, any value has a place among them."""
    labels, picks = a.labels, None
    if isinstance(v, Categories):
        v, picks = v.labels, v.codes if nulls is None else v.codes[~nulls]
    elif nulls is not None:
        v = v.take(np.flatnonzero(~nulls)) if isinstance(v, Column) else _queries(v, nulls).values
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
    return order.take(left)


class ColumnSearch:
    """`keys`, `queries` and `sorter` are the plain search, whose places `finish` completes."""

    def __init__(
        self, a: Operand | Column, v: Operand | Column, side: str, sorter: Any, search: Search
    ) -> None:
        if isinstance(v, Objects):  # Among queries, more kinds of object are null.
            v = v.values()
        elif isinstance(a, DeviceView) and isinstance(v, Numbers | Categories | Ranked):
            v = v.values()  # Places on the GPU cannot be completed here, so nulls go as NaN.
        has_object_queries = isinstance(v, Ranked) or (
            isinstance(v, np.ndarray) and v.dtype.kind == "O"
        )
        if has_object_queries and isinstance(a, np.ndarray) and a.dtype.kind in "fmM":
            a = SelfMarked(a, False)  # As objects, its NaNs would upset the search.
        self.null_queries = _null_queries(a, v)
        if isinstance(a, Categories) and not isinstance(v, DeviceView):
            keys = Compared(a.codes, False)
            queries = Compared(_codes_for(a, v, self.null_queries, side, search), False)
        else:
            keys, queries = _queries(_by_value(a), None), _queries(v, self.null_queries)

        self.length = present_count = a.shape[0]
        needs_mask = (
            has_object_queries or self.null_queries is not None or not isinstance(a, SelfMarked)
        )
        if needs_mask and isinstance(a, Column) and a.nulls is not None:  # They are last.
            present_count -= int(np.count_nonzero(a.nulls))
            ordered: Any = keys.values if sorter is None else _reordered(keys.values, sorter)
            keys, sorter = keys._replace(values=ordered[:present_count]), None
        self.null_place = present_count if side == "left" else self.length

        keys, queries = _with_times_read(keys, queries), _with_times_read(queries, keys)
        are_times = keys.values.dtype.kind == queries.values.dtype.kind == "M"
        if are_times and {keys.is_zoned, queries.is_zoned} == {True, False}:
            raise TypeError("times with a zone cannot be compared with times that have none")
        self.keys, self.queries, self.sorter = keys.values, queries.values, sorter
        if self.null_queries is not None and self.null_queries.all():
            self.queries = np.empty(0, self.keys.dtype)

    def finish(self, places: Any) -> Any:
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
