"""The suite "jobs": what people sort for, beside NumPy or SciPy, CuPy and PyTorch."""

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
from ._job_table import DTYPES, FUNCTIONS, JOBS, BenchJob
from ._options import Options
from ._peers import Peer
from ._suite import Setup, Step, Subject, Suite, trial_steps
from ._timing import SLOW_SECONDS, as_tuple, timed, times_of
from ._verification import wrong_result

_MAX_DEFAULT_SIZE_ON_CPU = 1 << 20


def _downloaded(result: Any) -> tuple[Array, ...]:
    return tuple(map(to_host, as_tuple(result)))


class _Trial:
    """One job's inputs, and the right answer once it is known."""

    def __init__(self, job: BenchJob, setup: Setup) -> None:
        self.job, self.setup, self.inputs = job, setup, job.make(job)
        self.ours = functools.partial(job.run, importlib.import_module("gpusort"))
        self.expected: tuple[Array, ...] | None = None
        importlib.import_module(job.cpu_module)  # Or its first run would be timed with the import.

    def _record(self, name: str, is_resident: bool, times: list[float]) -> None:
        job = self.job
        subject = Subject(job.table, job.function, job.dtype, job.distribution, job.size, job.size)
        self.setup.record(subject, name, times, is_resident, job=str(job))

    def _measure(self, name: str, is_resident: bool, call: Callable[[], Any]) -> None:
        check = self.job.check if name == "gpusort" else self.job.check_peer or self.job.check
        if not check(_downloaded(call()), self.expected, *self.inputs):
            raise wrong_result(name, self.job)
        self._record(name, is_resident, times_of(call))

    def _measure_ours(self, is_resident: bool, call: Callable[[], Any]) -> None:
        with self.setup.noting_failure("gpusort", self.job), use_device(self.setup.gpu or "cpu"):
            self._measure("gpusort", is_resident, call)
        memory.release_memory()

    def _measure_peer(self, inputs: Sequence[Any], name: str, peer: Peer) -> None:
        runs = {"cupy": self.job.run if self.job.has_cupy else None, "torch": self.job.run_torch}
        if run := runs.get(name):
            is_resident = inputs is not self.inputs
            make_call = peer.on_resident if is_resident else peer.on_host
            function = functools.partial(run, importlib.import_module(name))
            self._measure(name, is_resident, make_call(function, *inputs))

    def time_round_trips(self) -> None:
        on_cpu = functools.partial(self.job.run, np, *self.inputs)
        answer, seconds = timed(on_cpu)
        self.expected = _downloaded(answer)
        if self.setup.link:
            self._record("link", False, [self.setup.link.seconds_for(self.inputs, self.expected)])
        self._measure_ours(False, lambda: _downloaded(self.ours(*self.inputs)))
        self._record(
            self.job.cpu_library, False, [seconds] if seconds > SLOW_SECONDS else times_of(on_cpu)
        )
        self.setup.for_each_peer(self.job, functools.partial(self._measure_peer, self.inputs))

    def time_resident(self) -> None:
        job, workshop = self.job, self.setup.workshop
        inputs = [
            workshop.upload(a) if job.has_cupy else to_device(a, workshop.gpu) for a in self.inputs
        ]
        if self.expected is None:  # With no round trips to time, CuPy spares minutes of NumPy.
            is_on_gpu = job.has_cupy and workshop.xp is not np and not job.check_peer
            xp, operands = (workshop.xp, inputs) if is_on_gpu else (np, self.inputs)
            self.expected = _downloaded(job.run(xp, *operands))

        def to_the_end() -> Any:
            result = self.ours(*inputs)
            if workshop.xp is not np:  # A task may end with arithmetic of CuPy's.
                workshop.xp.cuda.get_current_stream().synchronize()
            return result

        self._measure_ours(True, to_the_end)
        self.setup.for_each_peer(job, functools.partial(self._measure_peer, inputs))


def _steps(options: Options, setup: Setup) -> list[Step]:
    """Each job has its own dtype, so the option only chooses among them."""
    jobs = []
    for job in JOBS:
        if not options.wants(job.function) or job.dtype not in (options.dtypes or DTYPES):
            continue
        if not importlib.util.find_spec(job.cpu_library):
            note = f"{job.label} was left out, since it needs SciPy: pip install 'gpusort[bench]'"
            setup.results.notes.append(note)
            continue
        default_size = job.size if setup.gpu else min(job.size, _MAX_DEFAULT_SIZE_ON_CPU)
        jobs += [replace(job, size=size) for size in options.sizes or [default_size]]
    return trial_steps(_Trial, jobs, options, setup)


SUITE = Suite(FUNCTIONS, _steps, dtypes=DTYPES)
