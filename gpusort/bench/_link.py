"""The speed of the link, and what a process pays to open it."""

from collections.abc import Iterable
from dataclasses import dataclass

from .._core import memory
from .._core.gpus import Device
from .._core.request import New, Request, Rows, Target
from .._core.types import FLOAT64, Array
from ._interpreter import output_of

# Long enough that the copy's fixed cost is under a thousandth of its time.
_PROBE_BYTES = 256 << 20

_FIRST_CALL = """
import sys, time, numpy, gpusort
a = numpy.random.default_rng(0).standard_normal(1 << 20, "float32")
start = time.perf_counter()
result = gpusort.sort(a, device=sys.argv[1])
print(time.perf_counter() - start)
sys.exit(not numpy.array_equal(result, numpy.sort(a)))
"""


@dataclass(frozen=True)
class Link:
    upload_bytes_per_second: float
    download_bytes_per_second: float

    def seconds(self, input_bytes: int, result_bytes: int) -> float:
        up, down = self.upload_bytes_per_second, self.download_bytes_per_second
        return input_bytes / up + result_bytes / down

    def seconds_for(self, inputs: Iterable[Array], results: Iterable[Array]) -> float:
        return self.seconds(sum(a.nbytes for a in inputs), sum(a.nbytes for a in results))


def target_for(gpu: Device) -> Target:
    return Target(gpu, memory.limit_on(gpu))


def measure_link(gpu: Device) -> Link:
    room = min(memory.limit_on(gpu), memory.room_on(gpu, may_create_context=True))
    options = {"bytes": max(min(_PROBE_BYTES, room // 2), 1)}
    (rates,) = (
        target_for(gpu).run(Request("link", options, (), (Rows(New((2,), FLOAT64)),))).results
    )
    return Link(*rates.tolist())


def first_call_seconds(gpu: Device) -> float | None:
    """A new process's first sort, of 2^20 float32; None if it fails, as on an exclusive card."""
    try:
        return float(output_of(_FIRST_CALL, gpu))
    except ChildProcessError:
        return None
