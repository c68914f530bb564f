"""The binding in csrc/python. Sizes are in bytes, and devices are CUDA's indices."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
# device, budget, limit, whether this thread handles signals
_Target: TypeAlias = tuple[int, int, int, bool]
# algorithm, device bytes, batch count
_Plan: TypeAlias = tuple[str, int, int]
# seconds of upload, compute and download
_Phases: TypeAlias = tuple[float, float, float]
# keys, axis (-1 flattens), descending, stable, whether indices are wanted, in place
_Sort: TypeAlias = tuple[_Array, int, bool, bool, bool, bool]
# keys, values, descending, whether the keys are returned
_SortByKey: TypeAlias = tuple[_Array, tuple[_Array, ...], bool, bool]

RUNTIME_VERSION: int

class Error(Exception): ...
class DeviceUnavailableError(Error): ...
class AllocationError(Error): ...

def device_setting() -> str | None:
    """The environment's GPUSORT_DEVICE."""

def start_driver() -> tuple[int, int]:
    """The driver's CUDA version (0 with no driver), and the number of devices."""

def driver_is_lost() -> bool:
    """Whether this is the child of a process that had started CUDA."""

def describe_device(device: int, /) -> tuple[str, str, bytes, int, dict[str, int]]:
    """Name, PCI address, UUID, total memory and attributes."""

def set_thread_count(count: int, /) -> None: ...
def empty_like(model: _Array, dtype: np.dtype[Any], order: Literal["C", "K"], /) -> _Array:
    """As numpy.empty_like, from the pool of result buffers."""

def set_host_cache_limit(limit: int, /) -> None: ...
def host_cached_bytes() -> int: ...
def pool_usage(device: int, /) -> tuple[int, int, int]:
    """In use, cached, and the peak in use."""

def pool_room(device: int, /) -> int:
    """Free memory plus what the pool holds. Creates a context."""

def trim_pool(device: int, limit: int, /) -> None: ...
def empty_pools() -> None: ...
def plan_sort(request: _Sort, budget: int, /) -> _Plan: ...
def run_sort(request: _Sort, result: _Array, target: _Target, /) -> _Phases: ...
def plan_sort_by_key(request: _SortByKey, budget: int, /) -> _Plan: ...
def run_sort_by_key(
    request: _SortByKey, results: tuple[_Array, ...], target: _Target, /
) -> _Phases: ...
def tune_sort(**overrides: int) -> None:
    """For tests: sets the named fields of gs_sort_tuning, and the others to their defaults."""

def measure_link(size: int, target: _Target, /) -> tuple[float, float]:
    """Bytes per second, up and down."""

def round_trip(source: _Array, result: _Array, target: _Target, /) -> _Phases: ...
