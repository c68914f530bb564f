"""rankdata. On the CPU it is NumPy's argsort, since SciPy is optional and may rank in float32."""

from typing import Any

import numpy as np

from .._arrays.columns.column import Column
from .._arrays.conversions import widened
from .._arrays.fields import equality_obstacle, fields_of
from .._arrays.groups import RANK_METHODS
from .._arrays.numpy_sort import take_along
from .._arrays.operands import read_keys, unmasked
from .._core import costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import Operation, to_user
from .._core.request import Operand, Request, Rows
from .._core.types import FLOAT64, Array
from .prepared import call
from .rows import AxisOperation
from .strings import on_ranks

_NAN_POLICIES = ("propagate", "omit", "raise")
_HAS_NAN = "the input contains NaN, and nan_policy is 'raise'"


def _ranks_of_sorted(rows: Array, method: str) -> Array:
    length = rows.shape[-1]
    places = np.arange(1.0, length + 1)
    if method == "ordinal":
        return places
    changes = rows[..., 1:] != rows[..., :-1]
    edge = np.ones((*rows.shape[:-1], 1), bool)
    is_first = np.concatenate([edge, changes], -1)
    if method == "dense":
        return np.cumsum(is_first, -1)
    least = np.maximum.accumulate(np.where(is_first, places, 0), -1)
    if method == "min":
        return least
    ends = np.where(np.concatenate([changes, edge], -1), places, length)
    greatest: Array = np.minimum.accumulate(ends[..., ::-1], -1)[..., ::-1]
    return greatest if method == "max" else (least + greatest) / 2


class Rank(AxisOperation):
    function = "rankdata"

    def __init__(self, a: Operand | Column, method: str, axis: int | None, nan_policy: str) -> None:
        if method not in RANK_METHODS:
            raise ValueError(f"method must be one of {', '.join(RANK_METHODS)}, not {method!r}")
        if nan_policy not in _NAN_POLICIES:
            names = ", ".join(_NAN_POLICIES)
            raise ValueError(f"nan_policy must be one of {names}, not {nan_policy!r}")
        self.method, self.nan_policy = method, nan_policy
        a = self._read_column(a) if isinstance(a, Column) else unmasked(self.function, a)
        # SciPy does not check the axis of an empty array.
        self.read_rows(a, 0 if 0 in a.shape and axis is not None else axis)
        self.settle([a])

    def cost(self) -> costs.Cost:
        return costs.of_ranks(self.on_host[0], self.length)

    def _read_column(self, column: Column) -> Array:
        """Nulls count as NaN. Those that are NaT in the keys are last, so other ranks stand."""
        keys = column.keys_with_nan()
        if keys.dtype.kind in "mM" and (nulls := column.nulls) is not None:
            if self.nan_policy == "raise":
                raise ValueError(_HAS_NAN)
            is_lost = nulls if self.nan_policy == "omit" else True
            self.then(lambda ranks: np.where(is_lost, np.nan, ranks))
        return keys

    def gpu_obstacle(self) -> str | None:
        return equality_obstacle(self.array)

    def request(self) -> Request:
        options = {"method": self.method, "omits_missing": self.nan_policy == "omit"}
        ranks = Rows(self.new(self.shape, FLOAT64), (self.axis,))
        fields, wants_report = fields_of(self.array.dtype), self.nan_policy == "raise"
        return Request("rank", options, (self.keys,), (ranks,), self.length, fields, wants_report)

    def finish(self, results: list[Any], report: int) -> Any:
        if report:
            raise ValueError(_HAS_NAN)
        return to_user(results[0])

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        a, result = widened(a), np.empty(self.shape)
        if a.size == 0:
            return result
        rows, ranks = (np.moveaxis(x, self.axis, -1) for x in (a.reshape(self.shape), result))
        is_nan = rows != rows if a.dtype.kind in "fc" else np.zeros(1, bool)
        if self.nan_policy == "raise" and is_nan.any():
            raise ValueError(_HAS_NAN)
        order = rows.argsort(-1, stable=True)
        in_order = _ranks_of_sorted(take_along(rows, order, -1), self.method)
        np.put_along_axis(ranks, order, in_order, -1)
        is_lost = is_nan if self.nan_policy == "omit" else is_nan.any(-1, keepdims=True)
        np.copyto(ranks, np.nan, where=is_lost)
        return result


def _rankdata(a: Any, method: str, axis: int | None, nan_policy: str) -> Operation:
    keys = read_keys(a, keeps_values=False)
    return on_ranks(lambda own: Rank(own, method, axis, nan_policy), keys)


@explained_by(_rankdata)
def rankdata(
    a: Any,
    method: str = "average",
    *,
    axis: int | None = None,
    nan_policy: str = "propagate",
    device: DeviceLike = None,
) -> Any:
    """Return the rank of each element, from 1, as `scipy.stats.rankdata` does.

    Parameters
    ----------
    a : array_like or device array
    method : {"average", "min", "max", "dense", "ordinal"}, optional
        What equal elements get: the mean, the least or the greatest of their ranks; one more than
        the value before them; or ranks of their own, in the order that they occur.
    axis : int or None, optional
        The default flattens the array.
    nan_policy : {"propagate", "omit", "raise"}, optional
        A NaN or a null makes all the ranks of its slice NaN, or only its own, or is a ValueError.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array of float64
        Whatever the dtype of `a`, since ranks in float32 collide past 2^24.

    Examples
    --------
    >>> gpusort.rankdata([30, 10, 30])
    array([2.5, 1. , 2.5])
    """
    return call(_rankdata, (a,), (method, axis, nan_policy), device, keeps_values=False)
