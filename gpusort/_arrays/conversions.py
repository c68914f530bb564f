"""Conversions between dtypes that change no value, and tests of whether a conversion would.

NumPy's promotion silently rounds large integers and overflows times, either of which can change the
order of two keys.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.types import FLOAT32, INT64, USER_DEFINED, Array, Dtype, is_bfloat16
from . import bfloat16

# float64 holds every integer up to this magnitude.
MAX_EXACT_INTEGER = 1 << 53
# A long double has at least 64 bits of precision on every supported machine, so it holds any
# integer dtype exactly.
LONG_DOUBLE = np.dtype(np.longdouble)


def unbroadcast(a: Array) -> Array:
    """Return a view of `a` in which each broadcast axis has length 1."""
    return a[(*(slice(1) if stride == 0 else slice(None) for stride in a.strides), ...)]


def _cast(a: Array, dtype: Dtype) -> Array:
    if is_bfloat16(a.dtype):
        a = bfloat16.as_float32(a)
    return bfloat16.rounded(a, dtype) if is_bfloat16(dtype) else a.astype(dtype, copy=False)


def converted(a: Array, dtype: Dtype) -> Array:
    """Return `a` in `dtype`. Unlike ``astype``, this keeps broadcast axes from taking memory."""
    if a.dtype == dtype:
        return a
    if 0 not in a.strides or (own := unbroadcast(a)).shape == a.shape:
        return _cast(a, dtype)
    return np.broadcast_to(_cast(own, dtype), a.shape)


def widened(a: Array) -> Array:
    """Return bfloat16 as float32, for NumPy to work on, and any other array as it is."""
    return converted(a, FLOAT32) if is_bfloat16(a.dtype) else a


def for_host(a: Array) -> Array:
    """Return an array as a user should get it. The stand-in for bfloat16 would show no values."""
    return widened(a) if a.dtype.names else a


def wide_dtype(dtype: Dtype) -> Dtype | None:
    """Return a NumPy dtype that holds another library's dtype, such as bfloat16, or else None."""
    if dtype.isbuiltin != USER_DEFINED:
        return FLOAT32 if is_bfloat16(dtype) else None
    return next((np.dtype(wide) for wide in ("i1", "f4", "c8") if np.can_cast(dtype, wide)), None)


def extremes(a: Array) -> Array:
    """Return the least and the greatest of some real numbers or times, ignoring NaN and NaT."""
    a = unbroadcast(np.asarray(a))
    if a.size == 0:
        return a.ravel()
    ends = np.array([a.min(), a.max()])
    if ends[0] == ends[0] or not (is_present := a == a).any():
        return ends
    # fmin and fmax will not do, because a signalling NaN makes them forget all earlier elements.
    first = a.flat[is_present.argmax()]
    return np.array([end(a, where=is_present, initial=first) for end in (np.min, np.max)])


def tick_counts(times: Array, dtype: Dtype) -> Array:
    """Return `times` as long doubles that count the finer unit of `dtype`, with NaN for NaT.

    The counts are right even where `dtype` itself would overflow.
    """
    unit: Any = np.datetime_data(times.dtype)
    finer_unit: Any = np.datetime_data(dtype)
    if unit[0] in "YM" and finer_unit[0] not in "YM":  # Years and months have no fixed length.
        times, unit = times.astype("M8[D]"), ("D", 1)
    factor = 1 if unit[0] == "generic" else np.timedelta64(1, unit) // np.timedelta64(1, finer_unit)
    return np.where(np.isnat(times), np.nan, times.astype(INT64).astype(LONG_DOUBLE) * factor)


def holds(dtype: Dtype, a: Array) -> bool:
    """Return whether `dtype`, which NumPy would promote `a` to, holds every value of `a`."""
    if a.dtype == dtype:
        return True
    if dtype.names and a.dtype.names:
        return all(holds(dtype[name].base, a[name]) for name in dtype.names)
    if dtype.kind in "SU":
        return a.dtype.kind in "SU"
    if a.dtype.kind == "O":
        return False
    if a.dtype.kind in "mM" and dtype.kind != "O":
        return (
            dtype.kind == a.dtype.kind
            and not (abs(tick_counts(extremes(a), dtype)) >= LONG_DOUBLE.type(2**63)).any()
        )
    if a.dtype.kind not in "iu" or dtype.kind not in "fc" or a.itemsize < 8:
        return True
    if all(abs(end) <= MAX_EXACT_INTEGER for end in extremes(a).tolist()):
        return True
    a = unbroadcast(a)
    return bool((a.astype(dtype).real.astype(LONG_DOUBLE) == a.astype(LONG_DOUBLE)).all())


def _plain(value: Any) -> Any:
    """Return a NumPy scalar as a Python one, which compares exactly, without promotion."""
    return value.item() if isinstance(value, np.number | np.character) else value


def _require_common_unit(times: Array, dtype: Dtype) -> None:
    scalars = [time for time in times.flat if isinstance(time, np.generic) and time.dtype != dtype]
    for unit in {time.dtype for time in scalars}:
        if not holds(dtype, np.array([time for time in scalars if time.dtype == unit])):
            raise TypeError(f"the list has a {unit} past the range of {dtype}; use a coarser unit")


def _is_unchanged(sequence: Any, array: Array, types: set[type]) -> bool:
    """Return whether `array` has exactly the values of `sequence`, whose items have `types`."""
    if types == {str}:
        return not any(word.endswith("\0") for word in sequence)  # NumPy drops trailing NULs.
    if array.dtype.kind in "SU":
        return bool(np.asarray(sequence, object).tolist() == array.tolist())
    if array.dtype.kind not in "fc" or types == {float}:
        return True
    suspects = np.isfinite(array) & (abs(array.real) >= np.float64(MAX_EXACT_INTEGER))
    if not suspects.any():
        return True
    given = np.asarray(sequence, object)[suspects]
    return bool(list(map(_plain, given)) == array[suspects].tolist())


def from_sequence(sequence: Sequence[Any]) -> Array:
    """Return `numpy.asarray(sequence)`, unless that would change a value.

    NumPy may round an integer, or turn a number into a string. The array is then of uint64 if that
    holds every element, and otherwise of objects.
    """
    array = np.asarray(sequence)
    if array.dtype.kind in "biu":
        return array
    if array.dtype.kind in "mM":
        _require_common_unit(np.asarray(sequence, object), array.dtype)
    if array.dtype.kind != "O" and _is_unchanged(sequence, array, set(map(type, sequence))):
        return array
    given = np.array(sequence, object)
    given.flat = np.fromiter(map(_plain, given.flat), object, given.size)
    is_unsigned = array.dtype.kind == "f" and all(
        isinstance(value, int) and value >= 0 for value in given.flat
    )
    return given.astype(np.uint64) if is_unsigned else given
