"""`stft` and `istft` beside SciPy's."""

import warnings

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import gpusort
from gpusort import signal, to_device, to_host
from gpusort._ops.spectra import numpy_signals

from ...support import assert_same_bits
from .support import LAYOUTS, assert_close, draw_path, draw_rows, dtype_like, noise, widened


def with_warnings(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = function(*args, **kwargs)
    return list(map(to_host, results)), [str(warning.message) for warning in caught]


def check(name, a, place=np.asarray, levels=None, **options):
    levels = levels or {}
    theirs, their_warnings = with_warnings(
        getattr(scipy.signal, name), widened(a, **levels), **options
    )
    ours, our_warnings = with_warnings(getattr(signal, name), place(a), **levels, **options)
    for actual, expected in zip(ours[:-1], theirs[:-1], strict=True):
        assert_same_bits(actual, expected)
    assert_close(ours[-1], theirs[-1], dtype_like(theirs[-1], a), 2e-6)
    assert our_warnings == their_warnings


def draw_segments(data):
    nfft = data.draw(st.sampled_from([128, 256, 51, 12]))
    nperseg = data.draw(st.just(nfft) | st.integers(4, nfft))
    hop = data.draw(st.just(nperseg // 2) | st.integers(nperseg // 5 + 1, nperseg + 3))
    scaling = data.draw(st.sampled_from(["spectrum", "psd"]))
    options = {"fs": 44100, "nperseg": nperseg, "noverlap": nperseg - hop, "nfft": nfft}
    return {**options, "scaling": scaling}, hop


@given(st.data())
def test_any_stft(gpu, data):
    place, (options, hop) = draw_path(data), draw_segments(data)
    x, axis = draw_rows(data, options["nperseg"] + data.draw(st.integers(0, 6 * hop)))
    levels = (
        {} if x.dtype.kind == "c" else data.draw(st.sampled_from([{}, {"offset": 0.3, "scale": 2}]))
    )
    check(
        "stft",
        x,
        place,
        levels,
        axis=axis,
        boundary=data.draw(st.sampled_from(["zeros", "even", "odd", "constant", None])),
        padded=data.draw(st.booleans()),
        detrend=data.draw(st.sampled_from([False, False, "constant", "linear"])),
        return_onesided=data.draw(st.booleans()),
        **options,
    )


@given(st.data())
def test_any_istft(gpu, monkeypatch, data):
    place, (options, _) = draw_path(data), draw_segments(data)
    monkeypatch.setattr(numpy_signals, "BLOCK_SIZE", data.draw(st.sampled_from([1, 600, 1 << 18])))
    is_one_sided = data.draw(st.booleans())
    bin_count = options["nfft"] // 2 + 1 if is_one_sided else options["nfft"]
    shape = [
        data.draw(st.integers(2, 12)),
        bin_count + data.draw(st.sampled_from([0, 0, 0, -1, 2])),
    ]
    shape = data.draw(st.lists(st.integers(1, 3), max_size=1)) + shape
    spectra = noise(data.draw(st.sampled_from(["c8", "c8", "c8", "c16", "f4"])), shape)
    axes = data.draw(st.permutations(range(len(shape))))
    check(
        "istft",
        LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)))](spectra).transpose(axes),
        place,
        window="hamming",
        input_onesided=is_one_sided,
        boundary=data.draw(st.booleans()),
        time_axis=axes.index(len(shape) - 2),
        freq_axis=axes.index(len(shape) - 1),
        **options,
    )


