"""take."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._arrays.device_view import DeviceView
from .._arrays.operands import operand
from .._arrays.transfers import upload_obstacle, uploadable
from .._core import costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import to_user
from .._core.request import GpuPlan, New, Operand, Request, Rows, Target, all_axes
from .._core.types import Array
from .indices import check_range, read_indices
from .prepared import call
from .rows import RowOperation

# Rows from all over a source cannot be found in one piece of it. Sorting the indices would bring
# them together, but at the price of more passes than the host's threads take to fetch the rows.
ON_THE_HOST = GpuPlan("gather on the host, as the source does not fit", 0, 1)


def _with_axis_first(a: Operand, axis: int) -> Operand:
    order = sorted(all_axes(a), key=lambda other: other != axis)
    if not isinstance(a, DeviceView):
        return a.transpose(order)
    shape, strides = (tuple(values[i] for i in order) for values in (a.shape, a.strides))
    return a.replace(shape=shape, strides=strides)


class Take(RowOperation):
    function = "take"

    def __init__(self, a: Any, indices: Any, axis: int | None) -> None:
        a, indices = operand(a), read_indices(self.function, indices, "biu")
        if axis is not None:  # NumPy takes from a scalar as from one element.
            axis = normalize_axis_index(axis, len(a.shape) or 1)
        self.axis = axis if a.shape else None
        shape, self.first = (
            ((math.prod(a.shape),), 0) if self.axis is None else (a.shape, self.axis)
        )
        self.length, self.subject = shape[self.first], f"axis {self.first}"
        self.shape = (*shape[: self.first], *indices.shape, *shape[self.first + 1 :])
        self.settle([a, indices])
        self.size = math.prod(self.shape)

    def cost(self) -> costs.Cost:
        a, indices = self.on_host
        return costs.of_take(indices, self.length, [a.nbytes])

    def gpu_obstacle(self) -> str | None:
        a, indices = self.operands
        if isinstance(indices, DeviceView) and not indices.dtype.isnative:
            return "the GPU cannot read indices that are not in the machine's byte order"
        return upload_obstacle(a) if isinstance(a, np.ndarray) else None

    def _new(self) -> New:
        a = self.operands[0]
        if isinstance(a, DeviceView):
            return self.new(self.shape, a.dtype)
        if self.library is not None:
            return self.new(self.shape, a.dtype.newbyteorder("="))
        return New(self.shape, a.dtype, like=None if type(a) is np.ndarray else a)

    def request(self) -> Request:
        a, indices = self.operands
        a = a if self.library is None else uploadable(a)
        source = a if self.axis is None else _with_axis_first(a, self.axis)
        new, picked = self._new(), range(self.first, self.first + len(indices.shape))
        result = Rows(new, tuple(axis for axis in all_axes(new) if axis not in picked))
        return Request("take", {}, (Rows(indices, ()), Rows(source)), (result,), 1, (), True)

    def finish(self, results: list[Any], report: int) -> Any:
        if not report:
            return to_user(results[0])
        if isinstance(indices := self.operands[1], np.ndarray):
            check_range(indices, self.length, self.subject)
        raise IndexError(f"an index is out of bounds for {self.subject} with size {self.length}")

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        return None if self.library else ON_THE_HOST

    def run_pieces(self, target: Target) -> Any:
        from .._external.requests import gather

        a, indices = self.on_host
        if self.first > 0 or (self.axis is None and a.ndim != 1):
            return self.run_cpu()
        check_range(indices, self.length, self.subject)
        result = _native.empty(self._new())
        rows = np.asarray(result).reshape(indices.size, *a.shape[1:])
        gather(np.asarray(a), indices.astype(np.intp, copy=False).reshape(-1), rows)
        return to_user(result)

    def numpy(self, a: Array, indices: Array) -> Any:  # type: ignore[override]
        if indices.dtype.kind == "u":  # NumPy would wrap the greatest round, to the end of `a`.
            check_range(indices, self.length, self.subject)
        return a.take(indices.astype(np.intp, copy=False), self.axis)


@explained_by(Take)
def take(a: Any, indices: Any, axis: int | None = None, *, device: DeviceLike = None) -> Any:
    """Return the elements at some indices along an axis, as `numpy.take` does.

    Parameters
    ----------
    a : array_like or device array
    indices : array_like or device array of int
        Of any shape. Negative ones count from the end.
    axis : int or None, optional
        The default flattens the array.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array or scalar
        In the shape of `a`, with that of `indices` in the place of `axis`.

    Raises
    ------
    IndexError
        If an index is out of range.

    Examples
    --------
    >>> gpusort.take([10, 20, 30], [2, 0, -1])
    array([30, 10, 30])
    """
    return call(Take, (a, indices), (axis,), device)
