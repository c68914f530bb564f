"""Quantiles with weights. kernels/select/weighted.h defines them."""

from typing import Any

import numpy as np

from .._arrays.columns.column import Column
from .._arrays.conversions import widened
from .._arrays.device_view import DeviceView, dtype_name, transposed
from .._arrays.operands import numbers, unmasked
from .._arrays.quantile_rows import Finding, read_weighted
from .._core import costs
from .._core.layout import inverse_order
from .._core.request import Operand, Request, Rows
from .._core.types import FLOAT64, Array, is_gpu_key, numpy_dtype
from .quantile_operation import Quantile
from .transfer import read_on_host


def _read_weights(function: str, given: Any) -> Operand:
    weights = unmasked(function, numbers(given))
    dtype = numpy_dtype(weights.dtype)
    if dtype.kind in "biuf" and is_gpu_key(dtype):
        return weights
    if isinstance(weights, DeviceView) or not (dtype.kind == "O" or np.can_cast(dtype, "g")):
        raise TypeError(f"weights must be real numbers, not {dtype_name(dtype)}")
    return weights.astype(FLOAT64)  # NumPy too adds them up in this dtype.


class WeightedQuantile(Quantile):
    def __init__(
        self, function: str, a: Any, q: Any, axis: Any, method: str, keepdims: bool, weights: Any
    ) -> None:
        if method != "inverted_cdf":
            raise ValueError(f"Only method 'inverted_cdf' supports weights, and not {method!r}")
        self.weights = _read_weights(function, weights)
        super().__init__(function, a, q, axis, method, keepdims)
        shape, own_shape = self.array.shape, self.weights.shape
        self.shares_weights = own_shape != shape  # They have the reduced axes alone.
        if self.shares_weights and axis is None:
            raise TypeError(
                f"Axis must be specified, since a has shape {shape} and weights {own_shape}"
            )
        if self.shares_weights and own_shape != (row := tuple(shape[i] for i in self.axes)):
            raise ValueError(
                f"Shape of weights must be {shape}, as that of a, or {row}, as that along axis, "
                f"but it is {own_shape}"
            )
        if self.q.dtype.kind == "f":  # NumPy rounds each running share to this, on purpose.
            self.fraction_bytes = self.q.dtype.itemsize
        self.settle([self.array, self.weights], is_trivial=self.q.size == 0)

    def _read_column(self, column: Column) -> Array:
        array = super()._read_column(column)
        if array.shape != column.shape and self.weights.shape == column.shape:
            assert column.nulls is not None  # They have been left out.
            self.weights = read_on_host(self.function, self.weights)[~column.nulls]
        return array

    def cost(self) -> costs.Cost:
        a, weights = self.on_host
        return costs.of_weighted_quantiles(a, weights, self.length, self.q.size)

    def _spread_weights(self) -> Array:
        """Return the weights in the shape of the array, with no copy."""
        weights, shape = self.on_host[1], self.array.shape
        if not self.shares_weights:
            return weights
        others = [axis for axis in range(len(shape)) if axis not in self.axes]
        return np.broadcast_to(
            np.expand_dims(weights.transpose(inverse_order(self.axes)), others), shape
        )

    def _with_weights(self, weights: Rows) -> Request:
        request = super().request()
        return request._replace(inputs=(*request.inputs, weights), wants_report=True)

    def request(self) -> Request:
        weights, axes = self.weights, self.row_axes()
        if not self.shares_weights:
            return self._with_weights(Rows(weights, axes))
        order = [self.axes.index(axis) for axis in axes]
        if isinstance(weights, DeviceView):
            return self._with_weights(Rows(transposed(weights, order)))
        return self._with_weights(Rows(weights.transpose(order)))

    def request_for_pieces(self) -> Request:
        return self._with_weights(Rows(self._spread_weights(), self.row_axes()))

    def finish(self, results: list[Any], report: int) -> Any:
        if report & Finding.WEIGHT_IS_NEGATIVE:
            raise ValueError("Weights must be non-negative.")
        if report & Finding.WEIGHTS_HAVE_NO_TOTAL:
            raise ValueError("Weights included NaN, inf or were all zero.")
        result = super().finish(results, report)
        # With weights, NumPy gives one number as an array of no dimensions, unless it is a NaN.
        is_number = isinstance(result, np.generic) and not report & Finding.RESULT_IS_MISSING
        return np.asarray(result) if is_number else result

    def run_cpu(self) -> Any:
        """NumPy sorts and sums. Its own search loops over rows, and differs between versions."""
        a, weights = widened(self.on_host[0]), widened(self._spread_weights())
        if self.is_trivial:
            return self.numpy(a)
        if self.gpu_obstacle():
            return self.numpy_with(a, weights=weights)
        ends = range(-len(self.axes), 0)
        keys, sums = (
            np.moveaxis(x, self.axes, ends).reshape(-1, self.length) for x in (a, weights)
        )
        order = keys.argsort()
        keys = np.take_along_axis(keys, order, 1).astype(a.dtype.newbyteorder("="), "C", copy=False)
        sums = np.take_along_axis(sums, order, 1).astype(FLOAT64, "C", copy=False)
        table = np.empty((len(keys), self.q.size), keys.dtype)
        report = read_weighted(self._options(), keys, sums, table)
        return self.finish_table(self.rounded(table), report)

    def numpy(self, a: Array, *weights: Array) -> Any:  # type: ignore[override]
        """Only a trivial call comes here, and its answer does not depend on the weights."""
        return super().numpy(a)
