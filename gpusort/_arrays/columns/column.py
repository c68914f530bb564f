"""What every function may ask of a column, whichever library it came from.

No kernel knows of nulls or categories. A column instead gives plain *keys* that are in its order,
and afterwards its own values at the positions that were found. In that order NaN follows all
numbers and nulls follow NaN, in both directions.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._core.types import Array, Dtype

# Turns quantiles of a column's stand-ins into its own values.
Restore: TypeAlias = Callable[[Array], Array]


class Column:
    shape: tuple[int, ...]
    # Whether its times have a zone. None if NumPy gets them in UTC, and so either may be meant.
    is_zoned: bool | None = False

    @property
    def nulls(self) -> Array | None:
        """Where the nulls are, or None if there are none."""
        raise NotImplementedError

    def keys(self, descending: bool) -> Array:
        """Numbers or times that a sort in this direction puts in the column's order."""
        raise NotImplementedError

    def take(self, positions: Array, axis: int | None = None) -> Array:
        """Its values, chosen as by `numpy.take_along_axis`."""
        raise NotImplementedError

    def values(self) -> Array:
        """In the dtype that `numpy.asarray` gives, or a TypeError if that cannot hold them."""
        return self.take(np.arange(self.shape[0]))

    @property
    def dtype(self) -> Dtype:
        """That of `values`, with the same TypeError."""
        return self.take(np.arange(0)).dtype

    def require_values(self) -> None:
        """Raises that TypeError before any work is done."""
        _ = self.dtype

    def plain(self) -> Array | None:
        """Its values, if they can be their own keys."""
        return None

    def comparable(self) -> Array:
        """What a search compares with other arrays. Where there are nulls, it may hold anything."""
        return self.values()

    def keys_with_nan(self) -> Array:
        """Ascending keys in which each null is a NaN or a NaT."""
        keys = self.keys(descending=False)
        if keys.dtype.kind in "fmM" or self.nulls is None:
            return keys
        return np.where(self.nulls, np.nan, keys)

    def for_quantiles(self, omits_nulls: bool, blends: bool) -> tuple[Array, Restore | None]:
        """An array with the same quantiles. `blends` tells whether they may fall between values."""
        nulls = self.nulls
        if nulls is None:
            return self.values(), None
        if len(self.shape) != 1:
            raise TypeError(
                "objects with nulls have quantiles only in one dimension; convert them to floats"
            )
        if omits_nulls and not nulls.all():
            return self.take(np.flatnonzero(~nulls)), None
        return np.full(self.shape, np.nan), None


def any_or_none(nulls: Array) -> Array | None:
    return nulls if nulls.any() else None


def keys_of_codes(codes: Array, descending: bool) -> Array:
    """A null's code is -1, which is the least as it stands, and the greatest without its sign."""
    return codes if descending else codes.view(f"u{codes.itemsize}")


def objects_with(missing: Any, values: Array, nulls: Array) -> Array:
    objects = values.astype(object)
    objects[nulls] = missing
    return objects
