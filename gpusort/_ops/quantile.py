"""The public quantiles, percentiles and medians."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .prepared import call
from .quantile_operation import Median, Quantile

Axes: TypeAlias = int | Sequence[int] | None

_quantile = partial(Quantile, "quantile")
_percentile = partial(Quantile, "percentile")
_median = partial(Median, "median")
_nanquantile = partial(Quantile, "nanquantile")
_nanpercentile = partial(Quantile, "nanpercentile")
_nanmedian = partial(Median, "nanmedian")


@explained_by(_quantile)
def quantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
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
    method : str, optional
        Any of NumPy's. The GPU has "linear", "lower", "higher", "nearest" and "midpoint".
    keepdims : bool, optional
        Leave the reduced axes in the result, with length 1.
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
    """
    return call(_quantile, (a,), (q, axis, method, keepdims), device)


@explained_by(_percentile)
def percentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    device: DeviceLike = None,
) -> Any:
    """As `quantile`, with `q` from 0 to 100.

    Examples
    --------
    >>> gpusort.percentile([[1, 2, 9], [4, 6, 8]], 75, axis=1, method="higher")
    array([9, 8])
    """
    return call(_percentile, (a,), (q, axis, method, keepdims), device)


@explained_by(_median)
def median(a: Any, axis: Axes = None, *, keepdims: bool = False, device: DeviceLike = None) -> Any:
    """Return the median along some axes, as `numpy.median` does. The arguments are `quantile`'s.

    Examples
    --------
    >>> gpusort.median([[1, 9], [3, 4]], axis=0)
    array([2. , 6.5])
    """
    return call(_median, (a,), (axis, keepdims), device)


@explained_by(_nanquantile)
def nanquantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    device: DeviceLike = None,
) -> Any:
    """As `quantile`, without the NaNs. A slice of nothing else gives NaN and a RuntimeWarning.

    Examples
    --------
    >>> gpusort.nanquantile([1.0, np.nan, 3.0], 0.25)
    np.float64(1.5)
    """
    return call(_nanquantile, (a,), (q, axis, method, keepdims), device)


@explained_by(_nanpercentile)
def nanpercentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    device: DeviceLike = None,
) -> Any:
    """As `nanquantile`, with `q` from 0 to 100.

    Examples
    --------
    >>> gpusort.nanpercentile([1.0, np.nan, 3.0], [0, 100])
    array([1., 3.])
    """
    return call(_nanpercentile, (a,), (q, axis, method, keepdims), device)


@explained_by(_nanmedian)
def nanmedian(
    a: Any, axis: Axes = None, *, keepdims: bool = False, device: DeviceLike = None
) -> Any:
    """As `median`, without the NaNs. A slice of nothing else gives NaN and a RuntimeWarning.

    Examples
    --------
    >>> gpusort.nanmedian([[1.0, np.nan], [3.0, 4.0]], axis=0)
    array([2., 4.])
    """
    return call(_nanmedian, (a,), (axis, keepdims), device)
