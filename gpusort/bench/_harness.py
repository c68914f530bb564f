"""Runs a suite: finds the GPU and the peers, and measures each case on all of them."""

import contextlib
import importlib.util
import itertools
import platform
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _host, _info, _selection
from .._devices import Device
from .._errors import DeviceMemoryError, DeviceUnavailableError, FallbackWarning
from .._memory import release_memory
from .._native import AllocationError
from . import _fft, _fft_functions, _gemm, _job_table, _jobs, _large, _resident, _sort, _transfer
from ._case import SLOW_SECONDS, Case
from ._link import Link, first_call_seconds, measure_link
from ._options import check_names, checked_sizes, dtype_name, select_tables
from ._peers import PEERS, Peer
from ._resident_tables import ResidentCase, select_cases
from ._results import Results, first_line
from ._suite import Suite, Table

_EXACT_SUITES = {"sort": _sort.SUITE, "transfer": _transfer.SUITE}
# The functions of each.
SUITES = {name: list(suite.functions) for name, suite in _EXACT_SUITES.items()} | {
    "fft": list(_fft_functions.FUNCTIONS),
    "gemm": ["matmul"],
    "jobs": _job_table.FUNCTIONS,
    "large": list(_large.FUNCTIONS),
}
PARTS = ("round-trip", "resident")

# Inputs, the right answer, kept results and temporaries, as a multiple of the keys.
RAM_PER_KEY_BYTE = 12
# Without a GPU there is little to learn from waiting for the large sizes.
MAX_DEFAULT_SIZE_ON_CPU = 1 << 22
MAX_DEFAULT_JOB_SIZE_ON_CPU = 1 << 20
MAX_DEFAULT_SIDE_ON_CPU = 1024


def _measure(
    case: Case, gpu: Device | None, link: Link | None, peers: dict[str, Peer], results: Results
) -> None:
    if link:
        sizes = (sum(a.nbytes for a in arrays) for arrays in (case.inputs, case.expected))
        results.rows.append(case.row("link", [link.seconds(*sizes)]))

    for name, implementation in case.function.gpusort(gpu).items():
        release_memory()  # Buffers left by earlier figures would flatter kept results.
        try:
            results.rows.append(case.row(name, case.time(name, implementation)))
        except (DeviceMemoryError, AllocationError, FallbackWarning) as error:
            results.notes.append(f"{name}, {case}: {error}")
    release_memory()

    is_slow = case.first_numpy_seconds > SLOW_SECONDS
    times = [case.first_numpy_seconds] if is_slow else case.time("numpy", case.function.numpy)
    results.rows.append(case.row("numpy", times))

    for name, peer in peers.items():
        try:
            results.rows.append(case.row(name, case.time(name, case.function.peer(peer))))
        except Exception as error:  # Out of memory, a dtype it lacks, or a wrong result.
            results.notes.append(f"{name}, {case}: {first_line(error)}")
        peer.release_memory()


def _open_peers(
    names: Sequence[str] | None, gpu: Device, stack: contextlib.ExitStack, results: Results
) -> dict[str, Peer]:
    peers = {}
    for name in PEERS if names is None else names:
        if names is None and not importlib.util.find_spec(name):
            continue
        try:
            peer = stack.enter_context(PEERS[name](gpu.index))
            peer.upload(np.zeros(1, np.float32))
        except Exception as error:  # Missing, or built without CUDA.
            results.notes.append(f"{name} cannot use {gpu}: {first_line(error)}")
        else:
            peers[name] = peer
    return peers


def _find_gpu(device: _selection.DeviceLike, notes: list[str]) -> Device | None:
    choice = _selection.choose(device)
    try:
        return None if choice == "cpu" else _selection.gpu_for(choice)
    except DeviceUnavailableError as error:
        if choice != "auto":
            raise
        notes.append(f"Only the CPU was timed: {error}")
        return None


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def _run_round_trips(
    suite: Suite,
    tables: list[Table],
    are_sizes_given: bool,
    gpu: Device | None,
    link: Link | None,
    peers: dict[str, Peer],
    results: Results,
) -> Iterator[None]:
    """Yields after each table, as does the next."""
    for table in tables:
        largest = _host.usable_ram() // RAM_PER_KEY_BYTE // np.dtype(table.dtype).itemsize
        largest = largest if gpu else min(largest, MAX_DEFAULT_SIZE_ON_CPU)
        for size in table.sizes:
            if are_sizes_given or size <= largest:
                for case in Case(suite, table, size).variants():
                    _measure(case, gpu, link, peers, results)
        yield


def _run_resident(
    cases: list[ResidentCase], gpu: Device, peers: dict[str, Peer], results: Results
) -> Iterator[None]:
    with _resident.open_workshop(gpu) as workshop:
        for _, table in itertools.groupby(cases, lambda case: case.table):
            for case in table:
                _resident.measure(case, gpu, workshop, peers, results)
            _resident.release_memory(workshop, peers)
            yield


