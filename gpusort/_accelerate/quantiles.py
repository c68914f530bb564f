"""Which calls of NumPy's quantiles and medians gpusort takes, and how it lays out their results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._arrays.quantile_rows import Finding
from .._core.dispatch import operation_of
from .._core.layout import memory_order
from .._core.types import Array
from .._ops.quantile_operation import MIN_LOOPED_MEDIAN_LENGTH, Median, Quantile, Reduction
from .caught import Substitute

# Older versions round `q` to the precision of the data, and differ on ties and on weights of 0.
_NUMPY_HAS_OUR_QUANTILES = np.lib.NumpyVersion(np.__version__) >= "2.5.0"


def _differs_in_old_numpy(operation: Quantile) -> bool:
    dtype = operation.array.dtype
    rounds_q = operation.is_q_weak and dtype.kind == "f" and dtype.itemsize < 8
    return rounds_q or len(operation.operands) > 1 or operation.method == "closest_observation"


def _has_numpys_values(operation: Reduction) -> bool:
    if operation.array.dtype.kind not in "biufmM" or operation.gpu_obstacle():
        return False
    if operation.has_finer_places() or len(operation.q_shape) > 1 or not operation.dtype.isnative:
        return False
    is_old = isinstance(operation, Quantile) and not _NUMPY_HAS_OUR_QUANTILES
    if is_old and _differs_in_old_numpy(operation):  # type: ignore[arg-type]
        return False
    out = operation.host_out  # NumPy would do some of its arithmetic in the dtype of `out`.
    return (out is None or out.dtype == operation.dtype) and np.geterr()["under"] == "ignore"


def _long_axes_in_memory(a: Array) -> list[int]:
    return [axis for axis in memory_order(a.strides) if a.shape[axis] > 1]


def _numpy_on_miniature(operation: Reduction) -> Array:
    """Return NumPy's result for a few ones that are laid out as the input is."""
    a = operation.on_host[0]
    shape = [min(length, 2) for length in a.shape]
    if operation.function == "nanmedian" and operation.length >= MIN_LOOPED_MEDIAN_LENGTH:
        shape[operation.axes[0]] = MIN_LOOPED_MEDIAN_LENGTH
    ones = np.ones_like(a, np.float64, shape=shape)
    options: dict[str, Any] = {"axis": operation.axis, "keepdims": operation.keepdims}
    if not isinstance(operation, Median):
        options |= {"q": np.zeros(operation.q_shape), "method": operation.method}
    if len(operation.operands) > 1:
        options["weights"] = ones
    result: Array = getattr(np, operation.function)(ones, **options)
    return result


def _in_numpys_layout(operation: Reduction, result: Any) -> Any:
    """A later sum rounds by the layout of its terms, which must not depend on the device."""
    if sum(length > 1 for length in result.shape) < 2:
        return result
    model = _numpy_on_miniature(operation)
    if _long_axes_in_memory(model) == _long_axes_in_memory(result):
        return result
    copy = np.empty_like(model, result.dtype, shape=result.shape)
    copy[...] = result
    return copy


def plan(ours: Callable[..., Any], *args: Any, **options: Any) -> Substitute | None:
    operation, _ = operation_of(ours, args, options)
    assert isinstance(operation, Reduction)
    if not _has_numpys_values(operation):
        return None
    if operation.host_out is None:
        operation.then(partial(_in_numpys_layout, operation))
    return Substitute(operation, None, lambda: bool(operation.findings & Finding.NUMPY_MAY_DIFFER))
