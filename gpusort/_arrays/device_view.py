"""An array on a GPU as the runtime sees it, whichever library it belongs to."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _native
from .._core.types import FLOAT64, INT64, USER_DEFINED, Array, Dtype

# CUDA's handle for its default stream, which both protocols use too.
DEFAULT_STREAM = 1


class Library:
    """How one library's arrays are read, and how a result becomes one of them."""

    def read(self, a: Any, keeps_values: bool) -> "DeviceView | None":
        """None if `a` is not on a GPU. `keeps_values` tells whether they reach a result."""
        raise NotImplementedError

    def wrap(self, result: "DeviceView") -> Any:
        """An array that shares the memory of `result`, which is in C order."""
        raise NotImplementedError

    def index_dtype(self, length: int) -> Dtype:
        """The type for positions among so many."""
        return INT64

    def coordinate_dtype(self) -> Dtype:
        """The type for frequencies and times."""
        return FLOAT64

    def note_write(self, a: Any) -> None:
        """Called after `a` has been written."""


class DeviceView(NamedTuple):
    """The binding reads the first five fields, by position."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # In bytes. None means C order.
    dtype: Dtype
    stream: int  # Work on the array may still be queued here.
    device: int
    is_writable: bool
    owner: object  # Keeps the memory alive.
    library: Library

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def explicit_strides(self) -> tuple[int, ...]:
        if self.strides is not None:
            return self.strides
        ends = range(1, len(self.shape) + 1)
        return tuple(math.prod(self.shape[end:]) * self.dtype.itemsize for end in ends)

    def at(self, index: int) -> "DeviceView":
        """One entry of the first axis."""
        step, *strides = self.explicit_strides()
        address = self.address + index * step
        return self._replace(address=address, shape=self.shape[1:], strides=tuple(strides))

    def transposed(self, axes: list[int]) -> "DeviceView":
        strides = self.explicit_strides()
        return self._replace(
            shape=tuple(self.shape[axis] for axis in axes),
            strides=tuple(strides[axis] for axis in axes),
        )


Operand: TypeAlias = Array | DeviceView


def new_on_device(
    device: int, library: Library, shape: tuple[int, ...], dtype: Dtype
) -> DeviceView:
    """An array in C order that has no memory yet: enough to check and plan with."""
    return DeviceView(0, shape, None, dtype, DEFAULT_STREAM, device, True, None, library)


def view_of_block(
    block: object, shape: tuple[int, ...], dtype: Dtype, device: int, library: Library
) -> DeviceView:
    """A result that the runtime has just filled in C order."""
    address = _native.block_address(block)
    return DeviceView(address, shape, None, dtype, DEFAULT_STREAM, device, True, block, library)


def opaque(name: str, size: int) -> Dtype:
    """Stands for a type that NumPy lacks. Its values can be moved, but not compared."""
    return np.dtype([(name, f"V{size}")])


_FLOAT8_NAMES = "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu"

# By DLPack's type code and width in bits.
DLPACK_DTYPES: dict[tuple[int, int], Dtype] = {
    **{(0, 8 * size): np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{(1, 8 * size): np.dtype(f"u{size}") for size in (1, 2, 4, 8)},
    **{(2, 8 * size): np.dtype(f"f{size}") for size in (2, 4, 8)},
    (4, 16): opaque("bfloat16", 2),
    (5, 32): opaque("complex32", 4),
    **{(5, 8 * size): np.dtype(f"c{size}") for size in (8, 16)},
    (6, 8): np.dtype(bool),
    **{
        (code, 8): opaque(f"float8_{name}", 1)
        for code, name in enumerate(_FLOAT8_NAMES.split(), start=7)
    },
}
DLPACK_CODES = {dtype: code for (code, _), dtype in DLPACK_DTYPES.items()}

# The name for numbers whose producer has told only their size.
UNNAMED = "bfloat16 or the like"


def is_opaque(dtype: Dtype) -> bool:
    return dtype.names is not None and (dtype in DLPACK_CODES or dtype.names == (UNNAMED,))


def shared_dtype(dtype: Dtype) -> Dtype:
    """What others are told of a dtype. One from ml_dtypes, say, must not pass for raw bytes."""
    if dtype.isbuiltin != USER_DEFINED:
        return dtype
    named = opaque(dtype.name, dtype.itemsize)
    return named if named in DLPACK_CODES else opaque(UNNAMED, dtype.itemsize)


def dtype_name(dtype: Dtype) -> str:
    return dtype.names[0] if dtype.names and is_opaque(dtype) else str(dtype)
