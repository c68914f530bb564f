"""Copies of whole arrays: to a GPU, back from it, or within it. They keep their memory order."""

from typing import Any

import numpy as np

from .._core import costs
from .._core.layout import memory_order
from .._core.operation import Operation
from .._core.request import New, Operand, Request, Rows
from .._core.types import Array, Shape, is_gpu_key
from .conversions import converted, for_host
from .device_view import DeviceView, Library
from .masks import is_masked


def upload_obstacle(a: Array) -> str | None:
    """Return why the GPU cannot hold this array, or None if it can."""
    if is_masked(a):
        return "a masked array cannot go to the GPU, which would lose its mask"
    if a.dtype.hasobject:
        return f"the GPU cannot hold values of dtype {a.dtype}, which are references"
    return None


def uploadable(a: Operand) -> Operand:
    """Return an array that reaches the GPU in the machine's byte order.

    The pipeline swaps the bytes of numbers on their way, so only other items are converted here.
    """
    if isinstance(a, DeviceView) or is_gpu_key(a.dtype):
        return a
    return converted(a, a.dtype.newbyteorder("="))


def copy_request(source: Operand, result: New) -> Request:
    return Request("copy", {}, (Rows(source),), (Rows(result),))


def upload_request(a: Array, library: Library) -> Request:
    order = None if a.flags.c_contiguous or 0 in a.strides else memory_order(a.strides)
    return copy_request(uploadable(a), New(a.shape, a.dtype.newbyteorder("="), library, order))


class Upload(Operation):
    function = "to_device"

    def __init__(self, a: Array, library: Library) -> None:
        self.array, self.library, self.size = a, library, a.size

    def cost(self) -> costs.Cost:
        return costs.PRICELESS

    def gpu_obstacle(self) -> str | None:
        return upload_obstacle(self.array)

    def request(self) -> Request:
        return upload_request(np.asarray(self.array), self.library)

    def run_cpu(self) -> Array:
        return self.array


class Download(Operation):
    function = "to_host"

    def __init__(self, view: DeviceView) -> None:
        self.view = view
        self.find_home([view])

    def request(self) -> Request:
        view = self.view
        return copy_request(view, New(view.shape, view.dtype, order=memory_order(view.strides)))

    def finish(self, results: list[Any], report: int) -> Any:
        return for_host(results[0])


class Packing(Download):
    """Gives a DeviceView of a copy with no gaps. `order` is as a New's."""

    function = "copy"

    def __init__(self, view: DeviceView, order: Shape | None = None) -> None:
        super().__init__(view)
        self.order = order

    def request(self) -> Request:
        view = self.view
        return copy_request(view, New(view.shape, view.dtype, self.library, self.order))

    def finish(self, results: list[Any], report: int) -> Any:
        return results[0]
