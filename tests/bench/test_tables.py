import numpy as np
import pyarrow.compute as pc
import pytest

import gpusort
from gpusort import tables
from gpusort.bench import _table_data, _table_jobs


def test_every_form_and_peer(device):
    results = gpusort.bench.run(
        "tables", sizes=[200], peers=["polars", "pyarrow", "pandas"], device=device
    )
    assert results.notes == []
    lines = {(row["table"], row["job"]) for row in results.rows}
    assert len(lines) == (35 if device == "cpu" else 40)
    first = [
        row for row in results.rows if row["job"] == "pyarrow" and "name, time" in row["table"]
    ]
    assert {row["implementation"] for row in first} >= {"gpusort", "polars", "pyarrow", "pandas"}
    assert "gain on pandas" in repr(results)


def test_duckdb():
    pytest.importorskip("duckdb")
    results = gpusort.bench.run("tables", sizes=[50], peers=["duckdb"], device="cpu")
    assert sum(row["implementation"] == "duckdb" for row in results.rows) == 19


def test_the_inputs_are_as_described():
    urls = _table_data.urls(3000)["url"]
    assert pc.min_max(pc.binary_length(urls)).as_py() == {"min": 40, "max": 200}
    assert len(pc.unique(pc.utf8_slice_codeunits(urls, 0, 30))) == 1
    events = _table_data.events(3000)
    assert sorted(set(events["name"].to_pylist())) == [f"id{i:010d}" for i in range(30)]
    assert all(250 < column.null_count < 350 for column in _table_data.with_nulls(events).columns)


def test_a_wrong_answer_is_caught():
    table = _table_data.events(500)
    order = tables.argsort(table, "few", device="cpu")
    unstable = np.lexsort([-np.arange(500), table["few"]])
    assert _table_data.is_answer(table, ["few"], order, table.take(order).slice)
    assert not _table_data.is_answer(table, ["few"], unstable, None)
    assert not _table_data.is_answer(table, ["few"], order, table.take(unstable).slice)


@pytest.mark.parametrize("job", _table_jobs.jobs(None), ids=lambda job: job.label)
def test_a_wrong_answer_to_a_job_is_caught(job):
    table = _table_data.with_columns(_table_data.events(12_000), job.columns)
    other = table.set_column(len(job.columns) - 1, job.columns[-1], [np.arange(12_000) % 7 / 8])
    assert job.is_answer(table, job.run(table, device="cpu"))
    assert not job.is_answer(table, job.run(other, device="cpu"))
