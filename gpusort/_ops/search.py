"""searchsorted."""

import functools
from typing import Any

import numpy as np

from .._arrays.columns.column import Column
from .._arrays.columns.objects import missing_in
from .._arrays.conversions import LONG_DOUBLE, converted, extremes, holds, tick_counts, widened
from .._arrays.device_view import DeviceView, dtype_name
from .._arrays.fields import fields_of, key_obstacle
from .._arrays.operands import operand, read_keys, unmasked
from .._core import costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import Operation, to_user
from .._core.request import Operand, Request, Rows
from .._core.types import Array, Dtype, numpy_dtype
from .column_search import ColumnSearch
from .prepared import call
from .rows import RowOperation
from .strings import on_joint_ranks
from .transfer import read_on_host

NUMBER_KINDS = frozenset("biufc")
# Before this, NumPy's search looks for the long strings of StringDType in the wrong array.
_NUMPY_SEARCHES_STRINGS = np.lib.NumpyVersion(np.__version__) >= "2.5.2"


def _common_dtype(a: Dtype, b: Dtype) -> Dtype:
    a, b = numpy_dtype(a), numpy_dtype(b)
    try:
        return a if a == b else np.promote_types(a, b)
    except (TypeError, OverflowError):
        return np.dtype(object)


def kind_of(a: Operand) -> str:
    return numpy_dtype(a.dtype).kind


def widened_on_host(a: Any) -> Any:
    """Beside a column or objects, bfloat16 is compared by NumPy's rules for float32."""
    return widened(a) if isinstance(a, np.ndarray) else a


def _check_sorter(sorter: Operand, a: Operand | Column) -> None:
    if len(sorter.shape) != 1 or sorter.dtype.kind not in "iu":
        raise TypeError(
            f"sorter must be integers in one dimension, not {dtype_name(sorter.dtype)} "
            f"of shape {sorter.shape}"
        )
    if sorter.shape != a.shape:
        raise ValueError(f"sorter has {sorter.shape[0]} indices, but a has {a.shape[0]} elements")


def _survives(a: Operand, dtype: Dtype) -> bool:
    """Whether `a` is sure to keep its values in `dtype`. Values on a GPU are not read."""
    if isinstance(a, DeviceView):
        return a.dtype.kind not in "iu" or a.dtype.itemsize < 8 or dtype.kind in "iu"
    return holds(dtype, a)


def _as_two_doubles(counts: Array) -> Array:
    """Return long doubles as complex numbers that sort alike: the nearest double, and the rest."""
    pairs = counts.astype(np.complex128)
    pairs.imag = np.nan_to_num(counts - pairs.real)
    return pairs


def _comparable(a: Operand, v: Operand) -> tuple[Operand, Operand]:
    """Return both arrays, converted if they are not numbers and their common dtype is lossy."""
    dtype, kinds = _common_dtype(a.dtype, v.dtype), {kind_of(a), kind_of(v)}
    if (
        kinds <= NUMBER_KINDS
        or 0 in a.shape + v.shape
        or (_survives(a, dtype) and _survives(v, dtype))
    ):
        return a, v
    if dtype.kind in "mM" and isinstance(a, np.ndarray) and isinstance(v, np.ndarray):
        return _as_two_doubles(tick_counts(a, dtype)), _as_two_doubles(tick_counts(v, dtype))
    raise TypeError(
        f"{a.dtype} cannot be compared with {v.dtype}, since their common dtype {dtype} would "
        "change some values; convert both to one dtype first"
    )


class Search(RowOperation):
    function = "searchsorted"

    def __init__(self, a: Operand, v: Operand, side: str, sorter: Operand | None) -> None:
        a, v = _comparable(unmasked(self.function, a), unmasked(self.function, v))
        operands = (a, v) if sorter is None else (a, v, sorter)
        self.side, self.dtype = side, _common_dtype(a.dtype, v.dtype)
        # The GPU converts numbers, and pads strings.
        kinds = kind_of(a) + kind_of(v)
        are_strings = kinds in ("SS", "UU") and a.dtype.isnative and v.dtype.isnative
        self.gpu_converts = are_strings or set(kinds) <= NUMBER_KINDS
        self.settle(operands)

    def cost(self) -> costs.Cost:
        return costs.of_search(*self.on_host)

    def gpu_obstacle(self) -> str | None:
        a, v = compared = self.operands[:2]
        are_convertible = self.gpu_converts or all(
            x.dtype == self.dtype or type(x) is not DeviceView for x in compared
        )
        # Real numbers are compared exactly, but complex ones in the common dtype.
        would_round = self.dtype.kind == "c" and not all(_survives(x, self.dtype) for x in compared)
        if would_round or not are_convertible or not fields_of(self.dtype):
            return f"the GPU cannot compare {dtype_name(a.dtype)} with {dtype_name(v.dtype)}"
        return next(filter(None, map(key_obstacle, self.operands)), None)

    @functools.cached_property
    def compared(self) -> list[Any]:
        return [
            x if self.gpu_converts or isinstance(x, DeviceView) else converted(x, self.dtype)
            for x in self.operands[:2]
        ]

    def request(self) -> Request:
        a, v = self.compared
        sorter = Rows(self.operands[2]) if len(self.operands) > 2 else None
        inputs = (Rows(v, ()), Rows(a), sorter)
        places = self.new_indices(v.shape, (), a.shape[0] + 1)
        options, fields = {"passes_ties": self.side == "right"}, fields_of(self.dtype)
        return Request("search", options, inputs, (places,), 1, fields, sorter is not None)

    def finish(self, results: list[Any], report: int) -> Any:
        if report:
            length = self.operands[0].shape[0]
            raise ValueError(f"sorter has an index that is out of range for {length} elements")
        return to_user(results[0])

    def numpy(self, a: Array, v: Array, sorter: Array | None = None) -> Any:  # type: ignore[override]
        a, v = widened(a), widened(v)
        if sorter is not None:
            sorter = sorter.astype(np.intp, copy=False)
        if a.dtype.kind in NUMBER_KINDS and v.dtype.kind in NUMBER_KINDS:
            a, v = _in_exact_dtype(a, v, self.dtype, self.side)
        elif self.dtype.kind == "T":
            dtype = self.dtype if _NUMPY_SEARCHES_STRINGS else np.dtype(object)
            a, v = a.astype(dtype, copy=False), v.astype(dtype, copy=False)
        return a.searchsorted(v, self.side, sorter)  # type: ignore[call-overload]


