"""Every function on every kind of column: as on its ranks, with NaN for a null."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

import gpusort

from ...support import expected_order
from .cases import KINDS, sample_of


@pytest.fixture(params=[(name, nulls) for name in KINDS for nulls in (True, False)], ids=str)
def sample(request, device):
    if request.param == ("pandas objects", False):  # A plain array of objects stays on the CPU.
        gpusort.set_device("auto")
    return sample_of(*request.param)


def values_or_refusal(sample):
    if sample.kind.fits_numpy or not np.isnan(sample.ranks).any():
        return contextlib.nullcontext()
    return pytest.raises(TypeError, match="cannot hold both nulls and these")


def test_orders(sample):
    column, ranks = sample.column, sample.ranks
    others = np.arange(len(ranks)) % 2
    for descending in (False, True):
        order = expected_order(ranks, descending=descending)
        assert_array_equal(gpusort.argsort(column, descending=descending), order)
        (moved,) = gpusort.sort_by_key(column, others, descending=descending, return_keys=False)
        assert_array_equal(moved, others[order])
        values, positions = gpusort.top_k(column, 4, mode="largest" if descending else "smallest")
        assert_array_equal(positions, order[:4])
        sample.assert_values(values, ranks[order[:4]])
    assert_array_equal(gpusort.lexsort((others, column)), np.lexsort((others, ranks)))
    assert_array_equal(gpusort.lexsort((column, others)), np.lexsort((ranks, others)))
    for kth in (4, -1):
        assert_array_equal(ranks[gpusort.argpartition(column, kth)[kth]], np.sort(ranks)[kth])
    for policy in ("omit", "propagate"):
        assert_array_equal(
            gpusort.rankdata(column, nan_policy=policy), rankdata(ranks, nan_policy=policy)
        )
    if np.isnan(ranks).any():
        with pytest.raises(ValueError, match="NaN"):
            gpusort.rankdata(column, nan_policy="raise")


def test_values(sample):
    column, ranks = sample.column, sample.ranks
    others = np.arange(len(ranks)) % 2
    for descending in (False, True):
        with values_or_refusal(sample):
            result = gpusort.sort(column, descending=descending)
            sample.assert_values(result, ranks[expected_order(ranks, descending=descending)])
    with values_or_refusal(sample):
        out = np.empty_like(gpusort.sort(column))
        assert gpusort.sort(column, out=out) is out
        sample.assert_values(out, np.sort(ranks))
    with values_or_refusal(sample):
        sample.assert_values(gpusort.partition(column, 4)[4:5], np.sort(ranks)[4:5])
    for equal_nan in (True, False):
        with values_or_refusal(sample):
            values, *rest = gpusort.unique(column, True, True, True, equal_nan=equal_nan)
            expected, *expected_rest = np.unique(ranks, True, True, True, equal_nan=equal_nan)
            sample.assert_values(values, expected)
            assert [a.tolist() for a in rest] == [a.tolist() for a in expected_rest]
            sample.assert_values(gpusort.unique(column, equal_nan=equal_nan), expected)
    with values_or_refusal(sample):
        (first, second), moved = gpusort.sort_by_key(
            (others, column), column, descending=(False, True)
        )
        order = np.lexsort((-ranks, others))
        assert_array_equal(first, others[order])
        sample.assert_values(second, ranks[order])
        sample.assert_values(moved, ranks[order])


@pytest.mark.parametrize("side", ["left", "right"])
def test_searches(sample, side):
    ranks, order = sample.ranks, np.argsort(sample.ranks, stable=True)
    expected = np.searchsorted(ranks[order], ranks, side)
    ordered = sample.of(ranks[order])

    def search(a, v, sorter=None):
        try:
            return gpusort.searchsorted(a, v, side, sorter)
        except TypeError as error:
            refusal = str(error)
        assert "the GPU cannot compare" in refusal  # As for strings.
        assert "object" in refusal
        return gpusort.searchsorted(a, v, side, sorter, device="auto")

    assert_array_equal(search(ordered, sample.column), expected)
    assert_array_equal(search(sample.column, sample.column, order), expected)
    listed = [sample.kind.values[int(rank)] if rank == rank else None for rank in ranks]
    assert_array_equal(search(ordered, listed), expected)
    present = np.flatnonzero(ranks == ranks)[0]
    assert search(ordered, listed[present]) == expected[present]


def test_quantiles_that_are_values(sample):
    column, ranks, fractions = sample.column, sample.ranks, [0, 0.4, 1]
    result = gpusort.nanquantile(column, fractions, method="lower", device="auto")
    sample.assert_values(result, np.nanquantile(ranks, fractions, method="lower"))
    try:
        result = gpusort.quantile(column, fractions, method="higher", device="auto")
    except TypeError:
        assert not sample.kind.fits_numpy
    else:
        sample.assert_values(result, np.quantile(ranks, fractions, method="higher"))
