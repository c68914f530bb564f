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


def select_tables(
    suite: Suite,
    sizes: Sequence[int] | None,
    dtypes: Sequence[DTypeLike] | None,
    functions: Sequence[str] | None,
) -> list[Table]:
    check_names("functions", functions or (), suite.functions)
    tables = [table for table in suite.tables if functions is None or table.function in functions]
    if dtypes is not None:
        names = [dtype_name(dtype) for dtype in dtypes]
        firsts: dict[str, Table] = {}
        for table in tables:
            firsts.setdefault(table.function, table)
        tables = [replace(table, dtype=name) for table in firsts.values() for name in names]
    if sizes is not None:
        if not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
            raise ValueError(f"sizes must be whole numbers from 1 up, not {list(sizes)}")
        tables = [replace(table, sizes=tuple(map(int, sizes))) for table in tables]
    return tables
