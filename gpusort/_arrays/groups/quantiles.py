"""Quantiles as pandas computes them. kernels/select/blend.h has the same arithmetic."""

from collections.abc import Callable

import numpy as np

from ..._core.types import FLOAT64, INT64, Array, Dtype


def _upper_product(a: Array, b: Array) -> Array:
    """Return the upper 64 bits of each product of two uint64."""
    (a_high, a_low), (b_high, b_low) = divmod(a, 1 << 32), divmod(b, 1 << 32)
    middle = a_high * b_low + (a_low * b_low >> 32)
    return np.asarray(
        a_high * b_high + (middle >> 32) + (a_low * b_high + middle % (1 << 32) >> 32)
    )


def _blended_times(low: Array, high: Array, weights: Array) -> Array:
    """The blend has 64 bits after its point, and is rounded towards zero."""
    first, last = (a.astype(INT64).view(np.uint64) for a in (low, high))
    gaps, shares = last - first, np.ldexp(weights, 64).astype(np.uint64)
    ticks: Array = (first + _upper_product(gaps, shares)).view(INT64)
    ticks += (ticks < 0) & (gaps * shares > 0)
    return ticks


@np.errstate(all="ignore")
def _blended_numbers(low: Array, high: Array, weights: Array, is_median: bool) -> Array:
    low, high = low.astype(FLOAT64), high.astype(FLOAT64)
    blends = (low + high) / 2 if is_median else low + (high - low) * weights
    if not np.isfinite(blends).all():
        blends = np.where(np.isfinite(blends), blends, low * (1 - weights) + high * weights)
    return np.where(low == high, low, blends)


def quantiles_of(
    value_at: Callable[[Array], Array],
    counts: Array,
    fraction: float,
    dtype: Dtype,
    is_median: bool = False,
) -> Array:
    """Return a quantile of each of some sets that have `counts` values, or NaN or NaT for none.

    Given a place for each set, `value_at` returns the value at that place in the set's order. It is
    given 0 for an empty set.
    """
    weights, places = np.modf(np.maximum(counts - 1, 0) * fraction)
    places = places.astype(np.intp)
    low = value_at(places)
    high = value_at(places + (weights > 0)) if weights[counts > 0].any() else low
    if dtype.kind in "mM":
        return np.where(counts > 0, _blended_times(low, high, weights), np.iinfo(INT64).min).view(
            dtype
        )
    return np.where(counts > 0, _blended_numbers(low, high, weights, is_median), np.nan).astype(
        dtype
    )
