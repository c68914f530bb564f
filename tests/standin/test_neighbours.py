"""Sharing a card with a library that keeps a stream busy, or keeps the memory in its own cache."""

import ctypes
import gc
import threading
import time

import numpy as np
import pytest

import gpusort
from gpusort import to_device, to_host
from gpusort._arrays import libraries
from gpusort._arrays.device_view import Library, Loan
from gpusort._core import memory

from ..producers import address_of
from ..support import assert_same_bits, awkward, run_python, standin

A = awkward("i4", (40, 500))
MIB = 1 << 20


@pytest.fixture(autouse=True)
def _empty_card(gpu):
    gc.collect()
    gpusort.release_memory()
    yield
    standin.standin_set_neighbour_busy(False)
    standin.standin_set_capacity(0, ctypes.c_size_t(gpusort.memory_info().total))
    gpusort.release_memory()


def leave_free(size):
    held = gpusort.memory_info().total - gpusort.memory_info().free
    standin.standin_set_capacity(0, ctypes.c_size_t(held + memory.RESERVED_BYTES + size))


def test_no_call_waits_for_a_busy_neighbour():
    waits = standin.standin_neighbour_wait_count()
    standin.standin_set_neighbour_busy(True)
    for rows in range(1, 41):  # Ever larger workspaces, and more results than the cache keeps.
        a = A[:rows]
        assert_same_bits(gpusort.sort(a, axis=0), np.sort(a, axis=0))
        result = gpusort.unique(to_device(a))
        address_of(result)
        assert_same_bits(to_host(result), np.unique(a))
    assert standin.standin_neighbour_wait_count() == waits


@pytest.mark.parametrize("place", [np.asarray, to_device])
def test_cooperative_kernels_leave_room_for_a_neighbour(place):
    a = awkward("i4", (1 << 18,))
    keys, waits = place(a), standin.standin_neighbour_wait_count()
    standin.standin_set_neighbour_busy(True)
    assert_same_bits(to_host(gpusort.sort(keys)), np.sort(a))
    assert to_host(gpusort.median(keys)) == np.median(a)
    assert standin.standin_neighbour_wait_count() == waits


def test_memory_that_nobody_else_has_seen_is_freed_beside_a_busy_neighbour():
    gpusort.set_memory_limit(4 * A.nbytes)
    waits, free = standin.standin_neighbour_wait_count(), gpusort.memory_info().free
    standin.standin_set_neighbour_busy(True)
    for rows in range(1, 41):
        gpusort.sort(to_device(A[:rows]), axis=0)
    gpusort.release_memory()
    assert (gpusort.memory_info().free, standin.standin_neighbour_wait_count()) == (free, waits)


def test_surplus_results_are_freed_once_earlier_work_has_finished():
    free = gpusort.memory_info().free
    results = [to_device(A) for _ in range(50)]
    footprint = gpusort.memory_info().in_use // 50
    assert all(map(address_of, results))
    standin.standin_set_neighbour_busy(True)
    del results
    assert gpusort.memory_info().cached == 32 * footprint
    assert free - gpusort.memory_info().free == 50 * footprint
    standin.standin_set_neighbour_busy(False)
    deadline = time.monotonic() + 30
    while free - gpusort.memory_info().free > 32 * footprint and time.monotonic() < deadline:
        time.sleep(0.001)
    assert free - gpusort.memory_info().free == 32 * footprint


def test_a_shared_result_is_reused_only_once_earlier_work_has_finished():
    keys = to_device(A)
    standin.standin_set_neighbour_busy(True)
    addresses = {address_of(gpusort.sort(keys)) for _ in range(20)}
    assert len(addresses) == 20
    standin.standin_set_neighbour_busy(False)
    assert address_of(gpusort.sort(keys)) in addresses


def test_a_result_that_was_never_shared_is_reused_at_once():
    keys = to_device(A)
    standin.standin_set_neighbour_busy(True)
    gpusort.sort(keys)
    cached = gpusort.memory_info().cached
    gpusort.sort(keys)
    assert gpusort.memory_info().cached == cached


def test_a_call_waits_rather_than_fail_or_pass_its_limit():
    keys = to_device(A)
    gpusort.set_memory_limit(3 * A.nbytes)
    free = gpusort.memory_info().free + gpusort.memory_info().in_use
    standin.standin_set_neighbour_busy(True)
    threading.Timer(0.2, standin.standin_set_neighbour_busy, [False]).start()
    for _ in range(3):
        result = gpusort.sort(keys)
        address_of(result)
        assert_same_bits(to_host(result), np.sort(A))
        del result
        info = gpusort.memory_info()
        assert free - info.free <= info.limit


def test_a_call_frees_the_workspace_rather_than_wait_for_a_dropped_result():
    gpusort.sort(A)
    gpusort.set_memory_limit(gpusort.memory_info().cached + 100_000)
    result = to_device(np.zeros(50_000, "u1"))
    address_of(result)
    standin.standin_set_neighbour_busy(True)
    del result
    (deadline := threading.Timer(20, standin.standin_set_neighbour_busy, [False])).start()
    to_device(np.zeros(80_000, "u1"))
    assert not deadline.finished.is_set()
    deadline.cancel()


def test_explain_counts_on_memory_that_is_soon_to_be_freed():
    results = [to_device(np.zeros(size, "u1")) for size in [2 * MIB] + [100] * 32]
    assert all(map(address_of, results))
    leave_free(0)
    standin.standin_set_neighbour_busy(True)
    while results:
        results.pop(0)
    assert gpusort.explain(to_device, np.zeros(MIB, "u1")).device_bytes == MIB


