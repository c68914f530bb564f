"""The suite "jobs": what people sort for, beside NumPy or SciPy, CuPy and PyTorch."""

import functools
import importlib
import importlib.util
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from .. import _memory
from .._devices import Device
from .._errors import Error
from .._numpy_sort import Array
from .._selection import use_device
from .._transfers import to_device, to_host
from ._case import SLOW_SECONDS, repeated, seconds_of
from ._job_table import JOBS, BenchJob
from ._link import Link
from ._peers import Peer
from ._resident import Workshop
from ._resident_tables import size_name
from ._results import Results, first_line


def select_cases(
    sizes: Sequence[int] | None,
    dtypes: Sequence[str] | None,
    functions: Sequence[str] | None,
    max_default_size: int,
) -> list[BenchJob]:
    """Each job has its own dtype, so `dtypes` only chooses among them."""
    return [
        replace(job, size=size)
        for job in JOBS
        if job.function in (functions or [job.function]) and job.dtype in (dtypes or [job.dtype])
        for size in sizes or [min(job.size, max_default_size)]
    ]


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _downloaded(result: Any, download: Callable[[Any], Array] = to_host) -> tuple[Array, ...]:
    return tuple(map(download, _as_tuple(result)))


class Trial:
    """One job's inputs, and the right answer once it is known."""

    def __init__(self, job: BenchJob, results: Results) -> None:
        self.job, self.results, self.inputs = job, results, job.make(job)
        self.ours = functools.partial(job.run, importlib.import_module("gpusort"))
        self.label = f"{job.label}; {size_name(job.size)} {job.dtype}"
        self.expected: tuple[Array, ...] | None = None
        self.has_cpu_library = importlib.util.find_spec(job.cpu_library) is not None
        if self.has_cpu_library:  # Now, or its first run would be timed with the import.
            importlib.import_module(job.cpu_module)
        else:
            results.notes.append(f"{self.label} was left out, since checking it needs SciPy")

    def _add_row(self, name: str, is_resident: bool, times: list[float]) -> None:
        job = self.job
        self.results.rows.append(
            {
                "table": f"resident {job.table}" if is_resident else job.table,
                "function": job.function,
                "dtype": job.dtype,
                "distribution": job.distribution,
                "size": job.size,
                "row_length": job.size,
                "job": self.label,
                "resident": is_resident,
                "keeps_results": False,
                "implementation": name,
                "seconds": statistics.median(times),
                "runs": len(times),
            }
        )

    def _measure(self, name: str, is_resident: bool, call: Callable[[], Any]) -> None:
        check = self.job.check if name == "gpusort" else self.job.check_peer or self.job.check
        try:
            if not check(_downloaded(call()), self.expected, *self.inputs):
                raise Error(f"{name} gave a wrong result for {self.label}")
            self._add_row(name, is_resident, repeated(functools.partial(seconds_of, call)))
        except Exception as fault:  # Of our own faults, only a want of memory is passed over.
            if name == "gpusort" and not isinstance(fault, MemoryError):
                raise
            self.results.notes.append(f"{name}, {self.label}: {first_line(fault)}")

    def _peer_runs(self, peers: dict[str, Peer]) -> dict[str, Callable[..., Any]]:
        runs = {"cupy": self.job.run if self.job.has_cupy else None, "torch": self.job.run_torch}
        return {
            name: functools.partial(run, importlib.import_module(name))
            for name, run in runs.items()
            if run and name in peers
        }

    def time_round_trips(
        self, gpu: Device | None, link: Link | None, peers: dict[str, Peer]
    ) -> None:
        if not self.has_cpu_library:
            return
        on_cpu = functools.partial(self.job.run, np, *self.inputs)
        start = perf_counter()
        self.expected = _downloaded(on_cpu())
        times = [perf_counter() - start]
        if link:
            sizes = (sum(a.nbytes for a in arrays) for arrays in (self.inputs, self.expected))
            self._add_row("link", False, [link.seconds(*sizes)])
        with use_device(gpu or "cpu"):
            self._measure("gpusort", False, lambda: _downloaded(self.ours(*self.inputs)))
        _memory.release_memory()
        if times[0] < SLOW_SECONDS:
            times = repeated(functools.partial(seconds_of, on_cpu))
        self._add_row(self.job.cpu_library, False, times)
        for name, run in self._peer_runs(peers).items():
            self._measure(
                name, False, functools.partial(_round_trip, peers[name], run, self.inputs)
            )
            peers[name].release_memory()

    def time_resident(self, workshop: Workshop, peers: dict[str, Peer]) -> None:
        if not self.has_cpu_library:
            return
        if self.job.has_cupy:
            inputs = [workshop.to_gpu(workshop.xp.asarray(a)) for a in self.inputs]
        else:
            inputs = [to_device(a, workshop.gpu) for a in self.inputs]
        if self.expected is None:  # With no round trips to time, CuPy spares minutes of NumPy.
            is_on_gpu = self.job.has_cupy and workshop.xp is not np and not self.job.check_peer
            xp, operands = (workshop.xp, inputs) if is_on_gpu else (np, self.inputs)
            self.expected = _downloaded(self.job.run(xp, *operands))
        self._measure("gpusort", True, lambda: _finished(workshop, self.ours(*inputs)))
        _memory.release_memory()
        for name, run in self._peer_runs(peers).items():
            adopted = [peers[name].adopt(a) for a in inputs]
            self._measure(name, True, functools.partial(_to_the_end, peers[name], run, adopted))
            peers[name].release_memory()


def _finished(workshop: Workshop, result: Any) -> Any:
    """A task may end with arithmetic of CuPy's, which does not wait for it."""
    if workshop.xp is not np:
        workshop.xp.cuda.get_current_stream().synchronize()
    return result


def _round_trip(peer: Peer, run: Callable[..., Any], inputs: Sequence[Array]) -> Any:
    return _downloaded(run(*map(peer.upload, inputs)), peer.download)


def _to_the_end(peer: Peer, run: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    peer.wait(result := run(*inputs))
    return result
