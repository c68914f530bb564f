"""The jobs behind sort, argsort and sort_by_key when every operand is on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from .._arrays import masks, numpy_sort
from .._arrays.columns.column import Column
from .._arrays.columns.reading import read_array
from .._arrays.conversions import wide_dtype
from .._arrays.fields import fields_of, is_record, key_obstacle
from .._arrays.outputs import check_out
from .._arrays.transfers import upload_obstacle
from .._core.crossover import is_sort_worth_gpu
from .._core.dispatch import NO_TIME, NOTHING_TO_DO, GpuPlan, Job, Phases, Target
from .._core.layout import layout_model, memory_order
from .._core.maps import is_on_disk, may_share_storage
from .._core.request import Task
from .._core.types import Array
from .._external.numpy_rows import sort_rows
from .._external.requests import plan_task_in_pieces, run_task_in_pieces
from .._external.sorters import NumpyEngine
from .._external.storage import Storage
from . import sort_arguments as arguments
from .records import keyed_sort, record_sort
from .sort_arguments import FLATTENED

_INDEX_DTYPE = np.dtype(np.intp)
_PLAIN_TYPES = (np.ndarray, np.memmap)


def _keys_of_masked(masked: Array, descending: bool) -> Array:
    keys = read_array(masks.keys_of(masked))
    return keys.keys(descending) if isinstance(keys, Column) else keys


class _AxisJob(Job[Array]):
    """Sorts along an axis. For a masked array it finds the order of the data, and finishes here."""

    def __init__(
        self,
        a: Array,
        axis: int | None,
        kind: Any,
        order: Any,
        stable: bool | None,
        descending: bool | None,
        wants_indices: bool,
    ) -> None:
        if axis is None and type(a) in _PLAIN_TYPES and a.ndim > 1 and not a.flags.c_contiguous:
            # Flattening it here would take a copy, and the GPU needs none.
            self.keys, self.axis = a, FLATTENED
        else:
            self.keys, self.axis = arguments.along_axis(a, axis)
        self.shape = (a.size,) if self.axis == FLATTENED else self.keys.shape
        self.stable = arguments.is_stable(kind, stable)
        self.descending = bool(descending)
        if order is not None:
            arguments.check_order(a.dtype, order)
        numpy_sort.check_direction(a.dtype, self.descending)
        self.order = order
        self.has_records = is_record(a.dtype)
        self.out: Array | None = None
        self.masked: Array | None = None
        if masks.is_masked(a):
            self.masked, self.keys = self.keys, _keys_of_masked(self.keys, self.descending)
            wants_indices = True
        self.wants_indices = wants_indices
        self.size = a.size
        self.is_worth_gpu = is_sort_worth_gpu(
            a, self.shape[self.axis], self.stable or wants_indices
        )

    def gpu_obstacle(self) -> str | None:
        return key_obstacle(self.keys)

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.size == 0:
            return NOTHING_TO_DO
        if self.has_records:
            return self._order_task(self._destination(False, self._result_model)).plan(budget)
        return GpuPlan(*_native.plan_sort(self._request(self._writes_in_place(budget)), budget))

    def run_gpu(self, target: Target) -> tuple[Array, Phases]:
        if self.size == 0:
            return self.run_cpu(), NO_TIME
        in_place = self._writes_in_place(target.budget)
        result = self._destination(in_place, self._new_result)
        if self.has_records:
            phases = self._order_task(result).run(target)[2]
            return self._finish(result), phases
        destination = result.reshape(self.keys.shape) if self.axis == FLATTENED else result
        phases = _native.run_sort(self._request(in_place), destination, target)
        return self._finish(result), phases

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        return plan_task_in_pieces(self._order_task(self._result_model()), budget)

    def run_pieces(self, target: Target) -> tuple[Array, Phases]:
        result = self._destination(False, self._new_result)
        _, phases, self.peak_bytes = run_task_in_pieces(self._order_task(result), target)
        return self._finish(result), phases

    def run_cpu(self) -> Array:
        if self.out is not None and self.masked is None and is_on_disk(self.out):
            options = (self.order, self.stable, self.descending)
            engine = NumpyEngine(Storage(self.out), self.keys.itemsize, *options)
            if self.size > engine.max_window_length or wide_dtype(self.keys.dtype) is not None:
                result = self._destination(False, self._new_result)
                sort_rows(engine, self.keys, self.axis, result, self.wants_indices)
                return self._finish(result)
        keys = self.keys.ravel() if self.axis == FLATTENED else self.keys
        if self.wants_indices:
            result = numpy_sort.argsort(keys, self.axis, self.order, self.descending)
        else:
            result = numpy_sort.sort(keys, self.axis, self.order, self.stable, self.descending)
        return self._finish(result)

    def overwrites_input(self) -> bool:
        return self.out is not None and may_share_storage(self.keys, self.out)

    def _destination(self, in_place: bool, otherwise: Callable[[], Array]) -> Array:
        """`out`, if it can be written as it is."""
        out = self.out
        if out is None or self.masked is not None or (self.overwrites_input() and not in_place):
            return otherwise()
        needs_swapping = (
            self.has_records and not self.wants_indices and out.dtype != self.keys.dtype
        )
        return otherwise() if needs_swapping else out

    def _result_model(self) -> Array:
        if self.wants_indices:
            return layout_model(self.shape, _INDEX_DTYPE)
        axes = None if self.axis == FLATTENED else memory_order(self.keys.strides)
        return layout_model(self.shape, self.keys.dtype, axes)

    def _order_task(self, result: Array) -> Task:
        options = (self.axis, self.order, self.descending, self.wants_indices)
        return record_sort(self.keys, result, *options)

    def _new_result(self) -> Array:
        if self.out is not None and self.masked is None:  # It will only be copied there.
            model = self._result_model()
            return Storage(self.out).empty_like(model, model.dtype)
        model = self.keys
        if self.axis == FLATTENED:
            model = np.broadcast_to(0, self.shape).view(type(model))
        if not self.wants_indices:
            return _native.empty_like(model, self.keys.dtype, "K")
        if type(model).argsort is not np.ndarray.argsort:  # It has its own idea of an index array.
            model = np.asarray(model)
        return _native.empty_like(model, _INDEX_DTYPE, "C")

    def _request(self, in_place: bool) -> tuple[Array, int, bool, bool, bool, bool]:
        return self.keys, self.axis, self.descending, self.stable, self.wants_indices, in_place

    def _writes_in_place(self, budget: int) -> bool:
        """Only if every key is on the device first. Batches go through a temporary array."""
        if self.wants_indices or self.has_records or not self.overwrites_input():
            return False
        return GpuPlan(*_native.plan_sort(self._request(True), budget)).batch_count == 1

    def _finish(self, result: Array) -> Array:
        if self.out is None or self.out is result:
            return result
        _native.write_whole(self.out, result)
        return self.out


class SortJob(_AxisJob):
    function = "sort"

    def __init__(
        self,
        a: Array,
        axis: int | None,
        kind: Any,
        order: Any,
        stable: bool | None,
        descending: bool | None,
        out: Array | None,
    ) -> None:
        _AxisJob.__init__(self, a, axis, kind, order, stable, descending, False)
        if out is not None:
            check_out(out, a, self.shape)
            self.out = self.host_out = out

    def _finish(self, result: Array) -> Array:
        if self.masked is None:
            return super()._finish(result)
        indices = masks.order_of(self.masked, result, self.axis)
        result = np.take_along_axis(self.masked, indices, self.axis)
        if self.out is None:
            return result
        masks.overwrite(self.out, result)
        return self.out


class ArgsortJob(_AxisJob):
    function = "argsort"

    def __init__(
        self,
        a: Array,
        axis: int | None,
        kind: Any,
        order: Any,
        stable: bool | None,
        descending: bool | None,
        out: Array | None = None,  # Unchecked: only `gpusort sort` passes one, made to fit.
    ) -> None:
        if a.ndim == 0:  # Unlike numpy.sort, numpy.argsort takes a scalar.
            a = a.reshape(1)
        _AxisJob.__init__(self, a, axis, kind, order, stable, descending, True)
        self.out = out

    def _finish(self, result: Array) -> Array:
        if self.masked is None:
            return super()._finish(result)
        return masks.order_of(self.masked, result, self.axis)


class SortByKeyJob(Job[tuple[Array, ...]]):
    function = "sort_by_key"

    def __init__(self, operands: tuple[Array, ...], descending: bool, return_keys: bool) -> None:
        self.keys, self.values = operands[0], operands[1:]
        self.descending = bool(descending)
        self.return_keys = bool(return_keys)
        self.size = self.keys.size
        self.is_worth_gpu = is_sort_worth_gpu(self.keys, self.size, stable=True)

    def gpu_obstacle(self) -> str | None:
        return next(filter(None, map(upload_obstacle, self.values)), None) or key_obstacle(
            self.keys
        )

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.size == 0:
            return NOTHING_TO_DO
        return GpuPlan(*_native.plan_sort_by_key(self._request(), budget))

    def run_gpu(self, target: Target) -> tuple[tuple[Array, ...], Phases]:
        sources, results = self._sources(), self._new_results()
        if self.size == 0:
            return results, NO_TIME
        moved = tuple(result for a, result in zip(sources, results, strict=True) if a.nbytes)
        return results, _native.run_sort_by_key(self._request(), moved, target)

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        return plan_task_in_pieces(self._order_task(self._sources()), budget)

    def run_pieces(self, target: Target) -> tuple[tuple[Array, ...], Phases]:
        results = self._new_results()
        _, phases, self.peak_bytes = run_task_in_pieces(self._order_task(results), target)
        return results, phases

    def run_cpu(self) -> tuple[Array, ...]:
        return numpy_sort.sort_by_key(self.keys, self.values, self.descending, self.return_keys)

    def _sources(self) -> tuple[Array, ...]:
        return (self.keys, *self.values) if self.return_keys else self.values

    def _new_results(self) -> tuple[Array, ...]:
        return tuple(
            _native.empty_like(a, a.dtype, "C") if a.nbytes else np.zeros_like(a, order="C")
            for a in self._sources()
        )

    def _order_task(self, results: tuple[Array, ...]) -> Task:
        fields = fields_of(self.keys.dtype, 0, self.descending)
        return keyed_sort((self.keys, *self.values), fields, results)

    def _request(self) -> tuple[Array, tuple[Array, ...], bool, bool]:
        moved = tuple(a for a in self.values if a.nbytes)
        return self.keys, moved, self.descending, self.return_keys
