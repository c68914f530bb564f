"""Runs a request of host arrays in pieces, one row after another."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from .._arrays.conversions import widened
from .._arrays.quantile_rows import read_weighted
from .._core import bars
from .._core.request import GpuPlan, New, Request, Rows, Target
from .._core.threads import for_each_stretch
from .._core.types import FLOAT64, Array
from .merge import position_dtype, sort_table, table_of
from .ranks import rank_row
from .search import search
from .sorters import GpuSorter, Outputs, Table, plan_pieces
from .storage import Storage

# Values this wide are fetched from their places about as fast as they would be read in order, so
# they need not pass through the GPU. However wide they are, they then take none of its memory.
WIDE_VALUE_BYTES = 512
# What a thread gathers at a time, which stays in its cache.
_GATHER_BYTES = 1 << 20

# One row of each input, or of each result, with None for a result that is not wanted.
_Row: TypeAlias = list[Any]


def gather(source: Array, order: Array, result: Array) -> None:
    """``result[...] = source[order]``, on all the worker threads."""

    def move(at: slice) -> None:
        result[at] = source[order[at]]

    for_each_stretch(move, len(order), max(_GATHER_BYTES // source[:1].nbytes, 1))


def _is_carried(request: Request, number: int, row_bytes: int) -> bool:
    """Whether an input passes through the GPU."""
    is_key = any(field.input == number for field in request.fields)
    return is_key or 0 < row_bytes < WIDE_VALUE_BYTES * request.row_length


def _order(sorter: GpuSorter, request: Request, inputs: _Row, results: _Row) -> int:
    positions, *moved = results
    carried = [i for i, a in enumerate(inputs) if _is_carried(request, i, a.nbytes)]
    wide = [i for i, a in enumerate(inputs) if a.nbytes and i not in carried]
    if wide and positions is None:
        positions = sorter.storage.empty((request.row_length,), position_dtype(request.row_length))
    outputs = Outputs(positions, tuple(moved[i] for i in carried))
    if positions is not None or any(a is not None for a in outputs.columns):
        table = Table(tuple(inputs[i] for i in carried), request.fields, request.row_length)
        with bars.part(0, 1, 1 + len(wide)):
            sort_table(sorter, table, outputs)
    for done, i in enumerate(wide, start=1):
        with bars.part(done, done + 1, 1 + len(wide)):
            gather(inputs[i], positions, moved[i])
    return 0


def _quantile(sorter: GpuSorter, request: Request, inputs: _Row, results: _Row) -> int:
    (keys, *weights), (result,) = inputs, results
    empty, shape = sorter.storage.empty, (request.row_length,)
    ordered = empty(shape, keys.dtype.newbyteorder("="))
    moved = [empty(shape, a.dtype.newbyteorder("=")) for a in weights]
    sort_table(sorter, table_of(keys, *weights), Outputs(None, (ordered, *moved)))
    packed = np.empty(result.shape, result.dtype.newbyteorder("="))
    if weights:
        sums = moved[0] if moved[0].dtype == FLOAT64 else empty(shape, FLOAT64)
        sums[...] = widened(moved[0])
        report = read_weighted(request.options, ordered[np.newaxis], sums[np.newaxis], packed)
    else:
        report = _native.read_quantiles(request.options, ordered[np.newaxis], packed)
    result[...] = packed
    return report


def _rank(sorter: GpuSorter, request: Request, inputs: _Row, results: _Row) -> int:
    (keys,), (result,) = inputs, results
    options = request.options
    return rank_row(sorter, keys, result, options["method"], options["omits_missing"])


# Each gives a row's report.
_ROW_OPERATIONS: dict[str, Callable[[GpuSorter, Request, _Row, _Row], int]] = {
    "order": _order,
    "quantile": _quantile,
    "rank": _rank,
}


def _rows_last(rows: Rows | None) -> Any:
    if rows is None:
        return None
    axes = rows.axes or ()
    return np.moveaxis(np.asarray(rows.array), axes, range(-len(axes), 0))


def _batch_shape(request: Request) -> tuple[int, ...]:
    first: Any = request.inputs[0]
    return tuple(n for axis, n in enumerate(first.array.shape) if axis not in first.axes)


def plan_in_pieces(request: Request, budget: int) -> GpuPlan | None:
    """Return None if this operation cannot go in pieces."""
    arrays = [rows.array for rows in request.inputs if rows]
    if request.operation == "search":
        return plan_pieces("search", sum(a.dtype.itemsize for a in arrays), budget)
    if request.operation not in _ROW_OPERATIONS:
        return None
    row_sizes = [a.nbytes // math.prod(_batch_shape(request)) for a in arrays]
    carried = sum(size for i, size in enumerate(row_sizes) if _is_carried(request, i, size))
    return plan_pieces("merge", carried // request.row_length, budget)


def _made(rows: Rows | None) -> Rows | None:
    if rows is None or not isinstance(rows.array, New):
        return rows
    return rows._replace(array=_native.empty(rows.array))


def run_in_pieces(request: Request, target: Target) -> tuple[list[Any], int]:
    """Return the results that were asked for, and the report. None may overlap an input."""
    request = request._replace(results=tuple(map(_made, request.results)))
    results: list[Any] = [rows.array for rows in request.results if rows]
    return results, _run(GpuSorter(target, Storage(*map(np.asarray, results))), request)


def _run(sorter: GpuSorter, request: Request) -> int:
    if request.operation == "search":
        return search(sorter, request)
    inputs, results = (
        list(map(_rows_last, arrays)) for arrays in (request.inputs, request.results)
    )
    shape, report = _batch_shape(request), 0
    for number, index in enumerate(np.ndindex(shape)):
        with bars.part(number, number + 1, math.prod(shape)):
            report |= _ROW_OPERATIONS[request.operation](
                sorter, request, _at(inputs, index), _at(results, index)
            )
    return report if request.wants_report else 0


def _at(arrays: list[Any], index: tuple[int, ...]) -> _Row:
    return [None if a is None else a[(*index, ...)] for a in arrays]
