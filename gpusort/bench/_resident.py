"""Times sorts of arrays that are on the GPU, through the Python call and to the end of the work.

With CuPy, the inputs are made and the results checked on the GPU. Without it NumPy does both, which
takes much longer and changes no figure but gpusort's fixed cost, since it then gets a DeviceArray.
"""

import contextlib
import functools
import importlib
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from .. import _memory, _native, _sorting
from .._device_array import OWN_LIBRARY
from .._device_view import DeviceView, view_of_block
from .._devices import Device
from .._errors import Error
from .._libraries import operand
from .._transfers import to_device, to_host
from ._distributions import generate
from ._link import target_for
from ._peers import Peer
from ._resident_tables import ResidentCase
from ._results import Results, first_line

# After one warm-up, an implementation runs until its runs add up to this.
SECONDS_PER_FIGURE = 0.03
MIN_RUNS = 3
MAX_RUNS = 301
# One that takes this long has a single timed run.
SLOW_SECONDS = 0.1
# Making the keys in float64, the right answer, and a peer's indices and scratch.
DEVICE_BYTES_PER_KEY = 64

# Runs once, and returns the result or results, and the seconds that count.
Timed: TypeAlias = Callable[[], tuple[Any, float]]


@dataclass(frozen=True)
class Workshop:
    """The library that makes inputs and right answers, and the ways between it and the GPU."""

    gpu: Device
    xp: Any
    to_gpu: Callable[[Any], Any]
    from_gpu: Callable[[Any], Any]
    stable_argsort: Callable[[Any], Any]
    release_memory: Callable[[], object]


@contextlib.contextmanager
def open_workshop(gpu: Device) -> Iterator[Workshop]:
    try:
        cupy = importlib.import_module("cupy")
        with cupy.cuda.Device(gpu.index):
            generate("normal", "float32", 1, xp=cupy)
    except Exception:  # It is missing, or lacks its compiler or cuRAND.
        upload = functools.partial(to_device, device=gpu)
        yield Workshop(
            gpu, np, upload, to_host, functools.partial(np.argsort, stable=True), lambda: None
        )
        return
    with cupy.cuda.Device(gpu.index):
        release = cupy.get_default_memory_pool().free_all_blocks
        yield Workshop(gpu, cupy, lambda a: a, cupy.from_dlpack, cupy.argsort, release)


def _by_the_clock(function: Callable[..., Any], *inputs: Any) -> Timed:
    def run() -> tuple[Any, float]:
        start = perf_counter()
        result = function(*inputs)
        return result, perf_counter() - start

    return run


def _with_cub(keys: Any, gpu: Device) -> Timed:
    view, target = operand(keys), target_for(gpu)
    assert isinstance(view, DeviceView)
    word = np.dtype(f"u{view.dtype.itemsize}")

    def run() -> tuple[Any, float]:
        block, (_, seconds, _) = _native.plain_cub_sort(view, target)
        result = view_of_block(block, view.shape, word, gpu.index, OWN_LIBRARY)
        return OWN_LIBRARY.wrap(result), seconds

    return run


def _with_peer(peer: Peer, function: str, inputs: list[Any]) -> Timed:
    call = getattr(peer, function)

    def to_the_end(*arrays: Any) -> Any:
        result = call(*arrays)
        peer.wait(result)
        return result

    return _by_the_clock(to_the_end, *map(peer.adopt, inputs))


class _Trial:
    """One case's inputs and right answers."""

    def __init__(self, case: ResidentCase, workshop: Workshop) -> None:
        self.case, self.workshop = case, workshop
        xp = workshop.xp
        shape = (case.size,) if case.row_length == case.size else (-1, case.row_length)
        inputs = [
            generate(case.distribution, case.dtype, case.size, seed, xp).reshape(shape)
            for seed in range(2 if case.function == "sort_by_key" else 1)
        ]
        if case.function == "sort":
            self.expected = [xp.sort(inputs[0])]
        else:
            order = workshop.stable_argsort(inputs[0])
            self.expected = [order] if case.function == "argsort" else [a[order] for a in inputs]
        self.keys, self.inputs = inputs[0], list(map(workshop.to_gpu, inputs))

    def expected_of_cub(self) -> list[Any]:
        return [self.workshop.xp.sort(self.keys.view(f"u{self.keys.itemsize}"))]

    def measure(self, name: str, run: Timed, expected: list[Any]) -> dict[str, Any]:
        """Checks the first result and the last."""
        result, seconds = run()
        self._check(name, result, expected)
        times: list[float] = []
        while not times or _needs_more(times):
            del result  # Or each run would need fresh memory.
            result, seconds = run()
            times.append(seconds)
        self._check(name, result, expected)
        case = self.case
        return {
            "table": f"resident {case.table}",
            "function": case.function,
            "dtype": case.dtype,
            "distribution": case.distribution,
            "size": case.size,
            "row_length": case.row_length,
            "resident": True,
            "keeps_results": False,
            "implementation": name,
            "seconds": statistics.median(times),
            "runs": len(times),
        }

    def _check(self, name: str, result: Any, expected: list[Any]) -> None:
        results = result if isinstance(result, tuple | list) else (result,)
        for actual, wanted in zip(map(self.workshop.from_gpu, results), expected, strict=True):
            if not _are_equal(actual, wanted):
                raise Error(f"{name} gave a wrong result for {self.case}")


def _needs_more(times: list[float]) -> bool:
    if len(times) < MIN_RUNS:
        return times[0] < SLOW_SECONDS
    return len(times) < MAX_RUNS and sum(times) < SECONDS_PER_FIGURE


def _is_any(flags: Any) -> bool:
    return bool(flags.view(np.uint8).max())  # CuPy has this compiled, and `any` not.


def _are_equal(a: Any, b: Any) -> bool:
    if a.shape != b.shape:
        return False
    # Equal bits settle nearly every case, and take CuPy one kernel for each width.
    word = f"u{a.itemsize}"
    if a.dtype == b.dtype and not _is_any(a.view(word) != b.view(word)):
        return True
    return not _is_any((a != b) & ((a == a) | (b == b)))


def fits(case: ResidentCase, gpu: Device) -> bool:
    return case.size * DEVICE_BYTES_PER_KEY <= gpu.total_memory


def measure(
    case: ResidentCase, gpu: Device, workshop: Workshop, peers: dict[str, Peer], results: Results
) -> None:
    try:
        trial = _Trial(case, workshop)
        ours = _by_the_clock(getattr(_sorting, case.function), *trial.inputs)
        results.rows.append(trial.measure("gpusort", ours, trial.expected))
        if case.function == "sort" and case.row_length == case.size:
            cub = _with_cub(trial.inputs[0], gpu)
            results.rows.append(trial.measure("cub", cub, trial.expected_of_cub()))
    except (MemoryError, _native.AllocationError) as error:
        results.notes.append(f"{case}: {first_line(error)}")
        return
    for name, peer in peers.items() if case.has_peers else ():
        try:
            theirs = _with_peer(peer, case.function, trial.inputs)
            results.rows.append(trial.measure(name, theirs, trial.expected))
        except Exception as error:  # Out of memory, a dtype it lacks, or a wrong result.
            results.notes.append(f"{name}, {case}: {first_line(error)}")


def release_memory(workshop: Workshop, peers: dict[str, Peer]) -> None:
    _memory.release_memory()
    workshop.release_memory()
    for peer in peers.values():
        peer.release_memory()
