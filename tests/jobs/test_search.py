"""searchsorted."""

import numpy as np
import pytest

import gpusort
from gpusort import searchsorted, to_device, to_host

from ..spectra.support import LAYOUTS
from ..support import DTYPES, awkward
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


@pytest.mark.parametrize(
    "dtypes",
    ["i1 i8", "u8 i2", "u1 f2", "f4 f8", "f8 i8", "? u2", "u4 i4", "f2 c8", "c16 c8", "i2 f2"],
)
def test_numbers_meet_in_numpys_common_type(call, dtypes):
    for first, second in (dtypes.split(), dtypes.split()[::-1]):
        a = np.sort(awkward(first, 200))
        check(
            call, a, np.concatenate([awkward(second, 100, 1), quietly(np.real(a).astype, second)])
        )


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
    a = np.broadcast_to(0.0, 1 << 26)
    plans = [gpusort.explain(searchsorted, a, a[:n], device="auto") for n in (1 << 15, 1 << 22)]
    assert [plan.device[:4] for plan in plans] == ["cpu", "cuda"]
