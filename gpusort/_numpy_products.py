"""Products on the CPU. NumPy does the arithmetic; this keeps it from two of its accidents."""

from typing import Any

import numpy as np

from ._conversions import extremes
from ._types import FLOAT64, INT64, Array, Dtype


def with_symmetry_shown(a: Array, b: Array) -> tuple[Array, Array]:
    """NumPy gives a matrix times its transpose a symmetric result only if both are one buffer."""
    if a.ndim < 2 or a.size == 0 or a.dtype.char != b.dtype.char or a.dtype.char not in "fdFD":
        return a, b
    if b.shape != (*a.shape[:-2], a.shape[-1], a.shape[-2]):
        return a, b
    mirror = b.swapaxes(-1, -2)
    if a.flat[-1] != mirror.flat[-1] and a.flat[-1] == a.flat[-1]:
        return a, b
    is_same_view = a.ctypes.data == mirror.ctypes.data and a.strides == mirror.strides
    if not (is_same_view and a.dtype == b.dtype) and not (
        np.array_equal(a[..., -1, :], mirror[..., -1, :], equal_nan=True)
        and np.array_equal(a, mirror, equal_nan=True)
    ):
        return a, b
    order: Any = "F" if a.ndim == 2 and a.flags.f_contiguous else "C"
    a = np.require(a, a.dtype.newbyteorder("="), ["A", order])
    return a, a.swapaxes(-1, -2)


def _largest_magnitude(a: Array) -> int:
    return max((abs(int(end)) for end in extremes(a)), default=0)


def may_wrap(a: Array, b: Array) -> bool:
    """Whether NumPy multiplies these as integers, of a dtype that their sums may not fit."""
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
    """In NumPy's dtype if every sum fits that, and otherwise in 64 bits."""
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
