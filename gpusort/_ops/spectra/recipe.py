"""What the engine is asked to do. csrc/ops/spectra/problem.h explains the terms."""

from enum import StrEnum, auto
from typing import Any, NamedTuple

from ..._core.request import New, Operand, Request, Rows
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


class Extension(StrEnum):
    """The names are those of SciPy's `boundary`."""

    ZEROS = auto()
    CONSTANT = auto()
    EVEN = auto()
    ODD = auto()


class Measure(StrEnum):
    COMPLEX = auto()
    POWER = auto()
    MAGNITUDE = auto()
    ANGLE = auto()
    PHASE = auto()
    CROSS = auto()
    COHERENCE = auto()


class Average(StrEnum):
    NONE = auto()
    MEAN = auto()
    MEDIAN = auto()


class Synthesis(StrEnum):
    NONE = auto()
    OVERLAP_ADD = auto()
    FILTER = auto()
    RESAMPLE = auto()


class Recipe(NamedTuple):
    """The options of the operation "spectra", which csrc/ops/operations.h explains."""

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
    partner_window: Array | None = None
    detrend: Detrend = Detrend.NONE
    hop: int = 1
    frame_count: int = 1
    lead: int = 0
    extension: Extension = Extension.ZEROS
    has_frames: bool = False  # The result has a further axis, for them.
    conjugates: bool = False  # The half spectrum of a real transform.
    measure: Measure = Measure.COMPLEX
    average: Average = Average.NONE
    average_factor: float = 1.0
    in_decibels: bool = False
    synthesis: Synthesis = Synthesis.NONE
    result_hop: int = 1
    result_lead: int = 0
    added_length: int = 0
    weights: Array | None = None
    gains: Array | None = None
    phase_shift: int = 0


class Step(NamedTuple):
    """A recipe and its result."""

    recipe: Recipe
    shape: Shape
    dtype: Dtype
    order: Shape | None  # Of a host result's axes, as in a New.


class Arrays(NamedTuple):
    """The operands of the operation "spectra": its four inputs, and then its results."""

    samples: Operand
    partner: Operand | None = None
    head: Operand | None = None
    sums: Operand | None = None
    result: Operand | New | None = None
    tail: New | None = None
    frequencies: New | None = None
    times: New | None = None

    def request(self, options: dict[str, Any]) -> Request:
        rows = tuple([None if a is None else Rows(a) for a in self])
        return Request("spectra", options, rows[:4], rows[4:])
