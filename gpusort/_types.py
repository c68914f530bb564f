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
