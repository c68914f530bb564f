"""The binding in csrc/python. Sizes are in bytes, and devices are CUDA's indices."""

from typing import Any, Literal, TypeAlias

from ._arrays.device_view import DeviceView
from ._core.request import Task
from ._core.types import Array, Dtype
from ._ops.spectra.recipe import Recipe

# device, budget, limit, whether this thread handles signals, where to put the share that is done
_Target: TypeAlias = tuple[int, int, int, bool, Array | None]
# algorithm, device bytes, batch count
_Plan: TypeAlias = tuple[str, int, int]
# seconds of upload, compute and download
_Phases: TypeAlias = tuple[float, float, float]
# keys, axis (-1 flattens), descending, stable, whether indices are wanted, in place
_Sort: TypeAlias = tuple[Array, int, bool, bool, bool, bool]
# keys, values, descending, whether the keys are returned
_SortByKey: TypeAlias = tuple[Array, tuple[Array, ...], bool, bool]
# keys, axis (-1 flattens), descending, stable, bytes of an index (0 for keys), out, whether the
# keys are a copy that may be overwritten
_ResidentSort: TypeAlias = tuple[DeviceView, int, bool, bool, int, DeviceView | None, bool]
# keys, the arrays to reorder, descending
_ResidentSortByKey: TypeAlias = tuple[DeviceView, tuple[DeviceView, ...], bool]
# a, b, c, the result (its shape, if it is a new one on the device), whether that is new, alpha,
# beta, whether the split product may be used
_Product: TypeAlias = tuple[Any, Any, Any, Any, bool, float, float, bool]
# address, shape, strides in bytes, type code and bits, stream, device, whether it is writable
_Tensor: TypeAlias = tuple[
    int, tuple[int, ...], tuple[int, ...] | None, tuple[int, int], int, int, bool
]

RESERVED_BYTES: int
RUNTIME_VERSION: int

class Error(Exception): ...
class DeviceUnavailableError(Error): ...
class AllocationError(Error): ...

def read_setting(name: str, /) -> str | None:
    """As os.environ.get, but quicker."""

def start_driver() -> tuple[int, int]:
    """The driver's CUDA version (0 with no driver), and the number of devices."""

def driver_is_lost() -> bool:
    """Whether this is the child of a process that had started CUDA."""

def describe_device(device: int, /) -> tuple[str, str, bytes, int, dict[str, int]]:
    """Name, PCI address, UUID, total memory and attributes."""

def override_attribute(name: str, value: int, /) -> None:
    """For tests: makes every device seem to have this value. A negative one ends that."""

def set_thread_count(count: int, /) -> None: ...
def empty_like(model: Array, dtype: Dtype, order: Literal["C", "K"], /) -> Array:
    """As numpy.empty_like, from the pool of result buffers."""

def write_whole(to: Array, values: Array, /) -> None:
    """``to[...] = values``, which Ctrl-C, SIGTERM and SIGHUP wait for."""

def set_host_cache_limit(limit: int, /) -> None: ...
def host_cached_bytes() -> int: ...
def pool_usage(device: int, /) -> tuple[int, int, int, int]:
    """In use, cached, the peak in use, and what results hold of that in use."""

def pool_room(device: int, /) -> int:
    """Free memory plus what the pool holds apart from results. Creates a context."""

def trim_pool(device: int, limit: int, /) -> None: ...
def empty_pools() -> None: ...
def block_address(block: object, /) -> int:
    """A block owns the device memory of one result."""

def block_footprint(size: int, /) -> int: ...
def device_holding(address: int, /) -> int:
    """-1 if CUDA does not know the address."""

def upload(source: Array, target: _Target, /) -> tuple[object, _Phases]:
    """A block with the source in C order."""

def plan_download(source: DeviceView, /) -> _Plan: ...
def download(source: DeviceView, result: Array, target: _Target, /) -> _Phases: ...
def read_dlpack_capsule(capsule: object, /) -> _Tensor:
    """The capsule is not consumed, and must outlive any use of the memory."""

def make_dlpack_capsule(
    view: DeviceView, block: object, type_code: int, is_versioned: bool, is_copy: bool, /
) -> object: ...
def is_dlpack_table(table: object, /) -> bool:
    """Whether this is a __dlpack_c_exchange_api__ that the next two can use."""

def read_through_dlpack_table(table: object, array: object, /) -> _Tensor: ...
def make_through_dlpack_table(
    table: object, view: DeviceView, block: object, type_code: int, /
) -> object: ...
def plan_resident_sort(request: _ResidentSort, budget: int, /) -> _Plan: ...
def run_resident_sort(request: _ResidentSort, target: _Target, /) -> tuple[object, _Phases]:
    """The result's block, or None if there is an `out`."""

def plan_resident_sort_by_key(request: _ResidentSortByKey, budget: int, /) -> _Plan: ...
def run_resident_sort_by_key(
    request: _ResidentSortByKey, target: _Target, /
) -> tuple[tuple[object, ...], _Phases]: ...
def plan_sort(request: _Sort, budget: int, /) -> _Plan: ...
def run_sort(request: _Sort, result: Array, target: _Target, /) -> _Phases: ...
def plan_sort_by_key(request: _SortByKey, budget: int, /) -> _Plan: ...
def run_sort_by_key(
    request: _SortByKey, results: tuple[Array, ...], target: _Target, /
) -> _Phases: ...
def plan_job(task: Task, budget: int, /) -> _Plan: ...
def run_job(task: Task, target: _Target, /) -> tuple[tuple[list[object], _Phases], int]:
    """A block for each new result on the device; and the report."""

def read_quantiles(options: tuple[Any, ...], sorted_rows: Array, result: Array, /) -> int:
    """As the job "quantile", with its report, but on the host. Each row has a row of results."""

def tune_sort(**overrides: int) -> None:
    """For tests: sets the named fields of gs_sort_tuning, and the others to their defaults."""

def load_cufft(path: str, /) -> None: ...
def plan_spectra(
    recipe: Recipe, samples: Array | DeviceView, result: Array | DeviceView, budget: int, /
) -> _Plan:
    """Only the layout of the result counts, and not the memory that it takes."""

def run_spectra(
    recipe: Recipe,
    samples: Array | DeviceView,
    result: Array | DeviceView,
    is_new: bool,
    target: _Target,
    /,
) -> tuple[tuple[object, _Phases], int]:
    """The block of a new result on the device, or None; and the device memory that was taken."""

def tune_spectra(**overrides: int) -> None:
    """As tune_sort, for gs_spectra_tuning."""

def plan_product(request: _Product, budget: int, /) -> _Plan:
    """The memory of a new result is not included."""

def run_product(request: _Product, target: _Target, /) -> tuple[object, _Phases]:
    """The block of a new result on the device, or None. The target's budget covers it."""

def tune_gemm(**overrides: int) -> None:
    """As tune_sort, for gs_gemm_tuning."""

def measure_link(size: int, target: _Target, /) -> tuple[float, float]:
    """Bytes per second, up and down."""

def round_trip(source: Array, result: Array, target: _Target, /) -> _Phases: ...
def plain_cub_sort(keys: DeviceView, target: _Target, /) -> tuple[object, _Phases]:
    """A block with the keys sorted as unsigned words. The compute time is CUB's alone."""
