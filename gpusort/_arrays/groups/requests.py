"""Requests for the operation "aggregate", which csrc/ops/operations.h describes."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import _native
from ..._core.buffers import Buffers
from ..._core.request import GpuPlan, New, Request, Rows, Target
from ..._core.types import INT64, Array, Dtype, Shape, is_gpu_key
from ..tables.column import Key, Moved
from ..tables.requests import (
    FIRST_DAMAGED,
    MAX_ROWS,
    TOO_LONG,
    check_report,
    room_for,
    rules_and_fields,
)
from .outputs import Kind, Output, OutputOverflowError

_RULE = np.dtype("u8, u8, u8, u8, f8")  # A gs_output.
_NO_COLUMN = 2**64 - 1
_SUMMARY = np.dtype("V32")


def rules_of(outputs: Sequence[Output], columns: Mapping[Any, int]) -> Array:
    """`columns` has the number of the column that holds some values."""
    return np.array([(columns.get(o.values, _NO_COLUMN), *o[:4]) for o in outputs], _RULE)


class Aggregated(NamedTuple):
    firsts: Any  # The position of each group's first row. It may be None if all keys are taken.
    keys: Sequence[Moved | None]  # Those of the first rows, where they were taken.
    outputs: Sequence[Any]  # Each is an array, or a Moved if its rows were taken.


class Aggregation(NamedTuple):
    """Outputs for each group of the rows that have equal keys, in the order of the keys."""

    keys: Sequence[Key]
    outputs: Sequence[Output]
    takes_keys: Sequence[bool]
    wants_firsts: bool = False
    # In place of the outputs. kernels/groups/summaries.h explains them.
    wants_summaries: bool = False
    library: Any = None  # Whose arrays the results are, if they are to stay on the GPU.

    @property
    def _values(self) -> list[Buffers]:
        return list(dict.fromkeys(o.values for o in self.outputs if o.values is not None))

    @property
    def columns(self) -> list[Buffers]:
        return [*(key.buffers for key in self.keys), *self._values]

    @property
    def length(self) -> int:
        return len(self.keys[0].buffers)

    def of(self, columns: Sequence[Buffers]) -> "Aggregation":
        """Return the same outputs, for other columns in the places of these."""
        keys = [key._replace(buffers=own) for key, own in zip(self.keys, columns, strict=False)]
        values: dict[Any, Buffers] = dict(zip(self._values, columns[len(keys) :], strict=True))
        outputs = [output._replace(values=values.get(output.values)) for output in self.outputs]
        return self._replace(keys=keys, outputs=outputs)

    def _new(self, shape: Shape, dtype: Dtype, is_counted: bool = True) -> New:
        if is_gpu_key(dtype) and (self.library or self.wants_summaries):
            dtype = dtype.newbyteorder("=")
        return New(shape, dtype, self.library, counted_axis=0 if is_counted else None)

    def _index_dtype(self) -> Dtype:
        return INT64 if self.library is None else self.library.index_dtype(self.length + 1)

    def _room_for_rows(self, column: Buffers | None) -> Moved:
        if column is None:
            return Moved(None)
        return room_for(column, self.length, column.text_bytes, self._new)

    def _room_for(self, output: Output) -> list[New | None]:
        if output.takes_rows and not self.wants_summaries:
            return [None, *self._room_for_rows(output.values)]
        is_ranks = output.kind == Kind.RANKS
        dtype = output.dtype if output.kind.adds_values or is_ranks else self._index_dtype()
        dtype = _SUMMARY if self.wants_summaries else dtype
        return [self._new((self.length,), dtype, not is_ranks), *Moved(None)]

    def schedule(self) -> list[int]:
        """Return the outputs' numbers, with those that can share some work side by side."""
        places: dict[Any, int] = {values: i for i, values in enumerate(self._values)}
        ranks = [(places.get(o.values, len(places)), o.descending, o.kind) for o in self.outputs]
        return sorted(range(len(ranks)), key=ranks.__getitem__)

    def _request(self) -> Request:
        numbers: dict[Any, int] = {own: i for i, own in enumerate(self._values, len(self.keys))}
        outputs = [self.outputs[number] for number in self.schedule()]
        rooms: list[New | None] = []
        for key, is_taken in zip(self.keys, self.takes_keys, strict=True):
            has_firsts = self.wants_firsts and not rooms
            rooms.append(self._new((self.length,), self._index_dtype()) if has_firsts else None)
            rooms += self._room_for_rows(key.buffers if is_taken else None)
        for output in outputs:
            rooms += self._room_for(output)
        key_rules, fields = rules_and_fields(self.keys)
        rules = rules_of(outputs, numbers)
        options = {"keys": key_rules, "outputs": rules, "wants_summaries": self.wants_summaries}
        results = tuple(room and Rows(room) for room in rooms)
        return Request("aggregate", options, (), results, 0, fields, True, columns=(*self.columns,))

    def plan(self, budget: int) -> GpuPlan:
        return TOO_LONG if self.length > MAX_ROWS else self._request().plan(budget)

    def run(self, target: Target) -> Aggregated:
        if self.length > MAX_ROWS:
            raise _native.AllocationError
        request, schedule = self._request(), self.schedule()
        outcome = target.run(request)
        if (number := outcome.report - FIRST_DAMAGED - len(request.columns)) >= 0:
            raise OutputOverflowError(self.outputs[schedule[number]])
        check_report(outcome.report)
        made = functools.partial(next, iter(outcome.results))
        arrays = [room and made() for room in request.results]
        rows = [Moved(*arrays[i + 1 : i + 4]) for i in range(0, len(arrays), 4)]
        sets = [
            array if moved.values is None else moved
            for array, moved in zip(arrays[::4], rows, strict=True)
        ]
        keys = [
            moved if taken else None for moved, taken in zip(rows, self.takes_keys, strict=False)
        ]
        outputs = dict(zip(schedule, sets[len(keys) :], strict=True))
        return Aggregated(arrays[0], keys, [outputs[number] for number in range(len(outputs))])
