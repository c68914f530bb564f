"""bfloat16 in every function. The oracles work on float32, which holds it exactly."""

import os
import sys

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

import gpusort
from gpusort import _native
from gpusort._arrays import bfloat16
from gpusort._arrays.device_view import DLPACK_DTYPES
from gpusort._external import sorters

from ..external.conftest import TUNING
from ..external.support import in_pieces
from ..ops.rows.support import (
    PATHS,
    assert_partitioned,
    assert_partitions,
    each_array,
    expected_ranks,
    expected_top_k,
    expected_unique,
)
from ..producers import DLPackProducer, InterfaceProducer, real
from ..support import assert_same_bits, assert_same_values, expected_order, expected_sort, sized

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN", "ignore:invalid value")

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
# Zero, the least subnormal, 1, the greatest, infinity, and the least, the usual and the greatest
# NaN. The last two are finite, but would be an infinity and a NaN as float16.
MAGNITUDES = [0, 1, 0x3F80, 0x7F7F, 0x7F80, 0x7F81, 0x7FC0, 0x7FFF, 0x7C00, 0x7E00]


def wide(a):
    return (np.asarray(a).view("u2").astype("u4") << 16).view("f4")


def awkward(shape, seed=0):
    rng = np.random.default_rng(seed)
    special = rng.choice(MAGNITUDES, shape) | rng.choice([0, 0x8000], shape)
    bits = np.where(rng.random(shape) < 1 / 3, special, rng.integers(1 << 16, size=shape))
    return bits.astype("u2").view(BFLOAT16)


def normal(shape, seed=0, nan_share=0.0):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(shape) < nan_share, np.nan, rng.standard_normal(shape) * 1e6)
    return values.astype(BFLOAT16)


def nearest(values):
    """The bfloat16 nearest to each double, as float32. It is not for subnormal numbers."""
    mantissas, exponents = np.frexp(np.asarray(values, "f8"))
    return np.ldexp(np.rint(mantissas * 256) / 256, exponents).astype("f4")


@pytest.fixture
def _without_ml_dtypes(monkeypatch):
    def forget():
        bfloat16.find_dtype.cache_clear()
        DLPACK_DTYPES.pop(256 * 4 + 16, None)

    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    forget()
    yield
    forget()


class Caller:
    """Calls a function in some place. Its bfloat16 results come back as float32."""

    def __init__(self, upload):
        self.upload = upload

    def __call__(self, function, *args, **kwargs):
        self.dtypes = []
        kwargs = {name: each_array(self.upload or np.asarray, x) for name, x in kwargs.items()}
        results = function(*each_array(self.upload or np.asarray, args), **kwargs)
        return self._download(results)

    def _download(self, result):
        if isinstance(result, tuple):
            return tuple(map(self._download, result))
        assert isinstance(result, gpusort.DeviceArray) == bool(self.upload)
        self.dtypes.append("bfloat16" if "bfloat16" in str(result.dtype) else result.dtype.name)
        values = gpusort.to_host(result)
        return wide(values) if values.dtype == BFLOAT16 else values


@pytest.fixture(params=["cpu", "default", "teams", "resident-default", "stand-in"])
def call(request):
    gpusort.set_device("cpu")
    if request.param != "cpu":
        request.getfixturevalue("gpu")
        _native.tune_sort(**PATHS.get(request.param, {}))
    if request.param == "stand-in":
        request.getfixturevalue("_without_ml_dtypes")
    is_resident = request.param in ("resident-default", "stand-in")
    return Caller((lambda a: DLPackProducer(gpusort.to_device(a))) if is_resident else None)


@pytest.mark.parametrize("descending", [False, True])
def test_sorts_on_every_path(path, descending):
    for shape, axis in (((sized(70_001, 3001),), -1), ((300, 5), 0)):
        a = awkward(shape)
        order, options = expected_order(wide(a), axis, descending), {"descending": descending}
        expected = np.take_along_axis(a, order, axis)
        assert_array_equal(gpusort.argsort(a, axis, **options), order)
        assert_same_bits(gpusort.sort(a, axis, stable=True, **options), expected)
        assert_same_values(wide(gpusort.sort(a, axis, **options)), wide(expected))
    keys, order = a[:, 0], order[:, 0]
    found, moved = gpusort.sort_by_key(keys, a, **options)
    assert_same_bits(found, keys[order])
    assert_same_bits(moved, a[order])


