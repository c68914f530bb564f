"""Describing a job's work to the runtime, wherever its operands are."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from .. import _native
from .._arrays.device_view import DeviceView, Operand
from .._arrays.fields import Field
from .dispatch import GpuPlan, Phases, Target
from .types import Array, Dtype

Shape: TypeAlias = tuple[int, ...]
# Makes a result in C order: for a run a new array, and for a plan only a model of one.
NewArray: TypeAlias = Callable[[Shape, Dtype], Operand]


class Rows(NamedTuple):
    """An array of a task. The binding reads it, and the Task, by position."""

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
    # For one long row on the host: gs_windows' two tables, and its kept, input and result lengths.
    windows: tuple[Array, Array, int, int, int] | None = None

    def plan(self, budget: int) -> GpuPlan:
        return GpuPlan(*_native.plan_job(self, budget))

    def run(self, target: Target) -> tuple[list[Any], int, Phases]:
        """The results that were asked for, and the report. New ones on the device get memory."""
        (blocks, phases), report = _native.run_job(self, target)
        results = [rows.array for rows in self.results if rows is not None]
        for i, view in enumerate(results):
            if type(view) is DeviceView and not view.address:
                block = blocks.pop(0)
                results[i] = DeviceView(_native.block_address(block), *view[1:7], block, view[8])
        return results, report, phases


def all_axes(a: Operand) -> Shape:
    return tuple(range(len(a.shape)))


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def to_user(result: Operand) -> Any:
    if isinstance(result, DeviceView):
        return result.library.wrap(result)
    return result if result.shape else result[()]
