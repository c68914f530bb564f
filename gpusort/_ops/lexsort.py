"""lexsort, and sort_by_key for keys that are several or are not numbers."""

import operator
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _native
from .._arrays import numpy_sort
from .._arrays.conversions import converted
from .._arrays.device_view import DeviceView, Operand, new_on_device
from .._arrays.fields import Field, fields_of, key_obstacle
from .._arrays.libraries import device_view
from .._arrays.operands import order_keys, unmasked
from .._arrays.transfers import upload_obstacle
from .._core.crossover import SMALL_SIZE
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by, run
from .._core.request import NewArray, Rows, Task, to_user
from .._core.types import Array
from .records import keyed_sort
from .rows import TaskJob


def _fields(keys: Sequence[Operand], directions: Sequence[bool]) -> tuple[Field, ...]:
    return tuple(
        field
        for position, (key, descending) in enumerate(zip(keys, directions, strict=True))
        for field in fields_of(key.dtype, position, descending)
    )


def _read_keys(keys: Any) -> list[Operand]:
    is_scalar = getattr(keys, "shape", None) == ()
    if stack := device_view(keys, keeps_values=False):
        listed = [stack.at(i) for i in range(stack.shape[0] if stack.shape else 0)]
    elif isinstance(keys, Sized) and hasattr(keys, "__getitem__") and not is_scalar:
        listed = [keys[i] for i in range(len(keys))]
    else:
        listed = []
    if not listed:
        raise TypeError("lexsort needs a sequence of at least one key")
    return [unmasked("lexsort", order_keys(key)) for key in listed]


def _native_order(a: Operand) -> Operand:
    if isinstance(a, DeviceView) or a.dtype.isnative:
        return a
    return converted(a, a.dtype.newbyteorder("="))


def _safe_for_numpy(key: Array) -> Any:
    """Its lexsort swaps the bytes of U and complex keys wrongly, and in 2.0 crashes on T."""
    if key.dtype.kind == "T":
        return np.unique(key, return_inverse=True)[1].reshape(key.shape)
    return key if key.dtype.kind == "V" else _native_order(key)


class LexsortJob(TaskJob):
    function = "lexsort"

    def __init__(self, keys: Any, axis: int) -> None:
        keys, axis = _read_keys(keys), operator.index(axis)
        self.shape = shape = keys[0].shape
        if any(key.shape != shape for key in keys):
            shapes = ", ".join(str(key.shape) for key in keys)
            raise ValueError(f"all keys need to be the same shape, but they have {shapes}")
        self.axis = normalize_axis_index(axis, len(shape) or 1)
        self.settle(keys, is_trivial=not shape)
        self.is_worth_gpu = self.size >= SMALL_SIZE and shape[self.axis] > 1

    def gpu_obstacle(self) -> str | None:
        return next(filter(None, map(key_obstacle, self.operands)), None)

    def task(self, new: NewArray) -> Task:
        keys, axes, length = self.operands[::-1], (self.axis,), self.shape[self.axis]
        inputs = tuple(Rows(key, axes) for key in keys)
        results = (self.new_indices(new, self.shape, axes, length), *[None] * len(keys))
        return Task("order", (length,), length, inputs, results, _fields(keys, [False] * len(keys)))

    def numpy(self, *keys: Array) -> Any:
        return np.lexsort([_safe_for_numpy(key) for key in keys], self.axis)


class SortByFieldsJob(TaskJob):
    """sort_by_key, field by field. The operands are a key for each direction, and the values."""

    function = "sort_by_key"

    def __init__(
        self,
        operands: Sequence[Operand],
        directions: Sequence[bool],
        return_keys: bool,
        are_keys_a_tuple: bool,
    ) -> None:
        self.directions, self.key_count = directions, len(directions)
        self.first_moved = 0 if return_keys else self.key_count
        self.gives_tuple = are_keys_a_tuple and return_keys
        self.length = operands[0].shape[0]
        for key, descending in zip(operands, directions, strict=False):
            numpy_sort.check_direction(key.dtype, descending)
        if any(type(a) is DeviceView for a in operands):  # Results there are in its byte order.
            operands = [_native_order(a) for a in operands]
        self.settle(operands)
        self.is_trivial = self.length == 0
        self.is_worth_gpu = self.length >= SMALL_SIZE

    def gpu_obstacle(self) -> str | None:
        keys, values = self.operands[: self.key_count], self.operands[self.key_count :]
        obstacles = [upload_obstacle(a) for a in values if isinstance(a, np.ndarray)]
        return next(filter(None, [*map(key_obstacle, keys), *obstacles]), None)

    def task(self, new: NewArray) -> Task:
        results = [self._new_like(a, new) for a in self.operands[self.first_moved :]]
        fields = _fields(self.operands[: self.key_count], self.directions)
        return keyed_sort(self.operands, fields, results)

    def _new_like(self, a: Operand, new: NewArray) -> Operand:
        if isinstance(a, DeviceView):
            return new_on_device(a.device, a.library, a.shape, a.dtype)
        if self.library is None and type(a) is not np.ndarray:
            return _native.empty_like(a, a.dtype, "C")
        return new(a.shape, a.dtype)

    def finish(self, results: list[Any], report: int) -> Any:
        return self._grouped([to_user(result) for result in results])

    def numpy(self, *operands: Array) -> Any:
        order = numpy_sort.argsort_by_keys(operands[: self.key_count], self.directions)
        return self._grouped([a.take(order, axis=0) for a in operands[self.first_moved :]])

    def _grouped(self, results: list[Any]) -> tuple[Any, ...]:
        if self.gives_tuple:
            return tuple(results[: self.key_count]), *results[self.key_count :]
        return tuple(results)


@explained_by(LexsortJob)
def lexsort(keys: Any, axis: int = -1, *, device: DeviceLike = None) -> Any:
    """Return the indices that sort by several keys, the last key first, as `numpy.lexsort` does.

    Parameters
    ----------
    keys : sequence of array_like or device array, or one such array
        All have one shape, and each may have its own dtype. One array holds a key for each index
        of its first axis.
    axis : int, optional
        The axis of each key to sort along.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array of int64
        Positions along `axis`. Ties in every key keep their order.

    Examples
    --------
    >>> gpusort.lexsort(([0.5, 0.2, 0.1], ["b", "a", "b"]))
    array([1, 2, 0])
    """
    return run(LexsortJob(keys, axis), device)
