"""A request that is kept for a loop of calls must never answer for other arguments."""

import weakref

import numpy as np
import pytest

import gpusort
from gpusort import to_device, to_host
from gpusort._ops.prepared import kept_calls

from ..support import assert_same_bits


def whole_numbers(shape, seed, dtype="f4"):
    return np.random.default_rng(seed).integers(-99, 99, shape).astype(dtype)


CALLS = {
    "sort": lambda a, b: gpusort.sort(a, axis=0, descending=True),
    "argsort": lambda a, b: gpusort.argsort(a[::-1, 1:]),
    "partition": lambda a, b: gpusort.partition(a, 3)[:, 3],
    "top_k": lambda a, b: gpusort.top_k(a[1], 7)[1],
    "searchsorted": lambda a, b: gpusort.searchsorted(gpusort.sort(a[0]), b),
    "sort_by_key": lambda a, b: gpusort.sort_by_key(a[:, 0], b)[1],
    "unique": lambda a, b: gpusort.unique(a, return_counts=True)[1],
    "isin": gpusort.isin,
    "rolling_quantile": lambda a, b: gpusort.rolling_quantile(a, 3, min_periods=1),
    "rankdata": lambda a, b: gpusort.rankdata(a, axis=1),
    "quantile": lambda a, b: gpusort.quantile(a, 0.5625, axis=0),
    "matmul": lambda a, b: gpusort.matmul(a, b.T),
    "gram": lambda a, b: gpusort.matmul(a, a.T),
    "to_float": lambda a, b: gpusort.fft.to_float(a[:, 2:], iq="interleaved", scale=0.5),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_call_reads_its_own_operands(gpu, name):
    kept_calls.clear()
    for seed in range(3):
        a, b = whole_numbers((9, 20), seed), whole_numbers((9, 20), seed + 9)
        with gpusort.use_device("cpu"):
            expected = CALLS[name](a, b)
        assert_same_bits(to_host(CALLS[name](to_device(a), to_device(b))), expected)
    assert 1 <= sum(kept.call is not None for kept in kept_calls.values()) <= 2


def test_a_product_that_is_symmetric_only_at_first(gpu):
    a, b = whole_numbers((150, 40), 0), whole_numbers((150, 40), 1)
    first, second = to_device(a), to_device(b)
    assert_same_bits(to_host(gpusort.matmul(first, first.T)), a @ a.T)
    assert_same_bits(to_host(gpusort.matmul(first, second.T)), a @ b.T)


def test_layouts_and_dtypes_of_one_shape_are_told_apart(gpu):
    for dtype in ("i4", "u4", "f4", "M8[s]", "M8[ms]"):
        a = whole_numbers((12, 12), 0, "i4").astype(dtype)
        own = to_device(a)
        for change in (lambda x: x, lambda x: x.T, lambda x: x[::-1]):
            assert_same_bits(to_host(gpusort.sort(change(own))), np.sort(change(a)))


def test_options_that_are_equal_but_of_other_types_are_checked(gpu):
    keys = to_device([3, 1, 2])
    assert to_host(gpusort.partition(keys, 1))[1] == 2
    with pytest.raises(TypeError, match="integer"):
        gpusort.partition(keys, 1.0)
    with pytest.raises(ValueError, match="integer"):
        gpusort.partition(keys, True)


def test_a_kept_request_obeys_a_new_limit_and_a_profile(gpu):
    keys = to_device(np.arange(1000))
    gpusort.sort(keys)
    with gpusort.use_memory_limit(keys.dtype.itemsize), pytest.raises(gpusort.DeviceMemoryError):
        gpusort.sort(keys)
    with gpusort.profile() as recorded:
        gpusort.sort(keys)
    assert [call.function for call in recorded.calls] == ["sort"]


def test_a_kept_request_holds_no_memory(gpu):
    before = gpusort.memory_info().in_use
    keys = to_device(np.arange(1234))
    reference = weakref.ref(keys)
    gpusort.sort(keys)
    del keys
    assert reference() is None
    assert gpusort.memory_info().in_use <= before


def test_equal_dtypes_and_options_are_told_apart(gpu):
    tagged = np.dtype("i4", metadata={"unit": "m"})
    for dtype in (tagged, np.dtype("i4")):
        assert gpusort.sort(to_device(np.zeros(5, dtype))).dtype.metadata == dtype.metadata
    samples = to_device(np.ones(4, "i2"))
    for scale in (0.0, -0.0):
        result = to_host(gpusort.fft.to_float(samples, scale=scale))
        assert_same_bits(result, np.full(4, scale, "f4"))


def test_an_error_does_not_keep_the_results_alive(gpu):
    keys = to_device([1.0, np.nan])
    before = gpusort.memory_info().in_use
    with pytest.raises(ValueError, match=r"(?i)nan") as caught:
        gpusort.rankdata(keys, nan_policy="raise")
    assert gpusort.memory_info().in_use == before
    del caught  # It is in a cycle with this frame, which holds the keys.
