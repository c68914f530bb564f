"""Quantiles on the CPU, for the arrays on which NumPy's own arithmetic may go wrong.

NumPy still does the sorting. Neighbouring values are blended by the same code that the GPU uses,
which matches NumPy bit for bit wherever NumPy is right.
"""

import functools
from typing import Any

import numpy as np

from .. import _native
from .._arrays import numpy_sort
from .._arrays.conversions import MAX_EXACT_INTEGER, extremes
from .._core.types import FLOAT64, INT64, Array, Dtype, is_gpu_key

# These methods always return one of the values, and never blend two.
PICKING_METHODS = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


def counts_exactly(dtype: Dtype, length: int) -> bool:
    """Return whether `dtype` holds every index of a row. NumPy computes them in the dtype of q."""
    return dtype.kind != "f" or length <= 2 << np.finfo(dtype).nmant


def may_overflow(a: Array, is_median: bool) -> bool:
    """Return whether a sum or difference of two elements may overflow, or be lost in rounding."""
    kind = a.dtype.kind
    if kind == "c":
        return may_overflow(a.real, is_median) or may_overflow(a.imag, is_median)
    if kind == "f":
        return bool((abs(extremes(a)) > np.finfo(a.dtype).max / 2).any())
    if kind not in "imM":
        return False
    least, greatest = extremes(a).astype(INT64).tolist()
    if kind == "i":
        wraps = not is_median and greatest - least > np.iinfo(a.dtype).max
    else:
        is_all_nat = greatest == np.iinfo(INT64).min
        wraps = not is_all_nat and max(-least, greatest) >= 1 << 62
    return bool(wraps or (2 * least < -MAX_EXACT_INTEGER and greatest > 0))


def sorted_rows(a: Array, axes: tuple[int, ...], length: int) -> Array:
    """Return a contiguous matrix that has a sorted row for each slice along `axes`."""
    moved = np.moveaxis(a, axes, range(-len(axes), 0))
    rows = moved.astype(a.dtype.newbyteorder("="), order="C").reshape(-1, length)
    if numpy_sort.may_missort(rows.dtype):
        return numpy_sort.sort(rows, -1, None, stable=False, descending=False)
    # NumPy's stable sort of narrow integers is a radix sort, which is the quicker.
    rows.sort(stable=a.itemsize <= 2 and a.dtype.kind in "iu")
    return rows


def _blend(pairs: Array, weight: float, dtype: Dtype) -> Array:
    result = np.empty(len(pairs), dtype)
    if is_gpu_key(pairs.dtype) and dtype.kind != "c":
        options = {
            "method": "linear",
            "fractions": np.array([weight], FLOAT64),
            "fraction_bytes": 8,
        }
        _native.read_quantiles(options, pairs, result)
        return result
    for part in (np.real, np.imag) if dtype.kind == "c" else (np.asarray,):
        low, high = part(pairs).T
        with np.errstate(invalid="ignore"):
            part(result)[...] = np.where(low == high, low, low * (1 - weight) + high * weight)
    return result


def from_sorted_rows(
    rows: Array, q: Array, method: Any, omits_nan: bool, dtype: Dtype
) -> tuple[Array, bool]:
    """Return a row of quantiles for each of `rows`, and whether any row has no answer.

    A row has no answer if it holds only NaN or NaT, or holds any and `omits_nan` is false.
    """
    present_counts = np.count_nonzero(rows == rows, axis=1)
    if not omits_nan:
        present_counts[present_counts < rows.shape[1]] = 0
    result = np.empty((len(rows), q.size), dtype)
    find_places: Any = functools.partial(np.quantile, q=q.astype(FLOAT64).ravel(), method=method)
    for count in np.unique(present_counts).tolist():
        (chosen,) = np.nonzero(present_counts == count)
        if count == 0:
            result[chosen] = rows[chosen, -1:]
            continue
        for number, place in enumerate(find_places(np.arange(count, dtype=FLOAT64)).tolist()):
            below, weight = int(place), place % 1
            if weight == 0:
                result[chosen, number] = rows[chosen, below]
            else:
                result[chosen, number] = _blend(rows[chosen, below : below + 2], weight, dtype)
    return result, bool((present_counts == 0).any())
