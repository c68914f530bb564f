"""lexsort."""

import operator
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays.columns.column import Column
from .._arrays.conversions import converted, widened
from .._arrays.fields import fields_of_keys, key_obstacle
from .._arrays.libraries import device_view
from .._arrays.operands import keys_of, read_keys, unmasked
from .._core import costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by, run
from .._core.operation import Operation
from .._core.request import Operand, Request, Rows
from .._core.types import Array
from .rows import RowOperation
from .strings import on_ranks


def _read_keys(keys: Any) -> list[Operand | Column]:
    is_scalar = getattr(keys, "shape", None) == ()
    if stack := device_view(keys, keeps_values=False):
        listed = [
            stack.replace(
                offset=i * stack.strides[0], shape=stack.shape[1:], strides=stack.strides[1:]
            )
            for i in range(stack.shape[0] if stack.shape else 0)
        ]
    elif isinstance(keys, Sized) and hasattr(keys, "__getitem__") and not is_scalar:
        listed = [keys[i] for i in range(len(keys))]
    else:
        listed = []
    if not listed:
        raise TypeError("lexsort needs a sequence of at least one key")
    return [read_keys(key, keeps_values=False) for key in listed]


def _safe_for_numpy(key: Array) -> Any:
    """NumPy's lexsort swaps the bytes of U and complex keys wrongly, and in 2.0 crashes on T."""
    if key.dtype.kind == "T":
        return np.unique(key, return_inverse=True)[1].reshape(key.shape)
    return key if key.dtype.kind == "V" else converted(key, key.dtype.newbyteorder("="))


class Lexsort(RowOperation):
    function = "lexsort"

    def __init__(self, given: Sequence[Operand | Column], axis: int) -> None:
        keys, axis = [unmasked("lexsort", keys_of(key)) for key in given], operator.index(axis)
        self.shape = shape = keys[0].shape
        if any(key.shape != shape for key in keys):
            shapes = ", ".join(str(key.shape) for key in keys)
            raise ValueError(f"all keys need to be the same shape, but they have {shapes}")
        self.axis = normalize_axis_index(axis, len(shape) or 1)
        self.settle(keys, is_trivial=not shape)

    def cost(self) -> costs.Cost:
        return costs.of_sort_by_keys(self.on_host, (self.shape or (1,))[self.axis], None)

    def gpu_obstacle(self) -> str | None:
        return next(filter(None, map(key_obstacle, self.operands)), None)

    def request(self) -> Request:
        keys, axes, length = self.operands[::-1], (self.axis,), self.shape[self.axis]
        inputs = tuple(Rows(key, axes) for key in keys)
        results = (self.new_indices(self.shape, axes, length), *[None] * len(keys))
        fields = fields_of_keys(keys, [False] * len(keys))
        return Request("order", {"kept_length": length}, inputs, results, length, fields)

    def numpy(self, *keys: Array) -> Any:
        return np.lexsort([_safe_for_numpy(widened(key)) for key in keys], self.axis)


def _lexsort(keys: Any, axis: int) -> Operation:
    return on_ranks(lambda *own: Lexsort(own, axis), *_read_keys(keys))


@explained_by(_lexsort)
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
    return run(_lexsort(keys, axis), device)
