"""scipy.signal's spectral estimates on a GPU, in one streamed pass over raw samples.

A recording may be a memory map of any size: neither the GPU nor the CPU holds more of it at a time
than a fixed amount. Named windows need SciPy, and on a GPU most lengths need cuFFT:
``pip install 'gpusort[fft]'``.

>>> tone = (1000 * np.sin(np.arange(4096) * np.pi / 4)).astype(np.int16)
>>> f, power = gpusort.signal.welch(tone, fs=8000)
>>> float(f[power.argmax()])
1000.0
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from ._core.device_choice import DeviceLike
from ._core.dispatch import explained_by, run
from ._ops.spectra.segments import Spectrogram, Welch

__all__ = ["spectrogram", "welch"]

_Detrend: TypeAlias = Literal["constant", "linear", False] | Callable[[Any], Any] | None


@explained_by(Welch)
def welch(
    x: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: _Detrend = "constant",
    return_onesided: bool = True,
    scaling: Literal["density", "spectrum"] = "density",
    axis: int = -1,
    average: Literal["mean", "median"] = "mean",
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: Literal["interleaved", "pairs"] | None = None,
    device: DeviceLike = None,
) -> tuple[Any, Any]:
    """Estimate the power spectrum of ``(x - offset) * scale``, as `scipy.signal.welch` does.

    Parameters
    ----------
    x : array_like or device array
        Samples in any layout. Each row along `axis` gets its own estimate, so a recording reshaped
        to (rows, samples) gives an averaged waterfall.
    fs : float, optional
        The sample rate.
    window : str, tuple or array_like, optional
        A name that `scipy.signal.get_window` takes, or the weights.
    nperseg, noverlap, nfft : int, optional
        The length of a segment (256, or that of the weights), what neighbours share (half), and the
        length that a segment is padded to.
    detrend : {"constant", "linear", False} or callable, optional
        What is removed from each segment. A function runs on the CPU, with all of `x` in memory.
    return_onesided : bool, optional
        Fold the negative frequencies onto the positive ones, if `x` is real.
    scaling : {"density", "spectrum"}, optional
        Power for each hertz, or for each bin.
    axis : int, optional
        With `iq`, it and the lengths refer to the complex array.
    average : {"mean", "median"}, optional
        A median reads `x` several times if all its segments' powers do not fit in memory.
    scale, offset, iq : optional
        As for `gpusort.fft.to_float`.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        The default is the GPU that `x` is on, else the current choice.

    Returns
    -------
    f : array
        The frequencies.
    Pxx : array
        The power, with the frequencies along `axis`. Both are on the GPU if `x` is.

    Examples
    --------
    >>> recording = np.zeros(1 << 16, np.int16)
    >>> f, waterfall = gpusort.signal.welch(recording.reshape(8, -1), nperseg=512)
    >>> waterfall.shape, waterfall.dtype
    ((8, 257), dtype('float32'))
    """
    segments = (fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis)
    operation = Welch(x, *segments, average, scale=scale, offset=offset, iq=iq)
    return run(operation, device)  # type: ignore[no-any-return]


@explained_by(Spectrogram)
def spectrogram(
    x: Any,
    fs: float = 1.0,
    window: Any = ("tukey_periodic", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: _Detrend = "constant",
    return_onesided: bool = True,
    scaling: Literal["density", "spectrum"] = "density",
    axis: int = -1,
    mode: Literal["psd", "complex", "magnitude", "angle", "phase"] = "psd",
    *,
    out: Any = None,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: Literal["interleaved", "pairs"] | None = None,
    device: DeviceLike = None,
) -> tuple[Any, Any, Any]:
    """Give each segment's spectrum, as `scipy.signal.spectrogram` does.

    Parameters
    ----------
    x, fs, window, nperseg, nfft, detrend, return_onesided, scaling, axis
        As for `welch`.
    noverlap : int, optional
        The default is an eighth of `nperseg`.
    mode : {"psd", "complex", "magnitude", "angle", "phase"}, optional
        What is kept of each spectrum. A phase is an angle, unwrapped along the frequencies.
    out : ndarray or device array, optional
        Where to put `Sxx`, with its shape and dtype, in any layout. It may be a memory map.
    scale, offset, iq, device : optional
        As for `welch`.

    Returns
    -------
    f, t : array
        The frequencies, and the times of the segments' centres. They are where `Sxx` is.
    Sxx : array
        With the frequencies along `axis`, and a new last axis of
        ``(x.shape[axis] - noverlap) // (nperseg - noverlap)`` times.

    Examples
    --------
    >>> iq = np.zeros(2 * 4096, np.int8)
    >>> f, t, power = gpusort.signal.spectrogram(iq, iq="interleaved", return_onesided=False)
    >>> power.shape
    (256, 18)
    """
    segments = (fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis)
    operation = Spectrogram(x, *segments, mode, out=out, scale=scale, offset=offset, iq=iq)
    return run(operation, device)  # type: ignore[no-any-return]