def test_every_value_in_place(device):
    a = np.random.default_rng(0).permutation(1 << 16).astype("u2").view(BFLOAT16)
    expected = a[expected_order(wide(a))]
    assert gpusort.sort(a, stable=True, out=a) is a
    assert_same_bits(a, expected)


@pytest.mark.parametrize("function", [gpusort.sort, gpusort.argsort, gpusort.unique])
def test_it_takes_the_memory_of_float16(gpu, function):
    a = awkward(100_000)
    ours, halves = (gpusort.explain(function, x) for x in (a, a.view("f2")))
    assert (ours.algorithm, ours.device_bytes) == (halves.algorithm, halves.device_bytes)


def test_orders_and_selections(call):
    a = awkward((3, 700))
    exact, tied = wide(a), awkward(700, 1)
    for descending, mode in ((False, "smallest"), (True, "largest")):
        found = call(gpusort.sort, a, stable=True, descending=descending)
        assert_same_bits(found, expected_sort(exact, -1, descending))
        assert call.dtypes == ["bfloat16"]
        values, indices = call(gpusort.top_k, a, 50, mode=mode)
        assert_same_bits(values, expected_top_k(exact, 50, mode=mode)[0])
        assert_array_equal(indices, expected_top_k(exact, 50, mode=mode)[1])
        assert call.dtypes == ["bfloat16", "int64"]
    assert_partitioned(call(gpusort.partition, a, 300), exact, 300)
    assert_partitions(call(gpusort.argpartition, a, 300), exact, 300)
    found = call(gpusort.partition, a, 300, descending=True)
    assert_same_values(found[:, 300], expected_sort(exact, -1, True)[:, 300])
    assert_array_equal(call(gpusort.lexsort, (a[0], tied)), np.lexsort((exact[0], wide(tied))))
    (_, second), moved = call(gpusort.sort_by_key, (tied, a[0]), a[1])
    assert_same_bits(second, exact[0][np.lexsort((exact[0], wide(tied)))])
    assert_same_bits(moved, exact[1][np.lexsort((exact[0], wide(tied)))])
    assert_same_bits(call(gpusort.take, a, np.array([5, -1]), 1), exact[:, [5, -1]])


def test_distinct_values_and_ranks(call):
    a = awkward(900)
    rows = a.view("u2")[np.random.default_rng(0).integers(9, size=(200, 2))].view(BFLOAT16)
    for keys, options in ((a, {}), (a, {"equal_nan": False}), (rows, {"axis": 0})):
        found = call(gpusort.unique, keys, True, True, True, **options)
        expected = expected_unique(wide(keys), True, True, True, **options)
        for actual, wanted in zip(found, expected, strict=True):
            assert_same_values(actual, wanted)
        assert call.dtypes[0] == "bfloat16"
    assert_same_values(call(gpusort.unique_values, a), np.unique(wide(a), equal_nan=False))
    for policy in ("omit", "propagate"):
        found = call(gpusort.rankdata, a, nan_policy=policy)
        assert_array_equal(found, expected_ranks(wide(a), nan_policy=policy))


@pytest.mark.parametrize("dtype", [BFLOAT16, "f2", "f8", "i4", "c8"])
def test_searches_compare_exact_values(call, dtype):
    a = np.concatenate([awkward(300), np.arange(250, 270).astype(BFLOAT16)])
    with np.errstate(all="ignore"):
        other = np.concatenate([wide(a[::3]), np.arange(250, 270, 0.5)]).astype(dtype)
    exact = {id(a): wide(a), id(other): wide(other) if dtype is BFLOAT16 else other}
    for x, y in ((a, other), (other, a)):
        keys, queries = (exact[id(z)].astype("c16" if dtype == "c8" else "f8") for z in (x, y))
        order = keys.argsort()
        for side in ("left", "right"):
            found = call(gpusort.searchsorted, x[order], y, side)
            assert_array_equal(found, keys[order].searchsorted(queries, side))
        assert_array_equal(call(gpusort.isin, y, x), (queries[:, None] == keys).any(1))


