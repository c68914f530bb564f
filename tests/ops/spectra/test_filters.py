"""`oaconvolve` and `resample_poly` beside SciPy's."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import gpusort
from gpusort import signal, to_device, to_host
from gpusort._ops.spectra import numpy_signals

from ...support import assert_same_bits
from .support import assert_close, draw_path, draw_rows, dtype_like, noise, widened


def check_convolution(a, b, place=np.asarray, levels=None, **options):
    levels = levels or {}
    expected = scipy.signal.oaconvolve(widened(a, **levels), widened(b), **options)
    result = to_host(signal.oaconvolve(place(a), place(b), **levels, **options))
    return result, expected


def check_resampling(x, up, down, place=np.asarray, levels=None, **options):
    levels = levels or {}
    expected = scipy.signal.resample_poly(widened(x, **levels), up, down, **options)
    result = to_host(signal.resample_poly(place(x), up, down, **levels, **options))
    assert_close(result, expected, dtype_like(expected, x), 2e-6)


@given(st.data())
def test_any_convolution(gpu, monkeypatch, data):
    place = draw_path(data)
    monkeypatch.setattr(numpy_signals, "BLOCK_SIZE", data.draw(st.sampled_from([50, 1 << 18])))
    x, axis = draw_rows(data, data.draw(st.integers(90, 1500)))
    shape = [data.draw(st.sampled_from([1, 2 if length == 1 else length])) for length in x.shape]
    shape[axis] = data.draw(st.integers(1, 70))
    taps = noise(data.draw(st.sampled_from(["f8", "f4", "f4", "c8", "i2"])), shape, seed=1)
    pair = data.draw(st.permutations([x, taps]))
    mode = data.draw(st.sampled_from(["full", "same", "valid"]))
    result, expected = check_convolution(*pair, place, mode=mode, axes=axis)
    tolerance = 2e-6 if result.shape[axis] > 20 else 1e-4  # A few samples may all be near zero.
    assert_close(result, expected, dtype_like(expected, x, *[taps] * (x.itemsize > 2)), tolerance)


@pytest.mark.parametrize("tap_count", [2, 100, 200, 400, 1000, 4097, 6000])
def test_each_length_of_transform(gpu, tap_count):
    x, taps = noise("i2", 2 * min(4 * tap_count, 7000)), noise("f8", tap_count)
    assert_close(*check_convolution(x, taps, to_device), "f4", 2e-6)
    levels = {"iq": "interleaved", "offset": 0.3, "scale": 2}
    assert_close(*check_convolution(x, taps, levels=levels, mode="same"), "c8", 2e-6)


def test_wide_taps_on_the_gpu_stay_there(gpu):
    x, taps = to_device(noise("i2", 500)), to_device(noise("f8", 9))
    with gpusort.profile() as recorded:
        bound = gpusort.explain(signal.oaconvolve, x, taps).device_bytes
        signal.oaconvolve(x, taps)
    assert [call.function for call in recorded.calls] == ["oaconvolve"]
    assert recorded.calls[0].device_bytes <= bound


def test_inputs_of_one_length(device):
    for mode in ("full", "same", "valid"):
        assert_close(
            *check_convolution(noise("f4", 300), noise("f4", 300, 1), mode=mode), "f4", 2e-6
        )


def test_a_nan_stays_in_its_row_and_near_its_sample(device):
    x = noise("f4", (2, 30_000))
    x[0, 0] = np.nan
    result = signal.oaconvolve(x, np.ones((1, 5), "f4"))
    assert np.isnan(result[0, :5]).all()
    assert np.isfinite(result[0, 1000:]).all()
    assert np.isfinite(result[1]).all()


@pytest.mark.parametrize("shapes", [((9, 20), (3, 4)), ((), ())])
def test_convolutions_that_only_scipy_can_do(device, shapes):
    a, b = (noise("i2", shape) for shape in shapes)
    with gpusort.use_device("auto"):
        assert_close(*check_convolution(a, b, levels={"scale": 2}), "f4")
    if device != "cpu":
        with pytest.raises(TypeError, match="along"):
            signal.oaconvolve(a, b)


def test_nothing_to_convolve(device):
    assert_same_bits(*check_convolution(np.ones((2, 0), "i2"), np.ones((1, 3)), to_device))


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((3,), {}, "axes"),
        ((3, 3), {"axes": 1}, "incompatible"),
        ((1, 3), {"axes": []}, "empty"),
        ((1, 3), {"axes": 2}, "out of bounds"),
        ((1, 3), {"axes": (1, -1)}, "repeated"),
        ((1, 3), {"axes": 1.5}, "integer"),
        ((1, 3), {"mode": "wrap"}, "mode"),
        ((3, 3), {"mode": "valid"}, "valid"),
    ],
    ids=str,
)
def test_scipys_errors_for_convolutions(shape, options, cause):
    a, b = np.ones((2, 50)), np.ones(shape)
    with pytest.raises(ValueError):  # noqa: PT011
        scipy.signal.oaconvolve(a, b, **options)
    with pytest.raises(ValueError, match=cause):
        signal.oaconvolve(a, b, **options)


@given(st.data())
def test_any_resampling(gpu, monkeypatch, data):
    place = draw_path(data)
    monkeypatch.setattr(numpy_signals, "BLOCK_SIZE", data.draw(st.sampled_from([50, 1 << 18])))
    up, down = data.draw(
        st.sampled_from([(160, 441), (48, 44), (2, 1), (1, 3), (7, 2), (1, 65), (3, 50)])
    )
    x, axis = draw_rows(data, data.draw(st.integers(1, 40 + 4 * down)))
    window = ("kaiser", 5.0)
    if tap_count := data.draw(st.sampled_from([0, 0, 1, 2, 8, 301])):
        window = 1 + np.arange(tap_count, dtype="f4") % 3
    levels = (
        {} if x.dtype.kind == "c" else data.draw(st.sampled_from([{}, {"offset": 0.3, "scale": 2}]))
    )
    check_resampling(x, up, down, place, levels, axis=axis, window=window)


@pytest.mark.parametrize(("up", "down"), [(160, 441), (3, 2), (1, 64), (1, 500)])
def test_many_tiles(device, up, down):
    x = noise("i2", (30_000 if down > 2 else 2000, 2))
    check_resampling(x, up, down, window="hann")
    check_resampling(x.view("u1")[:, :2], up, down, to_device, {"iq": "pairs", "offset": 127.5})


@pytest.mark.parametrize("dtype", ["?", "f2", "i4", "u8", "c16"])
def test_other_dtypes(device, dtype):
    x, single = noise(dtype, 300), dtype == "f2"
    expected = scipy.signal.resample_poly(widened(x), 2, 3)
    assert_close(signal.resample_poly(x, 2, 3), expected, "f4" if single else expected.dtype)
    assert_close(*check_convolution(x, np.ones(3)), "f4" if single else expected.dtype)


def test_taps_in_double_precision_widen_only_wide_samples(device):
    for dtype, wanted in [("i2", "f4"), ("f4", "f8")]:
        assert signal.resample_poly(noise(dtype, 50), 1, 2, window=[1.0, 2.0]).dtype == wanted


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_sample_that_is_not_finite_spoils_no_more_than_in_scipy(device, value):
    x = noise("f4", 3000)
    x[1500] = value
    result, expected = (module.resample_poly(x, 160, 441) for module in (signal, scipy.signal))
    is_spared = np.isfinite(expected)
    assert_close(result[is_spared], expected[is_spared], "f4", 2e-6)
    assert not np.isfinite(result[540:550]).any()


def test_the_same_rate_gives_a_copy(device):
    x = noise("i2", 10)
    for samples in (x, to_device(x)):
        result = signal.resample_poly(samples, 3, 3, device=device)
        assert_same_bits(to_host(result), x)
        result[...] = 0
        assert to_host(samples).any()
    assert_same_bits(signal.resample_poly(x, 3, 3, scale=2), 2 * x.astype("f4"))


@pytest.mark.parametrize(
    "options", [{"padtype": "line"}, {"padtype": "mean"}, {"cval": 3}, {"window": [1j, 1]}]
)
def test_resampling_that_only_scipy_can_do(device, options):
    x = noise("i2", 300)
    with gpusort.use_device("auto"):
        check_resampling(x, 2, 3, **options)
    if device != "cpu":
        with pytest.raises(TypeError, match="GPU"):
            signal.resample_poly(x, 2, 3, **options)


@pytest.mark.parametrize("shape", [(0,), (5, 0)])
def test_nothing_to_resample(device, shape):
    check_resampling(np.ones(shape), 2, 3, to_device)


@pytest.mark.parametrize(
    "options",
    [
        {"up": 0},
        {"up": 1.5},
        {"down": -1},
        {"down": None},
        {"axis": 1},
        {"window": np.ones((2, 2))},
        {"window": "square"},
        {"padtype": "zeros"},
        {"padtype": "mean", "cval": 1},
    ],
    ids=str,
)
def test_scipys_errors_for_resampling(device, options):
    options = {"up": 2, "down": 3, **options}
    with pytest.raises((ValueError, TypeError, IndexError)) as expected:
        scipy.signal.resample_poly(np.ones(50), **options)
    with pytest.raises(expected.type):
        signal.resample_poly(np.ones(50), **options)
