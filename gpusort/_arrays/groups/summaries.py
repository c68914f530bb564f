"""The outputs that need no sort, computed with NumPy from rows or from the GPU's summaries.

kernels/groups/summaries.h explains the summaries, whose words are read here by their places. Both
sources go through the same arithmetic, since a row is the summary of one value.
"""

from typing import Any

import numpy as np

from ..._core.types import FLOAT64, INT64, Array
from .labels import Labels
from .outputs import Kind, Output, OutputOverflowError

_UINT64 = np.dtype(np.uint64)
_NAT = np.iinfo(INT64).min
_SUM_SCALE = 2.0**-64
_HALF = 32


def widened(values: Array) -> Array:
    """Return float64, uint64 or int64, with the same values or ticks."""
    wide = {"f": FLOAT64, "u": _UINT64}.get(values.dtype.kind, INT64)
    return values.astype(wide, copy=False)


def ranks_of(values: Array, missing: Array, descending: bool) -> Array:
    """Return uint64 that ascend in this direction, and are greatest where values are missing."""
    wide, sign = widened(values), np.uint64(1 << 63)
    if wide.dtype.kind == "f":
        bits = (wide + 0.0).view(_UINT64)  # The sum has no negative zero.
        ranks = np.where(bits < sign, bits | sign, ~bits)
    else:
        ranks = wide.view(_UINT64) ^ (np.uint64(0) if wide.dtype.kind == "u" else sign)
    return np.where(missing, ~np.uint64(0), ~ranks if descending else ranks)


def _float_sums(groups: Labels, terms: Array, errors: Any, scaled: Any, divisors: Any) -> Array:
    """Terms are split at a power of two above their group's sum. Their upper parts add exactly."""
    splitters = np.ldexp(2.0, np.frexp(groups.sums(np.abs(terms)))[1])[groups.of_members]
    upper = terms + splitters
    upper -= splitters
    lower = np.subtract(terms, upper, out=splitters)
    sums = groups.sums(upper) + groups.sums(lower if errors is None else lower + errors)
    if np.isfinite(sums).all():
        return np.asarray(sums / divisors)
    small = groups.sums(terms * _SUM_SCALE if scaled is None else scaled)
    results: Array = np.where(np.isfinite(sums), sums / divisors, small / divisors / _SUM_SCALE)
    return results


def _of_integers(output: Output, groups: Labels, counts: Array, low: Array, upper: Array) -> Array:
    """Each term comes as its lowest 64 bits, and as all but its lowest 32."""
    wrapped = groups.folded(np.add, low, np.uint64(0))
    high = groups.folded(np.add, upper, np.int64(0))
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


def _spreads(output: Output, groups: Labels, origins: Array, sizes: Any, moments: Any) -> Array:
    """`moments` are the members' own means and squares. No member is empty."""
    common = np.zeros(groups.group_count, origins.dtype)
    common[groups.of_members] = origins
    means, squares = moments
    means = _distances(origins, common[groups.of_members]) + means
    counts = groups.sums(np.broadcast_to(sizes, means.shape))
    means -= (groups.sums(means * sizes) / counts)[groups.of_members]
    totals = _float_sums(groups, means * means * sizes + squares, None, None, 1)
    variances = np.where(counts > 1, totals / (counts - 1), np.nan)
    results = variances if output.kind == Kind.VARIANCE else np.sqrt(variances)
    if output.dtype.kind == "m" and (results >= 2.0**63).any():
        raise OutputOverflowError(output)
    return np.asarray(results.astype(output.dtype))


def _picks(
    output: Output, groups: Labels, rows: Array, is_present: Array, merits: Array | None
) -> Array:
    """A missing value has no merit, and is picked only if its group has no other."""
    is_best = is_present | (groups.where(is_present).sums() == 0)[groups.of_members]
    if merits is not None:
        is_best &= merits == groups.folded(np.maximum, merits, np.uint64(0))[groups.of_members]
    groups, rows = groups.where(is_best), rows[is_best]
    if output.kind == Kind.LAST:
        return groups.folded(np.maximum, rows, np.int64(0))
    return groups.firsts(rows)


@np.errstate(all="ignore")
def output_of_rows(output: Output, groups: Labels, values: Array, missing: Array) -> Array:
    kind = output.kind
    if kind.picks_rows:
        is_least = kind == Kind.LEAST
        merits = ~ranks_of(values, missing, output.descending) if is_least else None
        return _picks(output, groups, np.arange(len(values)), ~missing, merits)
    if missing.any():
        groups, values = groups.where(~missing), values[~missing]
    if kind == Kind.COUNT:
        return groups.sums()
    wide = widened(values)
    if kind in (Kind.VARIANCE, Kind.DEVIATION):
        return _spreads(output, groups, wide, 1.0, (0.0, 0.0))
    counts = groups.sums() if kind == Kind.MEAN else np.ones((), INT64)
    if wide.dtype.kind == "f":
        return _float_sums(groups, wide, None, None, counts).astype(output.dtype)
    return _of_integers(output, groups, counts, wide.view(_UINT64), (wide >> _HALF).view(INT64))


@np.errstate(all="ignore")
def output_of_summaries(output: Output, groups: Labels, summaries: Array, origins: Array) -> Array:
    """`origins` are the positions from which each summary counts its rows."""
    kind, words = output.kind, summaries.view(_UINT64).reshape(-1, 4).T
    sizes, floats = words[0].view(INT64), words.view(FLOAT64)
    if kind.picks_rows:
        return _picks(output, groups, words[3].view(INT64) + origins, sizes > 0, words[1])
    wide = widened(np.empty(0, output.value_dtype)).dtype
    if kind in (Kind.VARIANCE, Kind.DEVIATION):
        kept = sizes > 0
        own = words[1, kept].view(wide), sizes[kept], floats[2:, kept]
        return _spreads(output, groups.where(kept), *own)
    counts = groups.folded(np.add, sizes, np.int64(0))
    if kind == Kind.COUNT:
        return counts
    if wide.kind == "f":
        divisors = counts if kind == Kind.MEAN else 1
        return _float_sums(groups, floats[1], floats[2], floats[3], divisors).astype(output.dtype)
    upper = (words[2] << _HALF | words[1] >> _HALF).view(INT64)
    return _of_integers(output, groups, counts, words[1], upper)
