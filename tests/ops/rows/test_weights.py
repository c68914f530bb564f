"""Weighted quantiles, which are NumPy's even where they rest on the last bit of a running sum."""

import numpy as np
import pandas as pd
import pytest

import gpusort

from ...support import sized
from ..spectra.support import noise
from .support import assert_equal, quietly, upload

Q = [0, 0.1, 0.25, 0.5, 0.9, 1]


def weighted(a, q, axis=None, *, weights, name="quantile", library=gpusort, **options):
    return getattr(library, name)(a, q, axis, method="inverted_cdf", weights=weights, **options)


def by_definition(a, q, weights):
    """NumPy 2.5's answer for one row, which older versions give only for positive weights."""
    order = np.argsort(a, stable=True)
    shares = np.cumsum(weights[order], dtype="f8")
    shares /= shares[-1]
    return a[order][np.maximum(shares.searchsorted(q), shares.searchsorted(0, "right"))]


@pytest.mark.parametrize(
    ("dtype", "weight_dtype"), [("i1", "f2"), ("f4", "?"), ("u8", ">f8"), ("M8[s]", "i4")]
)
def test_dtypes(call, dtype, weight_dtype):
    a = noise("i2" if dtype[0] == "M" else dtype, (2, 150)).astype(dtype)
    weights = np.random.default_rng(0).integers(0, 4, a.shape).astype(weight_dtype)
    expected = np.stack([by_definition(*row) for row in zip(a, [Q] * 2, weights, strict=True)], 1)
    assert_equal(call(lambda x, w: weighted(x, Q, 1, weights=w), a, weights), expected)


def by_slices(a, q, axis, weights):
    """As with `keepdims`. NumPy 2.0 pairs keys with the wrong weights along several axes."""
    axes = range(a.ndim) if axis is None else np.ravel(axis) % a.ndim
    ends, shape = range(-len(axes), 0), [1 if i in axes else n for i, n in enumerate(a.shape)]
    keys = np.moveaxis(a, axes, ends)
    weights = np.moveaxis(weights, axes, ends) if weights.shape == a.shape else weights
    rows = (x.reshape(np.prod(shape), -1) for x in np.broadcast_arrays(keys, weights))
    found = [by_definition(row, q, own) for row, own in zip(*rows, strict=True)]
    return np.stack(found, 1).reshape(len(q), *shape)


@pytest.mark.parametrize("axis", [None, 0, -1, (2, 0), (1, 2)])
def test_weights_for_each_element_or_along_the_axes(device, axis):
    a = np.asfortranarray(noise("f8", (4, 3, 5)))
    shapes = [a.shape] if axis is None else [a.shape, [a.shape[i] for i in np.ravel(axis)]]
    for shape in shapes:
        weights = 1 + noise("u1", shape).astype(int)
        options = {"name": "percentile", "keepdims": True}
        expected = by_slices(a, [0.3, 0.75], axis, weights)
        for given in (weights, weights.tolist(), gpusort.to_device(weights)):
            found = weighted(a, [30, 75], axis, weights=given, **options)
            assert_equal(gpusort.to_host(found), expected)


def awkward_weights(kind, length):
    rng, places = np.random.default_rng(length), np.arange(length)
    return {
        "equal": np.full(length, 0.1),
        "adding up to 1": np.full(length, 1 / length),
        "random": rng.random(length),
        "ties in rounding": np.where(places == 0, 2.0**53, rng.integers(0, 6, length)),
        "doubling": 2.0 ** (places * 2000 / length - 1070),
        "bell": np.exp(-((places / length * 24 - 12) ** 2)) / length * 24 / np.sqrt(np.pi),
        "zeros at both ends": np.where(abs(places / length - 0.5) < 0.2, 0.3, -0.0),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        "equal",
        "adding up to 1",
        "random",
        "ties in rounding",
        "doubling",
        "bell",
        "zeros at both ends",
    ],
)
def test_every_running_sum_has_numpys_bits(gpu, kind):
    """A quantile exactly on a step, or just past it, tells that step's height to the last bit."""
    for length in (32, 33, 1100, *sized([70_001, 3_000_001], [])):
        a, weights = np.arange(length, dtype="i4"), awkward_weights(kind, length)
        steps = np.cumsum(weights)
        steps = quietly(np.divide, steps, steps[-1])
        q = np.concatenate([steps, np.nextafter(steps, 1)])
        assert_equal(weighted(a[::-1], q, weights=weights[::-1]), by_definition(a, q, weights))


def test_rows_have_sums_of_their_own(gpu):
    a, weights = noise("f4", (3, 100)), np.full((3, 100), [[0.1], [1e9 / 3], [0.7]])
    q = np.arange(101) / 100
    assert_equal(weighted(a, q, 1, weights=weights), weighted(a, q, 1, weights=weights, library=np))


def test_shares_are_rounded_to_the_precision_of_q(device):
    assert weighted(np.arange(5), np.float32(0.4), weights=np.ones(5)) == 1
    assert weighted(np.arange(5), float(np.float32(0.4)), weights=np.ones(5)) == 2


def test_nan(device):
    a = np.array([[3, np.nan, 1, 2], [np.nan] * 4, [4, 3, 2, 1]])
    weights = np.array([1, 100, 1, 5])
    assert_equal(weighted(a, 0.5, 1, weights=weights), np.array([np.nan, np.nan, 3]), by_value=True)
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        found = weighted(a, 0.5, 1, weights=weights, name="nanquantile")
    assert_equal(found, np.array([2, np.nan, 3]), by_value=True)
    assert weighted(a[0], 1, weights=[1, np.nan, 1, 1], name="nanquantile") == 3


def test_weights_follow_a_column_whose_nulls_are_left_out(device):
    column = pd.Series([2**60 + 1, None, 5, 7], dtype="Int64")
    weights = pd.Series([9, 100, 1, 1])
    assert weighted(column, 0.5, weights=weights, name="nanquantile") == 2**60 + 1


def test_keys_in_the_other_byte_order_beside_weights_on_the_gpu(gpu):
    a, weights = np.array([1.0, 2, 3], ">f8"), gpusort.to_device(np.ones(3))
    assert weighted(a, [0.5], weights=weights).tolist() == [2]


def test_nothing_to_weigh(device):
    assert weighted(np.ones(3), [], weights=np.ones(3)).shape == (0,)
    assert weighted(np.ones((0, 3)), 0.5, 1, weights=np.ones(3)).shape == (0,)


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        (np.r_[np.ones(69), -1e-300], ValueError, "non-negative"),
        (np.zeros(70), ValueError, "all zero"),
        (np.r_[np.nan, np.ones(69)], ValueError, "NaN"),
        (np.r_[np.ones(69), np.inf], ValueError, "inf"),
        (np.full(70, 1e308), ValueError, "inf"),
        (np.ones(69), TypeError, "Axis must be specified"),
        (np.ones(70, complex), TypeError, "real numbers"),
    ],
)
def test_bad_weights(device, weights, error, message):
    for place in (np.asarray, upload) if device != "cpu" else (np.asarray,):
        with pytest.raises(error, match=message):
            weighted(place(np.arange(70.0)), 0.5, weights=weights)


def test_bad_arguments(device):
    with pytest.raises(ValueError, match="Only method 'inverted_cdf'"):
        gpusort.quantile([1], 0.5, weights=[1])
    with pytest.raises(ValueError, match=r"Shape of weights must be \(2, 3\).*\(3,\)"):
        weighted(np.ones((2, 3)), 0.5, 1, weights=[1, 1])
