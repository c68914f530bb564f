"""Times a call repeatedly, so that each figure can be a median."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

# After one warm-up, a call is repeated until its times add up to this.
SECONDS_PER_FIGURE = 0.3
MIN_RUNS = 3
MAX_RUNS = 101
# The CPU's first call gives the right answer. If that call takes this long, it is not repeated.
SLOW_SECONDS = 0.5


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return the result of a call and its seconds, which do not include freeing the result."""
    start = perf_counter()
    result = call(*arguments)
    return result, perf_counter() - start


def repeated(time_once: Callable[[], float], max_runs: int = MAX_RUNS) -> list[float]:
    times: list[float] = []
    while len(times) < MIN_RUNS or (len(times) < max_runs and sum(times) < SECONDS_PER_FIGURE):
        times.append(time_once())
    return times


def times_of(call: Callable[[], Any]) -> list[float]:
    return repeated(lambda: timed(call)[1])


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)
