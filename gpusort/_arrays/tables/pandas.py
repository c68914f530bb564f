"""pandas' frames, Series, indexes and arrays. Whatever pandas counts as missing is null."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._core.types import INT64, Array, Dtype
from .column import TableColumn
from .ndarrays import CodesColumn, NumpyColumn, numpy_column
from .table import LoneColumn, NewColumn, Table, label_of

_MASKED_ARRAYS = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
# pandas warns about a frame whose columns are in more arrays than this.
_MAX_BLOCK_COUNT = 100


class _OtherColumn(TableColumn):
    """An extension array that only pandas can move."""

    def __init__(self, label: str, array: Any) -> None:
        super().__init__(label, len(array))
        self.array = array

    @property
    def nbytes(self) -> int:
        return int(self.array.nbytes)

    def take(self, positions: Array) -> Any:
        return self.array.take(positions)

    @functools.cached_property
    def stand_in(self) -> TableColumn:
        array, dtype = self.array, self.array.dtype
        if isinstance(dtype, pd.StringDtype):
            return numpy_column(self.label, np.asarray(array, object))
        if not isinstance(dtype, pd.SparseDtype):
            raise self.refuse_as_key(dtype)
        values, nulls = np.zeros(self.length, dtype.subtype), np.asarray(array.isna())
        values[~nulls] = np.asarray(array[~nulls], dtype.subtype) if nulls.any() else array
        return numpy_column(self.label, values, mask=nulls)

    @property
    def missing(self) -> Array:
        return np.asarray(self.array.isna())

    @property
    def number_dtype(self) -> Dtype | None:
        return self.stand_in.number_dtype if isinstance(self.array.dtype, pd.SparseDtype) else None


class _Periods(NumpyColumn):
    """They are compared as durations, but are none."""

    @property
    def number_dtype(self) -> None:
        return None


class _Positions(TableColumn):
    """Where each row came from."""

    @property
    def nbytes(self) -> int:
        return 0

    def take(self, positions: Array) -> Array:
        return positions


def _may_be_evenly_spaced(positions: Array) -> bool:
    count = len(positions)
    return count < 3 or positions[-1] - positions[0] == (positions[1] - positions[0]) * (count - 1)


def _array_of_computed(source: Any, values: Array) -> Any:
    """As in pandas, what is computed from a nullable dtype is nullable too."""
    dtype = source.dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.array(values).view(dtype) if values.dtype.kind == "M" else values
    if isinstance(dtype, pd.ArrowDtype):
        from .arrow import array_of_computed

        return pd.arrays.ArrowExtensionArray(array_of_computed(dtype.pyarrow_dtype, values))
    if not isinstance(source, _MASKED_ARRAYS):
        return values
    is_float = values.dtype.kind == "f"
    return (pd.arrays.FloatingArray if is_float else pd.arrays.IntegerArray)(
        values, values != values
    )


def _read_array(label: str, array: Any) -> TableColumn:
    column = _column_of(label, array)
    column.wrap_computed = functools.partial(_array_of_computed, array)
    return column


def _column_of(label: str, array: Any) -> TableColumn:
    """The column moves as a NumPy array if that has its dtype, and else as an extension array."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype) or type(array) is pd.arrays.NumpyExtensionArray:
        return numpy_column(label, np.asarray(array), nan_is_null=True)
    if isinstance(array, _MASKED_ARRAYS):  # pandas has no public way to these without a copy.
        return NumpyColumn(label, array._data, type(array), array._mask)
    if isinstance(dtype, pd.CategoricalDtype):
        wrap = functools.partial(pd.Categorical.from_codes, dtype=dtype, validate=False)
        return CodesColumn(label, array.codes, wrap, len(dtype.categories))
    if isinstance(dtype, pd.DatetimeTZDtype):
        times = array.asi8.view(f"M8[{dtype.unit}]")
        return NumpyColumn(label, times, lambda moved: pd.array(moved, copy=False).view(dtype))
    if isinstance(dtype, pd.PeriodDtype):
        steps = array.asi8.view("m8[ns]")  # Which has the same NaT.
        return _Periods(label, steps, lambda moved: type(array)(moved.view(INT64), dtype=dtype))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        from .arrow import read_column

        return read_column(label, array.__arrow_array__(), dtype.__from_arrow__)
    return _OtherColumn(label, array)


