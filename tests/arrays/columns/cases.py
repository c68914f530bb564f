"""Columns of every kind, from pandas, Polars and Arrow.

Each is made from its distinct values in their right order, so the oracle is a list of ranks.
"""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

try:
    import polars as pl
except ImportError:
    pl = None


class Kind(NamedTuple):
    values: list
    make: Callable  # From a list of them, with None for a null.
    fits_numpy: bool = True  # Even with nulls.


class Exporter:
    """It has nothing but the protocol."""

    def __init__(self, array):
        self.array = array

    def __arrow_c_array__(self, requested_schema=None):
        return self.array.__arrow_c_array__(requested_schema)


def from_pandas(dtype, container=pd.Series):
    return lambda values: container(pd.array(values, dtype))


def from_arrow(kind=None):
    """In two chunks, of which one is a slice."""

    def make(values):
        whole = pa.array([*values[:1], *values], kind)
        return pa.chunked_array([whole[1:4], whole[4:]])

    return make


def from_polars(dtype):
    def make(values):
        if pl is None:
            pytest.skip("needs Polars")
        return pl.Series(values, dtype=dtype())

    return make


def arrow_dictionary(labels, ordered):
    def make(values):
        codes = pa.array([None if v is None else labels.index(v) for v in values], pa.uint8())
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, labels, ordered=ordered)])

    return make


def categorical(labels):
    return Kind(labels, lambda values: pd.Series(pd.Categorical(values, labels, ordered=True)))


SMALL = [-128, -1, 0, 5, 127]
IDS = [-(2**63), -(2**63) + 1, 0, 2**60 + 1, 2**60 + 2, 2**63 - 1]
UNSIGNED = [0, 1, 2**63 + 1, 2**63 + 2, 2**64 - 1]
FLOATS = [-np.inf, -1.5, 0.0, 2.0, np.inf]
WORDS = ["", "a", "a\0", "a\0b", "b", "é", "\uffff", "\U0001f600"]
LEVELS = ["low", "medium", "high"]
NAIVE = [dt.datetime(1969, 1, 1), dt.datetime(2024, 1, 1), dt.datetime(2024, 3, 1, 0, 0, 0, 1)]
# The clocks went back between the first two, so the second shows the earlier time.
ZONED = [
    pd.Timestamp(f"2024-10-27 {time}Z").tz_convert("Europe/Oslo")
    for time in ("00:50", "01:10", "09:00")
]
DATES = [dt.date(1, 1, 1), dt.date(2024, 1, 1), dt.date(9999, 12, 31)]
CLOCK = [dt.time(0), dt.time(9, 30), dt.time(23, 59, 59)]
SPANS = [dt.timedelta(-1), dt.timedelta(0), dt.timedelta(seconds=5)]
PRICES = [Decimal("-1.50"), Decimal("9.99"), Decimal("10.00")]
FORTUNES = [Decimal(-(10**30)), Decimal(10**30), Decimal(10**30 + 1)]

