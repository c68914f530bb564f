"""The suite "tables": times round trips of whole tables, beside the libraries that hold them.

Each peer gets the table in its own form, and that conversion is not timed.
"""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import tables
from .._core import host, memory
from .._core.sizes import format_size
from ._options import ROUND_TRIP, Options
from ._peers import CPU_PEER_NAMES
from ._suite import Setup, Step, Subject, Suite
from ._timing import SLOW_SECONDS, timed, times_of
from ._verification import wrong_result

_DEFAULT_LENGTH, _DEFAULT_LENGTH_ON_CPU = 50_000_000, 200_000
# A row has 52 bytes, in the table, in another form of it, in a result and in a peer's work.
_RAM_PER_ROW = 400
# Ten times the rows are held only as a table, its runs and a result.
_RAM_PER_TEN_ROWS = 1800
_LIMIT_BYTES = 512 << 20
_CHUNK_COUNT = 500
# pyarrow and pandas sort on one thread, and would take minutes over more rows.
_MAX_LENGTH_FOR_ONE_THREAD = 5_000_000

_PLAIN, _NULLS, _CHUNKS = "pyarrow", "pyarrow, 10% nulls", f"pyarrow, {_CHUNK_COUNT} chunks"
_FORMS = (_PLAIN, "Polars", "pandas", _NULLS, _CHUNKS)
_NUMERIC = ("few", "many", "time", "x", "y")


@dataclass(frozen=True)
class TableCase:
    table: str
    function: str
    by: tuple[str, ...]
    length: int
    columns: tuple[str, ...] | None = None  # None is all of them.
    form: str = _PLAIN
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


def _cases_of(length: int, has_gpu: bool) -> Iterator[TableCase]:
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
            yield replace(whole, limit=_LIMIT_BYTES)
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


def _duckdb(duckdb: Any, table: Any, case: TableCase) -> Callable[[], Any]:
    """Its sort is not stable. It has no argsort, so it sorts a column of positions."""
    if case.function == "argsort":
        table = table.append_column("position", [np.arange(len(table))])
    connection = duckdb.connect()
    connection.register("source", table)
    query = f"select {'*' if case.function == 'sort' else 'position'} from source order by "
    return lambda: connection.sql(query + ", ".join(case.by)).to_arrow_table()


def _pyarrow(pa: Any, table: Any, case: TableCase) -> Callable[[], Any]:
    sort = pa.Table.sort_by if case.function == "sort" else pa.compute.sort_indices
    return functools.partial(sort, table, [(name, "ascending") for name in case.by])


def _pandas(_: Any, table: Any, case: TableCase) -> Callable[[], Any]:
    frame = table.to_pandas()
    if case.function == "argsort":
        return functools.partial(frame[case.by[0]].argsort, kind="stable")
    return functools.partial(frame.sort_values, list(case.by), kind="stable")


_PEERS = {"polars": _polars, "duckdb": _duckdb, "pyarrow": _pyarrow, "pandas": _pandas}


class _Runner:
    def __init__(self, setup: Setup) -> None:
        try:
            from . import _table_data
        except ImportError as error:
            message = "the suite 'tables' needs pyarrow: pip install 'gpusort[tables]'"
            raise ImportError(message, name="pyarrow") from error
        self.setup, self.data = setup, _table_data
        self.sources: dict[tuple[str, int], Any] = {}  # Only the latest is kept.
        setup.stack.callback(memory.release_memory)

    def _table_for(self, case: TableCase) -> Any:
        if (case.source, case.length) not in self.sources:
            self.sources.clear()
            memory.release_memory()
            self.sources[case.source, case.length] = getattr(self.data, case.source)(case.length)
        table = self.sources[case.source, case.length]
        table = table.select(case.columns or table.column_names)
        return self.data.with_nulls(table) if case.form == _NULLS else table

    def _in_form(self, table: Any, form: str) -> tuple[Any, Callable[[Any, int, int], Any]]:
        """Return the table, and a function that gives some rows of a result as pyarrow's."""
        if form == "Polars":
            frame = importlib.import_module("polars").from_arrow(table)
            return frame, lambda result, first, count: result.slice(first, count).to_arrow()
        if form == "pandas":
            convert = functools.partial(table.from_pandas, preserve_index=False)
            return table.to_pandas(), lambda result, i, count: convert(result.iloc[i : i + count])
        if form == _CHUNKS:
            return self.data.in_chunks(table, _CHUNK_COUNT), type(table).slice
        return self.data.with_narrow_strings(table) if form == _PLAIN else table, type(table).slice

    def _time_gpusort(self, case: TableCase, table: Any) -> list[float]:
        given, rows_of = self._in_form(table, case.form)
        function, gpu = getattr(tables, case.function), self.setup.gpu or "cpu"
        memory.release_memory()  # Which starts a new peak.
        with memory.use_memory_limit(case.limit):
            positions = tables.argsort(given, case.by, device=gpu)
            call = functools.partial(function, given, case.by, device=gpu)
            rows_at = functools.partial(rows_of, call()) if case.function == "sort" else None
            if not self.data.is_answer(table, case.by, positions, rows_at):
                raise wrong_result("gpusort", case)
            del positions, rows_at
            return times_of(call)

    def _time_peers(self, case: TableCase, table: Any, record: Callable[..., None]) -> None:
        for name, module in self.setup.cpu_peers.items():
            if name in ("pyarrow", "pandas") and case.length > _MAX_LENGTH_FOR_ONE_THREAD:
                continue
            with self.setup.noting_failure(name, case):
                call = _PEERS[name](module, table, case)
                seconds = timed(call)[1]
                record(name, [seconds] if seconds > SLOW_SECONDS else times_of(call))

    def step(self, case: TableCase) -> None:
        setup, length = self.setup, case.length
        subject = Subject(case.table, case.function, "table", case.source, length, length)
        record = functools.partial(
            setup.record, subject, is_resident=False, job=case.label, memory_limit=case.limit
        )
        with setup.noting_failure("gpusort", case):
            table = self._table_for(case)
            times = self._time_gpusort(case, table)
            record(
                "gpusort", times, peak_bytes=memory.memory_info(setup.gpu).peak if setup.gpu else 0
            )
            record = functools.partial(record, peak_bytes=None)
            if setup.link:
                size_bytes = self.data.with_narrow_strings(table).nbytes
                result_bytes = size_bytes if case.function == "sort" else 8 * length
                record("link", [setup.link.seconds(size_bytes, result_bytes)])
            if case.label == _PLAIN:
                self._time_peers(case, table, record)


def _default_lengths(has_gpu: bool) -> list[int]:
    length = _DEFAULT_LENGTH if has_gpu else _DEFAULT_LENGTH_ON_CPU
    length = min(length, host.available_ram() // _RAM_PER_ROW)
    return [_MAX_LENGTH_FOR_ONE_THREAD] * (length > _MAX_LENGTH_FOR_ONE_THREAD) + [length]


def _steps(options: Options, setup: Setup) -> list[Step]:
    runner, has_gpu = _Runner(setup), setup.gpu is not None
    return [
        Step(case.table, functools.partial(runner.step, case))
        for length in options.sizes or _default_lengths(has_gpu)
        for case in _cases_of(length, has_gpu)
        if options.wants(case.function)
        and (case.form not in ("Polars", "pandas") or importlib.util.find_spec(case.form.lower()))
    ]


SUITE = Suite(
    ["sort", "argsort"],
    _steps,
    dtypes=["table"],
    parts=[ROUND_TRIP],
    has_peers=False,
    cpu_peers=CPU_PEER_NAMES,
)
