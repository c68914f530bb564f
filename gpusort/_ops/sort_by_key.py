"""sort_by_key."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .._arrays import numpy_sort
from .._arrays.columns.column import Column
from .._arrays.device_view import DeviceView
from .._arrays.fields import fields_of_keys, key_obstacle
from .._arrays.libraries import quick_reader_of
from .._arrays.operands import keys_of, operand
from .._arrays.transfers import upload_obstacle, uploadable
from .._core import costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by, run
from .._core.operation import Operation, to_user
from .._core.request import New, Operand, Request, Rows, all_axes
from .._core.types import Array, has_plain_numbers, is_gpu_key
from .prepared import call
from .rows import RowOperation
from .sort_arguments import directions_for, is_for_numpy, keys_and_values
from .strings import has_strings, on_ranks


class SortByKey(RowOperation):
    """The operands are a key for each direction, and then the values."""

    function = "sort_by_key"

    def __init__(
        self,
        operands: Sequence[Operand],
        directions: Sequence[bool],
        return_keys: bool,
        is_tuple: bool,
    ) -> None:
        self.operands, self.directions, self.key_count = operands, directions, len(directions)
        self.first_moved = 0 if return_keys else self.key_count
        self.gives_tuple = is_tuple and return_keys
        keys = operands[0]
        self.size = keys.shape[0]
        for key, descending in zip(operands, directions, strict=False):
            numpy_sort.check_direction(key.dtype, descending)
        self.find_home(operands)
        self.is_repeatable = True
        if self.library is not None:
            self.operands = list(map(uploadable, operands))
        self.has_plain_keys = self.key_count == 1 and is_gpu_key(keys.dtype)

    def cost(self) -> costs.Cost:
        keys, moved = self.on_host[: self.key_count], self.on_host[self.first_moved :]
        return costs.of_sort_by_keys(keys, self.size, moved)

    def gpu_obstacle(self) -> str | None:
        keys, values = self.operands[: self.key_count], self.operands[self.key_count :]
        for key in keys:
            if obstacle := key_obstacle(key):
                return obstacle
        for a in values:
            if isinstance(a, np.ndarray) and (obstacle := upload_obstacle(a)):
                return obstacle
        return None

    def _new_like(self, a: Operand) -> New:
        if isinstance(a, DeviceView):
            return New(a.shape, a.dtype, a.library)
        if self.library is None:
            return New(a.shape, a.dtype, like=None if type(a) is np.ndarray else a)
        return self.new(a.shape, a.dtype.newbyteorder("="))

    def request(self) -> Request:
        if not self.has_plain_keys:
            return self.request_for_pieces()
        moved = [Rows(self._new_like(a)) for a in self.operands[self.first_moved :]]
        inputs, results = tuple(map(Rows, self.operands)), (*[None] * self.first_moved, *moved)
        return Request("sort_by_key", {"descending": self.directions[0]}, inputs, results)

    def request_for_pieces(self) -> Request:
        moved = [Rows(self._new_like(a), all_axes(a)) for a in self.operands[self.first_moved :]]
        inputs = tuple(Rows(a, all_axes(a)) for a in self.operands)
        results = (*[None] * (1 + self.first_moved), *moved)  # The positions come first.
        fields = fields_of_keys(self.operands[: self.key_count], self.directions)
        return Request("order", {"kept_length": self.size}, inputs, results, self.size, fields)

    def finish(self, results: list[Any], report: int) -> Any:
        return self._grouped([to_user(result) for result in results])

    def numpy(self, *operands: Array) -> Any:
        order = numpy_sort.argsort_by_keys(operands[: self.key_count], self.directions)
        return self._grouped([a.take(order, axis=0) for a in operands[self.first_moved :]])

    def _grouped(self, results: list[Any]) -> tuple[Any, ...]:
        if self.gives_tuple:
            return tuple(results[: self.key_count]), *results[self.key_count :]
        return tuple(results)


def _stays(a: Operand | Column) -> bool:
    return a.dtype.hasobject if isinstance(a, Column) else has_strings(a)


class Cargo:
    """What sort_by_key moves. References stay behind, and their positions go in their place."""

    def __init__(self, arrays: Sequence[Operand | Column], is_resident: bool) -> None:
        self.given, self.stays = arrays, list(map(_stays, arrays))
        if is_resident and any(self.stays):
            raise TypeError(
                "a column of objects or strings cannot be sorted beside a device array; "
                "move that to the host with gpusort.to_host"
            )
        self.arrays = [operand(a) for a, stays in zip(arrays, self.stays, strict=True) if not stays]
        if any(self.stays):
            self.arrays.append(np.arange(arrays[0].shape[0]))

    def unload(self, moved: Sequence[Any]) -> list[Any]:
        carried, given = iter(moved), cast("Sequence[Array | Column]", self.given)
        pairs = zip(given, self.stays, strict=True)
        return [a.take(moved[-1], 0) if stays else next(carried) for a, stays in pairs]


def _sort_by_key(keys: Any, *values: Any, descending: Any, return_keys: bool) -> Operation:
    directions, is_tuple = directions_for(keys, descending), isinstance(keys, tuple)
    operands: Any = keys_and_values(keys, values, return_keys)
    if not any(isinstance(a, Column) or has_strings(a) for a in operands):
        return SortByKey(operands, directions, return_keys, is_tuple)

    # The keys that are compared are not the columns' values, so those move as any others do.
    key_count = len(directions)
    cargo = Cargo(operands[0 if return_keys else key_count :], DeviceView in map(type, operands))

    def regroup(moved: Sequence[Any]) -> tuple[Any, ...]:
        results = cargo.unload(moved)
        if is_tuple and return_keys:
            return tuple(results[:key_count]), *results[key_count:]
        return tuple(results)

    def build(*own: Operand | Column) -> Operation:
        compared = map(keys_of, own, directions)
        return SortByKey([*compared, *cargo.arrays], directions, False, is_tuple).then(regroup)

    return on_ranks(build, *operands[:key_count])


def _with_keys_returned(*arguments: Any) -> Operation:
    *arrays, descending = arguments
    return _sort_by_key(*arrays, descending=descending, return_keys=True)


@explained_by(_sort_by_key)
def sort_by_key(
    keys: Any,
    *values: Any,
    descending: bool | tuple[bool, ...] = False,
    return_keys: bool = True,
    device: DeviceLike = None,
) -> tuple[Any, ...]:
    """Sort keys stably, and reorder other arrays along with them.

    Parameters
    ----------
    keys : array_like or device array, or a tuple of them
        One-dimensional. A tuple means several keys, the most significant first.
    *values : array_like or device array
        Each is reordered along its first axis, which is as long as `keys`. They may have any dtype
        and any further axes.
    descending : bool or tuple of bool, optional
        Put the largest key first. A tuple has a direction for each of the keys.
    return_keys : bool, optional
        False leaves the keys out of the result, which saves their download.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    tuple of array
        The sorted keys, unless `return_keys` is false, and then each of the values. Keys that came
        as a tuple return as one. If any operand is on a GPU, they all are.

    Examples
    --------
    >>> gpusort.sort_by_key([30, 10, 20], ["c", "a", "b"])
    (array([10, 20, 30]), array(['a', 'b', 'c'], dtype='<U1'))
    >>> gpusort.sort_by_key(([1, 0, 1], [5, 6, 7]), [0.1, 0.2, 0.3], descending=(False, True))
    ((array([0, 1, 1]), array([6, 7, 5])), array([0.2, 0.3, 0.1]))
    """
    if type(descending) is bool and has_plain_numbers(keys) and keys.ndim == 1:
        for a in values:
            if not has_plain_numbers(a) or a.shape[:1] != keys.shape:
                break
        else:  # Such arguments need no reading, which would be much of a small call's time.
            if is_for_numpy(keys, 0, True, True, device):
                return numpy_sort.sort_by_key(keys, values, descending, return_keys)
            return run(SortByKey((keys, *values), (descending,), return_keys, False), device)  # type: ignore[no-any-return]
    if return_keys is True and quick_reader_of(type(keys)):
        return call(_with_keys_returned, (keys, *values), (descending,), device)  # type: ignore[no-any-return]
    operation = _sort_by_key(keys, *values, descending=descending, return_keys=return_keys)
    return run(operation, device)  # type: ignore[no-any-return]