KINDS = {
    "pandas float64": Kind(FLOATS, lambda values: pd.Series(values, dtype=float)),
    "pandas Int8": Kind(SMALL, from_pandas("Int8")),
    "pandas Int64": Kind(IDS, from_pandas("Int64"), False),
    "pandas UInt64 index": Kind(UNSIGNED, from_pandas("UInt64", pd.Index), False),
    "pandas Float32 array": Kind(FLOATS, from_pandas("Float32", lambda array: array)),
    "pandas boolean": Kind([False, True], from_pandas("boolean")),
    "pandas string": Kind(WORDS, from_pandas("string[python]")),
    "pandas str": Kind(WORDS, lambda values: pd.Series(values)),
    "pandas objects": Kind(PRICES, lambda values: pd.Series(values, dtype=object)),
    "pandas categories": categorical(LEVELS),
    "pandas sorted categories": categorical(["a", "b", "c"]),
    "pandas number categories": categorical([3, 1, 2]),
    "pandas id categories": categorical(IDS[::-1])._replace(fits_numpy=False),
    "pandas zoned categories": categorical(ZONED[::-1]),
    "pandas times": Kind(NAIVE, from_pandas("datetime64[us]")),
    "pandas durations": Kind(SPANS, from_pandas("timedelta64[ns]")),
    "pandas zoned": Kind(ZONED, from_pandas("datetime64[ns, Europe/Oslo]")),
    "pandas zoned index": Kind(ZONED, from_pandas("datetime64[s, Europe/Oslo]", pd.Index)),
    "pandas periods": Kind(
        list(pd.period_range("1969-11", periods=4, freq="M")), from_pandas("period[M]")
    ),
    "pandas intervals": Kind(list(pd.interval_range(0.0, 3.0)), from_pandas("interval[float64]")),
    "pandas sparse": Kind(FLOATS, lambda values: pd.Series(values, dtype=float).astype("Sparse")),
    "pandas Arrow int64": Kind(IDS, from_pandas("int64[pyarrow]"), False),
    "pandas Arrow dates": Kind(DATES, from_pandas("date32[pyarrow]")),
    "pandas Arrow zoned": Kind(
        ZONED, from_pandas(pd.ArrowDtype(pa.timestamp("us", "Europe/Oslo")))
    ),
    "Arrow int8": Kind(SMALL, from_arrow(pa.int8())),
    "Arrow int64": Kind(IDS, lambda values: pa.array(values, pa.int64()), False),
    "Arrow uint64": Kind(UNSIGNED, from_arrow(pa.uint64()), False),
    "Arrow exporter": Kind(IDS, lambda values: Exporter(pa.array(values, pa.int64())), False),
    "Arrow float16": Kind(FLOATS, lambda values: pa.array(values, pa.float32()).cast(pa.float16())),
    "Arrow bool": Kind([False, True], from_arrow(pa.bool_())),
    "Arrow strings": Kind(WORDS, from_arrow(pa.string())),
    "Arrow string views": Kind(WORDS, from_arrow(pa.string_view())),
    "Arrow binary": Kind([b"", b"\0", b"a", b"\xff"], from_arrow(pa.binary())),
    "Arrow runs": Kind(SMALL, from_arrow(pa.run_end_encoded(pa.int32(), pa.int64()))),
    "Arrow ordered": Kind(LEVELS, arrow_dictionary(LEVELS, True)),
    "Arrow unordered": Kind(sorted(LEVELS), arrow_dictionary(LEVELS, False)),
    "Arrow unordered numbers": Kind([1, 2, 3], arrow_dictionary([3, 1, 2], False)),
    "Arrow zoned": Kind(ZONED, from_arrow(pa.timestamp("ms", "Europe/Oslo"))),
    "Arrow dates": Kind(DATES, from_arrow(pa.date32())),
    "Arrow clock": Kind(CLOCK, from_arrow(pa.time32("s"))),
    "Arrow decimals": Kind(PRICES, from_arrow(pa.decimal128(9, 2))),
    "Arrow long decimals": Kind(FORTUNES, from_arrow(pa.decimal128(38, 0))),
    "Polars Int8": Kind(SMALL, from_polars(lambda: pl.Int8)),
    "Polars Int64": Kind(IDS, from_polars(lambda: pl.Int64), False),
    "Polars Int128": Kind([-(2**100), 1, 2**100, 2**100 + 1], from_polars(lambda: pl.Int128)),
    "Polars Float32": Kind(FLOATS, from_polars(lambda: pl.Float32)),
    "Polars Boolean": Kind([False, True], from_polars(lambda: pl.Boolean)),
    "Polars String": Kind(WORDS, from_polars(lambda: pl.String)),
    "Polars short String": Kind(sorted(LEVELS), from_polars(lambda: pl.String)),
    "Polars Enum": Kind(LEVELS, from_polars(lambda: pl.Enum(LEVELS))),
    "Polars Categorical": Kind(sorted(LEVELS), from_polars(lambda: pl.Categorical)),
    "Polars zoned": Kind(ZONED, from_polars(lambda: pl.Datetime("us", "Europe/Oslo"))),
    "Polars Date": Kind(DATES, from_polars(lambda: pl.Date)),
    "Polars Time": Kind(CLOCK, from_polars(lambda: pl.Time)),
    "Polars Decimal": Kind(PRICES, from_polars(lambda: pl.Decimal(9, 2))),
}


class Sample(NamedTuple):
    kind: Kind
    column: object
    ranks: np.ndarray  # As floats, with NaN for a null.

    def of(self, ranks):
        values = self.kind.values
        return self.kind.make([values[int(rank)] if rank == rank else None for rank in ranks])

    def assert_values(self, result, ranks):
        assert isinstance(result, np.ndarray)
        assert pd.isna(result).tolist() == np.isnan(ranks).tolist()
        for got, rank in zip(result, ranks, strict=True):
            if rank == rank:
                expected = self.kind.values[int(rank)]
                if isinstance(got, np.timedelta64):
                    got = pd.Timedelta(got)
                elif isinstance(got, np.datetime64):
                    is_zoned = isinstance(expected, pd.Timestamp)
                    expected = expected.to_datetime64() if is_zoned else np.datetime64(expected)
                assert (
                    got.item() if isinstance(got, np.floating | np.integer) else got
                ) == expected


def sample_of(name, has_nulls):
    kind, rng = KINDS[name], np.random.default_rng(0)
    ranks = np.repeat([*range(len(kind.values)), *[np.nan] * has_nulls], 3).astype(float)
    sample = Sample(kind, None, rng.permutation(ranks))
    return sample._replace(column=sample.of(sample.ranks))
