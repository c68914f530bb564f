"""Takes the place of pynvml, for the stand-in's devices."""

import ctypes
import os
from types import SimpleNamespace

from gpusort import _native

_library = ctypes.CDLL(_native.__file__)
_library.standin_free_bytes.restype = ctypes.c_size_t


class NVMLError(Exception):
    pass


def nvmlInit():
    if nvmlSystemGetCudaDriverVersion() == 0 or "STANDIN_NO_NVML" in os.environ:
        raise NVMLError


def nvmlShutdown():
    pass


def nvmlSystemGetDriverVersion():
    return "stand-in"


def nvmlSystemGetCudaDriverVersion():
    return int(os.environ.get("STANDIN_DRIVER", _native.RUNTIME_VERSION))


def nvmlDeviceGetCount():
    return int(os.environ.get("STANDIN_DEVICES", 2))


def nvmlDeviceGetHandleByIndex(index):
    return index


def nvmlDeviceGetHandleByUUID(uuid):
    return int(uuid[-1])


def nvmlDeviceGetUUID(index):
    return f"GPU-00000000-0000-0000-0000-{index:012}"


def nvmlDeviceGetCudaComputeCapability(index):
    return divmod(int(os.environ.get("STANDIN_CAPABILITY", 90)), 10)


def nvmlDeviceGetMemoryInfo(index):
    return SimpleNamespace(free=_library.standin_free_bytes(index))
