"""`csd` and `coherence` beside SciPy's."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import gpusort
from gpusort import signal, to_device, to_host
from gpusort._ops.spectra import numpy_segments

from ...support import assert_same_bits
from .support import NARROW, assert_close, draw_path, draw_rows, dtype_like, noise, widened

BOTH = ["csd", "coherence"]


def check(name, x, y, place=np.asarray, levels=None, **options):
    levels = levels or {}
    f, expected = getattr(scipy.signal, name)(widened(x, **levels), widened(y, **levels), **options)
    results = getattr(signal, name)(place(x), place(y), **levels, **options)
    assert_same_bits(to_host(results[0]), f)
    assert_close(to_host(results[1]), expected, dtype_like(expected, x, y), 2e-6)


@given(st.data())
def test_any_pair(gpu, data):
    place, name = draw_path(data), data.draw(st.sampled_from(BOTH))
    nfft = data.draw(st.sampled_from([128, 51, 12]))
    nperseg = data.draw(st.integers(8, nfft))
    hop = data.draw(st.integers(nperseg // 2, nperseg + 3))
    lengths = [nperseg + data.draw(st.integers(2 * hop, 8 * hop)) for _ in range(2)]
    x, axis = draw_rows(data, lengths[0])
    shape = list(x.shape)
    shape[axis] = data.draw(st.sampled_from(lengths))
    kinds = ["c8", "c16"] if x.dtype.kind == "c" else [*NARROW, "f2", "f4", "i8", "?"]
    y = noise(data.draw(st.sampled_from(kinds)), shape, seed=1)
    options = {"nperseg": nperseg, "noverlap": nperseg - hop, "nfft": nfft, "axis": axis}
    options["detrend"] = data.draw(st.sampled_from(["constant", False, "linear"]))
    if name == "csd":
        options["average"] = data.draw(st.sampled_from(["mean", "median"]))
        options["return_onesided"] = data.draw(st.booleans())
    check(name, x, y, place, **options)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("max_batch_frames", [3, 100])
def test_channels_of_one_recording(device, name, max_batch_frames):
    gpusort._native.tune_spectra(max_batch_frames=max_batch_frames)
    stereo, many = noise(">i2", (900, 2)), noise("u1", (2, 700, 3, 2))
    check(name, stereo[:, 0], stereo[:, 1], nperseg=128, fs=48000)
    check(name, stereo[::-1, 1], stereo[::-1, 0], nperseg=100)
    check(name, many[:, :, 2], many[:, :, 0], levels={"iq": "pairs", "offset": 127.5, "scale": 3})


@pytest.mark.parametrize("name", BOTH)
def test_one_reference_for_many_channels(device, name):
    x, y = noise("i2", 700), noise("i2", (3, 700), seed=1)
    check(name, x, y, nperseg=128)
    check(name, y.T, x[:, np.newaxis], nperseg=128, axis=0)


def test_a_real_signal_with_a_complex_one(spectra):
    x, y = noise("i2", 700), noise("c8", 700)
    for pair in [(x, y), (y, x)]:
        expected = scipy.signal.csd(*map(widened, pair), nperseg=128, return_onesided=False)[1]
        assert_close(
            spectra(signal.csd, *pair, nperseg=128, return_onesided=False)[1], expected, "c8"
        )


def test_a_signal_with_itself_is_real(device):
    x = noise("i2", 700)
    assert_same_bits(signal.csd(x, x)[1], signal.welch(x)[1])


def test_a_loud_channel_does_not_leak_into_a_faint_one(device):
    check("coherence", 1e9 * noise("f4", 2000), 1e-9 * noise("f4", 2000, seed=1))


def test_silence_has_no_coherence(device):
    assert np.isnan(signal.coherence(np.zeros(600, "i2"), noise("i2", 600))[1]).all()


def test_a_median_of_more_than_the_cpu_keeps(monkeypatch):
    monkeypatch.setattr(numpy_segments, "MAX_KEPT_POWERS", 0)
    gpusort.set_device("cpu")
    check("csd", noise("f4", (2, 200)), noise("f4", (2, 200), seed=1), nperseg=12, average="median")


@pytest.mark.parametrize("name", BOTH)
def test_what_only_scipy_can_do(name):
    check(name, noise("i2", 700), noise("i2", 700, seed=1), detrend=np.negative)


@pytest.mark.parametrize("name", BOTH)
def test_no_samples(device, name):
    x, y = np.empty((2, 0), "i2"), np.empty((1, 0), "i2")
    for actual in getattr(signal, name)(to_device(x), y):
        assert_same_bits(to_host(actual), scipy.signal.csd(x, y)[1])


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (np.ones((3, 600)), {}, "broadcast"),
        (np.ones(600, "c8"), {}, "complex"),
        (np.ones(600), {"nperseg": 8, "noverlap": 8}, "noverlap"),
        (np.ones(600), {"window": np.ones(8), "nperseg": 9}, "nperseg"),
        (np.ones(600), {"fs": 0}, "fs"),
    ],
)
def test_scipys_errors(name, y, options, cause):
    x = noise("i2", (2, 600))
    with np.errstate(all="ignore"), pytest.raises(ValueError):  # noqa: PT011
        getattr(scipy.signal, name)(x, y, **options)
    with pytest.raises(ValueError, match=cause):
        getattr(signal, name)(x, y, **options)


def test_a_coherence_needs_a_segment_of_each():
    with pytest.raises(ValueError, match="only 100"):
        signal.coherence(np.ones(600), np.ones(100))
