"""Strings of any length, in the functions on arrays.

The GPU first ranks the strings. A function's own operation then runs on the ranks, as it does for
any other column. On the CPU, the strings' own library ranks them, or NumPy compares them.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from .._arrays.columns.column import Column
from .._arrays.columns.objects import Objects, WithRanks, may_be_strings, string_type_of
from .._arrays.tables.column import Key, TableColumn
from .._arrays.tables.reading import read_table
from .._arrays.tables.requests import Sorting
from .._core import bars, costs
from .._core.buffers import joined_strings
from .._core.operation import Operation
from .._core.request import NOTHING_TO_DO, GpuPlan, Target
from .._core.sizes import UNLIMITED
from .._core.types import Array
from .tables.operation import naming_damage

_Build: TypeAlias = Callable[..., Operation]


def has_strings(a: object) -> bool:
    """Whether an operand, once read, is strings that a GPU can rank. Objects only seem to be."""
    if isinstance(a, Column):
        return a.strings is not None and 0 not in a.shape
    if type(a) is not np.ndarray or a.size == 0:
        return False
    return a.dtype.kind == "T" or (a.dtype.kind == "O" and may_be_strings(a, None))


def _string_type(a: Column | Array) -> type | None:
    """Return str or bytes, or None if `a` has other objects too. That takes a look at them all."""
    strings, nulls = (a.strings, a.nulls) if isinstance(a, Column) else (a, None)
    if not isinstance(strings, np.ndarray):
        return flat_column(a).string_type
    if strings.dtype.kind == "O":
        return string_type_of(strings, nulls)
    return bytes if strings.dtype.kind == "S" else str


def flat_column(a: Column | Array) -> TableColumn:
    strings = a.strings if isinstance(a, Column) else a
    if isinstance(strings, np.ndarray):
        strings = np.asarray(strings, object if strings.dtype.kind in "SU" else None).reshape(-1)
    return read_table(strings).columns[0]


def unlike_strings(a: Any, queries: TableColumn) -> str | None:
    """Return why the GPU cannot look for the queries in `a`. Only their None is a null."""
    string_type = _string_type(a)
    if string_type is None or string_type is not queries.string_type:
        return "the GPU can compare str only with str, and bytes only with bytes"
    return None


class _OnStrings(Operation):
    """`build` makes the function's operation, given `operands` or the same with ranks.

    A subclass says what the GPU sorts, and what becomes of that.
    """

    least_gpu_size = 2048

    def __init__(self, build: _Build, operands: Sequence[Any]) -> None:
        self.build, self.operands = build, operands
        self.ranked = self._choose_ranked()
        # It checks the arguments and plans, both of which any ranks can serve for.
        zeros = [np.broadcast_to(np.int32(0), operands[i].shape) for i in self.ranked]
        self.model = self._built(zeros)
        for name in ("function", "size", "is_trivial", "host_out", "home", "library", "neighbour"):
            setattr(self, name, getattr(self.model, name))
        if self.home is not None and (obstacle := self.gpu_obstacle()):
            raise TypeError(f"{obstacle}, but an operand is on cuda:{self.home}")

    def _choose_ranked(self) -> list[int]:
        return [i for i, a in enumerate(self.operands) if has_strings(a)]

    def _built(self, ranks: Sequence[Array]) -> Operation:
        operands = list(self.operands)
        for i, own in zip(self.ranked, ranks, strict=True):
            a = operands[i]
            operands[i] = WithRanks(a if isinstance(a, Column) else Objects(a, None), own)
        return self.build(*operands)

    def _ranks_from(self, found: list[Array]) -> list[Array]:
        """Return each operand's ranks in its own shape, with -1 for a null."""
        ranks = []
        for i, flat in zip(self.ranked, found, strict=True):
            a = self.operands[i]
            ranks.append(flat.reshape(a.shape))
            if isinstance(a, Column) and a.nulls is not None:
                np.copyto(ranks[-1], -1, where=a.nulls)
        return ranks

    @functools.cached_property
    def _columns(self) -> list[TableColumn]:
        return [flat_column(self.operands[i]) for i in self.ranked]

    def _comparisons(self, count: int) -> float:
        return count * math.log2(self.size)

    def cost(self) -> costs.Cost:
        count = sum(math.prod(self.operands[i].shape) for i in self.ranked)
        return costs.of_strings(count, self._comparisons(count))

    def gpu_obstacle(self) -> str | None:
        if not all(_string_type(self.operands[i]) for i in self.ranked):
            return "the GPU cannot sort keys of dtype object, unless all are str or all are bytes"
        return self.model.gpu_obstacle()

    def _sortings(self, is_for_pieces: bool) -> list[Sorting]:
        keys = (c.compact_key(False) if is_for_pieces else c.key(False) for c in self._columns)
        return [Sorting([key], goal="ranks") for key in keys]

    def _last_plan(self, budget: int, may_go_in_pieces: bool) -> GpuPlan:
        plan = self.model.plan_gpu(budget)
        if may_go_in_pieces and plan.device_bytes > budget:
            return self.model.plan_pieces(budget) or plan
        return plan

    def _finish(self, found: list[Array], target: Target) -> Any:
        operation = self._built(self._ranks_from(found))
        operation.gpu = self.gpu
        try:
            result = operation.run_gpu(target)
        except _native.AllocationError:
            if target.budget == UNLIMITED or operation.plan_pieces(target.budget) is None:
                raise
            result = operation.run_pieces(target)
        return operation.delivered(result)

    def _plan(self, plans: list[GpuPlan], budget: int, may_go_in_pieces: bool) -> GpuPlan:
        self.model.gpu = self.gpu
        last = self._last_plan(budget, may_go_in_pieces)
        return plans[0]._replace(device_bytes=max(plan.device_bytes for plan in (*plans, last)))

    def plan_gpu(self, budget: int) -> GpuPlan:
        with naming_damage(self._columns):
            plans = [sorting.plan(budget) for sorting in self._sortings(False)]
        return self._plan(plans, budget, False)

    def plan_pieces(self, budget: int) -> GpuPlan:
        from .._external.tables import plan_in_pieces

        return self._plan([plan_in_pieces(s, budget) for s in self._sortings(True)], budget, True)

    def _run(self, target: Target, is_in_pieces: bool) -> Any:
        sort: Callable[..., Any] = Sorting.run
        if is_in_pieces:
            from .._external.tables import sort_in_pieces as sort
        found = []
        with naming_damage(self._columns):
            sortings = self._sortings(is_in_pieces)
            for done, sorting in enumerate(sortings):
                with bars.part(done, done + 1, len(sortings) + 1, is_in_pieces):
                    found.append(sort(sorting, target).positions)
        with bars.part(len(sortings), len(sortings) + 1, len(sortings) + 1, is_in_pieces):
            return self._finish(found, target)

    def run_gpu(self, target: Target) -> Any:
        return self._run(target, False)

    def run_pieces(self, target: Target) -> Any:
        return self._run(target, True)

    def run_cpu(self) -> Any:
        operation = self.build(*self.operands)
        return operation.delivered(operation.run_cpu())


