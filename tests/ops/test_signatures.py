"""Each function that has a namesake in NumPy takes NumPy's arguments, in NumPy's order."""

import inspect
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpusort

from ..producers import real
from ..support import expected_sort
from .rows.support import assert_equal, assert_partitioned, assert_partitions, call_resident, tied

# These have arguments that the manual lists as left out, or are written in C and have no signature.
EXCEPTIONS = {"take", "matmul", "lexsort"}
PAIRS = [
    (getattr(ours, name), getattr(theirs, name))
    for ours, theirs in [(gpusort, np), (gpusort.fft, np.fft)]
    for name in sorted(set(ours.__all__) & set(theirs.__all__) - EXCEPTIONS)
    if name[0].islower()
]
FORMS = ["unique_values", "unique_counts", "unique_inverse", "unique_all"]


@pytest.mark.parametrize(("ours", "numpys"), PAIRS, ids=[ours.__name__ for ours, _ in PAIRS])
def test_signature(ours, numpys):
    own, wanted = (inspect.signature(function).parameters for function in (ours, numpys))
    by_position = [name for name, x in wanted.items() if x.kind != x.KEYWORD_ONLY]
    assert list(own)[: len(by_position)] == by_position
    assert all(own[name].kind != own[name].KEYWORD_ONLY for name in by_position)
    assert set(wanted) - set(own) <= {"interpolation"}  # NumPy has removed it.


def test_partitions_take_kind_and_order(device):
    a = tied([("x", "i2"), ("y", "u1")], (2, 30))
    expected = np.sort(a, order="y")[:, 11]
    assert_equal(gpusort.partition(a, 11, -1, "introselect", "y")[:, 11], expected)
    indices = gpusort.argpartition(a, 11, order=["y", "x"])
    assert_equal(np.take_along_axis(a, indices, 1)[:, 11], expected)
    assert_partitioned(gpusort.partition(a["x"], 3, kind="introselect"), a["x"], 3)
    assert_partitions(gpusort.argpartition(a["x"], 3, 1, "introselect", None), a["x"], 3)
    with pytest.raises(ValueError, match="quicksort"):
        gpusort.partition(a, 0, kind="quicksort")
    with pytest.raises(ValueError, match="order"):
        gpusort.argpartition([1], 0, order="x")


@pytest.mark.parametrize("dtype", ["?", "i1", "f4", "M8[s]", "U2"])
def test_descending_partitions(device, dtype):
    a = tied(dtype, (2, 30))
    expected = expected_sort(a, descending=True) if dtype != "U2" else np.sort(a)[:, ::-1]
    indices = gpusort.argpartition(a, [4, -2], descending=True)
    for found in (
        gpusort.partition(a, [4, -2], descending=True),
        np.take_along_axis(a, indices, 1),
    ):
        assert_equal(found[:, [4, -2]], expected[:, [4, -2]], by_value=True)
        assert_equal(np.sort(found[:, :4]), np.sort(expected[:, :4]), by_value=True)


@pytest.mark.parametrize("name", FORMS)
def test_the_forms_of_unique(device, name):
    a = np.array([[3, np.nan, 1], [3, 1, 3]])
    expected = np.unique_all(a) if name == "unique_values" else getattr(np, name)(a)
    found = getattr(gpusort, name)(a)
    if name == "unique_values":
        assert_equal(found, expected.values, by_value=True)
        assert gpusort.unique_values([np.nan, np.nan]).size == 2
        return
    assert type(found) is type(expected)
    assert_equal(found, expected, by_value=True)
    if device != "cpu":
        assert_equal(call_resident(getattr(gpusort, name), a), expected, by_value=True)
        for _ in range(2):  # The second call is a kept one.
            assert type(getattr(gpusort, name)(gpusort.to_device(a))) is type(expected)


def test_unique_is_in_order_even_if_it_need_not_be(device):
    assert gpusort.unique([3, 1, 3, 2], sorted=False).tolist() == [1, 2, 3]


def device_for(device):
    return gpusort.explain(gpusort.sort, [1, 2], device=device).device


def test_devices_of_other_libraries_by_their_documented_attributes(gpu, monkeypatch):
    class TorchDevice(SimpleNamespace): ...

    class CuPyDevice(SimpleNamespace): ...

    cuda = SimpleNamespace(is_initialized=lambda: False, current_device=lambda: 99)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(device=TorchDevice, cuda=cuda))
    monkeypatch.setitem(sys.modules, "cupy.cuda", SimpleNamespace(Device=CuPyDevice))
    assert device_for(TorchDevice(type="cpu", index=None)) == "cpu"
    assert device_for(TorchDevice(type="cuda", index=None)) == device_for(CuPyDevice(id=0)) == gpu
    cuda.is_initialized = lambda: True
    for absent in (TorchDevice(type="cuda", index=None), CuPyDevice(id=99)):
        with pytest.raises(gpusort.DeviceUnavailableError, match="99"):
            device_for(absent)
    with pytest.raises(ValueError, match="mps"):
        device_for(TorchDevice(type="mps", index=0))


@pytest.mark.hardware
def test_devices_of_pytorch_and_cupy():
    torch, cupy = real("torch"), real("cupy")
    tensor = torch.tensor([2, 1], device="cuda")
    for device in (torch.device("cuda"), tensor.device, cupy.cuda.Device(0), cupy.ones(1).device):
        assert device_for(device) == "cuda:0"
        assert gpusort.sort(tensor, device=device).tolist() == [1, 2]
        with gpusort.use_device(device):
            assert gpusort.to_device([1]).device == "cuda:0"
    assert device_for(torch.device("cpu")) == "cpu"
