"""The times that come with a result. There can be as many of them as there are samples."""

from typing import NamedTuple

import numpy as np

from ..._core.types import FLOAT64, Array


class Clock(NamedTuple):
    """Time i is (first + i * step) / rate - shift, as in kernels/fft/times.h."""

    length: int
    rate: float
    first: float = 0.0
    step: float = 1.0
    shift: float = 0.0

    def table(self) -> Array:
        return np.array([self.first, self.step, self.rate, self.shift], FLOAT64)

    def times(self) -> Array:
        """Return them from NumPy, for the CPU path."""
        times = np.arange(
            self.first, self.first + self.length * self.step, self.step, dtype=FLOAT64
        )
        times /= self.rate
        times -= self.shift
        return times
