"""DeviceArray, the transfers, and the life of device results."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import gpusort
from gpusort import to_device, to_host
from gpusort._core.sizes import UNLIMITED
from gpusort._ops.sort_operations import DeviceSort

from ..core.test_process import IN_CHILD
from ..ops.sort.test_layout import LAYOUTS
from ..producers import address_of
from ..support import DTYPES, assert_same_bits, awkward, expected_order, run_python, sort_copies

KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def empty_gpu(gpu):
    gc.collect()
    gpusort.release_memory()
    assert gpusort.memory_info().in_use == 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_there_and_back(gpu, layout):
    for dtype in ("?", "f2", "M8[ns]", "c16"):
        a = LAYOUTS[layout](awkward(dtype, (5, 7, 11)))
        expected = a.astype(a.dtype.newbyteorder("="))
        array = to_device(a)
        assert (array.shape, array.dtype, array.device) == (a.shape, expected.dtype, "cuda:0")
        assert_same_bits(to_host(array), expected)
        assert to_host(array).flags.f_contiguous == (layout == "Fortran")


def test_an_array_that_is_already_there_is_returned(gpu):
    a = np.arange(3)
    array = to_device(a)
    assert to_device(array) is array
    assert to_host(a) is a
    assert to_device(a, "cpu") is a


def test_what_cannot_go_to_a_gpu(gpu):
    for a, message in ((np.array([None]), "references"), (np.ma.zeros(1), "mask")):
        with pytest.raises(TypeError, match=message):
            to_device(a)
        assert to_device(a, "auto") is a


def test_without_a_gpu_the_array_stays():
    code = "a = np.arange(3); print(gpusort.to_device(a) is a, gpusort.to_host([1]))"
    assert run_python(code, CUDA_VISIBLE_DEVICES="") == "True [1]"


def test_what_it_can_do(gpu):
    a = np.arange(12, dtype="f4").reshape(3, 4)
    array = to_device(a)
    assert repr(array.T) == "DeviceArray(shape=(4, 3), dtype=float32, device='cuda:0')"
    assert len(array) == 3
    assert address_of(array[1, 2]) == address_of(array) + 24
    assert_same_bits(np.asarray(array[np.int8(-1), None, ::-2]), a[-1, None, ::-2])
    assert_same_bits(np.asarray(array, "i2"), a.astype("i2"))
    assert_same_bits(np.stack(list(array)), a)
    assert array.__dlpack_device__() == (2, 0)
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        assert_same_bits(np.from_dlpack(array.T, device="cpu"), a.T)


def test_what_it_cannot(gpu):
    array = to_device([1, 2])
    cases = [
        (lambda: array[2], IndexError, "out of bounds"),
        (lambda: len(array[0]), TypeError, "no dimensions"),
        (lambda: bool(array), ValueError, "truth value"),
        (lambda: np.asarray(array, copy=False), ValueError, "without a copy"),
        (lambda: pickle.dumps(array), TypeError, "to_host"),
        (lambda: gpusort.DeviceArray([1]), TypeError, "to_device"),
        (lambda: array.__dlpack__(dl_device=(2, 1)), BufferError, "in place on cuda:0"),
        (lambda: to_device(["a"]).__dlpack__(), BufferError, "no type"),
    ]
    for call, error, message in cases:
        with pytest.raises(error, match=message):
            call()


def test_results_are_counted_and_outlive_a_release(empty_gpu):
    a = awkward("i4", 16 * KIB)
    keys = to_device(a)
    view, capsule = gpusort.sort(keys)[::2], gpusort.sort(keys).__dlpack__()
    gpusort.release_memory()
    info = gpusort.memory_info()
    assert (info.in_use, info.cached, info.peak) == (3 * a.nbytes, 0, 3 * a.nbytes)
    assert_same_bits(to_host(view), np.sort(a)[::2])
    del keys, view, capsule
    assert gpusort.memory_info().in_use == 0
    assert gpusort.memory_info().cached >= 3 * a.nbytes
    gpusort.set_memory_limit(a.nbytes)
    assert gpusort.memory_info().cached <= a.nbytes


def test_a_repeated_call_reuses_its_memory(empty_gpu):
    keys = to_device(awkward("i4", 1000))
    addresses = {address_of(gpusort.sort(keys[i:])) for i in range(50)}
    assert len(addresses) <= 16  # So many small results share a fence.


def test_the_cache_of_results_is_bounded(empty_gpu):
    arrays = [to_device(np.zeros(KIB, "u1")) for _ in range(100)]
    del arrays
    assert 0 < gpusort.memory_info().cached <= 32 * KIB


def test_results_count_against_the_limit(empty_gpu):
    a = awkward("i4", 16 * KIB)
    keys = to_device(a)
    needed = gpusort.explain(gpusort.sort, keys).device_bytes
    gpusort.set_memory_limit(a.nbytes + needed)
    first = gpusort.sort(keys)
    for call in (lambda: gpusort.sort(keys), lambda: gpusort.sort_by_key(keys, a, a)):
        with pytest.raises(gpusort.DeviceMemoryError, match=r"results hold 128\.0 KiB") as caught:
            call()
        assert caught.value.available == needed - a.nbytes
        assert gpusort.memory_info().in_use == 2 * a.nbytes
    del first
    assert_same_bits(to_host(gpusort.sort(keys)), np.sort(a))
    info = gpusort.memory_info()
    assert max(info.peak, info.in_use + info.cached) <= info.limit


def test_caches_make_way_for_a_call(empty_gpu):
    gpusort.set_memory_limit(256 * KIB)
    for size in (200, 60, 100, 250, 20):
        to_device(np.zeros(size * KIB, "u1"))
        gpusort.sort(np.zeros(size * KIB // 16))
        info = gpusort.memory_info()
        assert max(info.peak, info.cached) <= info.limit


@pytest.mark.parametrize("axis", [0, 1])
def test_rows_over_the_limit_go_in_batches(empty_gpu, axis):
    a = awkward("c16", (128, 128))
    keys = to_device(a)
    gpusort.set_memory_limit(a.nbytes * 3 // 2 + 40 * KIB)
    plan = gpusort.explain(gpusort.argsort, keys[::-1], axis)
    assert "batches" in plan.algorithm
    result = gpusort.argsort(keys[::-1], axis)
    assert gpusort.memory_info().peak == a.nbytes + plan.device_bytes
    assert_same_bits(to_host(result), expected_order(a[::-1], axis))
    with pytest.raises(gpusort.DeviceMemoryError):
        gpusort.sort(keys, axis, out=keys)


def rereads_keys(dtype, stable):
    """Such a sort cannot overwrite the packed copy of strided keys."""
    return np.dtype(dtype) == "c16" or (stable and np.dtype(dtype).kind in "fc")


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_one_dimensional_sort_can_do_with_little_over_twice_its_input(gpu, dtype, stable):
    view = to_device(np.zeros(1, dtype))._view
    for length in np.geomspace(1, 2**34, 100).astype(int).tolist():
        for strides in (None, (0,)):
            keys = view.replace(shape=(length,), strides=strides)
            sort = DeviceSort(keys, 0, None, None, stable, False, False)
            is_packed = strides is None
            copies = sort_copies(dtype, stable) + (not is_packed and rereads_keys(dtype, stable))
            quickest = sort.plan_gpu(UNLIMITED).device_bytes
            assert keys.nbytes <= quickest <= (copies + 0.2) * keys.nbytes + 64 * MIB
            tight = int(2.2 * keys.nbytes) + 64 * MIB
            assert keys.nbytes <= sort.plan_gpu(tight).device_bytes <= tight


def test_threads_make_and_free_each_others_results(empty_gpu):
    def work(seed):
        a = awkward("i4", 2000 + 700 * (seed % 4), seed)
        kept.append(gpusort.sort(to_device(a)))
        if seed % 7 == 0:
            gpusort.release_memory()
        assert np.all(np.diff(to_host(kept.pop(0)).astype("i8")) >= 0)

    kept = [to_device([0])]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(60)))
    kept.clear()
    assert gpusort.memory_info().in_use == 0


def test_results_in_a_forked_child_and_at_exit(gpu):
    code = """
        keys = gpusort.to_device([2, 1], "cuda")
        results = [gpusort.sort(keys) for _ in range(50)]
        capsule = keys.__dlpack__()
        def use():
            with pytest.raises(gpusort.DeviceUnavailableError, match="spawn"):
                gpusort.sort(keys)
            results.clear()
            gpusort.release_memory()
        print(in_child(use), gpusort.to_host(results[0]))
    """
    assert run_python(IN_CHILD + code) == "0 [1 2]"


def test_ctrl_c_stops_a_long_call(gpu):
    code = """
        import signal, time, pytest
        from types import SimpleNamespace
        row = gpusort.to_device(np.zeros(130, "u1"), "cuda")
        layout = {"shape": (1 << 21, 130), "strides": (0, 1)}
        rows = SimpleNamespace(__cuda_array_interface__=row.__cuda_array_interface__ | layout)
        held = gpusort.memory_info().in_use
        gpusort.set_memory_limit(held + gpusort._native.block_footprint(130 << 21) + 512)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        began = time.monotonic()
        with pytest.raises(KeyboardInterrupt) as kept:
            gpusort.sort(rows)  # Under this limit, each row is a batch of its own.
        print(time.monotonic() - began < 4, gpusort.memory_info().in_use == held)
    """
    assert run_python(code) == "True True"


def test_a_result_comes_home_under_a_limit_that_it_exceeds(gpu):
    a = np.arange(1 << 18)
    on_gpu = gpusort.to_device(a)
    gpusort.set_memory_limit("1MiB")
    assert_same_bits(gpusort.to_host(on_gpu), a)


def test_a_strided_array_comes_home_in_pieces(gpu):
    a = np.arange(1001 * 64).reshape(1, 1001, 64)
    on_gpu = gpusort.to_device(a)[:, ::-1].T
    gpusort.set_memory_limit(gpusort.memory_info().in_use + a.nbytes // 3)
    assert_same_bits(gpusort.to_host(on_gpu), a[:, ::-1].T)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_a_download_owns_its_data_and_keeps_its_order(gpu, axes):
    a = np.arange(24).reshape(2, 3, 4).transpose(axes)
    result = gpusort.to_host(gpusort.to_device(a))
    assert (result.flags.owndata, result.strides) == (True, a.strides)
    assert_same_bits(result, a)


def test_a_cycle_through_an_operand_is_collected(gpu):
    def fail():
        keys = gpusort.to_device(np.arange(1000))
        holder = SimpleNamespace(keys=keys, __cuda_array_interface__=keys.__cuda_array_interface__)
        with pytest.raises(np.exceptions.AxisError) as holder.caught:
            gpusort.sort(holder, 5)

    gc.collect()
    before = gpusort.memory_info().in_use
    fail()
    gc.collect()
    assert gpusort.memory_info().in_use == before
