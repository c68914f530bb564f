"""Which of NumPy's functions are replaced, and for which arguments gpusort gives NumPy's answer.

A rule's `plan` takes NumPy's arguments, once `read_arguments` has found them plain. It returns a
Substitute, or a function of a Step for work in several steps, or None to leave the call to NumPy.
It may also raise, to the same effect. The calls that it leaves are those for which gpusort's own
function differs from NumPy's on purpose; see docs/differences.md.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._arrays.conversions import holds
from .._core import costs
from .._core.dispatch import operation_of
from .._core.operation import LeftToCpu
from .._core.types import Array
from .._ops import quantile, unique_forms
from .._ops.isin import isin
from .._ops.lexsort import lexsort
from .._ops.partition import argpartition, partition, top_k
from .._ops.search import NUMBER_KINDS, searchsorted
from .._ops.sort import argsort, sort
from .._ops.sort_arguments import is_stable
from .._ops.sort_by_key import sort_by_key
from .._ops.take import take
from .._ops.unique import unique
from . import quantiles, set_functions
from .caught import Substitute

_Function: TypeAlias = Callable[..., Any]
_Plan: TypeAlias = Substitute | Callable[[set_functions.Step], Any] | None

# A smaller array is not even looked at. Weighing a call takes some tens of microseconds, which must
# be little beside NumPy's time, and sorts and gathers are NumPy's quickest work.
_LEAST_SIZE = 1 << 14
_LEAST_QUICK_SIZE = 1 << 16
_LEAST_PUT_SIZE = 1 << 21  # Only NumPy's misses are saved, so the row must be past every cache.


class Rule(NamedTuple):
    plan: Callable[..., _Plan]
    arrays: tuple[str, ...] = ("a",)  # The parameters that NumPy converts to arrays.
    # The position and the name of each parameter whose size may make a call worth a look.
    measured: tuple[tuple[int, str], ...] = ((0, "a"),)
    least_size: int = _LEAST_SIZE


def _same(ours: _Function, *args: Any, **kwargs: Any) -> Substitute:
    return Substitute(operation_of(ours, args, kwargs)[0])


def _with_open_order(substitute: Substitute, a: Array, axis: int | None) -> Substitute:
    """NumPy's order would differ from the GPU's, so a script must get the same on each run."""
    length = a.size if axis is None or a.ndim == 0 else a.shape[axis]
    return substitute._replace(cost=costs.of_open_order(a, length))


def _sort(
    ours: _Function,
    a: Array,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    **options: Any,
) -> _Plan:
    if "descending" in options and (kind is not None or a.dtype.kind in "TV"):
        return None
    substitute = _same(ours, a, axis, kind, order, **options)
    has_open_order = ours is argsort and not is_stable(kind, options.get("stable"))
    return _with_open_order(substitute, a, axis) if has_open_order else substitute


def _partition(ours: _Function, a: Array, kth: Any, *args: Any, **options: Any) -> _Plan:
    """NumPy has its own ideas of which `kind` goes with which other arguments."""
    is_usual = "kind" not in options and len(args) < 2 and a.dtype.kind != "T"
    return _same(ours, a, kth, *args, **options) if is_usual else None


def _top_k(a: Array, k: int, **options: Any) -> _Plan:
    if a.dtype.kind not in "biuf":
        return None
    return _with_open_order(_same(top_k, a, k, **options), a, options.get("axis", -1))


def _lexsort(keys: Any, axis: int = -1) -> _Plan:
    is_arrays = type(keys) is np.ndarray or all(type(key) is np.ndarray for key in keys)
    return _same(lexsort, keys, axis) if is_arrays else None


def _compare_alike(a: Array, b: Array) -> bool:
    """Whether NumPy's conversion to a common dtype keeps every value. gpusort compares exactly."""
    kinds = {a.dtype.kind, b.dtype.kind}
    if kinds == {"V"} or (len(kinds) > 1 and kinds - NUMBER_KINDS):
        return a.dtype == b.dtype
    common = np.promote_types(a.dtype, b.dtype)
    return holds(common, a) and holds(common, b)


def _searchsorted(a: Array, v: Array, *args: Any, **options: Any) -> _Plan:
    return _same(searchsorted, a, v, *args, **options) if _compare_alike(a, v) else None


def _digitize(x: Array, bins: Array, right: bool = False) -> _Plan:
    is_real = {x.dtype.kind, bins.dtype.kind} <= set("biuf")
    if not (is_real and bins.ndim == 1 and (bins[:-1] <= bins[1:]).all()):
        return None
    return _searchsorted(bins, x, "left" if right else "right")


def _isin(element: Array, test_elements: Array, *args: Any, **options: Any) -> _Plan:
    if options.get("kind") == "table" or not _compare_alike(element, test_elements):
        return None
    return _same(isin, element, test_elements, *args, **options)


