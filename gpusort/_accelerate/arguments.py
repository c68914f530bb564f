"""Reads the arguments of a call of NumPy's, if they are so plain that gpusort reads them alike."""

import inspect
from collections.abc import Collection
from typing import Any

import numpy as np

from .._core.types import USER_DEFINED, Dtype

_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes, range)


def _is_plain_dtype(dtype: Dtype) -> bool:
    if dtype.kind == "T":
        return not hasattr(dtype, "na_object")
    return not dtype.hasobject and dtype.isbuiltin != USER_DEFINED


def _is_plain(value: Any) -> bool:
    """Anything else may define `__array_function__`, or have methods that NumPy would call."""
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return _is_plain_dtype(value.dtype)
    return type(value) in _SCALAR_TYPES


def _has_array(value: Any) -> bool:
    first = value[0] if type(value) in (list, tuple) and value else value
    return type(first) is np.ndarray and first.ndim > 0


def read_arguments(
    signature: inspect.Signature,
    arrays: Collection[str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> inspect.BoundArguments | None:
    """Return those that are not NumPy's defaults, with the ones named in `arrays` as arrays."""
    bound = signature.bind(*args, **kwargs)
    given = bound.arguments
    for name, value in list(given.items()):
        default = signature.parameters[name].default
        if value is default or (type(value) is str and value == default):
            del given[name]
    if not (any(map(_has_array, given.values())) and all(map(_is_plain, given.values()))):
        return None
    converted = {name: np.asarray(given[name]) for name in given.keys() & arrays}
    given.update(converted)
    return bound if all(map(_is_plain, converted.values())) else None
