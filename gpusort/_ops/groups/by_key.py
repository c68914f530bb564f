"""reduce_by_key, rank_by_key and top_k_by_key."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._arrays.columns.column import Column
from ..._arrays.device_view import DeviceView
from ..._arrays.groups import RANK_METHODS
from ..._arrays.groups.outputs import Kind, Output
from ..._arrays.libraries import device_view
from ..._arrays.operands import operand, read_sortable, unmasked
from ..._arrays.tables.column import TableColumn
from ..._arrays.tables.reading import read_column
from ..._arrays.tables.requests import MAX_ROWS
from ..._arrays.tables.resident import ResidentColumn
from ..._arrays.transfers import uploadable
from ..._core.device_choice import DeviceLike
from ..._core.dispatch import explained_by, run
from ..._core.operation import Operation, to_user
from ..._core.request import Operand
from ..._core.types import Array
from ..rows import RowOperation
from .operation import Grouped, GroupOperation
from .reductions import read_count, read_reduction


class _WithoutValues(RowOperation):
    """A call on device arrays whose results are empty."""

    def __init__(
        self, function: str, operands: Sequence[Operand], build: Callable[..., Operation]
    ) -> None:
        self.function, self.build = function, build
        self.settle(operands, is_trivial=True)

    def numpy(self, *operands: Array) -> Any:
        operation = self.build(*operands)
        return operation.delivered(operation.run_cpu())


def _read_resident(function: str, label: str, a: Any, keeps_values: bool) -> Operand:
    array = read_sortable(a, keeps_values)
    if isinstance(array, Column) or array.dtype.hasobject:
        raise TypeError(
            f"{label} has nulls, categories or strings, which cannot be grouped beside a device "
            "array; move that to the host with gpusort.to_host"
        )
    if len(array.shape) != 1:
        raise ValueError(f"{label} must have one dimension, but has shape {array.shape}")
    return uploadable(unmasked(function, array))


def _as_array(column: Any) -> Any:
    try:
        return to_user(column) if isinstance(column, DeviceView) else operand(column)
    except TypeError as error:
        raise TypeError(
            "no NumPy array can hold one of the results, such as integers past 2^53 beside a null; "
            "use gpusort.tables.aggregate, which keeps each column's type"
        ) from error


class _Call:
    """The arguments of one of the three functions, apart from its arrays."""

    def __init__(
        self, function: str, keys: Any, value_labels: list[str], outputs: list[Output]
    ) -> None:
        self.function, self.outputs, self.is_tuple = function, outputs, isinstance(keys, tuple)
        self.keys = keys if self.is_tuple else (keys,)
        if not self.keys:
            raise TypeError(f"{function} needs at least one array of keys, not an empty tuple")
        key_labels = [f"keys[{i}]" for i in range(len(self.keys))] if self.is_tuple else ["keys"]
        self.labels, self.gives_keys = [*key_labels, *value_labels], function == "reduce_by_key"

    def _read_each(self, read: Callable[[str, Any], Any], arrays: Sequence[Any]) -> list[Any]:
        """An array that is passed twice is read once, and so uploads once."""
        known: dict[int, Any] = {}
        for label, a in zip(self.labels, arrays, strict=True):
            if id(a) not in known:
                known[id(a)] = read(label, a)
        return [known[id(a)] for a in arrays]

    def _of_columns(self, columns: Sequence[TableColumn]) -> GroupOperation:
        for label, column in zip(self.labels, columns, strict=True):
            if column.length != columns[0].length:
                raise ValueError(
                    f"{label} has {column.length} elements, but {self.labels[0]} has "
                    f"{columns[0].length}"
                )
        keys, values = columns[: len(self.keys)], columns[len(self.keys) :]
        wanted = list(zip(values, self.outputs, strict=True))
        operation = GroupOperation(self.function, keys, wanted, self.gives_keys)
        operation.then(functools.partial(self._arranged, values))
        return operation

    def _arranged(self, values: Sequence[TableColumn], found: Grouped) -> Any:
        results = []
        for column, output, own in zip(values, self.outputs, found.outputs, strict=True):
            keeps_zone = output.kind.adds_values and own.dtype.kind == "M"
            results.append(_as_array(column.wrap_computed(own) if keeps_zone else own))
        if not self.gives_keys:
            return results[0]
        keys = tuple(map(_as_array, found.keys))
        return keys if self.is_tuple else keys[0], *results

    def _on_host(self, *arrays: Any) -> Operation:
        hint = "; a tuple means several arrays of keys" if self.is_tuple else ""
        return self._of_columns(self._read_each(functools.partial(read_column, hint=hint), arrays))

    def operation(self, *values: Any) -> Operation:
        arrays = (*self.keys, *values)
        if not any(device_view(a, keeps_values=False) for a in arrays):
            return self._on_host(*arrays)
        read = functools.partial(_read_resident, self.function, keeps_values=self.gives_keys)
        operands = self._read_each(read, arrays)
        columns = self._read_each(ResidentColumn, operands)
        for column in columns[len(self.keys) :]:
            if column.number_dtype is None:
                raise TypeError(
                    f"beside a device array, {column.label} must hold bools, real numbers or times"
                )
        operation = self._of_columns(columns)
        if operation.is_trivial:
            return _WithoutValues(self.function, operands, self._on_host)
        if operation.size > MAX_ROWS:
            raise ValueError(
                f"{self.function} takes device arrays of up to {MAX_ROWS} elements, not "
                f"{operation.size}; move them to the host with gpusort.to_host"
            )
        operation.find_home(operands)
        return operation


def _reduce_by_key(keys: Any, *values: Any, how: Any) -> Operation:
    is_each = isinstance(how, tuple | list)
    outputs = list(map(read_reduction, how)) if is_each else [read_reduction(how)] * len(values)
    if len(outputs) != len(values):
        raise ValueError(f"how has {len(outputs)} reductions for {len(values)} arrays of values")
    labels = [f"values[{i}]" for i in range(len(values))]
    return _Call("reduce_by_key", keys, labels, outputs).operation(*values)


def _rank_by_key(keys: Any, a: Any, method: str, *, descending: Any) -> Operation:
    method = "ordinal" if method == "first" else method
    if method not in RANK_METHODS:
        raise ValueError(f"method must be one of {', '.join(RANK_METHODS)}, not {method!r}")
    if isinstance(descending, str) or np.ndim(descending):
        raise TypeError(f"rank_by_key takes one bool as descending, not {descending!r}")
    output = Output(Kind.RANKS, bool(descending), RANK_METHODS.index(method))
    return _Call("rank_by_key", keys, ["a"], [output]).operation(a)


def _top_k_by_key(keys: Any, a: Any, k: int, *, mode: str) -> Operation:
    if mode not in ("largest", "smallest"):
        raise ValueError(f"mode must be 'largest' or 'smallest', not {mode!r}")
    output = Output(Kind.LEADERS, mode == "largest", min(read_count("k", k, 0), sys.maxsize))
    return _Call("top_k_by_key", keys, ["a"], [output]).operation(a)


@explained_by(_reduce_by_key)
def reduce_by_key(keys: Any, *values: Any, how: Any, device: DeviceLike = None) -> tuple[Any, ...]:
    """Reduce the values that have equal keys, as pandas' ``groupby(keys, dropna=False)`` does.

    Groups come in the order of their keys, and missing keys form one group, last. Missing values
    are skipped. A null, NaN and NaT are all missing.

    Parameters
    ----------
    keys : array_like, column or device array, or a tuple of them
        One-dimensional. A tuple means several keys, the most significant first.
    *values : array_like, column or device array
        Each is one-dimensional, and as long as `keys`.
    how : str or float, or a tuple with one for each of `values`
        One of "count", "sum", "mean", "var", "std", "min", "max", "median", "nunique", "first" and
        "last", or a number from 0 to 1 for a linear quantile. "var" and "std" divide by n - 1.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    tuple of array
        The distinct keys, and then a result for each of `values`. Keys that came as a tuple return
        as one. If any operand is on a GPU, they all are.

    Raises
    ------
    OverflowError
        If a sum of integers does not fit in 64 bits.
    TypeError
        If the values have no such reduction, as strings have no sum.

    Examples
    --------
    >>> price = [4.0, 1.0, 6.0, np.nan]
    >>> gpusort.reduce_by_key([7, 3, 7, 3], price, price, how=("mean", "count"))
    (array([3, 7]), array([1., 5.]), array([1, 2]))
    """
    return run(_reduce_by_key(keys, *values, how=how), device)  # type: ignore[no-any-return]


@explained_by(_rank_by_key)
def rank_by_key(
    keys: Any,
    a: Any,
    method: str = "average",
    *,
    descending: bool = False,
    device: DeviceLike = None,
) -> Any:
    """Return the rank of each element among those that have the same key, from 1.

    Parameters
    ----------
    keys : array_like, column or device array, or a tuple of them
        As for `reduce_by_key`.
    a : array_like, column or device array
        As long as `keys`. A missing value has the rank NaN.
    method : {"average", "min", "max", "dense", "ordinal"}, optional
        As for `rankdata`. "ordinal" may be called "first", as in pandas.
    descending : bool, optional
        Give rank 1 to the greatest.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array of float64
        In the order of `a`.

    Examples
    --------
    >>> gpusort.rank_by_key([7, 3, 7, 7], [30, 99, 10, 30])
    array([2.5, 1. , 1. , 2.5])
    """
    return run(_rank_by_key(keys, a, method, descending=descending), device)


@explained_by(_top_k_by_key)
def top_k_by_key(
    keys: Any, a: Any, k: int, *, mode: str = "largest", device: DeviceLike = None
) -> Any:
    """Return the positions of the best `k` elements among those that have the same key.

    Parameters
    ----------
    keys : array_like, column or device array, or a tuple of them
        As for `reduce_by_key`.
    a : array_like, column or device array
        As long as `keys`. Missing values are the worst in either mode.
    k : int
        A smaller group gives all its elements.
    mode : {"largest", "smallest"}, optional
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array of int64
        Group after group in the order of the keys, each with its best first. Ties go by position.

    Examples
    --------
    >>> gpusort.top_k_by_key([7, 3, 7, 7], [20, 99, 10, 30], 2)
    array([1, 3, 0])
    """
    return run(_top_k_by_key(keys, a, k, mode=mode), device)
