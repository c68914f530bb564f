"""scipy.signal's spectra and filters on a GPU, in one streamed pass over raw samples.

A recording may be a memory map of any size: neither the GPU nor the CPU holds more of it at a time
than a fixed amount, except with arguments that only SciPy takes. Named windows need SciPy, and on a
GPU most lengths need cuFFT: ``pip install 'gpusort[fft]'``.

>>> tone = (1000 * np.sin(np.arange(4096) * np.pi / 4)).astype(np.int16)
>>> f, power = gpusort.signal.welch(tone, fs=8000)
>>> float(f[power.argmax()])
1000.0
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from ._core.device_choice import DeviceLike
from ._core.dispatch import explained_by, run
from ._ops.prepared import call
from ._ops.spectra.averages import Coherence, csd_operation, welch_operation
from ._ops.spectra.convolution import Convolution
from ._ops.spectra.overlap_add import Istft
from ._ops.spectra.resampling import resampling_operation
from ._ops.spectra.segments import Segmentation
from ._ops.spectra.short_time import Spectrogram, Stft
from ._ops.spectra.stream import Stream, Update

__all__ = [
    "WelchStream",
    "coherence",
    "csd",
    "istft",
    "oaconvolve",
    "resample_poly",
    "spectrogram",
    "stft",
    "welch",
]

_Iq: TypeAlias = Literal["interleaved", "pairs"] | None
_Detrend: TypeAlias = Literal["constant", "linear", False] | Callable[[Any], Any] | None


@explained_by(welch_operation)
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
    db: bool = False,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: _Iq = None,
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
    db : bool, optional
        Give 10 log10 of the power. No power is -inf.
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
    return call(  # type: ignore[no-any-return]
        welch_operation,
        (x,),
        (*segments, average),
        device,
        db=db,
        scale=scale,
        offset=offset,
        iq=iq,
    )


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
    db: bool = False,
    out: Any = None,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: _Iq = None,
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
    db : bool, optional
        Give 10 log10 of a power, or 20 log10 of a magnitude. Zero is -inf.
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
    return call(  # type: ignore[no-any-return]
        Spectrogram,
        (x,),
        (*segments, mode),
        device,
        db=db,
        out=out,
        scale=scale,
        offset=offset,
        iq=iq,
    )


@explained_by(csd_operation)
def csd(
    x: Any,
    y: Any,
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
    iq: _Iq = None,
    device: DeviceLike = None,
) -> tuple[Any, Any]:
    """Estimate the cross-spectrum of `x` and `y`, as `scipy.signal.csd` does.

    Parameters
    ----------
    x, y : array_like or device array
        Their other axes are broadcast together, and the shorter is padded with zeros. Two channels
        of one interleaved recording are read in one pass.
    fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis, average
        As for `welch`.
    scale, offset, iq, device : optional
        As for `welch`. They apply to both signals.

    Returns
    -------
    f : array
        The frequencies.
    Pxy : array
        The average of conj(X) Y, with the frequencies along `axis`. It is real if `y` is `x`.

    Examples
    --------
    >>> angles = np.arange(4096) * np.pi / 4
    >>> stereo = (1000 * np.stack([np.sin(angles), np.cos(angles)], axis=1)).astype(np.int16)
    >>> f, cross = gpusort.signal.csd(stereo[:, 0], stereo[:, 1])
    >>> round(float(np.angle(cross[abs(cross).argmax()], deg=True)))
    90
    """
    segments = (fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis)
    if y is x:  # A kept request would not know.
        return welch(x, *segments, average, scale=scale, offset=offset, iq=iq, device=device)
    return call(  # type: ignore[no-any-return]
        csd_operation, (x, y), (*segments, average), device, scale=scale, offset=offset, iq=iq
    )


@explained_by(Coherence)
def coherence(
    x: Any,
    y: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: _Detrend = "constant",
    axis: int = -1,
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: _Iq = None,
    device: DeviceLike = None,
) -> tuple[Any, Any]:
    """Estimate the magnitude-squared coherence of `x` and `y`, as `scipy.signal.coherence` does.

    Each signal is read once, for both its own spectrum and the cross-spectrum.

    Parameters
    ----------
    x, y, fs, window, nperseg, noverlap, nfft, detrend, axis, scale, offset, iq, device
        As for `csd`.

    Returns
    -------
    f : array
        The frequencies.
    Cxy : array
        From 0 to 1, with the frequencies along `axis`. It is NaN where a signal has no power.

    Examples
    --------
    >>> x = np.random.default_rng(0).integers(-1000, 1000, 4096, np.int16)
    >>> f, shared = gpusort.signal.coherence(x, -3 * x)
    >>> bool(np.allclose(shared, 1))
    True
    """
    segments = (fs, window, nperseg, noverlap, nfft, detrend, axis)
    return call(Coherence, (x, y), segments, device, scale=scale, offset=offset, iq=iq)  # type: ignore[no-any-return]


@explained_by(Stft)
def stft(
    x: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: _Detrend = False,
    return_onesided: bool = True,
    boundary: Literal["zeros", "constant", "even", "odd"] | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: Literal["spectrum", "psd"] = "spectrum",
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: _Iq = None,
    device: DeviceLike = None,
) -> tuple[Any, Any, Any]:
    """Give the short-time Fourier transform, as `scipy.signal.stft` does.

    Parameters
    ----------
    x, fs, window, nperseg, noverlap, nfft, detrend, return_onesided, axis
        As for `welch`.
    boundary : {"zeros", "constant", "even", "odd", None}, optional
        How `x` is extended by half a segment at each end, so that its ends can be recovered. The
        zeros are those after `offset` has been subtracted.
    padded : bool, optional
        Add zeros at the end, up to a whole number of segments.
    scaling : {"spectrum", "psd"}, optional
        Whether a bin's magnitude is an amplitude, or its square a power for each hertz.
    scale, offset, iq, device : optional
        As for `welch`.

    Returns
    -------
    f, t : array
        The frequencies, and the times of the segments' centres. They are where `Zxx` is.
    Zxx : array
        Complex, with the frequencies along `axis` and a new last axis of times. As in SciPy, each
        spectrum lies in one piece, on a GPU too.

    Examples
    --------
    >>> f, t, spectra = gpusort.signal.stft(np.ones(1024, np.int16), nperseg=128)
    >>> spectra.shape, spectra.dtype
    ((65, 17), dtype('complex64'))
    """
    segments = (fs, window, nperseg, noverlap, nfft, detrend, return_onesided)
    return call(  # type: ignore[no-any-return]
        Stft,
        (x,),
        (*segments, boundary, padded, axis, scaling),
        device,
        scale=scale,
        offset=offset,
        iq=iq,
    )


@explained_by(Istft)
def istft(
    Zxx: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: Literal["spectrum", "psd"] = "spectrum",
    *,
    device: DeviceLike = None,
) -> tuple[Any, Any]:
    """Undo `stft`, as `scipy.signal.istft` does.

    Parameters
    ----------
    Zxx : array_like or device array
        Spectra in any layout.
    fs, window, nperseg, noverlap, nfft, scaling
        As they were for `stft`. The default `nperseg` follows from the number of frequencies.
    input_onesided : bool, optional
        Whether `Zxx` has only the positive frequencies, and so the signal is real.
    boundary : bool, optional
        Whether `stft` extended the signal, so that half a segment is cut from each end.
    time_axis, freq_axis : int, optional
        The result has no `freq_axis`.
    device : optional
        As for `welch`.

    Returns
    -------
    t : array
        The times. As in SciPy, there are as many as the first axis of `x` is long.
    x : array
        The signal, with any zeros that `stft` added at its end.

    Examples
    --------
    >>> x = np.arange(1024, dtype=np.int16)
    >>> t, again = gpusort.signal.istft(gpusort.signal.stft(x)[2])
    >>> bool(np.allclose(again, x, atol=1e-3))
    True
    """
    segments = (fs, window, nperseg, noverlap, nfft)
    return call(  # type: ignore[no-any-return]
        Istft, (Zxx,), (*segments, input_onesided, boundary, time_axis, freq_axis, scaling), device
    )


@explained_by(Convolution)
def oaconvolve(
    in1: Any,
    in2: Any,
    mode: Literal["full", "same", "valid"] = "full",
    axes: Any = None,
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: _Iq = None,
    device: DeviceLike = None,
) -> Any:
    """Convolve two arrays, as `scipy.signal.oaconvolve` does.

    Parameters
    ----------
    in1, in2 : array_like or device array
        With as many axes as each other. Axes that are not convolved are broadcast, so channels may
        share a filter or have their own.
    mode : {"full", "same", "valid"}, optional
        All of the result, its middle in the shape of `in1`, or what needs no padding.
    axes : int or sequence of int, optional
        The default is all. A GPU takes one axis along which both are longer than 1.
    scale, offset, iq : optional
        As for `welch`. They apply to `in1`.
    device : optional
        As for `welch`.

    Returns
    -------
    array
        In single precision if the longer input has 8 or 16 bits, whatever the other has.

    Examples
    --------
    >>> gpusort.signal.oaconvolve(np.int16([4, 8, 4]), [0.5, 0.25]).round(3)
    array([2., 5., 4., 1.], dtype=float32)
    """
    return run(Convolution(in1, in2, mode, axes, scale=scale, offset=offset, iq=iq), device)


@explained_by(resampling_operation)
def resample_poly(
    x: Any,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: float | None = None,
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: _Iq = None,
    device: DeviceLike = None,
) -> Any:
    """Change the sample rate by ``up / down``, as `scipy.signal.resample_poly` does.

    Parameters
    ----------
    x : array_like or device array
        Samples in any layout.
    up, down : int
        To go from 44,100 to 16,000 samples a second, these may be 16000 and 44100.
    axis : int, optional
        With `iq`, it refers to the complex array.
    window : str, tuple or array_like, optional
        The window that the low-pass filter is designed with, or the filter's taps.
    padtype, cval : optional
        What lies beyond the ends. A GPU takes only the default, which is zeros.
    scale, offset, iq, device : optional
        As for `welch`.

    Returns
    -------
    array
        With ``ceil(n * up / down)`` samples along `axis`, in single precision for 8 or 16 bits.
        As in SciPy, equal factors give a plain copy, unless the samples are to be converted.

    Examples
    --------
    >>> stereo = np.zeros((44100, 2), np.int16)
    >>> gpusort.signal.resample_poly(stereo, 16000, 44100).shape
    (16000, 2)
    """
    options = (up, down, axis, window, padtype, cval)
    return call(resampling_operation, (x,), options, device, scale=scale, offset=offset, iq=iq)


class WelchStream:
    """`welch` of a signal that arrives in blocks, such as from a sound card or a radio.

    It keeps only the samples of an unfinished segment, and the sums of the powers. Once a block has
    run on a GPU those stay there, and count against its memory limit.

    Parameters
    ----------
    fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis
        As for `welch`.
    average : {"mean"}, optional
        A median would need every segment.
    db, scale, offset, iq, device : optional
        As for `welch`.

    Examples
    --------
    >>> tone = (1000 * np.sin(np.arange(4096) * np.pi / 4)).astype(np.int16)
    >>> stream = gpusort.signal.WelchStream(fs=8000, db=True)
    >>> for block in np.array_split(tone, 7):
    ...     stream.update(block)
    >>> f, level = stream.result()
    >>> float(f[level.argmax()])
    1000.0
    """

    def __init__(
        self,
        fs: float = 1.0,
        window: Any = "hann_periodic",
        nperseg: int | None = None,
        noverlap: int | None = None,
        nfft: int | None = None,
        detrend: _Detrend = "constant",
        return_onesided: bool = True,
        scaling: Literal["density", "spectrum"] = "density",
        axis: int = -1,
        average: Literal["mean"] = "mean",
        *,
        db: bool = False,
        scale: float = 1.0,
        offset: float = 0.0,
        iq: _Iq = None,
        device: DeviceLike = None,
    ) -> None:
        segments = (fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis)
        self._stream = Stream(Segmentation(*segments), average, db, (scale, offset, iq), device)

    @explained_by(lambda self, block: Update(self._stream, self._stream.read(block)))
    def update(self, block: Any) -> None:
        """Add a block of any length, from the host or a GPU.

        It must have the dtype and the channels of the first block. If the call raises, the stream
        is as it was before. The block's memory may be used again as soon as the call returns.
        """
        self._stream.update(block)

    def result(self) -> tuple[Any, Any]:
        """Return `welch`'s frequencies and power for all the samples so far.

        They are on the GPU if the first block was. Another thread may be calling `update`.
        """
        return self._stream.result()

    def reset(self) -> None:
        """Forget all blocks, with their dtype and channels, and give back the GPU's memory."""
        self._stream.recording = None
