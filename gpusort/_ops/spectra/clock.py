"""The times that come with a result. There can be as many of them as there are samples."""

from typing import NamedTuple

import numpy as np

from ... import _native
from ..._core.request import New
from ..._core.threads import for_each_stretch
from ..._core.types import FLOAT64, Array

# A thread's share at a time. It takes a few milliseconds, which repays starting the thread.
_STRETCH_LENGTH = 1 << 21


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

        def fill(stretch: slice) -> None:
            first = self.first + stretch.start * self.step
            _native.write_times(times[stretch], first, self.step, self.rate, self.shift)

        if self.length:
            for_each_stretch(fill, self.length, _STRETCH_LENGTH)
        return times
