"""Turns a call into "which device, which plan", and runs it, for every public function."""

import contextlib
import dataclasses
import inspect
import math
import threading
import traceback
import warnings
from collections.abc import Callable
from time import perf_counter
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from .. import _native
from . import bars, device_choice, gpus, host, memory
from .device_choice import Choice, DeviceLike
from .errors import DeviceMemoryError, DeviceUnavailableError, Error, FallbackWarning
from .gpus import Device
from .maps import reserve_room_under
from .profiles import Call, Plan, open_profiles
from .sizes import format_size
from .types import Array

# From this many elements on, the CPU takes long enough that losing the GPU is worth a warning.
LARGE_JOB_SIZE = 1 << 20

# Those through which a job reaches the user's own code, such as a function given as `detrend`.
_OWN_PACKAGES = ("gpusort", "numpy", "scipy")

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
Phases: TypeAlias = tuple[float, float, float]  # Seconds of upload, compute and download.


def add_phases(first: Phases, second: Phases) -> Phases:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


class GpuPlan(NamedTuple):
    algorithm: str
    device_bytes: int
    batch_count: int


NOTHING_TO_DO = GpuPlan("nothing to do", 0, 1)
NO_TIME: Phases = (0.0, 0.0, 0.0)


class Target(NamedTuple):
    """Where and within what bounds the runtime is to run a job. It is read by position."""

    device: int
    budget: int  # The bytes of device memory that this run may take.
    limit: int  # The bytes that the device's pool may hold, with results and caches.
    handles_signals: bool
    meter: Array | None  # Where to put the share that is done.


def target_on(gpu: Device, budget: int, limit: int) -> Target:
    host.configure_runtime()
    is_main = threading.current_thread() is threading.main_thread()
    return Target(gpu.index, budget, limit, is_main, bars.meter())


class Job(Generic[Result]):
    """One call with its arguments checked. It is built from the function's own, less `device`."""

    function: str
    size = 0  # In elements. A job on device arrays need not say.
    gpu: Device  # Set before it is planned or run there.
    is_worth_gpu: bool  # Whether a GPU would be the faster, if the job could run on one.
    reason_for_gpu = "the GPU is faster at this size"
    home: Choice | None = None  # Where its operands hold it, whatever the current choice.
    takes_memory_once = True  # If so, a run that is refused memory has done nothing.
    peak_bytes: int | None = None  # Set by a run that may take less than its plan allows.
    host_out: Array | None = None  # The user's own array for the result, which may map a file.
    afterwards: Callable[[Any], Any] | None = None

    def then(self, afterwards: Callable[[Any], Any]) -> "Job[Any]":
        """Makes the call return what `afterwards` makes of the job's result, on any device."""
        self.afterwards = afterwards
        return self

    def delivered(self, result: Result) -> Result:
        return result if self.afterwards is None else self.afterwards(result)

    def gpu_obstacle(self) -> str | None:
        """What about the arguments rules out a GPU, if anything."""
        return None

    def plan_gpu(self, budget: int) -> GpuPlan:
        """The best plan within `budget`, or else the smallest."""
        raise NotImplementedError

    def run_gpu(self, target: Target) -> tuple[Result, Phases]:
        raise NotImplementedError

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        """As `plan_gpu`, for when a row does not fit whole. None if it has to."""
        return None

    def run_pieces(self, target: Target) -> tuple[Result, Phases]:
        """The target's budget is the plan's bytes."""
        raise NotImplementedError

    def run_cpu(self) -> Result:
        raise NotImplementedError

    def overwrites_input(self) -> bool:
        """If so, a run that has failed halfway cannot be repeated."""
        return False


class _OnGpu(NamedTuple):
    gpu: Device
    plan: GpuPlan
    budget: int
    limit: int
    is_in_pieces: bool


class _OnCpu(NamedTuple):
    reason: str
    warns_from_size: float = math.inf


_ASKED_FOR_CPU = _OnCpu("the CPU was asked for")
_TOO_SMALL = _OnCpu("too little work for a GPU to pay")


# These come before any work. Any other error is a fault, which is worth a warning at any size.
_REFUSALS = (DeviceUnavailableError, DeviceMemoryError)


def _fallback(error: Error) -> _OnCpu:
    return _OnCpu(str(error), LARGE_JOB_SIZE if isinstance(error, _REFUSALS) else 0)


