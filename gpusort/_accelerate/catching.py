"""Decides whether a call of one of NumPy's functions is gpusort's to take, and runs it if so.

Whatever is in doubt is left to NumPy, which then also raises its own errors and gives its own
warnings.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from .._core import dispatch
from .._core.device_choice import choose
from .arguments import read_arguments
from .caught import Caught
from .rules import RULES

_Result = TypeVar("_Result")
_Keywords = dict[str, Any] | None

# Those who have turned the replacements on. A library may keep one after the last has gone.
holders: set[object] = set()
_originals: dict[str, Callable[..., Any]] = {}


def as_the_user(function: Callable[..., _Result], *args: Any, **kwargs: Any) -> _Result:
    """Call a function from outside gpusort, and catch its calls of NumPy as the user's own."""
    return function(*args, **kwargs)


def _is_within_gpusort(frame: FrameType | None) -> bool:
    """gpusort's CPU paths, checks and benchmarks need the real NumPy, on whichever thread."""
    while frame is not None and frame.f_code is not as_the_user.__code__:
        if str(frame.f_globals.get("__name__")).startswith("gpusort."):
            return True
        frame = frame.f_back
    return False


@functools.cache
def _signature_of(name: str, original: Callable[..., Any]) -> inspect.Signature:
    """Older versions of NumPy give lexsort no signature."""
    return inspect.signature((lambda keys, axis=-1: None) if name == "lexsort" else original)


def _step(function: str, name: str, *args: Any, **kwargs: Any) -> Any:
    """Run NumPy's `name` as a step of `function`, on whichever device suits it."""
    result = _catch(function, name, _originals[name], args, kwargs)
    return _originals[name](*args, **kwargs) if result is NotImplemented else result


def _catch(
    function: str,
    name: str,
    original: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Return the result of NumPy's `name`, or NotImplemented. A profile shows it as `function`."""
    rule = RULES[name]
    try:
        arguments = read_arguments(_signature_of(name, original), rule.arrays, args, kwargs)
        plan = arguments and rule.plan(*arguments.args, **arguments.kwargs)
    except (TypeError, ValueError, IndexError, OverflowError):
        return NotImplemented
    if callable(plan):
        return plan(functools.partial(_step, function))
    if not plan or plan.operation.is_trivial or plan.operation.gpu_obstacle():
        return NotImplemented
    return dispatch.run(Caught(function, plan, functools.partial(original, *args, **kwargs)), None)


def attempt_for(
    name: str, original: Callable[..., Any]
) -> Callable[[tuple[Any, ...], _Keywords], Any]:
    """Return the first half of a Detour. For a small array it takes a fraction of a microsecond."""
    rule, ndarray = RULES[name], np.ndarray
    measured, least_size, has_several_keys = rule.measured, rule.least_size, name == "lexsort"
    _originals[name] = original

    def attempt(args: tuple[Any, ...], kwargs: _Keywords) -> Any:
        if not holders:
            return NotImplemented
        is_large = False
        for position, keyword in measured:
            a = args[position] if position < len(args) else kwargs and kwargs.get(keyword)
            if has_several_keys and type(a) in (tuple, list) and a:
                a = a[0]
            is_large |= type(a) is ndarray and a.size >= least_size
        choice = choose(None)
        if choice == "cpu" or (choice == "auto" and not is_large):
            return NotImplemented
        if _is_within_gpusort(sys._getframe().f_back):
            return NotImplemented
        return _catch(name, name, original, args, kwargs or {})

    return attempt
