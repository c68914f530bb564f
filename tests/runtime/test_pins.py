"""The link using arrays' own pages: inputs that a call pins, and results that stay pinned."""

import ctypes
import mmap
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpusort
from gpusort import _native
from gpusort._core import host

from ..core.test_process import IN_CHILD
from ..support import (
    ON_STANDIN,
    assert_same_bits,
    awkward,
    expected_order,
    run_python,
    sized,
    standin,
)

MIB = 1 << 20
# Every input and reused result is pinned, a few grains at a time, however slow that is.
ALWAYS = {
    "max_thread_count": sys.maxsize,
    "min_bytes": 0,
    "max_pin_grains": 2,
    "slack_grains": 64,
    "min_speedup": 0,
    "grains_per_thread": 2,
}
on_standin = pytest.mark.skipif(not ON_STANDIN, reason="only the stand-in counts what is pinned")


@pytest.fixture
def pins(gpu):
    """As `gpu`, on the path for a process with one core."""
    gpusort.sort([2, 1])
    gpusort.release_memory()
    _native.set_thread_count(1)
    _native.tune_pins(**ALWAYS)
    yield
    _native.tune_pins()
    _native.set_thread_count(host.thread_count())
    _native.set_host_cache_limit(host.host_cache_limit())
    gpusort.release_memory()


def random_bytes(count, seed=0):
    return np.frombuffer(np.random.default_rng(seed).bytes(count), "u1").copy()


def round_trip(a):
    result = gpusort.to_host(gpusort.to_device(a))
    assert_same_bits(result, a)
    return result


def bytes_pinned_by(function, *arguments):
    before = standin.standin_registered_bytes()
    function(*arguments)
    return standin.standin_registered_bytes() - before


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["u1", "i4", "c16"])
def test_any_start_and_length(pins, dtype, threads):
    _native.set_thread_count(threads)
    data = random_bytes(3 * MIB)
    on_a_grain = -data.ctypes.data % (128 << 10)
    for start in (0, 1, on_a_grain, on_a_grain + 16, on_a_grain + (128 << 10) - 16):
        for length in (2 * MIB + 48, 2 * MIB + (256 << 10), 400_000):
            round_trip(data[start : start + length].view(dtype))


@pytest.mark.parametrize("threads", [1, 3])
def test_packed_and_widened_results(pins, threads):
    _native.set_thread_count(threads)
    _native.tune_pins(**ALWAYS | {"grains_per_thread": 8})
    _native.tune_sort(split_min_bytes=0)
    for seed in range(2):  # The second result of each size is the first's buffer.
        a = awkward("i2", sized(1 << 24, 1 << 21) + 77, seed)
        assert_same_bits(gpusort.sort(a), np.sort(a, stable=True))
        rows = a[: a.size // 16 * 8].reshape(-1, 8)[: sized(None, 1 << 16)]
        assert_same_bits(gpusort.argsort(rows), expected_order(rows))


def test_batches_in_place_and_other_layouts(pins):
    _native.tune_sort(min_batch_bytes=0, max_batch_bytes=MIB)
    for seed in range(2):
        a = awkward("i8", (40_000, 8), seed)
        for keys in (a, a.astype(">i8"), a[::-1], a[:, :7]):
            assert_same_bits(gpusort.sort(keys), np.sort(keys))
        assert_same_bits(gpusort.sort(keys := a.copy(), out=keys), np.sort(a))


def test_two_threads_sort_one_array(pins):
    a = awkward("i2", 1 << 20)
    expected = np.sort(a, stable=True)

    def sort_on(device):
        for _ in range(3):
            assert_same_bits(gpusort.sort(a, device=device), expected)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(sort_on, [gpusort.devices()[0], gpusort.devices()[-1]]))


def test_results_that_are_kept_stay_apart(pins):
    inputs = [random_bytes(2 * MIB, seed) for seed in range(20)]
    results = [round_trip(a) for a in inputs]
    del results
    results = [round_trip(a) for a in inputs]  # More than there are pins.
    for a, result in zip(inputs, results, strict=True):
        assert_same_bits(result, a)
    gpusort.release_memory()
    assert_same_bits(results[0], inputs[0])


