"""Moving a whole array to a GPU, or back. It travels in its memory order, and keeps that order."""

from typing import Any

import numpy as np

from .. import _native
from .._core.dispatch import NO_TIME, NOTHING_TO_DO, GpuPlan, Job, Phases, Target, add_phases
from .._core.layout import empty_in_order, inverse_order, memory_order
from .._core.types import Array
from .device_view import DeviceView, Library, new_on_device, view_of_block
from .masks import is_masked


def upload_obstacle(a: Array) -> str | None:
    if is_masked(a):
        return "a masked array cannot go to the GPU, which would lose its mask"
    if a.dtype.hasobject:
        return f"the GPU cannot hold values of dtype {a.dtype}, which are references"
    return None


def upload_bytes(a: Array) -> int:
    return _native.block_footprint(a.nbytes)


def view_before_upload(a: Array, device: int, library: Library) -> DeviceView:
    """What `upload_in_c_order` will give, without the memory."""
    return new_on_device(device, library, a.shape, a.dtype.newbyteorder("="))


def upload_in_c_order(a: Array, target: Target, library: Library) -> tuple[DeviceView, Phases]:
    a = np.asarray(a, a.dtype.newbyteorder("="))
    block, phases = _native.upload(a, target)
    return view_of_block(block, a.shape, a.dtype, target.device, library), phases


def _slab(source: DeviceView, first: int, length: int) -> DeviceView:
    strides = source.explicit_strides()
    shape = (min(length, source.shape[0] - first), *source.shape[1:])
    return source._replace(
        address=source.address + first * strides[0], shape=shape, strides=strides
    )


def _plan_slabs(source: DeviceView, budget: int) -> tuple[int, GpuPlan]:
    """Packing takes device memory, so under a tight budget the slowest axis is cut into slabs."""
    length = source.shape[0]
    while True:
        algorithm, device_bytes, _ = _native.plan_download(_slab(source, 0, length))
        if device_bytes <= budget or length == 1:
            return length, GpuPlan(algorithm, device_bytes, -(-source.shape[0] // length))
        length = -(-length // 2)


def _in_memory_order(view: DeviceView) -> tuple[DeviceView, list[int]]:
    """With at least one axis, and the axes of length 1 last, where they hinder no cut."""
    axes = sorted(memory_order(view.explicit_strides()), key=lambda axis: view.shape[axis] == 1)
    return view.transposed(axes) if axes else view._replace(shape=(1,), strides=None), axes


def download(view: DeviceView, target: Target) -> tuple[Array, Phases]:
    if view.nbytes == 0:
        return np.empty(view.shape, view.dtype), NO_TIME
    source, axes = _in_memory_order(view)
    result = empty_in_order(view.shape, view.dtype, axes)
    destination = np.atleast_1d(result.transpose(axes))
    length, _ = _plan_slabs(source, target.budget)
    phases = NO_TIME
    for first in range(0, len(destination), length):
        slab = _slab(source, first, length)
        phases = add_phases(
            phases, _native.download(slab, destination[first : first + length], target)
        )
    return result, phases


class UploadJob(Job[Any]):
    function = "to_device"
    is_worth_gpu = True
    reason_for_gpu = "there is a GPU with room for it"

    def __init__(self, a: Array, library: Library) -> None:
        self.array, self.library, self.size = a, library, a.size

    def gpu_obstacle(self) -> str | None:
        return upload_obstacle(self.array)

    def plan_gpu(self, budget: int) -> GpuPlan:
        return GpuPlan("upload", upload_bytes(self.array), 1)

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        a = np.asarray(self.array)
        if a.flags.c_contiguous or 0 in a.strides:
            view, phases = upload_in_c_order(a, target, self.library)
            return self.library.wrap(view), phases
        axes = memory_order(a.strides)
        view, phases = upload_in_c_order(a.transpose(axes), target, self.library)
        return self.library.wrap(view.transposed(inverse_order(axes))), phases

    def run_cpu(self) -> Array:
        return self.array


class DownloadJob(Job[Array]):
    function = "to_host"

    def __init__(self, view: DeviceView) -> None:
        self.view, self.home = view, view.device

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.view.nbytes == 0:
            return NOTHING_TO_DO
        return _plan_slabs(_in_memory_order(self.view)[0], budget)[1]

    def run_gpu(self, target: Target) -> tuple[Array, Phases]:
        return download(self.view, target)
