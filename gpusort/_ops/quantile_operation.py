"""The operation behind the quantiles, percentiles and medians."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _native
from .._arrays.columns.column import Column
from .._arrays.columns.objects import Objects
from .._arrays.conversions import converted, widened
from .._arrays.device_view import DeviceView, dtype_name
from .._arrays.fields import key_obstacle
from .._arrays.operands import read_keys, unmasked
from .._arrays.quantile_rows import Finding
from .._core import costs
from .._core.errors import warn_caller
from .._core.layout import memory_order
from .._core.operation import to_user
from .._core.request import Request, Rows, all_axes
from .._core.types import FLOAT64, Array, Dtype, is_bfloat16, is_gpu_key, numpy_dtype
from . import numpy_quantiles
from .rows import RowOperation
from .transfer import read_on_host

# With whole numbers in `q`, NumPy computes the places of these methods in integers.
_WHOLE_METHODS = ("averaged_inverted_cdf", "interpolated_inverted_cdf", "weibull")
# At the end of a row, NumPy's weight is its length, in the precision of the data.
_GREATEST_HALF = int(np.finfo(np.float16).max)
# NumPy omits NaN by a loop in Python over the rows, except for medians of shorter ones than this.
MIN_LOOPED_MEDIAN_LENGTH = 600
# Before this, NumPy rounds a Python number in `q` to the precision of the data.
_NUMPY_KEEPS_Q = np.lib.NumpyVersion(np.__version__) >= "2.5.0"
# From this on, NumPy finds the place of a float16 `q` in double precision.
_NUMPY_WIDENS_HALF_Q = np.lib.NumpyVersion(np.__version__) >= "2.6.0"


@functools.lru_cache(maxsize=256)
def _check_with_numpy(dtype: Dtype, q_dtype: Dtype | None, method: Any) -> None:
    """Raises for a method that NumPy lacks, or for arithmetic that it cannot do on `dtype`."""
    if q_dtype is None:
        np.median(np.zeros(1, dtype))
    else:
        np.quantile(np.zeros(1, dtype), np.zeros(1, q_dtype), method=method)


class Reduction(RowOperation):
    """What quantiles and medians share. The defaults are a median's."""

    method: Any = "linear"
    q: Array = np.array(0.5)
    gpu_method = "median"
    dtype: Dtype  # Of the result.
    q_shape: tuple[int, ...] = ()
    fractions: Array = np.zeros(1)
    fraction_bytes = 8  # The width that the fractions came in.
    findings = 0  # Those of the run, if its result is on the host.

    def read_axes(self, function: str, a: Any, axis: Any, keepdims: bool) -> None:
        self.function, self.omits_nan = function, function.startswith("nan")
        a = read_keys(a)
        if type(a) is np.ndarray and a.dtype.kind == "O":
            a = Objects(a, None)
        self.array = a = self._read_column(a) if isinstance(a, Column) else unmasked(function, a)
        self.axis, self.keepdims = axis, bool(keepdims)
        self.axes = all_axes(a) if axis is None else normalize_axis_tuple(axis, len(a.shape))
        self.length = math.prod([a.shape[axis] for axis in self.axes])

    def cost(self) -> costs.Cost:
        is_short_median = self.gpu_method == "median" and self.length < MIN_LOOPED_MEDIAN_LENGTH
        loops_over_rows = self.omits_nan and not is_short_median
        return costs.of_quantiles(self.on_host[0], self.length, self.q.size, loops_over_rows)

    def _read_column(self, column: Column) -> Array:
        blends = self.method not in numpy_quantiles.PICKING_METHODS
        array, restore = column.for_quantiles(self.omits_nan, blends)
        if restore is not None:
            self.then(lambda result: restore(np.ravel(result)).reshape(np.shape(result))[()])
        return array

    def gpu_obstacle(self) -> str | None:
        dtype = self.array.dtype
        if not is_gpu_key(dtype) or dtype.kind == "c":
            return f"the GPU has no {self.function} for dtype {dtype_name(dtype)}"
        return key_obstacle(self.array)

    def result_shape(self) -> tuple[int, ...]:
        lengths = enumerate(self.array.shape)
        kept = [
            1 if i in self.axes else n for i, n in lengths if self.keepdims or i not in self.axes
        ]
        return (*self.q_shape, *kept)

    def _options(self) -> dict[str, Any]:
        return {
            "method": self.gpu_method,
            "omits_missing": self.omits_nan,
            "fractions": self.fractions,
            "fraction_bytes": self.fraction_bytes,
        }

    def row_axes(self) -> tuple[int, ...]:
        """The order of the reduced axes is free, so it is the one that needs no copy."""
        if len(self.axes) < 2:
            return self.axes
        return tuple(axis for axis in memory_order(self.array.strides) if axis in self.axes)

    def request(self) -> Request:
        a, axes, q_ndim = self.array, self.axes, len(self.q_shape)
        result_axes = (*range(q_ndim), *[q_ndim + axis for axis in axes if self.keepdims])
        dtype = self.dtype if self.library is None else self.dtype.newbyteorder("=")
        result = Rows(self.new(self.result_shape(), dtype), result_axes)
        wants_report = self.library is None or (
            self.omits_nan and numpy_dtype(a.dtype).kind in "fmM"
        )
        inputs = (Rows(a, self.row_axes()),)
        return Request(
            "quantile", self._options(), inputs, (result,), self.length, (), wants_report
        )

    def finish(self, results: list[Any], report: int) -> Any:
        (result,), has_missing = results, report & Finding.RESULT_IS_MISSING
        self.findings = report
        if has_missing and self.omits_nan:
            name = "NaT" if self.array.dtype.kind in "mM" else "NaN"
            warn_caller(f"All-{name} slice encountered", RuntimeWarning)
        is_one_number = not self.q_shape and len(self.axes) == len(self.array.shape)
        is_numpys = type(result) is not DeviceView and not is_bfloat16(self.array.dtype)
        if has_missing and is_one_number and is_numpys:
            result = result.astype(self.array.dtype.newbyteorder("="))  # NumPy returns that NaN.
        return to_user(result)

    def rounded(self, result: Any) -> Any:
        """Return the result for bfloat16 keys, which NumPy has found in float32, in its dtype."""
        if not is_bfloat16(self.array.dtype) or self.gpu_obstacle():
            return result
        return to_user(converted(np.asarray(result), self.dtype))

    def run_cpu(self) -> Any:
        a = widened(self.on_host[0])
        if self.is_trivial or a.dtype.kind not in "biufcmM" or not self._is_past_numpy(a):
            return self.numpy(a)
        rows = numpy_quantiles.sorted_rows(a, self.axes, self.length)
        if self.gpu_obstacle():
            sample = self.numpy_on_sample(np.zeros(2, rows.dtype))
            options = (self.q, self.method, self.omits_nan, sample.dtype)
            return self.finish_table(*numpy_quantiles.from_sorted_rows(rows, *options))
        table = np.empty((len(rows), self.q.size), numpy_dtype(self.dtype).newbyteorder("="))
        report = _native.read_quantiles(self._options(), rows, table)
        return self.finish_table(self.rounded(table), report)

    def finish_table(self, table: Array, report: int) -> Any:
        """`table` has a row of quantiles for each slice."""
        return self.finish([table.T.copy().reshape(self.result_shape())], report)

    def _has_widened_q(self) -> bool:
        """NumPy then still rounds the weight to float16, which no device here does."""
        return _NUMPY_WIDENS_HALF_Q and self.q.dtype.char == "e"

    def has_finer_places(self) -> bool:
        """Whether NumPy would round a place or its weight, whatever the values are."""
        if self.gpu_method == "median":
            return False
        if self._has_widened_q() or not numpy_quantiles.counts_exactly(self.q.dtype, self.length):
            return True
        blends = self.method not in numpy_quantiles.PICKING_METHODS
        return blends and self.array.dtype.char == "e" and self.length > _GREATEST_HALF

    def _is_past_numpy(self, a: Array) -> bool:
        """Whether NumPy's own arithmetic may overflow or round where the answer does not."""
        if self.has_finer_places():
            return True
        blends = self.method not in numpy_quantiles.PICKING_METHODS
        return blends and numpy_quantiles.may_overflow(a, self.gpu_method == "median")

    def numpy_on_sample(self, sample: Array) -> Any:
        """NumPy's result for a short row, which has the dtype of the result for any."""
        return np.median(sample)