def test_beside_columns_and_objects(device):
    a = np.array([1, 2.5, np.nan], BFLOAT16)
    column = pd.array([1, 3, None], "Int64")
    assert gpusort.isin(a, column).tolist() == [True, False, False]
    assert gpusort.isin(column, a).tolist() == [True, False, False]
    assert gpusort.searchsorted(column, a).tolist() == [0, 1, 2]
    assert gpusort.searchsorted(a, [2, None]).tolist() == [1, 2]


def test_quantiles_are_those_of_float32_rounded(call):
    a = normal((6, 200), nan_share=0.002)
    a[0, :100], a[0, 100:] = -3e38, 3e38  # Their difference overflows.
    exact, q = wide(a), np.array([0, 0.3, 0.9])
    for name, args in (("median", ()), ("quantile", (0.3,)), ("percentile", (30,))):
        for function in (name, f"nan{name}"):
            found = call(getattr(gpusort, function), a[1:], *args, axis=1)
            assert_same_values(found, nearest(getattr(np, function)(exact[1:], *args, axis=1)))
            assert call.dtypes == ["bfloat16"]
    assert call(gpusort.quantile, a[0], 0.5) == 0
    assert np.isnan(call(gpusort.median, a))
    assert call.dtypes == ["bfloat16"]
    assert_same_values(call(gpusort.nanquantile, a[1:], q), np.nanquantile(exact[1:], q))
    found = call(gpusort.nanquantile, a, q, method="nearest")
    assert_same_values(found, np.nanquantile(exact, q, method="nearest"))
    assert call.dtypes == ["bfloat16"]
    assert call(gpusort.quantile, np.arange(5.0), np.array([0.25], BFLOAT16)) == 1

    weights, options = abs(normal(a.shape, 1)), {"method": "inverted_cdf"}
    found = call(gpusort.nanquantile, a, q, weights=weights, **options)
    assert_same_values(found, np.nanquantile(exact, q, weights=wide(weights), **options))
    assert call.dtypes == ["bfloat16"]


def test_rolling_quantiles_are_rounded_once(call):
    a = normal(500, nan_share=0.05)
    a[[100, 200]] = np.inf, 2.0**125
    expected = pd.Series(wide(a), dtype="f8").rolling(9, min_periods=7).quantile(0.3)
    assert_same_values(call(gpusort.rolling_quantile, a, 9, 0.3, min_periods=7), nearest(expected))
    assert call.dtypes == ["bfloat16"]


def test_groups(call):
    a = normal(400, nan_share=0.1)
    keys = np.random.default_rng(0).choice([-0.0, 0, -1, 2.0**125, np.nan], 400).astype(BFLOAT16)
    groups = pd.Series(wide(a), dtype="f8").groupby(wide(keys), dropna=False)
    how = ("sum", "mean", "std", "median", "min", "max", "first", "count", "nunique")
    found_keys, *found = call(gpusort.reduce_by_key, keys, *[a] * len(how), how=how)
    assert call.dtypes == ["bfloat16", *["float32"] * 4, *["bfloat16"] * 3, "int64", "int64"]
    assert_array_equal(found_keys, [-1, 0, 2.0**125, np.nan])
    assert_allclose(found, groups.agg(how).T, 1e-6)
    assert_array_equal(call(gpusort.rank_by_key, keys, a), groups.rank())
    assert_array_equal(call(gpusort.top_k_by_key, keys, a, 1), groups.idxmax())


