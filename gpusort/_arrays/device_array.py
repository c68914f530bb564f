"""gpusort's own array on a GPU: a handle that other libraries can use in place."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import _native
from .._core.dispatch import run
from .._core.layout import NO_BYTES
from .._core.types import Array, Dtype
from .device_view import DLPACK_CODES, DeviceView, Library, dtype_name, shared_dtype, transposed
from .transfers import Download, Packing

DLPACK_CPU = 1
DLPACK_CUDA = 2

# Elements of no size, so that NumPy can work out a slice's layout without any memory behind it.
_NOTHING = np.empty(1, NO_BYTES)


def _basic_index(index: Any) -> Any:
    if index is None or index is Ellipsis or isinstance(index, slice):
        return index
    if isinstance(index, int | np.integer) and not isinstance(index, bool):
        return operator.index(index)
    raise IndexError(
        f"a DeviceArray takes only integers, slices, ... and None as indices, not "
        f"{type(index).__name__}; use gpusort.to_host, or hand it to CuPy or PyTorch"
    )


def _runs_backwards(view: DeviceView) -> bool:
    """If so, PyTorch must not be given it as it is, since a negative stride aborts the process."""
    return view.nbytes > 0 and min(view.strides, default=0) < 0


class DeviceArray:
    """An array on a GPU, from `to_device` or as a result. It has no arithmetic.

    Slices and ``.T`` are views. CuPy, PyTorch, JAX and Numba use it in place, through DLPack or
    ``__cuda_array_interface__``, and `to_host` or ``numpy.asarray`` downloads it. With no
    dimensions, `float` and `int` take it. Its memory is freed once nothing refers to it.

    Attributes
    ----------
    shape : tuple of int
    dtype : numpy.dtype
    device : str
        ``"cuda:N"``.
    """

    __module__ = "gpusort"
    __slots__ = ("__weakref__", "_view")

    def __init__(self, view: DeviceView) -> None:
        if type(view) is not DeviceView:
            raise TypeError("a DeviceArray is made by gpusort.to_device")
        self._view = view

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> Dtype:
        return self._view.dtype

    @property
    def device(self) -> str:
        return f"cuda:{self._view.device}"

    @property
    def T(self) -> "DeviceArray":
        """A view with the axes reversed."""
        return DeviceArray(transposed(self._view, range(len(self.shape))[::-1]))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no len()")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a DeviceArray has no truth value; use len() or gpusort.to_host")

    def _item(self) -> Any:
        if self.shape:
            raise TypeError(f"only an array of no dimensions is a number, not {self!r}")
        return self.__array__()

    def __float__(self) -> float:
        return float(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __index__(self) -> int:
        return operator.index(self._item())

    def __eq__(self, other: object) -> bool:
        # Answering by identity would let one program take other branches than it does on NumPy.
        raise TypeError("a DeviceArray cannot be compared; use gpusort.to_host first")

    __hash__ = None  # type: ignore[assignment]

    def __iter__(self) -> Iterator["DeviceArray"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> "DeviceArray":
        indices = [_basic_index(index) for index in (key if isinstance(key, tuple) else (key,))]
        if Ellipsis not in indices:
            indices.append(Ellipsis)  # Or a single element would come as a scalar.
        whole = as_strided(_NOTHING, self.shape, self._view.strides)
        part = whole[tuple(indices)]
        offset = part.ctypes.data - whole.ctypes.data if part.size else 0
        # The direction of an axis that takes no step would only trouble other libraries.
        steps = zip(part.strides, part.shape, strict=True)
        strides = tuple(step if length > 1 and part.size else abs(step) for step, length in steps)
        return DeviceArray(self._view.replace(offset=offset, shape=part.shape, strides=strides))

    def __repr__(self) -> str:
        dtype = dtype_name(self.dtype)
        return f"DeviceArray(shape={self.shape}, dtype={dtype}, device={self.device!r})"

    def __reduce__(self) -> Any:
        raise TypeError("a DeviceArray cannot be pickled or copied; use gpusort.to_host first")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError(f"an array on {self.device} cannot reach the host without a copy")
        return np.asarray(run(Download(self._view), None), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        view, dtype = self._view, shared_dtype(self.dtype)
        # PyTorch refuses an array that is marked read-only. CuPy and Numba take it as it is.
        return {
            "version": 3,
            "data": (view.share() if view.nbytes else 0, _runs_backwards(view)),
            "shape": view.shape,
            "strides": view.strides,
            "typestr": dtype.str,
            "descr": dtype.descr,
            "stream": None,  # Every call of ours has finished by the time that it returns.
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._view.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,  # It has nothing to wait for.
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        view = self._view
        is_versioned = max_version is not None and max_version[0] >= 1
        type_code = DLPACK_CODES.get(shared_dtype(view.dtype))
        if type_code is None:
            raise BufferError(f"DLPack has no type for dtype {view.dtype}")
        if dl_device == (DLPACK_CPU, 0) and copy is not False:
            on_host = self.__array__()
            return on_host.__dlpack__(max_version=(1, 0)) if is_versioned else on_host.__dlpack__()
        if dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(
                f"a DeviceArray is shared in place on {self.device}, or copied to the CPU"
            )
        is_copy = bool(copy) or _runs_backwards(view)
        if is_copy and copy is False:
            raise BufferError("a DeviceArray that runs backwards can be shared only as a copy")
        if is_copy and view.nbytes:
            view = run(Packing(view), None)
        return _native.make_dlpack_capsule(view, type_code, is_versioned, is_copy)


class _Own(Library):
    is_quick = True

    def read(self, a: DeviceArray, keeps_values: bool) -> DeviceView:
        return a._view

    def wrap(self, result: DeviceView) -> DeviceArray:
        return DeviceArray(result if result.library is self else result.replace(library=self))


OWN_LIBRARY = _Own()
