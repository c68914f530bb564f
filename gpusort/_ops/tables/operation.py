"""What the operations on tables share: which buffers move, and how they become a table again."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..._arrays.tables.column import Moved, TableColumn
from ..._arrays.tables.requests import DamagedError
from ..._arrays.tables.table import Table
from ..._core.operation import Operation
from ..._core.types import Array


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
