"""The jobs of the suite "tables" that are not sorts: each as gpusort and its peers would do it."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import tables
from .._core.types import Array
from .._ops.groups.by_key import rank_by_key, top_k_by_key
from .._ops.isin import isin
from .._ops.rolling import rolling_quantile

_NUMERIC = ("few", "many", "time", "x", "y")
_ROLLING_LENGTH = 1 << 24
# A result is checked in the groups, or at the places, of so many rows.
_CHECKED_GROUP_COUNT, _CHECKED_PLACE_COUNT = 3, 64


@dataclass(frozen=True)
class Job:
    """Each function takes the table first. gpusort's is pyarrow's, and a peer's is its own."""

    label: str
    function: str
    columns: tuple[str, ...]
    run: Callable[..., Any]
    is_answer: Callable[[Any, Any], bool]
    polars: Callable[[Any, Any], Any]  # It also takes the module.
    duckdb: str  # A query of the table `source`.
    pandas: Callable[[Any], Any]
    max_length: int | None = None
    more_share: float = 0  # The part of the input that the job reads twice.
    limit: int | None = None


def _some_places(length: int, count: int) -> list[int]:
    return np.linspace(0, length - 1, count, dtype=int).tolist()  # type: ignore[no-any-return]


def _some_groups(table: Any, by: str) -> Iterator[tuple[Any, Array]]:
    """Yield some keys, each with its rows."""
    import pyarrow.compute as pc

    for key in {table[by][i] for i in _some_places(len(table), _CHECKED_GROUP_COUNT)}:
        yield key, np.asarray(pc.indices_nonzero(pc.equal(table[by], key))).astype(np.intp)


def _aggregate(label: str, by: str, **hows: str) -> Job:
    outputs = {name: (name, how) for name, how in hows.items()}
    calls = ", ".join(f"{how}({name})" for name, how in hows.items())

    def is_answer(table: Any, result: Any) -> bool:
        return all(
            np.isclose(
                result[name][result[by].index(key).as_py()].as_py(),
                getattr(np, how)(table[name].to_numpy()[rows]),
                rtol=1e-12,
            )
            for key, rows in _some_groups(table, by)
            for name, how in hows.items()
        )

    return Job(
        label,
        "aggregate",
        (by, *hows),
        lambda table, device: tables.aggregate(table, by, outputs, device=device),
        is_answer,
        lambda frame, pl: frame.group_by(by).agg(
            getattr(pl.col(n), how)() for n, how in hows.items()
        ),
        f"select {by}, {calls} from source group by {by}",
        lambda frame: frame.groupby(by).agg(**outputs),
    )


def _is_top(table: Any, positions: Array) -> bool:
    keys, x = (table[name].to_numpy() for name in ("many", "x"))
    return all(
        np.array_equal(positions[keys[positions] == key.as_py()], rows[(-x[rows]).argsort()[:3]])
        for key, rows in _some_groups(table, "many")
    )


def _is_rank(table: Any, ranks: Array) -> bool:
    x = table["x"].to_numpy()
    return all(
        np.array_equal(ranks[rows], x[rows].argsort().argsort() + 1)
        for _, rows in _some_groups(table, "many")
    )


def _is_distinct(table: Any, result: Any) -> bool:
    for key, rows in _some_groups(table, "many"):
        firsts = np.sort(np.unique(table["few"].to_numpy()[rows], return_index=True)[1])
        kept = result.take(np.flatnonzero(result["many"].to_numpy() == key.as_py()))
        if not kept.equals(table.take(rows[firsts])):
            return False
    return True


def _first_tenth(column: Any) -> Any:
    return column[: len(column) // 10]


def _is_match(table: Any, matches: Array) -> bool:
    times, at = table["time"].to_numpy(), _some_places(len(table), _CHECKED_PLACE_COUNT)
    return np.array_equal(matches[at], [time in _first_tenth(times) for time in times[at]])


def _rolling(window: int) -> Job:
    def is_answer(table: Any, medians: Array) -> bool:
        x, at = table["x"].to_numpy(), _some_places(len(table), _CHECKED_PLACE_COUNT)
        expected = [np.median(x[i + 1 - window : i + 1]) if i + 1 >= window else np.nan for i in at]
        return np.array_equal(medians[at], expected, equal_nan=True)

    return Job(
        f"rolling median of up to 2^24 x, window {window}",
        "rolling_quantile",
        ("x",),
        lambda table, device: rolling_quantile(table["x"], window, device=device),
        is_answer,
        lambda frame, _: frame["x"].rolling_median(window),
        f"select median(x) over (rows {window - 1} preceding) from source",
        lambda frame: frame["x"].rolling(window).median(),
        max_length=_ROLLING_LENGTH,
    )


def jobs(limit: int | None) -> list[Job]:
    """Some are repeated under `limit`, unless that is None."""
    sums = _aggregate("sum of x, mean of y by many", "many", x="sum", y="mean")
    medians = _aggregate("median of x by many", "many", x="median")
    limited = [replace(job, limit=limit) for job in (sums, medians) if limit]
    return [
        _aggregate("mean of x by few", "few", x="mean"),
        sums,
        _aggregate("sum of x by name", "name", x="sum"),
        medians,
        *(
            _aggregate(f"median of x by {by}", by, x="median")
            for by in ("constant", "serial", "zipf")
        ),
        Job(
            "top 3 of x by many",
            "top_k_by_key",
            ("many", "x"),
            lambda table, device: top_k_by_key(table["many"], table["x"], 3, device=device),
            _is_top,
            lambda frame, pl: frame.group_by("many").agg(pl.col("x").top_k(3)),
            "select many, max(x, 3) from source group by many",
            lambda frame: frame.sort_values("x", ascending=False).groupby("many").head(3),
        ),
        Job(
            "rank of x within many",
            "rank_by_key",
            ("many", "x"),
            lambda table, device: rank_by_key(table["many"], table["x"], device=device),
            _is_rank,
            lambda frame, pl: frame.select(pl.col("x").rank().over("many")),
            "select rank() over (partition by many order by x) from source",
            lambda frame: frame.groupby("many")["x"].rank(),
        ),
        Job(
            "drop duplicates of few, many",
            "drop_duplicates",
            _NUMERIC,
            functools.partial(tables.drop_duplicates, by=["few", "many"]),
            _is_distinct,
            lambda frame, _: frame.unique(["few", "many"], keep="first", maintain_order=True),
            "select distinct on (few, many) * from source",
            lambda frame: frame.drop_duplicates(["few", "many"]),
        ),
        Job(
            "time among its first tenth",
            "isin",
            ("time",),
            lambda table, device: isin(table["time"], _first_tenth(table["time"]), device=device),
            _is_match,
            lambda frame, _: frame["time"].is_in(_first_tenth(frame["time"]).implode()),
            "select time in (select time from source limit 10%) from source",
            lambda frame: frame["time"].isin(_first_tenth(frame["time"])),
            more_share=0.1,
        ),
        _rolling(101),
        _rolling(10_001),
        *limited,
    ]
