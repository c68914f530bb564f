"""Bad input gets an error that names the column."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpusort
from gpusort import tables

pytestmark = pytest.mark.usefixtures("device")

COLUMNS = {"price": [2, 1, 3], "tags": [[1], [], [2]]}


@pytest.mark.parametrize("make", [pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame])
def test_names_types_and_indices(make):
    table = make(COLUMNS)
    with pytest.raises(KeyError, match=r"no column 'prize'; did you mean 'price'\?"):
        tables.sort(table, "prize")
    with pytest.raises(KeyError, match="no column 0; it has 'price', 'tags'"):
        tables.argsort(table, 0)
    for by in ("tags", None):
        with pytest.raises(TypeError, match=r"column 'tags' .* cannot be a key"):
            tables.sort(table, by)
    for index in (3, -4, np.uint64(2**64 - 1), 2**70):
        with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
            tables.take(table, [index])
    with pytest.raises(IndexError, match="the columns 'price', 'tags' with size 3"):
        tables.take(table, [0, 3])


def test_ambiguous_names():
    frame = pd.DataFrame({"a": [1]}, pd.Index([1], name="a"))
    for table in (
        frame,
        pd.DataFrame([[1, 2]], columns=["a", "a"]),
        pa.table([[1], [2]], ["a", "a"]),
    ):
        with pytest.raises(ValueError, match="'a' is ambiguous"):
            tables.sort(table, "a")


@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        ({"a": [1, 2], "b": [1]}, {}, ValueError, "column 'b' has 1 rows, but column 'a' has 2"),
        ({"a": np.eye(2)}, {}, ValueError, "column 'a' must have one dimension"),
        ({"a": 1}, {}, TypeError, "column 'a' is of type int"),
        ({"a": np.array([1, "x"], object)}, {}, TypeError, "column 'a' holds objects"),
        (pl.LazyFrame({"a": [1]}), {}, TypeError, "LazyFrame; compute it first"),
        ({"a": [[1], [2, 3]]}, {}, ValueError, "column 'a' is no array"),
        ({"a": [1]}, {"by": pl.col("a")}, TypeError, "takes the names of columns"),
        ({"a": [1]}, {"by": []}, ValueError, "names no column"),
        ({"a": [1]}, {"by": {"a"}}, TypeError, "cannot be a set"),
        ({"a": [1]}, {"nulls": None}, ValueError, "nulls must be"),
        ({"a": [1]}, {"descending": [True, False]}, ValueError, "2 directions for 1 keys"),
        ({"a": [1]}, {"descending": "no"}, TypeError, "takes bools as descending"),
    ],
)
def test_arguments(table, options, error, message):
    with pytest.raises(error, match=message):
        tables.sort(table, **options)


@pytest.mark.parametrize(
    ("indices", "error", "message"),
    [
        ([0.0], TypeError, "must be integers"),
        ([True], TypeError, "flatnonzero"),
        ([[0]], ValueError, "one dimension"),
        (pa.array([0, None]), ValueError, "have nulls"),
    ],
)
def test_indices(indices, error, message):
    with pytest.raises(error, match=message):
        tables.take({"a": [1]}, indices)


def damaged(kind, place, value):
    """pyarrow checks an array when it is made, so the damage comes afterwards."""
    array = pa.array(["a string that no view holds", "b" * 13, "c" * 20], kind)
    if pa.types.is_dictionary(kind):
        codes = np.arange(3, dtype=np.int32)
        array, codes[place] = pa.DictionaryArray.from_arrays(codes, array.dictionary), value
        return array
    words = np.frombuffer(array.buffers()[1], "i8" if kind == pa.large_string() else "i4").copy()
    array = pa.Array.from_buffers(kind, 3, [None, pa.py_buffer(words), array.buffers()[2]])
    words[place] = value
    return array


DAMAGE = [
    *((pa.string(), place, value) for place in (0, 1, 3) for value in (-1, 2**30)),
    (pa.large_string(), 2, 2**40),
    (pa.large_string(), 2, 3),
    *((pa.string_view(), place, 2**30) for place in (4, 6, 7)),
    (pa.string_view(), 4, -5),
]


@pytest.mark.parametrize("damage", DAMAGE, ids=str)
def test_offsets_that_point_outside(damage):
    column = damaged(*damage)
    table = {"good": pa.array(["z", "y", "x"]), "bad": column}
    for call in (
        lambda: tables.sort(table, "good"),
        lambda: tables.argsort(table, ["good", "bad"]),
        lambda: tables.take(table, [1, 1, 0, 2]),
    ):
        with pytest.raises(ValueError, match="column 'bad'"):
            call()
    for function in (gpusort.argsort, gpusort.unique, gpusort.rankdata):
        with pytest.raises(ValueError, match="column is damaged"):
            function(column)
    assert tables.argsort(table, "good").tolist() == [2, 1, 0]


@pytest.mark.parametrize("code", [-1, 3])
def test_codes_that_point_outside(code):
    with pytest.raises(ValueError, match="column 'bad'"):
        tables.argsort({"bad": damaged(pa.dictionary(pa.int32(), pa.string()), 1, code)})


def test_a_dtype_that_only_the_cpu_sorts(device):
    table = {"a": np.array([2, 1], np.longdouble)}
    if device == "cpu":
        assert tables.argsort(table).tolist() == [1, 0]
    else:
        with pytest.raises(TypeError, match="GPU cannot sort column 'a'"):
            tables.argsort(table)
