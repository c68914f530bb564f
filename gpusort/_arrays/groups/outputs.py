"""The outputs of an aggregation, and their dtypes. csrc/ops/operations.h has the same kinds."""

import enum
from typing import NamedTuple

import numpy as np

from ..._core.buffers import Buffers, Layout
from ..._core.types import FLOAT64, INT64, Dtype, numpy_dtype
from ..tables.column import Key


class Kind(enum.IntEnum):
    COUNT = 0
    SUM = 1
    MEAN = 2
    VARIANCE = 3
    DEVIATION = 4
    LEAST = 5
    FIRST = 6
    LAST = 7
    MEDIAN = 8
    QUANTILE = 9
    DISTINCT = 10
    LEADERS = 11
    RANKS = 12

    @property
    def picks_rows(self) -> bool:
        return Kind.LEAST <= self <= Kind.LAST

    @property
    def sorts_values(self) -> bool:
        return self >= Kind.MEDIAN

    @property
    def reads_rows(self) -> bool:
        """Whether it needs to know where the sorted values came from."""
        return self >= Kind.LEADERS

    @property
    def compares_values(self) -> bool:
        return self.sorts_values or self == Kind.LEAST

    @property
    def adds_values(self) -> bool:
        return Kind.SUM <= self <= Kind.DEVIATION or self in (Kind.MEDIAN, Kind.QUANTILE)


class Output(NamedTuple):
    """The kinds that pick rows, and LEADERS, give positions."""

    kind: Kind
    descending: bool = False
    parameter: int = 0  # The number of leaders, or the place of a method in RANK_METHODS.
    fraction: float = 0.5
    values: Buffers | None = None  # Real numbers, times or bits. None stands for zeros.
    takes_rows: bool = False  # A GPU may give the picked values in place of their positions.

    @property
    def value_dtype(self) -> Dtype:
        is_bool = self.values is None or self.values.layout == Layout.BITS
        return np.dtype(bool) if is_bool else self.values.dtype.newbyteorder("=")  # type: ignore[union-attr]

    @property
    def value_key(self) -> Key:
        """A key that sorts the values in the output's direction, with the missing ones last."""
        assert self.values is not None
        return Key(
            self.values,
            self.descending,
            numpy_dtype(self.values.dtype).kind in "fmM",
            compares_truth=True,
        )

    @property
    def dtype(self) -> Dtype:
        """As in pandas, except that the sum of any integers has 64 bits, as in NumPy."""
        kind, own = self.kind, numpy_dtype(self.value_dtype)
        if not kind.adds_values:
            return FLOAT64 if kind == Kind.RANKS else INT64
        if own.kind in "mM":
            return np.dtype(own.str.replace("M8", "m8")) if kind == Kind.DEVIATION else own
        if own.kind == "f" and kind != Kind.QUANTILE:
            return np.promote_types(own, np.float32)
        if kind == Kind.SUM:
            return np.dtype(np.uint64) if own.kind == "u" else INT64
        return FLOAT64


class OutputOverflowError(OverflowError):
    """An output does not fit its dtype."""

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.output = output
