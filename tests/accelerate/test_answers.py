"""Under `accelerate`, a call gives just what NumPy gives, whoever runs it."""

import contextlib
import warnings

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import gpusort
from gpusort._core import auto

from ..ops.rows.support import assert_equal
from ..support import NUMPY_HAS_DESCENDING, sized

RNG = np.random.default_rng(0)


class Duck:
    def __array_function__(self, function, types, args, kwargs):
        return {np.sort: "sorted", np.isin: "found"}[function]


NAMES = {
    "x": RNG.standard_normal(60),
    "rows": np.asfortranarray(RNG.standard_normal((6, 10)).astype("f4")),
    "gappy": np.where(RNG.random((5, 12)) < 0.2, np.nan, RNG.random((5, 12))),
    "ids": RNG.integers(0, 20, 60),
    "others": RNG.integers(10, 40, (5, 6)).astype(">i2"),
    "words": np.array(["pear", "fig", "", "fig", "é"]),
    "records": np.array([(2, 0.5), (1, 9.0), (2, 0.1)], "i4, f8"),
    "times": np.array(["2020", "NaT", "1999", "2020"], "M8[s]"),
    "huge": np.array([2**60 + 1, 2**60 + 3]),
    **{"np": np, "pd": pd, "da": da, "Duck": Duck, "bfloat16": ml_dtypes.bfloat16},
}
TAKEN = [
    "sort(x)",
    "sort(rows, 0, 'stable')",
    "sort(a=words)",
    "sort(records, order='f1')",
    "sort(words.astype('T'))",
    "argsort(x)",
    "argsort(ids, kind='mergesort')",
    "lexsort((x, ids))",
    "partition(x, 7)[7]",
    "argpartition(rows, [2, 5], axis=1)[:, 5]",
    "digitize(x, [-1, 0, 0, 1])",
    "searchsorted([3, 9], ids, 'right')",
    "searchsorted(x, 0.5, sorter=x.argsort())",
    "unique(ids, True, True, True)",
    "unique(times)",
    "unique(others, axis=0)",
    "unique_all(ids)",
    "unique_counts(words)",
    "unique_inverse(others)",
    "unique_values(ids).sum()",
    "isin(others, ids, invert=True)",
    "isin(x.round(), [1, 2])",
    "isin(words, ['fig'])",
    "intersect1d(ids, others)",
    "intersect1d(others, ids, return_indices=True)",
    "intersect1d(x, x[::-3], True, True)",
    "setdiff1d(ids, others)",
    "setxor1d(gappy, gappy[1])",
    "union1d(others, [0.5])",
    "setxor1d(ids[:1], ids[:0])",
    "median(ids)",
    "median(rows, 1, None, True)",
    "nanmedian(gappy, 0, keepdims=np._NoValue)",
    "median(gappy)",
    "percentile(x, 30)",
    "quantile(rows, [0.1, 0.5], (0, 1), method='hazen')",
    "nanpercentile(gappy, (25, 75), 1)",
    "nanquantile(gappy, 0.3, 1, np.empty(5))",
    "take(rows, [[5, 0]], 1, None, 'raise')",
    "take_along_axis(x, ids, 0)",
]
if NUMPY_HAS_DESCENDING:
    TAKEN += ["sort(times, descending=True)", "quantile(rows, 0.3)"]
    TAKEN += ["quantile(x, 0.5, method='inverted_cdf', weights=ids)"]
UNTOUCHED = [
    "sort([2, 1])",
    "sort(np.ma.masked_less(x, 0)).count()",
    "unique(pd.Series(ids))",
    "sort(words.astype(object))",
    "median(x.view(np.recarray))",
    "sort(x.astype('g')).astype('f8')",
    "sort(Duck())",
    "isin(ids, Duck())",
    "unique(da.from_array(ids)).name",
    "sort(x[:0])",
    "isin(ids, {1, 2})",
    "isin(ids, [1, None])",
    "isin(ids, ['1'])",
    "median(x + 1j)",
    "sort(x.astype(bfloat16)).astype('f4')",
    "lexsort(([1, 'a'], ids[:2]))",
    "digitize(x, [1, 0])",
    "searchsorted(huge, 2.0**60, 'right')",
    "isin(huge, [2.0**60])",
    "take(x, [99], mode='wrap')",
    "intersect1d(huge, huge.astype('u8'))",
    "quantile(x, 0.3, out=np.empty((), 'f4'))",
    "take_along_axis(rows, rows.argsort(), 1)",
    "nanquantile(words, 0.5, method='lower')",
    "sort(x, 3)",
    "sort(x, device='cpu')",
    "sort(x, out=x)",
    "quantile(x, 2)",
    "partition(x, 60)",
]
HANDED_BACK = [
    "quantile(np.array([7, np.inf, 6]), [0.5])",
    "quantile(np.array([-30000, 30000], 'i2'), [0.5])",
    "median(np.full(2, 3e38, 'f4'))",
    "median(np.array([-1 - 2**60, 3 + 2**60]))",
    "take(x, [60])",
    "searchsorted(x, x, sorter=np.full(60, 60))",
]


