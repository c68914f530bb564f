"""What is particular to one kind of container."""

import datetime as dt
from collections import deque
from decimal import Decimal

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import gpusort
from gpusort import argsort, searchsorted, sort, sort_by_key, to_device, to_host

from ...producers import InterfaceProducer
from ...support import assert_same_bits, expected_order, run_python
from .cases import LEVELS, ZONED, from_polars, pl

needs_polars = pytest.mark.skipif(pl is None, reason="needs Polars")


def test_known_answers(device):
    levels = pd.Categorical(["high", "low", "medium"], LEVELS, ordered=True)
    assert argsort(levels).tolist() == [1, 2, 0]
    assert searchsorted(levels.sort_values(), ["high", "low", "medium"]).tolist() == [2, 0, 1]
    ids = [2**60 + 2, 2**60 + 1, None]
    assert argsort(pd.array(ids, "Int64")).tolist() == argsort(pa.array(ids)).tolist() == [1, 0, 2]
    times = pd.Series(pd.to_datetime(["2024-03-01", None, "2024-01-01"], utc=True))
    assert argsort(times).tolist() == [2, 0, 1]
    assert argsort(pd.Series(["b", None, "a"])).tolist() == [2, 0, 1]


def test_ids_with_one_null_are_not_rounded(device):
    ids = pd.array(2**60 + np.arange(1_000_000), "Int64")
    ids[5] = pd.NA
    with pytest.raises(TypeError, match="drop or fill the nulls"):
        gpusort.unique(ids)
    assert gpusort.top_k(ids[:9], 2)[0].tolist() == [2**60 + 8, 2**60 + 7]
    assert searchsorted(ids[[0, 1, 2, 5]], [2**60 + 1, None, np.nan], "right").tolist() == [2, 4, 4]
    assert np.isnan(gpusort.median(ids[:9]))


@pytest.mark.parametrize("make", [pa.array, from_polars(lambda: pl.Float64)])
def test_nulls_follow_nan_in_both_directions(device, make):
    column = make([None, np.nan, 1.0, -0.0, 0.0, np.nan, -np.inf])
    assert argsort(column).tolist() == [6, 3, 4, 2, 1, 5, 0]
    assert argsort(column, descending=True).tolist() == [2, 3, 4, 6, 1, 5, 0]
    assert gpusort.top_k(column, 5)[1].tolist() == [2, 3, 4, 6, 1]
    assert gpusort.unique(column, return_counts=True)[1].tolist() == [1, 2, 1, 2, 1]
    ordered = make([1.0, np.nan, np.nan, None])
    assert searchsorted(ordered, make([np.nan, None])).tolist() == [1, 3]
    assert searchsorted(ordered, np.nan, "right") == 3


@pytest.mark.parametrize("values", [[], [None, None]])
@pytest.mark.parametrize(
    "kind", [pa.null(), pa.int64(), pa.string(), pa.dictionary(pa.int8(), pa.string(), True)]
)
def test_nothing_but_nulls(device, values, kind):
    column = pa.array(values, kind)
    assert argsort(column, descending=True).tolist() == list(range(len(values)))
    assert pd.isna(sort(column)).tolist() == [True] * len(values)
    assert len(gpusort.unique(column)) == len(values[:1])
    assert searchsorted(column, column, device="auto").tolist() == [0] * len(values)


def test_chunks_with_dictionaries_of_their_own(device):
    def chunk(labels):
        return pa.DictionaryArray.from_arrays(np.arange(len(labels))[::-1], labels, ordered=True)

    column = pa.chunked_array([chunk(["low", "high"]), chunk(LEVELS)])
    assert sort(column).tolist() == ["low", "low", "medium", "high", "high"]
    with pytest.raises(TypeError, match="disagree"):
        sort(pa.chunked_array([chunk(["high", "low"]), chunk(LEVELS)]))


def test_values_that_are_not_categories(device):
    assert searchsorted(pd.Categorical(["a", "c", None]), ["b", "c", "d"], "right").tolist() == [
        1,
        2,
        2,
    ]
    with pytest.raises(TypeError, match="not among the categories"):
        searchsorted(pd.Categorical(LEVELS, LEVELS), "huge")
    with pytest.raises(TypeError, match="no value between two categories"):
        gpusort.median(pd.Categorical(LEVELS, LEVELS))
    assert gpusort.nanmedian(pd.Categorical([1, 2, None])) == 1.5


