"""Which file, if any, an array is a map of. The kernel knows even when the array does not."""

import mmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._types import Array

MAPS = Path("/proc/self/maps")
# How the kernel names shared memory that no disk holds.
_IN_MEMORY = (b"/dev/zero", b"/dev/shm/", b"/memfd:")


class _File(NamedTuple):
    identity: tuple[bytes, ...]  # Its device and its inode.
    is_on_disk: bool


# Without /proc, every map may be of the same file.
_UNKNOWN = _File((), is_on_disk=True)


def _is_view_of_map(a: Any) -> bool:
    while a is not None and not isinstance(a, mmap.mmap):
        a = a.obj if isinstance(a, memoryview) else getattr(a, "base", None)
    return a is not None


def _file_under(a: Array) -> _File | None:
    try:
        lines = MAPS.read_bytes().splitlines()
    except OSError:
        return _UNKNOWN
    address = a.ctypes.data
    for line in lines:
        stretch, _, _, device, inode, *name = line.split(maxsplit=5)
        begin, end = stretch.split(b"-")
        if inode != b"0" and int(begin, 16) <= address < int(end, 16):
            return _File((device, inode), not b"".join(name).startswith(_IN_MEMORY))
    return None


def is_on_disk(a: Array) -> bool:
    file = _file_under(a) if _is_view_of_map(a) else None
    return file is not None and file.is_on_disk


def may_share_storage(a: Array, b: Array) -> bool:
    """Two maps of one file have different addresses."""
    if np.may_share_memory(a, b):
        return True
    if a.base is None or b.base is None or not (_is_view_of_map(a) or _is_view_of_map(b)):
        return False
    first, second = _file_under(a), _file_under(b)
    return first is not None and second is not None and first.identity == second.identity
