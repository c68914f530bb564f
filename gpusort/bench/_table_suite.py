"""The suite "tables": times round trips of whole tables, beside the libraries that hold them.

Each peer gets the table in its own form, and that conversion is not timed.
"""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

from .. import tables
from .._core import host, memory
from .._core.sizes import format_size
from . import _table_sorts as sorts
from ._options import ROUND_TRIP, Options
from ._peers import CPU_PEER_NAMES
from ._suite import Setup, Step, Subject, Suite
from ._table_jobs import Job, jobs
from ._table_sorts import TableCase
from ._timing import SLOW_SECONDS, timed, times_of
from ._verification import wrong_result

_DEFAULT_LENGTH, _DEFAULT_LENGTH_ON_CPU = 50_000_000, 200_000
# A row has 52 bytes, in the table, in another form of it, in a result and in a peer's work.
_RAM_PER_ROW = 400
# pyarrow and pandas work on one thread, and would take minutes over more rows.
_MAX_LENGTH_FOR_ONE_THREAD = 5_000_000


def _peer_of_job(job: Job, table: Any, name: str, module: Any) -> Callable[[], Any] | None:
    if name == "duckdb":
        return sorts.query_of(module, table, job.duckdb)
    if name == "polars":
        return functools.partial(job.polars, module.from_arrow(table), module)
    return functools.partial(job.pandas, table.to_pandas()) if name == "pandas" else None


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

    def _source(self, name: str, length: int) -> Any:
        if (name, length) not in self.sources:
            self.sources.clear()
            memory.release_memory()
            self.sources[name, length] = getattr(self.data, name)(length)
        return self.sources[name, length]

    def _table_for(self, case: TableCase) -> Any:
        table = self._source(case.source, case.length)
        table = table.select(case.columns or table.column_names)
        return self.data.with_nulls(table) if case.form == sorts.NULLS else table

    def _in_form(self, table: Any, form: str) -> tuple[Any, Callable[[Any, int, int], Any]]:
        """Return the table, and a function that gives some rows of a result as pyarrow's."""
        if form == "Polars":
            frame = importlib.import_module("polars").from_arrow(table)
            return frame, lambda result, first, count: result.slice(first, count).to_arrow()
        if form == "pandas":
            convert = functools.partial(table.from_pandas, preserve_index=False)
            return table.to_pandas(), lambda result, i, count: convert(result.iloc[i : i + count])
        if form == sorts.CHUNKS:
            return self.data.in_chunks(table, sorts.CHUNK_COUNT), type(table).slice
        return self.data.with_narrow_strings(table) if form == sorts.PLAIN else table, type(
            table
        ).slice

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

    def _time_peers(
        self,
        case: object,
        length: int,
        prepare: Callable[[str, Any], Any],
        record: Callable[..., None],
    ) -> None:
        """``prepare(name, module)`` gives a peer's call, or None if the peer has none."""
        for name, module in self.setup.cpu_peers.items():
            if name in ("pyarrow", "pandas") and length > _MAX_LENGTH_FOR_ONE_THREAD:
                continue
            with self.setup.noting_failure(name, case):
                if call := prepare(name, module):
                    seconds = timed(call)[1]
                    record(name, [seconds] if seconds > SLOW_SECONDS else times_of(call))

    def time_sort(self, case: TableCase) -> None:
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
            if case.label == sorts.PLAIN:
                self._time_peers(
                    case,
                    length,
                    lambda name, module: sorts.PEERS[name](module, table, case),
                    record,
                )

    def time_job(self, title: str, job: Job, length: int) -> None:
        setup = self.setup
        label = f"{job.label}, limit {format_size(job.limit)}" if job.limit else job.label
        with setup.noting_failure("gpusort", label):
            table = self.data.with_columns(self._source("events", length), job.columns)
            table = table.slice(0, job.max_length)
            subject = Subject(title, job.function, "table", "events", len(table), len(table))
            record = functools.partial(
                setup.record, subject, is_resident=False, job=label, memory_limit=job.limit
            )
            call = functools.partial(job.run, table, device=setup.gpu or "cpu")
            with memory.use_memory_limit(job.limit):
                if not job.is_answer(table, result := call()):
                    raise wrong_result("gpusort", label)
                result_bytes = result.nbytes
                del result
                record("gpusort", times_of(call))
            if setup.link:
                record(
                    "link",
                    [setup.link.seconds(int(table.nbytes * (1 + job.more_share)), result_bytes)],
                )
            if job.limit is None:
                self._time_peers(label, length, functools.partial(_peer_of_job, job, table), record)


def _default_lengths(has_gpu: bool) -> list[int]:
    length = _DEFAULT_LENGTH if has_gpu else _DEFAULT_LENGTH_ON_CPU
    length = min(length, host.available_ram() // _RAM_PER_ROW)
    return [_MAX_LENGTH_FOR_ONE_THREAD] * (length > _MAX_LENGTH_FOR_ONE_THREAD) + [length]


def _steps(options: Options, setup: Setup) -> list[Step]:
    runner, has_gpu = _Runner(setup), setup.gpu is not None
    steps = []
    for length in options.sizes or _default_lengths(has_gpu):
        title = f"groups and windows of {length:,} rows"
        steps += [
            Step(title, functools.partial(runner.time_job, title, job, length))
            for job in jobs(sorts.LIMIT_BYTES if has_gpu else None)
            if options.wants(job.function)
        ]
        steps += [
            Step(case.table, functools.partial(runner.time_sort, case))
            for case in sorts.cases_of(length, has_gpu)
            if options.wants(case.function)
            and (
                case.form not in ("Polars", "pandas") or importlib.util.find_spec(case.form.lower())
            )
        ]
    return steps


SUITE = Suite(
    ["sort", "argsort", *dict.fromkeys(job.function for job in jobs(None))],
    _steps,
    dtypes=["table"],
    parts=[ROUND_TRIP],
    has_peers=False,
    cpu_peers=CPU_PEER_NAMES,
)
