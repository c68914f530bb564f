"""Where NumPy's answer is an accident of overflow or conversion. The oracle is exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest

import gpusort
from gpusort import median, nanmedian, nanquantile, quantile, rankdata, unique

from ...support import awkward, sized
from .support import assert_equal, quietly

OTHER_METHODS = ["hazen", "weibull", "averaged_inverted_cdf", "median_unbiased"]


def true_blend(values, place):
    low, high, weight = values[math.floor(place)], values[math.ceil(place)], Fraction(place) % 1
    if low == high or math.isinf(low) or math.isinf(high):
        return low if low == high else low + high
    return Fraction(low) + weight * (Fraction(high) - Fraction(low))


def assert_true(result, row, q, method="linear"):
    """Within a few roundings of the larger neighbour, which is what NumPy's right answers are."""
    values = sorted(value for value in row.tolist() if value == value)
    if not values:
        assert np.isnan(result)
        return
    place = np.quantile(np.arange(len(values), dtype=float), q, method=method).item()
    expected = true_blend(values, place)
    if not math.isfinite(expected):
        np.testing.assert_equal(float(result), expected)
        return
    limits = np.finfo(row.dtype if row.dtype.kind == "f" else float)
    size = max(abs(values[math.floor(place)]), abs(values[math.ceil(place)]))
    tolerance = 4 * float(limits.eps) * size + float(limits.smallest_subnormal)
    assert abs(Fraction(float(result)) - expected) <= tolerance, (row, q)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u8", "f2", "f4", "f8"])
def test_extreme_values(call, dtype):
    a, fractions = awkward(dtype, (sized(60, 12), 4)), [0, 0.2, 0.5, 2 / 3, 0.9, 1]
    for rows in (a, a[:, :3], a[:, :2]):
        for row, result in zip(rows, quietly(call, nanmedian, rows, 1), strict=True):
            assert_true(result, row, 0.5)
        for method in ("linear", "midpoint"):
            results = quietly(call, nanquantile, rows, fractions, 1, method=method)
            for (number, place), result in np.ndenumerate(results):
                assert_true(result, rows[place], fractions[number], method)
        whole = rows[(rows == rows).all(1)]
        assert_equal(call(median, whole, 1), call(nanmedian, whole, 1))
        assert_equal(call(quantile, whole, fractions, 1), call(nanquantile, whole, fractions, 1))


@pytest.mark.parametrize("method", OTHER_METHODS)
@pytest.mark.parametrize("dtype", ["i2", "i8", "f4"])
def test_extreme_values_by_the_other_methods(method, dtype):
    a, fractions = awkward(dtype, (40, 5)), [0, 0.3, 0.5, 1]
    results = quietly(nanquantile, a, fractions, 1, method=method, device="cpu")
    assert results.dtype == np.float64
    for (number, place), result in np.ndenumerate(results):
        assert_true(result, a[place], fractions[number], method)


def test_known_answers(call):
    assert call(quantile, np.int16([-30000, 30000]), 0.5) == 0
    assert call(quantile, np.array([7, np.inf, 6]), [0.5, 0.75, 1]).tolist() == [7, np.inf, np.inf]
    assert call(quantile, np.array([-np.inf, 1]), [0, 0.5, 1]).tolist() == [-np.inf, -np.inf, 1]
    assert_equal(call(nanmedian, np.float16([[50016, 50016]]), 1), np.float16([50016]))
    assert call(median, np.float32([3e38, 3e38])) == np.float32(3e38)
    assert call(quantile, np.array([-1.7e308, 1.7e308]), 0.5) == 0
    for function, q in [(median, ()), (quantile, (0.5,))]:
        assert call(function, np.array([-(2**63), 2**63 - 1]), *q) == -0.5
        assert call(function, np.array([-(2**60) - 1, 2**60 + 3]), *q) == 1


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_signalling_nan_hides_no_extreme_value(call, dtype):
    huge = np.finfo(dtype).max
    for place in range(2, 6):
        a = np.array([-np.inf, 1, 2, 3, 4, 5, 6, 7], dtype)
        a[place] = np.inf
        a.view(f"u{a.itemsize}")[place] += 1
        assert call(nanquantile, a, 0) == -np.inf
        a[:2], a[place + 1 :] = (-huge, huge), np.nan
        a[2:place] = np.nan
        assert call(nanquantile, a, 0.5) == 0


def test_a_long_row_with_an_infinity(call):
    a = np.arange(5001, dtype="f4")
    a[2501:] = np.inf
    assert call(quantile, a, [0.5, 0.6, 1]).tolist() == [2500, np.inf, np.inf]


def test_dtypes_that_only_numpy_has():
    assert median(np.complex64([3e38 + 3e38j] * 2)) == np.complex64(3e38 + 3e38j)
    assert quantile(np.longdouble([7, np.inf, 6]), [0.25, 0.5, 1]).tolist() == [6.5, 7, np.inf]