def _memory_error(job: Job[Any], gpu: Device, required: int, room: int) -> DeviceMemoryError:
    limit, results = memory.limit_on(gpu), memory.results_on(gpu)
    available = min(max(limit - results, 0), room)
    need, have = format_size(required), format_size(available)
    if need == have:
        need, have = f"{required} bytes", f"{available} bytes"
    or_cpu = ", or use device='cpu'" if job.home is None else ""
    if available < room and results:
        cause = (
            f"device results hold {format_size(results)} of the limit, which leaves {have}; "
            f"delete some, or raise it with {memory.limit_source()}"
        )
    elif available < room:
        cause = f"the limit is {have}; raise it with {memory.limit_source()}"
    elif required > room:
        cause = f"only {have} is free; free some{or_cpu}"
    else:
        cause = f"the driver refused it with {have} free; try again{or_cpu}"
    message = f"{job.function} needs {need} on {gpu}, but {cause}"
    return DeviceMemoryError(message, required, available)


def _plan_within(job: Job[Any], gpu: Device, budget: int, limit: int) -> _OnGpu:
    plan = job.plan_gpu(budget)
    if plan.device_bytes > budget:
        pieces = job.plan_pieces(budget)
        if pieces and pieces.device_bytes < plan.device_bytes:
            return _OnGpu(gpu, pieces, pieces.device_bytes, limit, is_in_pieces=True)
    return _OnGpu(gpu, plan, budget, limit, is_in_pieces=False)


def _fit(job: Job[Any], gpu: Device, will_run: bool) -> _OnGpu:
    job.gpu = gpu
    limit = memory.limit_on(gpu)
    budget = max(limit - memory.results_on(gpu), 0)
    place = _plan_within(job, gpu, budget, limit)
    # Asking what is free takes a while, and is needless when the pool already has enough.
    if place.plan.device_bytes > min(budget, memory.held_on(gpu)):
        room = memory.room_on(gpu, may_create_context=will_run)
        budget = min(budget, room)
        place = _plan_within(job, gpu, budget, limit)
        if place.plan.device_bytes > budget:
            raise _memory_error(job, gpu, place.plan.device_bytes, room)
    return place


def _choose(job: Job[Any], device: DeviceLike) -> Choice:
    if job.home is None:
        return device_choice.choose(device)
    if device is not None and device_choice.choose(device) not in ("auto", "cuda", job.home):
        raise ValueError(
            f"{job.function} was given device={device!r}, but its input is on cuda:{job.home}; "
            "leave `device` out, or move the input with gpusort.to_host"
        )
    return job.home


def _place(job: Job[Any], choice: Choice, will_run: bool) -> _OnGpu | _OnCpu:
    if choice == "cpu":
        return _ASKED_FOR_CPU
    if choice == "auto" and not job.is_worth_gpu:
        return _TOO_SMALL
    if obstacle := job.gpu_obstacle():
        if choice == "auto":
            return _OnCpu(obstacle, LARGE_JOB_SIZE)
        raise TypeError(f"{obstacle}; use device='auto' or device='cpu'")
    try:
        return _fit(job, device_choice.gpu_for(choice), will_run)
    except Error as error:
        if choice == "auto":
            return _fallback(error)
        raise


def _describe(job: Job[Any], place: _OnGpu | _OnCpu, choice: Choice) -> Plan:
    if isinstance(place, _OnCpu):
        return Plan("cpu", "NumPy", place.reason, 0)
    algorithm, device_bytes, batch_count = place.plan
    if batch_count > 1:
        algorithm += f" in {batch_count} batches"
    if job.home is not None:
        reason = "the data is there"
    else:
        reason = job.reason_for_gpu if choice == "auto" else "a GPU was asked for"
    return Plan(str(place.gpu), algorithm, reason, device_bytes)


def _clear_own_frames(error: BaseException) -> None:
    """Whoever keeps an exception must not keep device arrays or temporary files along with it.

    From the first frame of the user's own code on, the locals stay, for a debugger. Work in pieces,
    which is what holds files, calls no such code.
    """
    is_in_pieces = False
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        is_in_pieces |= module.startswith("gpusort._external.")
        if not is_in_pieces and module.partition(".")[0] not in _OWN_PACKAGES:
            return
        with contextlib.suppress(RuntimeError):  # It is still running.
            frame.clear()


def _attempt(job: Job[Any], work: Callable[..., Result], *arguments: Any) -> Result:
    try:
        if job.size < LARGE_JOB_SIZE or not bars.are_bars_wanted.get():
            return work(*arguments)
        with bars.bar(job.function):
            return work(*arguments)
    except BaseException as error:
        _clear_own_frames(error)
        raise


