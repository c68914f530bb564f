"""Lazy, stable sorts of Dask arrays, on one machine or many.

Each worker sorts on its own GPU, or with NumPy if it has none. The client needs no GPU, and never
holds the data. Install the extra: ``pip install 'gpusort[dask]'``.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ._arrays.columns.column import Column
from ._arrays.columns.reading import is_container
from ._arrays.masks import is_masked
from ._arrays.numpy_sort import check_direction
from ._arrays.operands import operand, read_keys
from ._core import device_choice
from ._core.device_choice import DeviceLike
from ._ops.sort_arguments import direction, directions_for, keys_and_values

try:
    import dask.array as da
except ImportError as error:
    message = "gpusort.dask needs Dask; install it with: pip install 'gpusort[dask]'"
    raise ImportError(message, name="dask") from error

from ._dask.chunking import whole_rows
from ._dask.graph import sample_sort
from ._dask.steps import Order, sort_block

__all__ = ["argsort", "sort", "sort_by_key"]


def _in_memory(function: str, x: Any, is_key: bool) -> Any:
    """Return a list or a column as an array, and anything else as it is.

    Dask would use NumPy's conversion, which may change the values or their order. Raises TypeError
    for a column that no NumPy dtype can hold.
    """
    if hasattr(x, "to_dask_array"):  # A Dask Series or DataFrame.
        dtypes = x.dtypes if x.ndim == 2 else [x.dtype]
        is_plain = all(
            isinstance(dtype, np.dtype) or dtype.name in ("str", "string") for dtype in dtypes
        )
    elif isinstance(x, list | tuple) or is_container(x):
        x = read_keys(x) if is_key else operand(x)
        if isinstance(x, Column) and (plain := x.plain()) is not None:
            x = plain
        is_plain = not isinstance(x, Column)
    else:
        is_plain = True
    if not is_plain:
        raise TypeError(
            f"gpusort.dask.{function} sorts NumPy's dtypes, which cannot hold this column's values "
            "and order; convert it, or pass its codes"
        )
    return x


def _dask_array(function: str, x: Any, is_key: bool = True) -> Any:
    if is_masked(da.utils.meta_from_array(x) if isinstance(x, da.Array) else x):
        raise TypeError(f"gpusort.dask.{function} does not take masked arrays; fill them first")
    x = da.asarray(_in_memory(function, x, is_key))
    if any(map(math.isnan, x.shape)):
        raise ValueError(
            f"gpusort.dask.{function} needs known chunk sizes, but the shape is {x.shape}; "
            "call compute_chunk_sizes() first"
        )
    return x


def _checked_device(device: DeviceLike) -> Any:
    """Return `device` parsed but not looked for, since the GPUs are on the workers.

    None stays None, which leaves the choice to each worker.
    """
    return None if device is None else device_choice.choose(device)


def _flat(x: Any) -> Any:
    """Return `x` flattened. Empty chunks are dropped first, because Dask's ravel fails on them."""
    if x.size == 0:
        return da.empty(0, dtype=x.dtype)
    return x.rechunk(tuple(tuple(filter(None, lengths)) for lengths in x.chunks)).ravel()


def _sort_rows(x: Any, axis: int, order: Order, wants_indices: bool, least_length: int = 1) -> Any:
    """Return `x` sorted along `axis`, or the indices that sort it.

    Rows that fit in a chunk are sorted chunk by chunk, and each longer row gets its own sample
    sort. `least_length` keeps that row's runs as large as the chunks of the whole array.
    """
    if (regrouped := whole_rows(x, axis)) is not None:
        dtype = np.dtype(np.intp) if wants_indices else x.dtype
        meta = np.empty((0,) * x.ndim, dtype)
        return regrouped.map_blocks(sort_block, axis, order, wants_indices, meta=meta)
    if x.ndim == 1:
        return sample_sort([x], order, [] if wants_indices else [0], wants_indices, least_length)[0]
    outer = 1 if axis == 0 else 0
    parts = (x[(slice(None),) * outer + (i,)] for i in range(x.shape[outer]))
    options = (order, wants_indices, max(least_length, math.prod(x.chunksize)))
    return da.stack([_sort_rows(part, axis - (axis > outer), *options) for part in parts], outer)


