"""The operations behind gpusort.signal. On every device they check arguments as SciPy does."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ... import _native
from ..._core import costs
from ..._core.request import New
from ..._core.types import FLOAT32, FLOAT64, Array
from . import numpy_segments, windows
from .extra import scipy_signal
from .operation import Spectra
from .recipe import Average, Detrend, Measure, Recipe, Step, Transform
from .samples import Samples, complex_dtype

_DEFAULT_SEGMENT_LENGTH = 256
_DETRENDS = {
    **dict.fromkeys(("constant", "c"), Detrend.CONSTANT),
    **dict.fromkeys(("linear", "l"), Detrend.LINEAR),
}
_MODES = {
    "psd": Measure.POWER,
    "complex": Measure.COMPLEX,
    "magnitude": Measure.MAGNITUDE,
    "angle": Measure.ANGLE,
    "phase": Measure.PHASE,
}
_AVERAGES = {"mean": Average.MEAN, "median": Average.MEDIAN}
_SCALINGS = ("density", "spectrum")


def _check_choice(name: str, value: object, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def _read_window(window: Any, nperseg: Any, available: int, no_length: type[Exception]) -> Array:
    if not windows.is_name(window):
        values = windows.given(window, no_length)
        if nperseg is not None and nperseg != len(values):
            raise ValueError(f"nperseg is {nperseg}, but the window has {len(values)} values")
        if not 0 < len(values) <= available:
            raise ValueError(
                f"the window has {len(values)} values, but the signal has room for 1 to {available}"
            )
        return values
    length = _DEFAULT_SEGMENT_LENGTH if nperseg is None else int(nperseg)
    if length < 1:
        raise ValueError(f"nperseg must be a positive integer, not {nperseg}")
    if length > available:
        message = f"nperseg = {length} is greater than input length = {available}"
        warnings.warn(f"{message}, using nperseg = {available}", stacklevel=5)
    return windows.named(window, min(length, available))


def _median_bias(count: int) -> float:
    """The median of so many exponential variables, over their mean: 1 - 1/2 + 1/3 and so on."""
    last = count - 1 + count % 2
    if last < 500:
        return math.fsum(-((-1) ** k) / k for k in range(1, last + 1))
    return math.log(2) + 1 / (2 * last) - 1 / (4 * last**2) + 1 / (8 * last**4)  # To the last bit.


class _Segments(Spectra):
    """On the CPU it goes block by block, unless the arguments are ones that only SciPy takes."""

    default_overlap_divisor: int
    scalar_window_error: type[Exception]
    own_argument: str  # The one after those that the two functions share.
    transformed_count = transform_length = 0  # They stay 0 if there are no samples.

    def cut(
        self,
        fs: float,
        window: Any,
        nperseg: int | None,
        noverlap: int | None,
        nfft: int | None,
        detrend: Any,
        return_onesided: bool,
        scaling: str,
        axis: int,
    ) -> Recipe:
        """Return the recipe up to the spectra, and set the window, the gain and the frequencies."""
        samples = self.samples
        if samples.array.dtype.kind == "b":  # Here SciPy and NumPy differ.
            samples.real_dtype = FLOAT32
        given_axis = int(axis)  # What SciPy shows a detrend function depends on how it is counted.
        axis = normalize_axis_index(given_axis, len(samples.shape))
        available = samples.shape[axis]
        self.window = _read_window(window, nperseg, available, self.scalar_window_error)
        length = len(self.window)
        nfft = length if nfft is None else int(nfft)
        if nfft < length:
            raise ValueError(f"nfft must be greater than or equal to nperseg, {length}, not {nfft}")
        noverlap = length // self.default_overlap_divisor if noverlap is None else int(noverlap)
        if noverlap >= length:
            raise ValueError(f"noverlap must be less than nperseg, {length}, not {noverlap}")
        _check_choice("scaling", scaling, _SCALINGS)
        if detrend and not callable(detrend):
            _check_choice("detrend", detrend, _DETRENDS)

        is_one_sided = bool(return_onesided) and not samples.is_complex
        self.frequencies = (np.fft.rfftfreq if is_one_sided else np.fft.fftfreq)(nfft, 1 / fs)
        self.coordinate_shapes = (self.frequencies.shape,)
        self.scipy_arguments = (
            fs,
            self.window,
            length,
            noverlap,
            nfft,
            detrend,
            is_one_sided,
            scaling,
            given_axis,
        )
        self.gain = self._find_gain(fs, scaling)
        if callable(detrend):
            self.obstacle = "the GPU cannot call a detrend function"
        hop = min(length - noverlap, available)
        frame_count = (available - length) // hop + 1
        self.transform_length = nfft
        self.transformed_count = self.size // available * frame_count * nfft
        return Recipe(
            Transform.FORWARD_REAL if is_one_sided else Transform.FORWARD,
            (axis,),
            (nfft,),
            length,
            samples.real_dtype == FLOAT64,
            samples.has_pairs,
            1.0,
            *samples.offsets,
            window=None if self.obstacle else samples.weights(self.window, self.gain),
            detrend=_DETRENDS[detrend] if detrend and not callable(detrend) else Detrend.NONE,
            hop=hop,
            frame_count=frame_count,
        )

    def cost(self) -> costs.Cost:
        count, length = self.transformed_count, self.transform_length
        return costs.of_transforms(count, length, self.link_bytes(), is_segmented=True)

    def _find_gain(self, fs: float, scaling: str) -> float:
        """Return what the window is multiplied by, for a square of the spectrum to be the power."""
        if self.window.dtype.kind == "c":
            self.obstacle = "the GPU cannot apply a complex window"
            return math.nan
        values = self.window.astype(FLOAT64, copy=False)
        energy = (
            float(fs) * float(np.square(values).sum())
            if scaling == "density"
            else float(values.sum()) ** 2
        )
        if 0 < energy < math.inf:
            return 1 / math.sqrt(energy)
        self.obstacle = f"with this window and fs, the {scaling} has no finite, positive scale"
        return math.nan

    def result_shape(self, recipe: Recipe) -> tuple[int, ...]:
        shape = list(self.samples.shape)
        shape[recipe.axes[0]] = len(self.frequencies)
        return tuple(shape)

    def compute(self) -> Array:
        (step,), samples = self.steps, self.samples
        result = (
            self.out
            if isinstance(self.out, np.ndarray)
            else _native.empty(New(step.shape, step.dtype, order=step.order))
        )
        if not self.obstacle:
            numpy_segments.compute(result, samples, step.recipe, self.window * self.gain)
            return result
        function = getattr(scipy_signal(f"{self.function} with these arguments"), self.function)
        x = samples.converted(np.asarray(samples.array), samples.real_dtype)
        result[...] = function(x, *self.scipy_arguments, self.own_argument)[-1]
        return result

    def empty_result(self) -> Array:
        return np.empty(self.samples.shape)


class Welch(_Segments):
    default_overlap_divisor = 2
    scalar_window_error = TypeError

    def __init__(
        self, x: Any, *arguments: Any, scale: float, offset: float, iq: str | None
    ) -> None:
        super().__init__("welch", Samples(x, scale, offset, iq))
        *common, average = arguments
        _check_choice("average", average, _AVERAGES)
        self.own_argument = average
        if self.size == 0:
            self.coordinate_shapes = (self.samples.shape,)
        else:
            if not (fs := common[0]) > 0:
                raise ValueError(f"fs must be positive, not {fs}")
            recipe = self.cut(*common)
            if self.obstacle and not np.isfinite(self.window).all():
                raise ValueError("the window must have finite values")
            count = recipe.frame_count
            recipe = recipe._replace(
                measure=Measure.POWER,
                average=_AVERAGES[average],
                average_factor=1 / (count if average == "mean" else _median_bias(count)),
            )
            shape = self.result_shape(recipe)
            self.steps = [Step(recipe, shape, self.samples.real_dtype, None)]
        self.place()

    def coordinates(self) -> Sequence[Array]:
        return (self.frequencies if self.steps else self.empty_result(),)


class Spectrogram(_Segments):
    default_overlap_divisor = 8
    scalar_window_error = ValueError

    def __init__(
        self, x: Any, *arguments: Any, out: Any, scale: float, offset: float, iq: str | None
    ) -> None:
        super().__init__("spectrogram", samples := Samples(x, scale, offset, iq))
        *common, mode = arguments
        fs, _, _, _, _, _, return_onesided, _, axis = common
        _check_choice("mode", mode, _MODES)
        self.own_argument = mode
        if samples.shape[normalize_axis_index(axis, len(samples.shape))] == 0:
            raise ValueError(f"there are no samples along axis {axis}")
        if self.size == 0:
            self.coordinate_shapes = (samples.shape, samples.shape)
            shape, dtype = samples.shape, FLOAT64
        else:
            recipe = self.cut(*common)._replace(has_frames=True, measure=_MODES[mode])
            if return_onesided and samples.is_complex:
                warnings.warn(
                    "Input data is complex, switching to return_onesided=False", stacklevel=3
                )
            self.coordinate_shapes += ((recipe.frame_count,),)
            self.fs = float(fs)

            shape = (*self.result_shape(recipe), recipe.frame_count)
            dtype = complex_dtype(samples.real_dtype) if mode == "complex" else samples.real_dtype
            (axis,) = recipe.axes  # As in SciPy, each spectrum's bins lie together.
            order = (*(other for other in range(len(shape)) if other != axis), axis)
            self.steps = [Step(recipe, shape, dtype, order)]
        if out is not None:
            self.set_out(out, shape, dtype)
        self.place()

    def coordinates(self) -> Sequence[Array]:
        if not self.steps:
            return self.empty_result(), self.empty_result()
        recipe = self.steps[0].recipe
        first = recipe.frame_length / 2  # Halves add up exactly, so the count is right.
        times = np.arange(first, first + recipe.frame_count * recipe.hop, recipe.hop)
        times /= self.fs
        return self.frequencies, times
