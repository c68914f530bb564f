"""searchsorted."""

import functools
import math
from typing import Any

import numpy as np

from .._crossover import is_search_worth_gpu
from .._device_choice import DeviceLike
from .._device_view import DeviceView, dtype_name
from .._dispatch import explained_by, run
from .._types import Array, Dtype
from ._fields import fields_of, key_obstacle
from ._task import NewArray, Operand, Rows, Task, to_user, unmasked_operand
from ._task_job import TaskJob

_NUMBER_KINDS = frozenset("biufc")


def _common_dtype(a: Dtype, b: Dtype) -> Dtype:
    try:
        return a if a == b else np.promote_types(a, b)
    except (TypeError, OverflowError):
        return np.dtype(object)


def _check_sorter(sorter: Operand, a: Operand) -> None:
    if len(sorter.shape) != 1 or sorter.dtype.kind not in "iu":
        raise TypeError(
            f"sorter must be integers in one dimension, not {dtype_name(sorter.dtype)} "
            f"of shape {sorter.shape}"
        )
    if sorter.shape != a.shape:
        raise ValueError(f"sorter has {sorter.shape[0]} indices, but a has {a.shape[0]} elements")


class SearchJob(TaskJob):
    function = "searchsorted"

    def __init__(self, a: Any, v: Any, side: str, sorter: Any) -> None:
        given = (a, v) if sorter is None else (a, v, sorter)
        operands = [unmasked_operand(self.function, x, keeps_values=False) for x in given]
        a, v, *sorters = operands
        if len(a.shape) != 1:
            raise ValueError(f"a must have one dimension, but has shape {a.shape}")
        if side not in ("left", "right"):
            error = ValueError if isinstance(side, str | bytes) else TypeError
            raise error(f"side must be 'left' or 'right', not {side!r}")
        for sorter in sorters:
            _check_sorter(sorter, a)
        self.side, self.dtype = side, _common_dtype(a.dtype, v.dtype)
        # The GPU converts numbers, and pads strings.
        kinds = a.dtype.kind + v.dtype.kind
        are_strings = kinds in ("SS", "UU") and a.dtype.isnative and v.dtype.isnative
        self.gpu_converts = are_strings or set(kinds) <= _NUMBER_KINDS
        self.settle(operands)
        self.is_worth_gpu = is_search_worth_gpu(a.shape[0], math.prod(v.shape))

    def gpu_obstacle(self) -> str | None:
        a, v = compared = self.operands[:2]
        are_convertible = self.gpu_converts or all(
            x.dtype == self.dtype or type(x) is not DeviceView for x in compared
        )
        if not are_convertible or not fields_of(self.dtype):
            return f"the GPU cannot compare {dtype_name(a.dtype)} with {dtype_name(v.dtype)}"
        return next(filter(None, map(key_obstacle, self.operands)), None)

    @functools.cached_property
    def compared(self) -> list[Any]:
        return [
            x if self.gpu_converts or x.dtype == self.dtype else np.asarray(x).astype(self.dtype)
            for x in self.operands[:2]
        ]

    def task(self, new: NewArray) -> Task:
        a, v = self.compared
        sorter = Rows(self.operands[2], None) if len(self.operands) > 2 else None
        inputs = (Rows(v, ()), Rows(a, None), sorter)
        places = self.new_indices(new, v.shape, (), a.shape[0] + 1)
        options, fields = (self.side == "right",), fields_of(self.dtype)
        return Task("search", options, 1, inputs, (places,), fields, sorter is not None)

    def finish(self, results: list[Any], report: int) -> Any:
        if report:
            length = self.operands[0].shape[0]
            raise ValueError(f"sorter has an index that is out of range for {length} elements")
        return to_user(results[0])

    def numpy(self, a: Array, v: Array, sorter: Array | None = None) -> Any:  # type: ignore[override]
        if sorter is not None:
            sorter = sorter.astype(np.intp, copy=False)
        return a.searchsorted(v, self.side, sorter)  # type: ignore[call-overload]


@explained_by(SearchJob)
def searchsorted(
    a: Any, v: Any, side: str = "left", sorter: Any = None, *, device: DeviceLike = None
) -> Any:
    """Return where values would go in a sorted array, as `numpy.searchsorted` does.

    Parameters
    ----------
    a : array_like or device array
        One-dimensional and ascending, with any NaN last.
    v : array_like or device array
        Of any shape. It is compared with `a` in the dtype that NumPy promotes both to.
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
    return run(SearchJob(a, v, side, sorter), device)
