"""Each kind of table comes back as itself, with all that it carried."""

import datetime

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest

import gpusort
from gpusort import tables

from ..support import assert_same_bits, awkward, expected_order
from .cases import assert_has_rows, mixed_table

pytestmark = pytest.mark.usefixtures("device")

KEY, ORDER = [3, 1, 2, 1], [1, 3, 2, 0]
TIMES = pd.to_datetime(["2021-03-01", None, "1999-01-01", "2020-02-29"])

PANDAS_ARRAYS = {
    "floats": np.array([2.5, np.nan, -1, 0]),
    "complex": np.array([2j, np.nan, -1, 0]),
    "objects": pd.array(["b", None, "", "a"], object),
    "str": pd.array(["b", None, "", "a"], "str"),
    "python strings": pd.array(["b", None, "", "a"], "string[python]"),
    "Int16": pd.array([5, None, -7, 0], "Int16"),
    "boolean": pd.array([True, None, False, False]),
    "categories": pd.Categorical(["a", None, "z", "m"], ["z", "unused", "m", "a"]),
    "times": TIMES.array,
    "zoned": TIMES.tz_localize("Asia/Tokyo").as_unit("s").array,
    "durations": (TIMES - TIMES[0]).array,
    "periods": TIMES.to_period("M").array,
    "sparse": pd.arrays.SparseArray([3.0, np.nan, -1, 0]),
    "arrow": pd.array([2.5, None, -1, 0], "float32[pyarrow]"),
    "arrow views": pd.arrays.ArrowExtensionArray(
        pa.array(["b" * 20, None, "", "a"], "string_view")
    ),
}


@pytest.mark.parametrize("name", PANDAS_ARRAYS)
def test_each_pandas_dtype_is_a_key_and_is_kept(name):
    array = PANDAS_ARRAYS[name]
    series = pd.Series(array, list("wxyz"), array.dtype, name="s")
    for nulls, order in (("last", [2, 3, 0, 1]), ("first", [1, 2, 3, 0])):
        result = tables.sort(series, nulls=nulls)
        assert (result.dtype, result.name) == (series.dtype, "s")
        assert result.index.tolist() == ["wxyz"[i] for i in order]
        assert list(map(repr, result.array)) == [repr(series.array[i]) for i in order]


def test_a_frame_keeps_its_labels_attributes_and_class():
    class Frame(pd.DataFrame):
        _constructor = property(lambda _: Frame)

    intervals, lists = pd.interval_range(0, 4), [[1], [], None, {}]
    frame = Frame({("a", 1): KEY, ("a", 2): intervals, ("b", 1): lists}, index=range(10, 2, -2))
    frame.columns.names, frame.index.name, frame.attrs = ["x", "y"], "row", {"unit": "m"}
    result = tables.sort(frame, ("a", 1))
    assert (type(result), result.attrs) == (Frame, {"unit": "m"})
    pd.testing.assert_frame_equal(result, frame.take(ORDER))
    result.iloc[0, 0] = 9
    assert frame.iloc[:, 0].tolist() == KEY


def test_columns_with_one_name_are_carried():
    frame = pd.DataFrame(np.arange(12).reshape(4, 3), columns=["a", "b", "a"]).assign(b=KEY)
    pd.testing.assert_frame_equal(tables.sort(frame, "b"), frame.take(ORDER))


def test_a_lone_index_or_array_is_a_table():
    pd.testing.assert_index_equal(
        tables.sort(pd.Index(KEY, name="k")), pd.Index([1, 1, 2, 3], name="k")
    )
    pd.testing.assert_extension_array_equal(tables.sort(pd.array(KEY)), pd.array([1, 1, 2, 3]))
    for make in (pa.array, lambda values: pa.chunked_array([values[:1], values[1:]])):
        result = tables.sort(make(KEY), descending=True)
        assert (type(result), result.to_pylist()) == (type(make(KEY)), [3, 2, 1, 1])
    pl.testing.assert_series_equal(tables.sort(pl.Series("k", KEY)), pl.Series("k", [1, 1, 2, 3]))


