"""The outputs that need no sort, computed with NumPy as accurately as the kernels do."""

from typing import Any

import numpy as np

from ..._core.types import FLOAT64, INT64, Array
from .labels import Labels
from .outputs import Kind, Output, OutputOverflowError

_UINT64 = np.dtype(np.uint64)
_NAT = np.iinfo(INT64).min
_SUM_SCALE = 2.0**-64
_HALF = 32


def _widened(values: Array) -> Array:
    """Return float64, uint64 or int64, with the same values or ticks."""
    wide = {"f": FLOAT64, "u": _UINT64}.get(values.dtype.kind, INT64)
    return values.astype(wide, copy=False)


def ranks_of(values: Array, missing: Array, descending: bool) -> Array:
    """Return uint64 that ascend in this direction, and are greatest where values are missing."""
    wide, sign = _widened(values), np.uint64(1 << 63)
    if wide.dtype.kind == "f":
        bits = (wide + 0.0).view(_UINT64)  # The sum has no negative zero.
        ranks = np.where(bits < sign, bits | sign, ~bits)
    else:
        ranks = wide.view(_UINT64) ^ (np.uint64(0) if wide.dtype.kind == "u" else sign)
    return np.where(missing, ~np.uint64(0), ~ranks if descending else ranks)


def _float_sums(groups: Labels, terms: Array, divisors: Any) -> Array:
    """Terms are split at a power of two above their group's sum. Their upper parts add exactly."""
    splitters = np.ldexp(2.0, np.frexp(groups.sums(np.abs(terms)))[1])[groups.of_rows]
    upper = terms + splitters
    upper -= splitters
    sums = groups.sums(upper) + groups.sums(np.subtract(terms, upper, out=splitters))
    if np.isfinite(sums).all():
        return np.asarray(sums / divisors)
    scaled = groups.sums(terms * _SUM_SCALE)
    results: Array = np.where(np.isfinite(sums), sums / divisors, scaled / divisors / _SUM_SCALE)
    return results


def _of_integers(output: Output, groups: Labels, values: Array, counts: Any) -> Array:
    """A sum that wraps round, and one of the values' upper halves, together give the true sum."""
    wrapped = groups.folded(np.add, values.view(_UINT64), np.uint64(0))
    high = groups.folded(np.add, (values >> _HALF).view(INT64), np.int64(0))
    high += ((wrapped - (high.view(_UINT64) << _HALF)) >> _HALF).view(INT64)
    rest, dtype = (wrapped & (1 << _HALF) - 1).view(INT64), output.dtype
    if output.kind == Kind.SUM:
        fits = high >> _HALF == 0 if dtype.kind == "u" else (high + (1 << _HALF - 1)) >> _HALF == 0
        if not fits.all() or (dtype.kind == "m" and (wrapped.view(INT64) == _NAT).any()):
            raise OutputOverflowError(output)
        return wrapped.view(dtype)
    if dtype.kind == "f":
        return np.asarray((np.ldexp(high, _HALF) + rest) / counts)
    means, remainders = np.divmod(high, counts)
    for digit in divmod(rest, 1 << _HALF // 2):  # A long division, which rounds down.
        quotients, remainders = np.divmod((remainders << _HALF // 2) + digit, counts)
        means = (means << _HALF // 2) + quotients
    means += (means < 0) & (remainders > 0)
    return np.asarray(np.where(counts > 0, means, _NAT).view(dtype))


def _distances(values: Array, origins: Array) -> Array:
    """Integers are subtracted before they are rounded."""
    if values.dtype.kind == "f":
        return np.asarray(values - origins)
    gaps = np.maximum(values, origins).view(_UINT64) - np.minimum(values, origins).view(_UINT64)
    return np.asarray(np.where(values < origins, -1.0, 1.0) * gaps)


def _spreads(output: Output, groups: Labels, values: Array) -> Array:
    origins, counts = np.zeros(groups.group_count, values.dtype), groups.sums()
    origins[groups.of_rows] = values
    gaps = _distances(values, origins[groups.of_rows])
    gaps -= _float_sums(groups, gaps, counts)[groups.of_rows]
    totals = _float_sums(groups, gaps * gaps, 1)
    variances = np.where(counts > 1, totals / (counts - 1), np.nan)
    results = variances if output.kind == Kind.VARIANCE else np.sqrt(variances)
    if output.dtype.kind == "m" and (results >= 2.0**63).any():
        raise OutputOverflowError(output)
    return np.asarray(results.astype(output.dtype))


def _picks(output: Output, groups: Labels, values: Array, missing: Array) -> Array:
    """A missing value is picked only if its group has no other."""
    is_best = ~missing
    if missing.any():
        is_best |= (groups.where(is_best).sums() == 0)[groups.of_rows]
    if output.kind == Kind.LEAST:
        ranks = ranks_of(values, missing, output.descending)
        is_best &= ranks == groups.folded(np.minimum, ranks, ~np.uint64(0))[groups.of_rows]
    groups, rows = groups.where(is_best), np.flatnonzero(is_best)
    if output.kind == Kind.LAST:
        return groups.folded(np.maximum, rows, np.int64(0))
    return groups.firsts(rows)


@np.errstate(all="ignore")
def output_of_rows(output: Output, groups: Labels, values: Array, missing: Array) -> Array:
    kind = output.kind
    if kind.picks_rows:
        return _picks(output, groups, values, missing)
    if missing.any():
        groups, values = groups.where(~missing), values[~missing]
    if kind == Kind.COUNT:
        return groups.sums()
    wide = _widened(values)
    if kind in (Kind.VARIANCE, Kind.DEVIATION):
        return _spreads(output, groups, wide)
    counts = groups.sums() if kind == Kind.MEAN else 1
    if wide.dtype.kind == "f":
        return _float_sums(groups, wide, counts).astype(output.dtype)
    return _of_integers(output, groups, wide, counts)