def _run_at(job: Job[Result], place: _OnGpu) -> tuple[Result, Phases]:
    target = target_on(place.gpu, place.budget, place.limit)
    return job.run_pieces(target) if place.is_in_pieces else job.run_gpu(target)


def _run_on_gpu(job: Job[Result], place: _OnGpu) -> tuple[Result, Phases]:
    try:
        return _attempt(job, _run_at, job, place)
    except _native.AllocationError:  # Another process has taken the memory since the plan.
        room = memory.room_on(place.gpu, may_create_context=True)
        raise _memory_error(job, place.gpu, place.plan.device_bytes, room) from None


def _record(job: Job[Any], plan: Plan, seconds: float, gpu_phases: Phases | None) -> None:
    if gpu_phases is None:
        phases = {"compute": seconds}
    else:
        names = ("upload", "compute", "download")
        phases = {"setup": seconds - sum(gpu_phases), **dict(zip(names, gpu_phases, strict=True))}
        if job.peak_bytes is not None:
            plan = dataclasses.replace(plan, device_bytes=job.peak_bytes)
    call = Call(**vars(plan), function=job.function, seconds=seconds, phases=phases)
    for recorded in open_profiles.get():
        recorded.calls.append(call)


def may_skip_dispatch(device: DeviceLike) -> bool:
    """Whether a call too small for a GPU may go straight to NumPy, sparing a few microseconds."""
    return device_choice.choose(device) in ("auto", "cpu") and not open_profiles.get()


def run(job: Job[Result], device: DeviceLike) -> Result:
    start = perf_counter()
    choice = _choose(job, device)
    if job.host_out is not None:
        reserve_room_under(job.host_out)
    if type(job.home) is int and job.takes_memory_once and not open_profiles.get():
        # The job cannot go elsewhere, so a plan is needed only if the runtime refuses it.
        job.gpu = gpu = gpus.device_at(job.home)
        limit = memory.limit_on(gpu)
        try:
            return job.delivered(_attempt(job, job.run_gpu, target_on(gpu, limit, limit))[0])
        except _native.AllocationError:
            pass
    place = _place(job, choice, will_run=True)
    phases = None
    if isinstance(place, _OnGpu):
        try:
            result, phases = _run_on_gpu(job, place)
        except Error as error:
            if choice != "auto" or (not isinstance(error, _REFUSALS) and job.overwrites_input()):
                raise
            place = _fallback(error)
    if isinstance(place, _OnCpu):
        if job.size >= place.warns_from_size:
            message = f"{job.function} is running on the CPU: {place.reason}"
            warnings.warn(message, FallbackWarning, stacklevel=3)
        result = _attempt(job, job.run_cpu)
    result = job.delivered(result)
    if open_profiles.get():
        _record(job, _describe(job, place, choice), perf_counter() - start, phases)
    return result


_job_types: dict[Callable[..., Any], Callable[..., Job[Any]]] = {}


def explained_by(job_type: Callable[..., Job[Any]]) -> Callable[[Function], Function]:
    """Tells `explain` which job a public function runs, and leaves the function as it is."""

    def register(function: Function) -> Function:
        _job_types[function] = job_type
        return function

    return register


def _public_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__.partition('._')[0]}.{function.__name__}"


def explain(func: Callable[..., Any], *args: Any, **kwargs: Any) -> Plan:
    """Tell how ``func(*args, **kwargs)`` would run, without running it.

    It raises what the call would raise before starting work.

    Returns
    -------
    Plan
        With ``device``, ``algorithm``, ``reason`` and ``device_bytes``, an upper bound on the
        device memory used. The wording of ``algorithm`` and ``reason`` may change.

    Examples
    --------
    >>> plan = gpusort.explain(gpusort.sort, np.arange(100))
    >>> plan.device, plan.device_bytes
    ('cpu', 0)
    """
    if not callable(func) or func not in _job_types:
        names = ", ".join(_public_name(function) for function in _job_types)
        raise TypeError(f"explain takes one of {names}, not {func!r}")
    arguments = inspect.signature(func).bind(*args, **kwargs)
    arguments.apply_defaults()
    device = arguments.arguments.pop("device", None)
    job = _job_types[func](*arguments.args, **arguments.kwargs)
    choice = _choose(job, device)
    return _describe(job, _place(job, choice, will_run=False), choice)
