"""Temporary arrays: in the RAM while it has room, and otherwise in files that have no name."""

import functools
import math
import mmap
import os
import tempfile
import weakref

import numpy as np

from .. import _native
from .._core import gpus, host, memory
from .._core.layout import inverse_order
from .._core.maps import is_on_disk, reserve
from .._core.request import New, all_axes
from .._core.sizes import format_size
from .._core.types import Array, Dtype

# Temporary arrays may always take this much of the RAM.
MIN_ROOM_BYTES = 16 << 20
# The rest is for other processes, and for what NumPy and the runtime need along the way.
_USABLE_SHARE = 0.8
# Beside a result that is a file, they take at most this, and this share of what is available.
MAX_BOUNDED_BYTES = 256 << 20
_BOUNDED_SHARE = 0.2


def _temporary_map(size_bytes: int) -> mmap.mmap:
    # By itself, tempfile passes over a TMPDIR that is wrong, or was set after its first use.
    folder = os.environ.get("TMPDIR") or tempfile.gettempdir()
    try:
        with tempfile.TemporaryFile(dir=folder, prefix="gpusort-") as file:
            reserve(file.fileno(), range(size_bytes))
            return mmap.mmap(file.fileno(), size_bytes)
    except OSError as error:
        message = (
            f"cannot make a temporary file of {format_size(size_bytes)} in {folder}: "
            f"{error.strerror}; set TMPDIR to a folder that has room"
        )
        raise OSError(error.errno, message) from None


class Storage:
    """Serves one call. Whatever an array takes, a file too, is freed with the last view of it."""

    def __init__(self, *results: Array) -> None:
        self.is_bounded = any(map(is_on_disk, results))
        self.result_bytes = sum(a.nbytes for a in results)  # Their pages are yet to be taken.
        # They have no callbacks: Python would swallow a Ctrl-C that landed in one.
        self._in_ram: list[weakref.ref[Array]] = []

    @functools.cached_property
    def _room_bytes(self) -> float:
        if self.is_bounded:
            return min(MAX_BOUNDED_BYTES, _BOUNDED_SHARE * host.available_ram())
        available = host.available_ram() + _native.host_cached_bytes()
        cards = gpus.inventory().usable if gpus.has_started() else ()
        return _USABLE_SHARE * memory.share_for_one_side(available, *cards) - self.result_bytes

    def _taken_bytes(self) -> int:
        alive = [a for reference in self._in_ram if (a := reference()) is not None]
        self._in_ram = list(map(weakref.ref, alive))
        return sum(a.nbytes for a in alive)

    def empty(self, shape: tuple[int, ...], dtype: Dtype) -> Array:
        size_bytes = math.prod(shape) * dtype.itemsize
        taken_bytes = self._taken_bytes() + size_bytes
        if size_bytes and taken_bytes > MIN_ROOM_BYTES and taken_bytes > self._room_bytes:
            return np.ndarray(shape, dtype, _temporary_map(size_bytes))
        a = _native.empty(New(shape, dtype))
        self._in_ram.append(weakref.ref(a))
        return a

    def empty_like(self, new: New) -> Array:
        axes = new.order or all_axes(new)
        packed = self.empty(tuple(new.shape[axis] for axis in axes), new.dtype)
        return packed.transpose(inverse_order(axes))
