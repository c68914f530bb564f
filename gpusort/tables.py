"""Sort the rows of a pandas, Polars or Arrow table on a GPU, and get the same kind of table back.

A *table* is a pandas or Polars DataFrame, a pyarrow Table or RecordBatch, a dict of columns, or one
column by itself. Any other Arrow stream comes back as a pyarrow Table. Results keep every dtype,
name and piece of metadata, and a pandas index moves with its rows. The table is never changed.
Polars and Arrow need pyarrow: ``pip install 'gpusort[tables]'``.

>>> gpusort.tables.sort({"city": ["Oslo", "Lima"], "rain": [763, 6]}, "rain")
{'city': array(['Lima', 'Oslo'], dtype='<U4'), 'rain': array([  6, 763])}
"""

from collections.abc import Sequence
from typing import Any, Literal

from ._core.device_choice import DeviceLike
from ._core.dispatch import explained_by, run
from ._core.types import Array
from ._ops.tables.sort import TableArgsort, TableSort
from ._ops.tables.take import TableTake

__all__ = ["argsort", "sort", "take"]


@explained_by(TableSort)
def sort(
    table: Any,
    by: Any = None,
    *,
    descending: bool | Sequence[bool] = False,
    nulls: Literal["first", "last"] = "last",
    device: DeviceLike = None,
) -> Any:
    """Return a table with its rows in order. Rows that tie keep their order.

    Strings compare by code point, and binary by byte. Categories, enums and ordered dictionaries
    compare by the order of their categories. NaN follows all numbers in both directions.

    Parameters
    ----------
    table : table or column
        Columns that are not keys may have any type.
    by : name or list of names, optional
        The keys, the most significant first. The default is all the columns. A level of a pandas
        index may be named too.
    descending : bool or list of bool, optional
        One direction for all the keys, or one for each.
    nulls : {"last", "first"}, optional
        Where missing values go, whatever the direction. In pandas, NaN is missing too.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `gpusort.sort`.

    Returns
    -------
    table or column
        Of the same type as `table`.

    Raises
    ------
    KeyError
        If no column has one of the names.
    ValueError
        If several have it, the columns' lengths differ, or a column's buffers are damaged.
    TypeError
        If a key has a type with no order, such as a list.

    Examples
    --------
    >>> sales = {"shop": [2, 1, 2, 1], "price": [5.0, 3.0, 9.0, 4.0]}
    >>> gpusort.tables.sort(sales, ["shop", "price"], descending=[False, True])
    {'shop': array([1, 1, 2, 2]), 'price': array([4., 3., 9., 5.])}
    """
    return run(TableSort(table, by, descending=descending, nulls=nulls), device)


@explained_by(TableArgsort)
def argsort(
    table: Any,
    by: Any = None,
    *,
    descending: bool | Sequence[bool] = False,
    nulls: Literal["first", "last"] = "last",
    device: DeviceLike = None,
) -> Array:
    """Return the positions of a table's rows, in the order that `sort` puts them in.

    The arguments are those of `sort`. Only the keys are read.

    Returns
    -------
    ndarray of int64

    Examples
    --------
    >>> gpusort.tables.argsort({"name": ["pear", None, "fig"]}, nulls="first")
    array([1, 2, 0])
    """
    return run(TableArgsort(table, by, descending=descending, nulls=nulls), device)  # type: ignore[no-any-return]


@explained_by(TableTake)
def take(table: Any, indices: Any, *, device: DeviceLike = None) -> Any:
    """Return the rows of a table at some positions.

    Parameters
    ----------
    table : table or column
    indices : array_like of int
        One-dimensional. They may repeat, and negative ones count from the end.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `gpusort.sort`.

    Returns
    -------
    table or column
        Of the same type as `table`.

    Raises
    ------
    IndexError
        If an index is out of range.

    Examples
    --------
    >>> gpusort.tables.take({"id": [7, 8, 9]}, [2, 0])
    {'id': array([9, 7])}
    """
    return run(TableTake(table, indices), device)