def test_polars_types_that_arrow_would_change():
    frame = pl.DataFrame(
        {
            "enum": pl.Series(["a", None, "z", "m"], dtype=pl.Enum(["z", "m", "a"])),
            "category": pl.Series(["z", None, "a", "m"], dtype=pl.Categorical),
            "wide": pl.Series([2**100, None, -(2**100), 0], dtype=pl.Int128),
            "struct": [{"a": i} for i in range(4)],
            "array": pl.Series([[i, i] for i in range(4)], dtype=pl.Array(pl.Int8, 2)),
        }
    )
    for name in ("enum", "category", "wide"):
        pl.testing.assert_frame_equal(tables.sort(frame, name), frame[[2, 3, 0, 1]])


def test_a_sorted_flag_of_polars_does_not_outlive_its_order():
    frame = pl.DataFrame({"a": [1, 2, 3, 4], "k": KEY}).sort("a")
    assert tables.sort(frame, "k")["a"].max() == 4
    assert tables.take(frame, [3, 0])["a"].min() == 1


def test_arrow_metadata_batches_and_streams():
    fields = [pa.field("k", pa.int8(), False, {"unit": "m"}), pa.field("id", pa.uuid())]
    ids = pa.array([bytes([i]) * 16 for i in KEY], pa.uuid())
    batch = pa.record_batch([KEY, ids], pa.schema(fields, {"source": "test"}))
    stream = pa.RecordBatchReader.from_batches(batch.schema, [batch[:1], batch[1:]])
    for table, kind in ((batch, pa.RecordBatch), (stream, pa.Table)):
        result = tables.sort(table, "id")
        assert type(result) is kind
        assert_has_rows(result, batch, ORDER)


def test_ordered_dictionaries_compare_by_their_categories():
    codes, labels = pa.array([0, None, 2, 1], pa.int8()), pa.array(["low", "mid", "high"])
    for ordered, expected in ((True, [0, 3, 2, 1]), (False, [2, 0, 3, 1])):
        column = pa.DictionaryArray.from_arrays(codes, labels, ordered=ordered)
        assert tables.argsort(column).tolist() == expected
        assert tables.sort(column).dictionary == labels


def test_run_end_encoded_keys():
    table = pa.table({"k": pa.compute.run_end_encode(pa.array(["c", "a", "b", "a"]))})
    assert_has_rows(tables.sort(table), table, ORDER)


@pytest.mark.parametrize("dtype", ["?", "u2", ">i4", "f2", ">f8", "c8", "M8[s]", "S3", ">U2"])
@pytest.mark.parametrize("descending", [False, True])
def test_numpy_columns_of_any_layout(dtype, descending):
    if np.dtype(dtype).kind in "SU":
        a = np.random.default_rng(0).choice(["", "b", "ab", "a", "ÿā"[: "U" in dtype and 2]], 400)
    else:
        a = awkward(np.dtype(dtype).newbyteorder("="), 400)
    a = a.astype(dtype)[::-2]
    order = expected_order(a.astype(a.dtype.newbyteorder("=")), descending=descending)
    records = np.zeros(200, "i1,>f4")
    records["f1"] = np.arange(200)
    result = tables.sort({"a": a, 7: records}, "a", descending=descending)
    assert_same_bits(result["a"], a[order])
    assert_same_bits(result[7], records[order])


def test_a_dict_holds_any_columns():
    given = {
        "bfloat16": np.array(KEY, ml_dtypes.bfloat16),
        "list": [datetime.date(2000, 1, day) for day in KEY],
        "strings": np.array(list("dacb"), "T"),
        "series": pd.Series(KEY, list("wxyz")),
        "arrow": pa.array(KEY),
    }
    result = tables.sort(given, "bfloat16")
    assert list(result) == list(given)
    assert result["bfloat16"].dtype == ml_dtypes.bfloat16
    assert [day.day for day in result["list"]] == result["arrow"].to_pylist() == [1, 1, 2, 3]
    assert (result["strings"].tolist(), result["series"].index.tolist()) == (
        list("abcd"),
        list("xzyw"),
    )


