"""The suite "fft": from raw samples to spectra, by round trip and on the GPU."""

import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from .. import _host, _memory, _native
from .._devices import Device
from .._errors import Error, FallbackWarning
from .._transfers import to_host
from ._case import repeated, seconds_of
from ._distributions import generate, usual_distribution
from ._fft_functions import FUNCTIONS
from ._link import Link
from ._peers import Peer
from ._resident import Workshop
from ._resident_tables import size_name
from ._results import Results, first_line
from ._suite import on_each_device, powers_of_two

_LARGE_SIZE = 1 << 27
_ROW_LENGTHS = {
    "rfft": (256, 1000, 1024, 4096, 1 << 16),
    "welch": (1000, 4096),
    "spectrogram": (1024,),
    "to_float": (1024,),
}
# The tables by size, which show where the GPU overtakes, have rows of this length.
_USUAL_LENGTH = 1024
_SMALL_SIZES = powers_of_two(14, 17, 20, 23)

# SciPy's spectrogram, in double precision, takes the most.
_RAM_BYTES_PER_SAMPLE = 64
# A result this far from the right one is wrong, whoever gave it.
_MAX_ERROR = 1e-4
# SciPy's first run is its only one if it takes this long.
_SLOW_SECONDS = 0.5


@dataclass(frozen=True)
class FftCase:
    table: str
    function: str
    dtype: str
    size: int
    row_length: int  # Or that of a segment.

    def __str__(self) -> str:
        return f"{self.function} of {self.size} {self.dtype} by {self.row_length}"


def _cases(
    function: str, dtype: str, sizes: Sequence[int] | None, largest: int
) -> Iterator[FftCase]:
    for size in (min(_LARGE_SIZE, largest),) if sizes is None else sizes:
        table = f"{function}, {size_name(size)} {dtype}"
        for length in sorted({min(length, size) for length in _ROW_LENGTHS[function]}):
            yield FftCase(table, function, dtype, size - size % length, length)
    for size in _SMALL_SIZES if sizes is None else ():
        if size <= largest:
            yield FftCase(
                f"{function}, {dtype} by {_USUAL_LENGTH}", function, dtype, size, _USUAL_LENGTH
            )


def select_cases(
    sizes: Sequence[int] | None,
    dtypes: Sequence[str] | None,
    functions: Sequence[str] | None,
    max_default_size: int,
) -> list[FftCase]:
    """Sizes replace that of the tables by length, and leave out the tables by size."""
    largest = (
        1 << min(max_default_size, _host.usable_ram() // _RAM_BYTES_PER_SAMPLE).bit_length() - 1
    )
    return [
        case
        for function in FUNCTIONS
        if functions is None or function in functions
        for dtype in dtypes or ["int16"]
        for case in _cases(function, dtype, sizes, largest)
    ]


class Trial:
    """One case's samples, SciPy's time, and a part of the right answer."""

    def __init__(self, case: FftCase, results: Results) -> None:
        self.case, self.results = case, results
        self.function = function = FUNCTIONS[case.function]
        self.distribution = usual_distribution(case.dtype)
        self.samples = generate(self.distribution, case.dtype, case.size)
        if function.takes_rows:
            self.samples = self.samples.reshape(-1, case.row_length)
        function.scipy(self.samples[:1], 1)  # Its imports.
        start = perf_counter()
        answer = function.scipy(self.samples, case.row_length)
        self.first_scipy_seconds = perf_counter() - start
        self.result_bytes = answer.nbytes
        self.expected = function.exact_part(self.samples, answer)
        self.scipy_error = self._error(answer)

    def _error(self, result: Any) -> float:
        difference = to_host(self.function.part(result)) - self.expected
        return float(np.linalg.norm(difference) / (np.linalg.norm(self.expected) or 1))

    def _add_row(
        self, name: str, is_resident: bool, times: list[float], error: float | None
    ) -> None:
        case = self.case
        self.results.rows.append(
            {
                "table": f"resident {case.table}" if is_resident else case.table,
                "function": case.function,
                "dtype": case.dtype,
                "distribution": self.distribution,
                "size": case.size,
                "row_length": case.row_length,
                "resident": is_resident,
                "keeps_results": False,
                "implementation": name,
                "seconds": statistics.median(times),
                "runs": len(times),
                "error": error,
            }
        )

    def _measure(self, name: str, is_resident: bool, call: Callable[[], Any]) -> None:
        """Checks a run before those that are timed."""
        if not (error := self._error(call())) < _MAX_ERROR:
            raise Error(f"{name} gave a wrong result for {self.case}")
        self._add_row(name, is_resident, repeated(functools.partial(seconds_of, call)), error)

    def _measure_ours(
        self, name: str, is_resident: bool, call: Callable[..., Any], samples: Any
    ) -> None:
        try:
            self._measure(name, is_resident, lambda: call(samples, self.case.row_length))
        except (MemoryError, _native.AllocationError, FallbackWarning) as error:
            self.results.notes.append(f"{name}, {self.case}: {error}")
        _memory.release_memory()

    def _measure_peer(self, name: str, peer: Peer, resident: Any) -> None:
        function, length = peer.spectra[self.case.function], self.case.row_length

        def to_the_end(samples: Any) -> Any:
            peer.wait(result := function(samples, length))
            return result

        try:
            if resident is None:
                self._measure(
                    name, False, lambda: peer.download(function(peer.upload(self.samples), length))
                )
            else:
                self._measure(name, True, functools.partial(to_the_end, peer.adopt(resident)))
        except Exception as error:  # Out of memory, a dtype it lacks, or a wrong result.
            self.results.notes.append(f"{name}, {self.case}: {first_line(error)}")
        peer.release_memory()

    def _measure_peers(self, peers: dict[str, Peer], resident: Any) -> None:
        for name, peer in peers.items():
            if self.case.function in peer.spectra:
                self._measure_peer(name, peer, resident)

    def time_round_trips(
        self, gpu: Device | None, link: Link | None, peers: dict[str, Peer]
    ) -> None:
        if link:
            self._add_row(
                "link", False, [link.seconds(self.samples.nbytes, self.result_bytes)], None
            )
        for name, call in on_each_device(self.function.gpusort)(gpu).items():
            self._measure_ours(name, False, call, self.samples)
        if self.first_scipy_seconds > _SLOW_SECONDS:
            self._add_row("scipy", False, [self.first_scipy_seconds], self.scipy_error)
        else:
            self._measure(
                "scipy", False, lambda: self.function.scipy(self.samples, self.case.row_length)
            )
        self._measure_peers(peers, None)

    def time_resident(self, workshop: Workshop, peers: dict[str, Peer]) -> None:
        try:
            resident = workshop.to_gpu(workshop.xp.asarray(self.samples))
        except MemoryError as error:
            self.results.notes.append(f"resident {self.case}: {first_line(error)}")
            return
        self._measure_ours("gpusort", True, self.function.gpusort, resident)
        self._measure_peers(peers, resident)