def test_a_buffer_that_was_cut_short_is_pinned_afresh(pins):
    for seed in range(5):
        round_trip(random_bytes(8 * MIB, seed))
        _native.set_host_cache_limit(7 * MIB if seed == 1 else 8 * MIB)
        _native.set_host_cache_limit(8 * MIB)


def test_a_result_whose_owner_discarded_a_page_loses_its_pin(pins):
    on_device = gpusort.to_device(a := random_bytes(8 * MIB))
    gpusort.to_host(on_device)
    page = ctypes.c_void_p(gpusort.to_host(on_device).ctypes.data + 5 * MIB)
    at_first = standin.standin_pinned_bytes() if ON_STANDIN else 0
    assert ctypes.CDLL(None).madvise(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.MADV_DONTNEED) == 0
    assert_same_bits(gpusort.to_host(on_device), a)
    assert not ON_STANDIN or standin.standin_pinned_bytes() == at_first - 8 * MIB


def test_forks_before_during_and_after(gpu):
    code = f"""
        import threading
        gpusort._native.tune_pins(**{ALWAYS})
        a = np.random.default_rng(0).integers(0, 256, 3 << 20, "u1")
        def trip(offset):
            result = gpusort.to_host(gpusort.to_device(a + np.uint8(offset)))
            assert (result == a + np.uint8(offset)).all()
            return result
        assert in_child(lambda: [trip(offset).size for offset in range(3)]) == 0

        trip(1)
        kept = trip(2)
        def check_and_spoil():
            assert (kept == a + np.uint8(2)).all()
            kept[...] = a[...] = 0
            gpusort.release_memory()
        with ThreadPoolExecutor(1) as pool:
            trips = pool.submit(lambda: [trip(offset).size for offset in range(12)])
            while not trips.done():
                assert in_child(check_and_spoil) == 0
            trips.result()

        assert in_child(check_and_spoil) == 0 and (kept == a + np.uint8(2)).all()
        kept[...] = 1  # This is what would part the pages from a pin.
        del kept
        print([trip(offset).size >> 20 for offset in range(3)])
    """
    imports = "import numpy as np, gpusort\nfrom concurrent.futures import ThreadPoolExecutor"
    assert run_python(IN_CHILD + code, imports=imports) == "[3, 3, 3]"


@on_standin
def test_an_input_is_pinned_for_its_call_and_a_result_from_its_second(pins):
    a, at_rest = random_bytes(4 * MIB), standin.standin_pinned_bytes()
    assert 0 < bytes_pinned_by(gpusort.to_device, a) < 4 * MIB
    assert standin.standin_pinned_bytes() == at_rest
    on_device = gpusort.to_device(a)
    assert [bytes_pinned_by(gpusort.to_host, on_device) for _ in range(3)] == [0, 4 * MIB, 0]
    kept = gpusort.to_host(on_device)
    assert not standin.standin_is_pinned(ctypes.c_void_p(kept.ctypes.data), ctypes.c_size_t(1)) & 1
    gpusort.release_memory()
    assert standin.standin_pinned_bytes() == at_rest


@on_standin
def test_pinned_results_keep_to_the_caches_limit(pins):
    at_rest, on_device = standin.standin_pinned_bytes(), gpusort.to_device(random_bytes(2 * MIB))
    _native.set_host_cache_limit(4 * MIB)
    kept = []
    for _ in range(3):
        gpusort.to_host(on_device)
        kept.append(gpusort.to_host(on_device))
    assert standin.standin_pinned_bytes() == at_rest + 4 * MIB
    for _ in range(36):  # The pins pass from results that are kept to one that is in use.
        gpusort.to_host(on_device)
    assert standin.standin_pinned_bytes() == at_rest + 2 * MIB
    _native.set_host_cache_limit(0)
    assert standin.standin_pinned_bytes() == at_rest


