"""What the engine is asked to do, and where. The binding reads these classes' attributes by name.

csrc/ops/operations.h says what each operation takes and gives.
"""

import math
import threading
from typing import Any, NamedTuple, TypeAlias

from .. import _native
from .._native import DeviceView, Outcome
from . import bars, host
from .buffers import Buffers
from .gpus import Device
from .profiles import open_profiles
from .sizes import UNLIMITED
from .types import Array, Dtype, Shape

Operand: TypeAlias = Array | DeviceView

_PHASES = ("upload", "compute", "download")


class New(NamedTuple):
    """A result for the engine to make. A plan takes no memory for it."""

    shape: Shape
    dtype: Dtype
    library: Any = None  # The Library whose array it will be on the GPU. None is for the host.
    order: Shape | None = None  # Its axes from the slowest to the fastest. None means C order.
    like: Array | None = None  # An array whose subclass a result on the host takes.
    counted_axis: int | None = None  # The operation counts its length, and `shape` has a bound.

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def model(self) -> DeviceView:
        """Return a view with its layout on the GPU, for planning a request that will read it."""
        strides, step = [0] * len(self.shape), self.dtype.itemsize
        for axis in reversed(self.order or range(len(self.shape))):
            strides[axis], step = step, step * self.shape[axis]
        return DeviceView(None, self.library, 0, self.shape, tuple(strides), self.dtype, 0, 0)


class Rows(NamedTuple):
    """An input or a result of a request."""

    array: Operand | New
    # The axes that make up a row. All arrays agree in the others. None takes the array as a whole.
    axes: Shape | None = None
    index_bound: int = 0  # If the result holds indices, they are less than this.
    is_sorted: bool = False


class Field(NamedTuple):
    """Neighbouring numbers in each record of an input."""

    input: int
    offset: int
    length: int
    dtype: Dtype
    descending: bool
    is_in_structure: bool


class Excerpts(NamedTuple):
    """The batches of one long row. csrc/engine/excerpts.h explains the two tables of int64."""

    slices: Array  # A gs_slice for each slice of each excerpt.
    deliveries: Array  # A gs_delivery for each excerpt.
    kept_length: int
    input_length: int = 0
    result_length: int = 0


class GpuPlan(NamedTuple):
    algorithm: str
    device_bytes: int
    batch_count: int


NOTHING_TO_DO = GpuPlan("nothing to do", 0, 1)


class Request(NamedTuple):
    operation: str
    options: dict[str, Any]
    inputs: tuple[Rows | None, ...]
    results: tuple[Rows | None, ...]
    row_length: int = 0
    fields: tuple[Field, ...] = ()
    wants_report: bool = False
    overwrites_input: bool = False
    excerpts: Excerpts | None = None
    columns: tuple[Buffers, ...] = ()

    def plan(self, budget: int, gpu: Device | None = None) -> GpuPlan:
        """Return the best plan within `budget`, or else the smallest.

        Only the plans of products and transforms depend on the card, and need `gpu`.
        """
        outcome = _native.plan(self, -1 if gpu is None else gpu.index, budget)
        return GpuPlan(outcome.algorithm, outcome.device_bytes, outcome.batch_count)


class Target:
    """Runs the requests of one call on one GPU. For a profile, it adds up what they take."""

    held_bytes = 0  # By results of earlier requests. Whoever keeps those counts them.
    peak = NOTHING_TO_DO  # The plan of the request that took the most.
    patience = 0.0  # If not 0, the next request raises BusyError rather than wait more seconds.

    def __init__(
        self, gpu: Device, limit: int, neighbour: DeviceView | None = None, budget: int = UNLIMITED
    ) -> None:
        host.configure_runtime()
        self.device = gpu.index
        self.limit = limit  # On all that the device's pool holds, with results and caches.
        self.budget = budget  # On what each request takes.
        self.neighbour = neighbour  # An operand whose library can lend memory.
        self.handles_signals = threading.get_ident() == threading.main_thread().ident
        self.meter = bars.meter()

        self.phases = dict.fromkeys(_PHASES, 0.0) if open_profiles.get() else {}

    def run(self, request: Request) -> Outcome:
        try:
            outcome = _native.run(request, self)
        finally:
            self.patience = 0.0
        if self.phases:
            for phase in _PHASES:
                self.phases[phase] += getattr(outcome, f"{phase}_seconds")
            if (taken := self.held_bytes + outcome.device_bytes) >= self.peak.device_bytes:
                self.peak = GpuPlan(outcome.algorithm, taken, outcome.batch_count)
        return outcome


def all_axes(a: Operand | New) -> Shape:
    return tuple(range(len(a.shape)))
