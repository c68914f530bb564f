"""The four forms of `unique` that the array API has. In each, every NaN is distinct."""

import functools
from typing import Any

import numpy as np

from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import Operation
from .prepared import call
from .unique import unique_operation


@functools.cache
def _result_type(function: str) -> Any:
    """NumPy gives its named tuples no public name."""
    return type(getattr(np, function)([]))


def _form(function: str, wanted: tuple[bool, bool, bool], x: Any) -> Operation:
    operation = unique_operation(x, *wanted, None, False)
    operation.function = function
    return operation.then(_result_type(function)._make) if any(wanted) else operation


_values = functools.partial(_form, "unique_values", (False, False, False))
_counts = functools.partial(_form, "unique_counts", (False, False, True))
_inverse = functools.partial(_form, "unique_inverse", (False, True, False))
_all = functools.partial(_form, "unique_all", (True, True, True))


@explained_by(_values)
def unique_values(x: Any, *, device: DeviceLike = None) -> Any:
    """Return ``unique(x, equal_nan=False)``, as `numpy.unique_values` does, but always in order.

    Examples
    --------
    >>> gpusort.unique_values([30, 10, 30])
    array([10, 30])
    """
    return call(_values, (x,), (), device)


@explained_by(_counts)
def unique_counts(x: Any, *, device: DeviceLike = None) -> Any:
    """Return the named tuple ``(values, counts)``, as `numpy.unique_counts` does.

    Examples
    --------
    >>> gpusort.unique_counts([30, 10, 30]).counts
    array([1, 2])
    """
    return call(_counts, (x,), (), device)


@explained_by(_inverse)
def unique_inverse(x: Any, *, device: DeviceLike = None) -> Any:
    """Return the named tuple ``(values, inverse_indices)``, as `numpy.unique_inverse` does.

    Examples
    --------
    >>> gpusort.unique_inverse([30, 10, 30]).inverse_indices
    array([1, 0, 1])
    """
    return call(_inverse, (x,), (), device)


@explained_by(_all)
def unique_all(x: Any, *, device: DeviceLike = None) -> Any:
    """Return ``(values, indices, inverse_indices, counts)``, named as `numpy.unique_all` has them.

    Examples
    --------
    >>> gpusort.unique_all([30, 10, 30]).indices
    array([1, 0])
    """
    return call(_all, (x,), (), device)
