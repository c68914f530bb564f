"""Checks a run's options, and narrows a suite's tables to them."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from ._suite import Suite, Table


def check_names(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{kind} must be among {', '.join(known)}, not {name!r}")


def dtype_name(dtype: DTypeLike) -> str:
    with contextlib.suppress(TypeError):
        if np.dtype(dtype).char in np.typecodes["AllInteger"] + "efd":
            return np.dtype(dtype).name
    raise ValueError(f"dtypes must be integers or floats, such as int64 or float32, not {dtype!r}")


def checked_sizes(sizes: Sequence[int]) -> tuple[int, ...]:
    if not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
        raise ValueError(f"sizes must be whole numbers from 1 up, not {list(sizes)}")
    return tuple(map(int, sizes))


def select_tables(
    suite: Suite,
    sizes: Sequence[int] | None,
    dtypes: Sequence[str] | None,
    functions: Sequence[str] | None,
) -> list[Table]:
    tables = [table for table in suite.tables if functions is None or table.function in functions]
    if dtypes is not None:
        firsts: dict[str, Table] = {}
        for table in tables:
            firsts.setdefault(table.function, table)
        tables = [replace(table, dtype=name) for table in firsts.values() for name in dtypes]
    if sizes is not None:
        tables = [replace(table, sizes=tuple(sizes)) for table in tables]
    return tables
