"""A copy of a device array in C order."""

from .._arrays.device_view import DeviceView, new_on_device
from .._core.dispatch import GpuPlan, Job, Phases, Target
from .._core.request import Rows, Task, all_axes


class PackingJob(Job[DeviceView]):
    function = "copy"

    def __init__(self, view: DeviceView) -> None:
        self.home, axes = view.device, all_axes(view)
        copy = new_on_device(view.device, view.library, view.shape, view.dtype)
        length = view.nbytes // view.dtype.itemsize
        self.task = Task("copy", (), length, (Rows(view, axes),), (Rows(copy, axes),))

    def plan_gpu(self, budget: int) -> GpuPlan:
        return self.task.plan(budget)

    def run_gpu(self, target: Target) -> tuple[DeviceView, Phases]:
        (copy,), _, phases = self.task.run(target)
        return copy, phases
