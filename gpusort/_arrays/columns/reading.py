"""Chooses the reader for a container, a sequence or an array, and joins a table's columns.

A *container* is a column or a table of pandas, Polars or Arrow. A reader is imported only when one
of its library's objects arrives, so none of those libraries is a dependency.
"""

import functools
import importlib
import sys
from collections import deque
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ... import _native
from ..._core.types import Array, is_bfloat16
from ..conversions import from_sequence, holds, unbroadcast, wide_dtype
from .categories import Categories
from .column import Column
from .numbers import NarrowNumbers
from .objects import STOPS_AT_NUL, Objects, missing_in, nulls_in_strings

SEQUENCES = (list, tuple, range, deque)
_CONTAINERS = {
    "pandas": ("Series", "Index", "DataFrame", "api.extensions.ExtensionArray"),
    "polars": ("Series", "DataFrame"),
}
_ARROW_METHODS = ("__arrow_c_array__", "__arrow_c_stream__")


@functools.lru_cache(maxsize=256)
def library_of_container(container: type) -> str | None:
    """Return "pandas", "polars" or "arrow", or None if this is no type of container."""
    for library, names in _CONTAINERS.items():
        if module := sys.modules.get(library):
            types = tuple(functools.reduce(getattr, name.split("."), module) for name in names)
            if issubclass(container, types):  # type: ignore[arg-type]
                return library
    return "arrow" if any(hasattr(container, name) for name in _ARROW_METHODS) else None


def import_reader(container: type, package: str | None) -> ModuleType:
    """Return the module of `package` that is named for the container's library."""
    try:
        return importlib.import_module(f".{library_of_container(container)}", package)
    except ImportError as error:
        message = f"reading a {container.__name__} needs pyarrow: pip install 'gpusort[tables]'"
        raise ImportError(message, name="pyarrow") from error


def is_container(a: Any) -> bool:
    """Return whether `a` is a column or a table of pandas, Polars or Arrow."""
    container: type = type(a)
    return library_of_container(container) is not None


def _values(column: Column | Array) -> Array:
    return column.values() if isinstance(column, Column) else column


def _joined(
    columns: Sequence[Column | Array], axis: int, is_compared: bool, table: Any = None
) -> Column | Array:
    """Return the columns stacked along `axis`, in the dtype that the table's library chooses.

    Raises TypeError if that array would lose a value or, when `is_compared`, the order of
    categories.
    """
    categories = [column for column in columns if isinstance(column, Categories)]
    if is_compared and not all(column.has_ascending_numbers() for column in categories):
        raise TypeError(
            "a NumPy array cannot hold the order of these columns' categories; "
            "pass them one by one, or to sort_by_key as a tuple of keys"
        )
    parts = list(map(_values, columns))
    is_stacked = bool(parts) and not hasattr(table, "to_numpy")
    matrix = np.stack(parts, axis) if is_stacked else np.asarray(table)
    for part in parts:
        # When NumPy stacks times with objects, it turns some of the times into integers.
        loses_times = is_stacked and matrix.dtype.hasobject and part.dtype.kind in "mM"
        if loses_times or not holds(matrix.dtype, part):
            raise TypeError(
                f"these columns become an array of {matrix.dtype}, which cannot hold the values "
                f"of one of {part.dtype}; pass the columns one by one"
            )
    if not (is_compared and matrix.dtype.hasobject and parts):
        return matrix
    each = (c.nulls if isinstance(c, Column) else c != c for c in columns)
    nulls = np.stack([np.zeros(parts[0].shape, bool) if n is None else n for n in each], axis)
    return Objects(matrix, nulls) if nulls.any() else matrix


def read_container(a: Any, is_compared: bool) -> Column | Array | None:
    """Return a container as a Column or an array, or None if `a` is not a container.

    `is_compared` is true if the elements will be compared, so that their order must be kept too.
    """
    container: type = type(a)
    if hasattr(container, "to_dask_array"):  # A Dask table or column is computed first.
        return read_container(a.compute(), is_compared)
    if not is_container(a):
        return None
    reader = import_reader(container, __package__)
    columns = reader.columns_of(a)
    if columns is None:
        return reader.read(a)  # type: ignore[no-any-return]
    return _joined(list(map(reader.read, columns)), 1, is_compared, a)


def _has_container(a: Any) -> bool:
    """Return whether `a` is a container, or a sequence that has one at any depth."""
    if not isinstance(a, SEQUENCES):
        return is_container(a)
    return len(a) > 0 and not np.isscalar(a[0]) and any(map(_has_container, a))


def _read_row(row: Any, is_compared: bool) -> Column | Array:
    if isinstance(row, SEQUENCES):
        return read_sequence(row, is_compared)
    column = read_container(row, is_compared)
    return np.asarray(row) if column is None else column


def read_sequence(a: Sequence[Any], is_compared: bool) -> Column | Array:
    """Return a sequence as a Column or an array. Rows that are containers join as a table's do."""
    if not _has_container(a):
        return from_sequence(a)
    return _joined([_read_row(row, is_compared) for row in a], 0, is_compared)


def _nans_in(a: Array) -> Array:
    try:
        return np.asarray(a != a)
    except TypeError:  # pandas' NA has no truth value.
        return missing_in(a)


def _read_strings(a: Array) -> Column | Array:
    own = unbroadcast(np.asarray(a))
    if hasattr(a.dtype, "na_object") and (nulls := nulls_in_strings(own)).any():
        return Objects(a, np.broadcast_to(nulls, a.shape), are_strings=True)
    if STOPS_AT_NUL and not _native.pack_strings(own.reshape(-1))[1].all():
        return Objects(a, None, are_strings=True)
    return a


def read_array(a: Array) -> Column | Array:
    """Return `a` itself, or a Column if NumPy would sort or group its elements wrongly."""
    if a.dtype.kind == "T":
        return _read_strings(a)
    if a.dtype.kind == "O":
        nans = _nans_in(unbroadcast(a))
        return Objects(a, np.broadcast_to(nans, a.shape)) if nans.any() else a
    dtype = wide_dtype(a.dtype)
    return a if dtype is None or is_bfloat16(a.dtype) else NarrowNumbers(a, dtype)
