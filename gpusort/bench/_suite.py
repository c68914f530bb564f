"""The interface between the harness and a suite.

A `Suite` lists its steps, and the harness gives it a `Setup` with which to measure and record them.
"""

import contextlib
import functools
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from .._core.device_choice import gpu_for
from .._core.errors import FallbackWarning
from .._core.gpus import Device
from .._native import AllocationError
from ._link import Link
from ._options import PARTS, RESIDENT, ROUND_TRIP, Options
from ._peers import Peer
from ._results import Results
from ._workshop import Workshop, open_workshop

# An implementation takes the inputs, and returns an array or a tuple of arrays.
Implementation: TypeAlias = Callable[..., Any]

_REFUSALS = (MemoryError, AllocationError, FallbackWarning)


@dataclass(frozen=True)
class Subject:
    """The fields that all the result rows for one input have in common."""

    table: str
    function: str
    dtype: str
    distribution: str
    size: int
    row_length: int
    keeps_results: bool = False


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


@dataclass
class Setup:
    results: Results
    stack: contextlib.ExitStack  # The stack is closed when the benchmark ends.
    gpu: Device | None
    link: Link | None
    peers: dict[str, Peer] = field(default_factory=dict)
    cpu_peers: dict[str, Any] = field(default_factory=dict)  # Their modules.

    @property
    def polars(self) -> Any:
        return self.cpu_peers.get("polars")

    @functools.cached_property
    def workshop(self) -> Workshop:
        assert self.gpu is not None
        return self.stack.enter_context(open_workshop(self.gpu))

    def record(
        self, subject: Subject, name: str, times: Sequence[float], is_resident: bool, **more: Any
    ) -> None:
        row = asdict(subject) | {"resident": is_resident, "implementation": name}
        row |= {"seconds": statistics.median(times), "runs": len(times), **more}
        row["table"] = f"resident {subject.table}" if is_resident else subject.table
        self.results.rows.append(row)

    @contextlib.contextmanager
    def noting_failure(self, name: str, case: object) -> Iterator[None]:
        """Turn a failure in the block into a note, so that the benchmark goes on.

        gpusort is excused only a lack of memory or a fallback, and the others any exception.
        """
        excused = _REFUSALS if name.startswith("gpusort") else (Exception,)
        try:
            yield
        except excused as error:
            self.results.notes.append(f"{name}, {case}: {first_line(error)}")

    def for_each_peer(self, case: object, measure: Callable[[str, Peer], object]) -> None:
        for name, peer in self.peers.items():
            with self.noting_failure(name, case):
                measure(name, peer)
            peer.release_memory()

    def on_each_device(self, function: Implementation) -> dict[str, Implementation]:
        """Return `function` bound to each device that is to be timed, by the name of its column."""
        if self.gpu is None or self.gpu != gpu_for("auto"):
            return {"gpusort": functools.partial(function, device=self.gpu or "cpu")}
        return {
            "gpusort": functools.partial(function, device="auto"),
            "gpusort-gpu": functools.partial(function, device=self.gpu),
        }


class Step(NamedTuple):
    """One measurement. A suite must list the steps of each table consecutively."""

    table: str
    run: Callable[[], object]


@dataclass(frozen=True)
class Suite:
    functions: Sequence[str]
    steps: Callable[[Options, Setup], Iterable[Step]]
    dtypes: Sequence[str] | None = None  # None means any integer or float dtype.
    more_dtypes: Sequence[str] = ()  # Names that it takes besides.
    parts: Sequence[str] = PARTS
    has_peers: bool = True  # Those on the GPU.
    cpu_peers: Sequence[str] = ()
    has_link: bool = True  # Measuring the link leaves this process with a context on the GPU.
    has_distributions: bool = False


class Trial(Protocol):
    """The round-trip and resident timings of one case, which share its input and right answer."""

    def time_round_trips(self) -> None: ...

    def time_resident(self) -> None: ...


def trial_steps(
    make_trial: Callable[[Any, Setup], Trial], cases: Iterable[Any], options: Options, setup: Setup
) -> list[Step]:
    def run(case: Any) -> None:
        with setup.noting_failure("gpusort", case):
            trial = make_trial(case, setup)
            if options.only != RESIDENT:
                trial.time_round_trips()
            if setup.gpu and options.only != ROUND_TRIP:
                trial.time_resident()

    return [Step(case.table, functools.partial(run, case)) for case in cases]


def powers_of_two(*exponents: int) -> tuple[int, ...]:
    return tuple(1 << exponent for exponent in exponents)