@on_standin
@pytest.mark.parametrize(
    "tuning", [{"max_thread_count": 0}, {"min_bytes": 5 * MIB}, {"min_speedup": 1 << 30}]
)
def test_pins_are_only_for_where_they_pay(pins, tuning):
    _native.tune_pins(**ALWAYS | tuning)
    assert bytes_pinned_by(round_trip, random_bytes(4 * MIB)) <= MIB // 2


@on_standin
def test_only_the_processs_own_pages_are_pinned(pins, tmp_path):
    np.save(tmp_path / "a.npy", random_bytes(MIB))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    unwritten = np.frombuffer(mmap.mmap(-1, MIB, mmap.MAP_PRIVATE), "u1")
    assert [bytes_pinned_by(round_trip, a) for a in (mapped, mapped, unwritten)] == [0, 0, 0]


@on_standin
def test_a_refusal_to_pin_means_staging(pins):
    standin.standin_refuse_pins(True)
    try:
        assert [bytes_pinned_by(round_trip, random_bytes(2 * MIB, i)) for i in range(3)] == [0] * 3
    finally:
        standin.standin_refuse_pins(False)


@on_standin
def test_no_pin_waits_for_a_neighbour(pins):
    a, at_rest = random_bytes(2 * MIB), standin.standin_pinned_bytes()
    round_trip(a)
    waits = standin.standin_neighbour_wait_count()
    standin.standin_set_neighbour_busy(True)
    try:
        assert bytes_pinned_by(round_trip, a) == 2 * MIB  # Only the result.
        _native.set_host_cache_limit(0)
        assert standin.standin_neighbour_wait_count() == waits
    finally:
        standin.standin_set_neighbour_busy(False)
    gpusort.sort([2, 1])
    assert standin.standin_pinned_bytes() == at_rest


@on_standin
def test_memory_that_is_pinned_already(pins):
    a = random_bytes(3 * MIB)
    address = ctypes.c_void_p(a.ctypes.data)
    standin.cudaSetDevice(0)
    assert standin.cudaHostRegister(address, ctypes.c_size_t(2 * MIB), 0) == 0
    try:
        assert bytes_pinned_by(gpusort.to_device, a[5 : 2 * MIB]) == 0
        round_trip(a[5 : 2 * MIB])
        round_trip(a)  # Only part of it is pinned.
        keys, out = a[2 * MIB :].view("i2"), a[:MIB].view("i2")
        assert_same_bits(gpusort.sort(keys, out=out), np.sort(keys, stable=True))
    finally:
        standin.cudaHostUnregister(address)


@pytest.mark.hardware
@pytest.mark.parametrize("tuning", [{}, ALWAYS])
def test_memory_that_pytorch_has_pinned(pins, tuning):
    torch = pytest.importorskip("torch")
    _native.tune_pins(**tuning)
    a = torch.randn(1 << 23).pin_memory().numpy()
    out = torch.empty(1 << 23).pin_memory().numpy()
    assert_same_bits(gpusort.sort(a[3:]), np.sort(a[3:]))
    assert_same_bits(gpusort.sort(a, out=out), np.sort(a))
    assert_same_bits(gpusort.sort(a, out=a), out)


@pytest.mark.hardware
def test_a_pinned_result_is_ordinary_memory_to_its_owner(pins):
    torch = pytest.importorskip("torch")
    for seed in range(4):
        a = random_bytes(16 * MIB, seed)
        result = torch.from_numpy(round_trip(a))
        assert not result.is_pinned()
        on_gpu = result.to("cuda", non_blocking=True)
        result.zero_()
        assert_same_bits(on_gpu.cpu().numpy(), a)
        assert torch.cuda.cudart().cudaHostRegister(result.data_ptr(), result.nbytes, 0) == 0
        assert torch.cuda.cudart().cudaHostUnregister(result.data_ptr()) == 0
        del result