def _sort(function: str, x: Any, axis: int | None, descending: bool, device: Any) -> Any:
    x = _dask_array(function, x)
    if axis is None or (x.ndim == 0 and function == "argsort"):
        x, axis = _flat(x), axis or 0
    descending = direction(f"gpusort.dask.{function}", descending)
    check_direction(x.dtype, descending)
    order = Order((descending,), _checked_device(device))
    return _sort_rows(x, normalize_axis_index(axis, x.ndim), order, function == "argsort")


def sort(
    x: Any, axis: int | None = -1, *, descending: bool = False, device: DeviceLike = None
) -> Any:
    """Return a lazily sorted Dask array, as ``numpy.sort(..., stable=True)`` would sort it.

    Parameters
    ----------
    x : dask.array.Array or array_like
        With known chunk sizes.
    axis : int or None, optional
        None flattens the array first.
    descending : bool, optional
        Put the largest first. NaN and NaT stay last.
    device : {"auto", "cpu", "cuda", "cuda:N"} or int, optional
        What each worker uses. The default is that worker's own current choice.

    Returns
    -------
    dask.array.Array
        Of NumPy chunks, whose sizes are known. Those of a long row are equal, whatever the keys.

    Examples
    --------
    >>> import dask.array as da
    >>> gpusort.dask.sort(da.from_array(np.array([5, 1, 4, 2]), chunks=2))[:3].compute()
    array([1, 2, 4])
    """
    return _sort("sort", x, axis, descending, device)


def argsort(
    x: Any, axis: int | None = -1, *, descending: bool = False, device: DeviceLike = None
) -> Any:
    """Return the indices that sort a Dask array stably. The arguments are those of `sort`.

    Examples
    --------
    >>> import dask.array as da
    >>> gpusort.dask.argsort(da.from_array(np.array([7, 7, 2, 7, 2]), chunks=2)).compute()
    array([2, 4, 0, 1, 3])
    """
    return _sort("argsort", x, axis, descending, device)


def sort_by_key(
    keys: Any,
    *values: Any,
    descending: bool | tuple[bool, ...] = False,
    return_keys: bool = True,
    device: DeviceLike = None,
) -> tuple[Any, ...]:
    """Sort Dask keys stably, and reorder other arrays along with them, as `gpusort.sort_by_key`.

    The arrays may be chunked differently. Compute the results together, as with `dask.compute` or
    `dask.persist`, so that they share one sort.

    Examples
    --------
    >>> import dask, dask.array as da
    >>> keys = da.from_array(np.array([30, 10, 20]), chunks=2)
    >>> dask.compute(*gpusort.dask.sort_by_key(keys, da.arange(3)))
    (array([10, 20, 30]), array([1, 2, 0]))
    """
    directions = directions_for(keys, descending)
    is_tuple, key_count = isinstance(keys, tuple), len(directions)
    arrays = [_dask_array("sort_by_key", a) for a in (keys if is_tuple else [keys])]
    arrays += [_dask_array("sort_by_key", a, is_key=False) for a in values]
    shapes = tuple(np.broadcast_to(0, a.shape) for a in arrays)
    keys_and_values(shapes[:key_count] if is_tuple else shapes[0], shapes[key_count:], True)
    for key, is_descending in zip(arrays, directions, strict=False):
        check_direction(key.dtype, is_descending)
    wanted = range(0 if return_keys else key_count, len(arrays))
    results = sample_sort(arrays, Order(directions, _checked_device(device)), wanted, False)
    if is_tuple and return_keys:
        return tuple(results[:key_count]), *results[key_count:]
    return tuple(results)
