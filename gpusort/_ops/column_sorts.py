"""The sorts of Columns: their keys are sorted, and their values are then taken in that order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native
from .._arrays.columns.column import Column
from .._arrays.columns.numbers import NarrowNumbers
from .._arrays.device_view import Operand
from .._arrays.libraries import device_view
from .._arrays.outputs import check_out
from .._core.dispatch import Job
from .._core.maps import is_on_disk
from .._core.types import Array
from .sort_operations import ArgsortJob, SortJob


def column_sort_job(
    column: Column, axis: int | None, kind: Any, order: Any, stable: Any, descending: bool, out: Any
) -> Job[Any]:
    is_for_file = isinstance(out, np.ndarray) and out.size > 0 and is_on_disk(out)
    # A file of bfloat16 or the like may not fit in memory, and SortJob widens it piece by piece.
    if is_for_file and isinstance(column, NarrowNumbers):
        return SortJob(column.array, axis, kind, order, stable, descending, out)
    dtype = column.dtype
    job = ArgsortJob(column.keys(descending), axis, kind, order, stable, descending)
    job.function = "sort"
    if out is None:
        return job.then(lambda positions: column.take(positions, axis))
    if device_view(out, keeps_values=True):
        raise TypeError("this input is put in order on the host, so out must be a NumPy array")
    check_out(out, np.empty(0, dtype), job.shape)
    job.host_out = out

    def write(positions: Array) -> Any:
        _native.write_whole(out, column.take(positions, axis))
        return out

    return job.then(write)


class Cargo:
    """What sort_by_key moves. Objects stay behind, and their positions go in their place."""

    def __init__(self, arrays: Sequence[Operand | Column], is_resident: bool) -> None:
        self.stayers = [a if isinstance(a, Column) and a.dtype.hasobject else None for a in arrays]
        if is_resident and any(self.stayers):
            raise TypeError(
                "a column of objects cannot be sorted beside a device array; "
                "move that to the host with gpusort.to_host"
            )
        self.arrays = list(map(_to_carry, arrays, self.stayers))

    def unload(self, moved: Sequence[Any]) -> list[Any]:
        pairs = zip(moved, self.stayers, strict=True)
        return [a if column is None else column.take(a) for a, column in pairs]


def _to_carry(a: Operand | Column, stayer: Column | None) -> Operand:
    if stayer is not None:
        return np.arange(stayer.shape[0])
    return a.values() if isinstance(a, Column) else a
