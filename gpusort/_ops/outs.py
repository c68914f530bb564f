"""The argument `out` of the quantiles and the transforms, whose dtype may not be the result's.

The result is complete before any of it is written, so `out` may be the input.
"""

from typing import Any

import numpy as np

from .._arrays.conversions import converted
from .._arrays.device_view import DeviceView, dtype_name, is_opaque
from .._arrays.libraries import device_view
from .._arrays.masks import is_masked
from .._arrays.operands import operand
from .._arrays.outputs import check_writable
from .._core.operation import Operation
from .._core.request import Operand
from .._core.types import Dtype, Shape, numpy_dtype
from .cast import assign
from .transfer import to_host


def _check_dtype(out: Operand, dtype: Dtype) -> None:
    source, destination = numpy_dtype(dtype), numpy_dtype(out.dtype)
    if is_opaque(destination) or not np.can_cast(source, destination, "same_kind"):
        raise TypeError(
            f"out has dtype {dtype_name(out.dtype)}, which cannot hold a result of dtype {dtype}"
        )


def read_out(out: Any, shape: Shape, dtype: Dtype | None) -> Operand:
    """Return `out` as an operand, if it can take the result. `dtype` is None if it is not known."""
    destination = device_view(out, keeps_values=True) or out
    if not isinstance(destination, np.ndarray | DeviceView):
        raise TypeError(f"out must be a NumPy array or a device array, not {type(out).__name__}")
    if is_masked(out):
        raise TypeError("out must not be a masked array, whose mask would hide the result")
    if destination.shape != shape:
        raise ValueError(f"out has shape {destination.shape}, but the result has shape {shape}")
    if dtype is not None:
        _check_dtype(destination, dtype)
    check_writable(destination)
    return destination


def copying_to(out: Any, destination: Operand, operation: Operation) -> Operation:
    """Make an operation copy its result to `out`, which `read_out` has read, and return `out`."""

    def write(result: Any) -> Any:
        values = operand(result, keeps_values=False)
        _check_dtype(destination, values.dtype)
        if isinstance(destination, DeviceView):
            assign(destination, values)
            destination.library.note_write(out)
        else:
            on_host = to_host(values) if isinstance(values, DeviceView) else values
            np.copyto(np.asarray(destination), converted(on_host, destination.dtype))
        return out

    if isinstance(destination, np.ndarray):
        operation.host_out = destination
    return operation.then(write)
