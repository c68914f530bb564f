"""Reads the window of a spectrum, which is given either as values or by one of SciPy's names."""

import functools
from typing import Any

import numpy as np

from ..._arrays.conversions import widened
from ..._arrays.masks import is_masked
from ..._core.types import Array
from ..transfer import to_host
from .extra import scipy_signal

# SciPy takes longer to make a window than a GPU takes to use it, so windows up to this length are
# cached. Longer ones are not worth their memory.
_MAX_KEPT_LENGTH = 1 << 16


def is_name(window: object) -> bool:
    return isinstance(window, str | tuple)


def _make(window: Any, length: int) -> Array:
    """Return SciPy's window of this name and length, as a read-only array.

    The endings `_periodic` and `_symmetric` are handled here, because SciPy before 1.17 lacks them.
    """
    name, *parameters = (window,) if isinstance(window, str) else window or (None,)
    is_periodic = True
    if isinstance(name, str):
        is_periodic = not name.endswith("_symmetric")
        name = name.removesuffix("_periodic" if is_periodic else "_symmetric")
        window = (name, *parameters) if parameters else name
    values: Array = scipy_signal("a window given by name").get_window(window, length, is_periodic)
    values.flags.writeable = False
    return values


_kept = functools.lru_cache(maxsize=16)(_make)


def is_hashable(window: Any) -> bool:
    entries = window if isinstance(window, tuple) else (window,)
    return all(isinstance(entry, str | int | float) for entry in entries)


def named(window: Any, length: int) -> Array:
    return (_kept if is_hashable(window) and length <= _MAX_KEPT_LENGTH else _make)(window, length)


def given(window: Any, no_length: type[Exception] = TypeError) -> Array:
    """Return a window's values as a checked host array. A scalar raises the type `no_length`."""
    if is_masked(window):
        raise TypeError("a window cannot be a masked array; fill it first")
    values = np.asarray(window if isinstance(window, np.ndarray | list) else to_host(window))
    values = widened(values)
    if values.ndim != 1:
        error = no_length if values.ndim == 0 else ValueError
        raise error(f"window must be a name or an array that is 1-D, but has shape {values.shape}")
    if values.dtype.kind not in "biufc":
        raise TypeError(f"window must hold numbers, not {values.dtype}")
    return values
