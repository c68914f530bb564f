"""One long row's way back: merged in slices, and packed to cross the link."""

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ...support import DTYPES, assert_same_bits, awkward, expected_sort

GROUP_BYTES = 1024
DELTA_BLOCK_BYTES = 15 * GROUP_BYTES
GRAIN_BYTES = 8 * DELTA_BLOCK_BYTES
MERGE_TILE_KEYS = 2304
NEVER = 1 << 62


@pytest.fixture(params=["whole", "split"])
def _packed(request, gpu):
    _native.tune_sort(pack_min_bytes=0, split_min_bytes=0 if request.param == "split" else NEVER)


pytestmark = pytest.mark.usefixtures("_packed")


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_special_values_keep_their_bits(dtype, descending):
    a = awkward(dtype, 20_011)
    result = gpusort.sort(a, stable=True, descending=descending)
    assert_same_bits(result, expected_sort(a, descending=descending))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
def test_one_step_on_either_side_of_every_width(dtype, descending):
    rng, key_bytes = np.random.default_rng(0), np.dtype(dtype).itemsize
    top = 256**key_bytes - 1
    for step in [256**width - less for width in range(key_bytes) for less in (1, 0)] + [top]:
        low = (top - step) // 3
        counts = rng.integers(1, DELTA_BLOCK_BYTES // key_bytes, 2)
        a = rng.permutation(np.repeat(np.array([low, low + step], dtype), counts))
        result = gpusort.sort(a, descending=descending)
        assert_same_bits(result, np.sort(a)[:: -1 if descending else 1])


@pytest.mark.parametrize("dtype", ["u2", "u4", "i8"])
def test_steps_that_grow_through_every_width(dtype):
    rng, bits = np.random.default_rng(0), 8 * np.dtype(dtype).itemsize
    a = awkward(dtype, 30_000) >> rng.integers(bits, size=30_000).astype(dtype)
    assert_same_bits(gpusort.sort(a), np.sort(a))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_lengths_around_every_boundary_write_nothing_beyond(dtype):
    key_bytes = np.dtype(dtype).itemsize
    edges = [size // key_bytes for size in (GROUP_BYTES, DELTA_BLOCK_BYTES, GRAIN_BYTES)]
    for edge in [2, *edges, MERGE_TILE_KEYS, 4 * MERGE_TILE_KEYS]:
        for length in (edge - 1, edge, edge + 1):
            a, room = awkward(dtype, length), np.full(length + 64, 7, dtype)
            gpusort.sort(a, out=room[:length])
            assert_same_bits(room, np.concatenate([np.sort(a), np.full(64, 7, dtype)]))


@pytest.mark.parametrize("order", [1, -1], ids=["tail-last", "tail-first"])
def test_a_tail_that_lies_wholly_to_one_side(order):
    expected = np.arange(160_001, dtype="i4") * 300
    assert_same_bits(gpusort.sort(expected[::order]), expected)


LAYOUTS = {
    "contiguous": lambda n: np.zeros(n, "i4"),
    "off-by-a-vector": lambda n: np.zeros(n + 4, "i4")[4:],
    "off-by-a-key": lambda n: np.zeros(n + 1, "i4")[1:],
    "off-by-a-byte": lambda n: np.zeros(4 * n + 1, "u1")[1:].view("i4"),
    "strided": lambda n: np.zeros(2 * n, "i4")[::2],
    "reversed": lambda n: np.zeros(n, "i4")[::-1],
    "swapped": lambda n: np.zeros(n, ">i4"),
    "one-row": lambda n: np.zeros((1, n), "i4"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_in_place_in_any_layout(layout):
    a = LAYOUTS[layout](40_001)
    a[...] = awkward("i4", a.shape)
    expected = np.sort(a)
    assert gpusort.sort(a, out=a) is a
    assert_same_bits(a, expected)


def test_flattened():
    a = awkward("i8", (70, 300)).T
    assert_same_bits(gpusort.sort(a, axis=None), np.sort(a, axis=None))


@pytest.mark.hardware
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_a_row_that_wraps_the_ring(dtype):
    rng = np.random.default_rng(0)
    values = (rng.standard_normal(100_003) * 40).clip(-120, 120)
    values = np.unique((abs(values) if dtype == "u1" else values).astype(dtype))
    repeats = (80 << 20) // values.nbytes
    a = np.tile(rng.permutation(values), repeats)
    assert np.array_equal(gpusort.sort(a), np.repeat(values, repeats))
