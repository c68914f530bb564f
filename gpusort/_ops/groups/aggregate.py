"""tables.aggregate."""

from collections.abc import Hashable, Mapping
from typing import Any

from ..._arrays.groups.outputs import Kind, Output
from ..._arrays.tables.column import TableColumn
from ..._arrays.tables.reading import read_table
from ..._arrays.tables.table import NewColumn, Table
from ..._core.operation import Operation
from ..tables.operation import names_in
from .operation import Grouped, GroupOperation
from .reductions import read_reduction

_EXAMPLE = "as in {'total': ('price', 'sum')}"


def _read_output(table: Table, name: Hashable, given: Any) -> tuple[TableColumn, Output]:
    table.check_name(name)
    if hasattr(given, "aggfunc"):  # It is a pandas.NamedAgg.
        given = given.column, given.aggfunc
    try:
        source, how = [given] if isinstance(given, str | bytes) else given
    except (TypeError, ValueError):
        message = f"the output {name!r} must be a column's name and a reduction, {_EXAMPLE}"
        raise TypeError(f"{message}, not {given!r}") from None
    return table.key_named(source), read_reduction(how)


def aggregation(given: Any, by: Any, outputs: Any) -> Operation:
    table = read_table(given)
    if not isinstance(outputs, Mapping):
        raise TypeError(f"outputs must be a dict, {_EXAMPLE}, not a {type(outputs).__name__}")
    keys = {
        name: table.key_named(name) for name in (table.names if by is None else names_in(table, by))
    }
    if not keys:
        raise ValueError("the table has no column to group by")
    for name in outputs.keys() & keys.keys():
        raise ValueError(f"the output {name!r} has the name of a key; give it another")
    wanted = {name: _read_output(table, name, own) for name, own in outputs.items()}

    def summary(found: Grouped) -> Any:
        columns = [
            NewColumn(*key, True, own) for key, own in zip(keys.items(), found.keys, strict=True)
        ]
        for (name, (source, output)), own in zip(wanted.items(), found.outputs, strict=True):
            is_ready = output.kind.picks_rows or output.kind == Kind.DISTINCT
            columns.append(
                NewColumn(name, source, False, own if is_ready else source.wrap_computed(own))
            )
        return table.summary(columns)

    return GroupOperation("tables.aggregate", [*keys.values()], [*wanted.values()], True).then(
        summary
    )
