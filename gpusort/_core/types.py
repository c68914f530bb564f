"""Names for the array types and dtypes that the whole package uses."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Dtype: TypeAlias = np.dtype[Any]

INT64 = np.dtype(np.int64)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)

# The `isbuiltin` of another library's dtype, which may reuse one of NumPy's type characters.
USER_DEFINED = 2

_GPU_KEY_TYPES = frozenset("?" + np.typecodes["AllInteger"] + "efdFDMm")
# NumPy numbers its dtypes of bools and numbers first, but for float16.
_FIRST_OTHER_DTYPE = np.dtype(object).num


def is_gpu_key(dtype: Dtype) -> bool:
    return dtype.char in _GPU_KEY_TYPES and dtype.isbuiltin != USER_DEFINED


def has_plain_numbers(a: object) -> bool:
    """A quick test for most arrays that need no reading at all."""
    return type(a) is np.ndarray and 0 <= a.dtype.num < _FIRST_OTHER_DTYPE
