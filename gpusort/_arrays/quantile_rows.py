"""Reads quantiles from sorted rows on the host, by the code that the GPU runs."""

from enum import IntFlag
from typing import Any

import numpy as np

from .. import _native
from .._core.types import Array, numpy_dtype
from .conversions import widened


class Finding(IntFlag):
    """The report of the operation "quantile", which has a byte for each gs_quantile_finding."""

    RESULT_IS_MISSING = 1
    NUMPY_MAY_DIFFER = 1 << 8
    WEIGHT_IS_NEGATIVE = 1 << 16
    WEIGHTS_HAVE_NO_TOTAL = 1 << 24


def read_weighted(options: dict[str, Any], rows: Array, weights: Array, result: Array) -> int:
    """Return the report. `weights` are float64 in the keys' order, and become running sums."""
    if np.fmin.reduce(weights, axis=None) < 0:
        return Finding.WEIGHT_IS_NEGATIVE
    if options["omits_missing"] and numpy_dtype(rows.dtype).kind in "fmM":
        weights[np.isnan(widened(rows))] = 0
    with np.errstate(over="ignore", invalid="ignore"):
        np.cumsum(weights, axis=1, out=weights)
    return _native.read_quantiles(options, rows, result, weights)
