"""Quantiles, percentiles and medians, which are NumPy's to the last bit wherever that is right."""

import itertools

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ...support import DTYPES, NUMPY_HAS_DESCENDING, sized
from ..spectra.support import LAYOUTS, noise
from .support import SELECTION, assert_equal, call_on_host, quietly

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]
OTHER_METHODS = [
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "median_unbiased", "normal_unbiased"),
]
REAL = [dtype for dtype in DTYPES if dtype[0] != "c"]
IS_THE_SPECIFIED_NUMPY = NUMPY_HAS_DESCENDING
NUMPY_WIDENS_HALF_Q = np.lib.NumpyVersion(np.__version__) >= "2.6.0"


def check(call, name, *args, **kwargs):
    try:
        expected = quietly(getattr(np, name), *args, **kwargs)
    except TypeError:  # Arithmetic that bool or datetime64 lacks.
        with pytest.raises(TypeError):
            call(getattr(gpusort, name), *args, **kwargs)
        return
    actual = quietly(call, getattr(gpusort, name), *args, **kwargs)
    if isinstance(actual, np.ndarray) and actual.ndim == 0 and expected != expected:
        expected = expected.astype(actual.dtype)  # A device array's dtype cannot depend on a NaN.
    assert_equal(actual, expected, by_value=True)


def with_gaps(a, share=0.3):
    if a.dtype.kind in "fmM":
        a[np.random.default_rng(1).random(a.shape) < share] = np.array(
            "nan" if a.dtype.kind == "f" else "NaT", a.dtype
        )
    return a


def samples(dtype, shape):
    return noise("i4", shape).astype(dtype) if dtype[0] in "mM" else noise(dtype, shape)


@pytest.mark.parametrize("dtype", REAL)
def test_every_dtype_and_method(call, dtype):
    a = samples(dtype, (3, 202))
    gappy = with_gaps(a.copy())
    gappy[0] = a[0]
    for method in METHODS:
        for name, data in [("quantile", a), ("nanquantile", gappy)]:
            check(call, name, data, [0, 0.013, 0.5, 1], 1, method=method)
    for name in ("median", "nanmedian"):
        check(call, name, gappy, 1)
        check(call, name, gappy[0, 1:])
        check(call, name, gappy)


@pytest.mark.skipif(not IS_THE_SPECIFIED_NUMPY, reason="older NumPy has other precisions")
@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f4", "f8"])
def test_the_type_of_q_decides_the_precision(call, dtype):
    a = samples(dtype, (2, sized(3001, 251)))
    halves = [] if NUMPY_WIDENS_HALF_Q else [np.float16(0.77)]
    for q in (0.37, 1, 1.0, *halves, np.float32(0.37), np.float64(0.37), [0, 1], True):
        for method in ("linear", "midpoint", "nearest"):
            check(call, "quantile", a, q, 1, method=method)
    for q in (37, 100, np.int8(37), np.float32(99.9), [[1, 2], [50, 75.5], [80, 90]]):
        check(call, "percentile", a, q)
        check(call, "nanpercentile", a, q, 1)


