"""Polars, the peer on the CPU."""

import sys

import numpy as np
import pytest

from gpusort import bench
from gpusort.bench import _job_table, _polars, _timing

pl = pytest.importorskip("polars")


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)


def timed_by_polars(results, key):
    return {row[key] for row in results.rows if row["implementation"] == "polars"}


def test_it_is_in_every_table_of_sorts_by_default():
    options = {"dtypes": ["u1", "i8", "f4"], "distributions": ["zipf", "normal-nan"]}
    results = bench.run("sort", sizes=[3000], device="cpu", **options)
    assert results.notes == []
    assert timed_by_polars(results, "table") == {row["table"] for row in results.rows}
    assert results.machine["peer_versions"] == {"polars": pl.__version__}
    assert "gain on polars" in str(results)


@pytest.mark.parametrize("size", [50, 3000])
def test_it_does_the_jobs_that_it_has(size):
    functions = {case.function for case in _job_table.CASES if case.run_polars}
    results = bench.run("jobs", sizes=[size], functions=functions, peers=["polars"], device="cpu")
    assert results.notes == []
    assert timed_by_polars(results, "job") == {row["job"] for row in results.rows}


def test_its_median_is_numpys():
    assert _polars.median(pl, np.float32([4, 1, 2, 8])) == 3  # The suite checks no peer's median.


@pytest.mark.parametrize(
    ("replacement", "note"),
    [(None, "polars was left out: "), (sys, "polars, sort of 9 uniform int8: ")],
)
def test_it_is_only_a_note_if_missing_or_broken(monkeypatch, replacement, note):
    monkeypatch.setattr(sys, "__version__", "0", raising=False)
    monkeypatch.setitem(sys.modules, "polars", replacement)
    options = {"sizes": [9], "functions": ["sort"], "dtypes": ["i1"], "device": "cpu"}
    results = bench.run("sort", peers=["polars"], **options)
    assert [text[: len(note)] for text in results.notes] == [note]
    assert [row["implementation"] for row in results.rows] == ["gpusort", "numpy"]
