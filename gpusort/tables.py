"""Sort and group a pandas, Polars or Arrow table on a GPU, and get the same kind of table back.

A *table* is a pandas or Polars DataFrame, a pyarrow Table or RecordBatch, a dict of columns, or one
column by itself. Any other Arrow stream comes back as a pyarrow Table. Results keep every dtype,
name and piece of metadata, and a pandas index moves with its rows. The table is never changed.
Polars and Arrow need pyarrow: ``pip install 'gpusort[tables]'``.

>>> gpusort.tables.sort({"city": ["Oslo", "Lima"], "rain": [763, 6]}, "rain")
{'city': array(['Lima', 'Oslo'], dtype='<U4'), 'rain': array([  6, 763])}
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._core.device_choice import DeviceLike
from ._core.dispatch import explained_by, run
from ._core.types import Array
from ._ops.groups.aggregate import aggregation
from ._ops.tables.duplicates import DropDuplicates
from ._ops.tables.sort import TableArgsort, TableSort
from ._ops.tables.take import TableTake

__all__ = ["aggregate", "argsort", "drop_duplicates", "sort", "take"]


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


@explained_by(DropDuplicates)
def drop_duplicates(
    table: Any,
    by: Any = None,
    *,
    keep: Literal["first", "last"] = "first",
    device: DeviceLike = None,
) -> Any:
    """Return a table with one of the rows that have equal keys. The rows stay in their order.

    Parameters
    ----------
    table : table or column
    by : name or list of names, optional
        The keys. The default is all the columns. Nulls, NaN and NaT all equal each other.
    keep : {"first", "last"}, optional
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `gpusort.sort`.

    Returns
    -------
    table or column
        Of the same type as `table`.

    Examples
    --------
    >>> gpusort.tables.drop_duplicates({"id": [7, 3, 7], "version": [1, 1, 2]}, "id", keep="last")
    {'id': array([3, 7]), 'version': array([1, 2])}
    """
    return run(DropDuplicates(table, by, keep=keep), device)


@explained_by(aggregation)
def aggregate(
    table: Any,
    by: Any,
    outputs: Mapping[Any, tuple[Any, str | float]],
    *,
    device: DeviceLike = None,
) -> Any:
    """Return a table with a row for each group of rows that have equal keys.

    It is pandas' ``groupby(by, as_index=False, dropna=False).agg(**outputs)``. Groups come in the
    order of their keys, and missing keys form one group, last. Missing values are skipped. A null,
    NaN and NaT are all missing.

    Parameters
    ----------
    table : table
    by : name or list of names
        The keys, the most significant first. A level of a pandas index may be named too.
    outputs : dict
        For the name of each new column, a column's name and one of the reductions of
        `gpusort.reduce_by_key`.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `gpusort.sort`.

    Returns
    -------
    table
        Of the same type as `table`, with the keys and then the outputs.

    Raises
    ------
    OverflowError
        If a sum of integers does not fit in 64 bits.
    TypeError
        If a column has no such reduction, as strings have no sum.

    Examples
    --------
    >>> sales = {"shop": [2, 1, 2, 1], "price": [5.0, 3.0, 9.0, 4.0]}
    >>> gpusort.tables.aggregate(sales, "shop", {"total": ("price", "sum"), "top": ("price", 0.9)})
    {'shop': array([1, 2]), 'total': array([ 7., 14.]), 'top': array([3.9, 8.6])}
    """
    return run(aggregation(table, by, outputs), device)
