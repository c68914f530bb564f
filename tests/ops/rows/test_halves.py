"""float16 keys on which NumPy's default sort goes wrong, if the CPU has Ice Lake's AVX-512."""

import sys

import numpy as np
import pytest

import gpusort
from gpusort import bench
from gpusort.bench import _timing


@pytest.fixture(params=["<f2", ">f2"])
def keys(request):
    """Rows of which NumPy gets about half wrong."""
    values = np.array([-np.inf, np.inf, -0.0, 0, 1, -1], request.param)
    return np.random.default_rng(0).choice(values, (8, 4096))


def exact(a):
    return a.astype(np.float64)


class Subclass(np.ndarray):
    pass


@pytest.mark.parametrize("kind", [np.ndarray, Subclass])
def test_sort(device, keys, kind):
    result = gpusort.sort(keys.view(kind))
    assert result.dtype == keys.dtype
    np.testing.assert_array_equal(result, np.sort(exact(keys)))
    result = gpusort.sort(-keys.view(kind), descending=True)
    np.testing.assert_array_equal(result, -np.sort(exact(keys)))


@pytest.mark.parametrize("axis", [None, 0])
def test_unique(device, keys, axis):
    for row in keys:
        values, counts = gpusort.unique(row, return_counts=True, axis=axis)
        assert values.dtype == gpusort.unique(row, axis=axis).dtype == keys.dtype
        assert values.tolist() == gpusort.unique(row, axis=axis).tolist()
        assert values.tolist() == [-np.inf, -1, 0, 1, np.inf]
        assert counts.tolist() == [np.count_nonzero(row == value) for value in values]


def test_quantiles_and_partitions(device, keys):
    expected = np.sort(exact(keys))
    q = np.arange(512, dtype=np.float16) / 512  # So narrow a q makes the CPU sort the rows.
    places = (exact(q) * 4095).astype(int)
    quantiles = gpusort.quantile(keys, q, axis=1, method="lower")
    np.testing.assert_array_equal(quantiles, expected[:, places].T)
    for place in places[::50]:
        np.testing.assert_array_equal(gpusort.partition(keys, place)[:, place], expected[:, place])


def test_a_signalling_nan_causes_no_warning():
    a = np.array([0x7C01, 0x3C00], np.uint16).view(np.float16)
    for function in (gpusort.sort, gpusort.unique):
        np.testing.assert_array_equal(function(a, device="cpu"), [1, np.nan])


@pytest.mark.parametrize("keys", ["=f2"], indirect=True)
def test_the_benchmark_does_not_take_numpys_word(device, keys, monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)
    monkeypatch.setitem(sys.modules, "cupy", None)  # Or CuPy would make the right answers.
    for module in (bench._round_trips, bench._resident):
        monkeypatch.setattr(module, "generate", lambda *_: keys.ravel())
    results = bench.run("sort", sizes=[keys.size], dtypes=["f2"], functions=["sort"], peers=[])
    assert "gpusort" in {row["implementation"] for row in results.rows}
    assert all(note.startswith("numpy, ") for note in results.notes)
