"""lexsort, sort_by_key with several keys, and the sorts of strings and structured arrays."""

from collections import deque

import numpy as np
import pandas as pd
import pytest

import gpusort
from gpusort import argsort, lexsort, sort, sort_by_key, to_device, to_host

from ...support import DTYPES, awkward, expected_order
from ..spectra.support import LAYOUTS
from .support import RECORD_DTYPES, assert_equal, tied


@pytest.mark.parametrize("first", range(0, len(DTYPES), 2))
def test_lexsort_of_mixed_dtypes(call, first):
    dtypes = [*DTYPES, "S3", "U2"][first : first + 4]
    keys = tuple(tied(dtype, 700, seed) for seed, dtype in enumerate(dtypes))
    for count in (1, 2, 4):
        assert_equal(call(lexsort, keys[:count]), np.lexsort(keys[:count]))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_lexsort_along_an_axis(call, axis):
    stack = tied("i8", (3, 5, 33, 4))
    assert_equal(call(lexsort, stack, axis), np.lexsort(stack, axis))
    keys = (stack[0], np.asfortranarray(stack[1], "f4"), stack[2, ::-1].astype(">u2"))
    assert_equal(call(lexsort, keys, axis), np.lexsort(keys, axis))


@pytest.mark.parametrize("bits", [0, 1, 31, 32, 33, 63, 64, 65, 128, 129, 300])
def test_keys_that_take_so_many_bits(call, bits):
    """Each key but the least significant is nearly constant, so that ties last to the last bit."""
    rng = np.random.default_rng(bits)
    widths = [bits % 50, *[50] * (bits // 50)]
    keys = [np.where(rng.random(300) < 0.97, 0, (1 << width) - 2) - 7 for width in widths]
    keys[0] = rng.integers(1 << widths[0], size=300) * 8
    for key in keys[1:]:
        key[0] = -6
    assert_equal(call(lexsort, tuple(keys)), np.lexsort(keys))


@pytest.mark.parametrize("dtype", RECORD_DTYPES, ids=str)
def test_sorts_of_records(call, dtype):
    for shape, axis in [(500, 0), ((7, 40), 0), ((7, 40), 1), ((7, 40), None)]:
        a = tied(dtype, shape)
        order = np.argsort(a, axis, stable=True)
        assert_equal(call(argsort, a, axis), order)
        assert_equal(call(sort, a, axis, stable=True), np.take_along_axis(a, order, axis))


@pytest.mark.parametrize("dtype", ["S5", "U3"])
def test_descending_strings(call, dtype):
    a = tied(dtype, (3, 200))
    order = expected_order(a, descending=True)
    assert_equal(call(argsort, a, descending=True), order)
    assert_equal(call(sort, a, descending=True), np.take_along_axis(a, order, -1))


@pytest.mark.parametrize("order", ["c", ["b"], ("c", "a"), []])
def test_the_order_of_fields(call, order):
    a = tied(RECORD_DTYPES[6], 400)
    assert_equal(call(argsort, a, order=order), np.argsort(a, order=order, stable=True))
    with pytest.raises(TypeError, match="descending"):
        call(sort, a, order=order, descending=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_strings(call, layout):
    a = LAYOUTS[layout](tied("U3", (6, 50)))
    for axis in (0, 1, None):
        assert_equal(call(sort, a, axis), np.sort(a, axis))


def test_records_keep_their_type_mask_and_out(device):
    a = tied(RECORD_DTYPES[6], (30, 20))
    expected = np.sort(a, 0, stable=True)
    result = sort(a.view(np.recarray), 0, stable=True)
    assert type(result) is np.recarray
    assert result.flags.owndata
    for out in (np.zeros_like(a, order="F"), np.zeros_like(a, a.dtype.newbyteorder()), a):
        assert sort(a, 0, stable=True, out=out) is out
        assert_equal(out, expected)
    words = np.ma.masked_equal(["b", "z", "a"], "b")
    assert sort(words).tolist() == ["a", "z", None]


@pytest.mark.parametrize("shape", [(30, 20), (30, 0)])
def test_records_into_a_device_array(gpu, shape):
    a = tied("S5", shape)
    resident, out, on_host = to_device(a), to_device(a), np.zeros_like(a)
    assert_equal(to_host(argsort(resident, 0)), np.argsort(a, 0, stable=True))
    assert_equal(sort(resident, 0, out=on_host), np.sort(a, 0))
    assert_equal(to_host(sort(a, out=out)), np.sort(a))
    assert_equal(to_host(sort(resident, out=resident[::-1])), np.sort(a))


@pytest.mark.parametrize("dtype", ["S5", "i4,f8", "f4", "c8"])
@pytest.mark.parametrize("shape", [(5000, 0), (0, 5000), (70, 0, 80), (0, 0, 9)])
def test_no_rows_at_all_touch_no_memory(gpu, shape, dtype):
    a, neighbour = np.zeros(shape, dtype), to_device(np.arange(100, dtype="i2"))
    for axis in range(a.ndim):
        for x in (a, to_device(a), to_device(a)[::-1]):
            assert gpusort.explain(argsort, x, axis).algorithm == "nothing to do"
            assert to_host(argsort(x, axis)).shape == to_host(sort(x, axis)).shape == shape
            assert to_host(sort(x, axis, out=to_device(a))).shape == shape
            assert to_host(gpusort.lexsort((x, x), axis)).shape == shape
    assert to_host(neighbour).tolist() == list(range(100))


@pytest.mark.parametrize("descending", [False, True, (True, False, True), (False, True, False)])
def test_sort_by_several_keys(call, descending):
    keys = (tied("f4", 600), tied("S2", 600, 1), tied("c16", 600, 2))
    values = (awkward("i2", (600, 3)), np.zeros((600, 0)), tied(RECORD_DTYPES[7], 600))
    order = np.arange(600)
    for key, is_descending in zip(keys[::-1], np.broadcast_to(descending, 3)[::-1], strict=True):
        order = order[expected_order(key[order], 0, bool(is_descending))]
    moved = tuple(a[order] for a in values)
    sorted_keys = tuple(key[order] for key in keys)
    assert_equal(call(sort_by_key, keys, *values, descending=descending), (sorted_keys, *moved))
    assert_equal(call(sort_by_key, keys, *values, descending=descending, return_keys=False), moved)


@pytest.mark.parametrize("length", [0, 1, 300])
def test_sort_by_one_key_in_a_tuple_or_of_strings(call, length):
    numbers, words = tied("f8", length), tied("U2", length)
    order = np.argsort(numbers, stable=True)
    assert_equal(call(sort_by_key, (numbers,), words), ((numbers[order],), words[order]))
    order = np.argsort(words, stable=True)
    assert_equal(call(sort_by_key, words, numbers), (words[order], numbers[order]))


def test_host_keys_beside_device_ones(gpu):
    a, b = tied(">i4", 300), tied("f8", 300)
    order = np.lexsort((a, b))
    assert_equal(to_host(lexsort((a, to_device(b)))), order)
    (first, second), values = sort_by_key((to_device(b), a), a)
    assert_equal(tuple(map(to_host, (first, second, values))), (b[order], a[order], a[order]))


def test_lexsort_takes_any_sequence_of_keys(device):
    numbers, words = np.array([10, 9, 8]), np.array(["a"] * 3)
    for keys in (deque([numbers, words]), pd.Series([numbers, words]), np.stack([numbers] * 2)):
        assert lexsort(keys).tolist() == [2, 1, 0]


def test_lexsort_of_keys_that_numpys_mishandles(device):
    assert lexsort([np.array(["ab", "ba", "ac"], ">U2")]).tolist() == [0, 2, 1]
    assert lexsort([np.array([2 + 1j, 1 + 2j], ">c8")]).tolist() == [1, 0]
    assert lexsort([np.array(["b", "a"], "T")], device="cpu").tolist() == [1, 0]


def test_a_number_with_fields_is_compared_as_a_number(device):
    a = np.array([65536, 1, 2], "i4").view(("i4", [("low", "u2"), ("high", "i2")]))
    assert lexsort([a]).tolist() == lexsort([a, a]).tolist() == [1, 2, 0]


def test_values_keep_their_subclass(device):
    records = np.rec.fromarrays([[7, 8]], names="x")
    assert sort_by_key(np.array(["b", "a"]), records)[1].x.tolist() == [8, 7]


def test_lexsort_of_nothing(call):
    for keys in (np.zeros((2, 0)), np.zeros((2, 3, 0)), np.arange(3)):
        assert_equal(call(lexsort, keys), np.lexsort(keys))


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: lexsort(()), TypeError, "at least one key"),
        (lambda: lexsort(np.array(3)), TypeError, "at least one key"),
        (lambda: lexsort(([1, 2], [1])), ValueError, r"same shape.*\(2,\), \(1,\)"),
        (lambda: lexsort(([1, 2],), 1), np.exceptions.AxisError, "axis 1"),
        (lambda: lexsort(([1, 2],), None), TypeError, "integer"),
        (lambda: lexsort([np.ma.array([1])]), TypeError, "masked"),
        (lambda: sort_by_key(()), TypeError, "empty tuple"),
        (lambda: sort_by_key((2, 1)), ValueError, "a tuple means several"),
        (lambda: sort_by_key(([1], [1, 2])), ValueError, "same length"),
        (lambda: sort_by_key(([1], [1]), descending=(True,)), ValueError, "1 directions for 2"),
        (lambda: sort_by_key(np.zeros(2, "i4,i4"), descending=True), TypeError, "descending"),
    ],
)
def test_bad_arguments(device, attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_keys_that_only_numpy_compares():
    keys = (np.array([2, 1], object), np.ones(2, np.longdouble))
    assert lexsort(keys).tolist() == [1, 0]
    assert sort_by_key(keys, [7, 8])[1].tolist() == [8, 7]
    for key in (*keys, np.zeros(2, "i4,O"), np.zeros(2, "i4,g")):
        with pytest.raises(TypeError, match="cannot sort keys of dtype"):
            gpusort.lexsort([key], device="cuda")


@pytest.mark.parametrize(
    "base",
    ["i2", ">u4", "f2", "f4", "c8", "M8[s]", "U2", "S3", [("x", "i2"), ("y", "u1")]],
    ids=str,
)
def test_subarrays_are_in_the_order_of_the_numpy_that_is_installed(gpu, base):
    dtype = np.dtype([("first", "?"), ("pairs", base, (2, 2)), ("none", base, 0)])
    a = np.zeros(300, dtype)
    if a["pairs"].dtype.kind in "USV":
        a.view("u1").reshape(300, -1)[:, 1::4] = np.random.default_rng(0).integers(0, 3, (300, 1))
        a.view("u1").reshape(300, -1)[:, 2::4] = np.random.default_rng(1).integers(0, 3, (300, 1))
    else:
        a["pairs"] = awkward(np.dtype(base).newbyteorder("="), (300, 2, 2))
    assert gpusort.argsort(a).tolist() == np.argsort(a, stable=True).tolist()
