"""tables.take."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._arrays.tables import requests
from ..._arrays.tables.column import Moved, TableColumn
from ..._arrays.tables.reading import read_table
from ..._core import costs
from ..._core.buffers import Buffers, Layout
from ..._core.request import NOTHING_TO_DO, GpuPlan, New, Target
from ..._core.types import INT64, Array
from ..indices import as_positions, check_range, read_indices
from ..take import ON_THE_HOST
from ..transfer import read_on_host
from .operation import TableOperation, naming_damage


def _text_bytes_on_host(column: Buffers, indices: Array) -> int:
    if column.layout != Layout.OFFSETS:
        return 0
    lengths = np.concatenate([np.diff(column.items_of(chunk)) for chunk in column.chunks])
    return max(int(lengths[indices].sum(dtype=INT64)), 0)


class TableTake(TableOperation):
    function = "tables.take"

    def __init__(self, table: Any, indices: Any) -> None:
        self.table = read_table(table)
        self.indices = read_on_host(self.function, read_indices(self.function, indices, "iu"))
        if self.indices.ndim != 1:
            raise ValueError(
                f"indices must have one dimension, but have shape {self.indices.shape}"
            )
        self.size = len(self.indices)
        self.is_trivial = self.size == 0 or self.table.length == 0

    def cost(self) -> costs.Cost:
        sizes = [column.nbytes for column in self.table.carried]
        return costs.of_take(self.indices, self.table.length, sizes)

    @functools.cached_property
    def _owners(self) -> list[TableColumn]:
        """The column of each of the parts that the GPU moves."""
        carried = () if self.is_trivial else self.table.carried
        return [column for column in carried for _ in column.parts]

    @functools.cached_property
    def _parts(self) -> list[Buffers]:
        return [part for column in dict.fromkeys(self._owners) for part in column.parts]

    def _rooms(self, text_sizes: Sequence[int]) -> list[Moved]:
        return list(map(requests.room_for, self._parts, [self.size] * len(self._parts), text_sizes))

    def _check_range(self) -> None:
        check_range(self.indices, self.table.length, self.table.description)

    def plan_gpu(self, budget: int) -> GpuPlan:
        self._check_range()
        if not self._parts:
            return NOTHING_TO_DO
        with naming_damage(self._owners):
            rooms = self._rooms([_text_bytes_on_host(part, self.indices) for part in self._parts])
            return requests.take_request(self._parts, self.indices, rooms).plan(budget)

    def _take(self, target: Target, numbers: Sequence[int], rooms: list[Moved]) -> list[Any]:
        with naming_damage(self._owners[number] for number in numbers):
            parts = [self._parts[number] for number in numbers]
            outcome = target.run(requests.take_request(parts, self.indices, rooms))
            requests.check_report(outcome.report)
        if outcome.report:
            self._check_range()
            raise IndexError("the indices changed while they were read")
        return requests.filled(rooms, outcome.results)

    def _text_sizes(self, target: Target) -> list[int]:
        """Only the rows' offsets tell how much text they have, so those are taken beforehand."""
        sizes = [0] * len(self._parts)
        if numbers := [i for i, part in enumerate(self._parts) if part.layout == Layout.OFFSETS]:
            rooms = [Moved(New((self.size + 1,), INT64))] * len(numbers)
            for number, moved in zip(numbers, self._take(target, numbers, rooms), strict=True):
                sizes[number] = int(moved.values[-1])
        return sizes

    def run_gpu(self, target: Target) -> Any:
        if not self._parts:
            return self.run_cpu()
        moved = self._take(target, range(len(self._parts)), self._rooms(self._text_sizes(target)))
        is_all_moved = all(column.parts for column in self.table.carried)
        positions = None if is_all_moved else self._positions()
        return self.assembled(self._owners, moved, positions, self.size)

    def plan_pieces(self, budget: int) -> GpuPlan:
        return ON_THE_HOST

    def run_pieces(self, target: Target) -> Any:
        return self.run_cpu()

    def _positions(self) -> Array:
        return as_positions(self.indices, self.table.length, self.table.description)

    def run_cpu(self) -> Any:
        return self.table.take(self._positions())
