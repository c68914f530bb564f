"""What the engine is asked to do. csrc/ops/spectra/problem.h explains the terms."""

from enum import StrEnum, auto
from typing import NamedTuple

from ..._core.types import Array, Dtype, Shape

# The most axes that cuFFT transforms at once.
MAX_RANK = 3


class Transform(StrEnum):
    NONE = auto()
    FORWARD = auto()
    FORWARD_REAL = auto()
    INVERSE = auto()
    INVERSE_REAL = auto()


class Detrend(StrEnum):
    NONE = auto()
    CONSTANT = auto()
    LINEAR = auto()


class Measure(StrEnum):
    COMPLEX = auto()
    POWER = auto()
    MAGNITUDE = auto()
    ANGLE = auto()
    PHASE = auto()


class Average(StrEnum):
    NONE = auto()
    MEAN = auto()
    MEDIAN = auto()


class Recipe(NamedTuple):
    """The options of the operation "spectra"."""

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
    conjugates: bool = False  # The half spectrum of a real transform.
    measure: Measure = Measure.COMPLEX
    average: Average = Average.NONE
    average_factor: float = 1.0


class Step(NamedTuple):
    """A recipe and its result."""

    recipe: Recipe
    shape: Shape
    dtype: Dtype
    order: Shape | None  # Of a host result's axes, as in a New.
