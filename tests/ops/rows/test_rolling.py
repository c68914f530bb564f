"""rolling_quantile, against pandas. tests/groups/test_properties.py draws its arguments."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpusort
from gpusort import _native
from gpusort._external import sorters
from gpusort._ops import numpy_windows, rolling

from ...support import assert_same_bits, assert_same_values, sized


def by_pandas(a, window, q=0.5, axis=-1, center=False, min_periods=None):
    def roll(row):
        return pd.Series(row, dtype=float).rolling(window, min_periods, center).quantile(q)

    result = np.apply_along_axis(roll, axis, a.astype(float))
    return result.astype(a.dtype.newbyteorder("=") if a.dtype.kind == "f" else float)


def noisy(shape):
    rng = np.random.default_rng(0)
    return np.where(rng.random(shape) < 0.05, np.nan, rng.standard_normal(shape).round(2))


@pytest.mark.parametrize("window", [1, 2, 8, 9, 101, sized(10_001, 600), 10**30])
def test_windows_of_any_length(device, window, monkeypatch):
    monkeypatch.setattr(numpy_windows, "_BLOCK_LENGTH", sized(1 << 14, 500))
    _native.tune_sort(max_rolling_keys=sized(1 << 17, 1500), enumeration_max_keys=0)
    a, options = (
        noisy(sized(200_001, 4500 if window == 600 else 1301)),
        {"center": True, "min_periods": 1},
    )
    expected = by_pandas(a, min(window, 3 * len(a)), 0.3, **options)
    assert_same_values(gpusort.rolling_quantile(a, window, 0.3, **options), expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", ">f4", "i8", "u8"])
@pytest.mark.parametrize("axis", [0, 1])
def test_dtypes_and_axes(device, dtype, axis):
    a = (np.random.default_rng(0).integers(0, 99, (40, 3, 2)) // 2).astype(dtype)
    actual = gpusort.rolling_quantile(a[::-1], 2, axis=axis)
    assert_same_values(actual, by_pandas(a[::-1], 2, axis=axis))


@pytest.mark.parametrize(("window", "center"), [(1, False), (4, True), (7, False)])
def test_a_long_row_goes_in_stretches(gpu, monkeypatch, window, center):
    monkeypatch.setattr(rolling, "STRETCH_LENGTH", 100)
    a, options = noisy((403, 2)), {"axis": 0, "center": center, "min_periods": 1}
    assert_same_values(
        gpusort.rolling_quantile(a, window, **options), by_pandas(a, window, **options)
    )


@pytest.mark.parametrize("window", [20, 2500])
def test_over_the_limit(gpu, window, monkeypatch):
    a = noisy(4001)
    with gpusort.use_memory_limit(1000), pytest.raises(gpusort.DeviceMemoryError):
        gpusort.rolling_quantile(a, window)
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    with gpusort.use_memory_limit(40 << 10):
        plan = gpusort.explain(gpusort.rolling_quantile, a, window, min_periods=1)
        actual = gpusort.rolling_quantile(a, window, min_periods=1)
    assert ("on the host" in plan.algorithm) == (window == 2500)
    assert_same_values(actual, by_pandas(a, window, min_periods=1))


def test_times_and_columns(device):
    times = np.array([2**62 + 1, 2**62 + 4, "NaT", 5], "M8[ns]")
    expected = np.array(["NaT", 2**62 + 2, "NaT", "NaT"], "M8[ns]")
    assert_same_bits(gpusort.rolling_quantile(times, 2), expected)
    actual = gpusort.rolling_quantile(pa.array([1, None, 4, 8]), 2, min_periods=1)
    assert actual.tolist() == [1, 1, 4, 6]
    for column, expected in [
        (pd.array([True, None, False]), [1, 1, 0]),
        (pd.Series([2**53 + 2, None, 3], dtype="Int64"), [2**53 + 2, 2**53 + 2, 3]),
        (pd.Series(times[1:]).dt.tz_localize("UTC"), times[[1, 1, 3]]),
    ]:
        np.testing.assert_array_equal(gpusort.rolling_quantile(column, 2, min_periods=1), expected)


def test_device_arrays(gpu):
    a = noisy((70, 3))
    for _ in range(2):
        actual = gpusort.rolling_quantile(gpusort.to_device(a).T, 5, min_periods=2)
        assert_same_values(gpusort.to_host(actual), by_pandas(a.T, 5, min_periods=2))
