"""Sizes that only a real GPU reaches in good time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import gpusort
from gpusort import tables
from gpusort.bench import _table_data

pytestmark = [pytest.mark.hardware, pytest.mark.usefixtures("gpu")]


@pytest.mark.parametrize("limit", [None, "64MiB"])
def test_millions_of_rows_against_pyarrow(limit):
    table = _table_data.in_chunks(_table_data.with_nulls(_table_data.events(2_000_003)), 37)
    expected = table.sort_by([("name", "descending"), ("few", "ascending")])
    with gpusort.use_memory_limit(limit):
        assert tables.sort(table, ["name", "few"], descending=[True, False]).equals(expected)


@pytest.mark.parametrize(
    ("kind", "limit"), [("string", None), ("large_string", "1GiB"), ("string_view", None)]
)
def test_over_two_gib_of_text(kind, limit):
    """Each string tells its own place, after a start that all share."""
    length, width = 2_200_000, 1000
    places = np.random.default_rng(0).permutation(length)
    digits = pc.utf8_lpad(pa.array(places).cast(pa.string()), 7, "0")
    chunks = [pc.ascii_lpad(digits[i : i + 200_000], width, "-") for i in range(0, length, 200_000)]
    table = pa.table({"text": pa.chunked_array(chunks).cast(kind), "place": places})
    with gpusort.use_memory_limit(limit):
        result = tables.sort(table, "text")
    assert result.schema == table.schema
    assert np.array_equal(result["place"], np.arange(length))
    text = result["text"].cast(pa.large_string())
    assert np.array_equal(pc.ascii_ltrim(text, "-").cast(pa.int64()), np.arange(length))
    assert pc.min_max(pc.binary_length(text)).as_py() == {"min": width, "max": width}
    assert tables.take(result, np.arange(length)[places])["place"].equals(table["place"])
