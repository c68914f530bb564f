"""searchsorted."""

import bisect

import numpy as np
import pytest

import gpusort
from gpusort import searchsorted, to_device, to_host

from ...support import DTYPES, awkward
from ..spectra.support import LAYOUTS
from .support import RECORD_DTYPES, assert_equal, quietly, tied


def check(call, a, v, **options):
    for side in ("left", "right"):
        expected = quietly(np.searchsorted, a, v, side, **options)
        assert_equal(quietly(call, searchsorted, a, v, side, **options), expected)


@pytest.mark.parametrize("dtype", [*DTYPES, *RECORD_DTYPES], ids=str)
def test_every_dtype(call, dtype):
    keys = awkward(dtype, 900) if dtype in DTYPES else tied(dtype, 900)
    check(call, np.sort(keys[:600]), keys[400:].reshape(5, 100))


@pytest.mark.parametrize("length", [1, 2, 15, 16, 17, 31, 32, 33, 255, 256, 511, 512, 8191, 8209])
def test_lengths_round_the_nodes(call, length):
    check(call, np.arange(length) // 3 * 2, np.arange(-1, length * 2 // 3 + 2))


def exact_places(a, v, side):
    """Python compares its integers and floats exactly."""

    def key(number):
        real, imaginary = number.real, number.imag
        return (
            real != real,
            imaginary != imaginary,
            real if real == real else 0,
            imaginary if imaginary == imaginary else 0,
        )

    find, keys = getattr(bisect, f"bisect_{side}"), list(map(key, a.tolist()))
    return np.array([find(keys, key(query)) for query in v.tolist()])


REAL = ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8"]


@pytest.mark.parametrize("first", REAL)
def test_real_numbers_are_compared_exactly(call, first):
    a = np.sort(awkward(first, 200))
    for second in REAL:
        near = quietly(a.astype, second)
        step = near if second == "?" else quietly(np.add, near, near.dtype.type(1))
        v = np.concatenate([awkward(second, 100, 1), near, step])
        for side in ("left", "right"):
            assert_equal(quietly(call, searchsorted, a, v, side), exact_places(a, v, side))


@pytest.mark.parametrize("dtypes", ["f2 c8", "c16 c8", "i4 c8", "? c8"])
def test_complex_numbers_meet_others_in_numpys_common_type(call, dtypes):
    for first, second in (dtypes.split(), dtypes.split()[::-1]):
        a = np.sort(awkward(first, 200))
        check(
            call, a, np.concatenate([awkward(second, 100, 1), quietly(np.real(a).astype, second)])
        )


def test_large_integers_are_not_rounded(device):
    ids = np.arange(4000, dtype="u8") + np.uint64(2**60)
    assert searchsorted(ids, 2**60 + 777) == 777
    assert searchsorted(ids, [2**60 + 777, 2**63 + 1, 5], "right").tolist() == [778, 4000, 0]
    assert searchsorted(ids, [2**60 + 777, -1, 0.5, 2**70], device="auto").tolist() == [
        777,
        0,
        0,
        4000,
    ]
    assert searchsorted(ids, 2.0**60 + 768 + 0j, "right", device="auto") == 769


def test_times_past_the_range_of_the_finer_unit(device):
    fine = np.array([-(2**63) + 1, 0, 2**63 - 1, "NaT"], "M8[ns]")
    coarse = np.array(["1000", "1970", "2262", "9999", "NaT"], "M8[Y]")
    assert searchsorted(fine, coarse).tolist() == [0, 1, 2, 3, 3]
    assert searchsorted(fine, coarse, "right").tolist() == [0, 2, 2, 3, 4]
    assert searchsorted(coarse.astype("M8[s]"), fine, "right").tolist() == [1, 2, 3, 5]
    assert searchsorted(np.array([1, 2], "m8[ns]"), np.timedelta64(2**40, "s")) == 2


def test_a_common_dtype_that_would_change_values_is_refused(device):
    for a, v in [
        ([1, 2, 10], "5"),
        (np.array([(2**60 + 1,)], [("x", "i8")]), np.zeros(1, [("x", "f4")])),
    ]:
        with pytest.raises(TypeError, match="would change some values"):
            searchsorted(a, v)


def test_python_numbers_are_not_weak(call):
    check(call, np.array([0.1, 0.2], "f4"), 0.1)
    check(call, np.array([1, 2], "i1"), [300, -300])


@pytest.mark.parametrize("dtypes", [("S2", "S5"), ("S5", "S2"), ("U1", "U3")], ids=str)
def test_strings_of_two_lengths(call, dtypes):
    check(call, np.sort(tied(dtypes[0], 200)), tied(dtypes[1], 100))
    check(call, np.array(["a", "c"], dtypes[0]), np.array("a", dtypes[1]))


def test_other_conversions_are_the_hosts(gpu):
    times, words = np.array([1, 2], "M8[s]"), np.array([b"a", b"cc"])
    for a, v in [(times, np.array([1500], "M8[ms]")), (words, np.array(["b", "ccc"]))]:
        assert_equal(searchsorted(a, v), np.searchsorted(a, v))
        assert_equal(to_host(searchsorted(a, to_device(v))), np.searchsorted(a, v))
        with pytest.raises(TypeError, match="cannot compare"):
            searchsorted(to_device(a), v)


@pytest.mark.parametrize("index_dtype", ["i2", ">u4", "i8", "u8"])
def test_a_sorter(call, index_dtype):
    for a, v in [(awkward("f4", 300), awkward("f8", 99)), (tied("S5", 300), tied("S5", 99))]:
        sorter = np.argsort(a)
        actual = quietly(call, searchsorted, a, v, "left", sorter.astype(index_dtype))
        assert_equal(actual, quietly(np.searchsorted, a, v, sorter=sorter))


@pytest.mark.parametrize("sorter", [[0, 2], [0, -1]])
def test_a_sorter_out_of_range(call, sorter):
    with pytest.raises(ValueError, match="out of range"):
        call(searchsorted, np.array([1, 2]), np.array([2]), "left", np.array(sorter, "i1"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(call, layout):
    v = LAYOUTS[layout](awkward("i4", (12, 3, 20)))
    check(call, np.repeat(np.sort(v, None)[::-1], 2)[::-2], v)


def test_nothing_and_one(call):
    check(call, np.zeros(0), np.ones((2, 3)))
    check(call, np.ones(3), np.zeros((2, 0)))
    check(call, np.arange(3), np.array(1))


def test_one_place_is_a_numpy_scalar(device):
    assert type(searchsorted([1, 2], 2)) is np.int64


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[1]], 1), ValueError, "one dimension"),
        ((1, 1), ValueError, "one dimension"),
        (([1], 1, "l"), ValueError, "side"),
        (([1], 1, 0), TypeError, "side"),
        (([1], 1, "left", [0, 0]), ValueError, "sorter has 2"),
        (([1], 1, "left", [0.0]), TypeError, "sorter must be integers"),
        (([1], 1, "left", [[0]]), TypeError, "sorter must be integers"),
        (([1], np.ma.array([1])), TypeError, "masked"),
    ],
)
def test_bad_arguments(device, arguments, error, message):
    with pytest.raises(error, match=message):
        searchsorted(*arguments)


def test_auto_uploads_an_array_only_for_enough_queries(gpu):
    gpusort.sort([2, 1], device="cuda")
    a, v = np.broadcast_to(0.0, 1 << 26), np.random.default_rng(0).random(1 << 20)
    plans = [gpusort.explain(searchsorted, a, v[:n], device="auto") for n in (1 << 11, 1 << 20)]
    assert [plan.device[:4] for plan in plans] == ["cpu", "cuda"]
