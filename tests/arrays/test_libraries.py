"""What is particular to CuPy, PyTorch and JAX: their streams, their views and their flags."""

import contextlib

import numpy as np
import pytest

import gpusort
from gpusort import to_device, to_host
from gpusort._arrays import libraries

from ..producers import DLPackProducer, InterfaceProducer, address_of, real
from ..support import assert_same_bits, awkward

A = awkward("i4", (40, 50))
# Of a GPU's clock: long enough that work which fails to wait for it would finish first.
DELAY_CYCLES = 50_000_000


@pytest.fixture
def cupy(gpu):
    return real("cupy")


@pytest.fixture(params=["table", "capsules"])
def torch(gpu, request, monkeypatch):
    """Once as it is, and once as a release from before DLPack's table of functions."""
    module = real("torch")
    if request.param == "capsules":
        monkeypatch.setattr(libraries.library_of(module.Tensor), "table", None)
    return module


@pytest.fixture
def jax(gpu):
    return real("jax")


@pytest.fixture
def delay(cupy):
    """Holds up CuPy's current stream."""
    source = """extern "C" __global__ void spin(long long cycles) {
        for (const long long start = clock64(); clock64() - start < cycles;) {}
    }"""
    kernel = cupy.RawKernel(source, "spin")
    return lambda: kernel((1,), (1,), (np.int64(DELAY_CYCLES),))


@pytest.mark.parametrize("producer", [lambda a: a, DLPackProducer, InterfaceProducer])
def test_cupys_views_and_queued_work(cupy, delay, producer):
    source, keys = cupy.asarray(A), cupy.zeros_like(cupy.asarray(A))
    for function in (gpusort.sort, to_host, lambda a: gpusort.sort_by_key(np.arange(20), a)[1]):
        keys.fill(0)
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True):
            delay()
            keys[...] = source
            result = function(producer(keys[::-2, 3:]))
        assert_same_bits(to_host(result), function(A[::-2, 3:]))


def test_a_dropped_result_is_not_reused_under_queued_work(cupy, delay):
    keys, others, copy = cupy.asarray(A), cupy.asarray(~A), cupy.empty_like(cupy.asarray(A))
    result = gpusort.sort(keys)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        delay()
        copy[...] = result
    del result
    for _ in range(20):
        gpusort.sort(others)
    stream.synchronize()
    assert_same_bits(copy.get(), np.sort(A))


def test_cupy_uses_our_arrays_in_place(cupy):
    for adopt, step in [(cupy.asarray, -1), (cupy.from_dlpack, 3)]:
        array = to_device(A)[::step, 1::2]
        theirs = adopt(array)
        assert theirs.data.ptr == address_of(array)
        assert_same_bits(theirs.get(), A[::step, 1::2])


def test_pytorchs_views_and_queued_work(torch):
    source = torch.from_numpy(A).cuda()
    keys = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        keys.copy_(source)
        result = gpusort.sort(keys.T[1::3, None].expand(-1, 2, -1))
    assert_same_bits(result.cpu().numpy(), np.sort(A.T[1::3, None].repeat(2, 1)))


def test_pytorch_uses_our_arrays_in_place_and_frees_them(torch):
    before = gpusort.memory_info().in_use
    array = to_device(A).T
    tensors = [torch.from_dlpack(array), torch.as_tensor(array, device="cuda")]
    assert {tensor.data_ptr() for tensor in tensors} == {address_of(array)}
    tensors.append(gpusort.sort(tensors[0]))
    del array
    assert_same_bits(tensors[0].cpu().numpy(), A.T)
    tensors.clear()
    assert gpusort.memory_info().in_use == before


def test_gradients_are_not_dropped_in_silence(torch):
    scores = torch.tensor([2.0, 1.0], device="cuda", requires_grad=True)
    for call in (lambda: gpusort.sort(scores), lambda: gpusort.sort_by_key([0, 1], scores)):
        with pytest.raises(TypeError, match="detach"):
            call()
    assert gpusort.argsort(scores).tolist() == [1, 0]
    with torch.no_grad():
        assert gpusort.sort(scores).tolist() == [1.0, 2.0]

    weights = torch.tensor([4.0, 3.0], device="cuda")
    loss = (scores * weights).sum()
    gpusort.sort(weights, out=weights)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        weights = weights.flip(0)
        assert gpusort.sort(weights, out=weights).tolist() == [3.0, 4.0]


def test_a_tensor_without_memory_is_refused(torch):
    with pytest.raises((BufferError, RuntimeError)):
        gpusort.sort(torch._efficientzerotensor(5, device="cuda"))
    assert gpusort.sort(torch.zeros(1, device="cuda")).tolist() == [0]


def test_lazy_conjugates_and_negations(torch):
    conjugate = torch.tensor([1 + 1j, 1 + 2j], device="cuda").conj()
    assert gpusort.sort(conjugate).tolist() == [1 - 2j, 1 - 1j]
    assert conjugate.imag.is_neg()
    assert gpusort.sort(conjugate.imag).tolist() == [-2, -1]
    with pytest.raises(ValueError, match="read-only"):
        gpusort.sort(conjugate, out=conjugate)


def test_float8_moves_but_does_not_sort(torch):
    narrow = torch.tensor([0.5, 1.5], device="cuda").to(torch.float8_e5m2)
    with pytest.raises(TypeError, match="values of dtype float8_e5m2"):
        gpusort.sort(narrow)
    _, moved = gpusort.sort_by_key([1, 0], narrow)
    assert (moved.dtype, moved.float().tolist()) == (torch.float8_e5m2, [1.5, 0.5])


def test_host_tensors_are_host_arrays(torch, jax):
    tensor = torch.from_numpy(A)
    for a in (tensor, tensor.pin_memory(), jax.device_put(A, jax.devices("cpu")[0])):
        result = gpusort.sort(a)
        assert type(result) is np.ndarray
        assert_same_bits(result, np.sort(A))


def test_each_operand_keeps_its_own_type(cupy, torch, jax):
    operands = [cupy.asarray(A[0]), torch.from_numpy(A[1]).cuda(), jax.device_put(A[2])]
    results = gpusort.sort_by_key(*operands)
    assert list(map(type, results)) == list(map(type, operands))
    assert_same_bits(np.stack(list(map(to_host, results))), A[:3, A[0].argsort(stable=True)])


@pytest.mark.parametrize("is_wide", [False, True])
def test_jax_is_never_narrowed_in_silence(jax, is_wide):
    wide = A[0].astype("i8") << 20
    with jax.enable_x64(True) if is_wide else contextlib.nullcontext():
        keys = jax.device_put(A[0])
        order = gpusort.argsort(keys)
        _, values = gpusort.sort_by_key(keys, wide)
    assert_same_bits(np.asarray(order), A[0].argsort(stable=True).astype("i8" if is_wide else "i4"))
    assert isinstance(values, jax.Array if is_wide else gpusort.DeviceArray)
    assert_same_bits(np.asarray(values), wide[np.asarray(order)])


def test_jaxs_queued_work_and_its_results_memory(jax):
    slow = jax.jit(lambda a: jax.lax.fori_loop(0, 2001, lambda _, b: ~b[::-1], a))
    result = gpusort.sort(slow(jax.device_put(A)))
    gpusort.release_memory()
    assert gpusort.memory_info().in_use >= A.nbytes
    assert_same_bits(np.asarray(result + 0), np.sort(~A[::-1]))