@pytest.mark.parametrize("method", OTHER_METHODS)
def test_the_other_methods_on_and_between_their_steps(device, method):
    q = np.arange(49) / 48
    for length, dtype in zip(
        [1, 2, 3, 8, 12, 24], ["u1", "f2", "f4", "m8[s]", "i8", "f8"], strict=True
    ):
        a = samples(dtype, (3, length)) // 2 if dtype == "i8" else samples(dtype, (3, length))
        for fractions in (q, q.astype("f4")):
            check(call_on_host, "quantile", a, fractions, 1, method=method)
    a = with_gaps(noise("f4", (4, 12)))
    check(call_on_host, "nanpercentile", a, 100 * q, 1, method=method)
    if IS_THE_SPECIFIED_NUMPY:
        for dtype, whole in itertools.product(["i2", "u8", "f4"], [1, 0.3, [0, 1], [True]]):
            check(call_on_host, "quantile", samples(dtype, 9) // 2, whole, method=method)


@pytest.mark.parametrize("method", OTHER_METHODS)
def test_the_other_methods_by_selection(gpu, method):
    _native.tune_sort(**SELECTION)
    a = with_gaps(noise("f4", 500))
    for q in ([0, 0.5, 1], [0.001, 0.3337, 0.999]):
        assert gpusort.explain(gpusort.nanquantile, a, q, method=method).algorithm == "selection"
        check(call_on_host, "nanquantile", a, q, method=method)


def test_the_other_methods_give_the_true_value_beside_an_infinity(device):
    a = [-np.inf, 1, 2, np.inf]
    found = gpusort.quantile(a, [0.3, 0.5, 0.7], method="averaged_inverted_cdf")
    assert found.tolist() == [1, 1.5, 2]
    assert gpusort.quantile(a, [0, 0.4, 1], method="weibull").tolist() == [-np.inf, 1, np.inf]


def test_numpys_arguments_by_position(device):
    a, out = noise("f4", (3, 5)), np.empty((2, 3, 1))
    before = a.copy()
    assert gpusort.percentile(a, [10, 60], 1, out, True, "hazen", True) is out
    assert_equal(out, np.percentile(a, [10, 60], 1, None, False, "hazen", True))
    assert_equal(gpusort.nanmedian(a, 0, None, True, True), np.median(a, 0, keepdims=True))
    assert_equal(a, before)


def test_out_may_be_part_of_the_input_or_have_no_dimensions(device):
    a = noise("f8", (5, 4))
    expected = np.median(a, 0)
    gpusort.median(a, 0, out=a[2])
    assert_equal(a[2], expected)
    assert gpusort.quantile([1, 2], 0.5, out=np.empty((), ">f4")) == 1.5


@pytest.mark.parametrize("source", [np.asarray, gpusort.to_device])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_out_on_the_gpu(gpu, source, dtype):
    a, whole = noise("f4", (5, 4)), gpusort.to_device(np.zeros(8, dtype))
    out = whole[::-2]
    assert gpusort.median(source(a), 0, out) is out
    assert_equal(gpusort.to_host(out), np.median(a, 0).astype(dtype))
    assert not whole[::2].any()


@pytest.mark.skipif(not NUMPY_WIDENS_HALF_Q, reason="older NumPy rounds the place")
def test_a_float16_q_has_its_exact_place(call):
    a, q = np.arange(2000.0), np.float16(0.77)
    assert call(gpusort.quantile, a, q) == 1999 * float(q)
    for method in ("lower", "higher", "nearest", "midpoint"):
        assert call(gpusort.quantile, a, q, method=method) == np.quantile(a, q, method=method)


def test_a_python_number_is_not_rounded_to_the_datas_precision(call):
    a = np.arange(-30_000, 30_001, dtype="f4")
    assert call(gpusort.quantile, a, 0.5 + 1e-9) == pytest.approx(6e-5, rel=1e-3)
    assert call(gpusort.percentile, a, 50).dtype == np.float32


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (2, 1), (0, 1, 2), ()])
def test_axes(call, axis, keepdims):
    a = with_gaps(noise("f4", (6, 5, 8)), 0.02)
    check(call, "nanmedian", a, axis, keepdims=keepdims)
    check(call, "quantile", a, [0.1, 0.7], axis, keepdims=keepdims)
    check(call, "percentile", a[:1], np.arange(0, 100, 9), axis, keepdims=keepdims)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(call, layout):
    a = LAYOUTS[layout](noise("f8", (12, 3, 20)))
    for axis in (None, 0, (0, 2)):
        check(call, "median", a, axis)
        check(call, "quantile", a, [0.3], axis, method="lower")


def test_both_axes_of_q_come_first(call):
    a, q = noise("f8", (2, 3, 4)), [[0.1, 0.2, 0.3, 0.4, 0.5]]
    assert_equal(call(gpusort.nanquantile, a, q, (0, 2)), np.quantile(a, q, (0, 2)))


