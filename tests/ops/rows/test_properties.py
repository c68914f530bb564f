"""Hypothesis compares each function with NumPy or SciPy, on arrays of its own making."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpusort
from gpusort import _native

from ...support import DTYPES, sized
from .support import (
    PATHS,
    assert_equal,
    assert_partitioned,
    assert_partitions,
    call_on_host,
    call_resident,
    expected_ranks,
    expected_top_k,
    expected_unique,
    quietly,
)
from .test_quantiles import IS_THE_SPECIFIED_NUMPY, METHODS, check
from .test_true_values import assert_true

pytestmark = pytest.mark.usefixtures("device")
examples = settings(max_examples=sized(150, 25))

SHAPES = hnp.array_shapes(max_dims=3, max_side=7) | st.tuples(st.integers(1, 400))
KEY_DTYPES = [*DTYPES, "S3", "U2"]
NUMBERS = [dtype for dtype in DTYPES if np.dtype(dtype).kind in "iuf"]


def arrays(dtypes, shapes=SHAPES):
    return hnp.arrays(st.sampled_from(dtypes).map(np.dtype), shapes)


def draw_call(data):
    """It also picks a path. On the CPU the paths are all one."""
    _native.tune_sort(**PATHS[data.draw(st.sampled_from(list(PATHS)))])
    has_gpu = gpusort.explain(gpusort.sort, [1]).device != "cpu"
    return call_resident if data.draw(st.booleans()) and has_gpu else call_on_host


def draw_axis(data, a):
    axis = data.draw(st.none() | st.integers(-a.ndim, a.ndim - 1))
    return axis, a.size if axis is None else a.shape[axis]


@examples
@given(st.data(), SHAPES)
def test_lexsort_and_sort_by_key(data, shape):
    call = draw_call(data)
    keys = tuple(data.draw(st.lists(arrays(KEY_DTYPES, shape), min_size=1, max_size=4)))
    axis = data.draw(st.integers(0, len(shape) - 1))
    assert_equal(call(gpusort.lexsort, keys, axis), np.lexsort(keys, axis))
    flat = tuple(key.ravel() for key in keys)
    order = np.lexsort(flat[::-1])
    expected = (tuple(key[order] for key in flat), order)
    assert_equal(call(gpusort.sort_by_key, flat, np.arange(order.size)), expected)


@examples
@given(st.data(), st.lists(st.sampled_from(KEY_DTYPES), min_size=2, max_size=3))
def test_structured_sorts(data, names):
    call, a = draw_call(data), data.draw(arrays([",".join(names), "S9", "U3"]))
    axis, _ = draw_axis(data, a)
    order = data.draw(st.none() | st.sampled_from(a.dtype.names or [None]))
    indices = np.argsort(a, axis, order=order, stable=True)
    assert_equal(call(gpusort.argsort, a, axis, order=order), indices)
    assert_equal(
        call(gpusort.sort, a, axis, order=order, stable=True), np.take_along_axis(a, indices, axis)
    )


@examples
@given(st.data(), arrays(KEY_DTYPES), st.booleans(), st.booleans(), st.booleans())
def test_unique(data, a, inverse, counts, equal_nan):
    options = {"axis": draw_axis(data, a)[0], "equal_nan": equal_nan}
    actual = quietly(draw_call(data), gpusort.unique, a, True, inverse, counts, **options)
    assert_equal(actual, expected_unique(a, True, inverse, counts, **options))


@examples
@given(st.data(), arrays(DTYPES), st.sampled_from(["largest", "smallest"]))
def test_selection(data, a, mode):
    call, (axis, length) = draw_call(data), draw_axis(data, a)
    kth, k = data.draw(st.integers(-length, length - 1)), data.draw(st.integers(0, length))
    assert_partitioned(call(gpusort.partition, a, kth, axis), a, kth, axis)
    assert_partitions(call(gpusort.argpartition, a, kth, axis), a, kth, axis)
    assert_equal(call(gpusort.top_k, a, k, axis=axis, mode=mode), expected_top_k(a, k, axis, mode))


def within_numpys_reach(a):
    """Clipped, so that no sum or difference of two values overflows or is lost in rounding."""
    if a.dtype.kind not in "if":
        return a
    limit = np.finfo(a.dtype).max / 2 if a.dtype.kind == "f" else np.iinfo(a.dtype).max // 2
    limit = min(limit, 2**52) if a.dtype.kind == "i" else limit
    return a.clip(-limit, limit)


@pytest.mark.skipif(not IS_THE_SPECIFIED_NUMPY, reason="older NumPy has other precisions")
@pytest.mark.parametrize("prefix", ["", "nan"])
@examples
@given(data=st.data(), method=st.sampled_from(METHODS), keepdims=st.booleans())
def test_quantiles(prefix, data, method, keepdims):
    call, a = draw_call(data), within_numpys_reach(data.draw(arrays([*NUMBERS, "?"])))
    axis, _ = draw_axis(data, a)
    q = data.draw(st.floats(0, 1) | st.lists(st.floats(0, 1), min_size=1, max_size=6))
    percent = 100 * q if isinstance(q, float) else [100 * each for each in q]
    check(call, f"{prefix}median", a, axis, keepdims=keepdims)
    check(call, f"{prefix}quantile", a, q, axis, method=method, keepdims=keepdims)
    check(call, f"{prefix}percentile", a, percent, axis, method=method, keepdims=keepdims)


@examples
@given(st.data(), arrays(NUMBERS, st.integers(1, 9)), st.floats(0, 1))
def test_quantiles_of_any_values_are_true(data, a, q):
    call = draw_call(data)
    assert_true(quietly(call, gpusort.nanquantile, a, q), a, q)
    assert_true(quietly(call, gpusort.nanmedian, a), a, 0.5)


@examples
@given(st.data(), st.sampled_from(KEY_DTYPES), st.sampled_from(["left", "right"]))
def test_searchsorted(data, dtype, side):
    a = np.sort(data.draw(arrays([dtype], st.integers(0, 300))))
    v = data.draw(arrays([dtype] if a.dtype.kind in "mMSU" else [dtype, "i2", "f8"]))
    actual = quietly(draw_call(data), gpusort.searchsorted, a, v, side)
    assert_equal(actual, quietly(np.searchsorted, a, v, side))


@examples
@given(
    st.data(),
    arrays(DTYPES),
    st.sampled_from(["average", "min", "max", "dense", "ordinal"]),
    st.sampled_from(["propagate", "omit"]),
)
def test_rankdata(data, a, method, nan_policy):
    options = {"axis": draw_axis(data, a)[0], "nan_policy": nan_policy}
    actual = quietly(draw_call(data), gpusort.rankdata, a, method, **options)
    assert_equal(actual, expected_ranks(a, method, **options), by_value=True)
