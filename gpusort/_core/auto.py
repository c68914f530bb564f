"""The device "auto": a GPU where the cost model says that it is faster, here and now.

Starting CUDA is a matter of renting or buying. Calls stay on NumPy until the time that they have
lost there, with what the next would lose, would have paid for the start. So however many calls
follow, a process loses at most one start beside the better choice in hindsight.

None of that applies to work whose bits depend on the device. Its choice follows from its
arguments and the machine alone, so that a script gives the same bits on every run.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .. import _native
from . import costs, device_choice, gpus
from .costs import Cost
from .display import format_number
from .machine import best_case, machine_with

# The estimates are rough, so the GPU must win by this factor.
_MIN_SPEEDUP = 1.3
# Work with its own bits may start CUDA at once, so it must also gain this much.
_MIN_FIXED_GAIN_SECONDS = 100e-6

# What is left to pay: in a new process, once the driver has started, and once a GPU is open. The
# first two include closing the GPU at exit.
_START_SECONDS = 0.35
_OPEN_SECONDS = 0.22
_PIPELINE_SECONDS = 0.02

# A call on the GPU holds the GIL for about this long, and so delays each other calling thread.
_GIL_SECONDS = 60e-6
# A thread counts as calling for this long after its last call.
_RECENT_SECONDS = 0.02

# A reason gives no times for a call that is shorter than this.
_NOTICEABLE_SECONDS = 1e-3

_ANY_DEVICE = -1

_lost_seconds = 0.0
_starters: set[object] = set()


class Verdict(NamedTuple):
    """`obstacle` is None for the GPU, and otherwise "size", "start" or "busy"."""

    obstacle: str | None
    numpy_seconds: float
    gpu_seconds: float
    gpu_index: int | None = None  # Known once CUDA has started.
    start_seconds: float = 0.0
    patience: float = 0.0  # As a Target's.

    @property
    def reason(self) -> str:
        numpy, gpu = _duration(self.numpy_seconds), _duration(self.gpu_seconds)
        if self.obstacle == "size":
            if self.numpy_seconds < _NOTICEABLE_SECONDS:
                return "too little work for a GPU to pay"
            return f"NumPy takes about {numpy}, and copies to a GPU would eat up the gain"
        if self.obstacle == "start":
            return (
                f"NumPy takes about {numpy}, and starting a GPU {_duration(self.start_seconds)}; "
                "more calls will do that, and so does gpusort.warm_up()"
            )
        if self.obstacle == "busy":
            return f"the GPU is busy with other threads' calls, and NumPy takes about {numpy}"
        if self.numpy_seconds == math.inf:
            return "there is a GPU with room for it"
        return f"the GPU is faster: about {gpu}, to NumPy's {numpy}"


TOO_SMALL = Verdict("size", 0.0, 0.0)


def _duration(seconds: float) -> str:
    rounded = float(f"{seconds:.1g}")
    return f"{format_number(rounded)} s" if rounded >= 0.1 else f"{format_number(1e3 * rounded)} ms"


def _pays(cost: Cost, gpu_seconds: float) -> bool:
    least_gain = _MIN_FIXED_GAIN_SECONDS if cost.has_own_bits else 0
    return cost.numpy_seconds > _MIN_SPEEDUP * gpu_seconds + least_gain


def weigh(cost: Cost) -> Verdict:
    """Decide where a call should run if the GPU is warm and idle, without starting CUDA.

    Until CUDA has started, the card is taken to be ideal. So ask again once it has.
    """
    if cost.numpy_seconds < costs.ROUND_SECONDS:
        return TOO_SMALL
    gpu_seconds, index = costs.gpu_seconds(cost, best_case()), None
    if _pays(cost, gpu_seconds) and gpus.has_started() and gpus.inventory().usable:
        gpu = device_choice.gpu_for("auto")
        gpu_seconds, index = costs.gpu_seconds(cost, machine_with(gpu)), gpu.index
    obstacle = None if _pays(cost, gpu_seconds) else "size"
    return Verdict(obstacle, cost.numpy_seconds, gpu_seconds, index)


def contention_test(verdict: Verdict, more_seconds: float = 0.0) -> Callable[[], bool]:
    """Return a quick test of whether such a call and other threads' would hold each other up.

    A call that waits out its patience has lost its gain, so the wait must be well within that.
    """
    _, numpy_seconds, gpu_seconds, index, _, _ = verdict
    slack = (numpy_seconds - gpu_seconds) / 2 - more_seconds
    return functools.partial(
        _native.is_contended, index, gpu_seconds, _GIL_SECONDS, _RECENT_SECONDS, slack
    )


def _start_seconds(index: int | None) -> float:
    """Where there is plainly no GPU, this is 0, so that the call finds out why and can warn."""
    if index is not None:
        return _PIPELINE_SECONDS if _native.has_context(index) else _OPEN_SECONDS
    if gpus.has_started() or not _native.has_device_files():
        return 0.0
    return _PIPELINE_SECONDS if _native.has_context(_ANY_DEVICE) else _START_SECONDS


def judge(cost: Cost) -> Verdict:
    """As `weigh`, but for the GPU as it is now."""
    verdict = weigh(cost)
    if verdict.obstacle or cost.has_own_bits:
        return verdict
    _, numpy_seconds, gpu_seconds, index, _, _ = verdict
    is_cold = index is None or not _native.has_pipeline(index)
    gain, start = numpy_seconds - gpu_seconds, _start_seconds(index) if is_cold else 0.0
    if contention_test(verdict, start if _starters else 0.0)():
        return Verdict("busy", numpy_seconds, gpu_seconds, index)
    if _lost_seconds + gain / _MIN_SPEEDUP < start and not _starters:
        return Verdict("start", numpy_seconds, gpu_seconds, index, start)
    return Verdict(None, numpy_seconds, gpu_seconds, index, patience=gain)


def note_loss(verdict: Verdict, numpy_seconds: float) -> None:
    """Count a call that ran on NumPy, and took `numpy_seconds`, towards the start."""
    global _lost_seconds
    if verdict.obstacle == "start":
        _lost_seconds += max(numpy_seconds - verdict.gpu_seconds, 0)


@contextlib.contextmanager
def starting() -> Iterator[None]:
    """Keep other threads' small calls on NumPy, within a block that may start a GPU."""
    _starters.add(token := object())
    try:
        yield
    finally:
        _starters.remove(token)