def test_masked_elements_and_nat_tie_and_keep_their_data():
    a = np.ma.array(np.array([5, "NaT", 9, 1, "NaT"], "m8[s]"), mask=[0, 0, 1, 0, 0])
    result = tables.sort(a)
    assert_same_bits(result.data, a.data[[3, 0, 1, 2, 4]])
    assert result.mask.tolist() == [False, False, False, True, False]


@pytest.mark.parametrize("make", [dict, pa.table, pd.DataFrame, pl.DataFrame])
def test_tables_with_no_rows_or_no_columns(make):
    for columns in ({}, {"a": np.zeros(0, "i2")}):
        table = make(columns)
        assert type(tables.sort(table)) is type(tables.take(table, [])) is type(table)
        assert_same_bits(tables.argsort(table), np.zeros(0, np.int64))


def test_all_columns_are_the_default_keys_and_a_repeated_key_changes_nothing():
    table = {"a": [1, 0, 1], "b": [5, 9, 2]}
    assert tables.argsort(table).tolist() == [1, 2, 0]
    assert tables.argsort(table, ["a", "a", "b"], descending=[0, 1, 1]).tolist() == [1, 0, 2]


def test_explain_and_profile(device):
    table = mixed_table(500)
    for function, argument in (
        (tables.sort, "name"),
        (tables.argsort, "x"),
        (tables.take, [1] * 900),
    ):
        gpusort.release_memory()
        plan = gpusort.explain(function, table, argument)
        with gpusort.profile() as recorded:
            function(table, argument)
        (call,) = recorded.calls
        assert (call.function, call.device) == (f"tables.{function.__name__}", device)
        assert gpusort.memory_info().peak == call.device_bytes <= plan.device_bytes


def test_polars_columns_with_no_name_or_their_own_categories():
    labels = pl.Series(list("cabd"), dtype=pl.Categorical(pl.Categories("own")))
    frame = pl.DataFrame({"": KEY, "label": labels})
    pl.testing.assert_frame_equal(tables.sort(frame, "label"), frame[[1, 2, 0, 3]])


def test_a_wide_frame_is_not_fragmented():
    frame = pd.DataFrame(np.random.default_rng(0).random((5, 120))).assign(name="a")
    result = tables.sort(frame, 0)
    pd.testing.assert_frame_equal(result, frame.sort_values(0))
    result["new"] = 1  # This would warn.


@pytest.mark.parametrize("index", [pd.RangeIndex(1, 9, 2), pd.date_range("2020", periods=4)])
@pytest.mark.parametrize("key", [[1, 2, 3, 4], [4, 3, 2, 1], KEY])
def test_an_index_keeps_its_step_where_pandas_would(index, key):
    series = pd.Series(key, index)
    expected = series.take(np.argsort(key, stable=True))
    pd.testing.assert_series_equal(tables.sort(series), expected, check_index_type=True)


def test_ordered_categories_need_no_order_of_their_own():
    table = pa.table(pd.DataFrame({"bin": pd.cut([9, 1, np.nan, 5], 3)}))
    assert tables.argsort(table).tolist() == [1, 3, 0, 2]


def test_a_few_rows_of_a_long_table():
    table = mixed_table(7000)
    assert_has_rows(tables.take(table, [6999, 0]), table, [6999, 0])


@pytest.mark.parametrize("kind", [pa.Table, pa.RecordBatch])
def test_an_index_that_only_arrows_metadata_describes_moves_with_its_rows(kind):
    frame = pd.DataFrame({"k": KEY}, pd.RangeIndex(100, 104, name="id"))
    table = kind.from_pandas(frame)
    for result, order in (
        (tables.sort(table, descending=True), [0, 2, 1, 3]),
        (tables.sort(table, "id", descending=True), [3, 2, 1, 0]),
        (tables.take(table, [2, 0, 3]), [2, 0, 3]),
    ):
        pd.testing.assert_frame_equal(result.to_pandas(), frame.take(order))
    plain = kind.from_pandas(frame.reset_index())
    assert_has_rows(tables.sort(plain, "k"), plain, ORDER)
