"""The device "auto": a GPU where the cost model says that it is faster, here and now.

Starting CUDA is a matter of renting or buying. Calls stay on NumPy until the time that they have
lost there, with what the next would lose, would have paid for the start. So however many calls
follow, a process loses at most one start beside the better choice in hindsight.

None of that applies to work whose last bits depend on the device. Its choice follows from its
arguments and the machine alone, so that a script gives the same bits on every run.
"""

import math
from time import monotonic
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
# A start that has not finished in this time has failed, or was for a call with nothing to move.
_MAX_START_SECONDS = 3

_NOTICEABLE_SECONDS = 1e-3

_lost_seconds = 0.0
_began_start_at = -math.inf


class Verdict(NamedTuple):
    """`obstacle` is None for the GPU, and otherwise "size", "start" or "busy"."""

    obstacle: str | None
    numpy_seconds: float
    gpu_seconds: float
    delay_seconds: float = 0.0  # The start, or the wait.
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
                f"NumPy takes about {numpy}, and starting the GPU {_duration(self.delay_seconds)}; "
                "more calls will start it, and so does gpusort.warm_up()"
            )
        if self.obstacle == "busy":
            return f"the GPU is busy with another thread's call, and NumPy takes about {numpy}"
        if self.numpy_seconds == math.inf:
            return "there is a GPU with room for it"
        return f"the GPU is faster: about {gpu}, to NumPy's {numpy}"


def _duration(seconds: float) -> str:
    rounded = float(f"{seconds:.1g}")
    return f"{format_number(rounded)} s" if rounded >= 0.1 else f"{format_number(1e3 * rounded)} ms"


def _pays(cost: Cost, gpu_seconds: float) -> bool:
    least_gain = _MIN_FIXED_GAIN_SECONDS if cost.has_own_bits else 0
    return cost.numpy_seconds > _MIN_SPEEDUP * gpu_seconds + least_gain


def _start_seconds(has_driver: bool) -> float:
    if _native.has_context():
        return _PIPELINE_SECONDS
    return _OPEN_SECONDS if has_driver else _START_SECONDS


def judge(cost: Cost) -> Verdict:
    """Decide where a call should run, without starting CUDA.

    Until CUDA has started, the card is taken to be ideal. So ask again once it has.
    """
    numpy_seconds, gpu_seconds = cost.numpy_seconds, costs.gpu_seconds(cost, best_case())
    if not _pays(cost, gpu_seconds):
        return Verdict("size", numpy_seconds, gpu_seconds)
    gpu = None
    if gpus.has_started():
        if not gpus.inventory().usable:  # The call will find that out, and may warn of it.
            return Verdict(None, numpy_seconds, gpu_seconds)
        gpu = device_choice.gpu_for("auto")
        gpu_seconds = costs.gpu_seconds(cost, machine_with(gpu))
        if not _pays(cost, gpu_seconds):
            return Verdict("size", numpy_seconds, gpu_seconds)
    if cost.has_own_bits:
        return Verdict(None, numpy_seconds, gpu_seconds)

    gain = numpy_seconds - gpu_seconds
    wait = 0.0 if gpu is None else _native.expected_wait(gpu.index, gpu_seconds)
    if not _native.has_pipeline():
        if monotonic() < _began_start_at + _MAX_START_SECONDS:
            wait += _OPEN_SECONDS
        elif _lost_seconds + gain < (start := _start_seconds(gpu is not None)):
            return Verdict("start", numpy_seconds, gpu_seconds, start)
    # A call that waits out its patience has lost its gain, so the wait must be well within that.
    obstacle = "busy" if 2 * wait > gain else None
    return Verdict(obstacle, numpy_seconds, gpu_seconds, wait, patience=gain)


def note_loss(verdict: Verdict, numpy_seconds: float) -> None:
    """Count a call that ran on NumPy, and took `numpy_seconds`, towards the start."""
    global _lost_seconds
    if verdict.obstacle == "start":
        _lost_seconds += max(numpy_seconds - verdict.gpu_seconds, 0)


def note_start() -> None:
    """Tell other threads' calls that the GPU is being started, so that small ones do not wait."""
    global _began_start_at
    if not _native.has_pipeline():
        _began_start_at = monotonic()
