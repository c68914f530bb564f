"""Columns whose values are objects in NumPy: strings, decimals, periods and so on."""

import functools
from collections.abc import Callable

import numpy as np

from .._types import Array, Dtype
from ._column import Column, keys_of_codes


class Ranked(Column):
    """A column that its own library ranks, and takes from. Neither happens until it is needed.

    `find_keys` gives codes with -1 for a null if `has_codes`, and otherwise what `keys` does.
    """

    def __init__(
        self,
        length: int,
        nulls: Array | None,
        find_keys: Callable[[], Array],
        take: Callable[[Array], Array],
        has_codes: bool = True,
    ) -> None:
        self.shape, self._nulls, self._take = (length,), nulls, take
        self._find_keys, self._has_codes = find_keys, has_codes

    @property
    def nulls(self) -> Array | None:
        return self._nulls

    def keys(self, descending: bool) -> Array:
        keys = self._find_keys()
        return keys_of_codes(keys, descending) if self._has_codes else keys

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return self._take(positions)

    @property
    def dtype(self) -> Dtype:
        return np.dtype(object)


class Objects(Column):
    """An array of objects, some of which are missing, and would upset the order of the rest."""

    def __init__(self, objects: Array, nulls: Array | None) -> None:
        self.objects, self._nulls, self.shape = objects, nulls, objects.shape

    @property
    def nulls(self) -> Array | None:
        return self._nulls

    @functools.cached_property
    def _codes(self) -> Array:
        present = np.ones(self.shape, bool) if self.nulls is None else ~self.nulls
        codes = np.full(self.shape, -1)
        codes[present] = np.unique(np.asarray(self.objects)[present], return_inverse=True)[1]
        return codes

    def keys(self, descending: bool) -> Array:
        return keys_of_codes(self._codes, descending)

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return np.take_along_axis(self.objects, positions, axis)

    def values(self) -> Array:
        return self.objects
