"""Times implementations on one input, and checks every result against NumPy's."""

import copy
import statistics
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from .._errors import Error
from .._numpy_sort import Array
from ._distributions import generate, usual_distribution
from ._suite import Implementation, Suite, Table

# After one warm-up, an implementation runs until its runs add up to this.
SECONDS_PER_FIGURE = 0.3
MIN_RUNS = 3
MAX_RUNS = 101
# NumPy's first run gives the right answer. If it takes this long, it is the only one.
SLOW_SECONDS = 0.5
# Results that are kept pile up, so there are only so many.
MAX_KEPT_RUNS = 5


def seconds_of(call: Callable[[], Any]) -> float:
    start = perf_counter()
    result = call()
    seconds = perf_counter() - start
    del result  # Only now, since freeing it is no part of the call.
    return seconds


def repeated(time_once: Callable[[], float], max_runs: int = MAX_RUNS) -> list[float]:
    times: list[float] = []
    while len(times) < MIN_RUNS or (len(times) < max_runs and sum(times) < SECONDS_PER_FIGURE):
        times.append(time_once())
    return times


def _as_tuple(result: Any) -> tuple[Array, ...]:
    return result if isinstance(result, tuple) else (result,)


class Case:
    def __init__(self, suite: Suite, table: Table, size: int) -> None:
        self.table, self.size = table, size
        self.keeps_results = False
        self.function = suite.functions[table.function]
        seeds = range(self.function.input_count)
        self.distribution = usual_distribution(table.dtype)
        self.inputs = [generate(self.distribution, table.dtype, size, seed) for seed in seeds]
        start = perf_counter()
        self.expected = _as_tuple(self.function.numpy(*self.inputs))
        self.first_numpy_seconds = perf_counter() - start

    def __str__(self) -> str:
        return f"{self.table.function} of {self.size} {self.table.dtype}"

    def variants(self) -> Iterator["Case"]:
        yield self
        if self.inputs[0].nbytes >= self.function.keeps_results_from:
            keeping = copy.copy(self)
            keeping.keeps_results = True
            yield keeping

    def time(self, name: str, implementation: Implementation) -> list[float]:
        kept: list[Any] = []
        self._time_once(name, implementation, kept)
        max_runs = MAX_KEPT_RUNS if self.keeps_results else MAX_RUNS
        return repeated(lambda: self._time_once(name, implementation, kept), max_runs)

    def _time_once(self, name: str, implementation: Implementation, kept: list[Any]) -> float:
        start = perf_counter()
        result = implementation(*self.inputs)
        seconds = perf_counter() - start
        for actual, expected in zip(_as_tuple(result), self.expected, strict=True):
            if not np.array_equal(actual, expected):
                raise Error(f"{name} gave a wrong result for {self}")
            if self.keeps_results:
                kept.append(actual)
            elif name.startswith("gpusort"):
                actual.fill(0)  # The buffer will be reused, and must not already hold the answer.
        return seconds

    def row(self, implementation: str, times: Sequence[float]) -> dict[str, Any]:
        kept = ", every result kept" if self.keeps_results else ""
        return {
            "table": f"{self.table.function}, {self.table.dtype}{kept}",
            "function": self.table.function,
            "dtype": self.table.dtype,
            "distribution": self.distribution,
            "size": self.size,
            "row_length": self.size,
            "resident": False,
            "keeps_results": self.keeps_results,
            "implementation": implementation,
            "seconds": statistics.median(times),
            "runs": len(times),
        }
