"""What every job shares: describing its work to the runtime, wherever its operands are."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._device_view import DEFAULT_STREAM, INT64, DeviceView, Dtype, Library
from .._dispatch import NO_TIME, NOTHING_TO_DO, GpuPlan, Job, Phases, Target, add_phases
from .._libraries import operand
from .._masked import is_masked
from .._numpy_sort import Array
from .._resident_job import common_device
from .._transfer_jobs import empty_in_order, layout_model, upload_bytes, upload_in_c_order
from .._transfers import to_host
from ._fields import Field, key_obstacle

Operand: TypeAlias = Array | DeviceView
Shape: TypeAlias = tuple[int, ...]
# Makes a result in C order: for a run a new array, and for a plan only a model of one.
NewArray: TypeAlias = Callable[[Shape, Dtype], Operand]


class Rows(NamedTuple):
    """An array of a task. The binding reads this and the next by position."""

    array: Operand
    # Those that make up a row. All arrays agree in the others. With None, every row gets all of it.
    axes: Shape | None
    index_bound: int = 0  # If it holds indices, they are less than this.
    is_sorted: bool = False


class Task(NamedTuple):
    """csrc/ops/jobs/types.h says what each kind takes and gives."""

    kind: str
    options: tuple[Any, ...]
    row_length: int
    inputs: tuple[Rows | None, ...]
    results: tuple[Rows | None, ...]
    fields: tuple[Field, ...] = ()
    wants_report: bool = False

    def plan(self, budget: int) -> GpuPlan:
        return GpuPlan(*_native.plan_job(self, budget))

    def run(self, target: Target) -> tuple[list[Any], int, Phases]:
        """The results that were asked for, and the report."""
        (blocks, phases), report = _native.run_job(self, target)
        results = [rows.array for rows in self.results if rows is not None]
        for i, view in enumerate(results):
            if type(view) is DeviceView and not view.address:
                block = blocks.pop(0)
                results[i] = DeviceView(_native.block_address(block), *view[1:7], block, view[8])
        return results, report, phases


def new_on_device(device: int, library: Library, shape: Shape, dtype: Dtype) -> DeviceView:
    """A result that `Task.run` will give memory."""
    return DeviceView(0, shape, None, dtype, DEFAULT_STREAM, device, True, None, library)


def _new_on_host(shape: Shape, dtype: Dtype) -> Array:
    return empty_in_order(shape, dtype, list(range(len(shape))))


def _model_on_host(shape: Shape, dtype: Dtype) -> Array:
    return layout_model(shape, dtype, list(range(len(shape))))


def unmasked_operand(function: str, a: Any, keeps_values: bool = True) -> Operand:
    """A view of `a` if it is on a GPU, and otherwise a NumPy array of no subclass."""
    if type(a) is np.ndarray:
        return a
    if is_masked(a):
        raise TypeError(f"{function} does not take masked arrays; fill or compress them first")
    a = operand(a, keeps_values)
    return a if type(a) is DeviceView else np.asarray(a)


def read_on_host(function: str, a: Any) -> Array:
    """For an argument such as `q`, which is checked here wherever it is."""
    a = unmasked_operand(function, a, keeps_values=False)
    return to_host(a) if isinstance(a, DeviceView) else a


def all_axes(a: Operand) -> Shape:
    return tuple(range(len(a.shape)))


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def to_user(result: Operand) -> Any:
    if isinstance(result, DeviceView):
        return result.library.wrap(result)
    return result if result.shape else result[()]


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
        return _model_on_host if is_for_plan else _new_on_host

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