def test_a_call_is_planned_when_its_turn_comes(monkeypatch):
    """Another thread takes most of the limit after the arguments have been read."""
    gpusort.set_memory_limit(3 * A.nbytes)
    run, kept = gpusort._native.run, []

    def run_late(*arguments):
        monkeypatch.undo()
        kept.append(to_device(np.zeros(2 * A.nbytes, "u1")))
        return run(*arguments)

    monkeypatch.setattr(gpusort._native, "run", run_late)
    with gpusort.profile() as recorded:
        assert_same_bits(gpusort.sort(A), np.sort(A))
    assert "batches" in recorded.calls[-1].algorithm


class Tensor:
    def __init__(self, view):
        self.view = view


class Chunk:
    def __init__(self, lender, size):
        self.lender, self.size = lender, size

    def __del__(self):
        self.lender.lent -= self.size


class Lender(Library):
    """Holds an arena of device memory, and never hands out the same part of it twice."""

    is_quick = lends = True

    def __init__(self, size):
        self.arena, self.size = to_device(np.zeros(size, "u1")), size
        self.used = self.lent = 0
        self.largest = size  # The most that it lends at once, as if it were in fragments.

    def read(self, a, keeps_values):
        return a.view

    def wrap(self, result):
        result.share()
        return Tensor(result)

    def borrow(self, device, size):
        if size > self.largest or self.used + size > self.size:
            return None
        address = address_of(self.arena) + 256 + self.used
        self.used += -(-size // 256) * 256
        self.lent += size
        return Loan(address, Chunk(self, size), lambda: False)

    def spare_bytes(self, device):
        return self.size - self.used

    def upload(self, a):
        return Tensor(to_device(a)._view.replace(library=self))


def forget_libraries():
    libraries.library_of.cache_clear()
    libraries.quick_reader_of.cache_clear()


@pytest.fixture
def lender(monkeypatch):
    made = Lender(4 * MIB)
    monkeypatch.setattr(libraries, "_KNOWN", [(__name__, "Tensor", lambda _: made)])
    forget_libraries()
    yield made
    forget_libraries()
    del made.arena


def test_a_full_card_is_no_obstacle_if_the_library_has_memory_to_spare(lender):
    keys = lender.upload(A)
    leave_free(0)
    before = gpusort.memory_info().in_use
    plan = gpusort.explain(gpusort.argsort, keys, 0)
    result = gpusort.argsort(keys, 0)
    assert_same_bits(to_host(result), A.argsort(0, stable=True))
    assert 2 * A.nbytes <= lender.lent == gpusort.memory_info().in_use - before < plan.device_bytes
    del result
    assert (lender.lent, gpusort.memory_info().in_use) == (0, before)


def test_borrowed_results_count_against_the_limit(lender):
    keys = lender.upload(A)
    leave_free(0)
    gpusort.set_memory_limit(gpusort.memory_info().in_use + A.nbytes * 3 // 2)
    kept = gpusort.sort(keys)
    with pytest.raises(gpusort.DeviceMemoryError, match="results hold"):
        gpusort.sort(kept)


def test_a_plan_gives_way_when_the_spare_memory_is_in_fragments(lender):
    keys = lender.upload(A)
    leave_free(0)
    lender.largest = A.nbytes * 5 // 4
    with gpusort.profile() as recorded:
        result = gpusort.sort(keys, 0)
        gpusort.median(keys, 0)
    assert_same_bits(to_host(result), np.sort(A, 0))
    assert "batches" in recorded.calls[1].algorithm
    lender.largest = 0
    with pytest.raises(gpusort.DeviceMemoryError, match="refused"):
        gpusort.sort(keys)


def test_a_loan_is_returned_only_once_earlier_work_has_finished(lender):
    keys = lender.upload(A)
    leave_free(0)
    result = gpusort.sort(keys)
    waits = standin.standin_neighbour_wait_count()
    standin.standin_set_neighbour_busy(True)
    del result
    time.sleep(0.02)
    assert lender.lent >= A.nbytes
    threading.Timer(0.02, standin.standin_set_neighbour_busy, [False]).start()
    gpusort.release_memory()
    assert (lender.lent, standin.standin_neighbour_wait_count()) == (0, waits)


def test_a_finalizer_may_release_memory_while_a_loan_is_returned(lender, monkeypatch):
    keys, returned = lender.upload(A), threading.Event()
    leave_free(0)
    result = gpusort.sort(keys)
    monkeypatch.setattr(Chunk, "__del__", lambda _: (gpusort.release_memory(), returned.set()))
    standin.standin_set_neighbour_busy(True)
    del result
    standin.standin_set_neighbour_busy(False)
    assert returned.wait(30)


def test_an_error_in_the_lender_reaches_the_caller(lender, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    keys = lender.upload(A)
    leave_free(0)
    before = gpusort.memory_info().in_use
    monkeypatch.setattr(lender, "borrow", interrupt)
    with pytest.raises(KeyboardInterrupt):
        gpusort.sort(keys)
    assert gpusort.memory_info().in_use == before


def test_exit_while_a_daemon_thread_is_borrowing():
    code = f"""
        from {__name__} import *
        made = Lender(4 * MIB)
        libraries._KNOWN = [("{__name__}", "Tensor", lambda _: made)]
        keys, started = made.upload(A), threading.Event()
        leave_free(0)
        def borrow(*_):
            started.set()
            while True:
                time.sleep(0.001)
        made.borrow = borrow
        threading.Thread(target=gpusort.sort, args=[keys], daemon=True).start()
        print(started.wait())
    """
    assert run_python(code, timeout=30) == "True"
