"""Inputs, oracles and helpers that the tests share."""

import ctypes
import os
import subprocess
import sys
import textwrap

import numpy as np

from gpusort import _native

ON_STANDIN = "STANDIN_MODULE" in os.environ
standin = ctypes.CDLL(_native.__file__) if ON_STANDIN else None
if standin:
    standin.standin_failure_is_pending.restype = ctypes.c_bool
NUMPY_HAS_DESCENDING = np.lib.NumpyVersion(np.__version__) >= "2.5.0"

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
DTYPES = ["?", *INTEGERS, "f2", "f4", "f8", "c8", "c16", "M8[ns]", "m8[D]"]
ONE_OF_EACH_WIDTH = ["i1", "f2", "f4", "i8", "c16"]


def sized(on_gpu, on_standin):
    """Chooses a size or the like. A kernel takes about a microsecond for each key on the CPU."""
    return on_standin if ON_STANDIN else on_gpu


def without_standin():
    """What to add to a new process's environment, for it to import the real module."""
    return {"PYTHONPATH": "", "LD_PRELOAD": ""} if ON_STANDIN else {}


def special_values(dtype):
    """The values that sorts get wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([True, False])
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([high, low, 0, 1, high - 1, low + 1, high // 2, high // 2 + 1], dtype)
    if dtype.kind in "Mm":
        return special_values("i8").view(dtype)
    if dtype.kind == "c":
        parts = special_values(f"f{dtype.itemsize // 2}")
        return np.stack(np.meshgrid(parts, parts), axis=-1).view(dtype).ravel()
    info, word = np.finfo(dtype), f"u{dtype.itemsize}"
    numbers = np.array([0, info.smallest_subnormal, info.tiny, 1, info.max, np.inf, np.nan], dtype)
    infinity, sign = int(numbers.view(word)[5]), 1 << (8 * dtype.itemsize - 1)
    bits = [*numbers.view(word).tolist(), infinity + 1, sign - 1]  # The least and greatest NaN.
    return np.array(bits + [value | sign for value in bits], word).view(dtype)


def awkward(dtype, shape, seed=0):
    """Random bits, of which a third are replaced by special values, so that there are many ties."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    size = int(np.prod(shape))
    if dtype.kind == "b":
        return (rng.random(size) < 0.5).reshape(shape)
    a = np.frombuffer(rng.bytes(size * dtype.itemsize), dtype).copy()
    replaced = rng.random(size) < 1 / 3
    a[replaced] = rng.choice(special_values(dtype), replaced.sum())
    return a.reshape(shape)


def descending_by_ranks(a, axis):
    """NumPy 2.5's stable descending order, from an ascending sort of any NumPy version."""
    parts = [a.real, a.imag] if a.dtype.kind == "c" else [a]
    missing = [part != part for part in parts]
    keys = list(missing)
    for part, is_missing in zip(parts, missing, strict=True):
        known = np.where(is_missing, np.zeros((), part.dtype), part)
        keys.append(-np.unique(known.ravel(), return_inverse=True)[1].reshape(a.shape))
    return np.lexsort(keys[::-1], axis=axis)


def expected_order(a, axis=-1, descending=False):
    a = np.asarray(a)
    if axis is None:
        a, axis = a.ravel(), 0
    if not descending or a.size == 0:
        return np.argsort(a, axis, stable=True)
    if NUMPY_HAS_DESCENDING:
        return np.argsort(a, axis, stable=True, descending=True)
    with np.errstate(invalid="ignore"):
        return descending_by_ranks(a, axis)


def expected_sort(a, axis=-1, descending=False):
    return np.take_along_axis(np.asarray(a), expected_order(a, axis, descending), axis)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() != expected.tobytes():
        as_bytes = f"V{actual.itemsize}"
        wrong = np.argwhere(actual.view(as_bytes) != expected.view(as_bytes))
        first = tuple(wrong[0])
        raise AssertionError(f"{len(wrong)} differ; at {first}: {actual[first]}, {expected[first]}")


def assert_same_values(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    with np.errstate(invalid="ignore"):
        for part in (np.real, np.imag) if actual.dtype.kind == "c" else (np.asarray,):
            got, wanted = part(actual), part(expected)
            assert np.all((got == wanted) | ((got != got) & (wanted != wanted)))


def run_python(code, timeout=120, imports="import numpy as np, gpusort", **environment):
    """Runs `code` in a new process, and returns what it printed."""
    program = f"{imports}\n{textwrap.dedent(code)}"
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def sort_copies(dtype, stable):
    """The device memory that the manual allows `sort` of packed keys, in multiples of them."""
    if np.dtype(dtype) == "c16":
        return 4.25
    return 6.5 if stable and np.dtype(dtype) == "c8" else 2