def test_tables(device):
    table = {"key": awkward(600), "row": np.arange(600)}
    exact = wide(table["key"])
    order = expected_order(exact, descending=True)
    assert_same_bits(gpusort.tables.sort(table, "key", descending=True)["key"], table["key"][order])
    kept = gpusort.tables.drop_duplicates(table, "key")["row"]
    assert_array_equal(kept, np.sort(np.unique(exact, return_index=True)[1]))
    counts = gpusort.tables.aggregate(table, "key", {"count": ("row", "count")})["count"]
    assert_array_equal(counts, np.unique(exact, return_counts=True)[1])


def test_spectra(call):
    a, window = normal((2, 512)), normal(128, 1)
    exact = wide(a).astype("f8")
    assert_same_bits(call(gpusort.fft.to_float, a), wide(a))
    assert_allclose(call(gpusort.fft.rfft, a), np.fft.rfft(exact), atol=100)
    assert call.dtypes == ["complex64"]
    expected = np.fft.fft(exact.view("c16"))
    assert_allclose(call(gpusort.fft.fft, a, iq="interleaved"), expected, atol=100)
    expected = scipy.signal.welch(exact, window=wide(window).astype("f8"), detrend="linear")[1]
    found = call(gpusort.signal.welch, a, window=window, detrend="linear")[1]
    assert_allclose(found, expected, 1e-3)
    expected = scipy.signal.resample_poly(exact, 2, 3, axis=1)
    assert_allclose(call(gpusort.signal.resample_poly, a, up=2, down=3, axis=1), expected, atol=1)


def test_products_are_float32(call):
    a, b, c = np.random.default_rng(0).integers(-200, 200, (3, 20, 20))
    for other in (BFLOAT16, "f4", "f2", "i2"):
        found = call(gpusort.matmul, a.astype(BFLOAT16), b.astype(other))
        assert_same_values(found, (a @ b).astype("f4"))
    a16, b16, c16 = (x.astype(BFLOAT16) for x in (a, b, c))
    assert_same_values(call(gpusort.sgemm, 2, a16, b16, 3, c16), (2 * a @ b + 3 * c).astype("f4"))


def test_empty_arrays(call):
    a = np.zeros((0, 4), BFLOAT16)
    for function, args, shape in (
        (gpusort.sort, (a,), (0, 4)),
        (gpusort.partition, (a, 1), (0, 4)),
        (gpusort.top_k, (a, 2), (0, 2)),
        (gpusort.unique, (a,), (0,)),
        (gpusort.median, (a, 1), (0,)),
        (gpusort.quantile, (a, 0.5, 1), (0,)),
        (gpusort.rolling_quantile, (a, 2), (0, 4)),
        (lambda a: gpusort.reduce_by_key(a, a, how="min"), (a[:, 0],), (0,)),
    ):
        found = call(function, *args)
        assert (found[0] if isinstance(found, tuple) else found).shape == shape
        assert call.dtypes[0] == "bfloat16"
    assert call(gpusort.searchsorted, a[:, 0], normal(2)).tolist() == [0, 0]
    assert call(gpusort.isin, normal(2), a).tolist() == [False, False]


def test_in_pieces(gpu, monkeypatch):
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    _native.tune_sort(**TUNING)
    a = awkward(12_000)
    exact, ordered = wide(a), a[expected_order(wide(a))]
    assert_same_bits(in_pieces(gpusort.sort, a, stable=True), ordered)
    assert_same_values(wide(in_pieces(gpusort.unique, a)), np.unique(exact))
    found = in_pieces(gpusort.rankdata, a, nan_policy="omit", limit=40_000)
    assert_array_equal(found, expected_ranks(exact, nan_policy="omit"))
    found = in_pieces(gpusort.searchsorted, ordered, a[:99])
    assert_array_equal(found, wide(ordered).searchsorted(exact[:99]))
    weights, options = abs(normal(a.shape)), {"method": "inverted_cdf"}
    found = in_pieces(gpusort.nanquantile, a, 0.3, weights=weights, **options)
    assert found == np.nanquantile(exact, 0.3, weights=wide(weights), **options)


def test_dask(device):
    import dask.array as da

    import gpusort.dask

    a = awkward(500)
    found = gpusort.dask.sort(da.from_array(a, 200), descending=True).compute(scheduler="sync")
    assert_same_bits(found, a[expected_order(wide(a), descending=True)])


