"""Sizes at which the default thresholds are crossed, and at which counts overflow."""

import numpy as np
import pytest

import gpusort
from gpusort import to_device, to_host
from gpusort.bench._distributions import generate

from ...producers import InterfaceProducer
from ..sort.test_large import PERIOD, need
from .support import assert_equal, expected_ranks, expected_unique

pytestmark = [pytest.mark.hardware, pytest.mark.usefixtures("gpu")]


@pytest.fixture(autouse=True)
def _released():
    yield
    gpusort.release_memory()


@pytest.mark.parametrize("length", [2**23 - 1, 2**23 + 1])
def test_labels_on_both_sides_of_the_buckets(length):
    a = generate("repeated", "i4", length)
    assert_equal(gpusort.unique(a, True, True, True), expected_unique(a, True, True, True))
    assert_equal(gpusort.rankdata(a), expected_ranks(a))


@pytest.mark.parametrize("count", [2**20 - 1, 2**20])
def test_queries_on_both_sides_of_the_index(count):
    a, v = np.sort(generate("normal-nan", "f8", 3_000_017)), generate("normal", "f4", count)
    assert_equal(gpusort.searchsorted(a, v), np.searchsorted(a, v))


@pytest.mark.parametrize("shape", [(1_000_003,), (7, 100_003)])
def test_several_rounds_of_long_rows(shape):
    size = np.prod(shape)
    names = ["uniform", "repeated", "zipf", "few-distinct"]
    keys = [generate(name, "i8", size, seed).reshape(shape) for seed, name in enumerate(names)]
    keys[2] = keys[2].clip(0, 3) * 3.3
    assert_equal(gpusort.lexsort(keys), np.lexsort(keys))


def repeated_on_the_gpu(period, count):
    shape, strides = (count, len(period)), (0, period.itemsize)
    return InterfaceProducer(to_device(period), shape=shape, strides=strides)


@pytest.mark.parametrize("count", [2148, 4296])
def test_past_32_bits(count):
    """An even number of copies of an odd number of keys has the median of one."""
    need(0, 5 * count * PERIOD)
    period = generate("normal", "f4", PERIOD)
    assert to_host(gpusort.median(repeated_on_the_gpu(period, count))) == np.median(period)

    small = np.zeros(PERIOD, "u1")
    small[-1] = 9
    a = repeated_on_the_gpu(small, count)
    indices = to_host(gpusort.top_k(a, count + 1, axis=None)[1])
    assert indices.tolist() == [*range(PERIOD - 1, count * PERIOD, PERIOD), 0]
    values, counts = map(to_host, gpusort.unique(a, return_counts=True))
    assert (values.tolist(), counts.tolist()) == ([0, 9], [count * (PERIOD - 1), count])

    ones = InterfaceProducer(to_device(np.ones(1, "u1")), shape=(count * PERIOD,), strides=(0,))
    places = gpusort.searchsorted(ones, np.array([0, 1], "u1"), "right")
    assert to_host(places).tolist() == [0, count * PERIOD]
