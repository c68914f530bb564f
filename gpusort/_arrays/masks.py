"""Masked arrays: their data is sorted like any other, and the masked elements are then put last."""

import sys
from typing import Any

import numpy as np

from .. import _native
from .._core.types import Array
from .numpy_sort import move_last


def is_masked(a: object) -> bool:
    # numpy.ma is slow to import, and until someone has done so there are no masked arrays.
    return "numpy.ma" in sys.modules and isinstance(a, np.ma.MaskedArray)


def keys_of(masked: Array) -> Array:
    """The data with one value for all masked elements, so that they keep their order."""
    if masked.dtype.names:  # Fields are masked one by one, and NumPy makes those the greatest.
        return np.ma.filled(masked, np.ma.minimum_fill_value(masked))
    keys, mask = np.array(masked), np.ma.getmaskarray(masked).reshape(masked.shape)
    if mask.any():
        keys[mask] = keys.flat[[mask.argmin()]]  # An unmasked one compares with the rest.
    return keys


def order_of(masked: Array, order_of_keys: Array, axis: int) -> Array:
    if masked.dtype.names:
        return order_of_keys
    return move_last(order_of_keys, np.ma.getmaskarray(masked).reshape(masked.shape), axis)


def overwrite(out: Any, result: Array) -> None:
    """A hard mask would refuse the values that move to its places, and lose them."""
    was_hard = out.hardmask
    _native.write_whole(out.soften_mask(), result)
    if was_hard:
        out.harden_mask()
