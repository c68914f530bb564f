"""Device arrays of every origin: the real libraries, and bare producers of each protocol."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import gpusort

from .support import ON_STANDIN


class DLPackProducer:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldDLPackProducer:
    """From before the protocol had versions."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class InterfaceProducer:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


def address_of(array):
    return array.__cuda_array_interface__["data"][0]


def in_same_layout(a):
    """A producer with the strides and the alignment of `a`, and the bytes in its gaps."""
    low, high = byte_bounds(a)
    start = low - low % 16
    memory = gpusort.to_device(
        np.frombuffer(bytes(low - start) + ctypes.string_at(low, high - low), "u1")
    )
    data = (address_of(memory) + a.ctypes.data - start, not a.flags.writeable)
    layout = {"shape": a.shape, "strides": a.strides, "typestr": a.dtype.str}
    return InterfaceProducer(memory, data=data, descr=a.dtype.descr, **layout)


@dataclass
class Library:
    name: str
    upload: Callable
    result_type: type = gpusort.DeviceArray
    download: Callable = gpusort.to_host


def real(name):
    if ON_STANDIN:
        pytest.skip("needs a real GPU")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(name)
    if name == "torch" and not module.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    if name == "jax" and module.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return module


BARE = {
    "own": lambda array: array,
    "dlpack": DLPackProducer,
    "old-dlpack": OldDLPackProducer,
    "interface": InterfaceProducer,
}
LIBRARIES = [*BARE, "cupy", "torch", "jax"]


def open_library(name):
    """A generator, for a fixture to yield from."""
    if name in BARE:
        yield Library(name, lambda a: BARE[name](gpusort.to_device(a)))
        return
    module = real(name)
    if name == "cupy":
        yield Library(name, module.asarray, module.ndarray, module.asnumpy)
    elif name == "torch":
        upload = lambda a: module.from_numpy(np.array(a)).cuda()  # noqa: E731
        yield Library(name, upload, module.Tensor, lambda tensor: tensor.cpu().numpy())
    else:
        with module.enable_x64(True):
            yield Library(name, module.device_put, module.Array, np.asarray)
