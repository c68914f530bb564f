"""Turns the replacements of NumPy's functions on and off, for the whole process."""

import contextlib
import copyreg
import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core import device_choice
from . import catching
from .replacement import Replacement, reduce_function, replacement_for
from .rules import RULES

# NumPy's functions pickle by name, which fails for one whose name now gives its replacement.
_FUNCTION_TYPE: Any = type(np.concatenate)

_lock = threading.RLock()
_installed: dict[str, Replacement] = {}


def _renew_lock() -> None:
    """Another thread may have held the lock at the fork."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def _install() -> None:
    copyreg.dispatch_table.setdefault(_FUNCTION_TYPE, reduce_function)
    for name in RULES.keys() & vars(np).keys():
        _installed[name] = replacement_for(name, getattr(np, name))
        setattr(np, name, _installed[name])


def _restore() -> None:
    """If someone has since put a function of their own in NumPy, it is theirs to take out."""
    for name, replacement in _installed.items():
        if getattr(np, name, None) is replacement:
            setattr(np, name, replacement.original)
    _installed.clear()
    if copyreg.dispatch_table.get(_FUNCTION_TYPE) is reduce_function:
        del copyreg.dispatch_table[_FUNCTION_TYPE]


def turn_on(holder: object) -> None:
    """NumPy's functions stay replaced until every holder has turned them off."""
    device_choice.choose(None)  # A bad GPUSORT_DEVICE should fail here, and not inside a library.
    with _lock:
        is_first = not catching.holders
        catching.holders.add(holder)
        if is_first:
            _install()


def turn_off(holder: object) -> None:
    with _lock:
        catching.holders.discard(holder)
        if not catching.holders:
            _restore()


@contextlib.contextmanager
def accelerate() -> Iterator[None]:
    """Run NumPy's sorts, partitions, searches, set functions and quantiles on a GPU, if it pays.

    Within the ``with`` block this holds for every library and every thread that calls them. Results
    have NumPy's types and values. Small arrays, subclasses, objects and other libraries' arrays
    reach NumPy untouched. Methods such as ``a.sort()``, and names that were imported from NumPy
    earlier, are out of its reach.

    Blocks nest, and the last to end leaves NumPy as it was. ``%load_ext gpusort`` does the same for
    a notebook, and ``gpusort run script.py`` for a script. `profile` shows what was caught.

    Examples
    --------
    >>> values = np.arange(1e6)
    >>> with gpusort.accelerate(), gpusort.profile() as recorded:
    ...     np.median(values)
    np.float64(499999.5)
    >>> [call.function for call in recorded.calls]
    ['median']
    """
    holder = object()
    try:
        turn_on(holder)
        yield
    finally:
        turn_off(holder)