@pytest.mark.parametrize("exponent", range(6, 15))
def test_there_and_back_at_each_power_of_two(gpu, exponent):
    n = 1 << exponent
    x = noise("i2", 4 * n)
    for iq, options in [(None, {}), ("interleaved", {"noverlap": n * 3 // 4})]:
        spectra = signal.stft(to_device(x), nperseg=n, return_onesided=not iq, iq=iq, **options)[2]
        again = signal.istft(spectra, input_onesided=not iq, **options)[1]
        assert_close(to_host(again), widened(x, iq=iq), "c8" if iq else "f4", 2e-6)


def test_each_spectrum_lies_in_one_piece(device):
    x = noise("i2", (2, 500, 3))
    expected = scipy.signal.stft(x, nperseg=16, axis=1)[2]
    assert signal.stft(to_device(x), nperseg=16, axis=1)[2].strides == expected.strides


@pytest.mark.parametrize("boundary", ["zeros", "odd"])
@pytest.mark.parametrize("detrend", [False, "constant"])
def test_the_ends_of_a_faint_signal_on_a_large_offset(device, boundary, detrend):
    x = 61_000 + noise("u2", 400) % 3
    check("stft", x, levels={"offset": 61_001.1}, nperseg=128, boundary=boundary, detrend=detrend)


@pytest.mark.parametrize("count", [1, 2, 3, 9])
@pytest.mark.parametrize("noverlap", [-2, 0, 1, 4, 6])
@pytest.mark.parametrize("boundary", [True, False])
def test_windows_that_leave_samples_bare_get_scipys_warning(boundary, noverlap, count):
    for window in ("hann", "boxcar", [1, 0, 1, 0, 1, 1, 1, 1]):
        check(
            "istft", noise("c16", (5, count)), window=window, noverlap=noverlap, boundary=boundary
        )


def test_a_nan_spoils_only_its_own_segment(spectra):
    values = noise("c8", (65, 9))
    values[3, 4] = np.nan
    options = {"nperseg": 101, "nfft": 128, "window": "hamming"}
    spoiled = np.flatnonzero(np.isnan(spectra(signal.istft, values, **options)[1]))
    assert (spoiled.min(), spoiled.max()) == (4 * 51 - 50, 4 * 51 + 50)


def test_the_bits_do_not_depend_on_the_batches(gpu):
    values = noise("c8", (65, 40))
    whole = signal.istft(values, noverlap=100)[1]
    gpusort._native.tune_spectra(max_batch_frames=7)
    assert_same_bits(signal.istft(values, noverlap=100)[1], whole)


@pytest.mark.parametrize("hop", [20_001, 600_001])
def test_many_times_are_shared_among_workers(gpu, hop):
    spectra, options = np.ones((3, 2), "c8"), {"fs": 44100, "noverlap": 4 - hop}
    with pytest.warns(UserWarning, match="NOLA"):
        times = signal.istft(spectra, **options)[0]
    assert_same_bits(times, np.arange(hop) / 44100)


def test_what_only_scipy_can_do():
    check("stft", noise("i2", 700), detrend=np.negative, boundary="even", scaling="psd")
    window = np.exp(1j * np.arange(8)) + 2
    check("istft", noise("c8", (8, 5)), window=window, input_onesided=False)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("stft", (0,)),
        ("stft", (0, 300)),
        ("istft", (0, 5, 4)),
        ("istft", (5, 1)),
        ("istft", (5, 0)),
    ],
)
def test_no_samples(device, name, shape):
    check(name, np.ones(shape), to_device)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stft", {"boundary": "wrap"}),
        ("stft", {"scaling": "density"}),
        ("stft", {"nperseg": 0}),
        ("stft", {"window": np.ones(8)}),
        ("stft", {"nperseg": 8, "nfft": 7}),
        ("istft", {"time_axis": -2}),
        ("istft", {"nperseg": 0}),
        ("istft", {"nperseg": 20}),
        ("istft", {"nperseg": 16, "nfft": 15}),
        ("istft", {"noverlap": 16}),
        ("istft", {"window": np.ones(15)}),
        ("istft", {"window": np.ones((16, 1))}),
        ("istft", {"window": 8}),
        ("istft", {"scaling": "density"}),
        ("istft", {"freq_axis": 2}),
    ],
    ids=str,
)
def test_scipys_errors(name, options):
    a = noise("f4", (9, 600))
    with pytest.raises((ValueError, IndexError)) as expected:
        getattr(scipy.signal, name)(a, **options)
    with pytest.raises(expected.type):
        getattr(signal, name)(a, **options)


def test_spectra_have_two_axes():
    with pytest.raises(ValueError, match="2-D"):
        signal.istft(np.ones(9))
