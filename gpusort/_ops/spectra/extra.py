"""Loads cuFFT and SciPy, which the extra `fft` installs. Each is optional until its first use."""

import functools
import importlib
from typing import Any

from ... import _native
from ..._core.errors import DeviceUnavailableError

_REMEDY = "install it with: pip install 'gpusort[fft]'"


@functools.cache
def load_cufft() -> None:
    """Load cuFFT. A failure is not cached, so the extra may be installed in an open notebook."""
    try:
        found = importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cufft")
        _native.load_cufft(found.abs_path or "libcufft.so.12")
    except (ImportError, OSError, RuntimeError, DeviceUnavailableError) as error:
        cause = str(error).partition("\n")[0]
        message = f"a transform on the GPU needs cuFFT ({cause}); {_REMEDY}"
        raise DeviceUnavailableError(message) from error


def scipy_signal(purpose: str) -> Any:
    try:
        return importlib.import_module("scipy.signal")
    except ImportError as error:
        raise ImportError(f"{purpose} needs SciPy; {_REMEDY}", name="scipy") from error
