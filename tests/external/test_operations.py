"""unique, top_k, the quantiles, ranks and searches over the limit."""

import itertools

import numpy as np
import pytest
import scipy.stats

import gpusort
from gpusort._arrays.groups import ties

from ..ops.rows.support import (
    RECORD_DTYPES,
    assert_equal,
    expected_top_k,
    expected_unique,
    quietly,
    tied,
)
from ..support import assert_same_bits, awkward, sized
from .support import DISTRIBUTIONS, in_pieces, keys_like

LENGTH = 9001
ALL = (True, True, True)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_groups_that_span_pieces(gpu, small_pieces, distribution):
    a = keys_like(distribution, LENGTH)
    assert_equal(in_pieces(gpusort.unique, a, *ALL), expected_unique(a, *ALL))


def test_each_choice_of_uniques_results(pieces):
    a = keys_like("Zipf", LENGTH - 1).astype(">i4").reshape(3, -1).T
    for wanted in itertools.product([False, True], repeat=3):
        assert_equal(in_pieces(gpusort.unique, a, *wanted), expected_unique(a, *wanted))


@pytest.mark.parametrize("equal_nan", [True, False])
@pytest.mark.parametrize("dtype", ["f2", "f8", "c8"])
def test_groups_of_zeros_and_nans(gpu, small_pieces, dtype, equal_nan):
    a = awkward(dtype, LENGTH)
    result = in_pieces(gpusort.unique, a, *ALL, equal_nan=equal_nan)
    assert_equal(result, expected_unique(a, *ALL, equal_nan=equal_nan))


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("f4", (LENGTH, 1), 0),
        ("i2", (2, LENGTH, 2), 1),
        ("U3", (LENGTH,), None),
        (RECORD_DTYPES[6], (LENGTH,), None),
    ],
)
def test_groups_of_records(gpu, small_pieces, dtype, shape, axis):
    a = tied(dtype, shape)
    result = in_pieces(gpusort.unique, a, *ALL, axis=axis, limit=50_000)
    assert_equal(result, expected_unique(a, *ALL, axis=axis))


@pytest.mark.parametrize("k", [1, 100, 3000, LENGTH])
def test_top_k(pieces, k):
    for a, mode in ((tied("f8", LENGTH), "largest"), (keys_like("reversed", LENGTH), "smallest")):
        assert_equal(in_pieces(gpusort.top_k, a, k, mode=mode), expected_top_k(a, k, mode=mode))


@pytest.mark.parametrize("axis", [0, None])
def test_top_k_of_strings_along_an_axis(gpu, small_pieces, axis):
    a = tied("S5", (LENGTH, 2))
    assert_equal(in_pieces(gpusort.top_k, a, 50, axis=axis), expected_top_k(a, 50, axis))


@pytest.mark.parametrize("dtype", sized(["i2", ">f4", "f8", "m8[s]"], [">f4", "m8[s]"]))
def test_quantiles(gpu, small_pieces, dtype):
    a = (1000 * np.random.default_rng(1).standard_normal((2, 2 * LENGTH))).astype(int).astype(dtype)
    q, limit = np.array([[0, 0.1, 1 / 3], [0.5, 0.999, 1]]), 20_000
    for method in sized(("linear", "nearest"), ("linear",)):
        result = in_pieces(gpusort.quantile, a, q, 1, method=method, keepdims=True, limit=limit)
        assert_equal(result, np.quantile(a, q, 1, method=method, keepdims=True))
    assert_equal(in_pieces(gpusort.median, a.T, limit=limit), np.median(a))


def test_weighted_quantiles(gpu, small_pieces):
    rng, q = np.random.default_rng(3), [0, 0.25, 0.5, 1]
    a, options = rng.random((2, LENGTH), "f4"), {"method": "inverted_cdf"}
    a[0, ::5] = np.nan
    for weights in (np.full(LENGTH, 0.1), rng.integers(1, 9, a.shape, "u1")):
        result = in_pieces(gpusort.nanquantile, a, q, 1, weights=weights, limit=40_000, **options)
        spread = np.broadcast_to(weights, a.shape)
        assert_equal(result, np.nanquantile(a, q, 1, weights=spread, **options))
    with pytest.raises(ValueError, match="non-negative"):
        in_pieces(gpusort.quantile, a[1], q, weights=a[1] - 0.001, limit=40_000, **options)


