"""Limits, the device pool, and the pool of results."""

import gc
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpusort
from gpusort import _native
from gpusort._core import memory
from gpusort._core.request import New
from gpusort._core.sizes import UNLIMITED
from gpusort._ops.sort_operations import HostSort

from ..support import DTYPES, assert_same_bits, awkward, expected_order, run_python, sort_copies

MIB = 1 << 20


def test_limits_nest_and_are_local(gpu):
    total = gpusort.memory_info().total
    assert gpusort.memory_info().limit == total
    gpusort.set_memory_limit("50%")
    with ThreadPoolExecutor(1) as pool, gpusort.use_memory_limit(0):
        assert gpusort.memory_info().limit == 0
        assert pool.submit(gpusort.memory_info).result().limit == total // 2
        with gpusort.use_memory_limit(None):
            assert gpusort.memory_info().limit == total
    assert gpusort.memory_info().limit == total // 2


def test_a_limit_from_the_environment(gpu):
    code = "print(gpusort.memory_info().limit)"
    assert run_python(code, GPUSORT_MEMORY_LIMIT="3MiB") == str(3 * MIB)


@pytest.mark.parametrize("name", ["MEMORY_LIMIT", "HOST_CACHE", "NUM_THREADS"])
def test_a_bad_setting_is_named(gpu, name):
    code = """
        try:
            gpusort.sort([2, 1], device="cuda")
        except ValueError as error:
            print(error)
    """
    assert run_python(code, **{f"GPUSORT_{name}": "-2"}).startswith(f"GPUSORT_{name} must be")


@pytest.mark.parametrize("axis", [0, 1])
def test_rows_over_the_limit_go_in_batches(gpu, axis):
    a = awkward("i4", (900, 700))
    gpusort.release_memory()
    with gpusort.use_memory_limit("200KiB"):
        plan = gpusort.explain(gpusort.argsort, a, axis)
        assert_same_bits(gpusort.argsort(a, axis), expected_order(a, axis))
        assert 0 < gpusort.memory_info().peak <= plan.device_bytes <= 200 << 10
        expected = np.sort(a, axis)
        assert_same_bits(gpusort.sort(a, axis, out=a), expected)


def test_a_job_that_cannot_fit_fails_before_any_work(gpu):
    a = awkward("i4", 100_000)
    before = a.copy()
    gpusort.release_memory()
    with (
        gpusort.use_memory_limit(a.nbytes + 1000),  # Room for the keys, but not for scratch.
        pytest.raises(gpusort.DeviceMemoryError, match=r"sort needs .* on cuda:0.*limit") as caught,
    ):
        gpusort.sort(a, out=a)
    assert caught.value.available == a.nbytes + 1000
    assert gpusort.memory_info().peak == 0
    assert_same_bits(a, before)
    with gpusort.use_memory_limit(caught.value.required):
        assert_same_bits(gpusort.sort(a), np.sort(a))


