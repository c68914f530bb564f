"""Sort NumPy arrays on an NVIDIA GPU, with NumPy's answers, at the speed of the link.

>>> import gpusort
>>> gpusort.sort([3, 1, 2])
array([1, 2, 3])
"""

import importlib as _importlib
from types import ModuleType as _ModuleType

from . import _locate  # noqa: F401 - it must run before anything imports _native.
from . import bench as bench
from . import fft as fft
from . import signal as signal
from ._device_array import DeviceArray
from ._device_choice import set_device, use_device
from ._devices import Device, devices, is_available
from ._dispatch import explain
from ._errors import DeviceMemoryError, DeviceUnavailableError, Error, FallbackWarning
from ._jobs._partitions import argpartition, partition, top_k
from ._jobs._quantiles import median, nanmedian, nanpercentile, nanquantile, percentile, quantile
from ._jobs._ranks import rankdata
from ._jobs._searching import searchsorted
from ._jobs._several_keys import lexsort
from ._jobs._unique import unique
from ._memory import memory_info, release_memory, set_memory_limit, use_memory_limit
from ._products import matmul, sgemm
from ._profile import profile
from ._progress import progress
from ._sorting import argsort, sort, sort_by_key
from ._transfers import to_device, to_host
from ._version import __version__

__all__ = [
    "Device",
    "DeviceArray",
    "DeviceMemoryError",
    "DeviceUnavailableError",
    "Error",
    "FallbackWarning",
    "__version__",
    "argpartition",
    "argsort",
    "devices",
    "explain",
    "is_available",
    "lexsort",
    "matmul",
    "median",
    "memory_info",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "partition",
    "percentile",
    "profile",
    "progress",
    "quantile",
    "rankdata",
    "release_memory",
    "searchsorted",
    "set_device",
    "set_memory_limit",
    "sgemm",
    "sort",
    "sort_by_key",
    "to_device",
    "to_host",
    "top_k",
    "unique",
    "use_device",
    "use_memory_limit",
]


def __getattr__(name: str) -> _ModuleType:
    if name == "dask":  # It needs an extra, and is slow to import.
        return _importlib.import_module(".dask", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
