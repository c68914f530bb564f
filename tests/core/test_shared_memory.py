"""Cards that have no memory of their own, but share the host's."""

import numpy as np
import pytest

import gpusort
from gpusort import _native
from gpusort._cli import info
from gpusort._core import host, machine
from gpusort._core.memory import RESERVED_BYTES
from gpusort._external import storage

from ..cards import pretending

KEYS = np.random.default_rng(0).integers(0, 1000, (40, 500), "i4")


@pytest.fixture(autouse=True)
def _orin(gpu):
    gpusort.release_memory()
    with pretending("orin"):
        yield


def test_the_page_cache_counts_as_free():
    """The stand-in's CUDA then reports no free memory at all."""
    assert gpusort.sort(gpusort.to_device([2, 1])).tolist() == [1, 2]
    memory = gpusort.memory_info()
    assert min(host.available_ram(), memory.total) / 2 < memory.free <= memory.total
    assert "free, shared with the host" in info.as_text(info.collect())


def test_the_link_that_it_describes_is_ignored(monkeypatch):
    monkeypatch.setattr(machine, "link_bytes_per_second", lambda _: 2e8)
    assert machine.machine_with.__wrapped__(gpusort.devices()[0]).link_bytes_per_second > 1e10


def test_a_call_on_host_arrays_leaves_half_to_the_host(monkeypatch):
    whole = gpusort.explain(gpusort.sort, KEYS).device_bytes
    monkeypatch.setattr(_native, "free_bytes", lambda _: RESERVED_BYTES + whole)
    with gpusort.profile() as recorded:
        assert np.array_equal(gpusort.sort(KEYS), np.sort(KEYS))
    assert 0 < recorded.calls[0].device_bytes <= whole // 2


def test_an_array_on_the_card_may_take_it_all(monkeypatch):
    monkeypatch.setattr(_native, "free_bytes", lambda _: RESERVED_BYTES + KEYS.nbytes * 3 // 2)
    assert np.array_equal(gpusort.to_device(KEYS), KEYS)
    gpusort.release_memory()
    with pytest.raises(gpusort.DeviceMemoryError, match="is free"):
        gpusort.to_device(np.tile(KEYS, 2))


def test_temporary_arrays_leave_half_to_the_card(monkeypatch):
    monkeypatch.setattr(host, "available_ram", lambda: 100 << 20)
    gpusort.devices()
    assert storage.Storage().empty((30 << 20,), np.dtype("u1")).base is None
    assert storage.Storage().empty((70 << 20,), np.dtype("u1")).base is not None  # A file's map.
