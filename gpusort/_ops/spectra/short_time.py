"""The operations that keep each segment's spectrum: `spectrogram` and `stft`."""

from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from ..._core.types import FLOAT64
from .clock import Clock
from .recipe import Extension, Measure, Recipe, Step
from .samples import Samples, complex_dtype, with_last
from .segments import Segmentation, Segments, check_choice

_MODES = {
    "psd": Measure.POWER,
    "complex": Measure.COMPLEX,
    "magnitude": Measure.MAGNITUDE,
    "angle": Measure.ANGLE,
    "phase": Measure.PHASE,
}
# By their names in `stft`, and then in the other functions.
STFT_SCALINGS = {"spectrum": "spectrum", "psd": "density"}


class _ShortTime(Segments):
    empty_coordinate_count = 2

    def keep_each(self, arguments: Segmentation, recipe: Recipe, shift: float = 0.0) -> None:
        """Set the step and the times. Those are `shift` samples earlier than the centres."""
        samples, fs = self.samples, float(arguments.fs)
        if arguments.return_onesided and samples.is_complex:
            self.warn("Input data is complex, switching to return_onesided=False")
        self.clock = Clock(recipe.frame_count, fs, recipe.frame_length / 2, recipe.hop, shift / fs)
        shape = (*self.result_shape(recipe), recipe.frame_count)
        is_complex = recipe.measure == Measure.COMPLEX
        dtype = complex_dtype(samples.real_dtype) if is_complex else samples.real_dtype
        # As in SciPy, each spectrum's bins lie together.
        order = with_last(range(len(shape)), recipe.axes[0])
        self.steps = [Step(recipe._replace(has_frames=True), shape, dtype, order)]


class Spectrogram(_ShortTime):
    default_overlap_divisor = 8

    def __init__(
        self,
        x: Any,
        *arguments: Any,
        db: bool,
        out: Any,
        scale: float,
        offset: float,
        iq: str | None,
    ) -> None:
        super().__init__("spectrogram", samples := Samples(x, scale, offset, iq))
        *shared, self.mode = arguments
        segmentation = Segmentation(*shared)
        check_choice("mode", self.mode, _MODES)
        if db and self.mode not in ("psd", "magnitude"):
            raise ValueError(f"db=True needs mode 'psd' or 'magnitude', not {self.mode!r}")
        if samples.shape[normalize_axis_index(segmentation.axis, len(samples.shape))] == 0:
            raise ValueError(f"there are no samples along axis {segmentation.axis}")
        shape, dtype = samples.shape, FLOAT64
        if self.size:
            recipe = self.cut(segmentation)._replace(
                measure=_MODES[self.mode], in_decibels=bool(db)
            )
            self.keep_each(segmentation, recipe)
            _, shape, dtype, _ = self.steps[0]
        if out is not None:
            self.set_out(out, shape, dtype)
        self.place()

    def scipy_arguments(self) -> dict[str, Any]:
        return {**self.arguments._asdict(), "mode": self.mode}


class Stft(_ShortTime):
    keeps_order = True

    def __init__(
        self, x: Any, *arguments: Any, scale: float, offset: float, iq: str | None
    ) -> None:
        super().__init__("stft", Samples(x, scale, offset, iq))
        *shared, self.boundary, self.padded, axis, self.scaling = arguments
        check_choice("scaling", self.scaling, STFT_SCALINGS)
        if self.boundary is not None:
            check_choice("boundary", self.boundary, list(map(str, Extension)))
        if self.size:
            segmentation = Segmentation._make([*shared, STFT_SCALINGS[self.scaling], axis])
            recipe = self.cut(segmentation)._replace(extension=Extension(self.boundary or "zeros"))
            self.keep_each(segmentation, recipe, recipe.frame_length / 2 if self.boundary else 0)
        self.place()

    def extent(self, available: int, length: int, hop: int) -> tuple[int, int]:
        lead = length // 2 if self.boundary else 0
        extended = available + 2 * lead
        return lead, extended + (-(extended - length) % hop % length if self.padded else 0)

    def scipy_arguments(self) -> dict[str, Any]:
        own = {"boundary": self.boundary, "padded": self.padded, "scaling": self.scaling}
        return {**self.arguments._asdict(), **own}
