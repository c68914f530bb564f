"""The partition sort's methods for long rows: dictionaries, frequent values, the byte model and
estimated sizes.

Their thresholds, in kernels/sort/partition/shape.cuh, grow with the grid. The card "slice" has four
blocks, and so reaches most of them with short rows.
"""

import numpy as np
import pytest

import gpusort
from gpusort import _native
from gpusort.bench._distributions import SCATTERED, generate

from ..cards import pretending
from ..conftest import PARTITION, PATHS
from ..support import assert_same_bits, assert_same_values, sized, special_values
from .support import (
    BLOCK_SIZES,
    assert_stable_order,
    both_widths,
    check_argsort,
    check_in_linear_time,
    check_sort,
    hashed_index,
    random_bits,
    resident,
    sampled_positions,
)

MIN_DICTIONARY_KEYS = 1 << 17
# For each card, a length at which a lone row may have frequent values, or a model of 4-byte words.
LENGTHS = {"slice": 140_009} | sized({None: 8_700_007}, {})


@pytest.fixture(params=LENGTHS)
def length(request, gpu):
    with pretending(request.param):
        yield LENGTHS[request.param]


@both_widths
@pytest.mark.parametrize("name", SCATTERED)
def test_the_benchmarks_scattered_distributions(length, name, key_bytes):
    a = generate(name, f"i{key_bytes}", length)
    check_sort(a)
    check_argsort(a[: length // 5])  # Wider words get a model from an eighth of the length.


def census_positions(length, threads, row=0):
    per_thread = min(length // MIN_DICTIONARY_KEYS + 1, 16)
    return sampled_positions(length, threads * per_thread, row)


def unseen_positions(length, row=0):
    """The positions that have no say in whether a row gets a dictionary or frequent values."""
    is_unseen = np.ones(length, bool)
    for threads in BLOCK_SIZES:
        is_unseen[sampled_positions(length, threads, row)] = False
        is_unseen[census_positions(length, threads, row)] = False
    return np.flatnonzero(is_unseen)


def few_values(rng, dtype, shape):
    """The special values include those whose word is zero, in either direction."""
    return rng.choice(np.append(special_values(dtype), random_bits(rng, dtype, 30)), shape)


def check_both_directions(a):
    on_gpu, expected = gpusort.to_device(a), np.sort(a)
    assert_same_values(resident(gpusort.sort, on_gpu), expected)
    is_nan = a != a
    numbers = a.size - np.count_nonzero(is_nan)
    expected[:numbers] = expected[:numbers][::-1]
    expected[numbers:] = a[is_nan]
    if a.dtype.kind == "f":
        expected[expected == 0] = a[a == 0]
    assert_same_bits(resident(gpusort.sort, on_gpu, descending=True, stable=True), expected)


@pytest.mark.parametrize("dtype", ["i4", "u8", "f4", "f8"])
def test_a_dictionary_takes_in_values_that_the_sample_missed(length, dtype):
    rng = np.random.default_rng(0)
    a = few_values(rng, dtype, length)
    a[rng.choice(unseen_positions(length), 150)] = random_bits(rng, dtype, 150)
    check_both_directions(a)


@both_widths
@pytest.mark.parametrize("table", ["a block's", "the segment's"])
def test_a_dictionary_overflows(length, table, key_bytes):
    rng = np.random.default_rng(0)
    a, unseen = few_values(rng, f"i{key_bytes}", length), unseen_positions(length)
    # Half as many again as a table holds, either side by side or shared among the blocks.
    count = min(length // 170, 10_000)
    rare = unseen[:count] if table == "a block's" else rng.choice(unseen, count)
    a[rare] = random_bits(rng, a.dtype, count)
    check_sort(a)


@pytest.mark.parametrize(("name", "dtype"), [("t4", "i4"), (sized(None, "slice"), "i8")])
def test_one_rows_dictionary_overflows_while_other_rows_go_on(gpu, name, dtype):
    rng, length = np.random.default_rng(0), MIN_DICTIONARY_KEYS + 3
    a = few_values(rng, dtype, (3, length))
    a[1, unseen_positions(length, row=1)[-5000:]] = random_bits(rng, dtype, 5000)
    a[2] = random_bits(rng, dtype, length)
    with pretending(name):
        check_sort(a)
        assert_same_bits(gpusort.sort(a), np.sort(a))  # The uploaded keys serve as the spare.


def test_the_outliers_of_an_exact_histogram_get_a_dictionary(gpu):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 100, 1_600_000, "u4")
    a[::12] = rng.choice(random_bits(rng, "u4", 50), a[::12].size)
    with pretending(sized(None, "slice")):
        check_sort(a)


def with_frequent_values(rng, dtype, length):
    """Values that the sample sees once each make it expect too many for a dictionary."""
    a = rng.choice(random_bits(rng, dtype, 8) >> 2, length)
    for threads in BLOCK_SIZES[1:]:
        a[rng.choice(census_positions(length, threads), 30)] = random_bits(rng, dtype, 30) >> 2
    return a


OUTLIERS = {
    "a leaf": lambda rng, dtype, length: random_bits(rng, dtype, 1000),
    "uniform": lambda rng, dtype, length: random_bits(rng, dtype, length // 7),
    "skewed": lambda rng, dtype, length: generate("lognormal", dtype, length // 7),
    "digits": lambda rng, dtype, length: generate("digits", dtype, length // 7),
    "below all": lambda rng, dtype, length: np.iinfo(dtype).min + rng.integers(0, 99, length // 7),
    "above all": lambda rng, dtype, length: np.iinfo(dtype).max - rng.integers(0, 99, length // 7),
}


@both_widths
@pytest.mark.parametrize("name", OUTLIERS)
def test_frequent_values_are_merged_with_their_outliers(length, name, key_bytes):
    rng, dtype = np.random.default_rng(0), f"i{key_bytes}"
    a, outliers = with_frequent_values(rng, dtype, length), OUTLIERS[name](rng, dtype, length)
    a[rng.choice(unseen_positions(length), outliers.size)] = outliers
    check_sort(a)


@both_widths
def test_frequent_values_with_no_outliers(length, key_bytes):
    rng, dtype = np.random.default_rng(0), f"i{key_bytes}"
    a = rng.choice(random_bits(rng, dtype, 8), length)
    a[census_positions(length, BLOCK_SIZES[-1])[:30]] = random_bits(rng, dtype, 30)
    check_sort(a)


@both_widths
def test_frequent_values_in_smaller_blocks(gpu, key_bytes):
    rng, dtype, size = np.random.default_rng(0), f"i{key_bytes}", 1_320_001
    a = rng.choice(random_bits(rng, dtype, 500), size)
    a[::11] = random_bits(rng, dtype, a[::11].size)
    with pretending("t4"):
        check_sort(a)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_zeros_and_nans_among_frequent_values_and_outliers(length, dtype):
    rng = np.random.default_rng(0)
    a = rng.choice(special_values(dtype)[::2], length)
    a[::7] = random_bits(rng, dtype, a[::7].size)
    a[rng.choice(unseen_positions(length), 500)] = rng.choice(special_values(dtype), 500)
    check_both_directions(a)


@pytest.mark.parametrize("share", [0, 0.15], ids=["a dictionary", "frequent values"])
def test_counted_values_with_a_misaligned_result_or_no_spare(length, share):
    rng = np.random.default_rng(0)
    a = few_values(rng, "i4", length)
    a[: int(share * length)] = random_bits(rng, "i4", int(share * length))
    expected, room = np.sort(a), gpusort.to_device(np.zeros(length + 8, "i4"))
    gpusort.sort(gpusort.to_device(a), out=room[3:-5])
    assert_same_bits(gpusort.to_host(room), np.pad(expected, (3, 5)))
    assert_same_bits(gpusort.sort(a), expected)


def digits(length):
    return generate("digits", "i8", length)


MODELLED = {
    "long rows": lambda length: digits(length).reshape(2, -1),
    "rows of a few leaves": lambda length: digits(length).reshape(-1, 10_000),
    # Every byte is the same digit, but for the last two.
    "dependent bytes": lambda length: (
        (digits(length) >> 56) * 0x0101010101010000 + digits(length) % 65536
    ),
    "a heavy hitter": lambda length: np.where(np.arange(length) % 9, digits(length), digits(1)),
    "a leaf of one value": lambda length: np.where(
        np.arange(length) % (length // 6000), digits(length), 0x7A7A7A7A7A7A7A7A
    ),
    "floats": lambda length: digits(length).view("f8") * np.resize([1, -1], length),
}


@pytest.mark.parametrize("name", MODELLED)
def test_the_byte_model(length, name):
    check_in_linear_time(MODELLED[name]((length // 140_000 + 2) * 20_000))


def test_the_byte_model_without_bulk_copies(gpu):
    with pretending("t4"):
        check_in_linear_time(digits(170_000))


@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_an_argsort_spreads_ties_by_their_indices(gpu, dtype):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 1 << 30, 300)
    values[:20] = values[20:40] + 1  # Some bins then hold two keys, which the merge must part.
    _native.tune_sort(**PARTITION)
    check_argsort(rng.choice(values, 30_000).astype(dtype))


def estimated_positions(length):
    """Where estimate_buckets, in kernels/sort/partition/estimate.cuh, looks: at 32 keys of 512."""
    strata = np.arange(length // 512, dtype="u8")
    firsts = (512 * strata + 32 * hashed_index(strata, 16)).astype(np.intp)
    return (firsts[:, None] + np.arange(32)).ravel()


def keys_to_estimate(kind, dtype, length):
    rng = np.random.default_rng(0)
    if kind == "modelled":
        return generate("small-bytes", dtype, length)
    if kind == "nearly sorted":  # A fragment is then most of a tile, and so is a late body.
        return generate("timestamps", dtype, length)
    a = random_bits(rng, dtype, length)
    if kind == "misjudged":  # The buckets of negative keys then seem to be empty.
        a[estimated_positions(length)] &= np.iinfo(dtype).max
    return a


# An estimate needs six tiles for each block, and three for each of about 128 to 160 buckets. An
# argsort's words make the shortest tiles. Even uniform keys have late bodies and evictions.
ESTIMATES = [
    ("t4", 1_100_003, "i8", check_argsort, "nearly sorted"),
    ("t4", 1_100_003, "i8", check_argsort, "misjudged"),
    ("t4", 1_400_003, "i8", check_argsort, "modelled"),
    (None, sized(6_000_003, 1_730_003), "i8", check_argsort, "uniform"),
    (None, sized(6_000_003, 1_730_003), "i8", check_argsort, "misjudged"),
    ("t4", 3_400_003, "i4", check_sort, "uniform"),
]
ESTIMATES_ON_GPU = [
    (name, length, dtype, check, kind)
    for name, length, dtype, check in [
        (None, 17_200_003, "i4", check_sort),
        (None, 11_000_003, "i8", check_sort),
    ]
    for kind in ("uniform", "nearly sorted", "misjudged")
]


@pytest.mark.parametrize(
    ("name", "size", "dtype", "check", "kind"), ESTIMATES + sized(ESTIMATES_ON_GPU, [])
)
def test_a_first_split_by_estimated_sizes(gpu, name, size, dtype, check, kind):
    with pretending(name):
        check(keys_to_estimate(kind, dtype, size))


def test_a_row_is_counted_if_an_estimate_would_overwrite_its_keys_or_be_misaligned(gpu):
    a = random_bits(np.random.default_rng(0), "i8", 2_200_003)
    expected, room = np.sort(a), gpusort.to_device(np.zeros(a.size + 4, "i8"))
    with pretending("t4"):
        assert_same_bits(gpusort.sort(a), expected)  # The uploaded keys serve as the spare.
        gpusort.sort(gpusort.to_device(a), out=room[1:-3])
    assert_same_bits(gpusort.to_host(room), np.pad(expected, (1, 3)))


@both_widths
def test_values_are_carried_through_an_estimated_split(gpu, key_bytes):
    _native.tune_sort(**PATHS["partition"])
    keys = generate("normal", f"f{key_bytes}", sized(6_000_003, 1_300_003))
    with pretending(sized(None, "t4")):
        on_gpu = gpusort.to_device(keys), gpusort.to_device(np.arange(keys.size))
        assert gpusort.explain(gpusort.sort_by_key, *on_gpu).algorithm == "partition sort of pairs"
        sorted_keys, order = map(gpusort.to_host, gpusort.sort_by_key(*on_gpu))
    assert_stable_order(keys, order, np.sort(keys))
    assert_same_bits(sorted_keys, keys[order])