def test_zoned_times(device):
    times = pd.Series([*ZONED, None])
    assert sort(times)[0].tzinfo == ZONED[0].tzinfo
    assert gpusort.nanquantile(times, 0.25) == ZONED[0] + pd.Timedelta(minutes=10)
    assert searchsorted(times, dt.datetime(2024, 10, 27, 1, tzinfo=dt.UTC)) == 1
    assert searchsorted(times, times.dt.tz_convert("Asia/Tokyo")).tolist() == [0, 1, 2, 3]
    for naive in (np.datetime64("2024-10-27"), dt.datetime(2024, 10, 27)):
        with pytest.raises(TypeError, match="with a zone"):
            searchsorted(times, naive)
    nanoseconds = np.arange(3).astype("M8[ns]")
    assert searchsorted(nanoseconds, pd.Timestamp(2)) == 2


def test_keys_reach_the_gpu_as_they_are(gpu):
    times = pd.Series(pd.to_datetime(np.arange(1 << 15), utc=True))
    for column in (times, pd.Series(np.arange(1 << 15) % 7).astype(str).astype("category")):
        assert gpusort.explain(argsort, column).device == gpu
        plain = column.array.asi8 if column is times else column.array.codes
        assert np.shares_memory(gpusort._arrays.operands.order_keys(column), plain)


def test_columns_beside_a_device_array(gpu):
    keys = pd.Categorical(["high", None, "low"], LEVELS)
    (moved,) = sort_by_key(keys, to_device([1, 2, 3]), return_keys=False)
    assert to_host(moved).tolist() == [3, 1, 2]
    with pytest.raises(TypeError, match="beside a device array"):
        sort_by_key(keys, to_device([1, 2, 3]))
    assert to_host(searchsorted(pd.array([1, 5, None]), to_device([2, 9]))).tolist() == [1, 2]
    with pytest.raises(TypeError, match="cannot hold both nulls"):
        to_device(pa.array([2**60 + 1, None]))


def test_a_null_in_a_dictionary_is_no_label(device):
    column = pa.chunked_array([pa.array([1.0, None, 2.0]).dictionary_encode()])
    assert_array_equal(gpusort.fft.to_float(column), [1, np.nan, 2])
    assert_array_equal(sort(pa.table({"x": column}), axis=0)[:, 0], [1, 2, np.nan])


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pa.table, pytest.param(lambda c: pl.DataFrame(c), marks=needs_polars)]
)
def test_a_table_is_a_matrix_if_one_dtype_holds_it(device, make):
    assert sort(make({"a": [3, 1], "b": [0.5, 2]}), axis=0).tolist() == [[1, 0.5], [3, 2]]
    with pytest.raises(TypeError, match="columns one by one"):
        argsort(make({"a": [2**60 + 2, 2**60 + 1], "b": [0.5, 2]}), axis=0)
    words = make({"a": ["b", None, "a"], "b": ["x", "y", None]})
    assert argsort(words, axis=0, descending=True).tolist() == [[0, 1], [2, 0], [1, 2]]


def test_orders_that_no_array_holds_are_refused():
    levels = pd.Categorical(LEVELS, LEVELS)
    for container in (pd.DataFrame({"a": levels}), pd.MultiIndex.from_arrays([levels, [1, 2, 3]])):
        with pytest.raises(TypeError, match="sort_by_key"):
            argsort(container, axis=0)


@pytest.mark.parametrize("arrange", [lambda a, b: [a, b], lambda a, b: ([a], [b])])
@pytest.mark.parametrize("step", [1, -1])
def test_a_column_is_seen_anywhere_in_a_list(arrange, step):
    def rows(*pair):
        return arrange(*pair[::step])

    with pytest.raises(TypeError, match="drop or fill the nulls"):
        sort(rows(np.zeros(2), pa.array([2**53 + 1, None])))
    with pytest.raises(TypeError, match="sort_by_key"):
        argsort(rows(list(LEVELS), pd.Categorical(LEVELS, LEVELS)))
    exact = sort(rows([2**53 + 1, 0.5], pd.Series([2, 1])))
    assert exact.tolist() == list(rows([0.5, 2**53 + 1], [1, 2]))
    order = argsort(rows(["x", "z", "y"], pd.Series(["b", None, "a"])))
    assert order.tolist() == list(rows([0, 2, 1], [2, 0, 1]))


