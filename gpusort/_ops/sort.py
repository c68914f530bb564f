"""The public sorting functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import numpy_sort
from .._arrays.columns.column import Column
from .._arrays.device_view import DeviceView
from .._arrays.fields import is_record
from .._arrays.libraries import device_view
from .._arrays.operands import order_keys, read_sortable
from .._core.crossover import SMALL_SIZE
from .._core.device_choice import DeviceLike
from .._core.dispatch import Job, explained_by, may_skip_dispatch, run
from .._core.types import has_plain_numbers
from .column_sorts import Cargo, column_sort_job
from .lexsort import SortByFieldsJob
from .resident_sort_jobs import (
    ResidentSortByKeyJob,
    ResidentSortJob,
    SortToDeviceJob,
    SortToHostJob,
)
from .sort_arguments import along_axis, direction, directions_for, is_stable, keys_and_values
from .sort_operations import ArgsortJob, SortByKeyJob, SortJob


def _is_for_numpy(a: object, device: DeviceLike) -> bool:
    is_small = type(a) is np.ndarray and a.ndim > 0 and a.size < SMALL_SIZE
    return is_small and may_skip_dispatch(device)


def _sort_job(
    a: Any, axis: int | None, kind: Any, order: Any, stable: bool | None, descending: bool, out: Any
) -> Job[Any]:
    keys, descending = read_sortable(a), direction("sort", descending)
    if isinstance(keys, Column):
        return column_sort_job(keys, axis, kind, order, stable, descending, out)
    if out is not None and (destination := device_view(out, keeps_values=True)):
        return SortToDeviceJob(keys, destination, out, axis, kind, order, stable, descending)
    if not isinstance(keys, DeviceView):
        return SortJob(keys, axis, kind, order, stable, descending, out)
    if out is None:
        return ResidentSortJob(keys, axis, kind, order, stable, descending, False)
    return SortToHostJob(keys, out, axis, kind, order, stable, descending)


def _argsort_job(
    a: Any, axis: int | None, kind: Any, order: Any, stable: bool | None, descending: bool
) -> Job[Any]:
    descending = direction("argsort", descending)
    keys = order_keys(a, descending)
    if isinstance(keys, DeviceView):
        return ResidentSortJob(keys, axis, kind, order, stable, descending, True)
    return ArgsortJob(keys, axis, kind, order, stable, descending)


def _keyed_job(
    operands: Sequence[Any], directions: Sequence[bool], return_keys: bool, is_tuple: bool
) -> Job[Any]:
    if is_tuple or is_record(operands[0].dtype):
        return SortByFieldsJob(operands, directions, return_keys, is_tuple)
    job_type = ResidentSortByKeyJob if DeviceView in map(type, operands) else SortByKeyJob
    return job_type(tuple(operands), directions[0], return_keys)


def _sort_by_key_job(keys: Any, *values: Any, descending: Any, return_keys: bool) -> Job[Any]:
    directions, is_tuple = directions_for(keys, descending), isinstance(keys, tuple)
    operands = keys_and_values(keys, values, return_keys)
    if not any(isinstance(a, Column) for a in operands):
        return _keyed_job(operands, directions, return_keys, is_tuple)

    # The keys that are compared are not the columns' values, so those move as any others do.
    key_count = len(directions)
    cargo = Cargo(operands[0 if return_keys else key_count :], DeviceView in map(type, operands))
    compared = map(order_keys, operands[:key_count], directions)

    def regroup(moved: Sequence[Any]) -> tuple[Any, ...]:
        results = cargo.unload(moved)
        if is_tuple and return_keys:
            return tuple(results[:key_count]), *results[key_count:]
        return tuple(results)

    return _keyed_job([*compared, *cargo.arrays], directions, False, is_tuple).then(regroup)


@explained_by(_sort_job)
def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: str | Sequence[str] | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    out: Any = None,
    device: DeviceLike = None,
) -> Any:
    """Return a sorted copy of an array, as `numpy.sort` does.

    NaN and NaT come last in both directions, and nulls and masked elements after them.

    Parameters
    ----------
    a : array_like or device array
        In any layout. It is not changed, unless it is also `out`. An array on a GPU, such as
        CuPy's, PyTorch's or JAX's, is sorted there, and the result stays there. A column of
        pandas, Polars or Arrow is sorted in its own order, such as that of its categories.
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
    out : ndarray or device array, optional
        Where to put the result, with its shape and dtype. Pass `a` to sort in place.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        The default is the GPU that an operand is on, else the current choice; see `set_device`.

    Returns
    -------
    array
        `out`, or a new array of the same type, shape and dtype as `a`. A device array from a
        library other than those three gives a `DeviceArray`.

    Raises
    ------
    DeviceUnavailableError, DeviceMemoryError, TypeError
        If a GPU was asked for, and it cannot be used, has no room, or does not sort this dtype.
    ValueError
        If the operands, or `device`, name different devices.

    Examples
    --------
    >>> gpusort.sort([2.0, np.nan, 8.0], descending=True)
    array([ 8.,  2., nan])
    >>> gpusort.sort([[4, 1], [3, 2]], axis=0)
    array([[3, 1],
           [4, 2]])
    """
    if not has_plain_numbers(a):
        a = read_sortable(a)
    if out is None and type(descending) is bool and _is_for_numpy(a, device):
        a, axis = along_axis(a, axis)
        return numpy_sort.sort(a, axis, order, is_stable(kind, stable), descending)
    return run(_sort_job(a, axis, kind, order, stable, descending, out), device)


@explained_by(_argsort_job)
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: str | Sequence[str] | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    device: DeviceLike = None,
) -> Any:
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
    array of int64
        Positions along `axis`, in the shape of `a` and on its device. JAX gets int32 unless its
        64-bit mode is on.

    Examples
    --------
    >>> gpusort.argsort([5, 9, 5, 9], descending=True)
    array([1, 3, 0, 2])
    """
    descending = direction("argsort", descending)
    if not has_plain_numbers(a):
        a = order_keys(a, descending)
    if _is_for_numpy(a, device):
        is_stable(kind, stable)  # For its checks.
        a, axis = along_axis(a, axis)
        return numpy_sort.argsort(a, axis, order, descending)
    return run(_argsort_job(a, axis, kind, order, stable, descending), device)


