"""The sorts of the suite "tables": each as gpusort and its peers would do it."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import host
from .._core.sizes import format_size

# Ten times the rows are held only as a table, its runs and a result.
_RAM_PER_TEN_ROWS = 1800
LIMIT_BYTES = 512 << 20
CHUNK_COUNT = 500

PLAIN, NULLS, CHUNKS = "pyarrow", "pyarrow, 10% nulls", f"pyarrow, {CHUNK_COUNT} chunks"
_FORMS = (PLAIN, "Polars", "pandas", NULLS, CHUNKS)
_NUMERIC = ("few", "many", "time", "x", "y")


@dataclass(frozen=True)
class TableCase:
    table: str
    function: str
    by: tuple[str, ...]
    length: int
    columns: tuple[str, ...] | None = None  # None is all of them.
    form: str = PLAIN
    limit: int | None = None
    is_for_scale: bool = False

    @property
    def source(self) -> str:
        return "urls" if self.by == ("url",) else "events"

    @property
    def label(self) -> str:
        if self.is_for_scale:
            return f"{self.length:,} rows"
        return f"{self.form}, limit {format_size(self.limit)}" if self.limit else self.form

    def __str__(self) -> str:
        return f"{self.table}: {self.label}"


def cases_of(length: int, has_gpu: bool) -> Iterator[TableCase]:
    rows = f"{length:,} rows"
    whole = TableCase(f"sort {rows} by name, time", "sort", ("name", "time"), length)
    for case in (
        TableCase(f"sort {rows} of numbers by time", "sort", ("time",), length, _NUMERIC),
        TableCase(f"sort {rows} of numbers by few, x", "sort", ("few", "x"), length, _NUMERIC),
        whole,
        TableCase(f"argsort {rows} of name", "argsort", ("name",), length, ("name",)),
    ):
        yield from (replace(case, form=form) for form in _FORMS)
        if case is whole and has_gpu:
            yield replace(whole, limit=LIMIT_BYTES)
    if has_gpu:
        fits = length * _RAM_PER_TEN_ROWS < host.available_ram()
        least = length if fits else max(length // 10, 1)
        scaled = replace(
            whole, table=f"sort {least:,} rows, and ten times as many", is_for_scale=True
        )
        yield from (replace(scaled, length=least * factor) for factor in (1, 10))
    url_count = max(length // 5, 1)
    for function in ("sort", "argsort"):
        yield TableCase(f"{function} {url_count:,} URLs", function, ("url",), url_count)


def _polars(pl: Any, table: Any, case: TableCase) -> Callable[[], Any]:
    frame = pl.from_arrow(table)
    if case.function == "argsort":
        return frame.to_series().arg_sort  # type: ignore[no-any-return]
    return functools.partial(frame.sort, case.by, maintain_order=True)


def query_of(duckdb: Any, table: Any, query: str) -> Callable[[], Any]:
    connection = duckdb.connect()
    connection.register("source", table)
    return lambda: connection.sql(query).to_arrow_table()


def _duckdb(duckdb: Any, table: Any, case: TableCase) -> Callable[[], Any]:
    """Its sort is not stable. It has no argsort, so it sorts a column of positions."""
    if case.function == "argsort":
        table = table.append_column("position", [np.arange(len(table))])
    query = f"select {'*' if case.function == 'sort' else 'position'} from source order by "
    return query_of(duckdb, table, query + ", ".join(case.by))


def _pyarrow(pa: Any, table: Any, case: TableCase) -> Callable[[], Any]:
    sort = pa.Table.sort_by if case.function == "sort" else pa.compute.sort_indices
    return functools.partial(sort, table, [(name, "ascending") for name in case.by])


def _pandas(_: Any, table: Any, case: TableCase) -> Callable[[], Any]:
    frame = table.to_pandas()
    if case.function == "argsort":
        return functools.partial(frame[case.by[0]].argsort, kind="stable")
    return functools.partial(frame.sort_values, list(case.by), kind="stable")


PEERS = {"polars": _polars, "duckdb": _duckdb, "pyarrow": _pyarrow, "pandas": _pandas}
