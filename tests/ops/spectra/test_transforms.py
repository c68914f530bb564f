"""gpusort.fft beside numpy.fft."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.signal import get_window

import gpusort
from gpusort import fft

from ...support import assert_same_bits
from .support import LAYOUTS, NARROW, assert_close, call_on_host, call_resident, noise, widened

LINES = ["fft", "ifft", "rfft", "irfft"]
NORMS = [None, "backward", "ortho", "forward"]


def check(call, name, a, *args, tolerance=1e-6, **kwargs):
    oracle = getattr(np.fft, name)
    is_narrow = a.dtype.kind in "iuf" and a.itemsize <= 2
    dtype = oracle(a.astype("f4") if is_narrow else a, *args, **kwargs).dtype
    result = call(getattr(fft, name), a, *args, **kwargs)
    assert_close(result, oracle(widened(a), *args, **kwargs), dtype, tolerance)


@pytest.mark.parametrize("name", LINES)
def test_dtypes(spectra, name):
    for dtype in ["?", *NARROW, "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16", ">c8"]:
        if name != "rfft" or "c" not in dtype:
            check(spectra, name, noise(dtype, (7, 128)), 128)


@pytest.mark.parametrize("name", LINES)
def test_lengths_cuts_and_padding(spectra, name):
    a = noise("i2" if name == "rfft" else "c8", (7, 100))
    for n, norm in zip([1, 2, 3, 51, 64, 100, 128, 131, 262], NORMS * 3, strict=False):
        check(spectra, name, a, n, norm=norm, tolerance=2e-6)


@pytest.mark.parametrize("name", ["hfft", "ihfft"])
def test_hermitian_transforms(spectra, name):
    a = noise("f4" if name == "ihfft" else "c8", (7, 40))
    before = a.copy()
    for n, norm in zip([None, 1, 31, 64], NORMS, strict=True):
        check(spectra, name, a, n, norm=norm, tolerance=2e-6)
    check(spectra, name, noise("f8", (6, 3)), None, 0)
    assert_same_bits(a, before)


@pytest.mark.parametrize("name", [*LINES, "hfft", "ihfft", "fft2", "rfftn", "irfft2"])
def test_out(device, name):
    a = noise("f4" if name in ("rfft", "ihfft", "rfftn") else "c8", (3, 8))
    expected = getattr(np.fft, name)(widened(a))
    narrow = "c8" if expected.dtype.kind == "c" else "f4"
    places = [np.asarray] if device == "cpu" else [np.asarray, gpusort.to_device]
    for dtype, source, place in itertools.product([narrow, expected.dtype], places, places):
        out = place(np.zeros(expected.shape[::-1], dtype)).T
        assert getattr(fft, name)(source(a), out=out) is out
        assert_close(gpusort.to_host(out).astype(narrow), expected, narrow)


def test_out_may_be_the_input(device):
    a = noise("c16", (4, 4, 2, 2))
    for function in (fft.fft, fft.ifftn):
        in_place = gpusort.to_device(a.copy())
        assert function(in_place, out=in_place) is in_place
        assert_close(gpusort.to_host(in_place), getattr(np.fft, function.__name__)(a), "c16")


def test_out_is_checked_before_any_work(device):
    with pytest.raises(ValueError, match=r"the result has shape \(3,\)"):
        fft.rfft(np.ones(4), None, -1, None, np.empty(4, complex))
    with pytest.raises(TypeError, match="float64, which cannot hold a result of dtype complex128"):
        gpusort.explain(fft.fft, np.ones(4), out=np.empty(4))


@pytest.mark.parametrize("exponent", range(5, 15))
def test_each_power_of_two(gpu, exponent):
    n = 1 << exponent
    a = noise("i2", (3, 2 * n))
    for call in (call_on_host, call_resident):
        check(call, "rfft", a[:, :n])
        check(call, "ifft", a.astype("f4").view("c8"))
        check(call, "fft", a[:, 1 : n - 2], n)
        result = call(fft.fft, a, iq="interleaved", window="hamming")
        assert_close(
            result, np.fft.fft(widened(a, iq="interleaved") * get_window("hamming", n)), "c8"
        )


@pytest.mark.hardware
@pytest.mark.parametrize("n", [1000, 1009, 4099, 3**9, 65537, 2 * 65537, 1 << 20, 1_000_003])
@pytest.mark.parametrize("name", LINES)
def test_long_and_awkward_lengths(gpu, name, n):
    for dtype in ("i2", "f8"):
        check(call_on_host, name, noise(dtype, (3, n)), n, tolerance=2e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(spectra, layout):
    check(spectra, "rfft", LAYOUTS[layout](noise("i2", (3, 3, 128))))
    check(spectra, "rfft", LAYOUTS[layout](noise("f4", (7, 12))))
    check(spectra, "ifft", LAYOUTS[layout](noise("c8", (3, 12, 4))), axis=1)
    check(spectra, "irfft", LAYOUTS[layout](noise("c16", (7, 7))), axis=0)
    check(spectra, "fft2", LAYOUTS[layout](noise("c8", (7, 4, 12))))


@pytest.mark.parametrize("dtype", [*NARROW, ">i2", "f4", "f8"])
@pytest.mark.parametrize("n", [100, 256])
def test_front_end(spectra, dtype, n):
    front, precision = {"scale": -1 / 3, "offset": 127.4}, "c16" if dtype == "f8" else "c8"
    a, window = noise(dtype, (100, 3, 2)), get_window(("kaiser", 5), 100)[:, np.newaxis]
    for iq, samples in [(None, a[..., 1]), ("pairs", a), ("interleaved", a.reshape(100, 6))]:
        result = spectra(fft.fft, samples, n, 0, "ortho", window=("kaiser", 5), iq=iq, **front)
        expected = np.fft.fft(widened(samples, iq=iq, **front) * window, n, 0, "ortho")
        assert_close(result, expected, precision)
    result = spectra(fft.rfft, a[..., 0], n, 0, **front)
    assert_close(result, np.fft.rfft(widened(a[..., 0], **front), n, 0), precision)


def test_i_and_q_in_separate_planes(spectra):
    a = np.moveaxis(noise("i2", (2, 7, 64)), 0, -1)
    assert_close(spectra(fft.fft, a, iq="pairs"), np.fft.fft(widened(a, iq="pairs")), "c8")


def test_a_window_covers_the_samples_that_are_transformed(spectra):
    a, weights = noise("i2", 200), noise("f8", 200)
    expected = np.fft.rfft(a[:128] * weights[:128])
    for window in (weights, weights[:128], list(weights), gpusort.to_device(weights)):
        assert_close(spectra(fft.rfft, a, 128, window=window), expected, "c8")
    for name, is_periodic in [("hann", True), ("hann_periodic", True), ("hann_symmetric", False)]:
        expected = np.fft.rfft(a[:128] * get_window("hann", 128, is_periodic))
        assert_close(spectra(fft.rfft, a, 128, window=name), expected, "c8")


def test_the_most_negative_samples(spectra):
    assert spectra(fft.rfft, np.full(8, -32768, "i2"))[0] == -262144
    assert spectra(fft.rfft, np.full(4096, -32768, "i2"))[0] == -32768 * 4096


def test_irfft_leaves_its_input(gpu):
    a = noise("c8", (3, 65))
    spectrum = gpusort.to_device(a)
    first, second = (gpusort.to_host(fft.irfft(spectrum)) for _ in range(2))
    assert_same_bits(first, second)
    assert_same_bits(gpusort.to_host(spectrum), a)


@pytest.mark.parametrize("name", LINES)
@pytest.mark.parametrize(
    "n", [51, 100, 128, 131, 262, pytest.param(3**9, marks=pytest.mark.hardware)]
)
def test_rows_do_not_disturb_each_other(spectra, name, n):
    a = noise("f4", (7, n))
    a[0] *= 1e20
    a[3, 1], a[4, 2] = np.nan, np.inf
    with np.errstate(all="ignore"):
        result, expected = spectra(getattr(fft, name), a, n), getattr(np.fft, name)(widened(a), n)
    assert np.isnan(result[3]).any()
    for row in (0, 1, 2, 5, 6):
        assert_close(result[row], expected[row], result.dtype, 2e-6)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize(
    ("s", "axes"),
    [
        (None, None),
        (None, (2, 0)),
        ((6, 2), (-2, -1)),
        ((4, 1, 3), (1, 2, 3)),
        ((2, -1, 6), (3, 0, 1)),
        ((3, 1), (0, 1)),
        ((4, 2, 6), (1, 2, 1)),
    ],
)
def test_several_axes(spectra, name, s, axes):
    a = noise("u1" if name == "rfftn" else "c8", (7, 3, 4, 4))
    check(spectra, name, a, s, axes, "ortho")


@pytest.mark.parametrize("name", ["fft2", "ifft2", "rfft2", "irfft2"])
def test_two_axes(spectra, name):
    check(spectra, name, noise("f8", (7, 4, 6)))
    check(spectra, name, noise("f4", (4, 6)), (3, 3), norm="forward")


def test_no_axes(device):
    a = gpusort.to_device(noise("f4", 3))
    assert fft.fftn(a, axes=()) is a


@pytest.mark.parametrize("name", LINES)
def test_empty_arrays(spectra, name):
    check(spectra, name, np.empty((0, 6), "f4"))
    result = spectra(getattr(fft, name), np.empty((3, 0), "f4"), 4)
    assert_same_bits(result, getattr(np.fft, name)(np.zeros((3, 1), "f4"), 4) + 0)


@given(st.data())
def test_any_transform(gpu, data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 4, 6]), min_size=1, max_size=4))
    axes = data.draw(st.lists(st.integers(-len(shape), len(shape) - 1), min_size=1, max_size=4))
    s = [data.draw(st.sampled_from([1, 2, 3, 4, 6])) for _ in axes]
    name = data.draw(st.sampled_from(["fftn", "ifftn", "rfftn", "irfftn"]))
    # Older NumPy took the complex axes in the other order, which shows if one is repeated.
    is_repeated = len({axis % len(shape) for axis in axes[:-1]}) < len(axes) - 1
    assume(name != "rfftn" or not is_repeated or np.lib.NumpyVersion(np.__version__) >= "2.5.0")
    a = noise(data.draw(st.sampled_from(["i2", "f4"] + ["c8"] * (name != "rfftn"))), shape)
    a = LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)))](a[np.newaxis])[0]
    gpusort._native.tune_spectra(max_batch_frames=data.draw(st.integers(1, 9)))
    call = data.draw(st.sampled_from([call_on_host, call_resident]))
    expected = getattr(np.fft, name)(widened(a), s, axes, "ortho")
    result = call(getattr(fft, name), a, s, axes, "ortho")
    assert result.shape == expected.shape
    assert np.linalg.norm(result - expected) <= 1e-6 * np.linalg.norm(widened(a))


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("fft", 4, {"n": 0}),
        ("fft", 4, {"n": -1}),
        ("fft", 4, {"n": 2.5}),
        ("fft", 4, {"n": 2**62}),
        ("fft", 0, {}),
        ("fft", (), {}),
        ("fft", 4, {"axis": 1}),
        ("fft", 4, {"axis": None}),
        ("rfft", 4, {"axis": -2, "n": 4}),
        ("ifft", 4, {"norm": "none"}),
        ("irfft", 1, {}),
        ("fft2", 4, {}),
        ("fftn", (4, 4), {"s": (2,), "axes": (0, 1)}),
        ("fftn", (4, 4), {"s": (2, 0), "axes": (0, 1)}),
        ("fftn", (4, 4), {"axes": 0}),
        ("irfftn", (4, 1), {}),
    ],
)
def test_numpys_errors(device, name, shape, options):
    a = np.ones(shape)
    with pytest.raises((ValueError, TypeError, IndexError)) as expected:
        getattr(np.fft, name)(a, **options)
    with pytest.raises(expected.type):
        getattr(fft, name)(a, **options)


@pytest.mark.parametrize("options", [{"s": (3,)}, {"s": (None, 3), "axes": (0, 1)}])
def test_numpys_deprecations(device, options):
    a = noise("f8", (4, 4))
    with warnings.catch_warnings(action="ignore"):
        expected = np.fft.fftn(a, **options)
    with pytest.warns(DeprecationWarning, match="NumPy 2.0") as caught:
        assert_close(fft.fftn(a, **options), expected, "c16")
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("dtype", "options", "error", "cause"),
    [
        ("c8", {}, TypeError, "real samples"),
        ("m8[s]", {}, TypeError, "must be numbers"),
        ("i2", {"window": np.ones(7)}, ValueError, "7 values, but 8 samples"),
        ("i2", {"window": np.ones((1, 8))}, ValueError, "1-D"),
        ("i2", {"window": np.ones(8, "c8")}, TypeError, "must be real"),
        ("i2", {"window": np.hanning}, TypeError, "a name or an array"),
        ("i2", {"window": "square"}, ValueError, "window"),
    ],
)
def test_bad_input(device, dtype, options, error, cause):
    with pytest.raises(error, match=cause):
        fft.rfft(np.ones(8, dtype), **options)


@pytest.mark.parametrize("name", ["rfftn", "irfftn"])
def test_a_real_transform_needs_an_axis(name):
    with pytest.raises(IndexError, match=f"{name} needs at least one axis"):
        getattr(fft, name)(np.ones(4), axes=())


def test_extended_precision_is_numpys(device):
    a = noise(np.longdouble, 8)
    np.testing.assert_array_equal(fft.fft(a, device="auto"), np.fft.fft(a), strict=True)
    if device != "cpu":
        with pytest.raises(TypeError, match="cannot transform"):
            fft.fft(a)
