"""Each kind of table, column and array comes back as it should."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpusort
from gpusort import tables

from ..external.support import in_pieces
from ..support import assert_same_bits
from ..tables.cases import assert_has_rows, mixed_table, order_in_python
from .oracle import HOWS

PIECE_LENGTH = 100
NAN = float("nan")


def groups_in_python(table, by):
    """The rows of each group, in order."""
    keys = [[None if x != x else x for x in table[name].to_pylist()] for name in by]
    groups = {}
    for row in order_in_python(keys, [False] * len(by)):
        groups.setdefault(tuple(key[row] for key in keys), []).append(row)
    return list(groups.values())


@pytest.mark.parametrize("by", [["name"], ["flag", "x"], ["view", "few"], ["label", "price"]])
def test_every_layout_as_a_key(route, by):
    table = mixed_table(301)
    groups = groups_in_python(table, by)
    result = tables.aggregate(table, by, {"n": ("list", "count"), "end": ("list", "last")})
    assert_has_rows(result.select(by), table.select(by), [rows[0] for rows in groups])
    assert result["n"].to_pylist() == list(map(len, groups))
    assert result["end"].to_pylist() == [rows[-1:] for rows in groups]
    kept = tables.drop_duplicates(table, by, keep="last")
    assert_has_rows(kept, table, sorted(rows[-1] for rows in groups))


def test_every_layout_as_values(route):
    table, hows = mixed_table(301), {"min": min, "max": max, "first": lambda own: own[0]}
    hows |= {"count": len, "nunique": lambda own: len(set(own))}
    names = ["x", "flag", "name", "view", "label", "price", "few"]
    result = tables.aggregate(table, "few", {n + how: (n, how) for how in hows for n in names})
    groups = groups_in_python(table, ["few"])
    for name in names:
        values = table[name].to_pylist()
        assert result[f"{name}max"].type == table[name].type
        present = [
            [x for x in map(values.__getitem__, rows) if x is not None and x == x]
            for rows in groups
        ]
        for how, reduce in hows.items():
            expected = [
                reduce(own) if own or how in ("count", "nunique") else None for own in present
            ]
            assert result[name + how].to_pylist() == expected, (name, how)


SALES = pa.table(
    {
        "shop": ["b", None, "a", "b"],
        "price": [1.5, NAN, None, 2.5],
        "time": pa.array([10, 20, None, 15], pa.timestamp("ms", "Asia/Tokyo")),
    },
    metadata={"source": "till"},
)
OUTPUTS = {"mean": ("price", "mean"), "n": ("price", "count"), "when": ("time", "mean")}
SUMMARY = pa.table(
    {
        "shop": ["a", "b", None],
        "mean": [None, 2.0, None],
        "n": [0, 2, 0],
        "when": pa.array([None, 12, 20], SALES["time"].type),
    },
    metadata={"source": "till"},
)
FORMS = {
    "table": (lambda t: t, lambda a, b: a.equals(b, check_metadata=True)),
    "batch": (
        lambda t: (
            t.combine_chunks().to_batches()[0]
            if len(t)
            else pa.RecordBatch.from_pylist([], t.schema)
        ),
        pa.RecordBatch.equals,
    ),
    "polars": (pl.from_arrow, lambda a, b: a.schema == b.schema and a.equals(b)),
    "pandas": (pa.Table.to_pandas, pd.DataFrame.equals),
    "dict": (
        lambda t: dict(t.to_pandas().items()),
        lambda a, b: list(a) == list(b) and all(a[name].equals(b[name]) for name in a),
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("length", [4, 0])
def test_the_same_kind_of_table(device, form, length):
    convert, are_equal = FORMS[form]
    given = convert(SALES[:length])
    assert are_equal(tables.aggregate(given, "shop", OUTPUTS), convert(SUMMARY[:length]))
    kept = SALES.drop_columns("price")
    assert are_equal(tables.drop_duplicates(convert(kept[:length]), "time"), convert(kept[:length]))


def test_a_level_of_the_index_is_a_key(device):
    series = pd.Series([1, 2, 4], pd.Index(list("xyx"), name="k"), name="v")
    expected = pd.DataFrame({"k": ["x", "y"], "total": [5, 2]})
    for given in (series, series.to_frame()):
        pd.testing.assert_frame_equal(
            tables.aggregate(given, "k", {"total": ("v", "sum")}), expected
        )
    named = {"total": pd.NamedAgg("v", "sum")}
    pd.testing.assert_frame_equal(
        tables.aggregate(series.reset_index(), ["k", "k"], named), expected
    )


def test_lone_columns_lose_their_duplicates(device):
    assert tables.drop_duplicates(pa.array([True, None, True, False])).to_pylist() == [
        True,
        None,
        False,
    ]
    assert tables.drop_duplicates(pa.array(["", None, ""]), keep="last").to_pylist() == [None, ""]
    assert tables.drop_duplicates(pl.Series("s", [3, 1, 3])).to_list() == [3, 1]


@pytest.mark.parametrize("encode", [lambda a: a, pa.Array.dictionary_encode])
def test_nan_and_null_are_one_group(route, encode):
    keys = encode(pa.array([NAN, 1.0, None, -NAN, 0.0, -0.0] * 30))
    found, counts = gpusort.reduce_by_key(keys, np.ones(180), how="count")
    assert (str(found.tolist()), counts.tolist()) == ("[0.0, 1.0, nan]", [60, 30, 90])


@pytest.mark.parametrize(
    "keys",
    [
        np.array([b"b", b"a", b"b"]),
        np.array(["b", "a", "b"], ">U70"),
        np.array(["b", "a", "b"], "T"),
        np.array([2, 1, 2], ">i4"),
        np.array([2, 9, 1, 9, 2], "f2")[::2],
        np.array([complex(NAN, 1), 1, complex(2, NAN)]),
        np.array(["NaT", "2020", "NaT"], "M8[D]"),
        np.array([datetime.date(2021, 1, 1), datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array([None, decimal.Decimal(1), NAN]),
        np.array([2**70, 1, 2**70]),
    ],
    ids=lambda keys: str(keys.dtype),
)
def test_numpy_keys_keep_their_dtype(device, keys):
    found, sums = gpusort.reduce_by_key(keys, np.array([1, 2, 4], ">i2"), how="sum")
    assert (found.dtype, repr(found), sums.tolist()) == (keys.dtype, repr(keys[[1, 0]]), [2, 5])


def test_any_byte_but_zero_is_true(route):
    flags, ones = np.tile(np.array([2, 0, 1, 255], "u1"), 60).view("?"), np.ones(240)
    keys, counts = gpusort.reduce_by_key(flags, ones, how="count")
    assert (keys.tolist(), counts.tolist()) == ([False, True], [60, 180])
    assert tables.drop_duplicates(flags).tolist() == [True, False]
    assert gpusort.reduce_by_key(ones, flags, how="nunique")[1].tolist() == [2]
    assert gpusort.top_k_by_key(ones, flags, 3).tolist() == [0, 2, 3]


def test_columns_give_numpy_arrays(device):
    keys = (pl.Series(["b", None, "b"]), pd.Categorical([5, 5, 5]))
    values = (pa.array([1, None, 2]), pd.array([True, None, True]), pd.Series(list("zyx")))
    (words, fives), *results = gpusort.reduce_by_key(keys, *values, how=("max", "sum", "min"))
    assert {type(a) for a in (words, fives, *results)} == {np.ndarray}
    assert str([a.tolist() for a in (words, fives, *results)]) == str(
        [["b", None], [5, 5], [2.0, NAN], [2, 0], ["x", "y"]]
    )


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f2", "f4", "f8"])
def test_empty_results_have_the_dtypes_of_any_others(device, dtype):
    def dtypes(count):
        keys, values = np.zeros(count, "i2"), np.ones(count, dtype)
        results = [*gpusort.reduce_by_key(keys, *[values] * len(HOWS), how=tuple(HOWS))]
        results += [gpusort.rank_by_key(keys, values), gpusort.top_k_by_key(keys, values, 1)]
        results += [gpusort.rolling_quantile(values, 2), gpusort.isin(values, [1])]
        assert {a.shape for a in results} == {(count,)}
        return [a.dtype for a in results]

    assert dtypes(0) == dtypes(1)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("?", "i8 f8 f8"),
        ("u1", "u8 f8 f8"),
        ("i4", "i8 f8 f8"),
        ("f2", "f4 f4 f8"),
        (">f4", "f4 f4 f8"),
    ],
)
def test_the_dtypes_of_a_sum_a_mean_and_a_quantile(device, dtype, expected):
    _, *results = gpusort.reduce_by_key([0], *[np.ones(1, dtype)] * 3, how=("sum", "mean", 0.5))
    assert [a.dtype for a in results] == list(map(np.dtype, expected.split()))


@pytest.mark.parametrize("length", [600, 0])
@pytest.mark.parametrize("hows", [("sum", "max", "count"), ("median", "first", "std")])
def test_device_arrays(gpu, length, hows):
    rng = np.random.default_rng(0)
    major, minor = rng.integers(0, 3, 2 * length).astype("f4"), rng.integers(0, 9, length, "i1")
    x, y = rng.standard_normal(length), rng.integers(0, 99, length).astype(">u2")
    on_gpu = (gpusort.to_device(major)[::-2], minor), gpusort.to_device(x), y
    on_host = (major[::-2], minor), x, y.astype("u2")

    def results(keys, a, b):
        found, *rest = gpusort.reduce_by_key(keys, a, b, a, how=hows)
        return [*found, *rest, gpusort.rank_by_key(keys, a), gpusort.top_k_by_key(keys, b, 2)]

    for actual, expected in zip(results(*on_gpu), results(*on_host), strict=True):
        assert type(actual) is gpusort.DeviceArray
        assert_same_bits(gpusort.to_host(actual), expected)


def test_under_a_real_limit(tiny_budgets):
    table, limit = mixed_table(1501), 96 << 10
    outputs = {"a": ("x", "sum"), "b": ("x", "median"), "c": ("view", "max"), "d": ("few", "last")}
    expected = tables.aggregate(table, ["flag", "name"], outputs, device="cpu")
    actual = in_pieces(tables.aggregate, table, ["flag", "name"], outputs, limit=limit)
    assert_has_rows(actual, expected, range(len(expected)))
    kept = in_pieces(tables.drop_duplicates, table, "name", limit=limit)
    assert_has_rows(kept, table, sorted(rows[0] for rows in groups_in_python(table, ["name"])))


def test_objects_with_no_order_can_still_be_told_apart(device):
    mixed = np.array([1, "a", 1.0, None, "a"], object)
    assert tables.drop_duplicates(mixed).tolist() == [1, "a", None]
    assert gpusort.reduce_by_key(np.zeros(5), mixed, how="nunique")[1].tolist() == [2]
