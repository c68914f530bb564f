"""Spectra of segments on the CPU, a block at a time, so that a recording need not fit in memory.

NumPy does the arithmetic, in double precision as SciPy does for integers.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.types import FLOAT64, Array, Dtype
from .numpy_rows import HostRows, boxes, row_axes_of
from .recipe import Average, Detrend, Measure, Recipe, Transform
from .samples import Samples

# A block's frames hold about this many samples, so that its temporaries stay in a core's cache.
BLOCK_SIZE = 1 << 16
# A median keeps at most this many powers in memory. If there are more, they are computed again for
# each digit of the median.
MAX_KEPT_POWERS = 1 << 23

# A sweep yields the measures of all frames of some rows, in pieces of shape (rows..., frames,
# numbers). Each call computes them afresh.
Sweep: TypeAlias = Callable[[], Iterator[Array]]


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


def on_its_scale(values: Array, recipe: Recipe) -> Array:
    """Return powers or magnitudes in decibels, if the recipe asks for that."""
    if not recipe.in_decibels:
        return values
    with np.errstate(divide="ignore"):
        decibels: Array = np.log10(values)
    decibels *= 20 if recipe.measure == Measure.MAGNITUDE else 10
    return decibels


def _folded(products: Array, recipe: Recipe) -> Array:
    if recipe.transform == Transform.FORWARD_REAL:
        products[..., 1 : (recipe.lengths[0] + 1) // 2] *= 2
    return products


def _powers(spectra: Array, recipe: Recipe) -> Array:
    return _folded(np.square(spectra.real) + np.square(spectra.imag), recipe)


def _measured(spectra: Array, recipe: Recipe, is_complex: bool) -> Array:
    match recipe.measure:
        case Measure.POWER:
            return _powers(spectra, recipe)
        case Measure.MAGNITUDE:
            return np.abs(spectra)
        case Measure.ANGLE:
            return _angles(spectra, recipe, is_complex)
        case Measure.PHASE:
            return np.unwrap(_angles(spectra, recipe, is_complex))
    return spectra


def _crossed(spectra: Sequence[Array], recipe: Recipe, whole_counts: Sequence[int]) -> Array:
    """Return the real parts of the products, the imaginary parts, and for a coherence the powers.

    They lie end to end along the last axis. A source's power counts only in its whole frames.
    """
    products = _folded(spectra[0].conj() * spectra[1], recipe)
    planes = [products.real, products.imag]
    if recipe.measure == Measure.COHERENCE:
        for values, count in zip(spectra, whole_counts, strict=True):
            planes.append(_powers(values, recipe))
            planes[-1][..., max(count, 0) :, :] = 0
    return np.concatenate(planes, axis=-1)


def _spectra(rows: HostRows, recipe: Recipe, window: Array, first: int, count: int) -> Array:
    start = first * recipe.hop - recipe.lead
    stop = start + (count - 1) * recipe.hop + recipe.frame_length
    values = rows.stretch(start, stop, FLOAT64, recipe.extension, recipe.lead)
    frames = sliding_window_view(values, recipe.frame_length, axis=-1)[..., :: recipe.hop, :]
    transform = np.fft.rfft if recipe.transform == Transform.FORWARD_REAL else np.fft.fft
    return transform(_detrended(frames, recipe.detrend) * window, recipe.lengths[0])


def _pieces(
    sources: Sequence[HostRows], recipe: Recipe, window: Array, frames_per_piece: int
) -> Iterator[Array]:
    for first in range(0, recipe.frame_count, frames_per_piece):
        count = min(frames_per_piece, recipe.frame_count - first)
        spectra = [_spectra(rows, recipe, window, first, count) for rows in sources]
        if len(sources) == 1:
            yield _measured(spectra[0], recipe, sources[0].samples.is_complex)
        else:
            ends = [(rows.length - recipe.frame_length) // recipe.hop + 1 for rows in sources]
            yield _crossed(spectra, recipe, [end - first for end in ends])


def _median_by_digits(
    sweep: Sweep, frame_count: int, shape: tuple[int, ...], dtype: Dtype
) -> Array:
    """Return the median power over the frames by radix selection, without keeping the powers.

    Bits are flipped so that they sort as their numbers do. Each sweep settles one more digit of the
    two middle values.
    """
    column_count = math.prod(shape)
    digit_bits = 8 if column_count <= 1 << 14 else 4
    word = np.dtype(f"u{dtype.itemsize}")
    sign = word.type(1 << 8 * word.itemsize - 1)
    ranks = np.array([[(frame_count - 1) // 2], [frame_count // 2]]).repeat(column_count, axis=1)
    prefixes = np.zeros(ranks.shape, word)
    has_nan = np.zeros(column_count, bool)
    for shift in reversed(range(0, 8 * word.itemsize, digit_bits)):
        counts = np.zeros((*ranks.shape, 1 << digit_bits), np.int64)
        for piece in sweep():
            powers = np.moveaxis(piece, -2, 0).astype(dtype, order="C").reshape(-1, column_count)
            has_nan |= np.isnan(powers).any(axis=0)
            bits = powers.view(word)
            bits = np.where(bits & sign, ~bits, bits | sign) >> shift
            for histograms, prefix in zip(counts, prefixes, strict=True):
                places = np.flatnonzero(bits >> digit_bits == prefix)
                digits = (bits.take(places) % (1 << digit_bits)).astype(np.intp)
                np.add.at(histograms.reshape(-1), (places % column_count << digit_bits) + digits, 1)
        is_below = counts.cumsum(axis=-1) <= ranks[..., np.newaxis]
        ranks -= counts.sum(axis=-1, where=is_below)
        prefixes = (prefixes << digit_bits) + is_below.sum(axis=-1, dtype=word)
    middles = np.where(
        has_nan, np.nan, np.where(prefixes & sign, prefixes ^ sign, ~prefixes).view(dtype)
    )
    medians: Array = middles.mean(axis=0, dtype=FLOAT64).reshape(shape)
    return medians


def _average(result: Array, sweep: Sweep, recipe: Recipe) -> Array:
    if recipe.average == Average.MEAN:
        return functools.reduce(np.add, (piece.sum(axis=-2) for piece in sweep()))
    dtype = result.real.dtype
    shape = (*result.shape[:-1], result.shape[-1] * (2 if recipe.measure == Measure.CROSS else 1))
    if math.prod(shape) * recipe.frame_count > MAX_KEPT_POWERS:
        return _median_by_digits(sweep, recipe.frame_count, shape, dtype)
    powers = np.concatenate([piece.astype(dtype) for piece in sweep()], axis=-2)
    return np.median(powers, axis=-2, overwrite_input=True)


def _fill(result: Array, sweep: Sweep, recipe: Recipe) -> None:
    if recipe.average == Average.NONE:
        first = 0
        for piece in sweep():
            result[..., first : first + piece.shape[-2], :] = on_its_scale(piece, recipe)
            first += piece.shape[-2]
        return
    average = _average(result, sweep, recipe)
    if recipe.measure == Measure.CROSS:
        result.real, result.imag = np.split(average * recipe.average_factor, 2, axis=-1)
        return
    if recipe.measure == Measure.COHERENCE:
        real, imaginary, xx, yy = np.split(average, 4, axis=-1)
        with np.errstate(invalid="ignore"):  # Silence has no coherence, on any device.
            average = real / xx * (real / yy) + imaginary / xx * (imaginary / yy)
    result[...] = on_its_scale(average * recipe.average_factor, recipe)


def compute(result: Array, sources: Sequence[Samples], recipe: Recipe, window: Array) -> None:
    (axis,) = recipe.axes
    row_axes, channel_count = row_axes_of(sources[0], axis)
    spectra = result.transpose(*row_axes, *[result.ndim - 1] * recipe.has_frames, axis)
    all_rows = [HostRows.of(source, row_axes, axis) for source in sources]

    frames_per_block = max(BLOCK_SIZE // max(recipe.lengths[0], recipe.hop), min(channel_count, 8))
    frames_per_piece = min(max(frames_per_block // channel_count, 1), recipe.frame_count)
    for box in boxes(spectra.shape[: len(row_axes)], frames_per_block // frames_per_piece):
        rows = [rows.in_box(box) for rows in all_rows]
        _fill(
            spectra[box], functools.partial(_pieces, rows, recipe, window, frames_per_piece), recipe
        )
