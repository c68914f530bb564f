"""The public quantiles, percentiles and medians."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import Operation
from .outs import copying_to, read_out
from .prepared import call
from .quantile_operation import Median, Quantile, Reduction
from .weighted_quantile import WeightedQuantile

Axes: TypeAlias = int | Sequence[int] | None


def _into(out: Any, operation: Reduction) -> Operation:
    if out is None:
        return operation
    is_dtype_known = operation.afterwards is None and not operation.gpu_obstacle()
    dtype = operation.dtype if is_dtype_known else None
    return copying_to(out, read_out(out, operation.result_shape(), dtype), operation)


def _quantiles(
    function: str,
    a: Any,
    q: Any,
    axis: Axes,
    out: Any,
    overwrite_input: bool,
    method: str,
    keepdims: bool,
    weights: Any,
) -> Operation:
    if weights is None:
        return _into(out, Quantile(function, a, q, axis, method, keepdims))
    return _into(out, WeightedQuantile(function, a, q, axis, method, keepdims, weights))


def _medians(
    function: str, a: Any, axis: Axes, out: Any, overwrite_input: bool, keepdims: bool
) -> Operation:
    return _into(out, Median(function, a, axis, keepdims))


_quantile = partial(_quantiles, "quantile")
_percentile = partial(_quantiles, "percentile")
_median = partial(_medians, "median")
_nanquantile = partial(_quantiles, "nanquantile")
_nanpercentile = partial(_quantiles, "nanpercentile")
_nanmedian = partial(_medians, "nanmedian")


@explained_by(_quantile)
def quantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    device: DeviceLike = None,
) -> Any:
    """Return quantiles along some axes, as `numpy.quantile` does.

    Parameters
    ----------
    a : array_like or device array
        Real numbers or times. A NaN or NaT makes every quantile of its slice one.
    q : float or array_like
        From 0 to 1.
    axis : int, sequence of int or None, optional
        The default is all of them.
    out : ndarray or device array, optional
        Where to put the result, with its shape and a dtype of the same kind.
    overwrite_input : bool, optional
        Has no effect, since `a` is never changed.
    method : str, optional
        Any of NumPy's thirteen.
    keepdims : bool, optional
        Leave the reduced axes in the result, with length 1.
    weights : array_like or device array, optional
        For ``method="inverted_cdf"``, a weight for each element of `a`, or for each along `axis`.
        None may be negative, and those of a slice must have a finite sum above 0.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array or scalar
        The axes of `q`, and then the axes of `a` that remain, in NumPy's dtype. On a GPU a scalar
        is an array of no dimensions.

    Examples
    --------
    >>> gpusort.quantile([10, 40, 20, 30], [0.5, 1.0])
    array([25., 40.])
    >>> gpusort.quantile([10, 40, 20], 0.5, method="inverted_cdf", weights=[1, 5, 1])
    array(40)
    """
    return call(_quantile, (a,), (q, axis, out, overwrite_input, method, keepdims, weights), device)


@explained_by(_percentile)
def percentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    device: DeviceLike = None,
) -> Any:
    """As `quantile`, with `q` from 0 to 100.

    Examples
    --------
    >>> gpusort.percentile([[1, 2, 9], [4, 6, 8]], 75, axis=1, method="higher")
    array([9, 8])
    """
    return call(
        _percentile, (a,), (q, axis, out, overwrite_input, method, keepdims, weights), device
    )


@explained_by(_median)
def median(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    device: DeviceLike = None,
) -> Any:
    """Return the median along some axes, as `numpy.median` does. The arguments are `quantile`'s.

    Examples
    --------
    >>> gpusort.median([[1, 9], [3, 4]], axis=0)
    array([2. , 6.5])
    """
    return call(_median, (a,), (axis, out, overwrite_input, keepdims), device)


@explained_by(_nanquantile)
def nanquantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    device: DeviceLike = None,
) -> Any:
    """As `quantile`, without the NaNs. A slice of nothing else gives NaN and a RuntimeWarning.

    Examples
    --------
    >>> gpusort.nanquantile([1.0, np.nan, 3.0], 0.25)
    np.float64(1.5)
    """
    return call(
        _nanquantile, (a,), (q, axis, out, overwrite_input, method, keepdims, weights), device
    )


@explained_by(_nanpercentile)
def nanpercentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    device: DeviceLike = None,
) -> Any:
    """As `nanquantile`, with `q` from 0 to 100.

    Examples
    --------
    >>> gpusort.nanpercentile([1.0, np.nan, 3.0], [0, 100])
    array([1., 3.])
    """
    return call(
        _nanpercentile, (a,), (q, axis, out, overwrite_input, method, keepdims, weights), device
    )


@explained_by(_nanmedian)
def nanmedian(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    device: DeviceLike = None,
) -> Any:
    """As `median`, without the NaNs. A slice of nothing else gives NaN and a RuntimeWarning.

    Examples
    --------
    >>> gpusort.nanmedian([[1.0, np.nan], [3.0, 4.0]], axis=0)
    array([2., 4.])
    """
    return call(_nanmedian, (a,), (axis, out, overwrite_input, keepdims), device)
