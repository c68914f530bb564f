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
from ._fft_peers import UP_FACTORS, float_dtype, like_scipy, low_pass
from ._verification import spread

# At most so many spectra of a result are checked, or so many samples of a signal.
_CHECKED_COUNT = 256
_CHECKED_LENGTH = 1 << 16

# Counting the cores reads files, which must not add to SciPy's time.
_cores = functools.cache(host.usable_cores)


def import_scipy() -> Any:
    return scipy_signal("the suite 'fft'")


def _for_scipy(x: Array) -> Array:
    """Return float16 as float32. SciPy would detrend in float16, too coarsely for a reference."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def _scipy_rfft(a: Array, _: int) -> Any:
    return importlib.import_module("scipy.fft").rfft(a.astype(float_dtype(a.dtype), copy=False))


_SCIPY = like_scipy(np, import_scipy, _for_scipy) | {
    "rfft": _scipy_rfft,
    "to_float": lambda a, _: a.astype(float_dtype(a.dtype)),
}


def scipy_on_all_cores(name: str, a: Array, length: int) -> Array:
    with importlib.import_module("scipy.fft").set_workers(_cores()):
        return _SCIPY[name](a, length)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class FftFunction:
    """One function of the suite. `_fft_peers` says what its lengths mean."""

    gpusort: Callable[..., Any]  # It takes the input, a length and `device`.
    lengths: tuple[int, ...]
    part: Callable[[Any], Any]  # Picks the part to check from any library's result.
    size: int = 1 << 26
    # Makes the input from the samples and a length.
    make_input: Callable[[Array, int], Array] = lambda samples, _: samples
    # Returns the right values of the part, given the input. The default is SciPy's result, since it
    # computes on integers in double precision.
    exact_part: Callable[[Array], Array] | None = None
    describe: Callable[[int], str] | None = None  # For a length that is not a row's or a segment's.
    has_small_sizes: bool = False

    def fresh_call(self) -> Callable[..., Any]:
        return self.gpusort


class _StreamFunction(FftFunction):
    """Its input is one block. Each measurement has a new stream, whose first result is checked."""

    def fresh_call(self) -> Callable[..., Any]:
        start = functools.cache(self.gpusort)

        def update(block: Any, length: int, device: Any = None) -> Any:
            (stream := start(nperseg=length, device=device)).update(block)
            return stream

        return update


def _some_rows(rows: Any) -> Any:
    return rows[spread(rows.shape[0], _CHECKED_COUNT)]


def _some_spectra(a: Any) -> Any:
    return a[:, spread(a.shape[1], _CHECKED_COUNT)]


def _some_samples(x: Any) -> Any:
    return x[spread(x.shape[0], _CHECKED_LENGTH)]


def _by_rows(
    ours: Callable[..., Any], lengths: tuple[int, ...], exact: Callable[[Array], Array]
) -> FftFunction:
    return FftFunction(
        lambda rows, _, **options: ours(rows, **options),
        lengths,
        _some_rows,
        1 << 27,
        lambda samples, length: samples.reshape(-1, length),
        lambda rows: exact(_some_rows(rows).astype(np.float64)),
        has_small_sizes=True,
    )


def _by_segments(function: Callable[..., Any], **own: Any) -> Callable[..., Any]:
    return lambda x, length, **options: function(x, nperseg=length, **own, **options)[-1]


def _of_two_channels(function: Callable[..., Any]) -> FftFunction:
    return FftFunction(
        lambda x, length, **options: function(x[:, 0], x[:, 1], nperseg=length, **options)[-1],
        (4096,),
        lambda a: a,
        make_input=lambda samples, _: samples[: len(samples) // 2 * 2].reshape(-1, 2),
    )


def _taps_for(x: Any, count: int) -> Array:
    """Return the filter as it was designed, except that float32 samples are not to be widened."""
    return low_pass(count).astype(x.dtype) if x.dtype == np.float32 else low_pass(count)


def _exact_istft(spectra: Array) -> Array:
    count = _CHECKED_LENGTH // (len(spectra) - 1) + 2
    return import_scipy().istft(spectra[:, :count].astype(np.complex128))[-1][:_CHECKED_LENGTH]  # type: ignore[no-any-return]


FUNCTIONS = {
    "rfft": _by_rows(fft.rfft, (256, 1000, 1024, 4096, 1 << 16), np.fft.rfft),
    "welch": FftFunction(
        _by_segments(signal.welch), (1000, 4096), lambda a: a, 1 << 27, has_small_sizes=True
    ),
    "spectrogram": FftFunction(
        _by_segments(signal.spectrogram), (1024,), _some_spectra, 1 << 27, has_small_sizes=True
    ),
    "to_float": _by_rows(fft.to_float, (1024,), lambda a: a),
    "decibels": FftFunction(_by_segments(signal.spectrogram, db=True), (1024,), _some_spectra),
    "csd": _of_two_channels(signal.csd),
    "coherence": _of_two_channels(signal.coherence),
    "stft": FftFunction(_by_segments(signal.stft), (1024,), _some_spectra),
    "istft": FftFunction(
        lambda spectra, _, **options: signal.istft(spectra, **options)[-1],
        (1024,),
        lambda x: x[:_CHECKED_LENGTH],
        make_input=lambda samples, length: signal.stft(samples, nperseg=length)[-1],
        exact_part=_exact_istft,
    ),
    "oaconvolve": FftFunction(
        lambda x, count, **options: signal.oaconvolve(x, _taps_for(x, count), **options),
        (255, 4097),
        _some_samples,
        describe="{} taps".format,
    ),
    "resample_poly": FftFunction(
        lambda x, down, **options: signal.resample_poly(x, UP_FACTORS[down], down, **options),
        tuple(UP_FACTORS),
        _some_samples,
        describe=lambda down: f"{UP_FACTORS[down]}/{down}",
    ),
    "WelchStream": _StreamFunction(
        signal.WelchStream,
        (256, 1024, 4096),
        lambda a: a.result()[-1] if isinstance(a, signal.WelchStream) else a,
        1 << 15,
    ),
}