class _Order(_OnStrings):
    """The operation would only find the order of the ranks, which the strings' sort gives."""

    def __init__(self, build: _Build, a: Any, descending: bool) -> None:
        super().__init__(build, [a])
        self.descending = descending

    def _sortings(self, is_for_pieces: bool) -> list[Sorting]:
        (column,) = self._columns
        return [Sorting([(column.compact_key if is_for_pieces else column.key)(self.descending)])]

    def _last_plan(self, budget: int, may_go_in_pieces: bool) -> GpuPlan:
        return NOTHING_TO_DO

    def _finish(self, found: list[Array], target: Target) -> Any:
        return self.model.delivered(found[0])


class _Search(_OnStrings):
    """The sorted array and the queries are ranked together, and only the ranks are searched."""

    def _choose_ranked(self) -> list[int]:
        return [0, 1]

    def _built(self, ranks: Sequence[Array]) -> Operation:
        return self.build(*ranks)

    def _comparisons(self, count: int) -> float:
        a, v = self.operands
        needs_objects = isinstance(a, Column)  # The CPU would make one of every string.
        return math.prod(v.shape) * math.log2(a.shape[0]) + (8 * count if needs_objects else 0)

    def gpu_obstacle(self) -> str | None:
        return unlike_strings(self.operands[0], self._columns[1])

    @functools.cached_property
    def _joined(self) -> Key:
        return Key(joined_strings([column.with_offsets for column in self._columns]))

    def _sortings(self, is_for_pieces: bool) -> list[Sorting]:
        return [Sorting([self._joined], goal="ranks")]

    def _ranks_from(self, found: list[Array]) -> list[Array]:
        """The nulls of both have the greatest rank, which is just where a search expects them."""
        a, v = self.operands
        return [found[0][: a.shape[0]], found[0][a.shape[0] :].reshape(v.shape)]


def on_ranks(build: _Build, *operands: Any) -> Operation:
    """Return ``build(*operands)``, or if any has strings, an operation that first ranks those."""
    return _OnStrings(build, operands) if any(map(has_strings, operands)) else build(*operands)


def on_order(build: _Build, a: Any, descending: bool) -> Operation:
    """As `on_ranks`, if the operation finds the stable order of `a` in this direction."""
    is_one_row = has_strings(a) and len(a.shape) == 1
    return _Order(build, a, descending) if is_one_row else on_ranks(build, a)


def are_both_strings(a: Any, v: Any) -> bool:
    """Whether one operand has strings of any length, and the other may have some strings too."""

    def has_kind(x: Any, kinds: str) -> bool:
        return type(x) is np.ndarray and x.dtype.kind in kinds and x.size > 0

    if has_strings(a):
        return has_strings(v) or has_kind(v, "OSU")
    return has_strings(v) and has_kind(a, "SU")


def on_joint_ranks(build: _Build, a: Any, v: Any) -> Operation:
    """Return ``build(a, v)``, or if both are strings, an operation that searches their ranks."""
    return _Search(build, [a, v]) if are_both_strings(a, v) else build(a, v)