def test_a_nan_with_its_sign_set(call):
    a = np.arange(200, dtype="f4")
    a[7] = -np.float32("nan")
    assert call(gpusort.nanmedian, a) == 100
    assert np.isnan(call(gpusort.median, a))


@pytest.mark.parametrize("length", [5, 700])
def test_a_slice_of_nothing_but_nan_warns(call, length):
    a = np.ones((3, length))
    a[1] = np.nan
    for function, q in [(gpusort.nanmedian, ()), (gpusort.nanpercentile, (30,))]:
        with pytest.warns(RuntimeWarning, match="All-NaN slice"):
            assert_equal(call(function, a, *q, axis=1), np.array([1, np.nan, 1]), by_value=True)
        assert call(function, a, *q) == 1


def test_the_warning_names_the_caller(gpu):
    with pytest.warns(RuntimeWarning) as caught:
        gpusort.nanmedian([np.nan])
    assert [warning.filename for warning in caught] == [__file__]


def test_one_number_is_a_numpy_scalar(device):
    assert type(gpusort.median(np.arange(5))) is np.float64
    assert type(gpusort.quantile(np.array(3, "i2"), 0.5, method="lower")) is np.int16
    a = np.array([1, np.nan], "f4")
    assert type(gpusort.quantile(a, np.float64(0.3))) is type(np.quantile(a, np.float64(0.3)))


def test_empty_input(call):
    for shape, axis in [(0, None), ((0, 3), 0), ((0, 3), 1)]:
        for name in ("median", "nanmedian"):
            check(call, name, np.zeros(shape, "f4"), axis)
        check(call, "nanquantile", np.zeros(shape), 0.5, axis)
    check(call, "quantile", np.zeros((0, 3)), [0.5], 1)
    check(call, "quantile", np.ones(3), [])
    with pytest.raises(IndexError, match="at least one element"):
        call(gpusort.quantile, np.zeros(0), 0.5)
    assert call(gpusort.sort, np.array([2, 1])).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: gpusort.quantile([1], 1.5), ValueError, r"\[0, 1\]"),
        (lambda: gpusort.nanquantile([1], [0.5, np.nan]), ValueError, r"\[0, 1\]"),
        (lambda: gpusort.percentile([1], -1), ValueError, r"\[0, 100\]"),
        (lambda: gpusort.quantile([1], np.zeros((1, 1, 1))), ValueError, "q must have"),
        (lambda: gpusort.quantile([1], 0.5, method="best"), ValueError, "best"),
        (lambda: gpusort.quantile([1j], 0.5), TypeError, "real"),
        (lambda: gpusort.median([1], 1), np.exceptions.AxisError, "axis 1"),
        (lambda: gpusort.median([[1]], (0, 0)), ValueError, "repeated"),
        (lambda: gpusort.median(np.ma.array([1])), TypeError, "masked"),
        (lambda: gpusort.median([1], out=[0.0]), TypeError, "not list"),
        (lambda: gpusort.median([1], out=np.empty(1)), ValueError, r"shape \(1,\)"),
        (lambda: gpusort.median([1], out=np.empty((), int)), TypeError, "cannot hold"),
        (lambda: gpusort.median([1], out=np.broadcast_to(0.0, ())), ValueError, "read-only"),
    ],
)
def test_bad_arguments(device, attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_other_dtypes_go_to_numpy(gpu):
    a = noise("c16", 1 << 17)
    assert gpusort.median(a, device="auto") == np.median(a)
    with pytest.raises(TypeError, match="complex128; use device='auto'"):
        gpusort.median(a)
    with pytest.raises(TypeError, match="complex128, but an operand is on cuda:0"):
        gpusort.median(gpusort.to_device(a))


@pytest.mark.parametrize("length", [1, 2])
def test_a_median_is_never_minus_zero(gpu, length):
    assert not np.signbit(gpusort.median(np.full(length, -0.0, "f4")))
