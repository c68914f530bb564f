"""tables.sort and tables.argsort."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._arrays.tables import host_order
from ..._arrays.tables.column import Key, TableColumn
from ..._arrays.tables.reading import read_table
from ..._arrays.tables.requests import Sorted, Sorting
from ..._arrays.tables.table import Table
from ..._core import costs
from ..._core.request import NOTHING_TO_DO, GpuPlan, Target
from ..._core.types import INT64
from .operation import TableOperation, Work, key_obstacle, keys_named, naming_damage, work_for


def _read_keys(function: str, table: Table, by: Any, descending: Any) -> dict[TableColumn, bool]:
    """Return each key's direction, the most significant first. A second mention changes nothing."""
    columns = keys_named(table, by)
    if isinstance(descending, str) or not np.ndim(descending):
        descending = [descending] * len(columns)
    if len(descending) != len(columns):
        raise ValueError(f"descending has {len(descending)} directions for {len(columns)} keys")
    keys: dict[TableColumn, bool] = {}
    for column, is_descending in zip(columns, descending, strict=True):
        if not isinstance(is_descending, bool | np.bool_ | int | np.integer):
            raise TypeError(f"{function} takes bools as descending, not {is_descending!r}")
        column.check_key()
        keys.setdefault(column, bool(is_descending))
    return keys


class TableArgsort(TableOperation):
    function = "tables.argsort"

    def __init__(self, table: Any, by: Any, *, descending: Any, nulls: str) -> None:
        if not isinstance(nulls, str) or nulls not in ("first", "last"):
            raise ValueError(f"nulls must be 'first' or 'last', not {nulls!r}")
        self.table, self.nulls_first = read_table(table), nulls == "first"
        self.keys = _read_keys(self.function, self.table, by, descending)
        self.size = self.table.length
        self.is_trivial = self.size == 0 or not self.keys

    @property
    def carried(self) -> Sequence[TableColumn] | None:
        """The columns that move, or None if the positions are the result."""
        return None

    def cost(self) -> costs.Cost:
        key_bytes = [column.nbytes for column in self.keys]
        moved_bytes = [column.nbytes for column in self.carried or ()]
        return costs.of_table_sort(self.size, key_bytes, moved_bytes)

    def gpu_obstacle(self) -> str | None:
        return key_obstacle(self.keys)

    def _work(self, keys: Sequence[Key]) -> Work:
        sorting, owners = work_for(list(self.keys), keys, self.carried)
        return Work(sorting._replace(nulls_first=self.nulls_first), owners)

    @functools.cached_property
    def _whole(self) -> Work:
        return self._work([column.key(descending) for column, descending in self.keys.items()])

    @functools.cached_property
    def _for_pieces(self) -> Work:
        return self._work([column.compact_key(way) for column, way in self.keys.items()])

    def _run(self, work: Work, sort: Callable[[Sorting, Target], Sorted], target: Target) -> Any:
        with naming_damage(work.owners):
            positions, moved = sort(work.sorting, target)
        if self.carried is None:
            return positions
        return self.assembled(work.owners, moved, positions, self.size)

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.is_trivial:
            return NOTHING_TO_DO
        sorting, owners = self._whole
        with naming_damage(owners):
            return sorting.plan(budget)

    def run_gpu(self, target: Target) -> Any:
        if self.is_trivial:
            return self.run_cpu()
        return self._run(self._whole, Sorting.run, target)

    def plan_pieces(self, budget: int) -> GpuPlan:
        from ..._external.tables import plan_in_pieces

        return plan_in_pieces(self._for_pieces.sorting, budget)

    def run_pieces(self, target: Target) -> Any:
        from ..._external.tables import sort_in_pieces

        return self._run(self._for_pieces, sort_in_pieces, target)

    def run_cpu(self) -> Any:
        if self.is_trivial:
            positions = np.arange(self.size, dtype=INT64)
        else:
            positions = host_order.order_of(list(self.keys.items()), self.nulls_first)
        return positions if self.carried is None else self.table.take(positions)


class TableSort(TableArgsort):
    function = "tables.sort"

    @property
    def carried(self) -> Sequence[TableColumn]:
        return self.table.carried
