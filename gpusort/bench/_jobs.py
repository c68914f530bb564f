"""The suite "jobs": times what people sort for, beside NumPy or SciPy, Polars, CuPy and PyTorch."""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import memory
from .._core.device_choice import use_device
from .._core.types import Array
from .._ops.transfer import to_device, to_host
from . import _polars
from ._job_table import CASES, DTYPES, FUNCTIONS, JobsCase
from ._options import Options
from ._peers import Peer
from ._suite import Setup, Step, Subject, Suite, trial_steps
from ._timing import SLOW_SECONDS, as_tuple, timed, times_of
from ._verification import wrong_result

_MAX_DEFAULT_SIZE_ON_CPU = 1 << 20


def _downloaded(result: Any) -> tuple[Array, ...]:
    return tuple(map(to_host, as_tuple(result)))


class _Trial:
    """One case's inputs, and the right answer once it is known."""

    def __init__(self, case: JobsCase, setup: Setup) -> None:
        self.case, self.setup, self.inputs = case, setup, case.make(case)
        self.ours = functools.partial(case.run, importlib.import_module("gpusort"))
        self.expected: tuple[Array, ...] | None = None
        # Otherwise the first call's time would include the import.
        importlib.import_module(case.cpu_module)

    def _record(self, name: str, is_resident: bool, times: list[float]) -> None:
        case = self.case
        subject = Subject(
            case.table, case.function, case.dtype, case.distribution, case.size, case.size
        )
        self.setup.record(subject, name, times, is_resident, job=str(case))

    def _measure(self, name: str, is_resident: bool, call: Callable[[], Any]) -> None:
        check = self.case.check if name == "gpusort" else self.case.check_peer or self.case.check
        if not check(_downloaded(call()), self.expected, *self.inputs):
            raise wrong_result(name, self.case)
        self._record(name, is_resident, times_of(call))

    def _measure_ours(self, is_resident: bool, call: Callable[[], Any]) -> None:
        with self.setup.noting_failure("gpusort", self.case), use_device(self.setup.gpu or "cpu"):
            self._measure("gpusort", is_resident, call)
        memory.release_memory()

    def _measure_peer(self, inputs: Sequence[Any], name: str, peer: Peer) -> None:
        functions = {
            "cupy": self.case.run if self.case.has_cupy else None,
            "torch": self.case.run_torch,
        }
        if run := functions.get(name):
            is_resident = inputs is not self.inputs
            make_call = peer.on_resident if is_resident else peer.on_host
            function = functools.partial(run, importlib.import_module(name))
            self._measure(name, is_resident, make_call(function, *inputs))

    def time_round_trips(self) -> None:
        on_cpu = functools.partial(self.case.run, np, *self.inputs)
        answer, seconds = timed(on_cpu)
        self.expected = _downloaded(answer)
        if self.setup.link:
            self._record("link", False, [self.setup.link.seconds_for(self.inputs, self.expected)])
        self._measure_ours(False, lambda: _downloaded(self.ours(*self.inputs)))
        self._record(
            self.case.cpu_library, False, [seconds] if seconds > SLOW_SECONDS else times_of(on_cpu)
        )
        if self.setup.polars and self.case.run_polars:
            with self.setup.noting_failure(_polars.NAME, self.case):
                call = functools.partial(self.case.run_polars, self.setup.polars, *self.inputs)
                self._measure(_polars.NAME, False, call)
        self.setup.for_each_peer(self.case, functools.partial(self._measure_peer, self.inputs))

    def time_resident(self) -> None:
        case, workshop = self.case, self.setup.workshop
        inputs = [
            workshop.upload(a) if case.has_cupy else to_device(a, workshop.gpu) for a in self.inputs
        ]
        if self.expected is None:
            # No round trip gave the answer. CuPy finds it minutes sooner than NumPy would.
            is_on_gpu = case.has_cupy and workshop.xp is not np and not case.check_peer
            xp, operands = (workshop.xp, inputs) if is_on_gpu else (np, self.inputs)
            self.expected = _downloaded(case.run(xp, *operands))

        def to_the_end() -> Any:
            result = self.ours(*inputs)
            # A case may end with CuPy's arithmetic, which is asynchronous.
            if workshop.xp is not np:
                workshop.xp.cuda.get_current_stream().synchronize()
            return result

        self._measure_ours(True, to_the_end)
        self.setup.for_each_peer(case, functools.partial(self._measure_peer, inputs))


def _steps(options: Options, setup: Setup) -> list[Step]:
    """Return a step for each case. Every case has a fixed dtype, so `dtypes` only filters them."""
    cases = []
    for case in CASES:
        if not options.wants(case.function) or case.dtype not in (options.dtypes or DTYPES):
            continue
        if not importlib.util.find_spec(case.cpu_library):
            note = f"{case.label} was left out, since it needs SciPy: pip install 'gpusort[bench]'"
            setup.results.notes.append(note)
            continue
        default_size = case.size if setup.gpu else min(case.size, _MAX_DEFAULT_SIZE_ON_CPU)
        cases += [replace(case, size=size) for size in options.sizes or [default_size]]
    return trial_steps(_Trial, cases, options, setup)


SUITE = Suite(FUNCTIONS, _steps, dtypes=DTYPES, cpu_peers=[_polars.NAME])
