"""The suite "unchanged"."""

import importlib.util

import numpy as np
import pytest

import gpusort
from gpusort import bench
from gpusort.bench import _timing, _unchanged


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)
    monkeypatch.setattr(_timing, "MIN_RUNS", 1)


@pytest.mark.parametrize("function", _unchanged.FUNCTIONS)
def test_each_librarys_calls_are_caught(gpu, function, monkeypatch):
    monkeypatch.setattr(_unchanged, "gpu_for", lambda _: None)  # The GPU then takes any size.
    with gpusort.profile() as recorded:
        results = bench.run("unchanged", functions=[function], sizes=[40])
    assert [row["implementation"] for row in results.rows[:2]] == ["numpy", "gpusort"]
    assert {call.device for call in recorded.calls} == {"cuda:0"}


def test_small_calls_stay_with_numpy(gpu):
    with gpusort.profile() as recorded:
        results = bench.run("unchanged", functions=["sort", "unique"], device="auto")
    assert [row["job"] for row in results.rows] == ["np.sort"] * 2 + ["np.unique"] * 2
    assert recorded.calls == []


def test_a_wrong_result_stops_the_run(monkeypatch):
    real = np.sort
    case = _unchanged._Case("spearmanr", "wrong", "numpy", lambda *_: lambda: np.sort is real)
    monkeypatch.setattr(_unchanged, "_CASES", [case])
    with pytest.raises(gpusort.Error, match="wrong result for wrong"):
        bench.run("unchanged", functions=["spearmanr"], device="cpu")
    assert np.sort is real


def test_a_missing_library_is_a_note(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    results = bench.run("unchanged", functions=["ks_2samp"], device="cpu")
    assert results.notes[0] == "SciPy's ks_2samp was left out, since it is not installed"
