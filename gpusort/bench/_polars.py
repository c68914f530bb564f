"""The benchmarks' cases in Polars, a peer on the CPU that uses every core.

Each function takes the module and NumPy arrays, and returns NumPy arrays. Polars wraps and unwraps
numbers without a copy, so nearly all of the time is the work itself.
"""

from collections.abc import Sequence
from typing import Any

from .._core.types import Array

NAME = "polars"


def _columns(frame: Any) -> tuple[Array, ...]:
    return tuple(column.to_numpy() for column in frame)


def sort(pl: Any, a: Array) -> Any:
    return pl.Series(a).sort().to_numpy()


def argsort(pl: Any, a: Array) -> Any:
    return pl.Series(a).arg_sort().to_numpy()


def sort_by_key(pl: Any, keys: Array, values: Array) -> Any:
    frame = pl.DataFrame({"keys": keys, "values": values})
    return _columns(frame.sort("keys", maintain_order=True))


def lexsort(pl: Any, keys: Array) -> Any:
    frame = pl.DataFrame({str(i): key for i, key in enumerate(keys[::-1])})
    return _columns(frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)))


def unique_with_inverse(pl: Any, a: Array) -> Any:
    column = pl.Series(a)
    return column.unique().sort().to_numpy(), (column.rank("dense") - 1).to_numpy()


def top_k(pl: Any, a: Array, k: int) -> Any:
    best = pl.DataFrame({"a": a}).with_row_index().top_k(k, by="a")
    return _columns(best.sort("a", descending=True).select("a", "index"))


def median(pl: Any, a: Array) -> Any:
    return pl.Series(a).median()


def percentile(pl: Any, a: Array, q: Sequence[float]) -> Any:
    outputs = {str(p): pl.col("a").quantile(p / 100, "linear") for p in q}
    return pl.DataFrame({"a": a}).select(**outputs).to_numpy()[0]


def searchsorted(pl: Any, a: Array, v: Array) -> Any:
    return pl.Series(a).search_sorted(pl.Series(v), "left").to_numpy()


def rankdata(pl: Any, a: Array) -> Any:
    return pl.Series(a).rank().to_numpy()
