"""Checks of an `out` that the user has given, the same on every device."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._core.types import Array, Dtype
from .device_view import DeviceView, dtype_name
from .masks import is_masked

# NumPy's exact test of an overlap can take exponential time. This is about a millisecond of it.
_MAX_OVERLAP_WORK = 1 << 16


def overlaps_itself(a: Array | DeviceView) -> bool:
    """Whether two of an array's elements share memory, or may, with strides too tangled to tell."""
    strides = a.strides
    steps = sorted((abs(step), n) for step, n in zip(strides, a.shape, strict=True) if n > 1)
    reach, is_nested = a.dtype.itemsize, True
    for step, length in steps:
        is_nested &= step >= reach
        reach += step * (length - 1)
    if is_nested or a.nbytes == 0:
        return False
    # Of two elements that overlap, one can be at 0 along the first axis in which they differ.
    model = as_strided(np.empty(1, f"V{a.dtype.itemsize}"), a.shape, strides)
    while model.ndim:
        try:
            if np.shares_memory(model[:1], model[1:], max_work=_MAX_OVERLAP_WORK):
                return True
        except np.exceptions.TooHardError:
            return True
        model = model[0, ...]
    return False


def check_writable(out: Array | DeviceView) -> None:
    if not (out.is_writable if isinstance(out, DeviceView) else out.flags.writeable):
        raise ValueError("out is read-only")
    if overlaps_itself(out):
        raise ValueError("out is broadcast or overlaps itself, so its elements share their memory")


def check_out(out: object, a: Array, shape: tuple[int, ...]) -> None:
    """`a` has the result's dtype, and is masked if the result is."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array or a device array, not {type(out).__name__}")
    if not np.can_cast(a.dtype, out.dtype, "equiv"):
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {a.dtype}")
    if is_masked(a) != is_masked(out):
        raise TypeError("out must be a masked array if, and only if, the input is one")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    check_writable(out)


def check_device_out(out: DeviceView, dtype: Dtype, shape: tuple[int, ...]) -> None:
    if out.dtype != dtype:
        raise TypeError(f"out has dtype {dtype_name(out.dtype)}, but the result has dtype {dtype}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    check_writable(out)
