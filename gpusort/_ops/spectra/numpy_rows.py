"""Rows of samples on the host, which the CPU converts a stretch at a time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._core.layout import memory_order
from ..._core.types import Array, Dtype, Shape
from .recipe import Extension
from .samples import Samples

Box: TypeAlias = tuple[slice, ...]


def boxes(shape: Shape, max_size: int) -> Iterator[Box]:
    """Yield the indices of boxes that tile `shape`, each of at most `max_size` elements."""
    steps = []
    for length in reversed(shape):
        steps.append(min(length, max_size))
        max_size = max(max_size // length, 1)
    steps.reverse()
    starts = (range(0, length, step) for length, step in zip(shape, steps, strict=True))
    for corner in itertools.product(*starts):
        yield tuple(slice(first, first + step) for first, step in zip(corner, steps, strict=True))


def row_axes_of(samples: Samples, axis: int) -> tuple[list[int], int]:
    """Return the other axes in memory order, and how many rows lie between two samples of one.

    Such channels are best processed together, so that a mapped file is read only once.
    """
    order = memory_order(samples.strides)
    channel_count = math.prod(samples.shape[other] for other in order[order.index(axis) + 1 :])
    return [other for other in order if other != axis], channel_count


class HostRows(NamedTuple):
    samples: Samples
    array: Array  # Its last axis runs along the rows, but for one of pairs.

    @staticmethod
    def of(samples: Samples, row_axes: Sequence[int], axis: int) -> "HostRows":
        pairs = [len(samples.shape)] * samples.has_pairs
        return HostRows(samples, np.asarray(samples.array).transpose(*row_axes, axis, *pairs))

    @property
    def length(self) -> int:
        return int(self.array.shape[-2 if self.samples.has_pairs else -1])

    def in_box(self, box: Box) -> "HostRows":
        return HostRows(self.samples, self.array[box])

    def unbroadcast(self) -> "HostRows":
        """Return only one of the rows along each axis that repeats them."""
        steps = self.array.strides[: -2 if self.samples.has_pairs else -1]
        return self.in_box(tuple(slice(None if step else 1) for step in steps))

    def _converted(self, index: slice | Array, real_dtype: Dtype) -> Array:
        part = self.array[..., index, :] if self.samples.has_pairs else self.array[..., index]
        return self.samples.converted(part, real_dtype)

    def stretch(
        self,
        start: int,
        stop: int,
        real_dtype: Dtype,
        extension: Extension = Extension.ZEROS,
        extension_length: int = 0,
    ) -> Array:
        """Return the converted samples from `start` up to `stop`, which may lie beyond the rows."""
        low, high = (min(max(end, start), stop) for end in (0, self.length))
        inner = self._converted(slice(max(low, 0), max(high, 0)), real_dtype)
        if high - low == stop - start:
            return inner
        values = np.zeros((*inner.shape[:-1], stop - start), inner.dtype)
        values[..., low - start : high - start] = inner
        if extension != Extension.ZEROS:
            before = np.arange(max(start, -extension_length), low)
            positions = np.r_[before, high : min(stop, self.length + extension_length)]
            ends = positions.clip(0, self.length - 1)
            images = ends if extension == Extension.CONSTANT else 2 * ends - positions
            outer = self._converted(images, real_dtype)
            if extension == Extension.ODD:
                outer = 2 * self._converted(ends, real_dtype) - outer
            values[..., positions - start] = outer
        return values
