"""Sorts masked arrays: the data is sorted as usual, and the masked elements then move last."""

import sys
from typing import Any

import numpy as np

from .. import _native
from .._core.types import Array
from .numpy_sort import move_last


def is_masked(a: object) -> bool:
    # numpy.ma is slow to import, and no masked array can exist until it has been imported.
    return "numpy.ma" in sys.modules and isinstance(a, np.ma.MaskedArray)


def keys_of(masked: Array) -> Array:
    """Return the data with all masked elements made equal, so a stable sort keeps their order."""
    # Each field has its own mask, and NumPy sorts a masked field as the greatest value.
    if masked.dtype.names:
        return np.ma.filled(masked, np.ma.minimum_fill_value(masked))
    keys, mask = np.array(masked), np.ma.getmaskarray(masked).reshape(masked.shape)
    if mask.any():
        # An unmasked value is sure to be comparable with the others.
        keys[mask] = keys.flat[[mask.argmin()]]
    return keys


def order_of(masked: Array, order_of_keys: Array, axis: int) -> Array:
    """Return the order that sorts `masked`, given the order that sorts `keys_of(masked)`."""
    if masked.dtype.names:
        return order_of_keys
    return move_last(order_of_keys, np.ma.getmaskarray(masked).reshape(masked.shape), axis)


def overwrite(out: Any, result: Array) -> None:
    """Write `result` into the masked array `out`, even if its mask is hard.

    A hard mask would refuse the values that move to masked places, and so lose them.
    """
    was_hard = out.hardmask
    _native.write_whole(out.soften_mask(), result)
    if was_hard:
        out.harden_mask()
