"""rolling_quantile."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import _native
from .._arrays.columns.column import Column
from .._arrays.columns.numbers import SelfMarked
from .._arrays.columns.reading import is_container
from .._arrays.conversions import converted, wide_dtype, widened
from .._arrays.device_view import dtype_name
from .._arrays.operands import numbers, operand, read, unmasked
from .._arrays.tables.column import TableColumn
from .._arrays.tables.host_order import values_and_nulls
from .._arrays.tables.reading import read_column
from .._core import bars, costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.layout import layout_model
from .._core.request import GpuPlan, Operand, Request, Rows, Target
from .._core.types import FLOAT64, Array, Dtype, is_bfloat16, is_real, numpy_dtype
from .groups.reductions import read_count, read_fraction
from .numpy_windows import Windows, roll
from .prepared import call
from .rows import AxisOperation

# A long row on the host is cut into overlapping stretches, so that one uploads while another
# downloads. A stretch has this many results, or enough that it is mostly not overlap.
STRETCH_LENGTH = 1 << 19
_WINDOWS_PER_STRETCH = 16
# Shorter ones would spend their time on launches.
_LEAST_STRETCH = 1 << 8
# The kernels number the keys of a few windows in 32 bits.
_MAX_GPU_WINDOW = 1 << 29

_ON_THE_HOST = GpuPlan("on the host, as the window does not fit", 0, 1)


def _with_nan(column: TableColumn, dtype: Dtype) -> Array:
    values, nulls = values_and_nulls(column.group_key("host"), column.label)
    return np.where(
        nulls, np.array("nat", dtype) if dtype.kind in "mM" else np.nan, values.view(dtype)
    )


def _read_values(function: str, given: Any) -> Operand:
    """A column's nulls become NaN or NaT, and its times with a zone become UTC."""
    a = read(given, keeps_values=False)
    if isinstance(a, SelfMarked):
        return a.comparable()
    if isinstance(a, Column) and is_container(given) and len(a.shape) == 1:
        column = read_column("a", given)
        if (dtype := column.number_dtype) is not None:
            return _with_nan(column, dtype) if column.length else np.empty(0, dtype)
    a = unmasked(function, numbers(given) if isinstance(given, list | tuple) else operand(a))
    if isinstance(a, np.ndarray) and not is_bfloat16(a.dtype) and (wide := wide_dtype(a.dtype)):
        return converted(a, wide)
    return a


