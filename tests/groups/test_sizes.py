"""Groups of every size, on both sides of the kernels' thresholds."""

import math

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ..support import assert_same_bits, sized
from .conftest import TUNING
from .oracle import assert_is_reduction, grouped, positions_of_best, reduced

LENGTH = sized(300_001, 5001)
PIECE_LENGTH = LENGTH // 3


def shuffled(sizes):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))


KEYS = {
    "one": np.zeros(LENGTH, int),
    "distinct": shuffled([1] * LENGTH),
    "zipf": np.random.default_rng(0).zipf(1.3, LENGTH),
    "around-short": shuffled([255, 256, 257, 1, 258, 257, 2, 256, 513]),
    # They end on, before and after the ends of strips, steps and spans.
    "around-spans": shuffled([8, 248, 1792, 2047, 1, 1, 4096, 7]),
    "most-that-are-few": shuffled([9] * 256) * 2**40,
    "one-too-many": shuffled([9] * 257),
    "few-in-order": np.arange(LENGTH) * 200 // LENGTH,
    "in-order": np.arange(LENGTH) // 23,
}


def values_like(keys, kind):
    rng, count = np.random.default_rng(1), len(keys)
    if kind == "narrow":  # They differ only in the bits that a second round sorts.
        return rng.integers(0, 40, count)
    return np.where(rng.random(count) < 0.1, np.nan, rng.standard_normal(count))


@pytest.mark.parametrize("name", KEYS)
def test_summaries(route, name):
    keys, hows = KEYS[name], ("count", "mean", "std", "max", "last")
    values = values_like(keys, "floats")
    found, *results = gpusort.reduce_by_key(keys, *[values] * len(hows), how=hows)
    assert_same_bits(found, np.unique(keys))
    for how, result in zip(hows, results, strict=True):
        assert_is_reduction(result, reduced(grouped(keys, values), how), how)


@pytest.mark.parametrize("kind", ["floats", "narrow"])
@pytest.mark.parametrize("name", ["one", "distinct", "zipf", "around-short"])
@pytest.mark.parametrize("route", ["cpu", "default", "pieces"], indirect=True)
def test_sorted_values(route, name, kind):
    keys = KEYS[name]
    values = values_like(keys, kind)
    groups, hows = grouped(keys, values), ("median", "nunique", 0.9)
    for how, result in zip(
        hows, gpusort.reduce_by_key(keys, *[values] * 3, how=hows)[1:], strict=True
    ):
        assert_is_reduction(result, reduced(groups, how), how)
    if kind == "floats":
        assert_same_bits(gpusort.rank_by_key(keys, values), groups.rank().to_numpy())
    else:
        expected = positions_of_best(keys, values, 300, "largest")
        assert_same_bits(gpusort.top_k_by_key(keys, values, 300), expected)


@pytest.mark.parametrize("size", [200, 900])
def test_the_greatest_integer_is_not_missing(device, size):
    rng = np.random.default_rng(0)
    values = np.ma.array(np.iinfo("i8").max - rng.integers(0, 2, size), mask=rng.random(size) < 0.4)
    expected = np.lexsort([values.filled(0), values.mask])
    actual = gpusort.top_k_by_key(np.zeros(size), values, size, mode="smallest")
    assert_same_bits(actual, expected)


def test_wide_indices_and_buckets(card):
    _native.tune_sort(**TUNING, wide_index_min_length=1, bucket_min_length=1)
    keys = KEYS["around-short"]
    values = values_like(keys, "floats")
    groups = grouped(keys, values)
    assert_same_bits(gpusort.rank_by_key(keys, values, "max"), groups.rank("max").to_numpy())
    assert_same_bits(gpusort.reduce_by_key(keys, values, how="min")[1], groups.min().to_numpy())
    kept = gpusort.tables.drop_duplicates({"key": keys, "row": np.arange(len(keys))}, "key")
    assert_same_bits(kept["row"], np.sort(np.unique(keys, return_index=True)[1]))


def test_few_groups_over_many_blocks(gpu):
    keys = np.random.default_rng(0).integers(0, 3, sized(3_000_001, 17_001)).astype("f4")
    values = np.random.default_rng(1).standard_normal(len(keys))
    sums = gpusort.reduce_by_key(keys, values, how="sum")[1]
    assert sums.tolist() == [math.fsum(values[keys == key]) for key in range(3)]


@pytest.mark.hardware
@pytest.mark.parametrize("group_count", [2, 100, 100_000])
def test_the_same_bits_on_every_run(gpu, group_count):
    rng = np.random.default_rng(0)
    keys, values = rng.integers(0, group_count, 1 << 23), rng.lognormal(0, 9, 1 << 23)
    runs = [gpusort.reduce_by_key(keys, values, values, how=("sum", "var")) for _ in range(8)]
    assert len({b"".join(a.tobytes() for a in run) for run in runs}) == 1
