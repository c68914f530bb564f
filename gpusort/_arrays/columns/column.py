"""The interface through which operations read a column, whichever library it came from.

The operations on arrays know nothing of nulls or categories. A column instead provides plain *keys*
that sort in the column's order, and afterwards looks up its own values at the positions that the
sort found. In both directions, NaN follows all numbers and nulls follow NaN.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._core.types import Array, Dtype

# A function that turns a result computed from plain numbers back into a column's own values.
Restore: TypeAlias = Callable[[Array], Array]


class Column:
    shape: tuple[int, ...]
    # Whether the column's times have a zone. None means that they have one, but that NumPy receives
    # them as plain UTC, so they may be compared with times of either kind.
    is_zoned: bool | None = False
    # If the values are strings or bytes, this is the column as its library or NumPy holds it. A GPU
    # can then rank them, in the place of `keys`.
    strings: Any = None

    @property
    def nulls(self) -> Array | None:
        """A mask that is true at each null, or None if the column has no nulls."""
        raise NotImplementedError

    def keys(self, descending: bool) -> Array:
        """Return numbers or times that a sort in this direction puts in the column's order."""
        raise NotImplementedError

    def take(self, positions: Array, axis: int | None = None) -> Array:
        """Return the column's values at `positions`, as `numpy.take_along_axis` would."""
        raise NotImplementedError

    def values(self) -> Array:
        """Return all values in the dtype that `numpy.asarray` would give.

        Raises TypeError if that dtype cannot hold the values.
        """
        return self.take(np.arange(self.shape[0]))

    @property
    def dtype(self) -> Dtype:
        """The dtype of `values()`. Raises TypeError whenever `values()` would."""
        return self.take(np.arange(0)).dtype

    def require_values(self) -> None:
        """Raise TypeError now, before any work is done, if NumPy cannot hold the values."""
        _ = self.dtype

    def plain(self) -> Array | None:
        """Return the values if they can serve as their own keys, and otherwise None."""
        return None

    def comparable(self) -> Array:
        """Return the values for a search to compare. The entries at nulls are arbitrary."""
        return self.values()

    def keys_with_nan(self) -> Array:
        """Return keys for an ascending sort, in which each null is a NaN or a NaT."""
        keys = self.keys(descending=False)
        if keys.dtype.kind in "fmM" or self.nulls is None:
            return keys
        return np.where(self.nulls, np.nan, keys)

    def for_quantiles(self, omits_nulls: bool, blends: bool) -> tuple[Array, Restore | None]:
        """Return an array to take quantiles of, and a function (or None) to convert them back.

        `blends` is true if a quantile may fall between two values.
        """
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
    """Return `codes` as keys that put the nulls last in this direction.

    A null's code is -1, which is the least code if signed and the greatest if read as unsigned.
    """
    return codes if descending else codes.view(f"u{codes.itemsize}")


def objects_with(missing: Any, values: Array, nulls: Array) -> Array:
    """Return `values` as objects, with `missing` wherever `nulls` is true."""
    objects = values.astype(object)
    objects[nulls] = missing
    return objects
