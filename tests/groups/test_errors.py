"""Bad input gets an error that names the cause, before any work."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpusort
from gpusort import tables

from ..tables.test_errors import damaged

KEYS, X = np.array([1, 2, 1]), np.array([1.0, 2.0, 3.0])
TIMES = KEYS.astype("M8[s]")
FRAME = pd.DataFrame({"k": KEYS, "x": X, "word": list("abc"), "list": [[1], [2], [3]]})
reduce, rank, top = gpusort.reduce_by_key, gpusort.rank_by_key, gpusort.top_k_by_key
roll, aggregate = gpusort.rolling_quantile, tables.aggregate

CASES = [
    (
        ValueError,
        "'avg' is no reduction; use one of count, sum, .* last, or a",
        reduce,
        (KEYS, X),
        {"how": "avg"},
    ),
    (TypeError, "is no reduction", reduce, (KEYS, X), {"how": np.sum}),
    (TypeError, "True is no reduction", reduce, (KEYS, X), {"how": True}),
    (ValueError, "from 0 to 1, not 50", reduce, (KEYS, X), {"how": 50}),
    (ValueError, "from 0 to 1, not nan", reduce, (KEYS, X), {"how": np.nan}),
    (ValueError, "2 reductions for 1 arrays", reduce, (KEYS, X), {"how": ("sum", "min")}),
    (
        ValueError,
        r"values\[0\] has 2 elements, but keys has 3",
        reduce,
        (KEYS, X[:2]),
        {"how": "sum"},
    ),
    (ValueError, r"keys\[1\] has 1 elements", rank, ((KEYS, [1]), X), {}),
    (ValueError, "a tuple means several", rank, ((1, 2, 1), X), {}),
    (TypeError, "empty tuple", rank, ((), X), {}),
    (ValueError, "a must have one dimension", rank, (KEYS, np.eye(3)), {}),
    (TypeError, "keys is a whole table", rank, (FRAME, X), {}),
    (
        TypeError,
        r"sum needs .* values\[0\] holds other",
        reduce,
        (KEYS, list("abc")),
        {"how": "sum"},
    ),
    (TypeError, "mean needs", reduce, (KEYS, X * 1j), {"how": "mean"}),
    (TypeError, "median needs", reduce, (KEYS, pd.Categorical(KEYS)), {"how": "median"}),
    (TypeError, "sum needs", reduce, (KEYS, pd.period_range("2020", periods=3)), {"how": "sum"}),
    (TypeError, "sum needs", reduce, (KEYS, pa.array(X).cast(pa.decimal64(9, 2))), {"how": "sum"}),
    (TypeError, "times, which have no sum", reduce, (KEYS, TIMES), {"how": "sum"}),
    (TypeError, "times, which have no var", reduce, (KEYS, TIMES), {"how": "var"}),
    (
        TypeError,
        "objects of keys cannot be compared",
        rank,
        (np.array([1, "a", 2], "O"), X),
        {},
    ),
    (TypeError, "cannot be compared: a has the type list", rank, (KEYS, pa.array([[1]] * 3)), {}),
    (ValueError, "method must be one of", rank, (KEYS, X, "best"), {}),
    (TypeError, "one bool as descending", rank, (KEYS, X), {"descending": [True]}),
    (ValueError, "k must be at least 0", top, (KEYS, X, -1), {}),
    (TypeError, "k must be a number of elements", top, (KEYS, X, 1.5), {}),
    (ValueError, "mode must be", top, (KEYS, X, 1), {"mode": "best"}),
    (KeyError, "did you mean 'word'", aggregate, (FRAME, "k", {"n": ("words", "count")}), {}),
    (TypeError, "column 'word' holds other", aggregate, (FRAME, "k", {"n": ("word", "sum")}), {}),
    (
        TypeError,
        "must be a column's name and a reduction",
        aggregate,
        (FRAME, "k", {"x": "sum"}),
        {},
    ),
    (TypeError, "outputs must be a dict", aggregate, (FRAME, "k", ["sum"]), {}),
    (ValueError, "'k' has the name of a key", aggregate, (FRAME, "k", {"k": ("x", "sum")}), {}),
    (
        TypeError,
        "names that are str",
        aggregate,
        (pl.DataFrame({"k": [1]}), "k", {0: ("k", "sum")}),
        {},
    ),
    (TypeError, "objects of column 'list'", tables.drop_duplicates, (FRAME,), {}),
    (ValueError, "keep must be", tables.drop_duplicates, (FRAME, "k"), {"keep": False}),
    (ValueError, "window must be at least 1, not 0", roll, (X, 0), {}),
    (TypeError, "window must be a number of elements", roll, (X, "2h"), {}),
    (ValueError, "q must be from 0 to 1", roll, (X, 2, 1.5), {}),
    (TypeError, "q must be one number", roll, (X, 2, [0.1, 0.9]), {}),
    (ValueError, "min_periods must be from 0 to the window, 2", roll, (X, 2), {"min_periods": 3}),
    (TypeError, "center must be a bool", roll, (X, 2), {"center": "no"}),
    (TypeError, "not complex128", roll, (X * 1j, 2), {}),
    (TypeError, "axis must be an integer", roll, (X, 2), {"axis": None}),
    (
        TypeError,
        "sum needs",
        reduce,
        (KEYS, pa.array(pd.Series(pd.period_range("2020", periods=3)))),
        {"how": "sum"},
    ),
    (np.exceptions.AxisError, "out of bounds", roll, (X, 2), {"axis": 1}),
    (ValueError, "kind must be", gpusort.isin, (X, X), {"kind": "hash"}),
    (ValueError, "only bools and integers", gpusort.isin, (X, X), {"kind": "table"}),
]


@pytest.mark.parametrize("case", CASES, ids=[case[1] for case in CASES])
def test_bad_arguments(case):
    error, message, function, arguments, options = case
    with pytest.raises(error, match=message):
        gpusort.explain(function, *arguments, **options)
    with pytest.raises(error, match=message):
        function(*arguments, **options)


def test_damaged_offsets_are_named(device):
    bad = damaged(pa.string(), 1, 2**30)
    table = {"good": np.zeros(len(bad)), "bad": bad}
    for by, source in (("bad", "good"), ("good", "bad")):
        with pytest.raises(ValueError, match="column 'bad'"):
            tables.aggregate(table, by, {"top": (source, "max")})
        with pytest.raises(ValueError, match="column 'bad'"):
            tables.drop_duplicates(table, by)
    with pytest.raises(ValueError, match="offset"):
        gpusort.isin(bad, ["a"])


def test_an_overflow_names_its_column(device):
    table = {"k": [1, 1], "big": [2**62] * 2, "small": [1, 2]}
    outputs = {
        "a": ("small", "sum"),
        "b": ("big", "max"),
        "c": ("big", "sum"),
        "d": ("small", "min"),
    }
    with pytest.raises(OverflowError, match="the sum of column 'big' does not fit int64"):
        tables.aggregate(table, "k", outputs)


def test_what_cannot_stand_beside_a_device_array(gpu):
    on_gpu = gpusort.to_device(X)
    with pytest.raises(TypeError, match="keys has nulls, categories or strings"):
        rank(pa.array(list("aba")), on_gpu)
    with pytest.raises(TypeError, match="a must hold bools, real numbers or times"):
        rank(on_gpu, np.array(list("aba")))
    with pytest.raises(TypeError, match="keys has the dtype complex128"):
        rank(X * 1j, on_gpu)


def test_a_result_that_numpy_cannot_hold(device):
    with pytest.raises(TypeError, match=r"use gpusort\.tables\.aggregate"):
        reduce(pd.array([2**53 + 1, 2**53, None]), X, how="sum")
