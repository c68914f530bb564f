"""numpy.fft's transforms on a GPU, straight from raw samples.

Each function gives NumPy's values, shape and dtype, except that 8- and 16-bit samples are
transformed in single precision. Each takes a NumPy array in any layout and returns one, or takes an
array on a GPU and leaves its result there. On a GPU most lengths need cuFFT:
``pip install 'gpusort[fft]'``.

>>> samples = np.array([1, 0, -1, 0], np.int16)
>>> abs(gpusort.fft.rfft(samples))
array([0., 2., 0.], dtype=float32)
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

from ._core.device_choice import DeviceLike
from ._core.dispatch import explained_by, run
from ._ops.prepared import call
from ._ops.spectra.recipe import Transform
from ._ops.spectra.transforms import Conversion, line_operation, nd_operation

__all__ = [
    "fft",
    "fft2",
    "fftn",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftn",
    "to_float",
]

_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Iq: TypeAlias = Literal["interleaved", "pairs"] | None
_Ints: TypeAlias = Sequence[int] | None

_fft = partial(line_operation, "fft", Transform.FORWARD)
_rfft = partial(line_operation, "rfft", Transform.FORWARD_REAL)
_ifft = partial(line_operation, "ifft", Transform.INVERSE)
_irfft = partial(line_operation, "irfft", Transform.INVERSE_REAL)
_hfft = partial(line_operation, "hfft", Transform.INVERSE_REAL, is_hermitian=True)
_ihfft = partial(line_operation, "ihfft", Transform.FORWARD_REAL, is_hermitian=True)
_fft2 = partial(nd_operation, "fft2", Transform.FORWARD)
_rfft2 = partial(nd_operation, "rfft2", Transform.FORWARD_REAL)
_ifft2 = partial(nd_operation, "ifft2", Transform.INVERSE)
_irfft2 = partial(nd_operation, "irfft2", Transform.INVERSE_REAL)
_fftn = partial(nd_operation, "fftn", Transform.FORWARD)
_rfftn = partial(nd_operation, "rfftn", Transform.FORWARD_REAL)
_ifftn = partial(nd_operation, "ifftn", Transform.INVERSE)
_irfftn = partial(nd_operation, "irfftn", Transform.INVERSE_REAL)


@explained_by(Conversion)
def to_float(
    samples: Any,
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    iq: _Iq = None,
    device: DeviceLike = None,
) -> Any:
    """Return ``(samples - offset) * scale`` in floating point.

    The forward transforms do this themselves, without a pass of its own.

    Parameters
    ----------
    samples : array_like or device array
        Numbers of any dtype, in any layout and, on the host, in either byte order.
    scale, offset : float, optional
        With `iq`, the offset applies to I and to Q.
    iq : {"interleaved", "pairs"}, optional
        ``"interleaved"`` reads the last axis as I, Q, I, Q and so on, and halves it. ``"pairs"``
        reads a last axis of length 2 as (I, Q), and drops it.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        The default is the GPU that the samples are on, else the current choice.

    Returns
    -------
    array
        float32, or complex64 with `iq`, for 8- and 16-bit samples. Others get the precision in
        which `numpy.fft` transforms them. The bits are the same on every device.

    Raises
    ------
    ValueError
        If the last axis does not hold whole I/Q pairs.

    Examples
    --------
    >>> raw = np.array([255, 0, 0, 255], np.uint8)
    >>> gpusort.fft.to_float(raw, offset=127.5, scale=1 / 127.5, iq="interleaved")
    array([ 1.-1.j, -1.+1.j], dtype=complex64)
    """
    return call(Conversion, (samples,), (scale, offset, iq), device)


@explained_by(_fft)
def fft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    out: Any = None,
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    window: Any = None,
    iq: _Iq = None,
    device: DeviceLike = None,
) -> Any:
    """Transform ``(a - offset) * scale * window`` along one axis, as `numpy.fft.fft` does.

    Parameters
    ----------
    a : array_like or device array
        Real or complex samples, in any layout. It is not changed, unless it is also `out`.
    n : int, optional
        The length of the transform. The samples are cut to it, or padded with zeros.
    axis : int, optional
        With `iq`, it and `n` refer to the complex array.
    norm : {"backward", "ortho", "forward"}, optional
        Which direction is divided by `n`. ``"ortho"`` divides both by its square root.
    out : ndarray or device array, optional
        Where to put the result, with its shape and a dtype of the same kind. It may be `a`.
    scale, offset, iq : optional
        As for `to_float`.
    window : str, tuple or array_like, optional
        A name that `scipy.signal.get_window` takes, or a real weight for each sample along `axis`.
        It covers the samples that are transformed, and none of the padding.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        The default is the GPU that `a` is on, else the current choice.

    Returns
    -------
    array
        complex64 for single-precision input and for 8- and 16-bit samples, else complex128.

    Raises
    ------
    DeviceUnavailableError, DeviceMemoryError, TypeError
        If a GPU was asked for, and it or cuFFT cannot be used, one transform does not fit, or the
        dtype is `longdouble`.

    Examples
    --------
    >>> tone = np.array([100, 0, 0, 100, -100, 0, 0, -100], np.int16)
    >>> abs(gpusort.fft.fft(tone, iq="interleaved", scale=0.01))
    array([0., 4., 0., 0.], dtype=float32)
    """
    return call(_fft, (a,), (n, axis, norm, out, scale, offset, window, iq), device)


@explained_by(_rfft)
def rfft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    out: Any = None,
    *,
    scale: float = 1.0,
    offset: float = 0.0,
    window: Any = None,
    device: DeviceLike = None,
) -> Any:
    """As `fft` for real samples, with only the ``n // 2 + 1`` bins that are not mirror images.

    Examples
    --------
    >>> channels = np.ones((1024, 2), np.int16)
    >>> spectra = gpusort.fft.rfft(channels, axis=0, window="hann")
    >>> spectra.shape, spectra.dtype
    ((513, 2), dtype('complex64'))
    """
    return call(_rfft, (a,), (n, axis, norm, out, scale, offset, window), device)


@explained_by(_ifft)
def ifft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """Invert `fft`, as `numpy.fft.ifft` does.

    Examples
    --------
    >>> gpusort.fft.ifft([4, 0, 0, 0]).real
    array([1., 1., 1., 1.])
    """
    return call(_ifft, (a,), (n, axis, norm, out), device)


@explained_by(_irfft)
def irfft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """Invert `rfft`, as `numpy.fft.irfft` does. `a` is not changed.

    `n` is the length of the result, by default ``2 * (a.shape[axis] - 1)``. The imaginary part of
    bin 0 is ignored, and for an even `n` that of the last bin too.

    Examples
    --------
    >>> gpusort.fft.irfft([3, 0], n=3)
    array([1., 1., 1.])
    """
    return call(_irfft, (a,), (n, axis, norm, out), device)


@explained_by(_hfft)
def hfft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """Return the real spectrum of a Hermitian signal from its first half, as `numpy.fft.hfft` does.

    `n` is as for `irfft`.

    Examples
    --------
    >>> gpusort.fft.hfft([1, 1j, 0])
    array([ 1.,  3.,  1., -1.])
    """
    return call(_hfft, (a,), (n, axis, norm, out), device)


@explained_by(_ihfft)
def ihfft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """Invert `hfft`, as `numpy.fft.ihfft` does.

    Examples
    --------
    >>> gpusort.fft.ihfft([1, 3, 1, -1]).imag.round().astype(int)
    array([0, 1, 0])
    """
    return call(_ihfft, (a,), (n, axis, norm, out), device)


@explained_by(_fftn)
def fftn(
    a: Any,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """Transform along several axes, as `numpy.fft.fftn` does.

    Parameters
    ----------
    a : array_like or device array
    s : sequence of int, optional
        The length along each of `axes`, or -1 for that of `a`.
    axes : sequence of int, optional
        The default is all. Any others hold a batch.
    norm, out, device : optional
        As for `fft`.

    Examples
    --------
    >>> float(gpusort.fft.fftn(np.ones((2, 3, 4)))[0, 0, 0].real)
    24.0
    """
    return run(_fftn(a, s, axes, norm, out), device)


@explained_by(_ifftn)
def ifftn(
    a: Any,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """Invert `fftn`, as `numpy.fft.ifftn` does.

    Examples
    --------
    >>> float(gpusort.fft.ifftn(np.ones((2, 2, 2)))[0, 0, 0].real)
    1.0
    """
    return run(_ifftn(a, s, axes, norm, out), device)


@explained_by(_rfftn)
def rfftn(
    a: Any,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """As `fftn` for real input, with the last of `axes` halved as by `rfft`.

    Examples
    --------
    >>> gpusort.fft.rfftn(np.ones((4, 4, 4))).shape
    (4, 4, 3)
    """
    return run(_rfftn(a, s, axes, norm, out), device)


@explained_by(_irfftn)
def irfftn(
    a: Any,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """Invert `rfftn`, as `numpy.fft.irfftn` does. `s` is the shape of the result along `axes`.

    Examples
    --------
    >>> gpusort.fft.irfftn(np.ones((4, 4, 3))).shape
    (4, 4, 4)
    """
    return run(_irfftn(a, s, axes, norm, out), device)


@explained_by(_fft2)
def fft2(
    a: Any,
    s: _Ints = None,
    axes: _Ints = (-2, -1),
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """As `fftn`, by default along the last two axes.

    Examples
    --------
    >>> gpusort.fft.fft2(np.ones((8, 4, 4), np.uint8)).dtype
    dtype('complex64')
    """
    return run(_fft2(a, s, axes, norm, out), device)


@explained_by(_ifft2)
def ifft2(
    a: Any,
    s: _Ints = None,
    axes: _Ints = (-2, -1),
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """As `ifftn`, by default along the last two axes.

    Examples
    --------
    >>> gpusort.fft.ifft2([[4, 0], [0, 0]]).real.tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    return run(_ifft2(a, s, axes, norm, out), device)


@explained_by(_rfft2)
def rfft2(
    a: Any,
    s: _Ints = None,
    axes: _Ints = (-2, -1),
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """As `rfftn`, by default along the last two axes.

    Examples
    --------
    >>> gpusort.fft.rfft2(np.ones((8, 4, 4))).shape
    (8, 4, 3)
    """
    return run(_rfft2(a, s, axes, norm, out), device)


@explained_by(_irfft2)
def irfft2(
    a: Any,
    s: _Ints = None,
    axes: _Ints = (-2, -1),
    norm: _Norm = None,
    out: Any = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """As `irfftn`, by default along the last two axes.

    Examples
    --------
    >>> gpusort.fft.irfft2(np.ones((8, 4, 3)), s=(4, 5)).shape
    (8, 4, 5)
    """
    return run(_irfft2(a, s, axes, norm, out), device)
