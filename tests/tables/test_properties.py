"""Every type, with nulls, slices and chunks, against Python's order, pyarrow, pandas and Polars."""

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpusort import tables

from ..support import sized
from . import cases
from .cases import KEY_TYPES, TYPES, assert_has_rows, order_in_python

pytestmark = pytest.mark.usefixtures("gpu")
few_examples = settings(max_examples=sized(40, 5))
DEVICES = ("cpu", "cuda")


def comparable(column):
    """Python compares the times of one zone by their wall clock."""
    return (column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column).to_pylist()


@pytest.mark.parametrize("kind", KEY_TYPES, ids=str)
@few_examples
@given(st.data())
def test_every_key_sorts_as_python_does(kind, data):
    table, by, descending, nulls = data.draw(cases.sorts(kind))
    expected = order_in_python([comparable(table[name]) for name in by], descending, nulls)
    before = cases.rows_of(table)
    for device in DEVICES:
        options = {"descending": descending, "nulls": nulls, "device": device}
        order = tables.argsort(table, by, **options)
        assert (order.dtype, order.tolist()) == (np.int64, expected)
        assert_has_rows(tables.sort(table, by, **options), table, expected)
    assert cases.rows_of(table) == before


@pytest.mark.parametrize("kind", TYPES, ids=str)
@few_examples
@given(st.data())
def test_every_type_is_taken(kind, data):
    table = pa.table({"a": data.draw(cases.columns(kind, 50))})
    indices = data.draw(st.lists(st.integers(-50, 49), max_size=90))
    dtype = data.draw(st.sampled_from(["i1", ">i2", "i4", "i8"]))
    for device in DEVICES:
        assert_has_rows(tables.take(table, np.array(indices, dtype), device=device), table, indices)


def types_without(*words):
    return [kind for kind in KEY_TYPES if not any(word in str(kind) for word in words)]


PYARROW_KEYS = types_without("view", "dictionary", "half", "decimal32", "decimal64", "null")


@given(st.sampled_from(PYARROW_KEYS).flatmap(lambda kind: cases.sorts(kind, PYARROW_KEYS)))
def test_against_pyarrow(case):
    table, by, descending, _ = case  # With nulls first, pyarrow puts NaN first too.
    keys = [(name, ("ascending", "descending")[d]) for name, d in zip(by, descending, strict=True)]
    expected = pc.sort_indices(table.select(by), keys).to_pylist()
    assert_has_rows(tables.sort(table, by, descending=descending), table, expected)


PANDAS_KEYS = types_without(
    "view", "half", "dec", "null", "binary", "date", "time3", "time6", "=do"
)
NULLABLE = {
    pa.int8(): "Int8",
    pa.uint64(): "UInt64",
    pa.bool_(): "boolean",
    pa.float32(): "Float32",
}
MAPPERS = [None, lambda kind: NULLABLE.get(kind) and pd.api.types.pandas_dtype(NULLABLE[kind])]


@given(
    st.sampled_from(PANDAS_KEYS).flatmap(lambda kind: cases.sorts(kind, PANDAS_KEYS, PANDAS_KEYS)),
    st.sampled_from(MAPPERS),
    st.sampled_from([None, "position", ["c0", "position"]]),
)
def test_against_pandas(case, mapper, index):
    table, by, descending, nulls = case
    frame = table.to_pandas(types_mapper=mapper)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(object, exclude="str"), "boolean"))
    ascending = [not d for d in descending]
    order = frame.sort_values(by, ascending=ascending, na_position=nulls, kind="stable").index
    frame = frame.set_index(index) if index else frame
    for device in DEVICES:
        result = tables.sort(frame, by, descending=descending, nulls=nulls, device=device)
        pd.testing.assert_frame_equal(result, frame.take(order), check_exact=True)


POLARS_KEYS = types_without("half", "decimal256", "=do", "null")


@given(
    st.sampled_from(POLARS_KEYS).flatmap(lambda kind: cases.sorts(kind, POLARS_KEYS, POLARS_KEYS))
)
def test_a_polars_frame_comes_back_as_one(case):
    table, by, descending, nulls = case
    frame = pl.from_arrow(table, rechunk=False)
    order = order_in_python([comparable(table[name]) for name in by], descending, nulls)
    for device in DEVICES:
        result = tables.sort(frame, by, descending=descending, nulls=nulls, device=device)
        pl.testing.assert_frame_equal(result, frame[order] if order else frame, check_exact=True)
