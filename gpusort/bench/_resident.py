"""Times sorts of arrays that are on the GPU, through the Python call and to the end of the work."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .._arrays import bfloat16
from .._arrays.device_handle import OWN_LIBRARY
from .._arrays.device_view import DeviceView
from .._arrays.numpy_sort import may_missort
from .._arrays.operands import operand
from .._core import memory
from .._core.gpus import Device
from .._core.request import New, Request, Rows, all_axes
from .._core.types import FLOAT32, Dtype, is_bfloat16
from .._ops.cast import cast
from ._distributions import generate
from ._link import target_for
from ._options import Options
from ._peers import Peer
from ._resident_tables import ResidentCase, select_cases
from ._suite import Setup, Step
from ._timing import MIN_RUNS, as_tuple, timed
from ._verification import wrong_result

# After one warm-up, an implementation runs until its runs add up to this.
SECONDS_PER_FIGURE = 0.03
MAX_RUNS = 301
# One that takes this long has a single timed run.
SLOW_SECONDS = 0.1
# Making the keys in float64, the right answer, and a peer's indices and scratch.
DEVICE_BYTES_PER_KEY = 64
TOP_COUNT = 50

# Runs once, and returns the result or results, and the seconds that count.
Timed: TypeAlias = Callable[[], tuple[Any, float]]


def _with_cub(keys: Any, gpu: Device) -> Timed:
    view, target = operand(keys), target_for(gpu)
    assert isinstance(view, DeviceView)
    words = New(view.shape, np.dtype(f"u{view.dtype.itemsize}"), OWN_LIBRARY)
    request = Request("cub", {}, (Rows(view, (0,)),), (Rows(words, (0,)),), view.shape[0])

    def run() -> tuple[Any, float]:
        outcome = target.run(request)
        return OWN_LIBRARY.wrap(outcome.results[0]), outcome.compute_seconds

    return run


def _converted(a: Any, dtype: Dtype) -> Any:
    """Return any library's device array as a new DeviceArray, of a dtype that holds its values."""
    view = operand(a)
    assert isinstance(view, DeviceView)
    copy = cast(view, dtype, all_axes(view), "unsafe")
    assert isinstance(copy, DeviceView)
    return OWN_LIBRARY.wrap(copy)


class _Trial:
    """One case's inputs and right answers."""

    def __init__(self, case: ResidentCase, setup: Setup) -> None:
        self.case, self.setup, self.workshop = case, setup, setup.workshop
        shape = (case.size,) if case.row_length == case.size else (-1, case.row_length)
        is_cut = case.dtype == "bfloat16"
        dtypes = ["float32" if is_cut else case.dtype, case.value_dtype or case.dtype]
        inputs = [
            generate(case.distribution, dtype, case.size, seed, self.workshop.xp).reshape(shape)
            for seed, dtype in enumerate(dtypes[: 2 if case.function == "sort_by_key" else 1])
        ]
        self.keys = inputs[0]
        if is_cut:
            self.keys.view(np.uint16)[..., ::2] = 0  # Now bfloat16 holds them exactly.
            self.inputs = [_converted(self.workshop.to_gpu(self.keys), bfloat16.find_dtype())]
        else:
            self.inputs = list(map(self.workshop.to_gpu, inputs))
        self.expected = self._answers(*inputs)

    def _from_gpu(self, result: Any) -> Any:
        """The workshop may lack bfloat16, so it gets float32."""
        if self.case.dtype == "bfloat16" and is_bfloat16(operand(result).dtype):
            result = _converted(result, FLOAT32)
        return self.workshop.from_gpu(result)

    def _answers(self, keys: Any, *values: Any) -> list[Any]:
        xp, function = self.workshop.xp, self.case.function
        sort = functools.partial(np.sort, stable=may_missort(keys.dtype)) if xp is np else xp.sort
        if function == "sort":
            return [sort(keys)]
        if function == "top_k":
            order = self.workshop.stable_argsort(-keys)
            return [-sort(-keys)[..., :TOP_COUNT], order[..., :TOP_COUNT]]
        order = self.workshop.stable_argsort(keys)
        return [order] if function == "argsort" else [a[order] for a in (keys, *values)]

    def time_all(self) -> None:
        case = self.case
        ours = self._function_of(sys.modules["gpusort"])
        self._measure("gpusort", functools.partial(timed, ours, *self.inputs), self.expected)
        if case.function == "sort" and case.row_length == case.size and self.keys.dtype.kind != "c":
            as_words = self.workshop.xp.sort(self.keys.view(f"u{self.keys.itemsize}"))
            self._measure("cub", _with_cub(self.inputs[0], self.workshop.gpu), [as_words])
        for name, peer in self.setup.peers.items():
            if name in case.peers:
                with self.setup.noting_failure(name, case):
                    self._measure_peer(name, peer)

    def _function_of(self, library: object) -> Any:
        function = getattr(library, self.case.function)
        return (lambda a: function(a, TOP_COUNT)) if self.case.function == "top_k" else function

    def _measure_peer(self, name: str, peer: Peer) -> None:
        call = peer.on_resident(self._function_of(peer), *self.inputs)
        if self.case.function == "top_k":  # A peer may take any of several equal keys.
            self._measure(name, functools.partial(timed, lambda: call()[0]), self.expected[:1])
        else:
            self._measure(name, functools.partial(timed, call), self.expected)

    def _measure(self, name: str, run: Timed, expected: list[Any]) -> None:
        """Checks the first result and the last."""
        result, seconds = run()
        self._check(name, result, expected)
        times: list[float] = []
        while not times or _needs_more(times):
            del result  # Or each run would need fresh memory.
            result, seconds = run()
            times.append(seconds)
        self._check(name, result, expected)
        self.setup.record(self.case.subject, name, times, is_resident=True)

    def _check(self, name: str, result: Any, expected: list[Any]) -> None:
        for actual, wanted in zip(map(self._from_gpu, as_tuple(result)), expected, strict=True):
            if not _are_equal(actual, wanted):
                raise wrong_result(name, self.case)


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


def _measure(case: ResidentCase, setup: Setup) -> None:
    with setup.noting_failure("gpusort", case):
        _Trial(case, setup).time_all()


def _release_memory(setup: Setup) -> None:
    memory.release_memory()
    setup.workshop.release_memory()
    for peer in setup.peers.values():
        peer.release_memory()


def steps(options: Options, setup: Setup, gpu: Device) -> Iterator[Step]:
    largest = gpu.total_memory // DEVICE_BYTES_PER_KEY
    cases = [case for case in select_cases(options) if options.sizes or case.size <= largest]
    for title, table in itertools.groupby(cases, lambda case: f"resident {case.table}"):
        yield from (Step(title, functools.partial(_measure, case, setup)) for case in table)
        yield Step(title, functools.partial(_release_memory, setup))
