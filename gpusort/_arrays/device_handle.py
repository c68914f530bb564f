"""The base of DeviceArray: a handle on device memory that other libraries can use in place."""

from typing import Any

import numpy as np

from .. import _native
from .._core.dispatch import run
from .._core.types import Array, Dtype
from .device_view import DeviceView, Library, dlpack_code, shared_dtype
from .transfers import Download, Packing

DLPACK_CPU = 1
DLPACK_CUDA = 2


def _runs_backwards(view: DeviceView) -> bool:
    """If so, PyTorch must not be given it as it is, since a negative stride aborts the process."""
    return view.nbytes > 0 and min(view.strides, default=0) < 0


class DeviceHandle:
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

    def __reduce__(self) -> Any:
        raise TypeError("a DeviceArray cannot be pickled; use gpusort.to_host first")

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
        type_code = dlpack_code(view.dtype)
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
    array_type: type[DeviceHandle]  # DeviceArray, which needs operations and so is defined above.

    def read(self, a: DeviceHandle, keeps_values: bool) -> DeviceView:
        return a._view

    def wrap(self, result: DeviceView) -> DeviceHandle:
        return self.array_type(result if result.library is self else result.replace(library=self))


OWN_LIBRARY = _Own()
