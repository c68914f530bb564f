"""The operation behind `istft`: inverse transforms of segments, which overlap and add."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._core import costs
from ..._core.layout import memory_order
from ..._core.types import FLOAT64, Array
from . import numpy_signals, windows
from .clock import Clock
from .extra import scipy_signal
from .operation import Spectra
from .recipe import Recipe, Step, Synthesis, Transform
from .samples import Samples, complex_dtype, for_each_part, with_entry
from .segments import check_choice
from .short_time import STFT_SCALINGS

# Where the squares of the windows add up to no more than this, SciPy does not divide by them.
_LEAST_COVER = 1e-10


def _read_lengths(
    bin_count: int, is_one_sided: bool, nperseg: Any, noverlap: Any, nfft: Any
) -> tuple[int, int, int]:
    """Return the length of a segment, the hop, and the length of the transform."""
    usual = 2 * (bin_count - 1) if is_one_sided else bin_count
    length = usual if nperseg is None else int(nperseg)
    if length < 1:
        raise ValueError(f"nperseg must be a positive integer, not {length}")
    if nfft is None:
        nfft = length if is_one_sided and length == usual + 1 else usual
    if nfft < length:
        raise ValueError(f"nfft must be greater than or equal to nperseg, {length}, not {nfft}")
    noverlap = length // 2 if noverlap is None else int(noverlap)
    if noverlap >= length:
        raise ValueError(f"noverlap must be less than nperseg, {length}, not {noverlap}")
    return length, length - noverlap, int(nfft)


def _read_window(window: Any, length: int) -> Array:
    values = (
        windows.named(window, length)
        if windows.is_name(window)
        else windows.given(window, ValueError)
    )
    if len(values) != length:
        raise ValueError(f"nperseg is {length}, but the window has {len(values)} values")
    return values


def _cover(window: Array, hop: int, segment_count: int) -> Array:
    """Return the sum of the squares of so many windows."""
    squares = np.broadcast_to(np.square(window), (segment_count, len(window)))
    return numpy_signals.overlapped(squares, hop)


class Istft(Spectra):
    def __init__(
        self,
        spectra: Any,
        fs: float,
        window: Any,
        nperseg: int | None,
        noverlap: int | None,
        nfft: int | None,
        input_onesided: bool,
        boundary: bool,
        time_axis: int,
        freq_axis: int,
        scaling: str,
    ) -> None:
        super().__init__("istft", samples := Samples(spectra))
        ndim = len(samples.shape)
        if ndim < 2:
            raise ValueError(f"the spectra must be at least 2-D, but have shape {samples.shape}")
        time_axis, freq_axis = (normalize_axis_index(int(a), ndim) for a in (time_axis, freq_axis))
        if time_axis == freq_axis:
            raise ValueError(f"time_axis and freq_axis must differ, but both are axis {time_axis}")
        count = samples.shape[time_axis]
        length, hop, nfft = _read_lengths(
            samples.shape[freq_axis], bool(input_onesided), nperseg, noverlap, nfft
        )
        window = _read_window(window, length)
        check_choice("scaling", scaling, STFT_SCALINGS)
        segments = (fs, window, length, length - hop, nfft, input_onesided, boundary)
        self.arguments = (*segments, time_axis, freq_axis, scaling)
        self.transformed_count = samples.size // max(samples.shape[freq_axis], 1) * nfft

        whole_length = length + (count - 1) * hop
        if whole_length < 0:
            raise ValueError("there are no segments, and the hop is longer than one would be")
        trim = length // 2 if boundary else 0
        # A boundary of no samples leaves SciPy with the slice [0:-0], and so with none at all.
        signal_length = 0 if boundary and not trim else max(whole_length - 2 * trim, 0)
        shape = list(with_entry(samples.shape, time_axis, signal_length))
        del shape[freq_axis]
        self.shape = tuple(shape)
        self.dtype = samples.real_dtype if input_onesided else complex_dtype(samples.real_dtype)
        self.clock = Clock(self.shape[0], float(fs))
        self.size = self.size if signal_length else 0

        if window.dtype.kind == "c":
            self.obstacle = "the GPU cannot apply a complex window"
        if self.size:
            hop = hop if count > 1 else length
            recipe = Recipe(
                Transform.INVERSE_REAL if input_onesided else Transform.INVERSE,
                (time_axis, freq_axis),
                (nfft,),
                depth := -(-length // hop),
                samples.real_dtype == FLOAT64,
                False,
                1.0,
                frame_count=-(-(signal_length + trim % hop) // hop),
                lead=depth - 1 - trim // hop,
                synthesis=Synthesis.OVERLAP_ADD,
                result_hop=hop,
                result_lead=trim % hop,
                added_length=length,
            )
            if not self.obstacle:
                recipe = self._weighted(recipe, window.astype(FLOAT64), fs, scaling, trim)
            axes = (a - (a > freq_axis) for a in memory_order(samples.strides) if a != freq_axis)
            self.steps = [Step(recipe, self.shape, self.dtype, tuple(axes))]
        self.place()

    def _weighted(
        self, recipe: Recipe, window: Array, fs: float, scaling: str, trim: int
    ) -> Recipe:
        """Return the recipe with its tables, and warn if the windows leave any sample bare."""
        length, hop, (nfft,) = len(window), recipe.result_hop, recipe.lengths
        gain = window.sum() if scaling == "spectrum" else np.sqrt(fs * np.square(window).sum())
        self.weights = np.zeros(nfft)
        self.weights[:length] = window * (gain / nfft)
        count, depth = self.samples.shape[recipe.axes[0]], recipe.frame_length
        cover = _cover(window, hop, min(count, depth))
        self.gains = 1 / np.where(cover > _LEAST_COVER, cover, 1)
        # With one more segment, a whole hop of the middle outlasts the trimming, as do any gaps.
        count = min(count, depth + 1)
        kept = _cover(window, hop, count)[trim : length + (count - 1) * hop - trim]
        if not (kept > _LEAST_COVER).all():
            cause = "" if trim else " Possibly due to missing boundary"
            self.warn(f"NOLA condition failed, STFT may not be invertible.{cause}")
        return recipe._replace(
            weights=for_each_part(self.weights, self.dtype),
            gains=for_each_part(self.gains, self.dtype),
        )

    def cost(self) -> costs.Cost:
        length = self.steps[0].recipe.lengths[0] if self.steps else 0
        return costs.of_transforms(
            self.transformed_count, length, self.link_bytes(), is_segmented=True
        )

    def compute(self) -> Array:
        result = self.host_result()
        if self.obstacle:
            istft = scipy_signal("istft with these arguments").istft
            result[...] = istft(self.samples.whole(), *self.arguments)[1]
        else:
            numpy_signals.overlap_add(
                result, self.samples, self.steps[0].recipe, self.weights, self.gains
            )
        return result

    def empty_result(self) -> Array:
        return np.zeros(self.shape, self.dtype)
