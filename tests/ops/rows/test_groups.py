"""unique and rankdata."""

import itertools

import numpy as np
import pytest

import gpusort
from gpusort import rankdata, to_device, to_host, unique

from ...support import DTYPES, awkward, sized
from ..spectra.support import LAYOUTS
from .support import (
    RECORD_DTYPES,
    assert_equal,
    call_on_host,
    expected_ranks,
    expected_unique,
    quietly,
    tied,
)

METHODS = ["average", "min", "max", "dense", "ordinal"]


def check_unique(call, a, *wanted, **options):
    actual = quietly(call, unique, a, *wanted, **options)
    assert_equal(actual, expected_unique(a, *wanted, **options), by_value=True)


@pytest.mark.parametrize("dtype", [*DTYPES, ">i4", *RECORD_DTYPES], ids=str)
def test_unique_of_every_dtype(call, dtype):
    for a in [tied(dtype, (5, 90)), *([awkward(dtype, 450)] if dtype in DTYPES else [])]:
        check_unique(call, a, True, True, True)
        check_unique(call, a, True, True, True, equal_nan=False)


@pytest.mark.parametrize("wanted", list(itertools.product([False, True], repeat=3)), ids=str)
def test_each_choice_of_results(call, wanted):
    for a in (
        tied("f4", 300),
        np.arange(300)[::-1],
        tied("S5", 300),
        np.zeros((0, 2)),
        np.array(4),
    ):
        check_unique(call, a, *wanted)


@pytest.mark.parametrize("dtype", ["?", "i2", ">u4", "f2", "f8", "c8", "m8[D]", "U2", "i1,f4"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_unique_slices(call, dtype, axis):
    slices = tied(dtype, (9, 2, 3))[np.random.default_rng(0).integers(9, size=60)]
    check_unique(call, np.moveaxis(slices, 0, axis), True, True, True, axis=axis)
    check_unique(call, slices[:, 0, :1], True, axis=0)


def test_rows_that_differ_late(call):
    a = np.eye(150, dtype="f4")[np.random.default_rng(0).integers(150, size=200)] / 3
    check_unique(call, a, True, True, True, axis=0)
    check_unique(call, np.full((4, 2), np.nan), True, True, True, axis=0)
    check_unique(call, np.ones((4, 2)), True, True, True, axis=0)
    check_unique(call, np.ones((4, 0)), True, True, True, axis=0)


@pytest.mark.parametrize("width", [100, 2500])
@pytest.mark.parametrize("step", [1, -1])
def test_wide_rows_with_near_duplicates(call, width, step):
    """Each pair differs in a column of its own. Forwards, only the last two are out of order."""
    a = awkward("u1", (12, width)).repeat(2, 0) // 2
    for pair, column in enumerate([20, 21, 37, 60, 61, 90, width // 2, width - 40, width - 2, -1]):
        a[2 * pair + (pair < 8), column] += 1
    check_unique(call, a[::step], True, True, True, axis=0)


def test_images_that_differ_in_a_late_pixel(gpu):
    a = awkward("u1", sized((300, 30_000), (20, 3000))).repeat(2, 0)
    a[::2, -5] = a[1::2, -5] ^ (np.arange(len(a) // 2) % 2)
    check_unique(call_on_host, a, True, True, True, axis=0)


def test_groups_across_tiles(call):
    a = np.random.default_rng(0).integers(3000, size=2 * 8192 + 1) ** 3 // 10**7
    for length in (8192, len(a)):
        check_unique(call, a[:length], True, True, True)
    assert_equal(call(rankdata, a), expected_ranks(a))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(call, layout):
    a = LAYOUTS[layout](tied("i4", (12, 3, 20)))
    for axis in (None, 0, 2):
        check_unique(call, a, True, True, axis=axis)
        assert_equal(call(rankdata, a, axis=axis), expected_ranks(a, axis=axis))


def test_a_few_groups_hold_little_memory(gpu):
    a = to_device(np.arange(100_000) % 3)
    before = gpusort.memory_info().in_use
    values, counts = unique(a, return_counts=True)
    assert gpusort.memory_info().in_use - before <= 1024
    assert (to_host(values).tolist(), to_host(counts).sum()) == ([0, 1, 2], 100_000)


def test_subarrays_of_floats_are_left_to_numpy(gpu):
    a = np.array([([0.0, 0],), ([-0.0, 0],)] * 20_000, [("point", "f8", 2)])
    assert len(unique(a, device="auto")) == 1
    with pytest.raises(TypeError, match="subarrays"):
        unique(a)


def test_host_results_keep_their_byte_order(device):
    a = np.array([3, 1, 3], ">i4")
    assert unique(a).dtype == gpusort.partition(a, 1).dtype == gpusort.top_k(a, 1)[0].dtype == ">i4"


@pytest.mark.parametrize("dtype", [*DTYPES, "S5"])
def test_ranks_of_every_dtype(call, dtype):
    a = tied(dtype, (4, 150))
    for method in METHODS:
        options = {"axis": 1, "nan_policy": "omit"}
        actual = quietly(call, rankdata, a, method, **options)
        assert_equal(actual, expected_ranks(a, method, **options), by_value=True)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_nan_policies(call, dtype):
    a = np.array([[3, 1, 3], [2, np.nan, 1]], dtype)
    for axis in (None, 0, 1):
        assert_equal(call(rankdata, a, axis=axis), expected_ranks(a, axis=axis), by_value=True)
    assert call(rankdata, a[0], nan_policy="raise").tolist() == [2.5, 1, 2.5]
    with pytest.raises(ValueError, match="contains NaN"):
        call(rankdata, a, axis=1, nan_policy="raise")


def test_ranks_of_nothing_and_of_one(call):
    assert_equal(call(rankdata, np.zeros((0, 2), "f4"), axis=1), np.zeros((0, 2)))
    assert_equal(call(rankdata, np.zeros((0, 2), "f4")), np.zeros(0))
    assert_equal(call(rankdata, np.array(7)), np.ones(1))


@pytest.mark.hardware
def test_float32_ranks_do_not_collide(gpu):
    length = (1 << 24) + 9
    assert_equal(rankdata(np.zeros(length, "f4"), "ordinal"), np.arange(1.0, length + 1))


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: rankdata([1], "best"), ValueError, "method"),
        (lambda: rankdata([1], nan_policy="skip"), ValueError, "nan_policy"),
        (lambda: rankdata([1], axis=1), IndexError, "axis 1"),
        (lambda: unique([1], axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda: unique(np.ma.array([1])), TypeError, "masked"),
    ],
)
def test_bad_arguments(device, attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()
