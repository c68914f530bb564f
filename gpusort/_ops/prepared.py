"""Spares a loop of small calls on device arrays from checking the same arguments again and again.

A launch and its wait take ten microseconds, which is less than NumPy's argument rules take in
Python. So an operation is built once for *models* of its operands, which have their layouts but no
memory, and its request is kept. Later calls only hand the engine the operands themselves.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from .._arrays.libraries import library_of
from .._core import gpus, memory
from .._core.bars import are_bars_wanted
from .._core.device_choice import DeviceLike
from .._core.dispatch import run
from .._core.operation import Operation
from .._core.profiles import open_profiles
from .._core.request import Target

# Options of these types cannot change once they are a key of the cache.
_PLAIN_TYPES = frozenset({type(None), bool, int, float, str})
# Enough for the calls of an inner loop. Each entry holds about a kilobyte for each operand.
_MAX_PREPARED = 256


@functools.lru_cache(_MAX_PREPARED, typed=True)
def prepare(
    build: Callable[..., Operation], limit_setting: object, thread: int, *arguments: Any
) -> tuple[Callable[[list[Any]], _native.Outcome], Callable[[list[Any], int], Any]] | None:
    """Return how to run the operation and how to finish it, or None if it cannot be kept.

    Its target depends on the limit and on the thread, so those are part of the key.
    """
    operation = build(*arguments)
    if not operation.is_repeatable or not isinstance(operation.home, int):
        return None
    operation.gpu = gpu = gpus.device_at(operation.home)
    target = Target(gpu, memory.limit_on(gpu), operation.neighbour)
    target.meter = None
    return _native.KeptCall(operation.request(), target).run, operation.finish


def call(
    build: Callable[..., Operation],
    arrays: tuple[Any, ...],
    options: tuple[Any, ...],
    device: DeviceLike,
    keeps_values: bool = True,
) -> Any:
    """Return ``run(build(*arrays, *options), device)``, by a kept request if there can be one."""
    views: list[Any] = []
    models: list[Any] = []
    for a in arrays:
        array_type: type = type(a)
        library = None if array_type is np.ndarray else library_of(array_type)
        view = library.read(a, keeps_values) if library and library.is_quick else None
        if view is None:
            break
        models.append(view.model(len(views)))
        views.append(view)
    else:
        is_watched = open_profiles.get() or are_bars_wanted.get()
        if device is None and not is_watched and _PLAIN_TYPES.issuperset(map(type, options)):
            kept = prepare(build, memory.limit_setting(), threading.get_ident(), *models, *options)
            if kept is not None:
                run_kept, finish = kept
                try:
                    outcome = run_kept(views)
                    return finish(outcome.results, outcome.report)
                except _native.AllocationError:  # The usual way says what is short.
                    pass
        arrays = tuple(views)
    return run(build(*arrays, *options), device)
