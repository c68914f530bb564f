"""sort and argsort."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import numpy_sort
from .._arrays.columns.column import Column
from .._arrays.device_view import DeviceView
from .._arrays.libraries import device_view, quick_reader_of
from .._arrays.operands import keys_of, read_keys, read_sortable
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import Operation
from .._core.request import Operand
from .._core.types import has_plain_numbers
from .column_sorts import column_sort
from .prepared import call
from .sort_arguments import along_axis, direction, is_for_numpy, is_stable
from .sort_operations import DeviceSort, HostSort, sort_operation
from .strings import has_strings, on_order


def _sort_of_read(
    keys: Operand | Column,
    axis: int | None,
    kind: Any,
    order: Any,
    stable: bool | None,
    descending: bool,
    out: Any,
) -> Operation:
    if isinstance(keys, Column):
        return column_sort(keys, axis, kind, order, stable, descending, out)
    options = (kind, order, stable, descending, False)
    if out is not None and (destination := device_view(out, keeps_values=True)):
        return DeviceSort(keys, axis, *options, out=destination, given_out=out)
    if isinstance(keys, DeviceView):
        return DeviceSort(keys, axis, *options, out=out, given_out=out)
    return HostSort(keys, axis, *options, out=out)


def _sort(
    a: Any, axis: int | None, kind: Any, order: Any, stable: bool | None, descending: bool, out: Any
) -> Operation:
    keys, descending = read_sortable(a), direction("sort", descending)
    options = (axis, kind, order, stable, descending, out)
    return on_order(lambda own: _sort_of_read(own, *options), keys, descending)


def _argsort(
    a: Any, axis: int | None, kind: Any, order: Any, stable: bool | None, descending: bool
) -> Operation:
    keys, descending = read_keys(a, keeps_values=False), direction("argsort", descending)
    options = (axis, kind, order, stable, descending, True)
    return on_order(
        lambda own: sort_operation(keys_of(own, descending), *options), keys, descending
    )


@explained_by(_sort)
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
    if not (has_plain_numbers(a) or quick_reader_of(type(a))):
        a = read_sortable(a)
    if out is None and type(descending) is bool and type(a) is np.ndarray:
        keeps_order = bool(stable) if kind is None else is_stable(kind, stable)
        if is_for_numpy(a, axis, keeps_order, False, device):
            a, axis = along_axis(a, axis)
            return numpy_sort.sort(a, axis, order, keeps_order, descending)
    return call(_sort, (a,), (axis, kind, order, stable, descending, out), device)


@explained_by(_argsort)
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
    if not (has_plain_numbers(a) or quick_reader_of(type(a))):
        a = read_keys(a, keeps_values=False)
        a = a if has_strings(a) else keys_of(a, descending)
    if is_for_numpy(a, axis, True, True, device):
        is_stable(kind, stable)  # For its checks.
        a, axis = along_axis(a, axis)
        return numpy_sort.argsort(a, axis, order, descending)
    return call(_argsort, (a,), (axis, kind, order, stable, descending), device, keeps_values=False)
