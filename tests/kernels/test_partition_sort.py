"""The partition sort, on keys that take it down each of its branches."""

import numpy as np
import pytest

import gpusort
from gpusort import _native
from gpusort.bench._distributions import FLOATS, INTEGERS, ORDERED, dtype_for, generate

from ..cards import pretending
from ..conftest import PARTITION, PATHS
from ..support import (
    assert_same_bits,
    assert_same_values,
    awkward,
    expected_order,
    expected_sort,
    sized,
)
from .support import (
    block_sizes_of,
    both_widths,
    check_in_linear_time,
    random_bits,
    resident,
    sampled_positions,
)

WORDS_PER_THREAD = (28, 18, 9)
ONE_ROUND = sized(200_003, 24_007)
TWO_ROUNDS = 3_400_007


@pytest.fixture
def card(card):
    _native.tune_sort(**PARTITION)
    return card


@pytest.fixture(params=["t4", sized(None, "slice")])
def two_cards(request, gpu):
    """One card with bulk copies and one without, for what depends on no more than that."""
    _native.tune_sort(**PARTITION)
    with pretending(request.param):
        yield


@both_widths
@pytest.mark.parametrize("name", [*FLOATS, *INTEGERS, *ORDERED])
def test_the_benchmarks_distributions(card, name, key_bytes):
    for length in sized((ONE_ROUND, TWO_ROUNDS), (ONE_ROUND,)):
        check_in_linear_time(generate(name, dtype_for(name, key_bytes), length))


def test_a_row_that_takes_two_rounds_by_its_length_alone(gpu):
    _native.tune_sort(**PARTITION)
    a = np.random.default_rng(0).permutation(900_001)
    with pretending("t4"):  # Its blocks are the smallest.
        assert_same_bits(a[resident(gpusort.argsort, gpusort.to_device(a))], np.arange(a.size))


