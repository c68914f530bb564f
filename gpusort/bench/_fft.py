"""The suite "fft": times spectra and filters, both by round trip and resident on the GPU."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core import host, memory
from ._distributions import generate, usual_distribution
from ._fft_functions import FUNCTIONS, import_scipy, scipy_on_all_cores
from ._fft_peers import float_dtype
from ._options import Options
from ._peers import Peer
from ._suite import Setup, Step, Subject, Suite, powers_of_two, trial_steps
from ._tables import size_name
from ._timing import SLOW_SECONDS, timed, times_of
from ._verification import checked_error, relative_error

# The tables by size, which show where the GPU overtakes, have rows of this length.
_USUAL_LENGTH = 1024
_SMALL_SIZES = powers_of_two(14, 17, 20, 23)

# This is enough for SciPy's spectrogram in double precision, which needs the most RAM.
_RAM_BYTES_PER_SAMPLE = 64
_MAX_DEFAULT_SIZE_ON_CPU = 1 << 22


class _Case(Subject):
    """One input of the suite. `row_length` is any of the lengths that `_fft_peers` explains."""

    def __str__(self) -> str:
        return f"{self.function} of {self.size} {self.dtype} by {self.row_length}"


def _cases(function: str, dtype: str, sizes: Sequence[int] | None, largest: int) -> Iterator[_Case]:
    """Yield the cases of the tables by row length, and then those of the table by size.

    If `sizes` are given, each gets a table by row length, and the table by size is left out.
    """
    name, own = usual_distribution(dtype), FUNCTIONS[function]
    for size in sizes or [min(own.size, largest)]:
        table = f"{function}, {size_name(size)} {dtype}"
        if own.describe:
            yield from (_Case(table, function, dtype, name, size, n) for n in own.lengths)
            continue
        for length in sorted({min(length, size) for length in own.lengths}):
            yield _Case(table, function, dtype, name, size - size % length, length)
    table = f"{function}, {dtype} by {_USUAL_LENGTH}"
    for size in _SMALL_SIZES if own.has_small_sizes and not sizes else ():
        if size <= largest:
            yield _Case(table, function, dtype, name, size, _USUAL_LENGTH)


class _Trial:
    """One case's samples, SciPy's time, and a part of the right answer."""

    def __init__(self, case: _Case, setup: Setup) -> None:
        self.case, self.setup = case, setup
        self.function = function = FUNCTIONS[case.function]
        samples = generate(case.distribution, case.dtype, case.size)
        self.samples = function.make_input(samples, case.row_length)
        self.scipy = functools.partial(
            scipy_on_all_cores, case.function, self.samples, case.row_length
        )
        import_scipy()  # This keeps SciPy's imports out of its time.
        answer, self.first_scipy_seconds = timed(self.scipy)
        part_count = answer.size * (2 if answer.dtype.kind == "c" else 1)
        self.result_bytes = part_count * float_dtype(case.dtype).itemsize
        exact = function.exact_part
        self.expected = (
            exact(self.samples)
            if exact
            else function.part(answer).astype(np.promote_types(answer.dtype, "f8"))
        )
        self.label = {"job": function.describe(case.row_length)} if function.describe else {}
        self.scipy_error = relative_error(function.part(answer), self.expected)

    def _measure(self, name: str, is_resident: bool, call: Callable[[], Any]) -> None:
        """Check the result of one call, and then time further calls. A slow one is timed once."""
        error = checked_error(name, self.case, self.function.part(call()), self.expected)
        seconds = timed(call)[1]
        times = [seconds] if seconds > SLOW_SECONDS else times_of(call)
        self.setup.record(self.case, name, times, is_resident, error=error, **self.label)

    def _measure_ours(self, name: str, call: Callable[..., Any], samples: Any) -> None:
        with self.setup.noting_failure(name, self.case):
            is_resident = samples is not self.samples
            self._measure(name, is_resident, lambda: call(samples, self.case.row_length))
        memory.release_memory()

    def _measure_peer(self, samples: Any, name: str, peer: Peer) -> None:
        if function := peer.spectra.get(self.case.function):
            is_resident, length = samples is not self.samples, self.case.row_length
            make_call = peer.on_resident if is_resident else peer.on_host
            self._measure(name, is_resident, make_call(lambda x: function(x, length), samples))

    def time_round_trips(self) -> None:
        case, setup, samples = self.case, self.setup, self.samples
        if setup.link:
            seconds = setup.link.seconds(samples.nbytes, self.result_bytes)
            setup.record(case, "link", [seconds], False, error=None, **self.label)
        for name, call in setup.on_each_device(self.function.fresh_call()).items():
            self._measure_ours(name, call, samples)
        if self.first_scipy_seconds > SLOW_SECONDS:
            setup.record(
                case,
                "scipy",
                [self.first_scipy_seconds],
                False,
                error=self.scipy_error,
                **self.label,
            )
        else:
            self._measure("scipy", False, self.scipy)
        setup.for_each_peer(case, functools.partial(self._measure_peer, samples))

    def time_resident(self) -> None:
        resident = self.setup.workshop.upload(self.samples)
        self._measure_ours("gpusort", self.function.fresh_call(), resident)
        self.setup.for_each_peer(self.case, functools.partial(self._measure_peer, resident))


def _steps(options: Options, setup: Setup) -> list[Step]:
    largest = 1 << (host.usable_ram() // _RAM_BYTES_PER_SAMPLE).bit_length() - 1
    largest = largest if setup.gpu else min(largest, _MAX_DEFAULT_SIZE_ON_CPU)
    cases = [
        case
        for function in filter(options.wants, FUNCTIONS)
        for dtype in options.dtypes or ["int16"]
        for case in _cases(function, dtype, options.sizes, largest)
    ]
    return trial_steps(_Trial, cases, options, setup)


SUITE = Suite(list(FUNCTIONS), _steps)
