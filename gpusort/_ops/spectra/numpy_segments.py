"""Spectra of segments on the CPU, a block at a time, so that a recording need not fit in memory.

NumPy does the arithmetic, in double precision as SciPy does for integers.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.layout import memory_order
from ..._core.types import FLOAT64, Array, Dtype
from .recipe import Average, Detrend, Measure, Recipe, Transform
from .samples import Samples

# A block's frames hold about this many samples, so that its temporaries stay in a core's cache.
BLOCK_SIZE = 1 << 16
# A median keeps at most this many powers in memory. If there are more, they are computed again for
# each digit of the median.
MAX_KEPT_POWERS = 1 << 23

# A sweep yields the measures of all frames of some rows, in pieces of shape (rows..., frames,
# bins). Each call computes them afresh.
Sweep: TypeAlias = Callable[[], Iterator[Array]]


def _boxes(shape: tuple[int, ...], max_size: int) -> Iterator[tuple[slice, ...]]:
    """Yield the indices of boxes that tile `shape`, each of at most `max_size` elements."""
    steps = []
    for length in reversed(shape):
        steps.append(min(length, max_size))
        max_size = max(max_size // length, 1)
    steps.reverse()
    starts = (range(0, length, step) for length, step in zip(shape, steps, strict=True))
    for corner in itertools.product(*starts):
        yield tuple(slice(first, first + step) for first, step in zip(corner, steps, strict=True))


def _detrended(frames: Array, detrend: Detrend) -> Array:
    if detrend != Detrend.NONE:
        frames = frames - frames.mean(axis=-1, keepdims=True)
    if detrend == Detrend.LINEAR and (length := frames.shape[-1]) > 1:
        ramp = np.arange(length) - (length - 1) / 2
        frames -= (frames * ramp).sum(axis=-1, keepdims=True) * (ramp / np.square(ramp).sum())
    return frames


def _angles(spectra: Array, recipe: Recipe, is_complex: bool) -> Array:
    """Return the angle of each bin, with SciPy's choice of sign.

    In SciPy's two-sided spectrum of real samples, a negative bin at zero or at the Nyquist
    frequency has the angle -pi.
    """
    if recipe.transform == Transform.FORWARD and not is_complex:
        length = recipe.lengths[0]
        own_mirrors = spectra[..., :: length if length % 2 else length // 2]
        own_mirrors.imag = np.copysign(0, own_mirrors.real)
    return np.angle(spectra)


def _measured(spectra: Array, recipe: Recipe, is_complex: bool) -> Array:
    match recipe.measure:
        case Measure.POWER:
            powers: Array = np.square(spectra.real) + np.square(spectra.imag)
            if recipe.transform == Transform.FORWARD_REAL:
                powers[..., 1 : (recipe.lengths[0] + 1) // 2] *= 2
            return powers
        case Measure.MAGNITUDE:
            return np.abs(spectra)
        case Measure.ANGLE:
            return _angles(spectra, recipe, is_complex)
        case Measure.PHASE:
            return np.unwrap(_angles(spectra, recipe, is_complex))
    return spectra


def _pieces(
    rows: Array, samples: Samples, recipe: Recipe, window: Array, frames_per_piece: int
) -> Iterator[Array]:
    transform = np.fft.rfft if recipe.transform == Transform.FORWARD_REAL else np.fft.fft
    for first in range(0, recipe.frame_count, frames_per_piece):
        last = min(first + frames_per_piece, recipe.frame_count) - 1
        span = slice(first * recipe.hop, last * recipe.hop + recipe.frame_length)
        values = samples.converted(
            rows[..., span, :] if samples.has_pairs else rows[..., span], FLOAT64
        )
        frames = sliding_window_view(values, recipe.frame_length, axis=-1)[..., :: recipe.hop, :]
        spectra = transform(_detrended(frames, recipe.detrend) * window, recipe.lengths[0])
        yield _measured(spectra, recipe, samples.is_complex)


def _median_by_digits(
    sweep: Sweep, frame_count: int, shape: tuple[int, ...], dtype: Dtype
) -> Array:
    """Return the median power over the frames by radix selection, without keeping the powers.

    Powers are never negative, so their bit patterns sort as they do. Each sweep settles one more
    digit of the two middle values.
    """
    column_count = math.prod(shape)
    digit_bits = 8 if column_count <= 1 << 14 else 4
    word = np.dtype(f"u{dtype.itemsize}")
    ranks = np.array([[(frame_count - 1) // 2], [frame_count // 2]]).repeat(column_count, axis=1)
    prefixes = np.zeros(ranks.shape, word)
    has_nan = np.zeros(column_count, bool)
    for shift in reversed(range(0, 8 * word.itemsize, digit_bits)):
        counts = np.zeros((*ranks.shape, 1 << digit_bits), np.int64)
        for piece in sweep():
            powers = np.moveaxis(piece, -2, 0).astype(dtype, order="C").reshape(-1, column_count)
            has_nan |= np.isnan(powers).any(axis=0)
            bits = powers.view(word) >> shift
            for histograms, prefix in zip(counts, prefixes, strict=True):
                places = np.flatnonzero(bits >> digit_bits == prefix)
                digits = (bits.take(places) % (1 << digit_bits)).astype(np.intp)
                np.add.at(histograms.reshape(-1), (places % column_count << digit_bits) + digits, 1)
        is_below = counts.cumsum(axis=-1) <= ranks[..., np.newaxis]
        ranks -= counts.sum(axis=-1, where=is_below)
        prefixes = (prefixes << digit_bits) + is_below.sum(axis=-1, dtype=word)
    middles = np.where(has_nan, np.nan, prefixes.view(dtype))
    medians: Array = middles.mean(axis=0, dtype=FLOAT64).reshape(shape)
    return medians


def _fill(result: Array, sweep: Sweep, recipe: Recipe) -> None:
    if recipe.average == Average.NONE:
        first = 0
        for piece in sweep():
            result[..., first : first + piece.shape[-2], :] = piece
            first += piece.shape[-2]
        return
    if recipe.average == Average.MEAN:
        average = sum(piece.sum(axis=-2) for piece in sweep())
    elif result.size * recipe.frame_count <= MAX_KEPT_POWERS:
        powers = np.concatenate([piece.astype(result.dtype) for piece in sweep()], axis=-2)
        average = np.median(powers, axis=-2, overwrite_input=True)
    else:
        average = _median_by_digits(sweep, recipe.frame_count, result.shape, result.dtype)
    result[...] = average * recipe.average_factor


def compute(result: Array, samples: Samples, recipe: Recipe, window: Array) -> None:
    (axis,) = recipe.axes
    ndim = len(samples.shape)
    order = memory_order(samples.strides)
    row_axes = [other for other in order if other != axis]
    rows = np.asarray(samples.array).transpose(*row_axes, axis, *[ndim] * samples.has_pairs)
    spectra = result.transpose(*row_axes, *[ndim] * recipe.has_frames, axis)

    # Interleaved channels are processed together, so that a mapped file is read only once.
    channel_count = math.prod(samples.shape[other] for other in order[order.index(axis) + 1 :])
    frames_per_block = max(BLOCK_SIZE // max(recipe.lengths[0], recipe.hop), min(channel_count, 8))
    frames_per_piece = min(max(frames_per_block // channel_count, 1), recipe.frame_count)
    for box in _boxes(rows.shape[: ndim - 1], frames_per_block // frames_per_piece):
        sweep = functools.partial(_pieces, rows[box], samples, recipe, window, frames_per_piece)
        _fill(spectra[box], sweep, recipe)
