"""gpusort.signal beside scipy.signal."""

import inspect

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import gpusort
from gpusort import signal
from gpusort._ops.spectra import numpy_segments

from ...support import assert_same_bits, sized
from .support import LAYOUTS, NARROW, assert_close, call_on_host, call_resident, noise, widened

BOTH = ["welch", "spectrogram"]


def check(call, name, x, scale=1.0, offset=0.0, iq=None, **options):
    wide = widened(x, scale, offset, iq)
    *coordinates, expected = getattr(scipy.signal, name)(wide, **options)
    *actual, result = call(getattr(signal, name), x, scale=scale, offset=offset, iq=iq, **options)
    for values, wanted in zip(actual, coordinates, strict=True):
        assert_same_bits(values, wanted)
    dtype = np.result_type(x, np.complex64)
    assert_close(
        result, expected, dtype if expected.dtype.kind == "c" else np.finfo(dtype).dtype, 2e-6
    )


@pytest.mark.parametrize("name", [name for name in signal.__all__ if name.islower()])
def test_scipys_arguments_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (signal, scipy.signal))
    positional = [(p.name, p.default) for p in ours.values() if p.kind != p.KEYWORD_ONLY]
    assert positional == [(p.name, p.default) for p in theirs.values()]


@pytest.mark.parametrize("name", BOTH)
def test_dtypes(spectra, name):
    for dtype in ["?", *NARROW, ">i2", "i4", "u8", "f2", "f4", "f8", "c8", "c16"]:
        check(spectra, name, noise(dtype, 1800), return_onesided="c" not in dtype)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize(
    "options",
    [
        {"fs": 44100, "nperseg": 128, "noverlap": 31, "scaling": "spectrum"},
        {"nperseg": 100, "nfft": 128, "window": "hamming"},
        {"nperseg": 51, "noverlap": 0, "detrend": "linear"},
        {"nperseg": 128, "detrend": "l", "return_onesided": False},
        {"nperseg": 64, "noverlap": -50, "nfft": 131, "detrend": False},
        {"nperseg": 128, "detrend": None, "return_onesided": False, "scale": 3, "offset": 0.1},
        {"nperseg": 128, "noverlap": -5000},
        {"window": np.bartlett(128), "iq": "interleaved", "return_onesided": False},
        {
            "window": ("kaiser", 6),
            "nperseg": 100,
            "iq": "interleaved",
            "return_onesided": False,
            "detrend": "linear",
        },
        {"window": [1, 2, 1], "noverlap": -40},
        {"window": "boxcar", "nperseg": 1, "noverlap": -40, "detrend": False},
    ],
    ids=lambda options: "-".join(options),
)
def test_options(spectra, name, options):
    check(spectra, name, noise("i2", (2, 1002)), **options)


@pytest.mark.parametrize("exponent", range(6, 15))
def test_each_power_of_two(gpu, exponent):
    n = 1 << exponent
    x = noise("u2", (2, 4 * n + 6))
    check(call_resident, "welch", x[0], nperseg=n)
    check(call_on_host, "welch", x, nperseg=n, iq="interleaved")
    check(call_resident, "spectrogram", x[:, 1:], nperseg=n - 1, nfft=n)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_axes(spectra, name, layout):
    check(spectra, name, LAYOUTS[layout](noise("i2", (2, 600))), nperseg=128)
    check(spectra, name, LAYOUTS[layout](noise("i2", (2, 90, 3))), nperseg=12, axis=1)
    check(spectra, name, LAYOUTS[layout](noise("u1", (600, 2))), nperseg=128, axis=-2)


@pytest.mark.parametrize("nperseg", [51, 128])
@pytest.mark.parametrize("return_onesided", [True, False])
def test_modes(spectra, nperseg, return_onesided):
    x, options = (
        noise("i2", (900, 2)),
        {"nperseg": nperseg, "return_onesided": return_onesided, "axis": 0},
    )
    for mode in ("complex", "magnitude"):
        check(spectra, "spectrogram", x, mode=mode, **options)
    for mode in ("angle", "phase"):
        expected = scipy.signal.spectrogram(widened(x), mode=mode, **options)[2]
        result = spectra(signal.spectrogram, x, mode=mode, **options)[2]
        assert result.dtype == "f4"
        np.testing.assert_allclose(result, expected, atol=1e-3)


