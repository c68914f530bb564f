"""The times that come with a result. There can be as many of them as there are samples."""

from typing import NamedTuple

import numpy as np

from ... import _native
from ..._core.request import New
from ..._core.threads import for_each_stretch
from ..._core.types import FLOAT64, Array

# A thread's share at a time. It stays in the cache between NumPy's passes over it.
_STRETCH_LENGTH = 1 << 17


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
        times = _native.empty(New((self.length,), FLOAT64))
        steps = np.arange(min(self.length, _STRETCH_LENGTH), dtype=FLOAT64) * self.step

        def fill(stretch: slice) -> None:
            part = times[stretch]
            np.add(steps[: len(part)], self.first + stretch.start * self.step, out=part)
            part /= self.rate
            if self.shift:
                part -= self.shift

        if self.length:
            for_each_stretch(fill, self.length, _STRETCH_LENGTH)
        return times
