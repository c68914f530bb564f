"""The operation behind reduce_by_key, rank_by_key, top_k_by_key and tables.aggregate.

The kernels take values that are real numbers, times or bits. Any other column gives its dense ranks
in their place, or only its nulls if it is not compared. The rows that are picked are then taken by
the column's own library.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._arrays.groups.host import aggregate_on_host
from ..._arrays.groups.labels import labels_of
from ..._arrays.groups.outputs import Kind, Output, OutputOverflowError
from ..._arrays.groups.requests import Aggregated, Aggregation
from ..._arrays.tables.column import Key, KeyForm, Moved, TableColumn
from ..._arrays.tables.requests import Sorting
from ..._core import bars, costs
from ..._core.buffers import Buffers, Layout, buffers_of
from ..._core.operation import Operation
from ..._core.request import NOTHING_TO_DO, GpuPlan, Target
from ..._core.types import INT64, Array, is_real
from ..tables.operation import TableOperation, key_obstacle, naming_damage
from .reductions import check_values, name_of


class Grouped(NamedTuple):
    """Keys and picked values are their library's own kind of column, and the rest are arrays."""

    keys: list[Any]
    outputs: list[Any]


class _Route(NamedTuple):
    """How columns are read for the GPU, for its pieces or for the CPU."""

    form: KeyForm
    ranks_of: Callable[[Key], Array]

    def key_of(self, column: TableColumn) -> Key:
        return column.group_key(self.form)


def _moves_whole(column: TableColumn, key: Key) -> bool:
    return key.is_first_part and len(column.parts) == 1


def _ranking(key: Key) -> Sorting:
    return Sorting([key], goal="ranks")


