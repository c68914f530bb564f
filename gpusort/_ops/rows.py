"""What the jobs share that are one task: planning it, and running it whole or in pieces."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays.device_view import DeviceView, Library, Operand, new_on_device
from .._arrays.fields import key_obstacle
from .._arrays.transfers import upload_bytes, upload_in_c_order
from .._core.dispatch import NO_TIME, NOTHING_TO_DO, GpuPlan, Job, Phases, Target, add_phases
from .._core.layout import empty_in_order, layout_model
from .._core.request import NewArray, Rows, Shape, Task, all_axes, to_user
from .._core.types import INT64, Array, Dtype
from .._external.requests import plan_task_in_pieces, run_task_in_pieces
from .resident_job import common_device


class TaskJob(Job[Any]):
    """A subclass checks its arguments, calls `settle`, and defines `task` and `numpy`."""

    operands: Sequence[Operand]
    library: Library | None = None  # That of the first operand on a GPU.
    is_trivial = False  # The answer depends on no value, so NumPy gives it wherever they are.

    def settle(self, operands: Sequence[Operand], is_trivial: bool = False) -> None:
        self.operands = operands
        self.size = max(math.prod(a.shape) for a in operands)
        self.is_trivial = is_trivial or any(a.nbytes == 0 for a in operands)
        if views := [a for a in operands if type(a) is DeviceView]:
            self.home, self.library = common_device(self.function, views), views[0].library
            if obstacle := self.gpu_obstacle():
                raise TypeError(f"{obstacle}; move the input with gpusort.to_host")

    def task(self, new: NewArray) -> Task:
        raise NotImplementedError

    def numpy(self, *operands: Array) -> Any:
        raise NotImplementedError

    def finish(self, results: list[Any], report: int) -> Any:
        return to_user(results[0])

    def index_dtype(self, bound: int) -> Dtype:
        return INT64 if self.library is None else self.library.index_dtype(bound)

    def new_indices(self, new: NewArray, shape: Shape, axes: Shape, bound: int) -> Rows:
        return Rows(new(shape, self.index_dtype(bound)), axes, bound)

    def maker(self, is_for_plan: bool) -> NewArray:
        if self.library is not None:
            return functools.partial(new_on_device, self.gpu.index, self.library)
        return layout_model if is_for_plan else empty_in_order

    def plan_gpu(self, budget: int) -> GpuPlan:
        if not self.is_trivial:
            return self.task(self.maker(is_for_plan=True)).plan(budget)
        if self.library is None:
            return NOTHING_TO_DO
        sizes: list[int] = []
        _each_array(lambda a: sizes.append(upload_bytes(a)), self._trivial_answer)
        return NOTHING_TO_DO._replace(device_bytes=sum(sizes))

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        if self.is_trivial:
            return self._run_trivial(target)
        results, report, phases = self.task(self.maker(is_for_plan=False)).run(target)
        return self.finish(results, report), phases

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        return None if self.library else plan_task_in_pieces(self.task(layout_model), budget)

    def run_pieces(self, target: Target) -> tuple[Any, Phases]:
        task = self.task(empty_in_order)
        report, phases, self.peak_bytes = run_task_in_pieces(task, target)
        return self.finish([rows.array for rows in task.results if rows], report), phases

    def run_cpu(self) -> Any:
        return self.numpy(*self.operands)  # type: ignore[arg-type]

    @functools.cached_property
    def _trivial_answer(self) -> Any:
        return self.numpy(*(np.broadcast_to(np.zeros((), a.dtype), a.shape) for a in self.operands))

    def _run_trivial(self, target: Target) -> tuple[Any, Phases]:
        library, phases = self.library, NO_TIME
        if library is None:
            return self.run_cpu(), phases

        def upload(a: Array) -> Any:
            nonlocal phases
            dtype = self.index_dtype(0) if a.dtype == INT64 else a.dtype
            view, more = upload_in_c_order(np.asarray(a, dtype), target, library)
            phases = add_phases(phases, more)
            return to_user(view)

        return _each_array(upload, self._trivial_answer), phases


class AxisJob(TaskJob):
    """One array, along one axis or flattened."""

    def read_rows(self, a: Operand, axis: int | None) -> None:
        self.shape = (math.prod(a.shape),) if axis is None else a.shape
        self.axis = 0 if axis is None else normalize_axis_index(axis, len(a.shape))
        self.length = self.shape[self.axis]
        self.keys = Rows(a, all_axes(a) if axis is None else (self.axis,))

    def gpu_obstacle(self) -> str | None:
        return key_obstacle(self.keys.array)


def _each_array(change: Callable[[Array], Any], answer: Any) -> Any:
    if isinstance(answer, tuple):
        return tuple(_each_array(change, part) for part in answer)
    return change(answer)
