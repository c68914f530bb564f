"""partition, argpartition and top_k."""

import numpy as np
import pytest

import gpusort
from gpusort import _native, argpartition, partition, to_device, to_host, top_k
from gpusort.bench._distributions import FLOATS, INTEGERS, ORDERED, dtype_for, generate

from ...support import DTYPES, awkward, sized
from ..spectra.support import LAYOUTS
from .support import (
    SELECTION,
    assert_equal,
    assert_partitioned,
    assert_partitions,
    expected_top_k,
    tied,
)


@pytest.mark.parametrize("dtype", [*DTYPES, "S3"])
def test_every_dtype(call, dtype):
    for a in (
        tied(dtype, 900),
        tied(dtype, (3, 300)) if dtype == "S3" else awkward(dtype, (3, 300)),
    ):
        for kth in (0, 200, -1):
            assert_partitioned(call(partition, a, kth), a, kth)
            assert_partitions(call(argpartition, a, kth), a, kth)
        for k, mode in [(1, "largest"), (90, "smallest"), (90, "largest"), (299, "largest")]:
            assert_equal(call(top_k, a, k, mode=mode), expected_top_k(a, k, mode=mode))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [0, -1, None])
def test_layouts(call, layout, axis):
    a = LAYOUTS[layout](awkward("f4", sized((12, 3, 20), (6, 2, 8))))
    assert_partitioned(call(partition, a, 5, axis), a, 5, axis)
    assert_partitions(call(argpartition, a, 5, axis), a, 5, axis)
    assert_equal(call(top_k, a, 3, axis=axis), expected_top_k(a, 3, axis))


def test_every_k(call):
    a = tied("f8", (2, 24))
    for k in range(25):
        assert_equal(call(top_k, a, k, sorted=False), expected_top_k(a, k))
        assert_partitioned(call(partition, a, k - 1), a, k - 1)


@pytest.mark.parametrize(("rows", "k"), [(3, 256), (3, 257), (64, 256), (65, 256)])
def test_around_the_most_keys_that_are_ordered_pairwise(gpu, rows, k):
    _native.tune_sort(**SELECTION)
    a = awkward("f2", (rows, 1030))
    assert_equal(top_k(a, k), expected_top_k(a, k))


@pytest.mark.parametrize(
    ("shape", "algorithm"),
    [
        ((1, 16383), "selection"),
        ((1, 16384), "radix"),
        ((32, 16384), "radix"),
        ((33, 16384), "selection"),
    ],
)
def test_a_few_long_rows_of_narrow_keys_are_sorted(gpu, shape, algorithm):
    a = awkward("f2", shape)
    assert algorithm in gpusort.explain(top_k, a, 50).algorithm
    a = a[: sized(len(a), 1)]
    assert_equal(top_k(a, 50), expected_top_k(a, 50))


def test_several_places(call):
    a = awkward("i4", (2, 500))
    for kth in ([7, -3, 250], (4, 4), np.array([499], "u2")):
        assert_partitioned(call(partition, a, kth), a, kth)
        assert_partitions(call(argpartition, a, kth), a, kth)


def test_the_cpu_selects_as_a_stable_sort_would():
    for dtype in ("?", "u8", "f2", ">f8"):
        for a in (tied(dtype, (3, 900)), awkward(dtype[-2:], (3, 900)).astype(dtype)):
            a[1, 5:] = a[1, 0] if dtype[-2:-1] != "f" else np.nan
            for mode in ("largest", "smallest"):
                result = top_k(a.T, 100, axis=0, mode=mode, device="cpu")
                assert_equal(result, expected_top_k(a.T, 100, 0, mode))


def test_nothing_to_select(call):
    for shape in (0, (0, 3), (3, 0)):
        a = np.zeros(shape, "f4")
        assert_equal(call(partition, a, 5), np.partition(a, 5))
        assert_equal(call(argpartition, a, 5), np.argpartition(a, 5))
        assert_equal(call(top_k, a, 0), expected_top_k(a, 0))
    assert_equal(call(argpartition, np.array(3), 0), np.array([0]))


