"""The GPU libraries that gpusort is timed beside, each used as its own documentation shows."""

import contextlib
import functools
import importlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._numpy_sort import Array


@dataclass(frozen=True)
class Peer:
    version: str
    upload: Callable[[Array], Any]
    download: Callable[[Any], Array]
    sort: Callable[[Any], Any]
    argsort: Callable[[Any], Any]  # Stable.
    release_memory: Callable[[], object]


@contextlib.contextmanager
def _cupy(index: int) -> Iterator[Peer]:
    cupy = importlib.import_module("cupy")
    with cupy.cuda.Device(index):
        release = cupy.get_default_memory_pool().free_all_blocks
        yield Peer(cupy.__version__, cupy.asarray, cupy.asnumpy, cupy.sort, cupy.argsort, release)


@contextlib.contextmanager
def _torch(index: int) -> Iterator[Peer]:
    torch = importlib.import_module("torch")
    yield Peer(
        str(torch.__version__),
        upload=lambda a: torch.from_numpy(a).to(f"cuda:{index}"),
        download=lambda tensor: tensor.cpu().numpy(),
        sort=lambda tensor: torch.sort(tensor).values,
        argsort=functools.partial(torch.argsort, stable=True),
        release_memory=torch.cuda.empty_cache,
    )


@contextlib.contextmanager
def _jax(index: int) -> Iterator[Peer]:
    # Left alone, JAX takes three quarters of the card from the others, and narrows 64-bit input.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    was_wide = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        yield Peer(
            jax.__version__,
            upload=functools.partial(jax.device_put, device=jax.devices("gpu")[index]),
            download=np.asarray,
            sort=jax.jit(functools.partial(jax.numpy.sort, stable=False)),
            argsort=jax.jit(jax.numpy.argsort),
            release_memory=lambda: None,
        )
    finally:
        jax.config.update("jax_enable_x64", was_wide)


# By the name of the module. Each opens the library on the GPU with the given index.
PEERS = {"cupy": _cupy, "torch": _torch, "jax": _jax}
