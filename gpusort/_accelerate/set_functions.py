"""NumPy's functions of two sets, as steps that can each run on a GPU.

`step(name, ...)` calls NumPy's function of that name. Equal values meet as neighbours once both
sets are sorted together, which also promotes their dtypes as NumPy does.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._core.types import Array

Step: TypeAlias = Callable[..., Any]


def _distinct(step: Step, sets: tuple[Array, Array], assume_unique: bool) -> list[Array]:
    return [a.ravel() if assume_unique else step("unique", a) for a in sets]


def _intersection_with_indices(step: Step, sets: tuple[Array, Array], assume_unique: bool) -> Any:
    found = [(a.ravel(), None) if assume_unique else step("unique", a, True) for a in sets]
    values, firsts = zip(*found, strict=True)
    both = np.concatenate(values)
    order = step("argsort", both, stable=True)
    ordered = step("take", both, order)
    pairs = np.flatnonzero(ordered[:-1] == ordered[1:])
    places = (order[pairs], order[pairs + 1] - values[0].size)
    indices = (at if own is None else own[at] for own, at in zip(firsts, places, strict=True))
    return ordered[pairs], *indices


def intersect1d(
    step: Step, ar1: Array, ar2: Array, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    if return_indices:
        return _intersection_with_indices(step, (ar1, ar2), assume_unique)
    ordered = step("sort", np.concatenate(_distinct(step, (ar1, ar2), assume_unique)))
    return ordered[:-1][ordered[:-1] == ordered[1:]]


def setxor1d(step: Step, ar1: Array, ar2: Array, assume_unique: bool = False) -> Any:
    ordered = step("sort", np.concatenate(_distinct(step, (ar1, ar2), assume_unique)))
    differs, is_alone = ordered[:-1] != ordered[1:], np.ones(len(ordered), bool)
    is_alone[:-1] &= differs
    is_alone[1:] &= differs
    return ordered[is_alone]


def setdiff1d(step: Step, ar1: Array, ar2: Array, assume_unique: bool = False) -> Any:
    kept, dropped = _distinct(step, (ar1, ar2), assume_unique)
    return kept[step("isin", kept, dropped, assume_unique=True, invert=True)]


def union1d(step: Step, ar1: Array, ar2: Array) -> Any:
    return step("unique", np.concatenate([ar1.ravel(), ar2.ravel()]))
