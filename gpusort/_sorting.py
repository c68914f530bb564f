"""The public sorting functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _numpy_sort
from ._crossover import SMALL_SIZE
from ._dispatch import explained_by, may_skip_dispatch, run
from ._selection import DeviceLike
from ._sort_arguments import along_axis, is_stable, keys_and_values
from ._sort_jobs import ArgsortJob, SortByKeyJob, SortJob


def _is_for_numpy(a: NDArray[Any], device: DeviceLike) -> bool:
    is_small = type(a) is np.ndarray and a.ndim > 0 and a.size < SMALL_SIZE
    return is_small and may_skip_dispatch(device)


@explained_by(SortJob)
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: str | Sequence[str] | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    out: NDArray[Any] | None = None,
    device: DeviceLike = None,
) -> NDArray[Any]:
    """Return a sorted copy of an array, as `numpy.sort` does.

    NaN and NaT come last in both directions, and masked elements after them.

    Parameters
    ----------
    a : array_like
        In any layout. It is not changed, unless it is also `out`.
    axis : int or None, optional
        The axis to sort along. None flattens the array first.
    kind : {"quicksort", "heapsort", "mergesort", "stable"}, optional
        The last two mean ``stable=True``. No algorithm is chosen by it.
    order : str or list of str, optional
        The fields to compare first, for a structured array.
    stable : bool, optional
        Keep equal elements in their order. That shows only in the signs of zeros and the bits of
        NaNs, which then match NumPy's exactly.
    descending : bool, optional
        Put the largest first.
    out : ndarray, optional
        Where to put the result, with its shape and dtype. Pass `a` to sort in place.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        The default is the current choice; see `set_device`.

    Returns
    -------
    ndarray
        `out`, or a new array of the same type, shape and dtype as `a`.

    Raises
    ------
    DeviceUnavailableError, DeviceMemoryError, TypeError
        If a GPU was asked for, and it cannot be used, has no room, or does not sort this dtype.

    Examples
    --------
    >>> gpusort.sort([2.0, np.nan, 8.0], descending=True)
    array([ 8.,  2., nan])
    >>> gpusort.sort([[4, 1], [3, 2]], axis=0)
    array([[3, 1],
           [4, 2]])
    """
    a = np.asanyarray(a)
    if out is None and _is_for_numpy(a, device):
        a, axis = along_axis(a, axis)
        return _numpy_sort.sort(a, axis, order, is_stable(kind, stable), descending)
    return run(SortJob(a, axis, kind, order, stable, descending, out), device)


@explained_by(ArgsortJob)
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: str | Sequence[str] | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    device: DeviceLike = None,
) -> NDArray[Any]:
    """Return the indices that sort an array, as ``numpy.argsort(..., stable=True)`` does.

    It is always stable, in both directions, so every device gives the same answer.

    Parameters
    ----------
    a, axis, order, descending, device
        As for `sort`.
    kind, stable
        Checked as in NumPy, and otherwise without effect.

    Returns
    -------
    ndarray of int64
        Positions along `axis`, in the shape of `a`.

    Examples
    --------
    >>> gpusort.argsort([5, 9, 5, 9], descending=True)
    array([1, 3, 0, 2])
    """
    a = np.asanyarray(a)
    if _is_for_numpy(a, device):
        is_stable(kind, stable)  # For its checks.
        a, axis = along_axis(a, axis)
        return _numpy_sort.argsort(a, axis, order, descending)
    return run(ArgsortJob(a, axis, kind, order, stable, descending), device)


@explained_by(SortByKeyJob)
def sort_by_key(
    keys: ArrayLike,
    *values: ArrayLike,
    descending: bool = False,
    return_keys: bool = True,
    device: DeviceLike = None,
) -> tuple[NDArray[Any], ...]:
    """Sort keys stably, and reorder other arrays along with them.

    Parameters
    ----------
    keys : array_like
        One-dimensional, and not a tuple.
    *values : array_like
        Each is reordered along its first axis, which is as long as `keys`. They may have any dtype
        and any further axes.
    descending : bool, optional
        Put the largest key first.
    return_keys : bool, optional
        False leaves the keys out of the result, which saves their download.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    tuple of ndarray
        The sorted keys, unless `return_keys` is false, and then each of the values.

    Examples
    --------
    >>> gpusort.sort_by_key([30, 10, 20], ["c", "a", "b"])
    (array([10, 20, 30]), array(['a', 'b', 'c'], dtype='<U1'))
    """
    keys, arrays = keys_and_values(keys, values, descending)
    if _is_for_numpy(keys, device):
        return _numpy_sort.sort_by_key(keys, arrays, descending, return_keys)
    return run(SortByKeyJob(keys, *arrays, descending=descending, return_keys=return_keys), device)