@explained_by(_sort_by_key_job)
def sort_by_key(
    keys: Any,
    *values: Any,
    descending: bool | tuple[bool, ...] = False,
    return_keys: bool = True,
    device: DeviceLike = None,
) -> tuple[Any, ...]:
    """Sort keys stably, and reorder other arrays along with them.

    Parameters
    ----------
    keys : array_like or device array, or a tuple of them
        One-dimensional. A tuple means several keys, the most significant first.
    *values : array_like or device array
        Each is reordered along its first axis, which is as long as `keys`. They may have any dtype
        and any further axes.
    descending : bool or tuple of bool, optional
        Put the largest key first. A tuple has a direction for each of the keys.
    return_keys : bool, optional
        False leaves the keys out of the result, which saves their download.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    tuple of array
        The sorted keys, unless `return_keys` is false, and then each of the values. Keys that came
        as a tuple return as one. If any operand is on a GPU, they all are.

    Examples
    --------
    >>> gpusort.sort_by_key([30, 10, 20], ["c", "a", "b"])
    (array([10, 20, 30]), array(['a', 'b', 'c'], dtype='<U1'))
    >>> gpusort.sort_by_key(([1, 0, 1], [5, 6, 7]), [0.1, 0.2, 0.3], descending=(False, True))
    ((array([0, 1, 1]), array([6, 7, 5])), array([0.2, 0.3, 0.1]))
    """
    if type(descending) is bool and _is_for_numpy(keys, device):
        for a in (keys, *values):
            if not has_plain_numbers(a) or a.shape[:1] != keys.shape:
                break
        else:
            return numpy_sort.sort_by_key(keys, values, descending, return_keys)
    job = _sort_by_key_job(keys, *values, descending=descending, return_keys=return_keys)
    return run(job, device)  # type: ignore[no-any-return]
