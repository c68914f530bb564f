"""Writes elements to an array on a GPU, in the same dtype or in another."""

from typing import Any

import numpy as np

from .._arrays.conversions import converted
from .._arrays.device_handle import OWN_LIBRARY
from .._arrays.device_view import DeviceView
from .._arrays.transfers import Download, Upload, upload_obstacle
from .._core.dispatch import run
from .._core.layout import inverse_order, memory_order
from .._core.operation import Operation
from .._core.request import New, Operand, Request, Rows
from .._core.types import BFLOAT16_STAND_IN, FLOAT32, Array, Dtype, Shape, is_gpu_key


def cast_request(source: Operand, result: Operand | New) -> Request:
    converts = source.dtype.newbyteorder("=") != result.dtype.newbyteorder("=")
    inputs, results = (Rows(source, ()),), (Rows(result, ()),)
    return Request("cast", {"converts": converts}, inputs, results, 1, wants_report=converts)


class _Cast(Operation):
    """Gives the result's DeviceView, or None if a number is out of the range of its dtype."""

    def __init__(self, function: str, source: Operand, result: DeviceView | New) -> None:
        self.function, self.source, self.result = function, source, result
        self.find_home([source, result])

    def request(self) -> Request:
        return cast_request(self.source, self.result)

    def finish(self, results: list[Any], report: int) -> Any:
        return None if report else results[0]


def _gpu_casts(source: Dtype, result: Dtype) -> bool:
    if not all(is_gpu_key(d) and d.isnative and d.kind not in "mM" for d in (source, result)):
        return source == result
    return source.kind != "c" or result.kind in "bc"


def cast(view: DeviceView, dtype: Any, order: Shape, casting: Any) -> Operand:
    """Return ``astype`` of an array on a GPU, with its axes in the memory order `order`.

    NumPy takes over whatever it has to warn of or decide. The result stays on the host only if no
    GPU can hold it.
    """
    wanted = np.dtype(dtype)
    if casting != "same_value" and _gpu_casts(view.dtype, wanted):
        source, result = (FLOAT32 if d == BFLOAT16_STAND_IN else d for d in (view.dtype, wanted))
        np.empty(0, source).astype(result, casting=casting)  # For its checks.
        new = New(view.shape, wanted, OWN_LIBRARY, order)
        if (copy := run(_Cast("astype", view, new), None)) is not None:
            return copy  # type: ignore[no-any-return]
    values: Array = run(Download(view), None)
    is_stand_in = wanted == BFLOAT16_STAND_IN
    values = converted(values, wanted) if is_stand_in else values.astype(wanted, casting=casting)
    if upload_obstacle(values) or not values.dtype.isnative:
        return values
    if values.shape == view.shape and memory_order(values.strides) != order:
        values = values.transpose(order).copy().transpose(inverse_order(order))
    return OWN_LIBRARY.read(run(Upload(values, OWN_LIBRARY), view.device), keeps_values=True)


def assign(destination: DeviceView, values: Operand) -> None:
    """Write `values`, which have the shape of `destination` and do not overlap it."""
    dtype = destination.dtype
    if isinstance(values, DeviceView) and values.dtype != dtype:
        values = cast(values, dtype, memory_order(values.strides), "unsafe")
    if isinstance(values, np.ndarray):
        values = converted(values, dtype)
    if not dtype.isnative:  # The bytes are in the destination's order already, so none must swap.
        raw = np.dtype(f"V{dtype.itemsize}")
        destination = destination.replace(dtype=raw)
        values = values.view(raw) if isinstance(values, np.ndarray) else values.replace(dtype=raw)
    run(_Cast("copy", values, destination), None)
