"""Arrays on a GPU as the engine sees them, and what it needs of the libraries that own them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.types import BFLOAT16_STAND_IN, FLOAT64, INT64, USER_DEFINED, Dtype, is_bfloat16
from .._native import DeviceView as DeviceView
from . import bfloat16

# CUDA's handle for its default stream, which both protocols use too.
DEFAULT_STREAM = 1


class Loan(NamedTuple):
    """Device memory from a library's allocator. It goes back when this is dropped."""

    address: int
    owner: object
    is_capturing: Callable[[], bool]  # Whether this thread is recording a CUDA graph.


class Library:
    """How one library's arrays are read, and how a result becomes one of them."""

    # Whether reading is cheap, and a result's type depends on nothing but the operands.
    is_quick = False
    lends = False  # If so, it defines `borrow` and `spare_bytes`.

    def read(self, a: Any, keeps_values: bool) -> DeviceView | None:
        """Return None if `a` is not on a GPU. `keeps_values` tells whether they reach a result."""
        raise NotImplementedError

    def wrap(self, result: DeviceView) -> Any:
        """Return an array that shares the memory of `result`, which is in C order."""
        raise NotImplementedError

    def transpose(self, a: Any, axes: Sequence[int]) -> Any:
        """Return one of the library's arrays with its axes in another order."""
        return a.transpose(axes)

    def borrow(self, device: int, size: int) -> Loan | None:
        """Return memory that is ready on the library's current stream, or None if it has none.

        `device` is CUDA's current device.
        """
        raise NotImplementedError

    def spare_bytes(self, device: int) -> int:
        """Return how much of the card the library's allocator holds without using it."""
        raise NotImplementedError

    def index_dtype(self, length: int) -> Dtype:
        """Return the type for positions among so many."""
        return INT64

    def coordinate_dtype(self) -> Dtype:
        """Return the type for frequencies and times."""
        return FLOAT64

    def note_write(self, a: Any) -> None:
        """Called after `a` has been written."""


def transposed(view: DeviceView, axes: Sequence[int]) -> DeviceView:
    shape, strides = view.shape, view.strides
    return view.replace(
        shape=tuple(shape[axis] for axis in axes), strides=tuple(strides[axis] for axis in axes)
    )


def opaque(name: str, size: int) -> Dtype:
    """Return a stand-in for a type that NumPy lacks. Its values can be moved, but not compared."""
    return np.dtype([(name, f"V{size}")])


_FLOAT8_NAMES = "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu"

# By DLPack's type code and width in bits.
_DLPACK_DTYPES: dict[tuple[int, int], Dtype] = {
    **{(0, 8 * size): np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{(1, 8 * size): np.dtype(f"u{size}") for size in (1, 2, 4, 8)},
    **{(2, 8 * size): np.dtype(f"f{size}") for size in (2, 4, 8)},
    (5, 32): opaque("complex32", 4),
    **{(5, 8 * size): np.dtype(f"c{size}") for size in (8, 16)},
    (6, 8): np.dtype(bool),
    **{
        (code, 8): opaque(f"float8_{name}", 1)
        for code, name in enumerate(_FLOAT8_NAMES.split(), start=7)
    },
}
_DLPACK_BFLOAT = 4
DLPACK_CODES = {dtype: code for (code, _), dtype in _DLPACK_DTYPES.items()}
DLPACK_CODES[BFLOAT16_STAND_IN] = _DLPACK_BFLOAT


class _DtypeTable(dict[int, Dtype]):
    """bfloat16 is entered when it is first met, since finding its dtype imports ml_dtypes."""

    def __missing__(self, key: int) -> Dtype:
        if key != 256 * _DLPACK_BFLOAT + 16:
            raise KeyError(key)
        return self.setdefault(key, bfloat16.find_dtype())


# As the binding looks them up.
DLPACK_DTYPES = _DtypeTable(
    {256 * code + bits: dtype for (code, bits), dtype in _DLPACK_DTYPES.items()}
)

# The name for numbers whose producer has told only their size.
UNNAMED = "bfloat16 or the like"


def _is_stand_in(dtype: Dtype) -> bool:
    return dtype.names is not None and (dtype in DLPACK_CODES or dtype.names == (UNNAMED,))


def is_opaque(dtype: Dtype) -> bool:
    return _is_stand_in(dtype) and not is_bfloat16(dtype)


def shared_dtype(dtype: Dtype) -> Dtype:
    """Return the dtype to show other libraries. One from ml_dtypes must not pass for raw bytes."""
    if dtype.isbuiltin != USER_DEFINED:
        return dtype
    named = opaque(dtype.name, dtype.itemsize)
    return named if named in DLPACK_CODES else opaque(UNNAMED, dtype.itemsize)


def dlpack_code(dtype: Dtype) -> int | None:
    return DLPACK_CODES.get(shared_dtype(dtype))


def dtype_name(dtype: Dtype) -> str:
    return dtype.names[0] if dtype.names and _is_stand_in(dtype) else str(dtype)
