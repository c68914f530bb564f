"""isin for strings of any length, which the GPU looks up in a hash table."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._arrays.columns.column import Column
from .._arrays.tables.column import Key, TableColumn
from .._arrays.tables.requests import MAX_ROWS, TOO_LONG, Sorting, check_report
from .._core import bars, costs
from .._core.buffers import Buffers
from .._core.operation import Operation
from .._core.request import GpuPlan, New, Request, Rows, Target
from .._core.types import Array
from .column_search import without_nulls
from .strings import flat_column, unlike_strings
from .tables.operation import naming_damage


class _Matching(NamedTuple):
    """A request for the operation "match". It is cut into pieces along its elements."""

    tests: Buffers
    elements: Buffers
    inverts: bool = False

    @property
    def columns(self) -> list[Buffers]:
        return [self.elements]

    @property
    def length(self) -> int:
        return len(self.elements)

    def of(self, columns: Sequence[Buffers]) -> "_Matching":
        return self._replace(elements=columns[0])

    def _is_too_long(self) -> bool:
        return max(len(self.tests), self.length) > MAX_ROWS

    def _request(self) -> Request:
        results = (Rows(New((self.length,), np.dtype(bool))),)
        return Request(
            "match", {"inverts": self.inverts}, (), results, 0, (), True, columns=self[:2]
        )

    def plan(self, budget: int) -> GpuPlan:
        return TOO_LONG if self._is_too_long() else self._request().plan(budget)

    def run(self, target: Target) -> Array:
        if self._is_too_long():
            raise _native.AllocationError
        outcome = target.run(self._request())
        check_report(outcome.report)
        return outcome.results[0]  # type: ignore[no-any-return]


class StringsIn(Operation):
    """`build` makes the operation that compares any objects, which the CPU may have to use."""

    function = "isin"
    least_gpu_size = 2048

    def __init__(
        self, tests: Any, elements: Any, inverts: bool, build: Callable[[], Operation]
    ) -> None:
        self.tests, self.elements, self.inverts, self.build = tests, elements, inverts, build
        self.size = max(math.prod(tests.shape), math.prod(elements.shape))

    @functools.cached_property
    def _columns(self) -> list[TableColumn]:
        return [flat_column(self.tests), flat_column(self.elements)]

    def _is_in_arrow(self) -> bool:
        return isinstance(self.elements, Column) and not isinstance(
            self.elements.strings, np.ndarray
        )

    def cost(self) -> costs.Cost:
        counts = (math.prod(a.shape) for a in (self.tests, self.elements))
        return costs.of_string_matches(*counts, is_packed=self._is_in_arrow())

    def gpu_obstacle(self) -> str | None:
        return unlike_strings(self.tests, self._columns[1])

    def _whole(self) -> _Matching:
        tests, elements = (column.key(False).buffers for column in self._columns)
        return _Matching(tests, elements, self.inverts)

    def plan_gpu(self, budget: int) -> GpuPlan:
        with naming_damage(self._columns):
            return self._whole().plan(budget)

    def run_gpu(self, target: Target) -> Any:
        with naming_damage(self._columns):
            return self._whole().run(target).reshape(self.elements.shape)

    @functools.cached_property
    def _compact_keys(self) -> list[Key]:
        return [column.compact_key(False) for column in self._columns]

    def plan_pieces(self, budget: int) -> GpuPlan:
        from .._external.tables import plan_in_pieces

        return plan_in_pieces(Sorting(self._compact_keys), budget, "hash table")

    def run_pieces(self, target: Target) -> Any:
        """All the elements pass by each piece of the tests, which a sort's plan leaves room for."""
        from .._external.cutter import Cutter

        tests, elements = self._compact_keys
        length = len(elements.buffers)
        found, done, total = np.zeros(length, bool), 0, len(tests.buffers) * length
        with naming_damage(self._columns):
            for some in Cutter(target.budget // 2).stretches(Sorting([tests])):
                first = 0
                for piece in Cutter(target.budget).stretches(
                    _Matching(some.columns[0], elements.buffers)
                ):
                    end, share = first + piece.length, some.length * piece.length
                    with bars.part(done, done + share, total):
                        found[first:end] |= piece.run(target)
                    first, done = end, done + share
        return np.logical_xor(found, self.inverts, out=found).reshape(self.elements.shape)

    def run_cpu(self) -> Any:
        if not self._is_in_arrow() or self.gpu_obstacle():
            operation = self.build()
            return operation.delivered(operation.run_cpu())
        from .._arrays.tables.arrow import strings_among

        nulls = self.tests.nulls if isinstance(self.tests, Column) else None
        tests: Any = without_nulls(self.tests, nulls).values
        return strings_among(self._columns[1], tests.ravel().tolist()) != self.inverts
