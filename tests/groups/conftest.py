import contextlib

import pytest

import gpusort
from gpusort import _native
from gpusort._arrays.groups import ties
from gpusort._external import aggregates, cutter, sorters
from gpusort._external import tables as table_pieces

from ..support import sized

TUNING = sized({}, {"enumeration_max_keys": 400})
# It forces pieces on any table, which then have this many rows.
PIECE_LENGTH = 700


@pytest.fixture
def tiny_budgets(gpu, monkeypatch):
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    monkeypatch.setattr(sorters, "_BUDGET_PER_RECORD_BYTE", 0)
    monkeypatch.setattr(table_pieces, "_BLOCK_TEXT_BYTES", 0)
    monkeypatch.setattr(ties, "BLOCK_LENGTH", 100)
    _native.tune_sort(**TUNING)


@contextlib.contextmanager
def pieces_of(length):
    """Sends any longer table down the path for those over the limit."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("_arrays.groups.requests", "_arrays.tables.requests"):
            patch.setattr(f"gpusort.{module}.MAX_ROWS", length)
        patch.setattr(cutter, "MAX_ROWS", length)
        patch.setattr(ties, "BLOCK_LENGTH", length // 3)
        patch.setattr(aggregates, "_GROUPS_PER_STRETCH", length // 3)
        yield


@pytest.fixture(params=["cpu", "default", "sorted", "pieces"])
def route(request):
    """The ways to group. "sorted" never takes the short cut for few groups."""
    gpusort.set_device("cpu")
    if request.param != "cpu":
        request.getfixturevalue("gpu")
        _native.tune_sort(**TUNING, **{"max_few_groups": 0} if request.param == "sorted" else {})
    length = getattr(request.module, "PIECE_LENGTH", PIECE_LENGTH)
    with pieces_of(length) if request.param == "pieces" else contextlib.nullcontext():
        yield request.param
