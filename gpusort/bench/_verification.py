"""Helpers with which the suites check a result before they time it."""

from typing import Any

import numpy as np

from .._core.errors import Error
from .._core.types import Array
from .._ops.transfer import to_host

# A result with this relative error is wrong, whichever library gave it. TF32 would exceed it.
_MAX_ERROR = 1e-4


def wrong_result(name: str, case: object) -> Error:
    return Error(f"{name} gave a wrong result for {case}")


def spread(length: int, max_count: int) -> slice:
    """Return a slice of at most `max_count` evenly spaced places, which includes the last."""
    step = -(-length // max_count)
    return slice((length - 1) % step, None, step)


def relative_error(actual: Any, expected: Array) -> float:
    """Return the relative error of `actual` in the 2-norm. `actual` may be on a GPU."""
    return float(np.linalg.norm(to_host(actual) - expected) / (np.linalg.norm(expected) or 1))


def checked_error(name: str, case: object, actual: Any, expected: Array) -> float:
    if not (error := relative_error(actual, expected)) < _MAX_ERROR:
        raise wrong_result(name, case)
    return error
