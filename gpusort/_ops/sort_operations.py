"""The operations behind sort and argsort."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._arrays import masks, numpy_sort
from .._arrays.columns.column import Column
from .._arrays.columns.reading import read_array
from .._arrays.conversions import wide_dtype
from .._arrays.device_view import DeviceView
from .._arrays.fields import fields_of, is_record, key_obstacle
from .._arrays.outputs import check_device_out, check_out
from .._arrays.transfers import upload_obstacle, uploadable
from .._core import costs
from .._core.layout import order_like
from .._core.maps import is_on_disk, may_share_storage
from .._core.operation import to_user
from .._core.request import GpuPlan, New, Operand, Request, Rows, Target, all_axes
from .._core.types import INT64, Array, Shape, is_gpu_key
from . import sort_arguments as arguments
from .rows import RowOperation
from .sort_arguments import FLATTENED

_PLAIN_TYPES = (np.ndarray, np.memmap)


class Sort(RowOperation):
    """What the sorts of host arrays and of device arrays share."""

    keys: Operand
    axis: int  # Counted from the front, or FLATTENED.
    shape: Shape  # Of the result.

    def read_options(
        self, a: Operand, kind: Any, order: Any, stable: Any, descending: Any, wants_indices: bool
    ) -> None:
        self.function = "argsort" if wants_indices else "sort"
        self.stable = arguments.is_stable(kind, stable)
        if order is not None:
            arguments.check_order(a.dtype, order)
        self.order, self.descending, self.wants_indices = order, bool(descending), wants_indices
        numpy_sort.check_direction(a.dtype, self.descending)

    def gpu_obstacle(self) -> str | None:
        return key_obstacle(self.keys)

    def request_for(self, result: Operand | New, is_for_pieces: bool = False) -> Request:
        """Records, and rows that go in pieces, are sorted by the more general operation."""
        keys, axis, length = self.keys, self.axis, self.shape[self.axis]
        inputs = (Rows(keys, all_axes(keys) if axis == FLATTENED else (axis,)),)
        axes = (max(axis, 0),)
        if self.wants_indices:
            rows = Rows(result, axes, length)
        else:
            rows = Rows(result, axes, 0, length == math.prod(self.shape))
        if is_gpu_key(keys.dtype) and not is_for_pieces:
            options = {
                "descending": self.descending,
                "is_stable": self.stable,
                "wants_indices": self.wants_indices,
            }
            return Request("sort", options, inputs, (rows,), length)
        first_names = (self.order,) if isinstance(self.order, str) else tuple(self.order or ())
        fields = fields_of(keys.dtype, 0, self.descending, first_names)
        results = (rows, None) if self.wants_indices else (None, rows)
        return Request("order", {"kept_length": length}, inputs, results, length, fields)


class DeviceSort(Sort):
    """The keys are on a GPU, or `out` is. `given_out` is `out` as the caller knows it."""

    def __init__(
        self,
        keys: Operand,
        axis: int | None,
        *options: Any,
        out: Operand | None = None,
        given_out: object = None,
    ) -> None:
        *_, wants_indices = options
        if wants_indices and not keys.shape:  # Unlike numpy.sort, numpy.argsort takes a scalar.
            axis = axis if axis is None else normalize_axis_index(axis, 1) or None
        if axis is None:
            self.axis, self.shape = FLATTENED, (math.prod(keys.shape),)
        else:
            self.axis, self.shape = normalize_axis_index(axis, len(keys.shape)), keys.shape
        self.read_options(keys, *options)
        self.keys, self.out, self.given_out = keys, out, given_out
        self.find_home([keys, out])
        self.is_repeatable = out is None
        if isinstance(out, DeviceView):
            self.keys = uploadable(keys)
            is_uploaded = isinstance(keys, np.ndarray)
            dtype = keys.dtype.newbyteorder("=") if is_uploaded else keys.dtype
            check_device_out(out, dtype, self.shape)
        elif out is not None:
            check_out(out, np.empty(0, keys.dtype), self.shape)
            self.host_out = out

    def gpu_obstacle(self) -> str | None:
        keys = self.keys
        return (upload_obstacle(keys) if isinstance(keys, np.ndarray) else None) or key_obstacle(
            keys
        )

    def request(self) -> Request:
        out, dtype = self.out, self.keys.dtype
        if out is None:
            dtype = self.index_dtype(self.shape[self.axis]) if self.wants_indices else dtype
            return self.request_for(self.new(self.shape, dtype))
        needs_swapping = is_record(dtype) and out.dtype != dtype
        return self.request_for(New(self.shape, dtype) if needs_swapping else out)

    def finish(self, results: list[Any], report: int) -> Any:
        (result,), out = results, self.out
        if out is None:
            return to_user(result)
        if isinstance(out, DeviceView):
            out.library.note_write(self.given_out)
        elif result is not out:
            _native.write_whole(out, result)
        return self.given_out


def _keys_of_masked(masked: Array, descending: bool) -> Array:
    keys = read_array(masks.keys_of(masked))
    return keys.keys(descending) if isinstance(keys, Column) else keys


class HostSort(Sort):
    """For a masked array it finds the order of the data, and puts the masked elements last here.

    Only `gpusort sort` passes an `out` for indices, and makes it to fit.
    """

    keys: Array

    def __init__(self, a: Array, axis: int | None, *options: Any, out: Array | None = None) -> None:
        *_, wants_indices = options
        if wants_indices and a.ndim == 0:  # Unlike numpy.sort, numpy.argsort takes a scalar.
            a = a.reshape(1)
        if axis is None and type(a) in _PLAIN_TYPES and a.ndim > 1 and not a.flags.c_contiguous:
            # Flattening it here would take a copy, and the GPU needs none.
            self.keys, self.axis = a, FLATTENED
        else:
            self.keys, self.axis = arguments.along_axis(a, axis)
        self.shape = (a.size,) if self.axis == FLATTENED else self.keys.shape
        self.read_options(a, *options)
        self.out = out
        if out is not None and not wants_indices:
            check_out(out, a, self.shape)
            self.host_out = out
        self.gives_indices = wants_indices
        self.masked: Array | None = None
        if masks.is_masked(a):
            self.masked, self.keys = self.keys, _keys_of_masked(self.keys, self.descending)
            self.wants_indices = True
        self.size, self.is_trivial = a.size, a.size == 0

    def cost(self) -> costs.Cost:
        return costs.of_sort(self.keys, self.shape[self.axis], self.stable, self.wants_indices)

    def overwrites_input(self) -> bool:
        return self.out is not None and may_share_storage(self.keys, self.out)

    def _new_result(self) -> New:
        keys, is_flat = self.keys, self.axis == FLATTENED
        like = None if type(keys) is np.ndarray else keys
        if not self.wants_indices:
            return New(self.shape, keys.dtype, None, None if is_flat else order_like(keys), like)
        # A subclass with its own argsort has its own idea of an index array.
        return New(
            self.shape, INT64, like=like if type(keys).argsort is np.ndarray.argsort else None
        )

    def _result(self, is_for_plan: bool = False) -> Array | New:
        """Return `out` if it can be written as it is, and otherwise some other place."""
        out, new = self.out, self._new_result()
        if out is None or self.masked is not None:
            return new
        needs_swapping = is_record(new.dtype) and out.dtype != new.dtype
        if not (needs_swapping or self.overwrites_input()):
            return out
        from .._external.storage import Storage

        return new if is_for_plan else Storage(out).empty_like(new)

    def _request_in_place(self) -> Request | None:
        """It needs every key on the device at once. Batches go through a temporary array."""
        if self.wants_indices or not is_gpu_key(self.keys.dtype) or not self.overwrites_input():
            return None
        assert self.out is not None
        return self.request_for(self.out)._replace(overwrites_input=True)

    def request(self) -> Request:
        return self.request_for(self._result())

    def plan_gpu(self, budget: int) -> GpuPlan:
        in_place = self._request_in_place()
        if in_place and (plan := in_place.plan(budget)).device_bytes <= budget:
            return plan
        return self.request_for(self._result(is_for_plan=True)).plan(budget)

    def run_gpu(self, target: Target) -> Any:
        if self.out is not None and (in_place := self._request_in_place()):
            try:
                return self.finish(target.run(in_place).results, 0)
            except _native.AllocationError:
                if self.shape[self.axis] == self.size:  # One row has no batches to go in.
                    raise
        return super().run_gpu(target)

    def request_for_pieces(self) -> Request:
        return self.request_for(self._result(is_for_plan=True), is_for_pieces=True)

    def run_pieces(self, target: Target) -> Any:
        from .._external.requests import run_in_pieces

        request = self.request_for(self._result(), is_for_pieces=True)
        return self.finish(*run_in_pieces(request, target))

    def run_cpu(self) -> Any:
        if self.out is not None and self.masked is None and is_on_disk(self.out):
            from .._external.numpy_rows import NumpySorter, sort_rows

            sorter = NumpySorter(
                self.out, self.keys.itemsize, self.order, self.stable, self.descending
            )
            if self.size > sorter.max_excerpt_length or wide_dtype(self.keys.dtype) is not None:
                result: Any = self._result()
                sort_rows(sorter, self.keys, self.axis, result, self.wants_indices)
                return self.finish([result], 0)
        keys = self.keys.ravel() if self.axis == FLATTENED else self.keys
        if self.wants_indices:
            result = numpy_sort.argsort(keys, self.axis, self.order, self.descending)
        else:
            result = numpy_sort.sort(keys, self.axis, self.order, self.stable, self.descending)
        return self.finish([result], 0)

    def finish(self, results: list[Any], report: int) -> Any:
        (result,), out = results, self.out
        if self.masked is not None:
            result = masks.order_of(self.masked, result, self.axis)
            if not self.gives_indices:
                result = numpy_sort.take_along(self.masked, result, self.axis)
        if out is None or out is result:
            return result
        (_native.write_whole if self.masked is None else masks.overwrite)(out, result)
        return out


def sort_operation(keys: Operand, axis: int | None, *options: Any) -> Sort:
    """The options are `kind`, `order`, `stable`, `descending`, and whether indices are wanted."""
    if isinstance(keys, DeviceView):
        return DeviceSort(keys, axis, *options)
    return HostSort(keys, axis, *options)
