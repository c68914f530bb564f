"""The jobs behind sort, argsort and sort_by_key when an operand is on a GPU.

A short array takes microseconds to sort there, so the usual case does as little here as it can.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._arrays.device_view import DeviceView, new_on_device, view_of_block
from .._arrays.fields import key_obstacle
from .._arrays.numpy_sort import check_direction
from .._arrays.outputs import check_device_out, check_out
from .._arrays.transfers import download
from .._core.dispatch import GpuPlan, Phases, Target, add_phases
from .._core.request import Task
from .._core.types import Array
from . import sort_arguments as arguments
from .records import record_sort
from .resident_job import ResidentJob
from .sort_arguments import FLATTENED


def _check_keys(keys: DeviceView) -> None:
    if obstacle := key_obstacle(keys):
        raise TypeError(f"{obstacle}; convert them to another dtype")


class ResidentSortJob(ResidentJob[Any]):
    """sort or argsort of a device array, into a new one."""

    shape: tuple[int, ...]

    def __init__(
        self,
        keys: DeviceView,
        axis: int | None,
        kind: Any,
        order: Any,
        stable: bool | None,
        descending: bool | None,
        wants_indices: bool,
    ) -> None:
        if wants_indices and not keys.shape:  # Unlike numpy.sort, numpy.argsort takes a scalar.
            keys = keys._replace(shape=(1,), strides=None)
        if axis is None:
            axis, self.shape = FLATTENED, (math.prod(keys.shape),)
        else:
            axis, self.shape = normalize_axis_index(axis, len(keys.shape)), keys.shape
        stable = arguments.is_stable(kind, stable)
        if order is not None:
            arguments.check_order(keys.dtype, order)
        _check_keys(keys)
        self.has_records = keys.dtype.kind in "SUV"
        if self.has_records:
            check_direction(keys.dtype, bool(descending))
            self.record_options = (axis, order, bool(descending), wants_indices)
        self.function = "argsort" if wants_indices else "sort"
        self.dtype = keys.library.index_dtype(self.shape[axis]) if wants_indices else keys.dtype
        self.keys, self.home = keys, keys.device
        index_bytes = self.dtype.itemsize if wants_indices else 0
        self.options = (axis, bool(descending), stable, index_bytes)

    def plan_gpu(self, budget: int) -> GpuPlan:
        return self._plan(self.keys, None, budget)

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        result, phases = self.sort(target)
        return result.library.wrap(result), phases

    def sort(self, target: Target) -> tuple[DeviceView, Phases]:
        keys = self.keys
        block, phases = self._run(keys, None, target)
        return view_of_block(block, self.shape, self.dtype, keys.device, keys.library), phases

    def _record_sort(self, keys: DeviceView, out: DeviceView | None) -> Task:
        result = out or new_on_device(keys.device, keys.library, self.shape, self.dtype)
        return record_sort(keys, result, *self.record_options)

    def _plan(self, keys: DeviceView, out: DeviceView | None, budget: int) -> GpuPlan:
        if self.has_records:
            return self._record_sort(keys, out).plan(budget)
        request = (keys, *self.options, out, bool(self.uploads))
        return GpuPlan(*_native.plan_resident_sort(request, budget))

    def _run(
        self, keys: DeviceView, out: DeviceView | None, target: Target
    ) -> tuple[object, Phases]:
        """Gives the block of a new result."""
        if self.has_records:
            (result,), _, phases = self._record_sort(keys, out).run(target)
            return result.owner, phases
        return _native.run_resident_sort((keys, *self.options, out, bool(self.uploads)), target)


class SortToHostJob(ResidentSortJob):
    """sort of a device array into a NumPy array."""

    def __init__(self, keys: DeviceView, out: Array, *options: Any) -> None:
        super().__init__(keys, *options, wants_indices=False)  # type: ignore[misc]
        check_out(out, np.empty(0, keys.dtype), self.shape)
        self.out = self.host_out = out

    def run_gpu(self, target: Target) -> tuple[Array, Phases]:
        result, sort_phases = self.sort(target)
        self.out[...], download_phases = download(result, target)
        return self.out, add_phases(sort_phases, download_phases)


class SortToDeviceJob(ResidentSortJob):
    """sort of any array into a device array, which the caller knows as `given`."""

    def __init__(
        self, keys: DeviceView | Array, out: DeviceView, given: object, *options: Any
    ) -> None:
        self.function = "sort"
        self.views = self.settle([keys, out])
        super().__init__(self.views[0], *options, wants_indices=False)  # type: ignore[misc]
        check_device_out(out, self.dtype, self.shape)
        self.given = given

    def plan_gpu(self, budget: int) -> GpuPlan:
        keys, out = self.views
        algorithm, device_bytes, batch_count = self._plan(keys, out, self.left_of(budget))
        return GpuPlan(algorithm, device_bytes + self.upload_bytes, batch_count)

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        (keys, out), upload_phases = self.upload(self.views, target)
        target = target._replace(budget=self.left_of(target.budget))
        _, phases = self._run(keys, out, target)
        out.library.note_write(self.given)
        return self.given, add_phases(upload_phases, phases)


class ResidentSortByKeyJob(ResidentJob[tuple[Any, ...]]):
    function = "sort_by_key"

    def __init__(
        self, operands: tuple[DeviceView | Array, ...], descending: bool, return_keys: bool
    ) -> None:
        self.views = self.settle(operands)
        _check_keys(self.views[0])
        self.descending = bool(descending)
        self.first_moved = 0 if return_keys else 1

    def plan_gpu(self, budget: int) -> GpuPlan:
        request = self._request(self.views)
        algorithm, device_bytes, batch_count = _native.plan_resident_sort_by_key(
            request, self.left_of(budget)
        )
        return GpuPlan(algorithm, device_bytes + self.upload_bytes, batch_count)

    def run_gpu(self, target: Target) -> tuple[tuple[Any, ...], Phases]:
        views, upload_phases = self.upload(self.views, target)
        target = target._replace(budget=self.left_of(target.budget))
        blocks, phases = _native.run_resident_sort_by_key(self._request(views), target)
        results = tuple(
            a.library.wrap(view_of_block(block, a.shape, a.dtype, a.device, a.library))
            for a, block in zip(views[self.first_moved :], blocks, strict=True)
        )
        return results, add_phases(upload_phases, phases)

    def _request(self, views: list[DeviceView]) -> tuple[DeviceView, tuple[DeviceView, ...], bool]:
        return views[0], tuple(views[self.first_moved :]), self.descending
