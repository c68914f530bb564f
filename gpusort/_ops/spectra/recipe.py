"""What the runtime is asked to do. csrc/ops/spectra/request.h explains the terms."""

from enum import IntEnum
from typing import NamedTuple

from ..._core.types import Array, Dtype

# The most axes that cuFFT transforms at once.
MAX_RANK = 3

# These four have the values of the C enums.


class Transform(IntEnum):
    NONE = 0
    FORWARD = 1
    FORWARD_REAL = 2
    INVERSE = 3
    INVERSE_REAL = 4


class Detrend(IntEnum):
    NONE = 0
    CONSTANT = 1
    LINEAR = 2


class Measure(IntEnum):
    COMPLEX = 0
    POWER = 1
    MAGNITUDE = 2
    ANGLE = 3
    PHASE = 4


class Average(IntEnum):
    NONE = 0
    MEAN = 1
    MEDIAN = 2


class Recipe(NamedTuple):
    """The binding reads it by position."""

    transform: Transform
    axes: tuple[int, ...]  # The last is the one that is cut into frames, or halved.
    lengths: tuple[int, ...]
    frame_length: int
    is_double: bool
    has_pairs: bool  # The samples have a further axis, for I and Q.
    scale: float
    real_offset: float = 0.0
    imaginary_offset: float = 0.0
    window: Array | None = None  # A weight for each part. It takes the place of `scale`.
    detrend: Detrend = Detrend.NONE
    hop: int = 1
    frame_count: int = 1
    has_frames: bool = False  # The result has a further axis, for them.
    measure: Measure = Measure.COMPLEX
    average: Average = Average.NONE
    average_factor: float = 1.0


class Step(NamedTuple):
    """A recipe and its result."""

    recipe: Recipe
    shape: tuple[int, ...]
    dtype: Dtype
    order: list[int]  # Of a host result's axes, from the slowest.
