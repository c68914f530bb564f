"""The base of the functions that cut samples into segments, with SciPy's rules for arguments."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._core import costs
from ..._core.types import FLOAT32, FLOAT64, Array
from . import numpy_segments, windows
from .extra import scipy_signal
from .operation import Spectra
from .recipe import Detrend, Recipe, Transform
from .samples import Samples, with_entry

_DEFAULT_SEGMENT_LENGTH = 256
_DETRENDS = {
    **dict.fromkeys(("constant", "c"), Detrend.CONSTANT),
    **dict.fromkeys(("linear", "l"), Detrend.LINEAR),
}
_SCALINGS = ("density", "spectrum")


class Segmentation(NamedTuple):
    """The arguments that these functions share, by SciPy's names."""

    fs: float
    window: Any
    nperseg: int | None
    noverlap: int | None
    nfft: int | None
    detrend: Any
    return_onesided: bool
    scaling: str
    axis: int


def check_choice(name: str, value: object, choices: Any) -> None:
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
    return windows.named(window, min(length, available))


class Segments(Spectra):
    """On the CPU it goes block by block, unless the arguments are ones that only SciPy takes."""

    frequencies: Array
    default_overlap_divisor = 2
    scalar_window_error: type[Exception] = ValueError
    transformed_count = transform_length = 0  # They stay 0 if there are no samples.
    empty_coordinate_count = 1  # With no samples, SciPy's are as empty as its result.

    def __init__(self, function: str, samples: Samples) -> None:
        super().__init__(function, samples)
        if samples.array.dtype.kind == "b":  # Here SciPy and NumPy differ.
            samples.real_dtype = FLOAT32

    def cut(self, arguments: Segmentation) -> Recipe:
        """Return the recipe up to the spectra, and set the window, the gain and the frequencies."""
        fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, _ = arguments
        samples = self.samples
        # What SciPy shows a detrend function depends on how the axis is counted.
        given_axis = int(arguments.axis)
        axis = normalize_axis_index(given_axis, len(samples.shape))
        available = max(source.shape[axis] for source in self.sources())
        self.window = _read_window(window, nperseg, available, self.scalar_window_error)
        length = len(self.window)
        asked = _DEFAULT_SEGMENT_LENGTH if nperseg is None else int(nperseg)
        if windows.is_name(window) and asked > length:
            excess = f"nperseg = {asked} is greater than input length = {length}"
            self.warn(f"{excess}, using nperseg = {length}")
        nfft = length if nfft is None else int(nfft)
        if nfft < length:
            raise ValueError(f"nfft must be greater than or equal to nperseg, {length}, not {nfft}")
        noverlap = length // self.default_overlap_divisor if noverlap is None else int(noverlap)
        if noverlap >= length:
            raise ValueError(f"noverlap must be less than nperseg, {length}, not {noverlap}")
        check_choice("scaling", scaling, _SCALINGS)
        if detrend and not callable(detrend):
            check_choice("detrend", detrend, _DETRENDS)

        is_one_sided = bool(return_onesided) and not samples.is_complex
        self.frequencies = (np.fft.rfftfreq if is_one_sided else np.fft.fftfreq)(nfft, 1 / fs)
        self.arguments = Segmentation(
            fs, self.window, length, noverlap, nfft, detrend, is_one_sided, scaling, given_axis
        )
        self.gain = self._find_gain(fs, scaling)
        if callable(detrend):
            self.obstacle = "the GPU cannot call a detrend function"
        lead, extended_length = self.extent(available, length, length - noverlap)
        hop = min(length - noverlap, extended_length)
        frame_count = (extended_length - length) // hop + 1
        self.transform_length = nfft
        self.transformed_count = self.size // samples.shape[axis] * frame_count * nfft
        weights = [
            None if self.obstacle else s.weights(self.window, self.gain) for s in self.sources()
        ]
        return Recipe(
            Transform.FORWARD_REAL if is_one_sided else Transform.FORWARD,
            (axis,),
            (nfft,),
            length,
            samples.real_dtype == FLOAT64,
            samples.has_pairs,
            1.0,
            *samples.offsets,
            window=weights[0],
            partner_window=None if self.partner is None else weights[1],
            detrend=_DETRENDS[detrend] if detrend and not callable(detrend) else Detrend.NONE,
            hop=hop,
            frame_count=frame_count,
            lead=lead,
        )

    def sources(self) -> list[Samples]:
        return [self.samples] if self.partner is None else [self.samples, self.partner]

    def extent(self, available: int, length: int, hop: int) -> tuple[int, int]:
        """Return how far the segments start before a row, and how many samples they may cover."""
        return 0, available

    def cost(self) -> costs.Cost:
        count, length = self.transformed_count * len(self.sources()), self.transform_length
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
        return with_entry(self.samples.shape, recipe.axes[0], len(self.frequencies))

    def scipy_arguments(self) -> dict[str, Any]:
        """Return what SciPy's function of the same name takes after the samples."""
        raise NotImplementedError

    def compute(self) -> Array:
        result, recipe = self.host_result(), self.steps[0].recipe
        if not self.obstacle:
            numpy_segments.compute(result, self.sources(), recipe, self.window * self.gain)
            return result
        function = getattr(scipy_signal(f"{self.function} with these arguments"), self.function)
        signals = [source.whole() for source in self.sources()]
        result[...] = numpy_segments.on_its_scale(
            function(*signals, **self.scipy_arguments())[-1], recipe
        )
        return result

    def coordinates(self) -> Sequence[Array]:
        if self.steps:
            return super().coordinates()
        return [self.empty_result() for _ in range(self.empty_coordinate_count)]

    def empty_result(self) -> Array:
        return np.empty(self.samples.shape)
