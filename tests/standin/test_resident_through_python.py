"""What only the stand-in can stage for device arrays: a second GPU, late streams, and faults."""

import ctypes
import gc
import itertools

import numpy as np
import pytest

import gpusort
from gpusort import to_device, to_host
from gpusort._core import memory

from ..producers import InterfaceProducer, address_of
from ..support import assert_same_bits, awkward, standin

A = awkward("i4", (30, 20))
NON_BLOCKING, DEVICE_TO_DEVICE = 1, 3


@pytest.fixture
def stream(gpu):
    """Another library's, on which work runs only when someone waits."""
    handle = ctypes.c_void_p()
    standin.cudaSetDevice(0)
    standin.cudaStreamCreateWithFlags(ctypes.byref(handle), NON_BLOCKING)
    yield handle
    standin.cudaStreamSynchronize(handle)
    standin.cudaStreamDestroy(handle)


def queue_copy(to, source, stream):
    """Row by row, so that chance does not finish it early."""
    for row in range(len(A)):
        addresses = (ctypes.c_void_p(address_of(array[row])) for array in (to, source))
        standin.cudaMemcpyAsync(*addresses, ctypes.c_size_t(A[0].nbytes), DEVICE_TO_DEVICE, stream)


@pytest.mark.parametrize(
    "call",
    [gpusort.sort, to_host, lambda a: gpusort.sort_by_key(A[:, 0], a)[1]],
    ids=["keys", "download", "values"],
)
def test_a_producers_queued_work_comes_first(stream, call):
    source, expected = to_device(A), call(A)
    for _ in range(20):
        late = to_device(np.zeros_like(A))
        queue_copy(late, source, stream)
        assert_same_bits(to_host(call(InterfaceProducer(late, stream=stream.value))), expected)


def test_a_consumers_queued_work_comes_before_reuse(stream):
    keys, others, copy = to_device(A), to_device(~A), to_device(A)
    for _ in range(20):
        queue_copy(copy, gpusort.sort(keys), stream)
        gpusort.sort(others)
        standin.cudaStreamSynchronize(stream)
        assert_same_bits(to_host(copy), np.sort(A))


def test_a_second_gpu(gpu):
    first, second = to_device(A[0], 0), to_device(A[0], 1)
    results = gpusort.sort_by_key(A[1], InterfaceProducer(second))
    assert [result.device for result in results] == ["cuda:1", "cuda:1"]
    assert_same_bits(to_host(gpusort.sort(second)), np.sort(A[0]))
    for call in (
        lambda: gpusort.sort(first, out=second),
        lambda: gpusort.sort_by_key(first, second),
    ):
        with pytest.raises(ValueError, match="on cuda:0 and on cuda:1"):
            call()


@pytest.mark.parametrize(
    "call",
    [lambda a: gpusort.sort(a, 0, out=a), lambda a: gpusort.sort_by_key(a[:, 0], A)[1]],
    ids=["in place", "with an upload"],
)
def test_a_fault_in_any_call_leaves_no_memory_behind(gpu, call):
    gc.collect()
    faults = []
    for n in itertools.count(1):
        keys = to_device(A)
        gpusort.release_memory()
        before = gpusort.memory_info().in_use
        standin.standin_fail_call(ctypes.c_long(n))
        try:
            result = call(keys)
            if standin.standin_failure_is_pending():
                break
            assert_same_bits(to_host(result), call(A.copy()))  # The fault has been overcome.
            result = None
        except gpusort.Error as error:
            faults.append(error)
        finally:
            standin.standin_fail_call(ctypes.c_long(0))
        assert gpusort.memory_info().in_use == before
    assert len(faults) > 3
    assert_same_bits(to_host(result), call(A.copy()))


def test_cached_results_make_way_on_a_full_card(gpu):
    gc.collect()
    gpusort.release_memory()
    held = gpusort.memory_info().in_use
    standin.standin_set_capacity(0, ctypes.c_size_t(memory.RESERVED_BYTES + held + 100_000))
    try:
        for size in (80_000, 60_000, 90_000):
            to_device(np.zeros(size, "u1"))
            assert gpusort.memory_info().free >= memory.RESERVED_BYTES
        with pytest.raises(gpusort.DeviceMemoryError, match=r"only .* is free; free some$"):
            gpusort.argsort(to_device(np.zeros(20_000, "u1")))
    finally:
        standin.standin_set_capacity(0, ctypes.c_size_t(2 << 30))