class RollingQuantile(AxisOperation):
    function = "rolling_quantile"

    def __init__(
        self, a: Any, window: Any, q: Any, axis: int, center: Any, min_periods: Any
    ) -> None:
        window, fraction = read_count("window", window, 1), read_fraction("q", q)
        least = window if min_periods is None else read_count("min_periods", min_periods, 0, window)
        if not isinstance(center, bool | np.bool_):
            raise TypeError(f"center must be a bool, not {center!r}")
        a = _read_values(self.function, a)
        if not is_real(a.dtype):
            raise TypeError(
                f"{self.function} takes bools, real numbers or times of up to 64 bits, not "
                f"{dtype_name(a.dtype)}; convert the values to float64"
            )
        if axis is None:
            raise TypeError("axis must be an integer; flatten `a` to roll over all of it")
        self.read_rows(a, axis)
        after, last = (window - 1) // 2 if center else 0, max(self.length - 1, 0)
        reach = min(window - 1 - after, last), min(after, last)
        self.windows, self.overlap = Windows(*reach, min(least, last + 2), fraction), sum(reach)
        self.dtype = a.dtype.newbyteorder("=") if numpy_dtype(a.dtype).kind in "fmM" else FLOAT64
        self.settle([a])

    def cost(self) -> costs.Cost:
        return costs.of_rolling(self.on_host[0], self.dtype)

    def gpu_obstacle(self) -> str | None:
        if self.overlap >= _MAX_GPU_WINDOW:
            return f"the GPU takes windows of up to {_MAX_GPU_WINDOW} elements"
        return super().gpu_obstacle()

    def _request(self, keys: Rows, results: Rows, length: int, first_result: int) -> Request:
        options = {**self.windows._asdict(), "first_result": first_result}
        return Request("rolling", options, (keys,), (results,), length)

    def request(self) -> Request:
        results = Rows(self.new(self.shape, self.dtype), (self.axis,))
        return self._request(self.keys, results, self.length, 0)

    # Stretches.

    def _stretches(self, stretch: int, result: Array) -> Iterator[tuple[int, int, Request]]:
        """Yield requests for the start of every row, for its whole stretches and for its rest."""
        keys, results = (np.moveaxis(a, self.axis, -1) for a in (self.on_host[0], result))
        before = self.windows.before
        end = before + (self.length - self.overlap) // stretch * stretch
        middle = (
            sliding_window_view(keys, stretch + self.overlap, -1)[..., ::stretch, :],
            sliding_window_view(results[..., before:end], stretch, -1, writeable=True)[
                ..., ::stretch, :
            ],
        )
        for first, last, (own, room) in (
            (0, before, (keys[..., : self.overlap], results[..., :before])),
            (before, end, middle),
            (end, self.length, (keys[..., end - before :], results[..., end:])),
        ):
            if first < last:
                keys_rows, result_rows = (Rows(a, (a.ndim - 1,)) for a in (own, room))
                request = self._request(keys_rows, result_rows, own.shape[-1], min(first, before))
                yield first, last, request

    def _is_cut(self, stretch: int) -> bool:
        is_long = self.length >= 2 * stretch + self.overlap
        return is_long and self.library is None and not self.is_trivial

    def _plan(self, stretch: int, budget: int) -> GpuPlan:
        if not self._is_cut(stretch):
            return super().plan_gpu(budget)
        model = layout_model(self.shape, self.dtype)
        plans = (request.plan(budget) for *_, request in self._stretches(stretch, model))
        return max(plans, key=operator.attrgetter("device_bytes"))

    def _run(self, stretch: int, target: Target) -> Any:
        if not self._is_cut(stretch):
            return super().run_gpu(target)
        result = _native.empty(self.new(self.shape, self.dtype))
        for first, last, request in self._stretches(stretch, result):
            with bars.part(first, last, self.length):
                target.run(request)
        return result

    @property
    def _best_stretch(self) -> int:
        return max(STRETCH_LENGTH, _WINDOWS_PER_STRETCH * self.overlap)

    def _stretch_within(self, budget: int) -> int | None:
        """Return a shorter stretch that fits, or None if it would be nearly all overlap."""
        stretch = min(self._best_stretch, self.length)
        while (stretch := stretch // 2) > max(self.overlap // 2, _LEAST_STRETCH):
            if self._plan(stretch, budget).device_bytes <= budget:
                return stretch
        return None

    def plan_gpu(self, budget: int) -> GpuPlan:
        return self._plan(self._best_stretch, budget)

    def run_gpu(self, target: Target) -> Any:
        return self._run(self._best_stretch, target)

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        from .._external.sorters import plan_pieces

        if self.library is not None:
            return None
        if (stretch := self._stretch_within(budget)) is not None:
            return self._plan(stretch, budget)
        least = plan_pieces("wavelet matrix", 0, budget)
        return _ON_THE_HOST if least.device_bytes <= budget else least

    def run_pieces(self, target: Target) -> Any:
        stretch = self._stretch_within(target.budget)
        return self.run_cpu() if stretch is None else self._run(stretch, target)

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        rows = np.moveaxis(widened(a), self.axis, -1)
        results = np.empty(rows.shape, FLOAT64 if is_bfloat16(self.dtype) else self.dtype)
        if a.size:
            roll(rows.reshape(-1), self.length, self.windows, results.reshape(-1))
        return np.ascontiguousarray(np.moveaxis(converted(results, self.dtype), -1, self.axis))


@explained_by(RollingQuantile)
def rolling_quantile(
    a: Any,
    window: int,
    q: float = 0.5,
    *,
    axis: int = -1,
    center: bool = False,
    min_periods: int | None = None,
    device: DeviceLike = None,
) -> Any:
    """Return a quantile of each window, as pandas' ``rolling(window).quantile(q)`` does.

    The time barely grows with the window. As in pandas, infinities count as missing.

    Parameters
    ----------
    a : array_like, column or device array
        Real numbers or times. Missing values are skipped.
    window : int
        The number of elements in a window, which ends at the element that gets its quantile.
    q : float, optional
        From 0 to 1. The default gives a rolling median. The interpolation is linear.
    axis : int, optional
    center : bool, optional
        Put the element in the middle of its window, or just after the middle.
    min_periods : int, optional
        A window with fewer values that are not missing gives NaN. The default is `window`.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array
        In the shape of `a`. Floats and times keep their dtype, and integers give float64.

    Examples
    --------
    >>> gpusort.rolling_quantile([1, 9, 2, 8, 3], 3)
    array([nan, nan,  2.,  8.,  3.])
    >>> gpusort.rolling_quantile([1, 9, 2, 8, 3], 3, center=True, min_periods=1)
    array([5. , 2. , 8. , 3. , 5.5])
    """
    return call(
        RollingQuantile, (a,), (window, q, axis, center, min_periods), device, keeps_values=False
    )
