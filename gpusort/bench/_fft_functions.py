"""The functions of the suite "fft": gpusort's call, SciPy's on all cores, and how to check them."""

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

# At most this many spectra of a result are checked.
_CHECKED_COUNT = 256

# Counting the cores reads files, which must not add to SciPy's time.
_cores = functools.cache(host.usable_cores)


@dataclass(frozen=True)
class FftFunction:
    """One function of the suite. `gpusort` and `scipy` take samples and a row or segment length."""

    gpusort: Callable[..., Any]
    scipy: Callable[[Array, int], Array]
    takes_rows: bool
    part: Callable[[Any], Any]  # Picks the part to check from any library's result.
    # Returns the right values of that part, given the samples and SciPy's result.
    exact_part: Callable[[Array, Array], Array]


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
    """Return float16 as float32. SciPy would detrend in float16, too coarsely for a reference."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def _by_segments(name: str, part: Callable[[Any], Any]) -> FftFunction:
    """Describe the function `name` of `signal`, with SciPy's result as the reference.

    SciPy computes on integers in double precision, and rounds only its result.
    """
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
