"""Sort NumPy arrays on an NVIDIA GPU, with NumPy's answers. `gpusort.tables` sorts whole tables.

>>> import gpusort
>>> gpusort.sort([3, 1, 2])
array([1, 2, 3])
"""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from ._core import locate as _locate  # noqa: F401 - it must run before anything imports _native.

# isort: split
from ._core.bars import progress
from ._core.device_choice import set_device, use_device
from ._core.dispatch import explain
from ._core.errors import DeviceMemoryError, DeviceUnavailableError, Error, FallbackWarning
from ._core.gpus import Device, devices, is_available
from ._core.memory import memory_info, release_memory, set_memory_limit, use_memory_limit
from ._core.profiles import profile
from ._core.version import __version__
from ._ops.device_array.array import DeviceArray
from ._ops.lexsort import lexsort
from ._ops.partition import argpartition, partition, top_k
from ._ops.product import matmul, sgemm
from ._ops.quantile import median, nanmedian, nanpercentile, nanquantile, percentile, quantile
from ._ops.rank import rankdata
from ._ops.search import searchsorted
from ._ops.sort import argsort, sort
from ._ops.sort_by_key import sort_by_key
from ._ops.take import take
from ._ops.transfer import to_device, to_host
from ._ops.unique import unique
from ._ops.warm_up import warm_up

__all__ = [
    "Device",
    "DeviceArray",
    "DeviceMemoryError",
    "DeviceUnavailableError",
    "Error",
    "FallbackWarning",
    "__version__",
    "accelerate",
    "argpartition",
    "argsort",
    "devices",
    "explain",
    "is_available",
    "isin",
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
    "rank_by_key",
    "rankdata",
    "reduce_by_key",
    "release_memory",
    "rolling_quantile",
    "searchsorted",
    "set_device",
    "set_memory_limit",
    "sgemm",
    "sort",
    "sort_by_key",
    "take",
    "to_device",
    "to_host",
    "top_k",
    "top_k_by_key",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "use_device",
    "use_memory_limit",
    "warm_up",
]


# The functions are defined beside their operations, but this is where users find them.
for _name in __all__:
    if callable(globals().get(_name)):
        globals()[_name].__module__ = __name__

# These load on first use, which keeps the import quick. `dask` also needs an extra.
_SUBMODULES = ("bench", "dask", "fft", "signal", "tables")
_MODULES_OF_FUNCTIONS = {
    **dict.fromkeys(("rank_by_key", "reduce_by_key", "top_k_by_key"), "._ops.groups.by_key"),
    **dict.fromkeys(
        ("unique_all", "unique_counts", "unique_inverse", "unique_values"), "._ops.unique_forms"
    ),
    "accelerate": "._accelerate.switch",
    "isin": "._ops.isin",
    "rolling_quantile": "._ops.rolling",
}

if _TYPE_CHECKING:
    from . import bench as bench
    from . import fft as fft
    from . import signal as signal
    from . import tables as tables
    from ._accelerate.switch import accelerate
    from ._ops.groups.by_key import rank_by_key, reduce_by_key, top_k_by_key
    from ._ops.isin import isin
    from ._ops.rolling import rolling_quantile
    from ._ops.unique_forms import unique_all, unique_counts, unique_inverse, unique_values


def load_ipython_extension(shell: object) -> None:
    """``%load_ext gpusort`` turns `accelerate` on."""
    from ._accelerate import switch

    switch.turn_on(shell)


def unload_ipython_extension(shell: object) -> None:
    """``%unload_ext gpusort`` turns it off again."""
    from ._accelerate import switch

    switch.turn_off(shell)


def __getattr__(name: str) -> _Any:
    if name in _SUBMODULES:
        return _importlib.import_module(f".{name}", __name__)
    if name in _MODULES_OF_FUNCTIONS:
        function = getattr(_importlib.import_module(_MODULES_OF_FUNCTIONS[name], __name__), name)
        function.__module__, globals()[name] = __name__, function
        return function
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *_MODULES_OF_FUNCTIONS} - {"dask"})
