"""The operations that average over segments: `welch`, `csd` and `coherence`."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._core.types import FLOAT32, Array, Shape
from .recipe import Average, Measure, Recipe, Step
from .samples import Samples, complex_dtype
from .segments import Segmentation, Segments, check_choice

AVERAGES = {"mean": Average.MEAN, "median": Average.MEDIAN}


def _median_bias(count: int) -> float:
    """The median of so many exponential variables, over their mean: 1 - 1/2 + 1/3 and so on."""
    last = count - 1 + count % 2
    if last < 500:
        return math.fsum(-((-1) ** k) / k for k in range(1, last + 1))
    return math.log(2) + 1 / (2 * last) - 1 / (4 * last**2) + 1 / (8 * last**4)  # To the last bit.


class _Averages(Segments):
    scalar_window_error = TypeError

    def average_over(self, arguments: Segmentation, measure: Measure, average: str) -> Recipe:
        if not arguments.fs > 0:
            raise ValueError(f"fs must be positive, not {arguments.fs}")
        recipe = self.cut(arguments)
        if self.obstacle and not np.isfinite(self.window).all():
            raise ValueError("the window must have finite values")
        count = recipe.frame_count
        return recipe._replace(
            measure=measure,
            average=AVERAGES[average],
            average_factor=1 / (count if average == "mean" else _median_bias(count)),
        )

    def scipy_arguments(self) -> dict[str, Any]:
        return {**self.arguments._asdict(), "average": str(self.steps[0].recipe.average)}


class Welch(_Averages):
    def __init__(self, samples: Samples, arguments: Segmentation, average: str, db: bool) -> None:
        super().__init__("welch", samples)
        check_choice("average", average, AVERAGES)
        if self.size:
            recipe = self.average_over(arguments, Measure.POWER, average)
            recipe = recipe._replace(in_decibels=bool(db))
            self.steps = [Step(recipe, self.result_shape(recipe), samples.real_dtype, None)]
        self.place()


def welch_operation(
    x: Any, *arguments: Any, db: bool, scale: float, offset: float, iq: str | None
) -> Welch:
    *shared, average = arguments
    return Welch(Samples(x, scale, offset, iq), Segmentation(*shared), average, db)


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


class _Cross(_Averages):
    """The other axes of the two are broadcast together. The shorter is padded with zeros."""

    partner: Samples

    def __init__(self, function: str, x: Samples, y: Samples, given_axis: int) -> None:
        x_axis, y_axis = (normalize_axis_index(int(given_axis), len(a.shape)) for a in (x, y))
        try:
            outer = np.broadcast_shapes(_without(x.shape, x_axis), _without(y.shape, y_axis))
        except ValueError:
            raise ValueError(
                f"x and y cannot be broadcast together, with shapes {x.shape} and {y.shape}"
            ) from None
        axis = normalize_axis_index(int(given_axis), len(outer) + 1)
        self.empty_shape = (*outer[:axis], min(x.shape[x_axis], y.shape[y_axis]), *outer[axis:])
        super().__init__(function, x.broadcast_around(x_axis, self.empty_shape, axis))
        self.partner = y.broadcast_around(y_axis, self.empty_shape, axis)
        self.check_dtype(y)
        y_dtype = FLOAT32 if y.array.dtype.kind == "b" else y.real_dtype
        real_dtype = np.promote_types(self.samples.real_dtype, y_dtype)
        self.samples.real_dtype = self.partner.real_dtype = real_dtype
        self.size = self.size if y.size else 0

    def empty_result(self) -> Array:
        return np.empty(self.empty_shape)


class CrossSpectrum(_Cross):
    def __init__(self, x: Samples, y: Samples, arguments: Segmentation, average: str) -> None:
        super().__init__("csd", x, y, arguments.axis)
        check_choice("average", average, AVERAGES)
        if self.size:
            if y.is_complex and not x.is_complex and arguments.return_onesided:
                raise ValueError("y is complex and x is not, which needs return_onesided=False")
            recipe = self.average_over(arguments, Measure.CROSS, average)
            dtype = complex_dtype(self.samples.real_dtype)
            self.steps = [Step(recipe, self.result_shape(recipe), dtype, None)]
        self.place()


def csd_operation(
    x: Any, y: Any, *arguments: Any, scale: float, offset: float, iq: str | None
) -> Segments:
    if y is x:  # SciPy's result is then real.
        return welch_operation(x, *arguments, db=False, scale=scale, offset=offset, iq=iq)
    *shared, average = arguments
    first, second = (Samples(a, scale, offset, iq) for a in (x, y))
    return CrossSpectrum(first, second, Segmentation(*shared), average)


class Coherence(_Cross):
    def __init__(
        self, x: Any, y: Any, *arguments: Any, scale: float, offset: float, iq: str | None
    ) -> None:
        *shared, axis = arguments
        first, second = (Samples(a, scale, offset, iq) for a in (x, y))
        super().__init__("coherence", first, second, axis)
        if self.size:
            if first.is_complex != second.is_complex:
                raise ValueError("x and y must be both real or both complex")
            segmentation = Segmentation._make([*shared, True, "density", axis])
            recipe = self.average_over(segmentation, Measure.COHERENCE, "mean")
            recipe = recipe._replace(average_factor=self._ratio_of_counts(recipe))
            self.steps = [Step(recipe, self.result_shape(recipe), self.samples.real_dtype, None)]
        self.place()

    def _ratio_of_counts(self, recipe: Recipe) -> float:
        """As in SciPy, the power of the shorter signal is a mean over its own, fewer segments."""
        shorter = min(source.shape[recipe.axes[0]] for source in self.sources())
        if shorter < recipe.frame_length:
            raise ValueError(
                f"a segment has {recipe.frame_length} samples, but one signal has only {shorter}"
            )
        return ((shorter - recipe.frame_length) // recipe.hop + 1) / recipe.frame_count

    def scipy_arguments(self) -> dict[str, Any]:
        arguments = self.arguments._asdict()
        del arguments["return_onesided"], arguments["scaling"]
        return arguments
