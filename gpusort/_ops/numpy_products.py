"""Matrix products on the CPU.

NumPy does the arithmetic. This module guards against two of its surprises: integer sums that wrap
silently, and a matrix times its own transpose that is not exactly symmetric.
"""

from typing import Any

import numpy as np

from .._arrays.conversions import extremes
from .._core.types import FLOAT64, INT64, Array, Dtype


def _is_same_matrix(a: Array, b: Array) -> bool:
    if (a.ctypes.data, a.strides, a.dtype) == (b.ctypes.data, b.strides, b.dtype):
        return True
    # Compare one row first, since that tells most matrices apart.
    pairs = ((a[..., -1, :], b[..., -1, :]), (a, b))
    return all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


def with_symmetry_shown(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the operands, with `b` made a view of `a` if it equals the transpose of `a`.

    NumPy makes such a product exactly symmetric only if both operands share one buffer.
    """
    if min(a.ndim, b.ndim) < 2 or a.size != b.size or a.size == 0:
        return a, b
    if a.dtype.kind not in "biufc" or b.dtype.kind not in "biufc":
        return a, b
    last, mirror = a.flat[-1], b.swapaxes(-1, -2)
    is_aligned = all(n == m for n, m in zip(a.shape[::-1], mirror.shape[::-1], strict=False))
    if not is_aligned or (last != b.flat[-1] and last == last):
        return a, b
    dtype = np.result_type(a, b)
    if dtype.char not in "fdFD" or not _is_same_matrix(
        np.asarray(a), np.asarray(mirror).reshape(a.shape)
    ):
        return a, b
    order: Any = "F" if a.ndim == 2 and a.flags.f_contiguous else "C"
    a = np.require(a, dtype, ["A", order])
    return a, np.asarray(a).swapaxes(-1, -2).reshape(b.shape).view(type(b))


def _largest_magnitude(a: Array) -> int:
    return max((abs(int(end)) for end in extremes(a)), default=0)


def may_wrap(a: Array, b: Array) -> bool:
    """Return whether NumPy would multiply `a` and `b` in an integer dtype that may overflow."""
    if a.dtype.kind not in "biu" or b.dtype.kind not in "biu":
        return False
    dtype = np.result_type(a, b)
    if dtype.kind not in "iu":
        return False
    return _largest_magnitude(a) * _largest_magnitude(b) * int(a.shape[-1]) > np.iinfo(dtype).max


def _fits(values: Array, dtype: Dtype) -> bool:
    limits = np.iinfo(dtype)
    return all(limits.min <= end <= limits.max for end in extremes(values).tolist())


def unwrapped_product(a: Array, b: Array) -> Any:
    """Return the exact integer product, in NumPy's dtype if it fits and otherwise in 64 bits."""
    dtype = np.result_type(a, b)
    wide_dtype = np.dtype(np.uint64) if dtype.kind == "u" else INT64
    estimate = np.matmul(a.astype(FLOAT64), b.astype(FLOAT64))
    if _largest_magnitude(a) * _largest_magnitude(b) * a.shape[-1] <= 1 << 53:
        exact = estimate.astype(wide_dtype)
    else:
        exact = np.matmul(a.astype(wide_dtype), b.astype(wide_dtype))
        # A sum that has wrapped is wrong by a multiple of 2^64.
        if (abs(estimate - exact) >= 2.0**63).any():
            raise OverflowError(
                f"the product overflows {wide_dtype}; convert an operand to float64"
            )
    return exact.astype(dtype) if _fits(np.asarray(exact), dtype) else exact


def check_fit(product: Any, dtype: Dtype) -> None:
    if dtype.kind in "iu" and not _fits(np.asarray(product), dtype):
        raise OverflowError(f"the product overflows out, which has dtype {dtype}")
