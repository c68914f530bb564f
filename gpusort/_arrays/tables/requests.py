"""Requests for the operation "table", which csrc/ops/operations.h describes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ... import _native
from ..._core.buffers import Buffers, Layout, bit_bytes
from ..._core.request import Field, GpuPlan, New, Request, Rows, Target
from ..._core.sizes import UNLIMITED
from ..._core.types import INT64, Array, Dtype, Shape
from ..fields import fields_of
from .column import Key, Moved

# The kernels number the rows of one request in 30 bits.
MAX_ROWS = 1 << 30
MAX_NARROW_OFFSET = 2**31 - 1

# A request reports 1 for a bad index, and this much more than its number for a damaged column.
FIRST_DAMAGED = 2

_BYTE, _RANK = np.dtype(np.uint8), np.dtype(np.int32)
TOO_LONG = GpuPlan("too many rows at once", UNLIMITED, 1)


class DamagedError(ValueError):
    """The offsets, views or codes of these buffers point outside what the buffers have."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column


def check_report(report: int) -> None:
    if report >= FIRST_DAMAGED:
        raise DamagedError(report - FIRST_DAMAGED)


def room_for(
    source: Buffers, count: int, text_bytes: int, make: Callable[[Shape, Dtype], Any] = New
) -> Moved:
    """Return the results for `count` rows of `source`, which have `text_bytes` between offsets."""
    dtype, value_count = source.dtype, count
    if source.layout == Layout.OFFSETS:
        dtype, value_count = INT64 if text_bytes > MAX_NARROW_OFFSET else dtype, count + 1
    elif source.layout == Layout.BITS:
        value_count = bit_bytes(count)
    return Moved(
        make((value_count,), dtype),
        make((bit_bytes(count),), _BYTE) if source.has_validity else None,
        make((text_bytes,), _BYTE) if text_bytes else None,
    )


def _results(positions: Rows | None, rooms: Sequence[Moved | None]) -> tuple[Rows | None, ...]:
    arrays = (a for room in rooms for a in room or Moved(None))
    return positions, *(None if a is None else Rows(a) for a in arrays)


def filled(rooms: Sequence[Moved | None], results: Sequence[Array]) -> list[Moved | None]:
    """Return `rooms` with the last of a request's results in their places."""
    count = sum(a is not None for room in rooms for a in room or ())
    made = iter(results[len(results) - count :])
    return [room and Moved(*[None if a is None else next(made) for a in room]) for room in rooms]


def take_request(columns: Sequence[Buffers], indices: Array, rooms: Sequence[Moved]) -> Request:
    results = _results(None, rooms)
    return Request("table", {}, (Rows(indices),), results, 0, (), True, columns=tuple(columns))


def _by_truth(field: Field) -> Field:
    """The kernels compare a bool by its truth if it is a member of a structure."""
    return field._replace(is_in_structure=True) if field.dtype.kind == "b" else field


def rules_and_fields(keys: Sequence[Key]) -> tuple[Array, tuple[Field, ...]]:
    """Return how a request compares its first columns: its option "keys", and its fields."""
    fields = tuple(
        _by_truth(field) if key.compares_truth else field
        for number, key in enumerate(keys)
        if key.buffers.layout == Layout.FIXED
        for field in fields_of(key.buffers.dtype, number, key.descending)
    )
    return np.array([(key.descending, key.missing_is_null) for key in keys]), fields


class Sorted(NamedTuple):
    positions: Any  # None if they were not wanted.
    columns: Sequence[Moved | None]


class Sorting(NamedTuple):
    """The stable order of some rows by `keys`, which the `others` follow."""

    keys: Sequence[Key]
    others: Sequence[Buffers] = ()
    nulls_first: bool = False
    wants_keys: Sequence[bool] = (False,)
    wants_positions: bool = True
    # For "ranks", each row's dense rank takes the place of the positions. "first" and "last" keep
    # one of the rows that have equal keys, and leave the order as it is.
    goal: Literal["sorted", "ranks", "first", "last"] = "sorted"

    @property
    def columns(self) -> list[Buffers]:
        return [*(key.buffers for key in self.keys), *self.others]

    @property
    def length(self) -> int:
        return len(self.keys[0].buffers)

    def of(self, columns: Sequence[Buffers]) -> "Sorting":
        """Return the same order, for other columns in the places of these."""
        keys = [key._replace(buffers=own) for key, own in zip(self.keys, columns, strict=False)]
        return self._replace(keys=keys, others=columns[len(keys) :])

    def rooms(self, make: Callable[[Shape, Dtype], Any] = New) -> Sorted:
        """Return the results that are wanted."""
        length, wanted = self.length, [*self.wants_keys, *[True] * len(self.others)]
        dtype = _RANK if self.goal == "ranks" else INT64
        if self.goal in ("first", "last"):
            make = functools.partial(New, counted_axis=0)
        return Sorted(
            make((length,), dtype) if self.wants_positions else None,
            [
                room_for(column, length, column.text_bytes, make) if is_wanted else None
                for column, is_wanted in zip(self.columns, wanted, strict=True)
            ],
        )

    def request(self, rooms: Sorted, **options: Any) -> Request:
        options["keys"], fields = rules_and_fields(self.keys)
        options.update(nulls_first=self.nulls_first, goal=self.goal)
        bound = options.get("first_position", 0) + self.length
        positions = None if rooms.positions is None else Rows(rooms.positions, None, bound)
        results = _results(positions, rooms.columns)
        return Request(
            "table", options, (None,), results, 0, fields, True, columns=(*self.columns,)
        )

    def plan(self, budget: int) -> GpuPlan:
        """Return the best plan for all the rows at once within `budget`, or else the smallest."""
        return TOO_LONG if self.length > MAX_ROWS else self.request(self.rooms()).plan(budget)

    def run(self, target: Target) -> Sorted:
        if self.length > MAX_ROWS:
            raise _native.AllocationError
        rooms = self.rooms()
        outcome = target.run(self.request(rooms))
        check_report(outcome.report)
        positions = outcome.results[0] if self.wants_positions else None
        return Sorted(positions, filled(rooms.columns, outcome.results))
