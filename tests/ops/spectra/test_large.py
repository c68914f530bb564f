"""Sizes at which counts overflow, batches are real, and cuFFT's memory is worth measuring."""

import numpy as np
import pytest
import scipy.signal

import gpusort
from gpusort import fft, signal, to_device, to_host

from ...support import assert_same_bits
from ..sort.test_large import GIB, _released, need  # noqa: F401 - it is a fixture.
from .support import assert_close, noise, widened

pytestmark = pytest.mark.hardware


@pytest.mark.parametrize("place", [np.asarray, to_device])
@pytest.mark.parametrize("n", [256, 1000, 4096])
def test_real_batches(gpu, place, n):
    x = noise("i2", (1 << 22, 2))
    rows = x.ravel()[: x.size // n * n].reshape(-1, n)
    assert_close(to_host(fft.rfft(place(rows))), np.fft.rfft(rows), "c8")
    spectra = scipy.signal.spectrogram(widened(x), 1, "hann", n, n // 2, axis=0)[2]
    assert_close(
        to_host(signal.spectrogram(place(x), 1, "hann", n, n // 2, axis=0)[2]), spectra, "f4"
    )
    mean, median = (
        to_host(signal.welch(place(x), nperseg=n, axis=0, average=a)[1]) for a in ("mean", "median")
    )
    assert_close(mean, spectra.mean(axis=-1), "f4")
    assert_close(median, np.median(spectra, axis=-1) / np.log(2), "f4", 1e-3)
    assert_same_bits(to_host(signal.welch(place(x), nperseg=n, axis=0)[1]), mean)


@pytest.mark.parametrize("n", [1024, 1000])
def test_past_32_bits(gpu, n):
    need(5 * GIB, 30 * GIB)
    period = noise("i1", (7, n))
    host = np.tile(period, ((1 << 32) // period.size + 1, 1))
    x = to_device(host)
    assert_close(to_host(fft.rfft(x)[-7:]), np.fft.rfft(period), "c8")
    assert_same_bits(to_host(fft.to_float(x)[-7:]), period.astype("f4"))
    options = {"nperseg": n, "noverlap": 0}
    expected = scipy.signal.welch(widened(period.ravel()), **options)[1]
    del x
    for samples in (host.ravel(), to_device(host.ravel())):
        assert_close(to_host(signal.welch(samples, **options)[1]), expected, "f4")


@pytest.mark.parametrize("place", [np.asarray, to_device])
def test_real_batches_of_signals(gpu, place):
    x = noise("i2", (1 << 21, 2))
    wide, samples = widened(x), place(x)
    expected = scipy.signal.coherence(*wide.T, nperseg=4096)[1]
    assert_close(to_host(signal.coherence(*samples.T, nperseg=4096)[1]), expected, "f4", 2e-6)
    for n in (1024, 1000):
        spectra = signal.stft(samples, nperseg=n, axis=0)[2]
        assert_close(to_host(spectra), scipy.signal.stft(wide, nperseg=n, axis=0)[2], "c8")
        t, again = map(to_host, signal.istft(spectra, freq_axis=0))
        assert_close(again.T[: len(x)], wide, "f4", 2e-6)
        assert_same_bits(t, np.arange(2.0))
    for taps in (noise("f8", (255, 1)), noise("f8", (4097, 2)), noise("f8", (100_000, 1))):
        expected = scipy.signal.oaconvolve(wide, taps, axes=0)
        assert_close(to_host(signal.oaconvolve(samples, taps, axes=0)), expected, "f4", 2e-6)
    for up, down in ((160, 441), (2, 1), (1, 1000)):
        expected = scipy.signal.resample_poly(wide, up, down)
        assert_close(to_host(signal.resample_poly(samples, up, down)), expected, "f4", 2e-6)


def test_signals_past_32_bits(gpu):
    need(5 * GIB, 45 * GIB)
    period = noise("i1", 441 * 512)
    x = to_device(np.tile(period, (1 << 32) // period.size + 1))
    last, taps = widened(period), noise("f8", 99)
    for ours, theirs in [
        (lambda: signal.oaconvolve(x, taps), scipy.signal.oaconvolve(last, taps)),
        (lambda: signal.resample_poly(x, 160, 441), scipy.signal.resample_poly(last, 160, 441)),
    ]:
        assert_close(to_host(ours()[-9999:]), theirs[-9999:], "f4", 2e-6)
    spectra = signal.stft(x[np.newaxis], window="boxcar", nperseg=512, noverlap=0)[2]
    again = signal.istft(spectra, window="boxcar", noverlap=0)[1]
    assert_close(to_host(again[0, -9999:]), last[-9999:], "f4", 2e-6)


@pytest.mark.parametrize("shape", [(3, 1 << 22), (3, 1_000_003), (2, 2 * 1_000_003), (4099, 262)])
@pytest.mark.parametrize("function", [fft.rfft, fft.irfft, fft.fft, fft.rfft2])
def test_cufft_takes_no_more_than_was_planned(gpu, function, shape):
    a = noise("i2", shape)
    with gpusort.profile() as recorded:
        function(a)
    assert recorded.calls[0].device_bytes <= gpusort.explain(function, a).device_bytes
