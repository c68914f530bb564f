"""Indexes an array on a GPU without leaving it: by a view, or by `take` for one array."""

import operator
from typing import Any

import numpy as np

from ..._arrays.device_handle import OWN_LIBRARY, DeviceHandle
from ..._arrays.device_view import DeviceView, transposed
from ..._arrays.libraries import device_view
from ..._core.dispatch import run
from ..._core.request import Operand
from ..take import Take
from .views import field_of, rearranged


def _is_integer(index: Any) -> bool:
    if isinstance(index, DeviceHandle):  # With no GPU, it would have been a scalar.
        return not index.shape and index.dtype.kind in "iu"
    return isinstance(index, int | np.integer) and not isinstance(index, bool)


def _is_basic(index: Any) -> bool:
    return index is None or index is Ellipsis or isinstance(index, slice) or _is_integer(index)


def _as_tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def view_at(view: DeviceView, key: Any) -> DeviceView | None:
    """Return None unless `key` names fields, or has only integers, slices, ``...`` and None."""
    fields: Any = view.dtype.fields or {}
    if isinstance(key, str) and key in fields:
        return field_of(view, *fields[key][:2])
    if fields and isinstance(key, list) and key and all(isinstance(name, str) for name in key):
        return view.replace(dtype=view.dtype[key])
    if not all(map(_is_basic, _as_tuple(key))):
        return None
    indices = [operator.index(i) if _is_integer(i) else i for i in _as_tuple(key)]
    if Ellipsis not in indices:
        indices.append(Ellipsis)  # Or a single element would come as a scalar.
    return rearranged(view, lambda model: model[tuple(indices)])


def is_scalar_in_numpy(key: Any) -> bool:
    """Whether NumPy gives a scalar, which is a copy, for a basic key whose result has no axes."""
    return all(map(_is_integer, _as_tuple(key)))


def _read_integers(index: Any) -> Operand | None:
    found = device_view(index, keeps_values=False)
    array = np.asarray(index) if found is None else found
    is_empty_list = isinstance(index, list) and 0 in array.shape
    if is_empty_list and isinstance(array, np.ndarray):
        return array.astype(np.intp)
    return array if array.dtype.kind in "iu" else None


def taken_at(view: DeviceView, key: Any) -> DeviceView | None:
    """Return None unless `key` is basic but for one array of integers."""
    key = _as_tuple(key)
    places = [i for i, index in enumerate(key) if not _is_basic(index)]
    if len(places) != 1 or (indices := _read_integers(key[place := places[0]])) is None:
        return None
    source = view_at(view, (*key[:place], slice(None), *key[place + 1 :]))
    assert source is not None

    def axis_count(part: tuple[Any, ...]) -> int:
        return sum(not _is_integer(index) for index in part)

    is_after_ellipsis = any(index is Ellipsis for index in key[:place])
    after = axis_count(key[place:])
    axis = len(source.shape) - after if is_after_ellipsis else axis_count(key[:place])
    # Beside an array, NumPy counts integers as arrays. If any lie apart, their axes come first.
    advanced = [i for i, index in enumerate(key) if i == place or _is_integer(index)]
    if advanced[-1] - advanced[0] >= len(advanced):
        source, axis = transposed(source, sorted(range(len(source.shape)), key=axis.__ne__)), 0
    return OWN_LIBRARY.read(run(Take(source, indices, axis), None), keeps_values=True)