@pytest.mark.parametrize("has_ml_dtypes", [True, False])
def test_a_device_array(gpu, request, has_ml_dtypes):
    if not has_ml_dtypes:
        request.getfixturevalue("_without_ml_dtypes")
    a = np.array([3, -1, 2.0**100], BFLOAT16)
    d = gpusort.sort(InterfaceProducer(gpusort.to_device(a)))
    assert "dtype=bfloat16" in repr(d)
    assert gpusort.to_host(d).dtype == (BFLOAT16 if has_ml_dtypes else "f4")
    assert (float(d[0]), d.astype("f8").tolist()) == (-1, [-1, 3, 2**100])
    d[1] = 257.5
    assert gpusort.sort(d, descending=True, out=DLPackProducer(d)).__dlpack__ == d.__dlpack__
    assert d.tolist() == [2**100, 258, -1]
    # Just past a tie, just short of one, and past the greatest.
    for doubles in ([1 + 2**-8 + 2**-40, 1 + 3 * 2**-8 - 2**-40, 257], [1e39, 259, np.nan]):
        column = np.array(doubles)[:, None]
        for source in (gpusort.to_device(column), column):
            with np.errstate(over="ignore"):
                gpusort.median(source, 1, out=d)
                assert_array_equal(d.astype("f4"), nearest(doubles))


def test_a_structure_is_left_to_numpy(gpu):
    with pytest.raises(TypeError, match="cannot sort keys of dtype"):
        gpusort.sort(np.zeros(3, [("x", BFLOAT16), ("y", "i2")]))
    look_alike = np.array([(-1,), (-2,)], [("bfloat16", "i2")])
    assert gpusort.sort(look_alike).tolist() == [(-2,), (-1,)]


def check_library(a, convert, to_numpy, result_type):
    """`convert` makes the library's array of `a`, and `to_numpy` gives a result as float32."""
    given = convert(a)
    values, indices = gpusort.top_k(given, 50)
    assert_array_equal(gpusort.to_host(indices), expected_top_k(wide(a), 50)[1])
    for result, expected in (
        (gpusort.sort(given, descending=True), expected_sort(wide(a), descending=True)),
        (values, expected_top_k(wide(a), 50)[0]),
        (gpusort.nanmedian(given, 1), nearest(np.nanmedian(wide(a), 1))),
        (gpusort.reduce_by_key(given[0], given[1], how="count")[0], np.unique(wide(a[0]))),
    ):
        assert isinstance(result, result_type)
        assert "bfloat16" in str(result.dtype)
        assert_same_values(to_numpy(result), expected)
    assert_same_bits(gpusort.to_host(given), a)


def as_tensor(torch, a):
    return torch.from_numpy(a.view("i2")).view(torch.bfloat16)


def test_pytorch_on_the_gpu(gpu):
    torch, a = real("torch"), normal((4, 3000), nan_share=0.01)
    check_library(
        a, lambda a: as_tensor(torch, a).cuda(), lambda x: x.float().cpu().numpy(), torch.Tensor
    )


def test_jax_on_the_gpu(gpu):
    jax = real("jax")
    check_library(normal((4, 3000), nan_share=0.01), jax.device_put, wide, jax.Array)


def test_jax_on_the_host(device):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax, a = pytest.importorskip("jax"), normal((4, 300), nan_share=0.01)
    check_library(a, lambda a: jax.device_put(a, jax.devices("cpu")[0]), wide, np.ndarray)


def test_pytorch_on_the_host(device, request):
    torch, a = pytest.importorskip("torch"), normal((4, 300), nan_share=0.01)
    check_library(a, lambda a: as_tensor(torch, a), wide, np.ndarray)
    with pytest.raises(RuntimeError, match="detach"):
        gpusort.sort(as_tensor(torch, a).requires_grad_())
    request.getfixturevalue("_without_ml_dtypes")
    assert_same_values(gpusort.sort(as_tensor(torch, a).T), np.sort(wide(a).T))
