"""Hypothesis compares each function with pandas, on frames with missing keys and values."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpusort
from gpusort import tables

from ..support import sized
from .oracle import HOWS, grouped, positions_of_best, reduced

PIECE_LENGTH = 24
few_examples = settings(max_examples=sized(60, 12))

_SMALL = st.integers(-3, 3)
_FLOATS = st.sampled_from([0.0, -0.0, np.nan]) | st.integers(-999, 999).map(lambda n: n / 8)
_WORDS = st.none() | st.text("abé", max_size=2) | st.just("a word that is long")
NUMBERS = {
    "int8": st.integers(-128, 127),
    "uint32": st.integers(0, 2**32 - 1),
    "int64": _SMALL | st.integers(-(2**40), 2**40),
    "float32": _FLOATS,
    "float64": _FLOATS,
    "Int16": st.none() | _SMALL,
    "Float64": st.none() | _FLOATS,
    "int64[pyarrow]": st.none() | _SMALL,
    "double[pyarrow]": st.none() | _FLOATS.map(lambda x: x + 0),  # pyarrow tells the zeros apart.
}
_TIMES = st.none() | _SMALL.map(lambda days: datetime.datetime(2020, 1, 9 + days))
OTHERS = {
    "bool": st.booleans(),
    "boolean": st.none() | st.booleans(),
    "str": _WORDS,
    "object": _WORDS,
    pd.ArrowDtype(pa.string()): _WORDS,
    pd.CategoricalDtype(list("cab"), ordered=True): st.sampled_from([*"abc", None]),
    "datetime64[us]": _TIMES,
    "datetime64[us, Asia/Tokyo]": _TIMES,
}
TYPES = NUMBERS | OTHERS


@st.composite
def frames(draw, value_types):
    """A frame, and the names of its keys. Its last column is "value"."""
    length = draw(st.sampled_from([60, 25, 7, 1]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))

    def column(types, most):
        dtype = draw(st.sampled_from(list(types)))
        pool = draw(st.lists(types[dtype], min_size=1, max_size=most))
        return pd.Series([pool[i] for i in rng.integers(0, len(pool), length)], dtype=dtype)

    by = ["a", "b"][: draw(st.integers(1, 2))]
    columns = {name: column(TYPES, 5) for name in by}
    return pd.DataFrame(columns | {"value": column(value_types, 20)}), by


def keys_of(frame, by):
    return tuple(frame[name] for name in by)


def with_one_null(column):
    return column.where(column.notna(), None) if column.dtype == object else column


def check_aggregate(frame, by, hows):
    result = tables.aggregate(frame, by, {f"{how}": ("value", how) for how in hows})
    groups = frame.groupby(by, dropna=False)["value"]
    firsts = np.unique(groups.ngroup(), return_index=True)[1]
    pd.testing.assert_frame_equal(result[by], frame[by].take(firsts).reset_index(drop=True))
    for how in hows:
        actual, expected = result[f"{how}"], reduced(groups, how).reset_index(drop=True)
        if isinstance(frame["value"].dtype, pd.ArrowDtype) and not isinstance(how, str):
            expected = expected.astype("double[pyarrow]")  # As pandas gives it from 3.1 on.
        # The widths that pandas gives these depend on the values, or on its version.
        is_loose = how == "sum" or frame["value"].dtype in ("float32", "object")
        pd.testing.assert_series_equal(
            with_one_null(actual),
            with_one_null(expected),
            check_names=False,
            check_dtype=not is_loose,
            rtol=1e-6 if actual.dtype == "float32" else 1e-13,
            atol=1e-12,
        )


@few_examples
@given(frames(NUMBERS))
def test_reductions_of_numbers(route, case):
    check_aggregate(*case, HOWS)


@few_examples
@given(frames(OTHERS))
def test_reductions_of_other_values(route, case):
    frame, by = case
    extremes = [] if frame["value"].dtype == object else ["min", "max"]
    check_aggregate(frame, by, ["count", "nunique", "first", "last", *extremes])


@few_examples
@given(frames(TYPES), st.sampled_from(["average", "min", "max", "dense", "first"]), st.booleans())
def test_ranks(route, case, method, descending):
    frame, by = case
    keys, values = keys_of(frame, by), frame["value"]
    codes = pd.Series(pd.factorize(values, sort=True)[0]).where(values.notna())
    expected = grouped(keys, codes).rank(method, ascending=not descending)
    actual = gpusort.rank_by_key(keys, values, method, descending=descending)
    np.testing.assert_array_equal(actual, expected, strict=True)


@few_examples
@given(frames(TYPES), st.sampled_from([0, 1, 3, 99]), st.sampled_from(["largest", "smallest"]))
def test_top_k(route, case, k, mode):
    frame, by = case
    keys, values = keys_of(frame, by), frame["value"]
    actual = gpusort.top_k_by_key(keys, values, k, mode=mode)
    np.testing.assert_array_equal(actual, positions_of_best(keys, values, k, mode), strict=True)


@few_examples
@given(frames(TYPES), st.sampled_from(["first", "last"]), st.booleans())
def test_drop_duplicates(route, case, keep, is_by_all):
    if route == "sorted":
        pytest.skip("it always sorts")
    frame, by = case
    by = None if is_by_all else by
    actual = tables.drop_duplicates(frame, by, keep=keep)
    pd.testing.assert_frame_equal(actual, frame.drop_duplicates(by, keep=keep))


@few_examples
@given(frames(TYPES), st.integers(0, 9), st.booleans())
def test_isin(device, case, count, invert):
    """pandas would let a null match a null."""
    values = case[0]["value"]
    values = values.astype("str") if values.dtype == object else values
    expected = values.isin(values[:count].dropna()).to_numpy(bool) != invert
    np.testing.assert_array_equal(gpusort.isin(values, values[:count], invert=invert), expected)


@settings(max_examples=sized(150, 30))
@given(
    st.lists(_FLOATS | st.sampled_from([np.inf, -np.inf]) | st.floats(-1e9, 1e9), max_size=90),
    st.integers(1, 12) | st.integers(1, 120),
    st.sampled_from([0, 0.5, 1]) | st.floats(0, 1),
    st.booleans(),
    st.none() | st.floats(0, 1),
)
def test_rolling_quantile(device, values, window, q, center, share):
    values = np.array(values, float)
    least = None if share is None else int(share * window)
    expected = pd.Series(values).rolling(window, least, center).quantile(q)
    actual = gpusort.rolling_quantile(values, window, q, center=center, min_periods=least)
    np.testing.assert_array_equal(actual, expected, strict=True)
