"""Paths, inputs and checks for the operations on rows. The oracles are NumPy and SciPy."""

import warnings

import numpy as np
from scipy.stats import rankdata

import gpusort

from ...producers import in_same_layout
from ...support import assert_same_bits, assert_same_values, awkward, expected_order

# Thresholds that send small arrays down the paths meant for large ones.
SELECTION = {
    "enumeration_max_keys": 0,
    "select_min_length": 1,
    "select_min_narrow_keys": 1,
    "index_min_queries": 1,
    "bucket_min_length": 1,
}
PARTITION_SORT = {
    "network_max_length": 0,
    "partition_min_length": 1,
    "partition_min_keys": 1,
    "radix_min_length": 1,
    "complex_min_length": 1,
}
PATHS = {
    "default": {},
    "batches": SELECTION | {"min_batch_bytes": 0, "min_stretch_bytes": 0},
    "teams": SELECTION | PARTITION_SORT | {"select_min_keys_per_block": 64, "pack_min_bytes": 0},
    "wide-indices": SELECTION | {"wide_index_min_length": 1},
}

INNER = np.dtype([("x", ">i2"), ("name", "S3")])
RECORD_DTYPES = [
    "S1",
    "S5",
    "S16",
    "U3",
    ">U2",
    "V9",
    [("a", "i1"), ("b", "f8"), ("c", "c8")],
    np.dtype([("a", "u1"), ("t", "M8[s]"), ("h", "f2"), ("u", "U1")], align=True),
    [("inner", INNER), ("pair", "u2", 2), ("last", ">f4")],
]


def tied(dtype, shape, seed=0):
    """Awkward values, so few of them that records tie in many fields and some in all."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.names:
        a = np.zeros(shape, dtype)
        for i, name in enumerate(dtype.names):
            a[name] = tied(dtype[name].base, a[name].shape, seed + i + 1)
        return a
    if dtype.kind in "SUV":
        code = np.dtype(f"{dtype.str[0]}u4" if dtype.kind == "U" else "u1")
        letters = np.array([0, 97, 0x10FFFF if dtype.kind == "U" else 255], code)
        width = dtype.itemsize // code.itemsize
        pool = rng.choice(letters, (40, width), p=[0.1, 0.8, 0.1]).astype(code).view(dtype)[:, 0]
    else:
        pool = awkward(dtype.newbyteorder("="), 12, seed).astype(dtype)
    return pool[rng.integers(len(pool), size=shape), ...]


def each_array(change, value):
    if isinstance(value, tuple):
        return tuple(each_array(change, part) for part in value)
    is_array = isinstance(value, np.ndarray | gpusort.DeviceArray)
    return change(value) if is_array else value


def call_on_host(function, *args, **kwargs):
    def check(result):
        assert result.flags.writeable
        return result

    before = each_array(np.ndarray.tobytes, args)
    results = each_array(check, function(*args, **kwargs))
    assert each_array(np.ndarray.tobytes, args) == before
    return results


def upload(a):
    return (
        in_same_layout(a)
        if a.size and (a.dtype.isnative or a.dtype.kind in "UV")
        else gpusort.to_device(a)
    )


def call_resident(function, *args, **kwargs):
    def download(result):
        assert isinstance(result, gpusort.DeviceArray)
        return gpusort.to_host(result)

    return each_array(download, function(*each_array(upload, args), **kwargs))


def quietly(function, *args, **kwargs):
    with warnings.catch_warnings(action="ignore"):
        return function(*args, **kwargs)


def assert_equal(actual, expected, by_value=False):
    """Byte order and padding aside, since a device array has neither as a promise."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for got, wanted in zip(actual, expected, strict=True):
            assert_equal(got, wanted, by_value)
        return
    actual, expected = (np.asarray(a, a.dtype.newbyteorder("=")) for a in (actual, expected))
    assert actual.dtype == expected.dtype
    if expected.dtype.names:
        for name in expected.dtype.names:
            assert_equal(actual[name], expected[name], by_value)
    else:
        (assert_same_values if by_value else assert_same_bits)(actual, expected)


def assert_partitioned(result, a, kth, axis=-1):
    """Sorting each stretch between the places must give the sorted array."""
    expected = np.sort(a, axis)
    axis = 0 if axis is None else axis
    places = np.unique(np.ravel(kth) % expected.shape[axis])
    stretches = np.split(result, np.sort([*places, *places + 1]), axis)
    mended = np.concatenate([np.sort(stretch, axis) for stretch in stretches], axis)
    assert_equal(mended.astype(result.dtype), expected, by_value=True)


def assert_partitions(indices, a, kth, axis=-1):
    assert indices.dtype == np.int64
    rows = np.moveaxis(indices, axis or 0, -1)
    assert np.all(np.sort(rows) == np.arange(rows.shape[-1]))
    assert_partitioned(np.take_along_axis(a, indices, axis), a, kth, axis)


def expected_top_k(a, k, axis=-1, mode="largest"):
    if axis is None:
        a, axis = a.ravel(), 0
    indices = expected_order(a, axis, mode == "largest").take(np.arange(k), axis)
    return np.take_along_axis(a, indices, axis), indices


def expected_unique(a, *wanted, axis=None, **options):
    """With `return_index`, NumPy's choice among equal values is the first, and so defined."""
    axis = None if a.ndim == 1 else axis
    values, index, inverse, counts = quietly(np.unique, a, True, True, True, axis, **options)
    extras = (index, inverse.reshape(a.shape if axis is None else -1), counts)
    chosen = [extra for extra, is_wanted in zip(extras, wanted, strict=False) if is_wanted]
    return (values, *chosen) if chosen else values


def expected_ranks(a, *args, **kwargs):
    exact = quietly(a.astype, np.result_type(a, np.float64)) if a.dtype.kind in "fc" else a
    return np.real(quietly(rankdata, exact, *args, **kwargs)).astype(np.float64)