def test_times_far_apart(call):
    ends = np.array(["1700", "2200"], "M8[ns]")
    assert call(quantile, ends, 0.5) == np.datetime64(sum(ends.view("i8").tolist()) // 2, "ns")
    for count in (2**62, -(2**62), 2**63 - 1):
        a = np.array([[count, count, "NaT"]], "m8[s]")
        assert call(median, a[0, :2]) == call(nanmedian, a, 1)[0] == a[0, 0]


def test_times_that_cancel(call):
    a = np.array([-(2**60) - 1, 2**60 + 3], "m8[ns]")
    assert call(quantile, a, 0.5) == call(median, a) == np.timedelta64(1, "ns")


def test_floats_among_objects_and_fractions_as_q():
    assert median(np.array([1.5e308, 1.7e308], object)) == 1.6e308
    assert quantile(np.array([7, np.inf, 6], object), 0.5) == 7
    assert quantile(np.int16([-30000, 30000]), Fraction(1, 2)) == 0


@pytest.mark.parametrize(("side", "expected"), [("left", [0, 1, 4]), ("right", [1, 2, 4])])
def test_floats_are_sought_exactly_among_large_integers(call, side, expected):
    a, v = np.array([0, 2**60, 2**60 + 1, 2**60 + 2]), np.array([0.0, 2.0**60, 2.0**61])
    assert call(gpusort.searchsorted, a, v, side).tolist() == expected
    assert call(gpusort.searchsorted, a, np.array([-0.5, 0.5]), side).tolist() == [0, 1]


def test_rows_too_long_for_the_precision_of_q_or_of_the_data(call):
    a = np.arange(70_001)
    fractions = np.float16([0.25, 0.5, 1])
    for method in ("linear", "midpoint", "lower", "higher", "nearest"):
        assert call(quantile, a, fractions, method=method).tolist() == [17500, 35000, 70000]
    assert call(quantile, np.ones(70_001, "f2"), 1.0) == 1


def test_the_cpu_keeps_numpys_bits_beside_an_accident():
    a = np.random.default_rng(0).standard_normal((50, 7), np.float32)
    with_infinity = np.vstack([a, np.full((1, 7), np.inf, "f4")])
    for method in ("linear", "midpoint", *OTHER_METHODS):
        result = quantile(with_infinity, [0.1, 0.55], 1, method=method, device="cpu")
        assert_equal(result[:, :-1], quantile(a, [0.1, 0.55], 1, method=method, device="cpu"))


BYTES = np.array([2, 0, 255, 1], np.uint8).view(bool)


def test_any_byte_but_zero_is_true(call):
    values, *others = call(unique, BYTES, True, True, True)
    assert values.tolist() == [False, True]
    assert_equal(tuple(others), np.unique(BYTES, True, True, True)[1:])
    assert call(median, BYTES) == 1
    assert call(rankdata, BYTES).tolist() == [3, 1, 3, 3]
    assert call(gpusort.fft.to_float, BYTES).tolist() == [1, 0, 1, 1]
    assert call(gpusort.fft.rfft, BYTES)[0] == 3
    assert call(gpusort.matmul, BYTES, np.ones(4, "f4")) == 3
    ordered = np.sort(BYTES)
    for side in ("left", "right"):
        for v in (BYTES, np.array([0, 1, 2]), np.array([0.5, 1]), np.array([1 + 0j])):
            assert_equal(
                call(gpusort.searchsorted, ordered, v, side), ordered.searchsorted(v, side)
            )
        assert_equal(
            call(gpusort.searchsorted, np.arange(4), BYTES, side),
            np.arange(4).searchsorted(BYTES, side),
        )


def test_any_byte_but_zero_is_true_in_a_record(call):
    rows = np.stack([BYTES, BYTES[::-1]], 1)
    _, *others = call(unique, rows, True, True, True, 0)
    assert [part.tolist() for part in others] == [[1, 2, 0], [2, 0, 1, 2], [1, 1, 2]]
    records = np.zeros(4, [("flag", "?"), ("number", "i1")])
    records.view("u1")[::2], records["number"] = BYTES.view("u1"), [1, 2, 0, 3]
    assert call(gpusort.argsort, records).tolist() == [1, 2, 0, 3]
    assert_equal(call(gpusort.lexsort, (BYTES, BYTES)), np.lexsort((BYTES, BYTES)))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "M8[s]"])
def test_nans_that_differ_are_numbered_as_they_occur(call, dtype):
    a = (np.arange(3000) % 7).astype(dtype)
    a[::3] = "NaT" if dtype == "M8[s]" else np.nan
    values, labels, counts = call(unique, a, False, True, True, equal_nan=False)
    assert labels[::3].tolist() == list(range(7, 1007))
    assert len(values) == len(counts) == len(call(unique, a, equal_nan=False)) == 1007
    rows = np.stack([np.zeros_like(a), a], 1)
    assert call(unique, rows, False, True, axis=0)[1][::3].tolist() == list(range(7, 1007))
