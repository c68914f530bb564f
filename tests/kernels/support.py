"""What the tests of the partition sort share: an oracle, and the places that its samples read."""

import numpy as np
import pytest

import gpusort

from ..support import assert_same_bits, assert_same_values

# A block has 384 threads, or as few as 256 on a card with less shared memory.
BLOCK_SIZES = (256, 320, 384)

both_widths = pytest.mark.parametrize("key_bytes", [4, 8])


def block_sizes_of(card):
    """None stands for the card at hand, which may have any."""
    return BLOCK_SIZES if card is None else [{"t4": 256, "a100": 320}.get(card, 384)]


def random_bits(rng, dtype, size):
    return np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype).copy()


def hashed_index(words, count):
    """The function of that name in kernels/sort/partition/sample.cuh, for 32-bit words."""
    mixed = words.astype("u4") * np.uint32(0x9E3779B9)
    return ((mixed ^ mixed >> 15) * np.uint32(0x2C1B3C6D)).astype("u8") * count >> 32


def sampled_positions(length, strata, row=0):
    """Where sample_index, in kernels/sort/partition/sample.cuh, looks in a row."""
    size = length // strata
    numbers = np.arange(strata, dtype="u8")
    return (numbers * size + hashed_index((row + 1) * length + numbers, size)).astype(np.intp)


def resident(function, a, **options):
    assert gpusort.explain(function, a, **options).algorithm.startswith("partition sort")
    return gpusort.to_host(function(a, **options))


def check_sort(a):
    assert_same_values(resident(gpusort.sort, gpusort.to_device(a)), np.sort(a))


def assert_stable_order(a, order, expected):
    """Ascending only. A stable order is the one whose ties have rising indices."""
    assert order.min() >= 0
    assert_same_values(np.take_along_axis(a, order, -1), expected)
    differs = (expected[..., 1:] != expected[..., :-1]) & (expected[..., :-1] == expected[..., :-1])
    assert (differs | (order[..., 1:] > order[..., :-1])).all()


def check_argsort(a):
    assert_stable_order(a, resident(gpusort.argsort, gpusort.to_device(a)), np.sort(a))


def check_in_linear_time(a):
    on_gpu, expected = gpusort.to_device(a), np.sort(a)
    assert_same_values(resident(gpusort.sort, on_gpu), expected)
    order = resident(gpusort.argsort, on_gpu)
    assert_stable_order(a, order, expected)
    if a.dtype.kind == "f":  # The stable sort of other keys is their plain sort.
        stable = resident(gpusort.sort, on_gpu, stable=True)
        assert_same_bits(stable, np.take_along_axis(a, order, -1))
    assert_same_bits(gpusort.to_host(on_gpu), a)
