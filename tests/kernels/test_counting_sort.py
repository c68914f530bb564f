"""Keys of 8 and 16 bits, in the distributions and shapes that strain a counting sort."""

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ..cards import pretending
from ..conftest import COUNTING
from ..support import (
    ON_STANDIN,
    assert_same_bits,
    assert_same_values,
    awkward,
    expected_sort,
    sized,
)

DISTRIBUTIONS = {
    "uniform": lambda rng, size: rng.integers(1 << 16, size=size),
    "constant": lambda _, size: np.full(size, -1),
    "extremes": lambda rng, size: rng.choice([0, 127, 128, 255, 32767, 32768, 65535], size),
    "two values": lambda rng, size: 64 * rng.integers(2, size=size),
    "zipf": lambda rng, size: rng.zipf(1.5, size),
    "sorted": lambda _, size: np.arange(size) // 61,
}


# Each of these cards counts 16-bit keys in its own way. None is the real one, as it is.
@pytest.fixture(params=["hopper", "geforce", "t4", *sized([None], [])])
def counting(request, gpu):
    _native.tune_sort(**COUNTING)
    with pretending(request.param):
        yield


@pytest.mark.parametrize(
    ("dtype", "least", "too_short", "too_few"),
    [
        ("u1", (257, 1 << 12), (300, (1 << 12) - 1), (256, 1 << 12)),
        ("i2", (5, 1 << 18), (5, (1 << 18) - 1), (4, 1 << 18)),
    ],
)
def test_takes_rows_from_its_thresholds(gpu, dtype, least, too_short, too_few):
    for shape in (least, too_short, too_few):
        a = awkward(dtype, shape)
        assert ("counting" in gpusort.explain(gpusort.sort, a).algorithm) == (shape == least)
        if not ON_STANDIN:
            assert_same_bits(gpusort.sort(a), np.sort(a))


def test_leaves_what_it_cannot_do(counting):
    a = awkward("f2", 100)
    assert "counting" in gpusort.explain(gpusort.sort, a).algorithm
    assert "counting" not in gpusort.explain(gpusort.argsort, a).algorithm


def test_scratch_does_not_grow_with_the_rows(counting):
    a = np.zeros((10_000, 10), "i2")
    assert gpusort.explain(gpusort.sort, a).device_bytes < 40 << 20


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", ["i1", "u2"])
def test_distributions(counting, dtype, distribution):
    a = DISTRIBUTIONS[distribution](np.random.default_rng(0), sized(3_000_001, 100_001)).astype(
        dtype
    )
    assert_same_bits(gpusort.sort(a), np.sort(a, stable=True))


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f2"])
def test_rows_at_every_alignment(counting, dtype):
    for length in (1, 7, 15, 16, 17, 31, 33, 4099, 20_001):
        a, descending = awkward(dtype, (sized(17, 3), length), seed=length), length % 3 == 0
        assert_same_values(gpusort.sort(a, descending=descending), expected_sort(a, -1, descending))


@pytest.mark.parametrize(
    ("dtype", "group_rows"),
    [pytest.param("i1", 1 << 14, marks=pytest.mark.hardware), ("i2", 1 << 6)],
)
def test_rows_in_several_groups(counting, dtype, group_rows):
    for rows in sized((group_rows, group_rows + 1, 2 * group_rows + 3), (group_rows + 1,)):
        a = awkward(dtype, (rows, 21))
        assert_same_bits(gpusort.sort(a), np.sort(a))


@pytest.mark.parametrize("shape", [(50_001,), (sized(70, 5), 301)])
@pytest.mark.parametrize("descending", [False, True], ids=["up", "down"])
def test_stable_float16(counting, descending, shape):
    a = awkward("f2", shape)
    assert "counting" in gpusort.explain(gpusort.sort, a, stable=True).algorithm
    result = gpusort.sort(a, stable=True, descending=descending)
    assert_same_bits(result, expected_sort(a, descending=descending))


@pytest.mark.parametrize("descending", [False, True], ids=["up", "down"])
def test_float16_keeps_its_bits(counting, descending):
    a = awkward("f2", sized(200_000, 70_000))
    result = gpusort.sort(a, descending=descending)
    assert_same_values(result, expected_sort(a, descending=descending))
    assert_same_bits(np.sort(result.view("u2")), np.sort(a.view("u2")))