@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_decibels(spectra, dtype):
    x = noise(dtype, (2, 900))
    x[1] = 0
    for name, own, factor in [
        ("welch", {}, 10),
        ("welch", {"average": "median"}, 10),
        ("spectrogram", {}, 10),
        ("spectrogram", {"mode": "magnitude"}, 20),
    ]:
        options = {"nperseg": 128, "detrend": False, **own}
        expected = factor * np.log10(getattr(scipy.signal, name)(widened(x[0]), **options)[-1])
        result = spectra(getattr(signal, name), x, db=True, **options)[-1]
        assert_close(result[0], expected, np.result_type(dtype, "f4"), 2e-6)
        assert (result[1] == -np.inf).all()


def test_decibels_of_what_only_scipy_can_do():
    x, options = noise("i2", 600), {"detrend": np.negative}
    expected = 10 * np.log10(scipy.signal.welch(widened(x), **options)[1])
    assert_close(signal.welch(x, db=True, **options)[1], expected, "f4")


@pytest.mark.parametrize("mode", ["complex", "angle", "phase"])
def test_some_modes_have_no_decibels(mode):
    with pytest.raises(ValueError, match=f"db=True.*{mode}"):
        signal.spectrogram(np.ones(300), mode=mode, db=True)


@pytest.mark.parametrize("dtype", ["i2", "f8"])
@pytest.mark.parametrize("frame_count", [1, 2, 7, 12])
def test_median(spectra, dtype, frame_count):
    x = noise(dtype, (64 * (frame_count + 1), 2))
    check(spectra, "welch", x, nperseg=128, axis=0, average="median")


@pytest.mark.parametrize("frame_count", [499, 500, 501, 502])
def test_the_medians_bias(device, frame_count):
    check(call_on_host, "welch", noise("f8", 3 * frame_count + 3), nperseg=6, average="median")


@pytest.mark.parametrize("kept", [0, 1 << 23])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_median_of_many_with_ties_and_nan(device, monkeypatch, dtype, kept):
    monkeypatch.setattr(numpy_segments, "MAX_KEPT_POWERS", kept)
    x = noise(dtype, (4, 1806))
    x[1], x[2, 900], x[3, :1500] = np.tile(x[1, :6], 301), np.nan, 0
    options = {"nperseg": 12, "average": "median"}
    expected = scipy.signal.welch(widened(x), **options)[1]
    np.testing.assert_allclose(signal.welch(x, **options)[1], expected, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("detrend", ["constant", "linear"])
@pytest.mark.parametrize("nperseg", [100, 1024, 5000])
def test_a_faint_signal_on_a_large_offset(spectra, detrend, nperseg):
    x = 61_001 + noise("u2", 3 * nperseg) % 3
    check(spectra, "welch", x, nperseg=nperseg, detrend=detrend)


def test_a_long_mean_does_not_drift(device):
    x = np.tile(noise("i2", 64), sized(1 << 16, 200))
    expected = scipy.signal.welch(widened(x[:128]), nperseg=128)[1]
    assert_close(signal.welch(x, nperseg=128)[1], expected, "f4", 2e-6)


@pytest.mark.parametrize("name", BOTH)
def test_small_blocks_on_the_cpu(monkeypatch, name):
    gpusort.set_device("cpu")
    monkeypatch.setattr(numpy_segments, "BLOCK_SIZE", 64)
    for axis in range(3):
        check(call_on_host, name, noise("i2", (20, 30, 13)), nperseg=6, axis=axis)


@given(st.data())
def test_any_segments(gpu, data):
    nfft = data.draw(st.sampled_from([6, 51, 128, 256]))
    nperseg = data.draw(st.integers(4, nfft))
    noverlap = data.draw(st.integers(-nperseg, nperseg - 1))
    shape = [data.draw(st.integers(1, 3)) for _ in range(data.draw(st.integers(0, 2)))]
    axis = data.draw(st.integers(0, len(shape)))
    shape.insert(axis, nperseg + data.draw(st.integers(0, 9 * (nperseg - noverlap))))
    x = noise(data.draw(st.sampled_from([*NARROW, "f4"])), shape)
    gpusort._native.tune_spectra(max_batch_frames=data.draw(st.integers(1, 40)))
    name, own = data.draw(
        st.sampled_from(
            [
                ("welch", {}),
                ("welch", {"average": "median"}),
                ("spectrogram", {}),
                ("spectrogram", {"mode": "complex"}),
            ]
        )
    )
    check(
        data.draw(st.sampled_from([call_on_host, call_resident])),
        name,
        LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)))](x[np.newaxis])[0],
        nperseg=nperseg,
        noverlap=noverlap,
        nfft=nfft,
        axis=axis,
        detrend=data.draw(st.sampled_from([False, "constant", "linear"])),
        return_onesided=data.draw(st.booleans()),
        **own,
    )


