"""Sums, spreads and quantiles, against exact arithmetic."""

import math
import statistics
from fractions import Fraction

import numpy as np
import pytest

import gpusort

PIECE_LENGTH = 150
MOST, LEAST = 2**63 - 1, -(2**63)


def reduce(values, how, dtype=None):
    """Of one group, whose values lie far apart so that they fall in different pieces."""
    values = np.asarray(values, dtype)
    gap = max(PIECE_LENGTH * 3 // len(values), 1)
    keys, spread = np.ones(gap * len(values), "i1"), np.zeros(gap * len(values), values.dtype)
    keys[::gap], spread[::gap] = 0, values
    return gpusort.reduce_by_key(keys, spread, how=how)[1][0]


def test_a_float_sum_is_the_nearest_double(route):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(500) * 10.0 ** rng.integers(-3, 9, 500)
    assert reduce(values, "sum") == math.fsum(values)
    assert reduce([1e16, 1, -1e16, 1], "sum") == 2


def test_narrow_floats_add_up_in_double_precision(route):
    assert reduce([2**24, 1, 1, 1, 1], "sum", "f4") == 2**24 + 4
    assert reduce([60000, 60000], "sum", "f2") == 120000


def test_overflow_on_the_way_is_no_answer(route):
    assert reduce([1e308, 1e308, -1e308], "sum") == 1e308
    assert reduce([1e308, 1e308], "mean") == 1e308
    assert reduce([1e308, 1e308], "sum") == math.inf
    assert reduce([1.7e308, -1.7e308, 0], "var") == math.inf
    assert reduce([-1.5e308, 1.5e308], 0.75) == 0.75e308
    assert reduce([1.5e308, 1.7e308], "median") == 1.6e308


def test_infinities(route):
    assert reduce([1, math.inf, 2], "mean") == math.inf
    assert reduce([-math.inf, 1], "median") == -math.inf
    assert np.isnan([reduce([math.inf, -math.inf], "sum"), reduce([1, math.inf], "var")]).all()


def test_an_integer_sum_is_exact(route):
    assert reduce([MOST, MOST, LEAST, -5], "sum") == MOST - 6
    assert reduce([LEAST + 1, -1], "sum") == LEAST
    assert reduce([2**63, 2**63 - 1], "sum", "u8") == 2**64 - 1
    assert reduce([127] * 9, "sum", "i1") == 127 * 9
    assert reduce([MOST, MOST, MOST], "mean") == float(MOST)
    assert reduce([MOST, LEAST], "mean") == -0.5


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([MOST, 1], "i8"), ([LEAST, -1], "i8"), ([2**63] * 2, "u8"), ([LEAST + 1, -1], "m8[s]")],
)
def test_or_an_overflow_error(route, values, dtype):
    with pytest.raises(OverflowError, match=r"the sum of values\[0\] does not fit"):
        reduce(values, "sum", dtype)


@pytest.mark.parametrize(
    "values",
    [
        1e9 + np.random.default_rng(0).standard_normal(400),
        1e15 + np.random.default_rng(0).standard_normal(400),
        np.append(1e12, np.random.default_rng(0).standard_normal(400)),
        2**62 + np.random.default_rng(0).integers(0, 9, 400),
        np.array([0, 2**64 - 1, 2**63], "u8"),
        np.full(400, 0.1),
    ],
    ids=["1e9", "1e15", "outlier-first", "int64", "uint64", "constant"],
)
def test_variances_on_a_large_offset(route, values):
    expected = float(statistics.variance(map(Fraction, values.tolist())))
    assert reduce(values, "var") == pytest.approx(expected, rel=1e-14, abs=0)


def test_means_and_quantiles_of_any_ticks(route):
    rng = np.random.default_rng(0)
    keys, ticks = (
        np.arange(300) // 3,
        rng.integers(LEAST + 1, MOST, 300) >> rng.integers(0, 63, 300),
    )
    _, means, quantiles = gpusort.reduce_by_key(
        keys, *[ticks.view("m8[ns]")] * 2, how=("mean", 0.3)
    )
    rows = np.sort(ticks.reshape(-1, 3)).tolist()
    assert means.view("i8").tolist() == [int(Fraction(sum(row), 3)) for row in rows]
    assert quantiles.view("i8").tolist() == [int(a + (b - a) * Fraction(0.6)) for a, b, _ in rows]


def test_times_keep_every_tick(route):
    start = 1_700_000_000_000_000_001
    ticks = [start, LEAST, start + 4, start + 9, start + 100]
    found = [reduce(ticks, how, "M8[ns]") for how in ("mean", "median", 0.25, "max", "std")]
    assert [str(time.dtype) for time in found] == ["datetime64[ns]"] * 4 + ["timedelta64[ns]"]
    assert [int(time.view("i8")) for time in found] == [
        start + 28,
        start + 6,
        start + 3,
        start + 100,
        47,
    ]
    assert [reduce([-1, -2], how, "m8[s]").view("i8") for how in ("sum", "mean", 0.5)] == [
        -3,
        -1,
        -1,
    ]
    assert np.isnat([reduce([LEAST], how, "m8[s]") for how in ("mean", "std", 0.5, "min")]).all()
