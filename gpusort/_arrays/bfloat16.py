"""bfloat16, which NumPy lacks: a dtype for it, and conversions that need no other library.

A bfloat16 is the upper half of a float32. The GPU takes it as it is. The CPU computes in float32,
since NumPy misorders the NaNs of ml_dtypes' type, and has no arithmetic at all for the stand-in.
"""

import functools
import importlib

import numpy as np

from .._core.types import BFLOAT16_STAND_IN, FLOAT32, Array, Dtype

_DROPPED_BITS = 16
_HALFWAY = 1 << _DROPPED_BITS - 1
_QUIET_BIT = 1 << 22


@functools.cache
def find_dtype() -> Dtype:
    """Return the dtype for another library's bfloat16: that of ml_dtypes, if it is installed."""
    try:
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)  # type: ignore[no-any-return]
    except ImportError:
        return BFLOAT16_STAND_IN


def as_float32(a: Array) -> Array:
    """Return a copy with the same values, and the same payloads in its NaNs."""
    bits = a.view(np.uint16).astype(np.uint32)
    bits <<= _DROPPED_BITS
    return bits.view(FLOAT32)


def truncated(singles: Array, dtype: Dtype) -> Array:
    """Undo `as_float32`. `dtype` is either of those for bfloat16."""
    halves = np.empty_like(singles, np.uint16)
    np.right_shift(singles.view(np.uint32), _DROPPED_BITS, out=halves, casting="unsafe")
    return halves.view(dtype)


@np.errstate(all="ignore")
def rounded(a: Array, dtype: Dtype) -> Array:
    """Return the nearest bfloat16 to each number, with ties to even, as gs_bfloat16_bits does."""
    singles = a.astype(FLOAT32)
    bits, is_nan = singles.view(np.uint32), np.isnan(singles)
    # A float32 that is halfway between two results may have been rounded to there.
    tie_goes_up = np.where(singles == a, bits >> _DROPPED_BITS & 1, abs(singles) < abs(a))
    bits[...] = np.where(is_nan, bits | _QUIET_BIT, bits + (_HALFWAY - 1) + tie_goes_up)
    return truncated(singles, dtype)
