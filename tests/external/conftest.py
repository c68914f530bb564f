import pytest

from gpusort import _native
from gpusort._external import merge, numpy_rows, sorters

from ..ops.rows.support import SELECTION
from ..support import sized

# Each makes excerpts of a few thousand keys stand for those of millions.
PATHS = {
    "one-merge": ({"MIN_SLICE_BYTES": 1}, {"pack_min_bytes": 0}),
    "many-merges": ({"MAX_FAN_IN": 3, "MIN_SLICE_BYTES": 1, "MAX_SLICES": 7}, SELECTION),
    "wide-positions": ({"MAX_NARROW_LENGTH": 0}, {"wide_index_min_length": 1}),
}


# The enumeration sort would take such excerpts, and its comparing of all pairs is slow on a CPU.
TUNING = sized({}, {"enumeration_max_keys": 400})


@pytest.fixture
def small_pieces(monkeypatch):
    """Lets pieces run under the tiniest limits, and gives NumPy's about 1,300 keys."""
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    monkeypatch.setattr(numpy_rows, "MAX_NUMPY_BYTES", 1 << 16)
    _native.tune_sort(**TUNING)


@pytest.fixture(params=PATHS)
def pieces(request, gpu, small_pieces, monkeypatch):
    constants, tuning = PATHS[request.param]
    for name, value in constants.items():
        monkeypatch.setattr(merge, name, value)
    _native.tune_sort(**TUNING | tuning)
    return request.param
