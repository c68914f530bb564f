"""isin, against NumPy and exact arithmetic."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpusort
from gpusort import _native
from gpusort._external import sorters
from gpusort._external import tables as table_pieces

from ...support import DTYPES, assert_same_bits, awkward


def in_python(elements, tests):
    if tests.dtype.kind in "mM":  # An old NumPy wraps long durations as it makes objects of them.
        elements, tests = elements.view("i8"), tests[~np.isnat(tests)].view("i8")
    known = {x for x in tests.ravel().tolist() if x == x and x is not None}
    return np.array([x in known for x in elements.ravel().tolist()]).reshape(elements.shape)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(device, dtype):
    elements, tests = awkward(dtype, (9, 31)), awkward(dtype, (5, 8), 1)
    tests[0] = elements[0, :8]
    assert_same_bits(gpusort.isin(elements.T, tests), in_python(elements.T, tests))


def test_an_index_and_batches(gpu):
    _native.tune_sort(index_min_queries=1, min_batch_bytes=0)
    elements, tests = awkward("f8", 3000), awkward("f8", 700)
    assert_same_bits(gpusort.isin(elements, tests, invert=True), ~in_python(elements, tests))


@pytest.mark.parametrize(
    "dtypes", [("i8", "f8"), ("f4", "i8"), ("u8", "i8"), ("i1", "u8"), ("?", "f2"), ("f8", "f4")]
)
def test_numbers_are_compared_exactly(device, dtypes):
    a, b = (awkward(dtype, 200) for dtype in dtypes)
    with np.errstate(all="ignore"):
        a[:50], b[50:100] = b[:50], a[50:100]
    assert_same_bits(gpusort.isin(a, b), in_python(a, b))
    assert_same_bits(gpusort.isin(b, a), in_python(b, a))


WORDS = ["fig", "figs", "", "pear"]
DAY = datetime.datetime(2020, 1, 2)


@pytest.mark.parametrize(
    ("elements", "tests", "expected"),
    [
        (np.array(WORDS), ["figs and more", "fig", ""], [1, 0, 1, 0]),
        (np.array(WORDS, "S"), [[b"pear"], [b"f"]], [0, 0, 0, 1]),
        (np.array(WORDS, "T"), ["figs"], [0, 1, 0, 0]),
        (np.array(WORDS, "O"), {"pear", "fig"}, [1, 0, 0, 1]),
        (pl.Series([*WORDS, None]), pa.array([None, "pear"]), [0, 0, 0, 1, 0]),
        (pd.Series([*WORDS, None]), [], [0, 0, 0, 0, 0]),
        (pd.Categorical([*WORDS, None]), ["fig", "plum"], [1, 0, 0, 0, 0]),
        (np.array(WORDS), pd.Categorical(["fig", None], WORDS), [1, 0, 0, 0]),
        (pa.array([2**60, None, 2**60 + 1]), pd.array([None, 2**60 + 1]), [0, 0, 1]),
        (pa.array([None], pa.int8()), [0], [0]),
        (np.array([1, 2]), ["1"], [0, 0]),
        (np.array(["a"]), [b"a"], [0]),
        (np.array([1 + 0j, 1j]), np.array([1], "i1"), [1, 0]),
        (np.array([2, 0, 1], "u1").view("?"), [True], [1, 0, 1]),
        (np.array(["2020-01-02", "NaT"], "M8[D]"), np.array([DAY, "NaT"], "M8[ns]"), [1, 0]),
        (pd.Series([DAY, None]), [DAY], [1, 0]),
        (
            np.array([(1, 2.0), (1, np.nan)], "i4,f4"),
            np.array([(1, np.nan), (1, 2)], "i4,f4"),
            [1, 0],
        ),
        (pd.Series([DAY, None]).dt.as_unit("ns"), [DAY, None], [1, 0]),
        (
            pa.array([DAY, None], pa.timestamp("ns", "UTC")),
            [None, DAY.replace(tzinfo=datetime.UTC)],
            [1, 0],
        ),
        (np.array([1, "NaT"], "M8[s]"), [None], [0, 0]),
        ([1, 2], [1, None, np.nan], [1, 0]),
        (pd.Series(["a", None]), ["a", None], [1, 0]),
        (np.array([["a", None]], "O"), ["a"], [[1, 0]]),
        (3, [1, 3], 1),
        ([3, 4], 4, [0, 1]),
    ],
)
def test_other_kinds_of_values(device, elements, tests, expected):
    for invert in (False, True):
        actual = gpusort.isin(elements, tests, invert=invert)
        assert type(actual) is np.ndarray
        assert_same_bits(actual, np.array(expected, bool) != invert)


def test_objects_on_the_cpu():
    objects = np.array(["a", None, 2, 2.5], object)
    assert gpusort.isin(objects, [None, 2.0], device="cpu").tolist() == [False, True, True, False]
    assert not gpusort.isin(objects, pd.Series([DAY, None]), device="cpu").any()


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.large_binary()])
@pytest.mark.parametrize("limit", [None, 24 << 10])
def test_strings_of_any_length(device, kind, limit, monkeypatch):
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    monkeypatch.setattr(sorters, "_BUDGET_PER_RECORD_BYTE", 0)
    monkeypatch.setattr(table_pieces, "_BLOCK_TEXT_BYTES", 0)
    words = [None if i % 50 == 0 else "\0" * (i % 19) + str(i % 700) * (i % 3) for i in range(1500)]
    elements = pa.chunked_array([words[:999], words[999:]], kind)[3:]
    tests = pa.array(words[::4] * 2, kind)
    with gpusort.use_memory_limit(limit):
        actual = gpusort.isin(elements, tests, invert=True)
    known = set(words[::4]) - {None}
    assert actual.tolist() == [word not in known for word in words[3:]]


def test_device_arrays(gpu):
    elements, tests = awkward("f4", (6, 50)), awkward("f4", (4, 9), 1)
    tests_on_gpu = gpusort.to_device(tests)
    for given in (elements, gpusort.to_device(elements)):
        for _ in range(2):
            found = gpusort.isin(given, tests_on_gpu.T)
            assert_same_bits(gpusort.to_host(found), in_python(elements, tests))
    assert_same_bits(gpusort.to_host(tests_on_gpu), tests)
    assert gpusort.to_host(gpusort.isin(tests_on_gpu, [], invert=True)).all()
