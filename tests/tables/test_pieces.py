"""A table over the memory limit gives the same result, in pieces."""

import numpy as np
import pyarrow as pa
import pytest

import gpusort
from gpusort import tables
from gpusort._arrays.tables import requests
from gpusort._external import cutter, sorters
from gpusort._external import tables as table_pieces

from ..external.support import DISTRIBUTIONS, in_pieces, keys_like
from ..support import assert_same_bits
from .cases import assert_has_rows, mixed_table, order_in_python
from .test_errors import damaged

LENGTH, LIMIT = 3001, 48 << 10


@pytest.fixture(autouse=True)
def _tiny_budgets(gpu, monkeypatch):
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    monkeypatch.setattr(sorters, "_BUDGET_PER_RECORD_BYTE", 0)
    monkeypatch.setattr(table_pieces, "_BLOCK_TEXT_BYTES", 0)


@pytest.mark.parametrize(
    ("by", "descending", "nulls", "fan_in"),
    [
        (["name", "x"], [False, True], "last", 256),
        (["few", "flag"], [True, False], "first", 3),
        (["view"], [True], "first", 256),
        (["label", "price"], [True, True], "last", 2),
    ],
)
def test_every_layout(by, descending, nulls, fan_in, monkeypatch):
    monkeypatch.setattr(table_pieces, "MAX_FAN_IN", fan_in)
    table, options = mixed_table(LENGTH), {"descending": descending, "nulls": nulls, "limit": LIMIT}
    expected = order_in_python([table[name].to_pylist() for name in by], descending, nulls)
    assert_has_rows(in_pieces(tables.sort, table, by, **options), table, expected)
    assert in_pieces(tables.argsort, table, by, **options).tolist() == expected


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_any_distribution_and_byte_order(distribution):
    keys = keys_like(distribution, 2 * LENGTH).astype(">i8")[::2]
    table = {"k": keys, "u": (np.arange(LENGTH) % 300 + 1).astype(">u4").view(">U1")}
    order = np.lexsort([table["u"].astype("U1"), keys.astype("i8")])
    for name, column in in_pieces(tables.sort, table, limit=LIMIT).items():
        assert_same_bits(column, table[name][order])


def test_one_row_has_most_of_the_text():
    words = [str(i * 7919 % LENGTH) for i in range(LENGTH)]
    words[5] = words[-9] = "3" * 20_000
    with gpusort.use_memory_limit(LIMIT), pytest.raises(gpusort.DeviceMemoryError) as caught:
        tables.sort(pa.array(words))
    assert in_pieces(
        tables.sort, pa.array(words), limit=caught.value.required
    ).to_pylist() == sorted(words)


def test_more_rows_than_the_kernels_can_number(monkeypatch):
    for module in (requests, cutter):
        monkeypatch.setattr(module, "MAX_ROWS", 1000)
    table = mixed_table(LENGTH)
    assert "in pieces" in gpusort.explain(tables.sort, table, "name").algorithm
    assert_has_rows(
        tables.sort(table, "name"), table, order_in_python([table["name"].to_pylist()], [0])
    )


@pytest.mark.parametrize("limit", [None, LIMIT])
def test_more_text_than_narrow_offsets_hold(limit, monkeypatch):
    monkeypatch.setattr(requests, "MAX_NARROW_OFFSET", 5000)
    table = mixed_table(LENGTH).select(["name"])
    expected = order_in_python([table["name"].to_pylist()], [False])
    for device in ("cpu", "cuda"):
        with gpusort.use_memory_limit(limit):
            result = tables.sort(table, device=device)
            assert result["name"].num_chunks > 5
            assert_has_rows(result, table, expected)
            with pytest.raises(OverflowError, match="column 'name' have over 2 GiB"):
                tables.sort(table.combine_chunks().to_batches()[0], device=device)


def test_damage_in_a_late_piece():
    column = pa.chunked_array([pa.array(["w"] * LENGTH), damaged(pa.string(), 1, 2**30)])
    with gpusort.use_memory_limit(LIMIT), pytest.raises(ValueError, match="column 'bad'"):
        tables.sort({"bad": column})


def test_take():
    table, indices = mixed_table(LENGTH), np.random.default_rng(0).integers(-LENGTH, LENGTH, 9000)
    a = np.arange(LENGTH * 4).reshape(-1, 4)
    with gpusort.use_memory_limit(LIMIT):
        assert_has_rows(tables.take(table, indices), table, indices)
        for axis in (None, 0):
            assert_same_bits(gpusort.take(a, indices, axis), a.take(indices, axis))
        with pytest.raises(IndexError, match="out of bounds"):
            gpusort.take(a, [LENGTH], 0)


def test_strings_in_the_functions_on_arrays():
    a = np.array([f"{i * 7919 % 997}{'é' * (i % 9)}" for i in range(LENGTH)], "T")
    assert in_pieces(gpusort.sort, a, limit=LIMIT).tolist() == sorted(a.tolist())
    found = in_pieces(gpusort.unique, a, return_inverse=True, limit=2 * LIMIT)
    assert (found[0].tolist(), found[0][found[1]].tolist()) == (sorted(set(a.tolist())), a.tolist())
    places = in_pieces(gpusort.searchsorted, found[0], a, limit=2 * LIMIT)
    assert_same_bits(places, found[1])
