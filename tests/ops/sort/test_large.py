"""Sizes at which counts overflow and memory matters, checked in linear time."""

import numpy as np
import pytest

import gpusort
from gpusort._core import host

from ...support import assert_same_bits, run_python

pytestmark = pytest.mark.hardware

GIB = 1 << 30
PERIOD = 1_000_003


@pytest.fixture(autouse=True)
def _released():
    gpusort.release_memory()
    yield
    gpusort.release_memory()


def need(host_bytes, device_bytes):
    if host.usable_ram() < host_bytes or gpusort.memory_info().free < device_bytes + GIB:
        pytest.skip("needs more memory")


def periodic_keys(length):
    """Random bytes that repeat, so that the right order of billions follows from one period."""
    period = np.random.default_rng(0).integers(256, size=PERIOD, dtype="u1")
    return period, np.resize(period, length)


@pytest.mark.parametrize("length", [2**31 + 5, 2**32 + 5])
def test_sort_past_32_bits(gpu, length):
    need(4 * length, 3 * length)
    period, a = periodic_keys(length)
    repeats, rest = divmod(length, PERIOD)
    counts = repeats * np.bincount(period) + np.bincount(period[:rest], minlength=256)
    result = gpusort.sort(a)
    assert result.shape == a.shape
    for value, run in enumerate(np.split(result, np.cumsum(counts)[:-1])):
        assert run.min() == run.max() == value


@pytest.mark.parametrize("length", [2**31 + 5, 2**32 + 5])
def test_argsort_past_32_bits(gpu, length):
    need(12 * length, 19 * length if length > 2**32 else 11 * length)
    period, a = periodic_keys(length)
    order = gpusort.argsort(a)
    assert (order.shape, order.dtype) == (a.shape, np.int64)
    offsets = np.arange(0, length, PERIOD)[:, np.newaxis]
    start = 0
    for value in range(256):
        places = np.flatnonzero(period == value)
        whole, last = offsets[:-1], offsets[-1] + places[places < length % PERIOD]
        middle = start + whole.size * places.size
        # Subtracting in place spares a temporary as large as the block.
        block = order[start:middle].reshape(whole.size, places.size)
        block -= whole
        assert (block == places).all()
        start = middle + last.size
        assert_same_bits(order[middle:start], last)
    assert start == length


@pytest.mark.parametrize("row_count", [1, 2, 8])
def test_a_few_long_rows_take_the_kernel_and_the_memory_of_as_many_sorts(gpu, row_count):
    a = np.random.default_rng(0).random((row_count, 1_000_000), "f4")
    rows = gpusort.to_device(a)
    together, alone = (gpusort.explain(gpusort.sort, keys) for keys in (rows, rows[0]))
    assert together.algorithm == alone.algorithm
    assert together.device_bytes <= row_count * alone.device_bytes
    assert_same_bits(gpusort.to_host(gpusort.sort(rows)), np.sort(a))


@pytest.mark.parametrize("shape", [(1_250_000, 200), (1 << 27,), (8, 1_000_000)])
def test_the_card_loses_no_more_than_explain_said(gpu, shape):
    need(4 * GIB, 2 * GIB)
    a = np.random.default_rng(0).random(shape, "f4")
    plan = gpusort.explain(gpusort.sort, a)
    for _ in range(50):  # The first loads the kernels, and other processes may allocate meanwhile.
        gpusort.release_memory()
        before = gpusort.memory_info()
        result = gpusort.sort(a)
        loss = before.free - gpusort.memory_info().free
        if loss <= plan.device_bytes:
            break
    assert gpusort.memory_info().peak <= plan.device_bytes <= 2.2 * a.nbytes + (64 << 20)
    assert loss <= plan.device_bytes
    assert (result[..., 1:] >= result[..., :-1]).all()
    assert_same_bits(*(x.view("u4").sum(axis=-1, keepdims=True) for x in (result, a)))


@pytest.mark.parametrize(("function", "result_bytes"), [("sort", 4 * 10**9), ("to_device", 0)])
def test_host_memory_grows_by_the_result_alone(gpu, function, result_bytes):
    need(10 * GIB, 9 * GIB)
    code = f"""
        import resource
        def peak():
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        gpusort.sort(np.ones(1 << 24, "f4"), device="cuda")
        a = np.ones(10**9, "f4")
        before = peak()
        result = gpusort.{function}(a[::-1], device="cuda")
        print(peak() - before - {result_bytes})
    """
    assert int(run_python(code)) < 64 << 20


def test_partition_sort_past_32_bits(gpu):
    cupy = pytest.importorskip("cupy")
    length, step = 2**32 + 5, 2**28
    need(0, 13 * length)
    # An odd multiplier permutes the 32-bit words, and the last five keys repeat the first.
    multiplier = 2654435761
    keys = cupy.empty(length, "u4")
    cupy.ElementwiseKernel("", "uint32 key", f"key = i * {multiplier}u")(keys)
    result = gpusort.sort(keys)
    repeated = sorted(i * multiplier % 2**32 for i in range(5))
    for first in range(0, 2**32, step):
        extra = [value for value in repeated if first <= value < first + step]
        expected = cupy.concatenate(
            [cupy.arange(step, dtype="u4") + np.uint32(first), cupy.array(extra, "u4")]
        )
        start = first + sum(value < first for value in repeated)
        assert (result[start : start + expected.size] == cupy.sort(expected)).all()
    del keys, result
    cupy.get_default_memory_pool().free_all_blocks()