def test_quantiles_with_nans(gpu, small_pieces):
    a = np.random.default_rng(2).random((2, LENGTH))
    a[0, ::7], a[1] = -np.nan, np.nan
    assert np.isnan(in_pieces(gpusort.percentile, a[0], 30))
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        result = in_pieces(gpusort.nanmedian, a, 1, limit=30_000)
    assert_equal(result, quietly(np.nanmedian, a, 1), by_value=True)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("distribution", ["uniform", "all equal", "Zipf"])
def test_searches(pieces, distribution, side):
    a = np.sort(keys_like(distribution, LENGTH))
    queries = np.stack([a[::-3], a[::3] + 1, a[::3] - 1]).T
    assert_same_bits(
        in_pieces(gpusort.searchsorted, a, queries, side), a.searchsorted(queries, side)
    )


@pytest.mark.parametrize(
    ("dtype", "other"), [("f4", "f8"), ("c8", "c8"), ("S5", "S1"), ("i2", "f2")]
)
def test_searches_with_a_sorter_and_a_conversion(gpu, small_pieces, dtype, other):
    a, queries = tied(dtype, LENGTH), tied(other, 500)
    sorter = a.argsort().astype(">u2")
    expected = quietly(a.searchsorted, queries, sorter=sorter.astype(int))
    assert_same_bits(in_pieces(gpusort.searchsorted, a, queries, sorter=sorter), expected)
    assert in_pieces(gpusort.searchsorted, a, queries[7], sorter=sorter) == expected[7]
    sorter[-1] = LENGTH
    with pytest.raises(ValueError, match="out of range"):
        in_pieces(gpusort.searchsorted, a, queries, sorter=sorter)


def test_a_search_whose_pieces_are_too_many_for_one(gpu, small_pieces):
    a = np.broadcast_to(np.arange(600.0), (1000, 600)).T.ravel()
    queries = np.array([-1, 0, 0.5, 77, 599, 600, np.nan])
    result = in_pieces(gpusort.searchsorted, a, queries, limit=1 << 14)
    assert_same_bits(result, a.searchsorted(queries))
    order = np.arange(len(a))[::-1]
    assert_same_bits(
        in_pieces(gpusort.searchsorted, a[::-1], queries, "left", order, limit=24 << 10), result
    )


@pytest.mark.parametrize("method", ["average", "min", "max", "dense", "ordinal"])
def test_ranks_whose_ties_span_blocks(gpu, small_pieces, monkeypatch, method):
    monkeypatch.setattr(ties, "BLOCK_LENGTH", 100)
    a = keys_like("Zipf", LENGTH // 3).astype(">f8").reshape(3, -1).T
    a[::7] = np.nan
    actual = in_pieces(gpusort.rankdata, a, method, nan_policy="omit")
    assert_equal(
        actual, scipy.stats.rankdata(a.astype("f8"), method, nan_policy="omit").astype("f8").ravel()
    )


def test_ranks_of_rows_with_nan(gpu, small_pieces):
    a = keys_like("sawtooth", LENGTH - 1).astype("f8").reshape(-1, 2)
    a[5, 1] = np.nan
    assert_equal(in_pieces(gpusort.rankdata, a, axis=0), scipy.stats.rankdata(a, axis=0))
    with pytest.raises(ValueError, match="contains NaN"):
        in_pieces(gpusort.rankdata, a, axis=0, nan_policy="raise")


@pytest.mark.parametrize("dtype", ["i8", "S20"])
def test_isin_among_too_many(gpu, small_pieces, dtype):
    a = keys_like("presorted", LENGTH).astype(dtype)
    tests = (2 * keys_like("presorted", LENGTH // 2)).astype(dtype)
    actual = in_pieces(gpusort.isin, a[:3000:7], tests, invert=True, limit=64 << 10)
    assert_equal(actual, np.isin(a[:3000:7], tests, invert=True))
