"""Finds the file, if any, that an array is a memory map of, and reserves disk space under it.

The answers come from /proc/self/maps, because Linux knows the file even when the array does not.
"""

import contextlib
import errno
import mmap
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .layout import byte_bounds, memory_order
from .sizes import format_size
from .types import Array

MAPS = Path("/proc/self/maps")
DESCRIPTORS = Path("/proc/self/fd")
_BLOCK_BYTES = 512  # The unit of st_blocks, on every file system.
# Skipping a narrower gap between an array's rows is not worth an extra system call.
_WIDE_GAP_BYTES = 1 << 16
# Linux gives these names to shared memory that is on no disk.
_IN_MEMORY = (b"/dev/zero", b"/dev/shm/", b"/memfd:")


class _File(NamedTuple):
    identity: tuple[bytes, ...]  # The file's device and inode.
    is_on_disk: bool
    offsets: range  # The offsets in the file from the array's first byte to its last.
    path: bytes = b""  # Empty unless writes to the array reach the file.


# Without /proc, any two maps must be assumed to be of the same file.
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
        stretch, permissions, offset, device, inode, *name = line.split(maxsplit=5)
        begin, end = (int(address, 16) for address in stretch.split(b"-"))
        if inode != b"0" and begin <= low < end:
            shift = int(offset, 16) - begin
            is_in_memory = b"".join(name).startswith(_IN_MEMORY)
            offsets = range(low + shift, high + shift)
            path = b"".join(name) if permissions.endswith(b"s") else b""
            return _File((device, inode), not is_in_memory, offsets, path)
    return None


def is_on_disk(a: Array) -> bool:
    file = _file_under(a) if _is_view_of_map(a) else None
    return file is not None and file.is_on_disk


def reserve(descriptor: int, offsets: range) -> None:
    """Allocate disk space for these `offsets` of a file.

    A full disk then raises OSError here, instead of sending SIGBUS on a later write to a map.
    """
    room, status = os.fstatvfs(descriptor), os.fstat(descriptor)
    # An attempt that cannot succeed would take long and leave the disk full, so check first. Some
    # file systems report no size.
    if (
        room.f_blocks
        and len(offsets) - _BLOCK_BYTES * status.st_blocks > room.f_bfree * room.f_frsize
    ):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    os.posix_fallocate(descriptor, offsets.start, len(offsets))


def _reopen(file: _File) -> int | None:
    """Return a new writable descriptor for `file`, or None if the file cannot be opened.

    A deleted file is found through the descriptor that its map keeps open.
    """
    paths = [file.path.replace(rb"\012", b"\n")]
    if file.path.endswith(b" (deleted)"):
        paths += [bytes(path) for path in DESCRIPTORS.iterdir()]
    for path in paths:
        with contextlib.suppress(OSError):
            status = Path(os.fsdecode(path)).stat()
            is_it = status.st_ino == int(file.identity[1]) and stat.S_ISREG(status.st_mode)
            if is_it and os.path.realpath(path) == paths[0]:
                return os.open(path, os.O_RDWR)
    return None


def _stretches(a: Array) -> Iterator[range]:
    """Yield ranges of addresses that cover `a` and leave out its wide gaps."""
    low, high = byte_bounds(a)
    long_axes = [axis for axis in memory_order(a.strides) if a.shape[axis] > 1 and a.strides[axis]]
    if long_axes:
        slabs = np.moveaxis(np.asarray(a), long_axes[0], 0)
        slab_low, slab_high = byte_bounds(slabs[0, ...])
        if abs(slabs.strides[0]) - (slab_high - slab_low) >= _WIDE_GAP_BYTES:
            for number in range(len(slabs)):
                yield from _stretches(slabs[number, ...])
            return
    yield range(low, high)


def reserve_room_under(a: Array) -> None:
    """Allocate disk space for `a` if it is a writable map of a sparse file.

    A new map is sparse, so a full disk would otherwise show only when a page is first written.
    """
    file = _file_under(a) if _is_view_of_map(a) else None
    descriptor = _reopen(file) if file is not None and file.path and file.offsets else None
    if file is None or descriptor is None:
        return
    try:
        status = os.fstat(descriptor)
        if _BLOCK_BYTES * status.st_blocks < status.st_size:
            shift = file.offsets.start - byte_bounds(a)[0]
            for stretch in _stretches(a):
                reserve(descriptor, range(stretch.start + shift, stretch.stop + shift))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message = f"{error.strerror} for the {format_size(a.nbytes)} of out"
            raise OSError(error.errno, message, os.fsdecode(file.path)) from None
    finally:
        os.close(descriptor)


def _offsets_in_common_file(a: Array, b: Array) -> tuple[range, range] | None:
    if a.base is None or b.base is None or not (_is_view_of_map(a) or _is_view_of_map(b)):
        return None
    first, second = _file_under(a), _file_under(b)
    if first is None or second is None or first.identity != second.identity:
        return None
    return first.offsets, second.offsets


def may_share_storage(a: Array, b: Array) -> bool:
    """Return whether the arrays may share memory, or are maps of one file at any addresses."""
    return bool(np.may_share_memory(a, b)) or _offsets_in_common_file(a, b) is not None


def overlap_in_a_file(a: Array, b: Array) -> bool:
    """Return True only if the arrays' bounds certainly overlap in one mapped file.

    Use this instead of `may_share_storage` where a false alarm costs more than a temporary buffer.
    """
    offsets = _offsets_in_common_file(a, b)
    return offsets is not None and max(x.start for x in offsets) < min(x.stop for x in offsets)
