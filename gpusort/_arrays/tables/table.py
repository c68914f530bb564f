"""The interface through which a table is taken apart and put together, whatever its library."""

import difflib
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ..._core.types import Array
from .column import TableColumn

# An error lists at most this many of a table's names.
_LISTED_COUNT = 12


def _listed(names: Sequence[Hashable]) -> str:
    more = len(names) - _LISTED_COUNT
    return ", ".join(map(repr, names[:_LISTED_COUNT])) + (f" and {more} more" if more > 0 else "")


def _is_hashable(name: object) -> bool:
    """An expression of Polars claims to be, and is not."""
    try:
        hash(name)
    except TypeError:
        return False
    return True


def label_of(name: Hashable) -> str:
    return "the column" if name is None else f"column {name!r}"


def check_text_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the columns of this kind of table need names that are str, not {name!r}")


class NewColumn(NamedTuple):
    """A column of a table's summary."""

    name: Hashable
    source: TableColumn
    is_key: bool
    data: Any  # The kind of column that `source` makes, or a NumPy array.


class Table:
    def __init__(self, length: int, names: Sequence[Hashable]) -> None:
        self.length, self.names = length, names

    @property
    def labels(self) -> list[str]:
        return list(map(label_of, self.names))

    @property
    def columns(self) -> Sequence[TableColumn]:
        """One for each name. They are the same objects every time."""
        raise NotImplementedError

    @property
    def carried(self) -> Sequence[TableColumn]:
        """The columns, and whatever else moves with the rows, such as an index."""
        return self.columns

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        """Return the same kind of table, with what `moved` gives for each of `carried`."""
        raise NotImplementedError

    def take(self, positions: Array) -> Any:
        """Return the rows at `positions`, which are int64 and in range, by the library's means."""
        return self.assembled(lambda column: column.take(positions), len(positions))

    def summary(self, columns: Sequence[NewColumn]) -> Any:
        """Return the same kind of table with other columns and rows, or else a dict."""
        return {column.name: column.data for column in columns}

    def lone_summary(self, column: NewColumn) -> Any:
        """As `summary`, for a table of one column that is to give one column."""
        return column.data

    def check_name(self, name: Hashable) -> None:
        """Raise TypeError if no column of a summary can have this name."""

    def keys_beside_columns(self, name: Hashable) -> list[TableColumn]:
        return []

    @functools.cached_property
    def _numbers(self) -> dict[Hashable, list[int]]:
        numbers: dict[Hashable, list[int]] = {}
        for number, name in enumerate(self.names):
            numbers.setdefault(name, []).append(number)
        return numbers

    def has_name(self, name: object) -> bool:
        return _is_hashable(name) and name in self._numbers

    def key_named(self, name: Hashable) -> TableColumn:
        if not _is_hashable(name):
            raise TypeError(f"`by` takes the names of columns, not a {type(name).__name__}")
        found = [self.columns[number] for number in self._numbers.get(name, ())]
        found += self.keys_beside_columns(name)
        if len(found) > 1:
            raise ValueError(
                f"{name!r} is ambiguous, as it names {len(found)} columns or index levels; "
                "rename all but one"
            )
        if not found:
            texts = [other for other in self.names if isinstance(other, str)]
            close = difflib.get_close_matches(str(name), texts, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {_listed(self.names)}"
            raise KeyError(f"the table has no column {name!r}; {hint}")
        return found[0]

    @property
    def description(self) -> str:
        """Names the columns, for an error about all of them."""
        if len(self.names) == 1:
            return self.labels[0]
        return f"the columns {_listed(self.names)}" if self.names else "the table"


class LoneColumn(Table):
    def __init__(self, column: TableColumn, name: Hashable = None) -> None:
        super().__init__(column.length, [name])
        self.column = column

    @property
    def columns(self) -> Sequence[TableColumn]:
        return [self.column]

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        return moved(self.column)


class DictTable(Table):
    """Each value is a table of one column, since a pandas Series brings its index."""

    def __init__(self, members: dict[Hashable, Table]) -> None:
        super().__init__(next((member.length for member in members.values()), 0), list(members))
        self.members = members
        for label, member in zip(self.labels, members.values(), strict=True):
            if member.length != self.length:
                raise ValueError(
                    f"{label} has {member.length} rows, but {self.labels[0]} has {self.length}"
                )

    @functools.cached_property
    def columns(self) -> Sequence[TableColumn]:
        return [member.columns[0] for member in self.members.values()]

    @functools.cached_property
    def carried(self) -> Sequence[TableColumn]:
        return [column for member in self.members.values() for column in member.carried]

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        return {name: member.assembled(moved, length) for name, member in self.members.items()}

    def summary(self, columns: Sequence[NewColumn]) -> Any:
        owners = dict(zip(self.columns, self.members.values(), strict=True))
        return {new.name: owners[new.source].lone_summary(new) for new in columns}