@pytest.mark.parametrize("function", [partition, argpartition])
@pytest.mark.parametrize(
    ("kth", "error"),
    [
        (3, ValueError),
        (-4, ValueError),
        ([0, 3], ValueError),
        (1.0, TypeError),
        ([], TypeError),
        (True, ValueError),
        ([[1]], ValueError),
    ],
)
def test_a_bad_kth(device, function, kth, error):
    with pytest.raises(error, match="kth"):
        function([3, 1, 2], kth)


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: top_k([1, 2], 3), ValueError, "k must be from 0 to 2"),
        (lambda: top_k([1, 2], -1), ValueError, "k must be from 0 to 2"),
        (lambda: top_k([1, 2], 1.0), TypeError, "integer"),
        (lambda: top_k([1, 2], 1, mode="big"), ValueError, "mode"),
        (lambda: top_k([1, 2], 1, axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda: partition(3, 0), np.exceptions.AxisError, "dimension 0"),
        (lambda: partition(np.ma.array([1]), 0), TypeError, "masked"),
    ],
)
def test_bad_arguments(device, attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_what_is_selected_and_what_is_sorted(gpu):
    def selects(function, length, *args):
        a = to_device(np.zeros(length, "f4"))
        return gpusort.explain(function, a, *args).algorithm == "selection"

    assert selects(top_k, 9000, 10)
    assert selects(partition, 9000, 4000)
    assert selects(gpusort.median, 9000)
    assert not selects(top_k, 9000, 8000)
    assert not selects(top_k, 100, 10)
    assert not selects(gpusort.quantile, 9000, np.linspace(0, 1, 99))


def check_selections(a, places):
    resident, length = to_device(a), a.shape[-1]
    in_order = np.sort(a)
    for place in places:
        assert_partitions(to_host(argpartition(resident, place)), a, place)
        assert_equal(to_host(partition(resident, place))[..., place], in_order[..., place], True)
    k = min(1000, length // 3)
    assert_equal(tuple(map(to_host, top_k(resident, k))), expected_top_k(a, k))
    q = [0, 1e-4, 0.5, 0.9]
    assert_equal(to_host(gpusort.nanquantile(resident, q, -1)), np.nanquantile(a, q, -1), True)


@pytest.mark.parametrize("key_bytes", [4, 8])
@pytest.mark.parametrize("name", [*FLOATS, *INTEGERS, *ORDERED])
def test_long_rows_of_each_distribution(gpu, name, key_bytes):
    length = sized(700_001, 70_001)
    check_selections(generate(name, dtype_for(name, key_bytes), length), [3, length // 2])


@pytest.mark.hardware
@pytest.mark.parametrize(
    "shape",
    [
        (1500, 2047),
        (1500, 2048),
        (999, 4095),
        (999, 4096),
        (3, 32767),
        (3, 32768),
        (100, 50_001),
        (300, 33_000),
    ],
)
def test_rows_on_both_sides_of_each_threshold(gpu, shape):
    check_selections(generate("normal", "f4", np.prod(shape)).reshape(shape), [shape[1] // 2])


@pytest.mark.parametrize("dtype", ["u4", "u8"])
@pytest.mark.parametrize("are_sampled_high", [False, True])
def test_a_sample_that_misleads(gpu, dtype, are_sampled_high):
    """The sample's places are those of kernels/select/find.cuh."""
    length = 1 << sized(18, 16)
    a = np.random.default_rng(0).integers(1000, np.iinfo(dtype).max - 1000, length, dtype)
    for n in range(512):
        offset = n * 0x9E3779B9 * (n + 0x85EBCA6B) % 2**32
        a[(n << 32 | offset) * length // (512 << 32)] = (
            np.iinfo(dtype).max - n if are_sampled_high else n
        )
    check_selections(a, [600, length // 2, length - 600])