class GroupOperation(Operation):
    least_gpu_size = TableOperation.least_gpu_size

    def __init__(
        self,
        function: str,
        keys: Sequence[TableColumn],
        wanted: Sequence[tuple[TableColumn, Output]],
        gives_keys: bool,
    ) -> None:
        self.function, self.keys, self.wanted, self.gives_keys = function, keys, wanted, gives_keys
        for column in keys:
            column.check_group_key(needs_order=True)
        self.kinds: dict[TableColumn, list[Kind]] = {}
        for column, output in wanted:
            check_values(column, output.kind)
            self.kinds.setdefault(column, []).append(output.kind)
        self.size = keys[0].length
        self.is_trivial = self.size == 0 or any(
            output.kind == Kind.LEADERS and output.parameter == 0 for _, output in wanted
        )

    def _is_compared(self, column: TableColumn) -> bool:
        return any(kind.compares_values for kind in self.kinds[column])

    def cost(self) -> costs.Cost:
        def is_rounded(column: TableColumn, kind: Kind) -> bool:
            is_float = column.number_dtype is not None and column.number_dtype.kind == "f"
            is_spread = kind in (Kind.VARIANCE, Kind.DEVIATION)
            return is_spread or (is_float and kind in (Kind.SUM, Kind.MEAN))

        return costs.of_groups(
            self.size,
            [column.nbytes for column in self.keys],
            [column.nbytes for column in self.kinds],
            len(self.wanted),
            sum(any(kind.sorts_values for kind in kinds) for kinds in self.kinds.values()),
            any(is_rounded(column, output.kind) for column, output in self.wanted),
        )

    def gpu_obstacle(self) -> str | None:
        return key_obstacle([*self.keys, *filter(self._is_compared, self.kinds)])

    # Describing the work.

    def _values_of(self, column: TableColumn, route: _Route) -> tuple[Buffers | None, bool]:
        """Return what the kernels read for a column, and whether that is all of the column."""
        dtype = column.number_dtype
        if dtype is None and not self._is_compared(column):
            missing = column.missing
            return buffers_of(missing, missing) if missing.any() else None, False
        key = route.key_of(column)
        buffers = key.buffers
        may_be_missing = key.missing_is_null or buffers.has_validity
        if set(self.kinds[column]) == {Kind.COUNT} and not may_be_missing:
            return None, False
        if buffers.layout == Layout.FIXED and is_real(buffers.dtype):
            own = buffers if dtype is None else dataclasses.replace(buffers, dtype=dtype)
            return own, _moves_whole(column, key)
        if buffers.layout == Layout.BITS:
            return buffers, _moves_whole(column, key)
        with naming_damage([column]):
            return buffers_of(route.ranks_of(key), column.missing), False

    def _work(self, route: _Route) -> Aggregation:
        keys = list(map(route.key_of, self.keys))
        values = {column: self._values_of(column, route) for column in self.kinds}
        outputs = [
            output._replace(
                values=values[column][0], takes_rows=values[column][1] and output.kind.picks_rows
            )
            for column, output in self.wanted
        ]
        takes_keys = [self.gives_keys and own for own in map(_moves_whole, self.keys, keys)]
        # The host takes the other keys. Bits alone would not tell how many groups there are.
        is_complete = all(takes_keys) and keys[0].buffers.layout != Layout.BITS
        wants_firsts = self.gives_keys and not is_complete
        return Aggregation(keys, outputs, takes_keys, wants_firsts, library=self.library)

    @contextlib.contextmanager
    def _naming_faults(self, work: Aggregation) -> Iterator[None]:
        owners = {
            output.values: own for (own, _), output in zip(self.wanted, work.outputs, strict=True)
        }
        value_columns = [owners[values] for values in work.columns[len(work.keys) :]]
        try:
            with naming_damage([*self.keys, *value_columns]):
                yield
        except OutputOverflowError as error:
            output = error.output
            raise OverflowError(
                f"the {name_of(output.kind)} of {owners[output.values].label} does not fit "
                f"{output.dtype} in some group; convert the values to float64 or a coarser unit"
            ) from None

    def _finish(self, work: Aggregation, found: Aggregated) -> Grouped:
        if not self.gives_keys:
            return Grouped([], list(found.outputs))
        if found.firsts is None and (first := found.keys[0]) is not None:
            count = first.length_like(work.keys[0].buffers)
        else:
            count = len(found.firsts)

        def picked(column: TableColumn, rows: Any) -> Any:
            return column.rebuilt([rows], count) if isinstance(rows, Moved) else column.take(rows)

        keys = map(picked, self.keys, [found.firsts if own is None else own for own in found.keys])
        outputs = [
            picked(column, own) if output.kind.picks_rows else own
            for (column, output), own in zip(self.wanted, found.outputs, strict=True)
        ]
        return Grouped(list(keys), outputs)

    def _run(self, route: _Route, aggregate: Callable[[Aggregation], Aggregated]) -> Grouped:
        with bars.part(0, 0, 1, is_long=False):
            work = self._work(route)
        with self._naming_faults(work):
            found = aggregate(work)
        return self._finish(work, found)

    def _plan(self, form: KeyForm, plan: Callable[[Any], GpuPlan]) -> GpuPlan:
        """`plan` takes an Aggregation, or the Sorting that ranks a column."""
        if self.is_trivial:
            return NOTHING_TO_DO
        sizes = []

        def note_ranking(key: Key) -> Array:
            sizes.append(plan(_ranking(key)).device_bytes)
            return np.broadcast_to(np.int32(0), self.size)

        with naming_damage([*self.keys, *self.kinds]):
            own = plan(self._work(_Route(form, note_ranking)))
        return own._replace(device_bytes=max([own.device_bytes, *sizes]))

    # The three ways to run.

    def plan_gpu(self, budget: int) -> GpuPlan:
        return self._plan("whole", lambda work: work.plan(budget))

    def run_gpu(self, target: Target) -> Any:
        if self.is_trivial:
            return self.run_cpu()
        route = _Route("whole", lambda key: _ranking(key).run(target).positions)
        return self._run(route, lambda work: work.run(target))

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        from ..._external.aggregates import plan_in_pieces

        if self.library is not None:
            return None
        return self._plan("pieces", lambda work: plan_in_pieces(work, budget))

    def run_pieces(self, target: Target) -> Any:
        from ..._external.aggregates import aggregate_in_pieces, ranks_of

        route = _Route("pieces", lambda key: ranks_of([key], target))
        return self._run(route, lambda work: aggregate_in_pieces(work, target))

    def run_cpu(self) -> Any:
        if self.is_trivial:
            return self._nothing()
        route = _Route("host", lambda key: labels_of([key], ["a column of values"]).of_rows)
        labels = [column.label for column in self.keys]
        return self._run(route, lambda work: aggregate_on_host(work, labels))

    def _nothing(self) -> Grouped:
        none = np.empty(0, INT64)

        def empty(column: TableColumn, output: Output) -> Any:
            if output.kind.picks_rows:
                return column.take(none)
            dtype = column.number_dtype
            values = None if dtype is None else Buffers(Layout.FIXED, dtype, [])
            return np.empty(0, output._replace(values=values).dtype)

        keys = [column.take(none) for column in self.keys if self.gives_keys]
        return Grouped(keys, [empty(*own) for own in self.wanted])