def _run_trials(
    make_trial: Callable[[Any, Results], _fft.Trial | _gemm.Trial | _jobs.Trial],
    cases: Sequence[_fft.FftCase | _gemm.GemmCase | _job_table.BenchJob],
    only: str | None,
    gpu: Device | None,
    link: Link | None,
    peers: dict[str, Peer],
    results: Results,
) -> Iterator[None]:
    """A case's round trip and its resident run share their input and the right answer."""
    with contextlib.ExitStack() as stack:
        workshop = None
        if gpu and only != "round-trip":
            workshop = stack.enter_context(_resident.open_workshop(gpu))
        for _, table in itertools.groupby(cases, lambda case: case.table):
            for case in table:
                trial = make_trial(case, results)
                if only != "resident":
                    trial.time_round_trips(gpu, link, peers)
                if workshop:
                    trial.time_resident(workshop, peers)
            yield


def run(
    suite_name: str,
    sizes: Sequence[int] | None,
    dtypes: Sequence[DTypeLike] | None,
    functions: Sequence[str] | None,
    peer_names: Sequence[str] | None,
    device: _selection.DeviceLike,
    only: str | None,
    on_table: Callable[[Results], None] = lambda _: None,
) -> Results:
    """`on_table` is given the results so far, each time that a table is complete."""
    check_names("the suite", [suite_name], SUITES)
    check_names("functions", functions or (), SUITES[suite_name])
    names = None
    if dtypes is not None and suite_name == "jobs":
        names = ["S16" if dtype == "S16" else dtype_name(dtype) for dtype in dtypes]
        check_names("dtypes", names, _job_table.DTYPES)
    elif dtypes is not None:
        names = list(map(dtype_name, dtypes))
    if suite_name == "gemm":
        check_names("dtypes", names or (), ["float32"])
    sizes = None if sizes is None else checked_sizes(sizes)
    check_names("peers", peer_names or (), PEERS)
    parts = PARTS[:1] if suite_name in ("transfer", "large") else PARTS
    check_names("only", [] if only is None else [only], parts)
    results = Results(suite_name, {}, [], [])
    gpu = _find_gpu(device, results.notes)
    if only == "resident" and not gpu:
        results.notes.append("Resident figures need a GPU, so nothing was timed.")
    with contextlib.ExitStack() as stack:
        # A fallback would time NumPy under gpusort's name.
        stack.enter_context(warnings.catch_warnings(action="error", category=FallbackWarning))
        first_call = first_call_seconds(gpu) if gpu and only != "resident" else None
        link = measure_link(gpu) if gpu and only != "resident" else None
        has_peers = suite_name != "large"  # None of them sorts what does not fit.
        peers = _open_peers(peer_names, gpu, stack, results) if gpu and has_peers else {}
        results.machine.update(
            _info.collect(),
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            cpu=_cpu_name(),
            gpu=gpu and gpu.name,
            link=link and asdict(link),
            first_call_seconds=first_call,
            peer_versions={name: peer.version for name, peer in peers.items()},
        )
        parts_to_run = []
        if suite_name == "fft" and (gpu or only != "resident"):
            largest = sys.maxsize if gpu else MAX_DEFAULT_SIZE_ON_CPU
            fft_cases = _fft.select_cases(sizes, names, functions, largest)
            parts_to_run.append(_run_trials(_fft.Trial, fft_cases, only, gpu, link, peers, results))
        if suite_name == "gemm" and (gpu or only != "resident"):
            gemm_cases = _gemm.select_cases(sizes, sys.maxsize if gpu else MAX_DEFAULT_SIDE_ON_CPU)
            parts_to_run.append(
                _run_trials(_gemm.Trial, gemm_cases, only, gpu, link, peers, results)
            )
        if suite_name == "jobs" and (gpu or only != "resident"):
            largest = sys.maxsize if gpu else MAX_DEFAULT_JOB_SIZE_ON_CPU
            jobs = _jobs.select_cases(sizes, names, functions, largest)
            parts_to_run.append(_run_trials(_jobs.Trial, jobs, only, gpu, link, peers, results))
        if suite_name == "large":
            large_cases = _large.select_cases(sizes, names, functions, gpu is not None)
            parts_to_run.append(_large.run(large_cases, gpu, link, results))
        if suite_name in _EXACT_SUITES and only != "resident":
            suite = _EXACT_SUITES[suite_name]
            tables = select_tables(suite, sizes, names, functions)
            parts_to_run.append(
                _run_round_trips(suite, tables, sizes is not None, gpu, link, peers, results)
            )
        if gpu and suite_name == "sort" and only != "round-trip":
            cases = select_cases(sizes, names, functions)
            cases = [case for case in cases if sizes is not None or _resident.fits(case, gpu)]
            parts_to_run.append(_run_resident(cases, gpu, peers, results))
        for _ in itertools.chain(*parts_to_run):
            on_table(results)
    return results
