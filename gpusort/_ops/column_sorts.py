"""The sorts of Columns: their keys are sorted, and their values are then taken in that order."""

from typing import Any

import numpy as np

from .. import _native
from .._arrays.columns.column import Column
from .._arrays.columns.numbers import NarrowNumbers
from .._arrays.libraries import device_view
from .._arrays.outputs import check_out
from .._core.maps import is_on_disk
from .._core.operation import Operation
from .._core.types import Array
from .sort_operations import HostSort


def column_sort(
    column: Column, axis: int | None, kind: Any, order: Any, stable: Any, descending: bool, out: Any
) -> Operation:
    is_for_file = isinstance(out, np.ndarray) and out.size > 0 and is_on_disk(out)
    # A file of float8 or the like may not fit in memory, and HostSort widens it piece by piece.
    if is_for_file and isinstance(column, NarrowNumbers):
        return HostSort(column.array, axis, kind, order, stable, descending, False, out=out)
    dtype = column.dtype
    operation = HostSort(column.keys(descending), axis, kind, order, stable, descending, True)
    operation.function = "sort"
    if out is None:
        return operation.then(lambda positions: column.take(positions, axis))
    if device_view(out, keeps_values=True):
        raise TypeError("this input is put in order on the host, so out must be a NumPy array")
    check_out(out, np.empty(0, dtype), operation.shape)
    operation.host_out = out

    def write(positions: Array) -> Any:
        _native.write_whole(out, column.take(positions, axis))
        return out

    return operation.then(write)
