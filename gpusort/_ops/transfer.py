"""The public functions that move arrays to a GPU and back."""

from typing import Any

import numpy as np

from .._arrays.device_handle import OWN_LIBRARY
from .._arrays.operands import operand, unmasked
from .._arrays.transfers import Download, Upload
from .._core.device_choice import Choice, DeviceLike
from .._core.dispatch import explained_by, run
from .._core.operation import Operation
from .._core.request import NOTHING_TO_DO, GpuPlan, Target
from .._core.types import Array


class Stay(Operation):
    """The array is already where it is wanted."""

    is_trivial = True

    def __init__(self, function: str, a: object, home: Choice | None) -> None:
        self.function, self.array, self.home = function, a, home

    def plan_gpu(self, budget: int) -> GpuPlan:
        return NOTHING_TO_DO

    def run_gpu(self, target: Target) -> Any:
        return self.array

    def run_cpu(self) -> Any:
        return self.array


def _to_device(a: Any) -> Operation:
    source = operand(a, keeps_values=False)
    if isinstance(source, np.ndarray):
        return Upload(source, OWN_LIBRARY)
    return Stay("to_device", a, source.device)


def _to_host(a: Any) -> Operation:
    source = operand(a, keeps_values=False)
    if isinstance(source, np.ndarray):
        return Stay("to_host", source, "cpu")
    return Download(source)


@explained_by(_to_device)
def to_device(a: Any, device: DeviceLike = None) -> Any:
    """Put an array on a GPU, so that several calls can use it without crossing the link.

    Parameters
    ----------
    a : array_like
        In any layout, and of any fixed-size dtype.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        The default is the current choice. ``"auto"`` takes a GPU at any size, if it can.

    Returns
    -------
    DeviceArray
        A copy in the machine's byte order. An array that is on the GPU already is returned as it
        is. Under ``"cpu"``, or ``"auto"`` with no GPU that can hold it, so is the NumPy array.

    Examples
    --------
    >>> keys = gpusort.to_device([3, 1, 2])
    >>> gpusort.to_host(gpusort.sort(keys)[:2])
    array([1, 2])
    """
    return run(_to_device(a), device)


@explained_by(_to_host)
def to_host(a: Any) -> Array:
    """Return an array's values as a NumPy array, downloading them if they are on a GPU.

    Parameters
    ----------
    a : DeviceArray, another library's device array, or array_like
        In any layout. A NumPy array is returned as it is.

    Examples
    --------
    >>> gpusort.to_host(gpusort.to_device([[1, 2], [3, 4]]).T)
    array([[1, 3],
           [2, 4]])
    """
    return run(_to_host(a), None)  # type: ignore[no-any-return]


def read_on_host(function: str, a: Any) -> Array:
    """Return an argument such as `q` as a NumPy array, since it is checked on the host."""
    a = unmasked(function, operand(a, keeps_values=False))
    return a if isinstance(a, np.ndarray) else to_host(a)