@pytest.mark.parametrize("name", BOTH)
def test_a_short_signal_shortens_the_segment(spectra, name):
    with pytest.warns(UserWarning, match="nperseg"):
        check(spectra, name, noise("i2", 100))
    with pytest.warns(UserWarning, match="using nperseg = 100") as caught:
        getattr(signal, name)(noise("i2", 100))
    assert [warning.filename for warning in caught] == [__file__]


def test_complex_input_has_two_sides(spectra):
    check(spectra, "welch", noise("c8", 600))
    with pytest.warns(UserWarning, match="switching") as caught:
        assert signal.spectrogram(noise("c8", 600))[2].shape == (256, 2)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", BOTH)
def test_a_missing_axis_is_named(name):
    with pytest.raises(np.exceptions.AxisError, match="axis 3"):
        getattr(signal, name)(np.ones(300), axis=3)


@pytest.mark.parametrize("name", BOTH)
def test_no_rows(spectra, name):
    with pytest.raises(ValueError, match="no samples"):
        spectra(signal.spectrogram, np.empty((3, 0)))
    x = np.empty((0, 300), "i2")
    pairs = zip(spectra(getattr(signal, name), x), getattr(scipy.signal, name)(x), strict=True)
    for actual, expected in pairs:
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"detrend": lambda segment: segment - segment.max()}, "detrend function"),
        ({"detrend": scipy.signal.detrend}, "detrend function"),
        ({"window": np.exp(1j * np.arange(8)) + 1, "return_onesided": False}, "complex window"),
    ],
)
def test_what_only_scipy_can_do(device, name, options, cause):
    x = noise("i2", (2, 600))
    with gpusort.use_device("auto"):
        check(call_on_host, name, x, scale=2, **options)
    for samples in [] if device == "cpu" else [x, gpusort.to_device(x)]:
        with pytest.raises(TypeError, match=cause):
            getattr(signal, name)(samples, **options)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize(
    "options",
    [
        {"nperseg": 0},
        {"nperseg": -4},
        {"nperseg": 8, "noverlap": 8},
        {"nperseg": 8, "nfft": 7},
        {"window": np.ones(8), "nperseg": 9},
        {"window": np.ones((8, 8))},
        {"window": np.ones(700)},
        {"window": []},
        {"window": None},
        {"window": 8},
        {"window": "square"},
        {"window": "kaiser"},
        {"axis": 1},
        {"axis": None},
        {"scaling": "power"},
        {"detrend": "quadratic"},
        {"detrend": True},
        {"fs": 0},
        {"fs": "1"},
        {"average": "mode"},
        {"mode": "power"},
    ],
    ids=str,
)
def test_scipys_errors(device, name, options):
    x = noise("i2", 600)
    with (
        np.errstate(all="ignore"),
        pytest.raises((ValueError, TypeError, IndexError, ZeroDivisionError)) as expected,
    ):
        getattr(scipy.signal, name)(x, **options)
    with pytest.raises(expected.type):
        getattr(signal, name)(x, **options)
