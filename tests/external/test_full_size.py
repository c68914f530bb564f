"""The least limit that is promised, with the real thresholds and kernels."""

import subprocess
import sys

import numpy as np
import pytest

import gpusort

from ..ops.rows.support import assert_equal, expected_top_k, tied
from ..support import assert_same_bits, awkward
from .support import DISTRIBUTIONS, in_pieces, keys_like

pytestmark = pytest.mark.hardware

LIMIT = 64 << 20
LENGTH = 9_000_011


def assert_stable_order(a, order):
    """If keys rise, and positions among equal keys, then no position can occur twice."""
    assert (order.shape, order.min()) == (a.shape, 0)
    before, after = a[order[:-1]], a[order[1:]]
    is_tied = (before == after) | ((before != before) & (after != after))
    assert np.all(np.where(is_tied, order[:-1] < order[1:], (before < after) | (after != after)))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_distributions(gpu, distribution):
    a = keys_like(distribution, LENGTH)
    assert_same_bits(in_pieces(gpusort.sort, a, limit=LIMIT), np.sort(a))
    assert_stable_order(a, in_pieces(gpusort.argsort, a, limit=LIMIT))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "f8", "M8[s]"])
def test_every_bit_arrives(gpu, dtype):
    a = awkward(dtype, 36_000_044 // np.dtype(dtype).itemsize)
    order = in_pieces(gpusort.argsort, a, limit=LIMIT)
    assert_stable_order(a, order)
    assert_same_bits(in_pieces(gpusort.sort, a, limit=LIMIT), a[order])
    keys, values = in_pieces(gpusort.sort_by_key, a, np.arange(len(a)), limit=LIMIT)
    assert_equal((keys, values), (a[order], order))


@pytest.mark.parametrize("dtype", ["c16", "S16"])
def test_wide_keys(gpu, dtype):
    a = tied(dtype, 2_200_003)
    assert_same_bits(in_pieces(gpusort.argsort, a, limit=LIMIT), a.argsort(stable=True))


def test_jobs(gpu):
    a = keys_like("Zipf", LENGTH) % 1_000_003
    counts = np.bincount(a)
    values, inverse, sizes = in_pieces(gpusort.unique, a, False, True, True, limit=LIMIT)
    assert_equal((values, values[inverse], sizes), (counts.nonzero()[0], a, counts[counts > 0]))
    assert_equal(in_pieces(gpusort.top_k, a, 1000, limit=LIMIT), expected_top_k(a, 1000))
    assert in_pieces(gpusort.quantile, a, 0.9, limit=LIMIT) == np.quantile(a, 0.9)
    assert_stable_order(a, in_pieces(gpusort.lexsort, (a % 1000, a // 1000), limit=LIMIT))
    places = in_pieces(gpusort.searchsorted, np.sort(a), a, "right", limit=LIMIT)
    assert_same_bits(places, counts.cumsum()[a])


HOG = """
import ctypes, sys
cuda, context, free = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_size_t()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(ctypes.c_size_t())) == 0
size = ctypes.c_size_t(free.value - (512 << 20))
assert cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), size) == 0
print("taken", flush=True)
sys.stdin.read()
"""


def test_another_process_takes_most_of_the_card_between_two_calls(gpu, request):
    if hasattr(request.config, "workerinput"):
        pytest.skip("would starve the tests that run beside it")
    a = keys_like("uniform", 1 << 26)
    expected = np.sort(a)
    assert_same_bits(gpusort.sort(a[: 1 << 20]), np.sort(a[: 1 << 20]))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOG], **pipes) as hog:
        assert hog.stdout.readline() == b"taken\n"
        with gpusort.profile() as recorded:
            assert_same_bits(gpusort.sort(a), expected)
    assert "in pieces" in recorded.calls[0].algorithm
