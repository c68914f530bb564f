"""Spares a loop of small calls on device arrays from checking the same arguments again and again.

A launch and its wait take ten microseconds, which is less than NumPy's argument rules take in
Python. So an operation is built once for *models* of its operands, which have their layouts but no
memory, and its request is kept. Later calls only hand the engine the operands themselves.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _native
from .._arrays.device_view import DeviceView
from .._arrays.libraries import quick_reader_of
from .._core import gpus, memory
from .._core.bars import are_bars_wanted
from .._core.device_choice import DeviceLike
from .._core.dispatch import clear_own_frames, run
from .._core.operation import Operation
from .._core.profiles import open_profiles
from .._core.request import Target

# Enough for the calls of an inner loop. Each entry holds a few kilobytes for each operand, and
# perhaps a window or a filter of moderate length.
_MAX_KEPT = 256


class _Kept(NamedTuple):
    call: _native.KeptCall | None  # None if the operation cannot be kept.
    models: list[DeviceView]  # They keep alive what the signature names by its address.


# By builder and signature, and by the circumstances.
kept_calls: dict[tuple[Any, ...], _Kept] = {}


def circumstances() -> tuple[Any, int]:
    """Return what a kept call's target depends on, other than its GPU."""
    return memory.limit_setting(), threading.get_ident()


def is_watched() -> bool:
    """Whether a profile or a progress bar wants to see calls, which a kept call would hide."""
    return bool(open_profiles.get() or are_bars_wanted.get())


def _then_delivered(operation: Operation) -> Callable[[list[Any], int], Any]:
    return lambda results, report: operation.delivered(operation.finish(results, report))


def _keep(
    key: tuple[Any, ...], views: list[Any], options: tuple[Any, ...], keywords: dict[str, Any]
) -> _Kept:
    models = [view.model(position) for position, view in enumerate(views)]
    operation, kept_call = key[0](*models, *options, **keywords), None
    if operation.is_repeatable:
        operation.gpu = gpus.device_at(operation.home)
        target = Target(operation.gpu, memory.limit_on(operation.gpu), operation.neighbour)
        target.meter = None
        finish = operation.finish if operation.afterwards is None else _then_delivered(operation)
        kept_call = _native.KeptCall(operation.request(), target, finish)
    if len(kept_calls) >= _MAX_KEPT:
        kept_calls.clear()
    kept_calls[key] = kept = _Kept(kept_call, models)
    return kept


def call(
    build: Callable[..., Operation],
    arrays: tuple[Any, ...],
    options: tuple[Any, ...],
    device: DeviceLike,
    keeps_values: bool = True,
    **keywords: Any,
) -> Any:
    """Return ``run(build(*arrays, *options, **keywords), device)``, by a kept request if it can."""
    views: list[Any] = []
    for a in arrays:
        if (read := quick_reader_of(type(a))) is None:
            return run(build(*arrays, *options, **keywords), device)
        views.append(read(a, keeps_values))
    signature = _native.signature_of(views, (*options, *keywords.values()) if keywords else options)
    if signature and device is None and not is_watched():
        key = (build, signature, circumstances())
        kept_call = (kept_calls.get(key) or _keep(key, views, options, keywords)).call
        if kept_call is not None:
            try:
                return kept_call.run(views)
            except _native.AllocationError:  # The usual way says what is short.
                pass
            except BaseException as error:
                clear_own_frames(error)
                raise
    operands = [view or a for view, a in zip(views, arrays, strict=True)]
    return run(build(*operands, *options, **keywords), device)
