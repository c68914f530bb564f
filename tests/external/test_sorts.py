"""sort, argsort, sort_by_key and lexsort of rows that are over the limit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpusort

from ..ops.rows.support import (
    RECORD_DTYPES,
    assert_equal,
    assert_partitioned,
    assert_partitions,
    tied,
)
from ..support import DTYPES, assert_same_bits, awkward, expected_order, expected_sort, sized
from .support import DISTRIBUTIONS, LENGTH, in_pieces, keys_like


@pytest.mark.parametrize("dtype", sized(DTYPES, ["?", "f2", "i4", "u8", "c16", "M8[ns]"]))
def test_every_dtype_bit_for_bit(gpu, small_pieces, dtype):
    a = awkward(dtype, 2 * LENGTH if np.dtype(dtype).itemsize < 4 else LENGTH)
    for descending in (False, True):
        order = expected_order(a, descending=descending)
        assert_same_bits(in_pieces(gpusort.sort, a, descending=descending), a[order])
        assert_same_bits(in_pieces(gpusort.argsort, a, descending=descending), order)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_duplicates_and_skew_keep_the_bound(pieces, distribution):
    a = keys_like(distribution, LENGTH)
    assert_same_bits(in_pieces(gpusort.sort, a), np.sort(a))
    assert_same_bits(in_pieces(gpusort.argsort, a), a.argsort(stable=True))


@settings(max_examples=sized(40, 15))
@given(length=st.integers(5_000, 12_000), limit=st.integers(9_000, 30_000), top=st.integers(1, 99))
def test_any_length_under_any_limit(gpu, small_pieces, length, limit, top):
    a = np.random.default_rng(length).integers(top, size=length, dtype=np.int32)
    keys, order = in_pieces(gpusort.sort_by_key, a, np.arange(length, dtype="u2"), limit=limit)
    assert_same_bits(order, a.argsort(stable=True).astype("u2"))
    assert_same_bits(keys, np.sort(a))


LAYOUTS = {
    "strided": lambda a: a.ravel()[::2],
    "reversed": lambda a: a.ravel()[::-1],
    "big-endian": lambda a: a.ravel().astype(">f4"),
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1),
    "broadcast": lambda a: np.broadcast_to(a[0, 0], a.size),
    "one column": lambda a: a.reshape(-1, 1),
    "Fortran": lambda a: a.T,
    "a box": lambda a: a[1:, 5:],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(gpu, small_pieces, layout):
    a = LAYOUTS[layout](awkward("f4", (3, LENGTH // 3)))
    assert_same_bits(in_pieces(gpusort.sort, a, axis=None), expected_sort(a, None))
    assert_same_bits(in_pieces(gpusort.argsort, a, axis=None), expected_order(a, None))


@pytest.mark.parametrize(("shape", "axis"), [((2, 9001), 1), ((9001, 2), 0), ((2, 9001, 2), 1)])
def test_several_long_rows(gpu, small_pieces, shape, axis):
    a = awkward("i4", shape)
    assert_same_bits(in_pieces(gpusort.sort, a, axis, limit=30_000), np.sort(a, axis))
    assert_same_bits(in_pieces(gpusort.argsort, a, axis, limit=30_000), expected_order(a, axis))
    assert_same_bits(
        in_pieces(gpusort.lexsort, (a, a % 3), axis, limit=30_000), np.lexsort((a, a % 3), axis)
    )


def test_out_in_another_layout_and_in_place(gpu, small_pieces):
    a = awkward("f8", LENGTH)
    expected, out = expected_sort(a), np.zeros(2 * LENGTH, ">f8")[::-2]
    assert in_pieces(gpusort.sort, a, out=out) is out
    assert_same_bits(out.astype("f8"), expected)
    assert in_pieces(gpusort.sort, a, out=a) is a
    assert_same_bits(a, expected)


def test_masked_elements_come_last(gpu, small_pieces):
    a = np.ma.masked_less(keys_like("Zipf", LENGTH), 2)
    result = in_pieces(gpusort.sort, a)
    assert_same_bits(result.compressed(), np.sort(a.compressed()))
    assert result.mask[a.count() :].all()


@pytest.mark.parametrize("dtype", RECORD_DTYPES[2:], ids=str)
def test_strings_and_structures(gpu, small_pieces, dtype):
    a = tied(dtype, 6007)
    order = a.dtype.names and a.dtype.names[-1]
    expected = a.argsort(order=order, stable=True)
    assert_same_bits(in_pieces(gpusort.argsort, a, order=order), expected)
    assert_equal(in_pieces(gpusort.sort, a, order=order), a[expected])


@pytest.mark.parametrize("return_keys", [True, False])
def test_values_of_any_shape(pieces, return_keys):
    keys = tied("f4", 5003)
    values = (
        awkward("i2", (3, 5003)).T,
        tied("S5", 5003),
        np.zeros((5003, 0)),
        awkward("f8", (5003, 1)).astype(">f8"),
        awkward("u1", (5003, 2, 700))[:, :, ::2],
    )
    options = {"descending": True, "return_keys": return_keys, "limit": 40_000}
    results = in_pieces(gpusort.sort_by_key, keys, *values, **options)
    order = expected_order(keys, descending=True)
    for result, a in zip(results, ((keys, *values) if return_keys else values), strict=True):
        assert_same_bits(result, a[order])


def test_one_value_may_be_larger_than_the_limit(gpu, small_pieces):
    keys, values = np.array([2, 0, 1]), awkward("u1", (3, 100_000))
    assert_same_bits(in_pieces(gpusort.sort_by_key, keys, values)[1], values[[1, 2, 0]])


def test_several_keys(pieces):
    keys, values = (tied("U2", 6007), tied("f8", 6007)), np.arange(6007)
    order = expected_order(keys[1], descending=True)
    order = order[keys[0][order].argsort(stable=True)]
    options = {"descending": (False, True), "limit": 60_000}
    (first, second), moved = in_pieces(gpusort.sort_by_key, keys, values, **options)
    assert_equal((first, second, moved), (keys[0][order], keys[1][order], order))
    assert_same_bits(in_pieces(gpusort.lexsort, keys, limit=60_000), np.lexsort(keys))


def test_partitions(gpu, small_pieces):
    a = awkward("f4", (2, LENGTH // 2))
    assert_partitioned(in_pieces(gpusort.partition, a, 70, limit=30_000), a, 70)
    assert_partitions(in_pieces(gpusort.argpartition, a, [9, -9], None), a, [9, -9], None)


@pytest.mark.hardware
def test_the_least_that_an_error_names_is_enough(gpu):
    a = keys_like("Zipf", 1 << 22).astype(np.float64)
    gpusort.set_memory_limit("1MiB")
    with pytest.raises(gpusort.DeviceMemoryError, match=r"needs 16\.0 MiB") as caught:
        gpusort.sort(a)
    assert caught.value.required < 2 * a.nbytes
    assert_same_bits(in_pieces(gpusort.sort, a, limit=caught.value.required), np.sort(a))


def test_a_device_array_cannot_go_in_pieces(gpu, small_pieces):
    a = gpusort.to_device(awkward("f8", LENGTH))
    gpusort.set_memory_limit(a.shape[0] * 12)
    for call in (gpusort.sort, gpusort.unique, lambda a: gpusort.partition(a, 3)):
        with pytest.raises(gpusort.DeviceMemoryError):
            call(a)
