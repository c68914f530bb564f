"""Sort NumPy arrays on an NVIDIA GPU, with NumPy's answers, at the speed of the link.

>>> import gpusort
>>> gpusort.sort([3, 1, 2])
array([1, 2, 3])
"""

import importlib as _importlib
from types import ModuleType as _ModuleType

from ._core import locate as _locate  # noqa: F401 - it must run before anything imports _native.

# isort: split
from . import bench as bench
from . import fft as fft
from . import signal as signal
from ._arrays.device_array import DeviceArray
from ._core.bars import progress
from ._core.device_choice import set_device, use_device
from ._core.dispatch import explain
from ._core.errors import DeviceMemoryError, DeviceUnavailableError, Error, FallbackWarning
from ._core.gpus import Device, devices, is_available
from ._core.memory import memory_info, release_memory, set_memory_limit, use_memory_limit
from ._core.profiles import profile
from ._core.version import __version__
from ._ops.lexsort import lexsort
from ._ops.partition import argpartition, partition, top_k
from ._ops.product import matmul, sgemm
from ._ops.quantile import median, nanmedian, nanpercentile, nanquantile, percentile, quantile
from ._ops.rank import rankdata
from ._ops.search import searchsorted
from ._ops.sort import argsort, sort, sort_by_key
from ._ops.transfer import to_device, to_host
from ._ops.unique import unique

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
