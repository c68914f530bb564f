"""Names for the array types and dtypes that the whole package uses."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Dtype: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

INT64 = np.dtype(np.int64)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
# The dtype of bfloat16 where ml_dtypes is not installed. csrc/python/operands.c knows it too.
BFLOAT16_STAND_IN = np.dtype([("bfloat16", "V2")])

# `dtype.isbuiltin` has this value for another library's dtype, which may reuse one of NumPy's type
# characters.
USER_DEFINED = 2

_GPU_KEY_TYPES = frozenset("?" + np.typecodes["AllInteger"] + "efdFDMm")
# NumPy's bool and numeric dtypes, except float16, all have a `num` below that of object.
_FIRST_OTHER_DTYPE = np.dtype(object).num


def is_bfloat16(dtype: Dtype) -> bool:
    """Whether this is the bfloat16 of ml_dtypes, in the machine's byte order, or its stand-in."""
    if dtype.itemsize != 2 or dtype.kind != "V":
        return False
    if dtype.isbuiltin == USER_DEFINED:
        return dtype.type.__name__ == "bfloat16" and dtype.isnative
    return dtype == BFLOAT16_STAND_IN


def numpy_dtype(dtype: Dtype) -> Dtype:
    """Return the dtype whose rules apply to these values: float32 for bfloat16, or else `dtype`."""
    return FLOAT32 if is_bfloat16(dtype) else dtype


def is_gpu_key(dtype: Dtype) -> bool:
    return (dtype.char in _GPU_KEY_TYPES and dtype.isbuiltin != USER_DEFINED) or is_bfloat16(dtype)


def has_plain_numbers(a: object) -> bool:
    """Return whether `a` is a plain ndarray of bools or numbers, which needs no conversion.

    The test is built for speed, and so gives False for float16.
    """
    return type(a) is np.ndarray and 0 <= a.dtype.num < _FIRST_OTHER_DTYPE


def is_real(dtype: Dtype) -> bool:
    """Whether the items are bools, real numbers or times, of a width that a GPU has."""
    return is_gpu_key(dtype) and dtype.kind != "c"
