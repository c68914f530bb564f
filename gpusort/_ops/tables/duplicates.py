"""tables.drop_duplicates."""

from typing import Any

import numpy as np

from ..._arrays.groups.host import aggregate_on_host
from ..._arrays.groups.outputs import Kind, Output
from ..._arrays.groups.requests import Aggregated, Aggregation
from ..._arrays.tables.column import Key, KeyForm
from ..._arrays.tables.reading import read_table
from ..._core import costs
from ..._core.buffers import Layout
from ..._core.request import NOTHING_TO_DO, GpuPlan, Target
from .operation import TableOperation, Work, key_obstacle, keys_named, naming_damage, work_for


class DropDuplicates(TableOperation):
    function = "tables.drop_duplicates"

    def __init__(self, table: Any, by: Any, *, keep: Any) -> None:
        if not isinstance(keep, str) or keep not in ("first", "last"):
            raise ValueError(f"keep must be 'first' or 'last', not {keep!r}")
        self.table, self.keep = read_table(table), keep
        self.keys = list(dict.fromkeys(keys_named(self.table, by)))
        for column in self.keys:
            column.check_group_key(needs_order=False)
        self.size = self.table.length
        self.is_trivial = self.size == 0 or not self.keys

    def cost(self) -> costs.Cost:
        key_bytes, all_bytes = ([c.nbytes for c in own] for own in (self.keys, self.table.carried))
        return costs.of_distinct_rows(self.size, key_bytes, all_bytes)

    def gpu_obstacle(self) -> str | None:
        return key_obstacle(self.keys)

    def _keys(self, form: KeyForm) -> list[Key]:
        return [column.group_key(form) for column in self.keys]

    def _whole(self) -> Work:
        sorting, owners = work_for(self.keys, self._keys("whole"), self.table.carried)
        # Bits alone would not tell how many rows are left.
        wants_positions = sorting.wants_positions or all(
            part.layout == Layout.BITS for column in self.table.carried for part in column.parts
        )
        return Work(sorting._replace(goal=self.keep, wants_positions=wants_positions), owners)  # type: ignore[arg-type]

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.is_trivial:
            return NOTHING_TO_DO
        sorting, owners = self._whole()
        with naming_damage(owners):
            return sorting.plan(budget)

    def run_gpu(self, target: Target) -> Any:
        if self.is_trivial:
            return self.run_cpu()
        sorting, owners = self._whole()
        with naming_damage(owners):
            positions, moved = sorting.run(target)
        lengths = (
            part.length_like(source)
            for part, source in zip(moved, sorting.columns, strict=True)
            if part is not None and source.layout != Layout.BITS
        )
        return self.assembled(
            owners, moved, positions, next(lengths) if positions is None else len(positions)
        )

    # In pieces and on the CPU, each group picks a row, and the table's library takes those.

    def _picking(self, form: KeyForm) -> Aggregation:
        output = Output(Kind.FIRST if self.keep == "first" else Kind.LAST)
        return Aggregation(self._keys(form), [output], [False] * len(self.keys))

    def _rows_of(self, found: Aggregated) -> Any:
        is_kept = np.zeros(self.size, bool)
        is_kept[found.outputs[0]] = True
        return self.table.take(np.flatnonzero(is_kept))

    def plan_pieces(self, budget: int) -> GpuPlan:
        from ..._external.aggregates import plan_in_pieces

        return plan_in_pieces(self._picking("pieces"), budget)

    def run_pieces(self, target: Target) -> Any:
        from ..._external.aggregates import aggregate_in_pieces

        with naming_damage(self.keys):
            found = aggregate_in_pieces(self._picking("pieces"), target)
        return self._rows_of(found)

    def run_cpu(self) -> Any:
        if self.is_trivial:
            return self.table.take(np.arange(self.size))
        labels = [column.label for column in self.keys]
        return self._rows_of(aggregate_on_host(self._picking("host"), labels))
