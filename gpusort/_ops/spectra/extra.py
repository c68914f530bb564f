"""Loads cuFFT and SciPy, which the extra `fft` installs. Each is optional until its first use."""

import functools
import importlib
from typing import Any

from ... import _native
from ..._core import gpus
from ..._core.errors import DeviceUnavailableError
from ..._core.gpus import Device

_REMEDY = "install it with: pip install 'gpusort[fft]'"
# cuFFT 12 is part of CUDA 13, which has left Volta behind.
_CUFFT_12_VERSION, _CUFFT_12_DRIVER_VERSION, _CUFFT_12_CAPABILITY = 12000, 13000, (7, 5)

_gpus_with_cufft: set[Device] = set()


@functools.cache
def load_cufft() -> int:
    """Load whichever cuFFT is present, and return its version.

    A failure is not cached, so the extra may be installed in an open notebook.
    """
    try:
        found = importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cufft")
        return _native.load_cufft(found.abs_path)
    except (ImportError, OSError, RuntimeError, DeviceUnavailableError) as error:
        cause = str(error).partition("\n")[0]
        message = f"this transform needs cuFFT on a GPU ({cause}); {_REMEDY}"
        raise DeviceUnavailableError(message) from error


def is_cufft_ready(gpu: Device) -> bool:
    return gpu in _gpus_with_cufft


def require_cufft(gpu: Device) -> None:
    is_driver_old = gpus.inventory().driver_version < _CUFFT_12_DRIVER_VERSION
    is_card_old = gpu.compute_capability < _CUFFT_12_CAPABILITY
    if load_cufft() >= _CUFFT_12_VERSION and (is_driver_old or is_card_old):
        raise DeviceUnavailableError(
            f"cuFFT 12 was found, but {'the driver' if is_driver_old else gpu.name} is too old for "
            "it; uninstall nvidia-cufft, run pip install 'gpusort[fft-cu12]', and restart Python"
        )
    _gpus_with_cufft.add(gpu)


def scipy_signal(purpose: str) -> Any:
    try:
        return importlib.import_module("scipy.signal")
    except ImportError as error:
        raise ImportError(f"{purpose} needs SciPy; {_REMEDY}", name="scipy") from error
