"""The functions of the suite "fft" in other libraries. Each takes its input and a length.

The length is that of a row or a segment, the taps of a filter, or what a resampling divides by.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .._core.types import Array
from .._ops.spectra.extra import scipy_signal

Functions: TypeAlias = dict[str, Callable[[Any, int], Any]]

# What a resampling multiplies by, for what it divides by. The first is from 44.1 to 16 kHz.
UP_FACTORS = {441: 160, 147: 160, 3: 1}


def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """Return the dtype that samples are converted to before they are transformed."""
    return np.result_type(dtype, np.float32)


@functools.cache
def low_pass(tap_count: int) -> Array:
    return scipy_signal("the suite 'fft'").firwin(tap_count, 0.25)  # type: ignore[no-any-return]


def like_scipy(xp: Any, signal: Callable[[], Any], convert: Callable[[Any], Any]) -> Functions:
    """Return the functions of a module like scipy.signal, which `signal` imports on demand."""

    @functools.cache
    def taps(count: int, dtype: Any) -> Any:
        return xp.asarray(low_pass(count), dtype if dtype.kind == "f" else np.float64)

    def by_segments(name: str) -> Callable[[Any, int], Any]:
        return lambda x, n: getattr(signal(), name)(convert(x), nperseg=n)[-1]

    def of_two_channels(name: str) -> Callable[[Any, int], Any]:
        return lambda x, n: getattr(signal(), name)(convert(x[:, 0]), convert(x[:, 1]), nperseg=n)[
            -1
        ]

    return {
        "welch": by_segments("welch"),
        "spectrogram": by_segments("spectrogram"),
        "decibels": lambda x, n: 10 * xp.log10(by_segments("spectrogram")(x, n)),
        "csd": of_two_channels("csd"),
        "coherence": of_two_channels("coherence"),
        "stft": by_segments("stft"),
        "istft": lambda spectra, _: signal().istft(spectra)[-1],
        "oaconvolve": lambda x, n: signal().oaconvolve(y := convert(x), taps(n, y.dtype)),
        "resample_poly": lambda x, down: signal().resample_poly(convert(x), UP_FACTORS[down], down),
        "WelchStream": by_segments("welch"),
    }


def like_numpy(xp: Any, signal: Callable[[], Any]) -> Functions:
    """Return all the functions, for a library that follows NumPy and SciPy."""

    def to_float(a: Any, _: int = 0) -> Any:
        return a.astype(float_dtype(a.dtype), copy=False)

    own: Functions = {"to_float": to_float, "rfft": lambda a, _: xp.fft.rfft(to_float(a))}
    return own | like_scipy(xp, signal, to_float)


class PyTorch:
    """PyTorch has `stft` and `istft`. The rest are the few lines that its users write.

    Windows and filters are made once, and kept on the GPU.
    """

    def __init__(self, torch: Any, index: int) -> None:
        self.torch, self.device = torch, f"cuda:{index}"
        self.tables: dict[Any, Any] = {}

    def functions(self) -> Functions:
        torch = self.torch
        return {
            "to_float": self.to_float,
            "rfft": lambda a, _: torch.fft.rfft(self.to_float(a)),
            "welch": self.welch,
            "spectrogram": self.spectrogram,
            "decibels": lambda x, n: self.spectrogram(x, n).log10_().mul_(10),
            "coherence": self.coherence,
            "stft": self.stft,
            "istft": self.istft,
            "oaconvolve": self.oaconvolve,
            "resample_poly": self.resample_poly,
            "WelchStream": self.welch,
        }

    def to_float(self, a: Any, _: int = 0) -> Any:
        return a.float() if a.element_size() <= 2 or a.dtype == self.torch.float32 else a.double()

    def _table(self, make: Callable[..., Array], dtype: Any, *arguments: Any) -> Any:
        if (key := (make, dtype, *arguments)) not in self.tables:
            self.tables[key] = self.torch.tensor(make(*arguments), dtype=dtype, device=self.device)
        return self.tables[key]

    def _segments(self, x: Any, length: int, overlap: int, window: Any) -> Any:
        frames = self.to_float(x).unfold(0, length, length - overlap)
        weights = self._table(_window_for_density, frames.dtype, window, length)
        return self.torch.fft.rfft((frames - frames.mean(1, keepdim=True)).mul_(weights))

    @staticmethod
    def _folded(powers: Any, length: int) -> Any:
        powers[..., 1 : (length + 1) // 2] *= 2
        return powers

    def welch(self, x: Any, n: int) -> Any:
        return self._folded(self._segments(x, n, n // 2, "hann").abs().square_().mean(0), n)

    def spectrogram(self, x: Any, n: int) -> Any:
        return self._folded(self._segments(x, n, n // 8, ("tukey", 0.25)).abs().square_(), n).T

    def coherence(self, x: Any, n: int) -> Any:
        a, b = (self._segments(x[:, channel], n, n // 2, "hann") for channel in (0, 1))
        powers = a.abs().square_().mean(0) * b.abs().square_().mean(0)
        return (a.conj() * b).mean(0).abs().square_() / powers

    def stft(self, x: Any, n: int) -> Any:
        window = self._table(_window_for_spectrum, (x := self.to_float(x)).dtype, n)
        return self.torch.stft(
            x, n, n // 2, window=window, pad_mode="constant", return_complex=True
        )

    def istft(self, spectra: Any, n: int) -> Any:
        window = self._table(_window_for_spectrum, spectra.real.dtype, n)
        return self.torch.istft(spectra, n, n // 2, window=window)

    def oaconvolve(self, x: Any, count: int) -> Any:
        """Overlap-save, with frames at least 8 times as long as the filter."""
        fft, x = self.torch.fft, self.to_float(x)
        length = 1 << (8 * count - 1).bit_length()
        hop, total = length - count + 1, len(x) + count - 1
        padded = self.torch.nn.functional.pad(x, (count - 1, -total % hop + count - 1))
        response = fft.rfft(self._table(low_pass, x.dtype, count), length)
        frames = fft.irfft(fft.rfft(padded.unfold(0, length, hop)).mul_(response))
        return frames[:, count - 1 :].reshape(-1)[:total]

    def resample_poly(self, x: Any, down: int) -> Any:
        """A strided convolution with a channel for each phase, as in torchaudio. TF32 is off."""
        torch, x, up = self.torch, self.to_float(x), UP_FACTORS[down]
        kernel = self._table(_phases, x.dtype, up, down)
        margin = (kernel.shape[-1] - down) // 2
        padded = torch.nn.functional.pad(x, (margin, margin + down))
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            phases = torch.nn.functional.conv1d(padded[None, None], kernel, stride=down)
        return phases[0].T.reshape(-1)[: -(-len(x) * up // down)]


def _window_for_density(name: Any, length: int) -> Array:
    window: Array = scipy_signal("the suite 'fft'").get_window(name, length)
    return window / np.linalg.norm(window)


def _window_for_spectrum(length: int) -> Array:
    window = _window_for_density("hann", length)
    return window / window.sum()  # type: ignore[no-any-return]


def _phases(up: int, down: int) -> Array:
    """Return the filter of `resample_poly`, in the shape (up, 1, the samples under a period)."""
    half = 10 * max(up, down)
    taps = scipy_signal("the suite 'fft'").firwin(2 * half + 1, 10 / half, window=("kaiser", 5.0))
    margin = half // up + 1
    places = half + np.arange(up)[:, None] * down - np.arange(-margin, down + margin) * up
    phases: Array = np.where(abs(places - half) <= half, up * taps.take(places, mode="clip"), 0)
    return phases[:, None]
