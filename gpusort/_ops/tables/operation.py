"""What the operations on tables share: their keys, and how their buffers move."""

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..._arrays.fields import fields_of
from ..._arrays.tables.column import Key, Moved, TableColumn
from ..._arrays.tables.requests import DamagedError, Sorting
from ..._arrays.tables.table import Table
from ..._core.operation import Operation
from ..._core.types import Array


def names_in(table: Table, by: Any) -> list[Hashable]:
    """A tuple is one name if the table has it, as a frame with levels of columns may."""
    if isinstance(by, set | frozenset):
        raise TypeError("`by` needs its names in order, so it cannot be a set; pass a list")
    is_one = isinstance(by, str | bytes) or not isinstance(by, Iterable) or table.has_name(by)
    names = [by] if is_one else list(by)
    if not names:
        raise ValueError("`by` names no column; None means all of them")
    return names


def keys_named(table: Table, by: Any) -> Sequence[TableColumn]:
    return table.columns if by is None else list(map(table.key_named, names_in(table, by)))


def key_obstacle(columns: Iterable[TableColumn]) -> str | None:
    for column in columns:
        dtype = column.key_dtype
        if dtype is not None and dtype.itemsize > 0 and not fields_of(dtype):
            return f"the GPU cannot sort {column.label}, whose dtype is {dtype}"
    return None


class Work(NamedTuple):
    sorting: Sorting
    owners: list[TableColumn]  # One for each of the sorting's columns.


def work_for(
    columns: Sequence[TableColumn], keys: Sequence[Key], carried: Sequence[TableColumn] | None
) -> Work:
    """Return the sort by the keys of `columns` that moves `carried`, or else gives positions."""
    moving = dict.fromkeys(carried or ())
    moves = {
        column: key.is_first_part and column in moving
        for column, key in zip(columns, keys, strict=True)
    }
    others = [(column, part) for column in moving for part in column.parts[moves.get(column, 0) :]]
    sorting = Sorting(
        keys,
        [part for _, part in others],
        wants_keys=list(moves.values()),
        wants_positions=carried is None or not all(column.parts for column in moving),
    )
    return Work(sorting, [*columns, *(column for column, _ in others)])


@contextlib.contextmanager
def naming_damage(columns: Iterable[TableColumn]) -> Iterator[None]:
    """The engine only tells that some buffers contradict themselves. Say whose, and how."""
    try:
        yield
    except ValueError as error:
        listed = list(columns)
        for column in dict.fromkeys(listed):
            column.check_buffers()
        if not isinstance(error, DamagedError):
            raise
        label = listed[error.column].label
        raise ValueError(f"{label} has offsets or codes that point outside its buffers") from None


class TableOperation(Operation):
    table: Table
    # With fewer rows, reading the columns' buffers takes as long as their library's own work.
    least_gpu_size = 4096

    def assembled(
        self,
        owners: Sequence[TableColumn],
        moved: Sequence[Moved | None],
        positions: Array | None,
        length: int,
    ) -> Any:
        """Return the result. Each owner's parts are in order, and `positions` move any other."""
        parts: dict[TableColumn, list[Moved]] = {}
        for column, part in zip(owners, moved, strict=True):
            if part is not None:
                parts.setdefault(column, []).append(part)

        def move(column: TableColumn) -> Any:
            if column in parts:
                return column.rebuilt(parts[column], length)
            assert positions is not None
            return column.take(positions)

        return self.table.assembled(move, length)
