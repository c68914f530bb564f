"""Finds the reader for a container. A library is imported only once one of its objects is here."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

import numpy as np

from .._conversions import holds
from .._types import FLOAT32, USER_DEFINED, Array
from ._categories import Categories
from ._column import Column, any_or_none
from ._numbers import NarrowNumbers
from ._objects import Objects

_CONTAINERS = {
    "pandas": ("Series", "Index", "DataFrame", "api.extensions.ExtensionArray"),
    "polars": ("Series", "DataFrame"),
}
_ARROW_METHODS = ("__arrow_c_array__", "__arrow_c_stream__")
_WIDE_DTYPES = (np.dtype(np.int8), FLOAT32, np.dtype(np.complex64))


@functools.lru_cache(maxsize=256)
def _reader_of(container: type) -> ModuleType | None:
    for library, names in _CONTAINERS.items():
        if module := sys.modules.get(library):
            types = tuple(functools.reduce(getattr, name.split("."), module) for name in names)
            if issubclass(container, types):  # type: ignore[arg-type]
                return importlib.import_module(f"._{library}", __package__)
    if not any(hasattr(container, name) for name in _ARROW_METHODS):
        return None
    try:
        return importlib.import_module("._arrow", __package__)
    except ImportError as error:
        message = f"reading a {container.__name__} needs pyarrow: pip install pyarrow"
        raise ImportError(message, name="pyarrow") from error


def is_container(a: Any) -> bool:
    """Whether `a` is a column or a table of pandas, Polars or Arrow."""
    container: type = type(a)
    return _reader_of(container) is not None


def _values(column: Column | Array) -> Array:
    return column.values() if isinstance(column, Column) else column


def _read_table(table: Any, columns: list[Column | Array], is_compared: bool) -> Column | Array:
    """As a matrix, in the dtype that its library chooses for all its columns."""
    if is_compared and any(isinstance(column, Categories) for column in columns):
        raise TypeError(
            "a NumPy array cannot hold the order of this table's categories; "
            "pass its columns one by one, or to sort_by_key as a tuple of keys"
        )
    parts = list(map(_values, columns))
    matrix = np.asarray(table) if hasattr(table, "to_numpy") or not parts else np.stack(parts, 1)
    for part in parts:
        if not holds(matrix.dtype, part):
            raise TypeError(
                f"this table becomes an array of {matrix.dtype}, which cannot hold the values of "
                f"its {part.dtype} column; pass its columns one by one"
            )
    if not (is_compared and matrix.dtype.hasobject and parts):
        return matrix
    each = (c.nulls if isinstance(c, Column) else c != c for c in columns)
    nulls = np.stack([np.zeros(len(matrix), bool) if n is None else n for n in each], 1)
    return Objects(matrix, nulls) if nulls.any() else matrix


def read_container(a: Any, is_compared: bool) -> Column | Array | None:
    """None unless `a` is a container. `is_compared` tells whether its order matters."""
    container: type = type(a)
    reader = _reader_of(container)
    if reader is None:
        return None
    columns = reader.columns_of(a)
    if columns is None:
        return reader.read(a)  # type: ignore[no-any-return]
    return _read_table(a, list(map(reader.read, columns)), is_compared)


def read_array(a: Array) -> Column | Array:
    """`a` itself, unless NumPy's sort would get it wrong."""
    if a.dtype.kind == "O" and (nulls := any_or_none(np.asarray(a != a))) is not None:
        return Objects(a, nulls)
    if a.dtype.isbuiltin == USER_DEFINED:
        for dtype in _WIDE_DTYPES:
            if np.can_cast(a.dtype, dtype):
                return NarrowNumbers(a, dtype)
    return a
