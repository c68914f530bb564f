"""Chooses the library that makes the inputs and the right answers for resident timings.

CuPy makes them on the GPU. Without CuPy, NumPy makes them, which takes much longer. That changes no
figure except gpusort's fixed cost, because gpusort then gets a DeviceArray.
"""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.gpus import Device
from .._ops.transfer import to_device, to_host
from ._distributions import generate


@dataclass(frozen=True)
class Workshop:
    """The library that makes inputs and right answers, with its transfers to and from the GPU."""

    gpu: Device
    xp: Any
    to_gpu: Callable[[Any], Any]
    from_gpu: Callable[[Any], Any]
    stable_argsort: Callable[[Any], Any]
    release_memory: Callable[[], object]

    def upload(self, a: Any) -> Any:
        return self.to_gpu(self.xp.asarray(a))


@contextlib.contextmanager
def open_workshop(gpu: Device) -> Iterator[Workshop]:
    try:
        cupy = importlib.import_module("cupy")
        with cupy.cuda.Device(gpu.index):
            generate("normal", "float32", 1, xp=cupy)
    except Exception:  # CuPy is missing, or lacks its compiler or cuRAND.
        upload = functools.partial(to_device, device=gpu)
        yield Workshop(
            gpu, np, upload, to_host, functools.partial(np.argsort, stable=True), lambda: None
        )
        return
    with cupy.cuda.Device(gpu.index):
        release = cupy.get_default_memory_pool().free_all_blocks
        yield Workshop(gpu, cupy, lambda a: a, cupy.from_dlpack, cupy.argsort, release)
