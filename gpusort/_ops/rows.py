"""What the operations on rows share: answers that need no values, and rows that go in pieces."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._arrays.fields import key_obstacle
from .._arrays.transfers import upload_request
from .._core.costs import TINY_SIZE
from .._core.operation import Operation, to_user
from .._core.request import NOTHING_TO_DO, GpuPlan, Operand, Request, Rows, Target, all_axes
from .._core.types import INT64, Array, Dtype, Shape


class RowOperation(Operation):
    """A subclass checks its arguments, calls `settle`, and defines `request` and `numpy`."""

    operands: Sequence[Operand]
    least_gpu_size = TINY_SIZE

    def settle(self, operands: Sequence[Operand], is_trivial: bool = False) -> None:
        self.operands = operands
        self.size = max(math.prod(a.shape) for a in operands)
        self.is_trivial = is_trivial or any(a.nbytes == 0 for a in operands)
        self.is_repeatable = not self.is_trivial
        self.find_home(operands)

    @property
    def on_host(self) -> Sequence[Array]:
        """The operands, for code that runs only if none is on a GPU."""
        return cast("Sequence[Array]", self.operands)

    def numpy(self, *operands: Array) -> Any:
        raise NotImplementedError

    def index_dtype(self, bound: int) -> Dtype:
        return INT64 if self.library is None else self.library.index_dtype(bound)

    def new_indices(self, shape: Shape, axes: Shape, bound: int) -> Rows:
        return Rows(self.new(shape, self.index_dtype(bound)), axes, bound)

    def plan_gpu(self, budget: int) -> GpuPlan:
        if not self.is_trivial:
            return super().plan_gpu(budget)
        sizes: list[int] = []
        if self.library is not None:
            _each_array(lambda a: sizes.append(a.nbytes), self._trivial_answer)
        return NOTHING_TO_DO._replace(device_bytes=sum(map(_native.block_footprint, sizes)))

    def run_gpu(self, target: Target) -> Any:
        if not self.is_trivial:
            return super().run_gpu(target)
        if self.library is None:
            return self.run_cpu()
        return _each_array(functools.partial(self._upload, target), self._trivial_answer)

    def request_for_pieces(self) -> Request:
        return self.request()

    # The code for pieces is slow to import, and most programs never need it.

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        from .._external.requests import plan_in_pieces

        return None if self.library else plan_in_pieces(self.request_for_pieces(), budget)

    def run_pieces(self, target: Target) -> Any:
        from .._external.requests import run_in_pieces

        return self.finish(*run_in_pieces(self.request_for_pieces(), target))

    def run_cpu(self) -> Any:
        return self.numpy(*self.on_host)

    @functools.cached_property
    def _trivial_answer(self) -> Any:
        return self.numpy(*(np.broadcast_to(np.zeros((), a.dtype), a.shape) for a in self.operands))

    def _upload(self, target: Target, a: Array) -> Any:
        values = np.asarray(a, self.index_dtype(0) if a.dtype == INT64 else a.dtype, "C")
        return to_user(target.run(upload_request(values, self.library)).results[0])


class AxisOperation(RowOperation):
    """An operation on one array, along one axis or flattened."""

    def read_rows(self, a: Operand, axis: int | None) -> None:
        self.array = a
        self.shape = (math.prod(a.shape),) if axis is None else a.shape
        self.axis = 0 if axis is None else normalize_axis_index(axis, len(a.shape))
        self.length = self.shape[self.axis]
        self.keys = Rows(a, all_axes(a) if axis is None else (self.axis,))

    def gpu_obstacle(self) -> str | None:
        return key_obstacle(self.array)


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _each_array(change: Callable[[Array], Any], answer: Any) -> Any:
    if isinstance(answer, tuple):
        return tuple(_each_array(change, part) for part in answer)
    return change(answer)