def outcome(expression):
    """Returns the result or the error, the warnings, and the devices on which gpusort ran it."""
    with warnings.catch_warnings(record=True, action="always") as given, gpusort.profile() as calls:
        try:
            result = eval(f"np.{expression}", dict(NAMES))
        except (TypeError, ValueError, IndexError) as error:
            result = f"{error!r}"
    devices = {call.device for call in calls.calls if expression.startswith(call.function)}
    return result, [str(warning.message) for warning in given], devices


def assert_alike(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, str) or expected.dtype.kind in "OT":
        assert np.array_equal(found, expected)
    else:
        assert found.dtype == expected.dtype
        assert_equal(found, expected, by_value=True)


@pytest.mark.parametrize(
    ("expression", "devices"),
    [
        *((expression, {"cuda:0"}) for expression in TAKEN),
        *((expression, set()) for expression in UNTOUCHED),
        *((expression, {"cpu"}) for expression in HANDED_BACK),
    ],
    ids=[*TAKEN, *UNTOUCHED, *HANDED_BACK],
)
def test_on_a_named_gpu(gpu, expression, devices):
    expected, expected_warnings, _ = outcome(expression)
    with gpusort.accelerate():
        found, given_warnings, used = outcome(expression)
    assert_alike(found, expected)
    assert given_warnings == expected_warnings
    is_error = isinstance(expected, str) and expression in HANDED_BACK
    assert used == (set() if is_error else devices)


@pytest.mark.parametrize(
    ("indices", "device"),
    [
        ([3, 0, 2, 1], "cuda:0"),
        ([2, 0, 2, 2], "cuda:0"),
        ([3, -1, 0, 0], "cpu"),
        ([0, 4, 1, 1], ""),
    ],
)
def test_put_along_axis_keeps_the_last_write_to_each_place(gpu, indices, device):
    def put():
        row = np.zeros(4)
        with contextlib.nullcontext() if device else pytest.raises(IndexError):
            assert np.put_along_axis(row, np.array(indices), np.arange(1.0, 5), -1) is None
        return row.tolist()

    expected = put()
    with gpusort.accelerate(), gpusort.profile() as recorded:
        assert put() == expected
    assert "".join(call.device for call in recorded.calls) == device


@pytest.mark.parametrize(
    "expression",
    [
        "median(a, 1)",
        "nanmedian(a, 1)",
        "nanmedian(a.repeat(200, 1), 1)",
        "quantile(a, [0.1, 0.2], 2, keepdims=True)",
        "nanquantile(a, [0.1, 0.2], (0, 3))",
        "nanpercentile(a, [10], 0, method='lower')",
        "partition(a, 1, 1)",
        "unique(a, axis=2)",
    ],
)
def test_results_have_numpys_layout(gpu, expression):
    """Or a sum of the result would round differently from run to run."""
    for axes in [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)]:
        names = {"np": np, "a": RNG.random((3, 3, 3, 3)).transpose(axes)}
        with gpusort.accelerate():
            found = eval(f"np.{expression}", names)
        assert found.squeeze().strides == eval(f"np.{expression}", names).squeeze().strides


def test_numpy_reports_underflow_if_asked(gpu):
    with gpusort.accelerate(), np.errstate(under="raise"), pytest.raises(FloatingPointError):
        np.median(np.array([0, 5e-324]))


def test_a_duck_that_registered_a_replacement_is_still_found():
    with gpusort.accelerate():
        table = {np.sort: "sorted"}

    class Late:
        def __array_function__(self, function, types, args, kwargs):
            return table[function]

    assert np.sort(Late()) == "sorted"


def test_auto_looks_only_at_large_arrays_and_the_cpu_at_none():
    large = np.arange(1 << 16)
    with gpusort.accelerate(), gpusort.profile() as recorded:
        np.sort(large[:100])
        np.searchsorted(large, 5)
        np.take(large, [1])
        with gpusort.use_device("cpu"):
            np.sort(large)
        assert recorded.calls == []
        np.lexsort([large[: 1 << 14] % 3])
        np.isin([3], test_elements=large)
    assert [call.function for call in recorded.calls] == ["lexsort", "isin"]


def test_an_open_order_does_not_depend_on_what_the_process_has_done(gpu, monkeypatch):
    """Or a script's ties would come in NumPy's order on one run, and in the GPU's on the next."""
    costs = []
    monkeypatch.setattr(auto, "judge", lambda cost: costs.append(cost) or auto.TOO_SMALL)
    a = np.zeros(1 << 18, "i4")
    with gpusort.accelerate(), gpusort.use_device("auto"):
        for function in (np.argsort, np.unique_values, lambda a: np.partition(a, 1), np.sort):
            function(a)
    assert [cost.has_own_bits for cost in costs] == [True, True, True, False]


def test_a_row_over_the_limit_goes_in_pieces(gpu, monkeypatch):
    monkeypatch.setattr("gpusort._external.sorters.MIN_BUDGET_BYTES", 0)
    a = RNG.permutation(sized(100_001, 6001)).astype("f4")
    with gpusort.accelerate(), gpusort.use_memory_limit(20_000), gpusort.profile() as recorded:
        assert np.median(a) == len(a) // 2
    assert [call.device for call in recorded.calls] == [gpu]
