"""The suite "large": times sorts under a memory limit, and from one file into another.

NumPy would take minutes to sort these inputs, so a result is checked for its order and its contents
instead of against NumPy's.
"""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._cli.file_sort import sort_file
from .._cli.replacement import unwinding_on_signals
from .._core import host, memory
from .._core.sizes import format_size
from .._core.types import Array
from .._ops.sort import argsort, sort
from .._ops.sort_by_key import sort_by_key
from ._distributions import generate, usual_distribution
from ._options import ROUND_TRIP, Options
from ._suite import Setup, Step, Subject, Suite, first_line
from ._timing import times_of
from ._verification import wrong_result

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sort": sort,
    "argsort": argsort,
    "sort_by_key": sort_by_key,
}

_DEFAULT_BYTES = 8 << 30
_DEFAULT_BYTES_ON_CPU = 128 << 20
# The largest case holds 10/8 of the keys three times over, and the cache of results needs room too.
_RAM_PER_KEY_BYTE = 6
_LEAST_LIMIT_BYTES = 64 << 20
_CHUNK_LENGTH = 1 << 22


@dataclass(frozen=True)
class LargeCase:
    table: str
    function: str
    dtype: str
    size: int
    limit: int | None
    is_on_disk: bool = False

    @property
    def label(self) -> str:
        limit = "no limit" if self.limit is None else f"limit {format_size(self.limit)}"
        return f"{format_size(self.size * np.dtype(self.dtype).itemsize)}, {limit}"


