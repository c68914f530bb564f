import numpy as np
import pytest

import gpusort

from ...support import DTYPES, assert_same_bits, awkward, expected_order


def check(keys, *values, descending=False):
    order = expected_order(keys, descending=descending)
    results = gpusort.sort_by_key(keys, *values, descending=descending)
    assert isinstance(results, tuple)
    for result, source in zip(results, (keys, *values), strict=True):
        assert_same_bits(result, source[order])
    results = gpusort.sort_by_key(keys, *values, descending=descending, return_keys=False)
    for result, source in zip(results, values, strict=True):
        assert_same_bits(result, source[order])


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_key_dtype(path, dtype, descending):
    check(awkward(dtype, 3000), np.arange(3000), descending=descending)


@pytest.mark.parametrize("length", [0, 1, 2500])
def test_values_of_every_kind_at_once(path, length):
    numbers = awkward("i4", (length, 6))
    check(
        awkward("f4", 2 * length).astype(">f4")[::-2],
        numbers,
        numbers.reshape(length, 2, 3).transpose(0, 2, 1),
        np.asfortranarray(numbers),
        numbers[::-1, 1],
        numbers.astype(">i8"),
        numbers[:, 0].astype("S7"),
        numbers[:, 0].astype("U12"),
        numbers.view("i4,f8,i2,i2,u8")[:, 0],
        awkward("c16", length),
        numbers[:, 0] > 0,
        np.empty((length, 0)),
        np.broadcast_to(np.arange(3.0), (length, 3)),
    )


def test_values_of_no_width(device):
    nothing = np.zeros(3, [("a", "S0"), ("b", "i4")])["a"]
    _, empty, letters = gpusort.sort_by_key([3, 1, 2], nothing, np.array([b"c", b"a", b"b"]))
    assert (empty.tolist(), letters.tolist()) == ([b""] * 3, [b"a", b"b", b"c"])


def test_keys_alone(path):
    check(awkward("f8", 100))


def test_records_wider_than_a_grain(gpu):
    check(np.array([2, 0, 1]), awkward("u1", (3, 300_001)))


def test_a_tight_limit_costs_only_overlap(gpu):
    keys, values = awkward("i4", 5000), [awkward("f8", (5000, 4), seed) for seed in range(3)]
    roomy = gpusort.explain(gpusort.sort_by_key, keys, *values).device_bytes
    with gpusort.use_memory_limit(roomy - 1):
        check(keys, *values)


def test_object_values_stay_on_the_cpu():
    keys, names = gpusort.sort_by_key([2, 1], np.array([None, "a"], object))
    assert (keys.tolist(), names.tolist()) == ([1, 2], ["a", None])
    with pytest.raises(TypeError, match="values of dtype object"):
        gpusort.sort_by_key([2, 1], names[::-1], device="cuda")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[1, 2]],), ValueError, "one dimension"),
        ((3,), ValueError, "one dimension"),
        (([1, 2], [1, 2], [1]), ValueError, r"2 keys.*values\[1\] has shape \(1,\)"),
        (([1], 5), ValueError, r"shape \(\)"),
        ((np.ma.array([1]),), TypeError, "masked"),
        (([1], np.ma.array([1])), TypeError, "masked"),
    ],
)
def test_bad_input(device, arguments, error, message):
    with pytest.raises(error, match=message):
        gpusort.sort_by_key(*arguments)


@pytest.mark.parametrize("as_tuple", [False, True])
def test_asking_for_nothing(device, as_tuple):
    keys = awkward("f4", 500)
    assert gpusort.sort_by_key((keys,) if as_tuple else keys, return_keys=False) == ()


def test_strings_of_no_characters_come_back_empty(gpu):
    for _ in range(3):
        np.full(30, b"A")  # Leaves its bytes where the result may go.
        _, values = gpusort.sort_by_key(np.arange(5), np.ndarray((5, 6), "S0"))
        assert values.tolist() == [[b""] * 6] * 5