UNKIND = {
    "every magnitude": lambda rng, bits: bits >> np.roll(bits, 1) % (8 * bits.itemsize),
    "few bits set": lambda rng, bits: bits & np.roll(bits, 1) & np.roll(bits, 2),
    "two values": lambda rng, bits: bits[:2][bits & 1],
    "a crowd among others": lambda rng, bits: np.where(bits % 5 > 0, bits[0], bits),
    "values that each fill a leaf": lambda rng, bits: rng.choice(bits[:40], bits.size),
    "dense little clusters": lambda rng, bits: rng.choice(bits[:900] // 2, bits.size) + bits % 50,
    "clusters among outliers": lambda rng, bits: (
        rng.choice(bits[:3] // 2, bits.size)
        + bits % 12 * 2000
        + (bits % 5 == 0) * (bits >> 8 + bits % 23)
    ),
    "at the bottom": lambda rng, bits: bits % 20,
    "at the top": lambda rng, bits: ~(bits % 20),
    "at both ends": lambda rng, bits: np.where(bits & 64, bits % 20, ~(bits % 20)),
    "sawtooth": lambda rng, bits: np.arange(bits.size) % 1024 * 4099,
    "sorted but for the last": lambda rng, bits: np.roll(np.sort(bits), -1),
    "reversed with ties": lambda rng, bits: np.sort(bits % 5000)[::-1],
}


@both_widths
@pytest.mark.parametrize("name", UNKIND)
def test_unkind_keys(card, name, key_bytes):
    rng, dtype = np.random.default_rng(0), np.dtype(f"u{key_bytes}")
    bits = random_bits(rng, dtype, sized(500_009, 36_011))
    a = UNKIND[name](rng, bits).astype(dtype)
    check_in_linear_time(a)
    rows, length = sized((7, 60_001), (2, 11_003))
    check_in_linear_time(a[: rows * length].reshape(rows, length))


@both_widths
@pytest.mark.parametrize("lie", ["constant", "narrow", "rising", "falling", "far below", "wide"])
def test_keys_that_mislead_the_sample(card, lie, key_bytes):
    rng, dtype = np.random.default_rng(0), np.dtype(f"i{key_bytes}")
    a = random_bits(rng, dtype, ONE_ROUND) >> (8 * key_bytes - 12 if lie == "wide" else 2)
    for threads in block_sizes_of(card):
        counts = range(threads, 17 * threads, threads)  # The table's sample is among these.
        seen = np.unique(np.concatenate([sampled_positions(a.size, count) for count in counts]))
        a[seen] = {
            "constant": 7,
            "narrow": seen % 100,
            "rising": seen * 1000,
            "falling": seen * -1000,
            "far below": np.iinfo(dtype).min + seen * 7919 % 1_000_000,
            "wide": random_bits(rng, dtype, seen.size),
        }[lie]
        check_in_linear_time(a)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", ["i4", "u4", "f4", "i8", "u8", "f8", "M8[ns]"])
def test_special_values(two_cards, dtype, descending):
    for shape in [(30_011,), (3, 12_007)]:
        a = awkward(dtype, shape)
        on_gpu, order = gpusort.to_device(a), expected_order(a, descending=descending)
        expected = np.take_along_axis(a, order, -1)
        assert_same_values(resident(gpusort.sort, on_gpu, descending=descending), expected)
        if a.dtype.kind in "fM":
            stable = resident(gpusort.sort, on_gpu, descending=descending, stable=True)
            assert_same_bits(stable, expected)
        assert_same_bits(resident(gpusort.argsort, on_gpu, descending=descending), order)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", ["i4", "f4", "f8"])
def test_keys_come_from_the_sort_with_their_own_bits(two_cards, dtype, descending):
    shuffled = awkward(dtype, 25_000)
    for keys in (shuffled, expected_sort(shuffled, descending=descending)):
        values, order = np.arange(keys.size), expected_order(keys, descending=descending)
        for place in (np.asarray, gpusort.to_device, lambda a: gpusort.to_device(a[::-1])[::-1]):
            results = gpusort.sort_by_key(place(keys), place(values), descending=descending)
            for result, expected in zip(results, (keys[order], order), strict=True):
                assert_same_bits(gpusort.to_host(result), expected)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_lengths_around_a_tile(card, dtype):
    tiles = {threads * words for threads in block_sizes_of(card) for words in WORDS_PER_THREAD}
    warps = {32 * words for words in WORDS_PER_THREAD}
    for length in {1, 2, *warps, *tiles, *(2 * tile for tile in sized(tiles, []))}:
        for nudge in (-1, 0, 1) if length > 2 else (0,):
            a = awkward(dtype, (1 + length % sized(3, 1), length + nudge), seed=length)
            assert_same_bits(resident(gpusort.argsort, gpusort.to_device(a)), expected_order(a))
            assert_same_values(resident(gpusort.sort, gpusort.to_device(a)), np.sort(a))


@pytest.mark.parametrize(
    "shape", sized([(700, 4097), (300, 11_000), (2, 1_500_001)], [(45, 900), (9, 11_000)])
)
def test_more_rows_than_blocks_and_fewer(card, shape):
    check_in_linear_time(np.random.default_rng(0).standard_normal(shape, "f4"))


@pytest.mark.parametrize("name", ["uniform", "zipf"])
@both_widths
def test_any_alignment_and_nothing_written_beside(card, key_bytes, name):
    a = generate(name, f"i{key_bytes}", 24_000)
    for offset in range(1, 8):
        room = gpusort.to_device(np.zeros(a.size + 16, a.dtype))
        keys = gpusort.to_device(a)[8 - offset :]
        gpusort.sort(keys, out=room[offset : offset + len(keys)])
        padding = (offset, room.shape[0] - offset - len(keys))
        assert_same_bits(gpusort.to_host(room), np.pad(np.sort(a[8 - offset :]), padding))


@pytest.mark.parametrize("length", [24_000, 24_001])
def test_a_stable_row_from_the_host_borrows_room_from_its_other_half(gpu, length):
    _native.tune_sort(**PATHS["split-partition"])
    a = awkward("f4", length)
    assert gpusort.explain(gpusort.sort, a, stable=True).algorithm == "partition sort"
    assert_same_bits(gpusort.sort(a, stable=True), expected_sort(a))


@pytest.mark.parametrize("place", [np.asarray, gpusort.to_device])
@pytest.mark.parametrize("function", [gpusort.argsort, gpusort.sort_by_key])
def test_a_tight_limit_takes_the_merge_sort_before_it_refuses(gpu, function, place):
    keys = awkward("i8", 300_000)
    a = place(keys)
    roomy = gpusort.explain(function, a)
    gpusort.set_memory_limit(gpusort.memory_info().in_use + roomy.device_bytes - 1)
    tight = gpusort.explain(function, a)
    assert (roomy.algorithm, tight.algorithm) == ("partition sort", "merge sort")
    result = function(a)
    in_order = keys[np.asarray(result)] if function is gpusort.argsort else np.asarray(result[0])
    assert_same_bits(in_order, np.sort(keys))


def test_uploaded_keys_serve_as_the_spare(gpu):
    a = awkward("f4", 40_000)
    out = gpusort.to_device(np.zeros_like(a))[::-1]
    assert gpusort.explain(gpusort.sort, a, out=out).device_bytes < 3 * a.nbytes
    assert_same_values(gpusort.to_host(gpusort.sort(a, out=out)), np.sort(a))


@pytest.mark.parametrize("place", [np.asarray, gpusort.to_device])
def test_a_stable_sort_of_copied_keys_takes_a_spare_if_there_is_room(gpu, place):
    keys = awkward("f8", 400_000)
    a = place(keys)[::2]
    for algorithm in ("partition sort", "merge sort"):
        plan = gpusort.explain(gpusort.sort, a, stable=True)
        assert plan.algorithm == algorithm
        assert_same_bits(gpusort.to_host(gpusort.sort(a, stable=True)), expected_sort(keys[::2]))
        gpusort.set_memory_limit(gpusort.memory_info().in_use + plan.device_bytes - 1)
