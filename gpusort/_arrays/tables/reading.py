"""Chooses the reader for a table, or for a column that stands alone or in a dict."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..._core.types import Array
from ..columns.reading import SEQUENCES, import_reader, is_container
from ..conversions import from_sequence
from ..libraries import device_view, host_array
from ..masks import is_masked
from ..operands import check_size
from .column import TableColumn
from .ndarrays import SubclassColumn, numpy_column
from .table import DictTable, LoneColumn, Table, label_of


def _read_array(label: str, a: Array) -> TableColumn:
    check_size(a)
    if a.ndim != 1:
        raise ValueError(f"{label} must have one dimension, but has shape {a.shape}")
    if type(a) in (np.ndarray, np.memmap):
        return numpy_column(label, np.asarray(a))
    if not is_masked(a) or a.dtype.names:
        return SubclassColumn(label, a)

    def wrap(values: Array, mask: Array) -> Array:
        return np.ma.array(values, mask=mask, fill_value=a.fill_value, hard_mask=a.hardmask)  # type: ignore[attr-defined]

    return numpy_column(label, np.asarray(a), wrap, np.ma.getmaskarray(a))


def _array_of(label: str, sequence: Any) -> Array:
    try:
        return from_sequence(sequence)
    except ValueError as error:
        raise ValueError(f"{label} is no array; pyarrow.array can hold lists: {error}") from None


def _read(a: Any, label: str) -> Table:
    found: Table | TableColumn
    if isinstance(a, np.ndarray):
        found = _read_array(label, a)
    elif isinstance(a, SEQUENCES):
        found = _read_array(label, _array_of(label, a))
    elif device_view(a, keeps_values=False):
        raise TypeError(
            f"{label} is on a GPU, and gpusort.tables takes columns on the host; "
            "pass arrays that are on a GPU to gpusort.sort_by_key or gpusort.take"
        )
    elif is_container(a) and not hasattr(a, "to_dask_array"):
        found = import_reader(type(a), __package__).read(a, label)
    else:
        hint = "; compute it first" if hasattr(a, "collect") or hasattr(a, "compute") else ""
        subject = "this" if label == label_of(None) else label
        raise TypeError(
            "gpusort.tables takes a pandas or Polars DataFrame, an Arrow table, a dict of columns "
            f"or one column, but {subject} is of type {type(a).__name__}{hint}"
        )
    return found if isinstance(found, Table) else LoneColumn(found)


def _read_member(name: Hashable, a: Any) -> Table:
    member = _read(a, label_of(name))
    if not isinstance(member, LoneColumn):
        raise TypeError(f"{label_of(name)} is a whole table, a {type(a).__name__}")
    return member


def read_table(a: Any) -> Table:
    if isinstance(a, Mapping):
        return DictTable({name: _read_member(name, column) for name, column in a.items()})
    name = getattr(a, "name", None) if is_container(a) and not hasattr(a, "columns") else None
    return _read(a, label_of(None if isinstance(name, str) and not name else name))


def read_column(label: str, a: Any, hint: str = "") -> TableColumn:
    """Read one column for a function on arrays, which takes whatever NumPy can make an array of."""
    if hasattr(a, "to_dask_array"):
        a = a.compute()
    if not (is_container(a) or isinstance(a, SEQUENCES)):
        a = host_array(a)
    if isinstance(a, np.ndarray) and a.ndim != 1:
        raise ValueError(f"{label} must have one dimension, but has shape {a.shape}{hint}")
    table = _read(a, label)
    if not isinstance(table, LoneColumn):
        raise TypeError(f"{label} is a whole table, a {type(a).__name__}; pass its columns instead")
    return table.column
