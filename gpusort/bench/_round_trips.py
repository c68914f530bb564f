"""Times round trips, from NumPy array to NumPy array, by size. Every result must equal NumPy's."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._arrays.numpy_sort import may_missort
from .._core import host
from .._core.memory import release_memory
from . import _polars
from ._distributions import WITH_NANS, distributions_for, generate
from ._options import Options
from ._peers import Peer
from ._suite import Implementation, Setup, Step, Subject
from ._timing import MAX_RUNS, SLOW_SECONDS, as_tuple, repeated, timed
from ._verification import wrong_result

# Results that are kept pile up in RAM, so such a call is timed at most this many times.
_MAX_KEPT_RESULTS = 5
# The inputs, the right answer, kept results and temporaries take this multiple of the keys' size.
_RAM_PER_KEY_BYTE = 12
# Without a GPU there is little to learn from waiting for the large sizes.
_MAX_DEFAULT_SIZE_ON_CPU = 1 << 22


@dataclass(frozen=True)
class Function:
    input_count: int
    numpy: Implementation  # NumPy's result is also the right answer.
    gpusort: Callable[[Setup], Mapping[str, Implementation]]
    peer: Callable[[Peer], Implementation]  # The implementation takes the peer's own arrays.
    polars: Implementation | None = None  # It takes the module, and then the inputs.
    # From this many bytes of input on, the function is also timed with all earlier results alive.
    keeps_results_from: float = math.inf


class Table(NamedTuple):
    function: str
    dtype: str
    sizes: Sequence[int]


class _Trial:
    def __init__(self, subject: Subject, function: Function, setup: Setup) -> None:
        self.subject, self.function, self.setup = subject, function, setup
        self.inputs = [
            generate(subject.distribution, subject.dtype, subject.size, seed)
            for seed in range(function.input_count)
        ]
        expected, self.first_numpy_seconds = timed(function.numpy, *self.inputs)
        if function.numpy is np.sort and may_missort(expected.dtype):
            expected.sort(stable=True)
        self.expected = as_tuple(expected)

    def time_all(self) -> None:
        setup, case = self.setup, _describe(self.subject)
        if setup.link:
            self._record("link", [setup.link.seconds_for(self.inputs, self.expected)])
        for name, implementation in self.function.gpusort(setup).items():
            release_memory()  # Buffers left by earlier figures would flatter kept results.
            with setup.noting_failure(name, case):
                self._measure(name, functools.partial(implementation, *self.inputs))
        release_memory()
        if self.first_numpy_seconds > SLOW_SECONDS:
            self._record("numpy", [self.first_numpy_seconds])
        else:
            with setup.noting_failure("numpy", case):
                self._measure("numpy", functools.partial(self.function.numpy, *self.inputs))
        if setup.polars and self.function.polars:
            with setup.noting_failure(_polars.NAME, case):
                call = functools.partial(self.function.polars, setup.polars, *self.inputs)
                self._measure(_polars.NAME, call)
        setup.for_each_peer(case, self._measure_peer)

    def _record(self, name: str, times: Sequence[float]) -> None:
        self.setup.record(self.subject, name, times, is_resident=False)

    def _measure_peer(self, name: str, peer: Peer) -> None:
        self._measure(name, peer.on_host(self.function.peer(peer), *self.inputs))

    def _measure(self, name: str, call: Callable[[], Any]) -> None:
        time_once = functools.partial(self._time_once, name, call, [])
        time_once()
        self._record(
            name, repeated(time_once, _MAX_KEPT_RESULTS if self.subject.keeps_results else MAX_RUNS)
        )

    def _time_once(self, name: str, call: Callable[[], Any], kept: list[Any]) -> float:
        result, seconds = timed(call)
        for actual, expected in zip(as_tuple(result), self.expected, strict=True):
            if not np.array_equal(actual, expected, self.subject.distribution == WITH_NANS):
                raise wrong_result(name, _describe(self.subject))
            if self.subject.keeps_results:
                kept.append(actual)
            elif name.startswith("gpusort"):
                actual.fill(0)  # The buffer will be reused, and must not already hold the answer.
        return seconds


def _describe(subject: Subject) -> str:
    return f"{subject.function} of {subject.size} {subject.distribution} {subject.dtype}"


def _measure(subject: Subject, function: Function, setup: Setup) -> None:
    with setup.noting_failure("gpusort", _describe(subject)):
        trial = _Trial(subject, function, setup)
        trial.time_all()
        if trial.inputs[0].nbytes >= function.keeps_results_from:
            trial.subject = replace(
                subject, table=f"{subject.table}, every result kept", keeps_results=True
            )
            trial.time_all()


def _selected(tables: Sequence[Table], options: Options) -> list[Table]:
    """Return the tables that `options` ask for. Given dtypes use each function's first sizes."""
    tables = [table for table in tables if options.wants(table.function)]
    if options.dtypes:
        firsts: dict[str, Table] = {}
        for table in tables:
            firsts.setdefault(table.function, table)
        return [table._replace(dtype=name) for table in firsts.values() for name in options.dtypes]
    return tables


def steps(
    functions: Mapping[str, Function], tables: Sequence[Table], options: Options, setup: Setup
) -> Iterator[Step]:
    for function, dtype, default_sizes in _selected(tables, options):
        largest = host.usable_ram() // _RAM_PER_KEY_BYTE // np.dtype(dtype).itemsize
        largest = largest if setup.gpu else min(largest, _MAX_DEFAULT_SIZE_ON_CPU)
        for name in distributions_for(dtype, options.distributions):
            title = f"{function}, {name} {dtype}"
            for size in options.sizes or [size for size in default_sizes if size <= largest]:
                subject = Subject(title, function, dtype, name, size, size)
                yield Step(title, functools.partial(_measure, subject, functions[function], setup))
