"""sort_by_key, where the partition sort carries one array of values in its words."""

import numpy as np
import pytest

import gpusort
from gpusort import _native
from gpusort.bench._distributions import generate

from ..cards import pretending
from ..conftest import PATHS
from ..support import assert_same_bits, awkward, expected_order, sized
from .support import both_widths, random_bits

CARRIED, GATHERED = "partition sort of pairs", "partition sort"
LENGTH = sized(200_003, 17_003)

# The widest values that a word holds beside each key, and those that are staged instead.
widest_pairs = pytest.mark.parametrize(("key_bytes", "value"), [(4, "u8"), (8, "u4"), (8, "u8")])


@pytest.fixture(autouse=True)
def _carrying(gpu):
    _native.tune_sort(**PATHS["partition"])
    with pretending(sized(None, "slice")):
        yield


def values_of(dtype, *shape):
    return random_bits(np.random.default_rng(1), dtype, int(np.prod(shape))).reshape(shape)


def check(algorithm, *arrays, **options):
    """The first array is the keys. Those that are NumPy's go to the device."""
    placed = [gpusort.to_device(a) if isinstance(a, np.ndarray) else a for a in arrays]
    check_where_they_are(algorithm, *placed, **options)


def check_where_they_are(algorithm, *arrays, descending=False, return_keys=True):
    options = {"descending": descending, "return_keys": return_keys}
    on_host = [gpusort.to_host(a) for a in arrays]
    order = expected_order(on_host[0], descending=descending)
    assert gpusort.explain(gpusort.sort_by_key, *arrays, **options).algorithm == algorithm
    results = gpusort.sort_by_key(*arrays, **options)
    for result, a in zip(results, on_host[0 if return_keys else 1 :], strict=True):
        assert_same_bits(gpusort.to_host(result), a[order])


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("value_bytes", [1, 2, 4, 8])
@both_widths
def test_every_width_with_ties_and_nans(key_bytes, value_bytes, descending):
    keys, values = awkward(f"f{key_bytes}", LENGTH), values_of(f"u{value_bytes}", LENGTH)
    check(CARRIED, keys, values, descending=descending)


@widest_pairs
@pytest.mark.parametrize("name", ["t4", "a100"])
def test_smaller_blocks(name, key_bytes, value):
    with pretending(name):
        check(CARRIED, awkward(f"i{key_bytes}", LENGTH), values_of(value, LENGTH))


# Narrow and constant keys get buckets so fine that the count must read the values too.
@widest_pairs
@pytest.mark.parametrize(
    "name", ["sorted", "reversed", "constant", "narrow", "few-distinct", "zipf", "digits"]
)
def test_distributions(name, key_bytes, value):
    keys = generate(name, f"i{key_bytes}", LENGTH)
    check(CARRIED, keys, values_of(value, LENGTH))


@widest_pairs
def test_keys_that_are_in_order_but_for_the_last(key_bytes, value):
    check(CARRIED, np.roll(np.arange(LENGTH, dtype=f"i{key_bytes}"), -1), values_of(value, LENGTH))


@widest_pairs
@pytest.mark.parametrize("size", [1, 2, 289, 3456, 3457])
def test_rows_of_about_one_leaf(size, key_bytes, value):
    check(CARRIED, awkward(f"f{key_bytes}", size), values_of(value, size))


@widest_pairs
def test_keys_that_are_equal_but_for_the_first(key_bytes, value):
    """The first round's buckets then divide the indices."""
    keys = np.zeros(LENGTH, f"i{key_bytes}")
    keys[0] = 1
    check(CARRIED, keys, values_of(value, LENGTH))


@pytest.mark.parametrize("return_keys", [False, True])
@pytest.mark.parametrize("dtypes", [["u4"], ["u2", "u8"], ["c16", "u1", "S3"]], ids=str)
def test_one_array_is_carried_and_the_others_are_gathered(dtypes, return_keys):
    values = [values_of(dtype, LENGTH) for dtype in dtypes]
    check(CARRIED, awkward("f4", LENGTH), *values, return_keys=return_keys)


@pytest.mark.parametrize(
    ("dtype", "record", "algorithm"),
    [
        ("u4", (2,), CARRIED),
        ("u1", (2, 2), CARRIED),
        ("u1", (3,), GATHERED),
        ("u4", (4,), GATHERED),
    ],
)
def test_records_are_carried_if_they_are_as_wide_as_an_integer(dtype, record, algorithm):
    check(algorithm, awkward("i4", LENGTH), values_of(dtype, LENGTH, *record))


def test_misaligned_and_strided_values_are_gathered():
    keys, room = awkward("i4", LENGTH), gpusort.to_device(values_of("u4", 2 * LENGTH + 1))
    check(CARRIED, keys, room[:-1].reshape(LENGTH, 2))
    check(GATHERED, keys, room[1:].reshape(LENGTH, 2))
    check(CARRIED, keys, room[1 : LENGTH + 1])
    check(GATHERED, keys, room[1::2])
    check(CARRIED, keys, room[1::2], room[:LENGTH])


@pytest.mark.parametrize("return_keys", [False, True])
def test_keys_that_are_strided_or_on_the_host(return_keys):
    keys, values = awkward("f4", LENGTH), values_of("u4", LENGTH)
    on_gpu = gpusort.to_device(values)
    check(CARRIED, gpusort.to_device(keys)[::-1], on_gpu, return_keys=return_keys)
    check_where_they_are(CARRIED, keys, values, on_gpu, return_keys=return_keys)
    check_where_they_are(GATHERED, gpusort.to_device(keys), values, return_keys=return_keys)


def test_values_under_the_threshold_are_gathered():
    keys, values = awkward("i4", LENGTH), values_of("u4", LENGTH)
    for min_bytes, algorithm in [(values.nbytes, CARRIED), (values.nbytes + 1, GATHERED)]:
        _native.tune_sort(carry_min_bytes=min_bytes)
        check(algorithm, keys, values)


def test_a_tight_limit_falls_back_to_the_gather():
    arrays = [gpusort.to_device(a) for a in (awkward("i4", 200_000), values_of("u4", 200_000))]
    roomy = gpusort.explain(gpusort.sort_by_key, *arrays)
    assert roomy.algorithm == CARRIED
    gpusort.set_memory_limit(gpusort.memory_info().in_use + roomy.device_bytes - 1)
    check(GATHERED, *arrays)
