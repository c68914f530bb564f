"""Memory limits, and how much of a GPU a call may have."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeAlias

from .. import _native
from . import device_choice, gpus, nvml
from .device_choice import DeviceLike
from .display import html_records
from .errors import DeviceUnavailableError
from .gpus import Device
from .sizes import Size, format_size, parse_size

LimitLike: TypeAlias = int | float | str | None

RESERVED_BYTES = _native.RESERVED_BYTES

_WHOLE_CARD = Size(1, is_share=True)
_local_limit: ContextVar[Size | None] = ContextVar("gpusort_memory_limit", default=None)
_process_limit: Size | None = None


@dataclass(frozen=True)
class MemoryInfo:
    """The state of one GPU's memory, in bytes.

    Attributes
    ----------
    total, free : int
        The card's, whoever uses it.
    limit : int
        The most that gpusort may hold; `total` when no limit is set.
    in_use, cached : int
        What gpusort holds for running calls and device results, and what it keeps for later ones.
    peak : int
        The most in use since the start, or since `release_memory`.
    host_cached : int
        Host memory kept for later results.
    """

    total: int
    free: int
    limit: int
    in_use: int
    cached: int
    peak: int
    host_cached: int

    def _repr_html_(self) -> str:
        return html_records([{name: format_size(size) for name, size in vars(self).items()}])


def _parse(limit: LimitLike) -> Size:
    return _WHOLE_CARD if limit is None else parse_size(limit, "a memory limit other than None")


def limit_setting() -> Size | str | None:
    """Return the limit that is in force as it was given, which is quicker than to work it out."""
    return _local_limit.get() or _process_limit or _native.read_setting("GPUSORT_MEMORY_LIMIT")


def limit_on(device: Device) -> int:
    limit = limit_setting()
    if not limit:
        return device.total_memory
    size = parse_size(limit, "GPUSORT_MEMORY_LIMIT") if isinstance(limit, str) else limit
    return size.of(device.total_memory)


def limit_source() -> str:
    """What set the limit that is in force."""
    if _local_limit.get():
        return "gpusort.use_memory_limit"
    return "gpusort.set_memory_limit" if _process_limit else "GPUSORT_MEMORY_LIMIT"


def results_on(device: Device) -> int:
    """Return what device results hold, which counts against the limit."""
    return _native.pool_usage(device.index)["results"]


def budget_on(device: Device) -> int:
    """Return what the limit leaves for a call."""
    return max(limit_on(device) - results_on(device), 0)


def free_on(device: Device) -> int:
    """Return the card's free memory. It creates no context, unless NVML cannot tell."""
    free = None if device.shares_host_memory else nvml.free_memory(device.uuid)
    return _native.free_bytes(device.index) if free is None else free


def room_on(device: Device, *, may_create_context: bool) -> int:
    """Return the most that a call could take from the card, whatever the limit.

    Calls take turns, so the next may have all that the pool holds apart from results.
    """
    usage = _native.pool_usage(device.index)
    free = _native.free_bytes(device.index) if may_create_context else free_on(device)
    own = usage["in_use"] + usage["cached"] + usage["overdue"] - usage["results"]
    return own + max(free - RESERVED_BYTES, 0)


def share_for_one_side(size_bytes: int, *cards: Device) -> int:
    """Return how much of the memory that seems free a call may count on, on one side of the link.

    A card that shares the host's memory sees the same free bytes as the host. Neither has taken its
    part when a call is planned, so each may have half.
    """
    return size_bytes // 2 if any(card.shares_host_memory for card in cards) else size_bytes


def _trim_caches() -> None:
    if gpus.has_started():
        for device in gpus.devices():
            _native.trim_pool(device.index, limit_on(device))


def set_memory_limit(limit: LimitLike) -> None:
    """Limit the device memory that gpusort holds, on each GPU, for the whole process.

    Parameters
    ----------
    limit : int, str or None
        Bytes, a size such as ``"2GiB"``, a share of the card such as ``"50%"``, or None for no
        limit. It replaces ``GPUSORT_MEMORY_LIMIT``.

    Examples
    --------
    >>> gpusort.set_memory_limit("2GiB")
    >>> gpusort.memory_info().limit <= 2**31
    True
    >>> gpusort.set_memory_limit(None)
    """
    global _process_limit
    _process_limit = _parse(limit)
    _trim_caches()


@contextlib.contextmanager
def use_memory_limit(limit: LimitLike) -> Iterator[None]:
    """Replace the memory limit within a ``with`` block, for this thread or task alone.

    Parameters
    ----------
    limit : int, str or None
        As for `set_memory_limit`.

    Examples
    --------
    >>> with gpusort.use_memory_limit("25%"):
    ...     gpusort.sort([2, 1])
    array([1, 2])
    """
    token = _local_limit.set(_parse(limit))
    try:
        _trim_caches()
        yield
    finally:
        _local_limit.reset(token)
        _trim_caches()


def release_memory() -> None:
    """Give back the device and host memory that is kept for later calls. Results stay valid.

    Examples
    --------
    >>> gpusort.release_memory()
    >>> gpusort.memory_info().cached
    0
    """
    _native.empty_pools()


def memory_info(device: DeviceLike = None) -> MemoryInfo:
    """Report a GPU's memory and gpusort's use of it, in bytes.

    Returns
    -------
    MemoryInfo
        With ``total``, ``free``, ``limit``, ``in_use``, ``cached``, ``peak`` and ``host_cached``.
        The device's figures are zero for ``"cpu"``, and for ``"auto"`` with no GPU.

    Examples
    --------
    >>> gpusort.memory_info("cpu").total
    0
    """
    choice = device_choice.choose(device)
    host_cached = _native.host_cached_bytes()
    try:
        if choice != "cpu":
            gpu = device_choice.gpu_for(choice)
            usage = _native.pool_usage(gpu.index)
            in_use, cached, peak = usage["in_use"], usage["cached"], usage["peak"]
            free = free_on(gpu)
            return MemoryInfo(
                gpu.total_memory, free, limit_on(gpu), in_use, cached, peak, host_cached
            )
    except DeviceUnavailableError:
        if choice != "auto":
            raise
    return MemoryInfo(0, 0, 0, 0, 0, 0, host_cached)