def _cases_of(function: str, dtype: str, size: int, has_gpu: bool) -> Iterator[LargeCase]:
    key_bytes = size * np.dtype(dtype).itemsize
    loose, tight = (max(key_bytes // divisor, _LEAST_LIMIT_BYTES) for divisor in (8, 32))
    name = f"{function}, {dtype}"
    if has_gpu:
        case = LargeCase(f"{name}, by limit", function, dtype, size, None)
        case = case if function == "sort" else replace(case, size=max(size // 4, 1))
        yield from (
            replace(case, limit=x) for x in dict.fromkeys([None, loose, tight, _LEAST_LIMIT_BYTES])
        )
    elif function != "sort":
        yield LargeCase(f"{name}, in memory", function, dtype, max(size // 4, 1), None)
    if has_gpu and function == "sort":
        case = LargeCase(f"{name}, ten times the data", function, dtype, max(size // 8, 1), tight)
        yield from (case, replace(case, size=10 * case.size))
    if function == "sort":
        length, limit = max(size // 4, 1), tight if has_gpu else None
        yield LargeCase(f"{name}, from file to file", function, dtype, length, limit, True)


def _cases(options: Options, has_gpu: bool) -> list[LargeCase]:
    """Return the cases. A size applies to the first table, and the rest are in proportion to it."""
    most = min(host.available_ram() // _RAM_PER_KEY_BYTE, _DEFAULT_BYTES)
    key_bytes = 1 << most.bit_length() - 1 if has_gpu else min(most, _DEFAULT_BYTES_ON_CPU)
    return [
        case
        for function in options.functions or FUNCTIONS
        for dtype in options.dtypes or ["float32"]
        for size in options.sizes or [key_bytes // np.dtype(dtype).itemsize]
        for case in _cases_of(function, dtype, size, has_gpu)
    ]


def _by_chunk(work: Callable[[int], Any], length: int) -> list[Any]:
    with ThreadPoolExecutor(host.thread_count()) as pool:
        return list(pool.map(work, range(0, length, _CHUNK_LENGTH)))


def _make_keys(dtype: str, size: int) -> Array:
    keys = np.empty(size, dtype)

    def fill(first: int) -> None:
        chunk = keys[first : first + _CHUNK_LENGTH]
        chunk[...] = generate(usual_distribution(dtype), dtype, len(chunk), seed=first)

    _by_chunk(fill, size)
    return keys


def _digest(a: Array) -> int:
    """Return a checksum of `a` that does not depend on the order of its values."""

    def of_chunk(first: int) -> int:
        chunk = a[first : first + _CHUNK_LENGTH] + 0  # NumPy's sort may change a zero's sign.
        words = chunk.view(f"u{a.itemsize}").astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return int((words ^ words >> np.uint64(32)).sum())

    return sum(_by_chunk(of_chunk, len(a))) % 2**64


def _is_sorted(a: Array) -> bool:
    def of_chunk(first: int) -> bool:
        chunk = a[first : first + _CHUNK_LENGTH + 1]
        return bool(np.all(chunk[:-1] <= chunk[1:]))

    return all(_by_chunk(of_chunk, len(a)))


def _is_stable_order(keys: Array, order: Array, ordered: Array | None) -> bool:
    """Return whether `order` sorts `keys` stably, and gives `ordered` unless that is None.

    If the keys rise, and the positions rise among equal keys, then no position can occur twice.
    """

    def of_chunk(first: int) -> bool:
        stretch = slice(first, first + _CHUNK_LENGTH + 1)
        at = order[stretch]
        chunk = keys[at]
        rises = (chunk[:-1] < chunk[1:]) | ((chunk[:-1] == chunk[1:]) & (at[:-1] < at[1:]))
        is_moved = ordered is None or np.array_equal(chunk, ordered[stretch])
        return bool(at.min() >= 0 and rises.all() and is_moved)

    return len(order) == len(keys) and all(_by_chunk(of_chunk, len(keys)))


class _Keys:
    """One input, which successive cases share."""

    def __init__(self, case: LargeCase) -> None:
        self.identity = (case.function, case.dtype, case.size)
        self.keys = _make_keys(case.dtype, case.size)
        self.operands = [self.keys]
        if case.function == "sort_by_key":
            self.operands.append(np.arange(case.size, dtype=np.min_scalar_type(case.size)))

    @functools.cached_property
    def digest(self) -> int:
        return _digest(self.keys)

    def is_answer(self, function: str, result: Any) -> bool:
        if function == "sort":
            return _is_sorted(result) and _digest(result) == self.digest
        ordered, order = (None, result) if function == "argsort" else result
        return _is_stable_order(self.keys, order, ordered)


def _sort_on_disk(folder: Path, device: str) -> Any:
    sort_file(folder / "in.npy", folder / "out.npy", device=device)
    return np.load(folder / "out.npy", mmap_mode="r")


class _Runner:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.data: _Keys | None = None
        setup.stack.callback(memory.release_memory)

    def step(self, case: LargeCase) -> None:
        try:
            if not self.data or self.data.identity != (case.function, case.dtype, case.size):
                # Free the old keys first, since the new ones may need their memory.
                self.data = None
                self.data = _Keys(case)
            self._measure(case, self.data)
        except (MemoryError, OSError) as error:
            self.setup.results.notes.append(f"{case.table}: {case.label}: {first_line(error)}")

    def _measure(self, case: LargeCase, data: _Keys) -> None:
        gpu, link = self.setup.gpu or "cpu", self.setup.link
        memory.release_memory()
        with contextlib.ExitStack() as stack:
            stack.enter_context(memory.use_memory_limit(case.limit))
            call = functools.partial(FUNCTIONS[case.function], *data.operands, device=gpu)
            if case.is_on_disk:
                stack.enter_context(unwinding_on_signals())
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpusort-")))
                np.save(folder / "in.npy", data.keys)
                call = functools.partial(_sort_on_disk, folder, str(gpu))
            if not data.is_answer(case.function, call()):
                raise wrong_result("gpusort", f"{case.table}: {case.label}")
            times = times_of(call)
        name = usual_distribution(case.dtype)
        subject = Subject(case.table, case.function, case.dtype, name, case.size, case.size)
        record = functools.partial(
            self.setup.record, subject, job=case.label, memory_limit=case.limit
        )
        record("gpusort", times, False, peak_bytes=memory.memory_info(gpu).peak)
        if link:
            size = sum(a.nbytes for a in data.operands)
            seconds = link.seconds(size, 8 * case.size if case.function == "argsort" else size)
            record("link", [seconds], False, peak_bytes=None)


def _steps(options: Options, setup: Setup) -> list[Step]:
    runner, cases = _Runner(setup), _cases(options, setup.gpu is not None)
    return [Step(case.table, functools.partial(runner.step, case)) for case in cases]


# None of the peers sorts what does not fit.
SUITE = Suite(list(FUNCTIONS), _steps, parts=[ROUND_TRIP], has_peers=False)