def _in_exact_dtype(a: Array, v: Array, common: Dtype, side: str) -> tuple[Array, Array]:
    """Return both arrays in a dtype that rounds neither. `a` is converted only if it must be."""
    if common.kind in "biu" or a.dtype == v.dtype:
        return a, v
    if a.dtype.kind in "iu" and v.dtype.kind in "iuf" and not np.isnan(v).any():
        whole = (np.ceil if side == "left" else np.floor)(v) if v.dtype.kind == "f" else v
        limits = np.iinfo(a.dtype)
        if all(limits.min <= end <= limits.max for end in extremes(whole).tolist()):
            return a, whole.astype(a.dtype)
    if holds(common, a) and holds(common, v):
        return a, v
    dtype = np.promote_types(common, LONG_DOUBLE)
    return a.astype(dtype), v.astype(dtype)


def _search_on_cpu(a: Any, v: Any, side: str, sorter: Any) -> Any:
    operation = _search(a, v, side, sorter)
    return operation.delivered(operation.run_cpu())


def _has_no_nulls(a: Any) -> bool:
    """True of sorted objects whose last is present, which spares a look at all the others."""
    is_objects = type(a) is np.ndarray and a.dtype.kind == "O" and a.ndim == 1
    return is_objects and not missing_in(a[-1:]).any()


def _search_of_read(a: Any, v: Any, side: str, sorter: Any) -> Operation:
    if not any(isinstance(x, Column) or x.dtype.kind == "O" for x in (a, v)):
        return Search(a, v, side, sorter)
    a, v = (x if isinstance(x, Column) else unmasked("searchsorted", x) for x in (a, v))
    sorter = None if sorter is None else read_on_host("searchsorted", sorter)
    search = ColumnSearch(widened_on_host(a), widened_on_host(v), side, sorter, _search_on_cpu)
    return Search(search.keys, search.queries, side, search.sorter).then(search.finish)


def _search(a: Any, v: Any, side: str, sorter: Any) -> Operation:
    if sorter is not None or not _has_no_nulls(a):
        a = read_keys(a, keeps_values=False)
    v = read_keys(v, keeps_values=False)
    if len(a.shape) != 1:
        raise ValueError(f"a must have one dimension, but has shape {a.shape}")
    if side not in ("left", "right"):
        error = ValueError if isinstance(side, str | bytes) else TypeError
        raise error(f"side must be 'left' or 'right', not {side!r}")
    if sorter is not None:
        sorter = unmasked("searchsorted", operand(sorter, keeps_values=False))
        _check_sorter(sorter, a)
    build = functools.partial(_search_of_read, side=side, sorter=sorter)
    return on_joint_ranks(build, a, v)


@explained_by(_search)
def searchsorted(
    a: Any, v: Any, side: str = "left", sorter: Any = None, *, device: DeviceLike = None
) -> Any:
    """Return where values would go in a sorted array, as `numpy.searchsorted` does.

    Parameters
    ----------
    a : array_like or device array
        One-dimensional and ascending, with any NaN last.
    v : array_like or device array
        Of any shape. It is compared with `a` by exact value, whatever their dtypes.
    side : {"left", "right"}, optional
        Whether a value goes before the elements that equal it, or after them.
    sorter : array_like or device array, optional
        The indices that sort `a`, if it is not sorted itself.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array of int64, or scalar
        In the shape of `v`.

    Examples
    --------
    >>> gpusort.searchsorted([10, 20, 20, 30], [20, 25.5], side="right")
    array([3, 3])
    """
    return call(_search, (a, v), (side, sorter), device, keeps_values=False)