def test_a_job_larger_than_the_card(gpu):
    huge = np.broadcast_to(np.float64(0), gpusort.memory_info().total // 8)
    assert gpusort.explain(gpusort.sort, huge).device_bytes < huge.nbytes
    with pytest.raises(gpusort.DeviceMemoryError, match="is free") as caught:
        gpusort.to_device(huge)  # It cannot go in pieces.
    assert caught.value.required > caught.value.available


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_one_dimensional_sort_can_do_with_little_over_twice_its_input(dtype, stable):
    for length in np.geomspace(1, 2**34, 200).astype(int):
        a = np.broadcast_to(np.zeros((), dtype), length)
        sort = HostSort(a, 0, None, None, stable, False, False)
        quickest = sort.plan_gpu(UNLIMITED).device_bytes
        assert 2 * a.nbytes <= quickest <= (sort_copies(dtype, stable) + 0.2) * a.nbytes + 64 * MIB
        tight = int(2.2 * a.nbytes) + 64 * MIB
        assert 2 * a.nbytes <= sort.plan_gpu(tight).device_bytes <= tight


def test_the_cache_obeys_a_new_limit_and_can_be_emptied(gpu):
    gpusort.release_memory()
    gpusort.sort(np.zeros((3000, 100)))
    info = gpusort.memory_info()
    assert (info.in_use, info.cached) == (0, info.peak)
    assert info.cached > 0
    assert info.host_cached > 0
    gpusort.set_memory_limit(info.cached - 1)
    assert gpusort.memory_info().cached == 0
    gpusort.sort(np.zeros((3000, 100)))
    gpusort.release_memory()
    info = gpusort.memory_info()
    assert (info.in_use, info.cached, info.peak, info.host_cached) == (0, 0, 0, 0)


def test_results_are_ordinary_arrays(gpu):
    a = awkward("i8", (3000, 100))
    first, second = gpusort.sort(a), gpusort.sort(a)
    gpusort.release_memory()
    assert first.base is None
    assert first.flags.owndata
    assert first.flags.aligned
    second[...] = 0
    assert_same_bits(first, np.sort(a))
    first.resize((9000, 100), refcheck=False)
    assert_same_bits(first[:3000], np.sort(a))
    assert not first[3000:].any()
    first.resize((1, 100), refcheck=False)
    assert_same_bits(first, np.sort(a[:1]))


def test_a_freed_result_is_reused(gpu):
    a = np.zeros((3000, 100))
    gpusort.release_memory()
    address = gpusort.sort(a).ctypes.data
    gc.collect()
    assert gpusort.memory_info().host_cached >= a.nbytes
    kept = gpusort.sort(a)
    assert kept.ctypes.data == address
    assert gpusort.memory_info().host_cached == 0
    np.ones_like(a)  # Other arrays have nothing to do with the pool.
    assert gpusort.memory_info().host_cached == 0


@pytest.mark.parametrize(("bound", "kept"), [("0", 0), ("5MiB", 4 * MIB)])
def test_the_host_cache_is_bounded(gpu, bound, kept):
    code = """
        results = [gpusort.sort(np.zeros((1 << 16, 4)), device="cuda") for _ in range(4)]
        del results
        print(gpusort.memory_info().host_cached)
    """
    assert run_python(code, GPUSORT_HOST_CACHE=bound) == str(kept)


def test_a_buffer_that_only_partly_fits_the_cache_keeps_its_start(gpu):
    code = """
        gpusort.sort([2, 1], device="cuda")
        new = gpusort._core.request.New((80 << 20,), np.dtype("u1"))
        first, second = (gpusort._native.empty(new) for _ in range(2))
        first[:] = second[:] = 1
        del first, second
        print(gpusort.memory_info().host_cached >> 20, end=" ")
        whole, part = (gpusort._native.empty(new) for _ in range(2))
        print(whole.sum() >> 20, part.sum() >> 20, gpusort.memory_info().host_cached)
    """
    assert run_python(code, GPUSORT_HOST_CACHE="131MiB") == "130 80 50 0"


def test_small_results_do_not_use_up_the_processs_mappings(gpu):
    def mappings():
        return Path("/proc/self/maps").read_text().count("\n")

    before = mappings()
    kept = [_native.empty(New((1 << 14,), np.dtype("i8"))) for _ in range(500)]
    assert mappings() - before < len(kept) / 2


def test_a_release_during_another_threads_call_takes_effect_when_it_ends(gpu):
    _native.tune_sort(max_batch_bytes=0)  # Each row is a batch, which makes the call slow.
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(gpusort.sort, np.zeros((20_000, 4)))
        while gpusort.memory_info().in_use == 0 and not call.done():
            time.sleep(0.001)
        gpusort.release_memory()
        call.result()
    assert gpusort.memory_info().cached == 0


@pytest.mark.parametrize("array_type", [np.ndarray, np.memmap])
def test_flattening_makes_no_copy_on_the_host(gpu, array_type):
    a = awkward("f4", (600, 1000)).T.view(array_type)
    assert type(gpusort.sort(a[:5], axis=None)) is type(np.sort(a[:5], axis=None))
    out = np.empty(a.size, a.dtype)
    gpusort.sort([2, 1])
    tracemalloc.start()
    gpusort.sort(a, axis=None, stable=True, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 4
    assert_same_bits(out, np.sort(a, axis=None, stable=True))


def test_a_refusal_names_what_set_the_limit(gpu, monkeypatch):
    def assert_advice(name):
        with pytest.raises(gpusort.DeviceMemoryError, match=f"raise it with {name}$"):
            gpusort.to_device(np.ones(1000))

    monkeypatch.setattr(memory, "_process_limit", None)
    monkeypatch.setenv("GPUSORT_MEMORY_LIMIT", "100")
    assert_advice("GPUSORT_MEMORY_LIMIT")
    gpusort.set_memory_limit(0)
    assert_advice("gpusort.set_memory_limit")
    with gpusort.use_memory_limit(0):
        assert_advice("gpusort.use_memory_limit")
