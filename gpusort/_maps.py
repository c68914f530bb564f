"""Which file, if any, an array is a map of. The kernel knows even when the array does not."""

import mmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._layout import byte_bounds
from ._types import Array

MAPS = Path("/proc/self/maps")
# How the kernel names shared memory that no disk holds.
_IN_MEMORY = (b"/dev/zero", b"/dev/shm/", b"/memfd:")


class _File(NamedTuple):
    identity: tuple[bytes, ...]  # Its device and its inode.
    is_on_disk: bool
    offsets: range  # From the array's first byte in the file to its last.


# Without /proc, every map may be of the same file.
_UNKNOWN = _File((), is_on_disk=True, offsets=range(0))


def _is_view_of_map(a: Any) -> bool:
    while a is not None and not isinstance(a, mmap.mmap):
        a = a.obj if isinstance(a, memoryview) else getattr(a, "base", None)
    return a is not None


def _file_under(a: Array) -> _File | None:
    try:
        lines = MAPS.read_bytes().splitlines()
    except OSError:
        return _UNKNOWN
    low, high = byte_bounds(a)
    for line in lines:
        stretch, _, offset, device, inode, *name = line.split(maxsplit=5)
        begin, end = (int(address, 16) for address in stretch.split(b"-"))
        if inode != b"0" and begin <= low < end:
            shift = int(offset, 16) - begin
            is_in_memory = b"".join(name).startswith(_IN_MEMORY)
            return _File((device, inode), not is_in_memory, range(low + shift, high + shift))
    return None


def is_on_disk(a: Array) -> bool:
    file = _file_under(a) if _is_view_of_map(a) else None
    return file is not None and file.is_on_disk


def _offsets_in_common_file(a: Array, b: Array) -> tuple[range, range] | None:
    if a.base is None or b.base is None or not (_is_view_of_map(a) or _is_view_of_map(b)):
        return None
    first, second = _file_under(a), _file_under(b)
    if first is None or second is None or first.identity != second.identity:
        return None
    return first.offsets, second.offsets


def may_share_storage(a: Array, b: Array) -> bool:
    """Two maps of one file have different addresses."""
    return bool(np.may_share_memory(a, b)) or _offsets_in_common_file(a, b) is not None


def overlap_in_a_file(a: Array, b: Array) -> bool:
    """Whether their bounds are known to, for where a false alarm costs more than a buffer."""
    offsets = _offsets_in_common_file(a, b)
    return offsets is not None and max(x.start for x in offsets) < min(x.stop for x in offsets)