class Median(Reduction):
    def __init__(self, function: str, a: Any, axis: Any, keepdims: bool) -> None:
        self.read_axes(function, a, axis, keepdims)
        a = self.array
        # Any number has a median, and NumPy's first imports numpy.ma, which is slow.
        if a.dtype.kind in "mM" and a.nbytes:
            _check_with_numpy(a.dtype, None, None)
        self.dtype = FLOAT64 if a.dtype.kind in "biu" else a.dtype.newbyteorder("=")
        self.settle([a])

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        return self.rounded(
            getattr(np, self.function)(widened(a), self.axis, keepdims=self.keepdims)
        )


class Quantile(Reduction):
    def __init__(
        self, function: str, a: Any, q: Any, axis: Any, method: str, keepdims: bool
    ) -> None:
        self.method = self.gpu_method = method
        self.read_axes(function, a, axis, keepdims)
        a = self.array
        if a.dtype.kind == "c":
            raise TypeError(f"{function} needs real numbers, not {a.dtype}")
        self._read_q(q)
        self.has_plain_q = self.q.dtype.kind in "biuf" and is_gpu_key(self.q.dtype)
        if a.nbytes and self.has_plain_q and is_gpu_key(a.dtype):
            _check_with_numpy(numpy_dtype(a.dtype), self.q.dtype, method)
        elif self.length == 0 and not self.omits_nan:
            raise IndexError(f"{function} needs at least one element, but the shape is {a.shape}")
        self.has_gpu_path = not self.gpu_obstacle()
        if self.has_gpu_path:
            self._choose_arithmetic()
        self.settle([a], is_trivial=self.q.size == 0)

    def _read_q(self, q: Any) -> None:
        # Like a Python number in any sum, one here leaves the precision of the data as it is.
        self.is_q_weak = type(q) in (int, float)
        given = widened(read_on_host(self.function, q))
        top = 100 if self.function.endswith("percentile") else 1
        self.q = q = np.asarray(given / 100) if top == 100 else given
        if not (0 <= q.item() <= 1 if q.ndim == 0 else np.all((q >= 0) & (q <= 1))):
            raise ValueError(f"{self.function} takes q in the range [0, {top}], not {given}")
        if q.ndim > 2:
            raise ValueError(f"q must have at most two dimensions, not shape {q.shape}")
        self.q_shape = q.shape

    def _choose_arithmetic(self) -> None:
        dtype, wide_dtype, q = self.array.dtype, numpy_dtype(self.array.dtype), self.q
        q_dtype = q.dtype if q.dtype.kind == "f" else FLOAT64
        self.fractions, self.fraction_bytes = q.astype(FLOAT64, "C"), q_dtype.itemsize
        if self._has_widened_q():
            self.fraction_bytes = FLOAT64.itemsize
        is_whole = q.dtype.kind != "f"  # It falls on either end.
        if self.method == "linear" and is_whole:
            self.gpu_method, self.dtype = "lower", dtype
        elif self.method in numpy_quantiles.PICKING_METHODS:
            self.dtype = dtype
        elif self.method in _WHOLE_METHODS and is_whole and not self.is_q_weak:
            places = (np.zeros(0, q.dtype) * 1).dtype
            is_time = dtype.kind in "mM"
            self.dtype = (
                dtype.newbyteorder("=") if is_time else np.promote_types(wide_dtype, places)
            )
            self.gpu_method = "linear" if self.dtype.kind == "f" else "lower"
        elif dtype.kind in "mM" or (wide_dtype.kind == "f" and self.is_q_weak):
            self.dtype = dtype.newbyteorder("=")
        else:
            self.dtype = np.promote_types(wide_dtype, q_dtype)

    def gpu_obstacle(self) -> str | None:
        if not self.has_plain_q:
            return f"the GPU cannot take q of dtype {self.q.dtype}"
        return super().gpu_obstacle()

    def numpy_on_sample(self, sample: Array) -> Any:
        q = self.q.ravel()[:1].astype(self.q.dtype if self.has_plain_q else FLOAT64)
        result = np.quantile(sample, q, method=self.method)
        return (
            result.astype(sample.dtype) if self.is_q_weak and sample.dtype.kind == "f" else result
        )

    def numpy(self, a: Array) -> Any:  # type: ignore[override]
        return self.rounded(self.numpy_with(widened(a)))

    def numpy_with(self, a: Array, **weights: Array) -> Any:
        function: Any = (
            np.nanquantile if self.omits_nan and a.dtype.kind not in "SU" else np.quantile
        )
        q = self.q.item() if self.is_q_weak and _NUMPY_KEEPS_Q else self.q
        if self.q.ndim == 2 and a.size:  # numpy.nanquantile can misplace the second axis.
            q = self.q.ravel()
        result = function(a, q, self.axis, method=self.method, keepdims=self.keepdims, **weights)
        if self.q.ndim == 2 and a.size:
            result = result.reshape(self.q_shape + result.shape[1:])
        if _NUMPY_KEEPS_Q or a.dtype.kind != "f" or not a.size:
            return result
        if self.has_gpu_path and result.ndim:
            return result.astype(numpy_dtype(self.dtype), copy=False)
        return result.astype(a.dtype.newbyteorder("="), copy=False) if self.is_q_weak else result
