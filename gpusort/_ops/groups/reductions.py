"""The reductions by name, and which columns each of them takes."""

import numbers
import operator
from typing import Any

import numpy as np

from ..._arrays.groups.outputs import Kind, Output
from ..._arrays.tables.column import TableColumn

_REDUCTIONS = {
    "count": Output(Kind.COUNT),
    "sum": Output(Kind.SUM),
    "mean": Output(Kind.MEAN),
    "var": Output(Kind.VARIANCE),
    "std": Output(Kind.DEVIATION),
    "min": Output(Kind.LEAST),
    "max": Output(Kind.LEAST, descending=True),
    "median": Output(Kind.MEDIAN),
    "nunique": Output(Kind.DISTINCT),
    "first": Output(Kind.FIRST),
    "last": Output(Kind.LAST),
}


def read_count(name: str, given: Any, least: int, most: int | None = None) -> int:
    try:
        count = operator.index(given)
    except TypeError:
        raise TypeError(f"{name} must be a number of elements, not {given!r}") from None
    if count < least or (most is not None and count > most):
        bounds = f"at least {least}" if most is None else f"from {least} to the window, {most}"
        raise ValueError(f"{name} must be {bounds}, not {count}")
    return count


def read_fraction(name: str, q: Any) -> float:
    if isinstance(q, bool | np.timedelta64) or not isinstance(q, numbers.Real):
        raise TypeError(f"{name} must be one number from 0 to 1, not {q!r}")
    if not 0 <= q <= 1:  # type: ignore[operator]
        raise ValueError(f"{name} must be from 0 to 1, not {q}")
    return float(q)


def read_reduction(how: Any) -> Output:
    if isinstance(how, str) and how in _REDUCTIONS:
        return _REDUCTIONS[how]
    if isinstance(how, numbers.Real) and not isinstance(how, bool):
        return Output(Kind.QUANTILE, fraction=read_fraction("a quantile", how))
    raise (ValueError if isinstance(how, str) else TypeError)(
        f"{how!r} is no reduction; use one of {', '.join(_REDUCTIONS)}, "
        "or a number from 0 to 1 for a quantile"
    )


def name_of(kind: Kind) -> str:
    return next((name for name, own in _REDUCTIONS.items() if own.kind == kind), "quantile")


def check_values(column: TableColumn, kind: Kind) -> None:
    """Raise TypeError if the column has no such output."""
    if not kind.adds_values:
        if kind.compares_values:
            try:
                column.check_group_key(needs_order=kind != Kind.DISTINCT)
            except TypeError as error:
                cause = str(error).partition(", so it cannot be a key")[0]
                raise TypeError(f"the values cannot be compared: {cause}") from None
        return
    dtype, name = column.number_dtype, name_of(kind)
    if dtype is None:
        raise TypeError(
            f"{name} needs bools, real numbers, timestamps or durations of up to 64 bits, and "
            f"{column.label} holds other values, such as objects or text; "
            "convert it to float64, or use another reduction"
        )
    if (kind == Kind.VARIANCE and dtype.kind in "mM") or (kind == Kind.SUM and dtype.kind == "M"):
        other = "std" if kind == Kind.VARIANCE else "mean"
        raise TypeError(f"{column.label} holds times, which have no {name}; they do have a {other}")
