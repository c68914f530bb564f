"""Signals on the CPU, a block at a time: overlap-add by NumPy, and filters by SciPy."""

from collections.abc import Iterator

import numpy as np

from ..._core.types import FLOAT64, Array, Dtype
from .extra import scipy_signal
from .numpy_rows import Box, HostRows, boxes, row_axes_of
from .recipe import Recipe, Transform
from .samples import Samples

# A block has about this many samples, which repays the calls into SciPy.
BLOCK_SIZE = 1 << 18


def overlapped(frames: Array, hop: int) -> Array:
    """Return the sum of frames of shape (rows..., count, length) at this hop, in whole hops."""
    *rows, count, length = frames.shape
    depth = -(-length // hop)
    sums = np.zeros((*rows, (count + depth - 1) * hop), frames.dtype)
    for first in range(min(depth, count)):  # Frames that are `depth` apart do not overlap.
        apart = frames[..., first::depth, :]
        stretch = sums[..., first * hop :][..., : apart.shape[-2] * depth * hop]
        stretch.reshape(*apart.shape[:-1], depth * hop)[..., :length] += apart
    return sums


def overlap_add(
    result: Array, spectra: Samples, recipe: Recipe, weights: Array, gains: Array
) -> None:
    """`weights` and `gains` are the recipe's, with one for each sample."""
    time_axis, freq_axis = recipe.axes
    (nfft,), hop, depth = recipe.lengths, recipe.result_hop, recipe.frame_length
    rows = np.moveaxis(np.asarray(spectra.array), recipe.axes, (-2, -1))
    signals = np.moveaxis(result, time_axis - (time_axis > freq_axis), -1)
    invert = np.fft.irfft if recipe.transform == Transform.INVERSE_REAL else np.fft.ifft
    count, gains = rows.shape[-2], gains.reshape(-1, hop)
    step = min(max(BLOCK_SIZE // max(nfft, hop), 1), count)
    for box in boxes(rows.shape[:-2], max(BLOCK_SIZE // (step * max(nfft, hop)), 1)):
        carry = np.zeros(0)
        for first in range(0, count, step):
            values = spectra.converted(rows[box][..., first : first + step, :], FLOAT64)
            frames = (invert(values, nfft, norm="forward") * weights)[..., : recipe.added_length]
            sums = overlapped(frames, hop)
            sums[..., : carry.shape[-1]] += carry
            if first + step < count:
                sums, carry = np.split(sums, [step * hop], axis=-1)
            hops = np.arange(first, first + sums.shape[-1] // hop)
            sums *= gains[hops - (hops - depth + 1).clip(0, max(count - depth, 0))].ravel()
            start = (first - (depth - 1 - recipe.lead)) * hop - recipe.result_lead
            part = signals[box][..., max(start, 0) : max(start + sums.shape[-1], 0)]
            part[...] = sums[..., max(-start, 0) :][..., : part.shape[-1]]


def _blocks(
    result: Array, samples: Samples, axis: int, unit: int, least_length: int
) -> Iterator[tuple[Array, HostRows, Box, int]]:
    """Yield parts of the result with the axis last, with their samples, box and start.

    The starts are multiples of `unit`.
    """
    row_axes, channel_count = row_axes_of(samples, axis)
    signals, rows = result.transpose(*row_axes, axis), HostRows.of(samples, row_axes, axis)
    block_size = max(BLOCK_SIZE * signals.shape[-1] // max(rows.length, signals.shape[-1]), 1)
    step = max(block_size // min(channel_count, 64), least_length, 1)
    step = -(-step // unit) * unit
    for box in boxes(signals.shape[:-1], max(block_size // min(step, signals.shape[-1]), 1)):
        for start in range(0, signals.shape[-1], step):
            yield signals[box][..., start : start + step], rows.in_box(box), box, start


def convolve(
    result: Array, samples: Samples, taps: Samples, axis: int, first: int, dtype: Dtype
) -> None:
    """Write the full convolution from its sample `first` on. The taps have the result's rows."""
    oaconvolve = scipy_signal("oaconvolve on the CPU").oaconvolve
    filters = HostRows.of(taps, row_axes_of(samples, axis)[0], axis)
    count = filters.length
    for part, rows, box, start in _blocks(result, samples, axis, 1, 4 * count):
        low, high = max(first + start - count + 1, 0), first + start + part.shape[-1]
        values = rows.unbroadcast().stretch(low, min(high, rows.length), dtype)
        own = filters.in_box(box).unbroadcast().stretch(0, count, dtype)
        part[...] = oaconvolve(values, own, axes=-1)[..., first + start - low : high - low]


def resample(result: Array, samples: Samples, axis: int, up: int, down: int, taps: Array) -> None:
    """Each block is resampled with a margin on both sides, which is then cut off."""
    resample_poly = scipy_signal("resample_poly on the CPU").resample_poly
    dtype = np.promote_types(samples.real_dtype, FLOAT64)
    periods = len(taps) // (2 * up * down) + 1
    for part, rows, _, start in _blocks(result, samples, axis, up, 8 * periods * up):
        first = max(start // up - periods, 0)
        stop = min(((start + part.shape[-1]) // up + 1 + periods) * down, rows.length)
        block = resample_poly(rows.stretch(first * down, stop, dtype), up, down, -1, taps)
        part[...] = block[..., start - first * up :][..., : part.shape[-1]]
