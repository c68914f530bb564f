"""Finds how many cores and how much RAM this process may use, and sizes the runtime to match.

Control groups and resource limits count too, since a container may have far less than its machine.
"""

import functools
import math
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

from .. import _native
from .sizes import parse_size

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
MEMORY_INFO = Path("/proc/meminfo")
PROCESS_STATUS = Path("/proc/self/status")

# More threads than this would only wait for staging slots.
MAX_THREADS = 256


def _read_words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control groups and their ancestors, in v1 or v2."""
    for line in _read_words(CGROUP_MEMBERSHIP):
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            folder = Path(group.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / part for part in (folder, *folder.parents))


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    for group in _cgroups("cpu"):
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match [word for name in names for word in _read_words(group / name)]:
            case [quota, period] if quota.isdigit():
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _memory_cgroups() -> Iterator[tuple[Path, int]]:
    """Yield each control group that limits memory, with its limit in bytes.

    `memory.high` counts as a limit, because a process that exceeds it all but stops.
    """
    for group in _cgroups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            yield from ((group, int(word)) for word in _read_words(group / name) if word.isdigit())


def usable_ram() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits += [limit for _, limit in _memory_cgroups()]
    return min(limit for limit in limits if limit > 0)


def _read_sizes(path: Path) -> dict[str, int]:
    """Return the sizes in bytes, by name, from lines such as "anon 4096" or "VmData: 4 kB"."""
    try:
        lines = re.findall(r"^(\w+):?\s+(\d+)( kB)?$", path.read_text(), re.MULTILINE)
    except OSError:
        return {}
    return {name: int(number) << (10 if unit else 0) for name, number, unit in lines}


def available_ram() -> int:
    """Return how many more bytes this process could take. The page cache counts as free."""
    rooms = [_read_sizes(MEMORY_INFO).get("MemAvailable", usable_ram())]
    status = _read_sizes(PROCESS_STATUS)
    for kind, name in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (limit := resource.getrlimit(kind)[0]) > 0:
            rooms.append(limit - status.get(name, 0))
    for group, limit in _memory_cgroups():
        usage = _read_sizes(group / "memory.stat")
        private = usage.get("total_rss", usage.get("anon", 0))
        rooms.append(limit - private - usage.get("total_shmem", usage.get("shmem", 0)))
    return max(min(rooms), 0)


def thread_count() -> int:
    setting = os.environ.get("GPUSORT_NUM_THREADS", "").strip()
    if setting and not (setting.isdecimal() and int(setting) > 0):
        raise ValueError(f"GPUSORT_NUM_THREADS must be a whole number from 1 up, not {setting!r}")
    return min(int(setting) if setting else usable_cores(), MAX_THREADS)


def host_cache_limit() -> int:
    setting = os.environ.get("GPUSORT_HOST_CACHE", "").strip() or "12.5%"
    return parse_size(setting, "GPUSORT_HOST_CACHE").of(usable_ram())


@functools.cache
def configure_runtime() -> None:
    """Give the runtime its thread count and the limit of its cache of results.

    This happens before the first operation on a GPU, so users may set the environment after the
    import.
    """
    _native.set_thread_count(thread_count())
    _native.set_host_cache_limit(host_cache_limit())