def _with_packed_slices(axis: int, result: Any) -> Any:
    """NumPy lays each distinct slice out in one piece."""
    values, *others = result if type(result) is tuple else (result,)
    values = np.moveaxis(np.ascontiguousarray(np.moveaxis(values, axis, 0)), 0, axis)
    return (values, *others) if others else values


def _unique(ar: Array, *args: Any, **options: Any) -> _Plan:
    substitute = _same(unique, ar, *args, **options)
    if ar.ndim > 1 and (axis := args[3] if len(args) > 3 else options.get("axis")):
        substitute.operation.then(partial(_with_packed_slices, axis))
    has_lone_nans = ar.dtype.kind in "fcmM" and not options.get("equal_nan", True)
    has_open_order = has_lone_nans or not options.get("sorted", True)
    return _with_open_order(substitute, ar, None) if has_open_order else substitute


def _unique_form(ours: _Function, x: Array) -> _Plan:
    has_open_order = ours is unique_forms.unique_values or x.dtype.kind in "fcmM"
    return _with_open_order(_same(ours, x), x, None) if has_open_order else _same(ours, x)


def _in_steps(function: _Function, ar1: Array, ar2: Array, *args: Any, **options: Any) -> _Plan:
    """NumPy's versions differ over integers whose common dtype is a float."""
    are_integers = {ar1.dtype.kind, ar2.dtype.kind} <= set("iu")
    if are_integers and np.promote_types(ar1.dtype, ar2.dtype).kind == "f":
        return None
    return lambda step: function(step, ar1, ar2, *args, **options)


def _take(a: Array, indices: Array, axis: int | None = None) -> _Plan:
    return _same(take, a, indices, axis)


def _take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> _Plan:
    """Only a single row is a plain `take`. NumPy itself fetches from short rows in its cache."""
    are_rows = all(type(a) is np.ndarray and a.ndim == 1 for a in (arr, indices))
    return _take(arr, indices, axis) if are_rows and indices.dtype.kind in "iu" else None


def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> _Plan:
    """The GPU sorts the writes by their places, so that the host makes them in one sweep."""
    arrays = (arr, indices, values)
    if not all(type(a) is np.ndarray and a.ndim == 1 for a in arrays):
        return None
    are_alike = (values.shape, values.dtype, indices.dtype) == (indices.shape, arr.dtype, np.intp)
    if not (are_alike and arr.flags.carray and type(axis) is int and axis in (0, -1)):
        return None
    if np.may_share_memory(arr, indices) or np.may_share_memory(arr, values):
        return None

    def write(pairs: tuple[Array, Array]) -> None:
        places, ordered = pairs  # The sort is stable, so the last write to a place still wins.
        if not 0 <= places[0] <= places[-1] < len(arr):
            raise LeftToCpu("an index is negative or out of range")
        arr[places] = ordered

    operation = _same(sort_by_key, indices, values).operation.then(write)
    return Substitute(operation, costs.of_put(indices, arr))


def _of_first(plan: Callable[..., _Plan], name: str) -> Rule:
    return Rule(plan, (name,), ((0, name),))


def _of_either(plan: Callable[..., _Plan], *names: str) -> Rule:
    return Rule(plan, names, tuple(enumerate(names)))


RULES = {
    "sort": Rule(partial(_sort, sort), least_size=_LEAST_QUICK_SIZE),
    "argsort": Rule(partial(_sort, argsort)),
    "lexsort": Rule(_lexsort, (), ((0, "keys"),)),
    "partition": Rule(partial(_partition, partition), least_size=_LEAST_QUICK_SIZE),
    "argpartition": Rule(partial(_partition, argpartition), least_size=_LEAST_QUICK_SIZE),
    "top_k": Rule(_top_k, least_size=_LEAST_QUICK_SIZE),
    "searchsorted": Rule(_searchsorted, ("a", "v", "sorter"), ((1, "v"),)),
    "digitize": Rule(_digitize, ("x", "bins"), ((0, "x"),)),
    "isin": _of_either(_isin, "element", "test_elements"),
    "unique": _of_first(_unique, "ar"),
    **{
        name: _of_first(partial(_unique_form, getattr(unique_forms, name)), "x")
        for name in ("unique_values", "unique_counts", "unique_inverse", "unique_all")
    },
    **{
        name: _of_either(partial(_in_steps, getattr(set_functions, name)), "ar1", "ar2")
        for name in ("intersect1d", "setdiff1d", "setxor1d", "union1d")
    },
    **{
        prefix + name: Rule(
            partial(quantiles.plan, getattr(quantile, prefix + name)), ("a", "weights")
        )
        for prefix in ("", "nan")
        for name in ("median", "percentile", "quantile")
    },
    "take": Rule(_take, ("a", "indices"), ((1, "indices"),), _LEAST_QUICK_SIZE),
    "take_along_axis": Rule(_take_along_axis, (), ((1, "indices"),), _LEAST_QUICK_SIZE),
    "put_along_axis": Rule(_put_along_axis, (), ((1, "indices"),), _LEAST_PUT_SIZE),
}
