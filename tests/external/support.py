"""Calls under a tight limit, and files to sort."""

import os
from pathlib import Path

import numpy as np

import gpusort

LENGTH = 20_011

DISTRIBUTIONS = {
    "uniform": lambda rng, n: rng.integers(-(2**62), 2**62, n),
    "all equal": lambda rng, n: np.full(n, 7),
    "Zipf": lambda rng, n: rng.zipf(1.3, n),
    "presorted": lambda rng, n: np.arange(n) // 3,
    "reversed": lambda rng, n: -np.arange(n) // 3,
    "sawtooth": lambda rng, n: np.arange(n) % 997,
    "one outlier": lambda rng, n: (np.arange(n) == n // 3).astype(np.int64),
}


def keys_like(distribution, length):
    return DISTRIBUTIONS[distribution](np.random.default_rng(5), length)


def in_pieces(function, *args, limit=None, **kwargs):
    """Calls it with a limit of half its first argument, and checks what it was planned to do."""
    first = args[0][0] if isinstance(args[0], tuple) else args[0]
    limit = limit or max(first.nbytes // 2, 1024 * (first.itemsize + 16))
    gpusort.release_memory()
    with gpusort.use_memory_limit(limit), gpusort.profile() as recorded:
        plan = gpusort.explain(function, *args, **kwargs)
        result = function(*args, **kwargs)
    assert "in pieces" in plan.algorithm
    memory = gpusort.memory_info()
    assert 0 < memory.peak == recorded.calls[0].device_bytes <= plan.device_bytes <= limit
    assert memory.in_use == 0
    return result


def mapped(path, a, mode="r+"):
    np.save(path, a)
    return np.load(path, mmap_mode=mode)


def files_held_in(folder):
    """What this process has open or mapped there, with or without a name."""
    held = Path("/proc/self/maps").read_text().splitlines()
    held += [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    return [entry for entry in held if str(folder) in entry] + list(folder.iterdir())