class _Index:
    """An index, which moves as one column, or as the codes of each of its levels."""

    def __init__(self, index: Any, label: str = "the index") -> None:
        self.index = index
        self.carried: list[TableColumn]
        if isinstance(index, pd.MultiIndex):
            self.carried = [NumpyColumn(label, np.asarray(codes)) for codes in index.codes]
        else:
            is_range = isinstance(index, pd.RangeIndex)
            self.carried = [] if is_range else [_read_array(label, index.array)]
            # In even steps, a range stays one and times keep a frequency.
            if is_range or (index.dtype.kind in "mM" and getattr(index, "freq", None)):
                self.carried.append(_Positions(label, len(index)))

    def assembled(self, moved: Callable[[TableColumn], Any]) -> Any:
        index, arrays = self.index, list(map(moved, self.carried))
        if isinstance(index, pd.MultiIndex):
            return pd.MultiIndex(index.levels, arrays, names=index.names, verify_integrity=False)
        values = arrays[0]
        if isinstance(self.carried[-1], _Positions) and _may_be_evenly_spaced(arrays[-1]):
            return index.take(arrays[-1])
        if isinstance(index, pd.RangeIndex) and (index.start, index.step) != (0, 1):
            values = values * index.step + index.start
        return pd.Index(values, index.dtype, copy=False, name=index.name, tupleize_cols=False)

    def levels_named(self, name: Hashable) -> list[TableColumn]:
        numbers = [i for i, own in enumerate(self.index.names) if own == name and own is not None]
        label = f"index level {name!r}"
        return [_read_array(label, self.index.get_level_values(i).array) for i in numbers]


def _series(array: Any, index: Any) -> Any:
    """Without its dtype, pandas would look for a better one for objects."""
    return pd.Series(array, index, array.dtype, copy=False)


def _frame_of(columns: Sequence[NewColumn]) -> Any:
    frame = pd.DataFrame({i: _series(new.data, None) for i, new in enumerate(columns)}, copy=False)
    frame.columns = pd.Index([new.name for new in columns])
    return frame


class _Series(LoneColumn):
    def __init__(self, series: Any, label: str) -> None:
        super().__init__(_read_array(label, series.array), series.name)
        self.series, self.index = series, _Index(series.index)

    @property
    def carried(self) -> Sequence[TableColumn]:
        return [self.column, *self.index.carried]

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        series = _series(moved(self.column), self.index.assembled(moved))
        return self.series._constructor(series, copy=False).__finalize__(self.series, "take")

    def summary(self, columns: Sequence[NewColumn]) -> Any:
        return _frame_of(columns).__finalize__(self.series, "groupby")

    def lone_summary(self, column: NewColumn) -> Any:
        return _series(column.data, None).rename(column.name)

    def keys_beside_columns(self, name: Hashable) -> list[TableColumn]:
        return self.index.levels_named(name)


class _LoneIndex(LoneColumn):
    def __init__(self, index: Any, label: str) -> None:
        if isinstance(index, pd.MultiIndex):
            raise TypeError("a MultiIndex is not one column; pass its to_frame()")
        self.index = _Index(pd.Index(index.array, index.dtype, False, index.name, False), label)
        super().__init__(self.index.carried[0], index.name)

    @property
    def carried(self) -> Sequence[TableColumn]:
        return self.index.carried

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        return self.index.assembled(moved)


class _LoneArray(LoneColumn):
    def __init__(self, array: Any, label: str) -> None:
        super().__init__(_read_array(label, array))
        self.dtype = array.dtype

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        return pd.array(moved(self.column), self.dtype, copy=False)


class _Frame(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__(len(frame), frame.columns.tolist())
        self.frame, self.index = frame, _Index(frame.index)

    @functools.cached_property
    def columns(self) -> Sequence[TableColumn]:
        arrays = (series.array for _, series in self.frame.items())
        return list(map(_read_array, self.labels, arrays))

    @property
    def carried(self) -> Sequence[TableColumn]:
        return [*self.columns, *self.index.carried]

    def assembled(self, moved: Callable[[TableColumn], Any], length: int) -> Any:
        index = self.index.assembled(moved)
        columns = {i: _series(moved(column), index) for i, column in enumerate(self.columns)}
        frame = pd.DataFrame(columns, index, copy=False)
        if sum(isinstance(dtype, np.dtype) for dtype in frame.dtypes) > _MAX_BLOCK_COUNT:
            frame = frame.copy()  # Which joins them.
        frame.columns = self.frame.columns
        return self.frame._constructor(frame, copy=False).__finalize__(self.frame, "take")

    def take(self, positions: Array) -> Any:
        """pandas is quicker over many columns, but trusts Arrow's offsets and lacks its views."""
        frame, dtypes = self.frame, self.frame.dtypes.tolist()
        if any(isinstance(dtype, pd.ArrowDtype) for dtype in (*dtypes, frame.index.dtype)):
            return super().take(positions)
        for number, dtype in enumerate(dtypes):
            if isinstance(dtype, pd.StringDtype):
                _read_array(
                    label_of(self.names[number]), frame.iloc[:, number].array
                ).check_buffers()
        for column in self.index.carried:
            column.check_buffers()
        return self.frame.take(positions)

    def summary(self, columns: Sequence[NewColumn]) -> Any:
        frame = self.frame._constructor(_frame_of(columns), copy=False)
        return frame.__finalize__(self.frame, "groupby")

    def keys_beside_columns(self, name: Hashable) -> list[TableColumn]:
        return self.index.levels_named(name)


def read(a: Any, label: str) -> Table:
    if isinstance(a, pd.DataFrame):
        return _Frame(a)
    if isinstance(a, pd.Series):
        return _Series(a, label)
    return _LoneIndex(a, label) if isinstance(a, pd.Index) else _LoneArray(a, label)