def test_a_list_of_columns_is_read_as_a_table_is():
    ids = pd.array([2**60 + 2, 2**60 + 1, None], "Int64")
    with pytest.raises(TypeError, match="drop or fill the nulls"):
        argsort([ids, ids])
    with pytest.raises(TypeError, match="sort_by_key"):
        argsort([pd.Categorical(LEVELS, LEVELS)] * 2)
    assert argsort([pd.Series(["b", None, "a"]), ["x", "z", "y"]]).tolist() == [
        [2, 0, 1],
        [0, 2, 1],
    ]
    assert sort(pd.DataFrame({"a": pd.Categorical([2, 1])}), axis=0).tolist() == [[1], [2]]
    with pytest.raises(TypeError, match="columns one by one"):
        sort(pa.table({"a": np.array([1], "M8[ns]"), "b": ["x"]}), axis=0)


@pytest.mark.parametrize(
    "make", [pa.array, pytest.param(lambda v: pl.Series(v), marks=needs_polars)]
)
def test_lists_in_a_column_are_not_rounded(make):
    with pytest.raises(TypeError, match="drop or fill the nulls"):
        sort_by_key([2, 1], make([[2**60 + 1, None], [3]]))
    assert list(map(list, sort_by_key([2, 1], make([[2**60 + 1], []]))[1])) == [[], [2**60 + 1]]


def test_a_column_of_dask_keeps_its_order():
    frames = pytest.importorskip("dask.dataframe")
    column = frames.from_pandas(pd.Series(pd.Categorical(["high", "low", "medium"], LEVELS)), 2)
    assert argsort(column).tolist() == [1, 2, 0]


@needs_polars
def test_polars_needs_no_pyarrow_and_keeps_its_matrices():
    code = """
        sys.modules["pyarrow"] = None
        import polars as pl
        print(gpusort.argsort(pl.Series(["b", None, "a"])))
    """
    assert run_python(code, imports="import sys, gpusort") == "[2 0 1]"
    vectors = pl.Series([[2, None], [4, 3]], dtype=pl.Array(pl.Int8, 2))
    assert_array_equal(sort(vectors), [[2, np.nan], [3, 4]])


def test_no_library_is_imported_unasked():
    code = "gpusort.sort(range(3)); print({'pandas', 'polars', 'pyarrow'} & set(sys.modules))"
    assert run_python(code, imports="import sys, gpusort") == "set()"


def test_lists_keep_their_values():
    assert_same_bits(sort([2**63 + 2, 2**63 + 1, 1]), np.array([1, 2**63 + 1, 2**63 + 2], "u8"))
    assert argsort(deque([2**60 + 2, 2**60 + 1, 0.5])).tolist() == [2, 1, 0]
    assert sort(range(2**63 + 1, 2**63 - 2, -1)).tolist() == [2**63 - 1, 2**63, 2**63 + 1]
    assert argsort([2**60 + 2, np.int64(2**60 + 1), 0.5, np.nan, -1]).tolist() == [4, 2, 1, 0, 3]
    assert sort([[2**60, 0.5], [1e300, np.inf]]).dtype == np.float64
    assert argsort(["p", np.nan, "a\0", "a"]).tolist() == [3, 2, 0, 1]
    assert sort_by_key([2, 1], [10, "a"])[1].tolist() == ["a", 10]
    with pytest.raises(TypeError, match="'<' not supported"):
        sort([10, 9, "a"])
    with pytest.raises(TypeError, match="coarser unit"):
        sort([np.datetime64("9999-01-01"), np.datetime64(1, "ns")])


def test_nan_among_objects(device):
    a = np.array([[3, np.nan, 1, 2.5], [np.nan, 2, 1, 0]], object)
    assert argsort(a).tolist() == [[2, 3, 0, 1], [3, 2, 1, 0]]
    assert argsort(np.ma.array(a[0], mask=[0, 0, 1, 0]), descending=True).tolist() == [0, 3, 1, 2]
    assert gpusort.unique(a)[:-1].tolist() == [0, 1, 2, 2.5, 3]
    assert_array_equal(gpusort.rankdata(a[0], nan_policy="omit"), [3, np.nan, 1, 2])


def test_other_missing_values_in_numpys_own_arrays(device):
    assert argsort(np.array([3, pd.NA, 1], object)).tolist() == [2, 0, 1]
    words = np.array(["b", np.nan, "a", np.nan], np.dtypes.StringDType(na_object=np.nan))
    assert argsort(words, descending=True).tolist() == [0, 2, 1, 3]
    assert gpusort.unique(words, return_counts=True)[1].tolist() == [1, 1, 2]
    rows = np.array([[1, np.nan, 3.0], [2, 4, 9]], object)
    assert gpusort.nanmedian(rows, 1, device="auto").tolist() == [2, 4]


