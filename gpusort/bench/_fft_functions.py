"""What the suite "fft" times: our call, SciPy's on all cores, and how a result is checked."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import fft, signal
from .._core import host
from .._core.types import Array
from .._ops.spectra.extra import scipy_signal
from ._peers import float_dtype
from ._verification import spread

# Of a larger result, this many spectra are checked.
_CHECKED_COUNT = 256

# Counting them reads files, which must not go on SciPy's clock.
_cores = functools.cache(host.usable_cores)


@dataclass(frozen=True)
class FftFunction:
    """The first two take the samples and the length of a row or segment."""

    gpusort: Callable[..., Any]
    scipy: Callable[[Array, int], Array]
    takes_rows: bool
    part: Callable[[Any], Any]  # Of any library's result.
    exact_part: Callable[[Array, Array], Array]  # From the samples, and SciPy's result.


def _on_all_cores(call: Callable[[Any, Any, Array, int], Array]) -> Callable[[Array, int], Array]:
    def run(samples: Array, length: int) -> Array:
        signal_module = scipy_signal("the suite 'fft'")
        fft_module = importlib.import_module("scipy.fft")
        with fft_module.set_workers(_cores()):
            return call(fft_module, signal_module, samples, length)

    return run


def _by_rows(
    ours: Callable[..., Any], scipy: Callable[[Array, int], Array], exact: Callable[[Array], Array]
) -> FftFunction:
    def part(rows: Any) -> Any:
        return rows[spread(rows.shape[0], _CHECKED_COUNT)]

    return FftFunction(
        lambda rows, _, **options: ours(rows, **options),
        scipy,
        True,
        part,
        lambda rows, _: exact(part(rows).astype(np.float64)),
    )


def _for_scipy(x: Array) -> Array:
    """It would detrend float16 in that precision, and be too far off to check others by."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def _by_segments(name: str, part: Callable[[Any], Any]) -> FftFunction:
    """SciPy takes integers in double precision, and rounds only its result."""
    return FftFunction(
        lambda x, length, **options: getattr(signal, name)(x, nperseg=length, **options)[-1],
        _on_all_cores(
            lambda _, module, x, length: getattr(module, name)(_for_scipy(x), nperseg=length)[-1]
        ),
        False,
        part,
        lambda _, answer: part(answer).astype(np.float64),
    )


FUNCTIONS = {
    "rfft": _by_rows(
        fft.rfft,
        _on_all_cores(
            lambda module, _, a, __: module.rfft(a.astype(float_dtype(a.dtype), copy=False))
        ),
        np.fft.rfft,
    ),
    "welch": _by_segments("welch", lambda power: power),
    "spectrogram": _by_segments("spectrogram", lambda a: a[:, spread(a.shape[1], _CHECKED_COUNT)]),
    "to_float": _by_rows(fft.to_float, lambda a, _: a.astype(float_dtype(a.dtype)), lambda a: a),
}
