"""Keys of 8 and 16 bits, in the distributions and shapes that strain the radix sort."""

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ..cards import pretending
from ..conftest import PARTITION
from ..ops.sort.test_order import check_all
from ..support import ON_STANDIN, assert_same_bits, awkward, expected_order, sized, special_values
from .test_counting_sort import DISTRIBUTIONS

SHALLOW_TILE_KEYS = 2048
DEEP_TILE_KEYS = 8192
MAX_SUMMING_BLOCKS = 128


@pytest.fixture
def _radix(gpu):
    _native.tune_sort(**PARTITION)


def check_argsort(a):
    assert_same_bits(gpusort.to_host(gpusort.argsort(gpusort.to_device(a))), expected_order(a))


@pytest.mark.parametrize(("dtype", "min_length"), [("i1", 4097), ("f2", 8193)])
def test_takes_rows_from_its_threshold(gpu, dtype, min_length):
    for length in (min_length - 1, min_length):
        a = awkward(dtype, (2, length))
        for function in (gpusort.sort, gpusort.argsort):
            assert ("radix" in gpusort.explain(function, a).algorithm) == (length == min_length)
        check_all(a)


@pytest.mark.parametrize(
    ("shape", "leanest"),
    [((1, 1 << 20), "counting"), ((300, 1 << 16), "counting"), ((300, 65_535), "merge")],
)
def test_a_tight_limit_takes_a_leaner_sort(gpu, shape, leanest):
    a = gpusort.to_device(np.zeros(shape, "f2"))
    a = a[:, ::-1] if leanest == "merge" else a  # A copy of the keys is the merge sort's spare.
    roomy = gpusort.explain(gpusort.sort, a, out=a)
    gpusort.set_memory_limit(gpusort.memory_info().in_use + roomy.device_bytes - 1)
    tight = gpusort.explain(gpusort.sort, a, out=a)
    assert (roomy.algorithm, tight.algorithm) == ("radix sort", f"{leanest} sort")


@pytest.mark.usefixtures("_radix")
@pytest.mark.parametrize("dtype", ["i1", "f2"])
@pytest.mark.parametrize(("rows", "tile_keys"), [(2, SHALLOW_TILE_KEYS), (9, DEEP_TILE_KEYS)])
def test_lengths_around_a_warp_and_a_tile(dtype, rows, tile_keys):
    with pretending("slice"):  # It has too few blocks to give nine rows shallow tiles.
        for edge in (2, 32, tile_keys // 16, tile_keys):
            for nudge in (-1, 0, 1):
                check_all(awkward(dtype, (rows, edge + nudge), seed=edge), descending=nudge == 0)


@pytest.mark.usefixtures("_radix")
@pytest.mark.parametrize("dtype", ["u1", "u2", "f2"])
def test_keys_that_tie_with_the_padding(dtype):
    check_all(np.repeat(special_values(dtype)[:, None], 601, axis=1))


@pytest.mark.usefixtures("_radix")
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_distributions(distribution):
    keys = DISTRIBUTIONS[distribution](np.random.default_rng(0), sized(3_000_001, 10_001))
    check_all(keys.astype("u2"))


@pytest.mark.usefixtures("_radix")
@pytest.mark.parametrize("shape", [(23, 100), (3, 2 * DEEP_TILE_KEYS + 1), (1, 9 * DEEP_TILE_KEYS)])
def test_blocks_that_take_many_rows_or_many_tiles(shape):
    with pretending("slice"):
        check_all(awkward("f2", shape))


@pytest.mark.usefixtures("_radix")
def test_both_kinds_of_tile_fit_each_card(card):
    check_argsort(awkward("f2", 40))
    if card == "t4" or not ON_STANDIN:  # It has the least shared memory.
        check_argsort(awkward("f2", (4 * gpusort.devices()[0].multiprocessors + 1, 40)))


@pytest.mark.usefixtures("_radix")
@pytest.mark.parametrize("more_keys", sized([0, 1], [1]))
@pytest.mark.parametrize("tile_keys", [SHALLOW_TILE_KEYS, DEEP_TILE_KEYS])
def test_rows_around_as_many_blocks_as_add_up_their_own_counts(tile_keys, more_keys):
    with pretending("hopper"):
        check_argsort(awkward("i1", (sized(2, 1), MAX_SUMMING_BLOCKS * tile_keys + more_keys)))


@pytest.mark.hardware
@pytest.mark.usefixtures("_radix")
@pytest.mark.parametrize("shape", [(1, 20_000_003), (7, 3_000_001), (700, 32_768), (65, 128_256)])
def test_more_tiles_than_the_card_has_blocks(card, shape):
    check_argsort(awkward("i2", shape))