def test_objects_are_sought_among_nan():
    a = np.array([1, 2, np.nan, np.nan, np.nan])
    assert searchsorted(a, [Decimal(2), Decimal(9)], "right").tolist() == [2, 2]
    assert searchsorted(a.astype(object), [2, 9, np.nan]).tolist() == [1, 2, 2]
    days = np.array([1, 2], "m8[D]")
    assert searchsorted(days, [dt.timedelta.max, dt.timedelta(2)]).tolist() == [2, 1]


@pytest.mark.parametrize("dtype", [object, ml_dtypes.bfloat16])
def test_a_plan_expands_no_broadcast_array(dtype):
    a = np.broadcast_to(np.ones((), dtype), (1 << 20, 1 << 20))
    assert gpusort.explain(argsort, a, device="cpu").device == "cpu"


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float8_e4m3fn", "int4"])
def test_dtypes_of_ml_dtypes(device, name):
    exact = np.array([[1, -2 if name == "int4" else np.nan, 3, -1], [2, 2, -4, 0]], "f4")
    a = exact.astype(getattr(ml_dtypes, name))
    for descending in (False, True):
        order = expected_order(exact, descending=descending)
        assert_array_equal(argsort(a, descending=descending), order)
        expected = np.take_along_axis(a, order, -1)
        assert_same_bits(sort(a, descending=descending, stable=True), expected)
        unstable = sort(a, descending=descending)  # NumPy's own may change the bits of a NaN.
        assert unstable.dtype == a.dtype
        assert_array_equal(unstable.astype("f4"), expected.astype("f4"))
    values, positions = gpusort.top_k(a, 2)
    assert_array_equal(positions, order[:, :2])
    assert_same_bits(values, np.take_along_axis(a, positions, -1))
    assert_array_equal(gpusort.unique(a).astype("f4"), np.unique(exact))
    assert_array_equal(gpusort.nanmedian(a, 1).astype("f4"), np.nanmedian(exact, 1))
    assert_array_equal(searchsorted(sort(a[1]), a), np.sort(exact[1]).searchsorted(exact))
    assert_same_bits(sort_by_key(a[0], descending=True)[0], a[0][order[0]])
    assert argsort(np.ma.array(a[0]), descending=True).tolist() == order[0].tolist()


@pytest.mark.parametrize("name", ["float8_e5m2", "int4"])
def test_such_numbers_on_a_gpu_never_pass_for_bytes(gpu, name):
    a = np.array([1, -2, 3], getattr(ml_dtypes, name))
    own = to_device(a)
    assert_same_bits(to_host(own), a)
    unnamed = InterfaceProducer(own, typestr=a.dtype.str, descr=[("", a.dtype.str)])
    for keys in (own, InterfaceProducer(own), unnamed, to_host(unnamed)):
        for function in (sort, gpusort.unique, lambda keys: gpusort.top_k(keys, 1)):
            with pytest.raises(TypeError, match=f"{name}|bfloat16 or the like"):
                function(keys)


def test_a_subclass_whose_methods_take_only_keywords(device):
    class Keywords(np.ndarray):
        def argsort(self, *, axis=-1, kind=None, order=None, stable=None):
            return np.asarray(self).argsort(axis, kind, order, stable=stable)

        def sort(self, *, axis=-1, kind=None, order=None, stable=None):
            np.asarray(self).sort(axis, kind, order, stable=stable)

        def take(self, indices, *, axis=None, out=None, mode="raise"):
            return super().take(indices, axis, out, mode)

    a = np.array([2, 3, 1]).view(Keywords)
    for descending, order in [(False, [2, 0, 1]), (True, [1, 0, 2])]:
        assert argsort(a, descending=descending).tolist() == order
        assert sort(a, descending=descending).tolist() == a[order].tolist()
        assert sort_by_key(a, a, descending=descending)[1].tolist() == a[order].tolist()


@pytest.mark.parametrize("descending", [(False, True), [False], np.array([False, True]), "no"])
def test_several_directions_are_for_sort_by_key(device, descending):
    a = np.arange(3)
    for function in (sort, argsort):
        with pytest.raises(TypeError, match="sort_by_key"):
            function((a, a), descending=descending)
