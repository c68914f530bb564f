"""Reads other libraries' device arrays in place, and gives results back in their types.

None of them is imported here: if one of its arrays exists, the program has done so already. CuPy
and PyTorch tell their current stream, so a call runs on it and needs no event. Any other producer
is asked for the default stream, or names its own. CuPy and PyTorch also lend their allocators.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype

from .. import _native
from .._core import device_choice
from .._core.types import FLOAT64, INT64, Array, Dtype, is_bfloat16
from . import bfloat16
from .conversions import for_host
from .device_handle import DLPACK_CUDA, OWN_LIBRARY, DeviceHandle
from .device_view import (
    DEFAULT_STREAM,
    DLPACK_DTYPES,
    UNNAMED,
    DeviceView,
    Library,
    Loan,
    dlpack_code,
    opaque,
)

_DLPACK_CUDA_MANAGED = 13


def _export(a: Any, **options: Any) -> object:
    try:
        return a.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # It is older than the versioned protocol.
        return a.__dlpack__(**options)


def _read_dlpack(a: Any, library: Library) -> DeviceView:
    try:
        capsule = _export(a, stream=DEFAULT_STREAM)
    except Exception:  # TensorFlow refuses any stream. In the protocol, none means the default one.
        capsule = _export(a)
    return _native.read_dlpack_capsule(capsule, DLPACK_DTYPES, library)


def _dtype_of(interface: dict[str, Any]) -> Dtype:
    typestr = interface["typestr"]
    if typestr[1:2] == "V" and interface.get("descr", [("",)])[0][0]:
        dtype = descr_to_dtype(interface["descr"])
        return bfloat16.find_dtype() if is_bfloat16(dtype) else dtype
    # Raw bytes have no byte order. These are numbers that NumPy lacks, as PyTorch, CuPy and
    # ml_dtypes describe bfloat16 and the 8-bit floats.
    if typestr[:2] in ("<V", ">V") or typestr[1:] == "f1":
        return opaque(UNNAMED, int(typestr[2:]))
    return np.dtype(typestr)  # type: ignore[no-any-return]


def _read_cuda_array_interface(a: object, interface: dict[str, Any]) -> DeviceView:
    if interface.get("mask") is not None:
        raise TypeError("masked device arrays are not supported; fill the array first")
    dtype = _dtype_of(interface)
    if dtype.hasobject:
        raise TypeError(f"a device array cannot have dtype {dtype}")
    address, is_read_only = interface["data"]
    shape = tuple(map(int, interface["shape"]))
    strides = tuple(map(int, interface["strides"])) if interface.get("strides") else None

    if 0 in shape and not address:  # It has no memory, and so no device of its own.
        choice = device_choice.choose(None)
        device = device_choice.gpu_for("cuda" if choice == "cpu" else choice).index
    elif (device := _native.device_holding(address)) < 0:
        raise ValueError(
            f"the __cuda_array_interface__ of this {type(a).__name__} does not point to memory "
            "that CUDA knows"
        )
    stream = interface.get("stream") or DEFAULT_STREAM
    view = DeviceView(a, OWN_LIBRARY, address or 0, shape, strides, dtype, device, stream)
    return view.replace(is_writable=not is_read_only)


class _AnyProducer(Library):
    def read(self, a: Any, keeps_values: bool) -> DeviceView | None:
        device_type = None
        if hasattr(a, "__dlpack_device__"):
            with contextlib.suppress(BufferError, TypeError):  # Arrow has no DLPack for nulls.
                device_type = a.__dlpack_device__()[0]
        if device_type is not None:
            if device_type not in (DLPACK_CUDA, _DLPACK_CUDA_MANAGED):
                return None
            try:
                return _read_dlpack(a, OWN_LIBRARY)
            except BufferError:  # The other protocol has more dtypes, and strides of any size.
                if not hasattr(a, "__cuda_array_interface__"):
                    raise
        interface = getattr(a, "__cuda_array_interface__", None)
        return None if interface is None else _read_cuda_array_interface(a, interface)


class _CuPy(Library):
    is_quick = lends = True

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        self.ndarray = cupy.ndarray
        self.current_stream = cupy.cuda.get_current_stream
        self.pointer_type = cupy.cuda.MemoryPointer
        self.memory_type = cupy.cuda.UnownedMemory

    def read(self, a: Any, keeps_values: bool) -> DeviceView:
        device = a.data.device_id
        stream = self.current_stream(device).ptr
        return DeviceView(a, self, a.data.ptr, a.shape, a.strides, a.dtype, device, stream)

    def wrap(self, result: DeviceView) -> Any:
        memory = self.memory_type(result.share(), result.nbytes, result, result.device)
        try:
            return self.ndarray(result.shape, result.dtype, self.pointer_type(memory, 0))
        except (TypeError, ValueError):  # It has no such dtype.
            return OWN_LIBRARY.wrap(result)

    def borrow(self, device: int, size: int) -> Loan | None:
        try:
            memory = self.cupy.cuda.alloc(size)
        except (MemoryError, RuntimeError):
            return None
        return Loan(memory.ptr, memory, lambda: self.current_stream(device).is_capturing())

    def spare_bytes(self, device: int) -> int:
        with self.cupy.cuda.Device(device):
            return int(self.cupy.get_default_memory_pool().free_bytes())


class _PyTorch(Library):
    is_quick = lends = True

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        table = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        self.table = table if _native.is_dlpack_table(table) else None

    def read(self, a: Any, keeps_values: bool) -> DeviceView | None:
        if not a.is_cuda:
            return None
        if keeps_values and a.requires_grad and self.torch.is_grad_enabled():
            raise TypeError(
                "the tensor requires a gradient, which the result would lack; pass "
                "tensor.detach(), or index it with the result of gpusort.argsort"
            )
        if a.is_conj() or a.is_neg():  # Its memory does not hold its values.
            resolved = a.detach().resolve_conj().resolve_neg()
            return self.read(resolved, False).replace(is_writable=False)  # type: ignore[union-attr]
        if self.table is not None:
            return _native.read_through_dlpack_table(a, DLPACK_DTYPES, self, self.table)
        with self.torch.cuda.device(a.device):
            return _read_dlpack(a.detach(), self)

    def on_host(self, a: Any) -> Array:
        """PyTorch gives NumPy no bfloat16. It refuses any tensor that is tracking a gradient."""
        torch = self.torch
        if a.dtype != torch.bfloat16 or (a.requires_grad and torch.is_grad_enabled()):
            return np.asarray(a)
        bits = np.asarray(a.detach().resolve_neg().view(torch.int16))
        return for_host(bits.view(bfloat16.find_dtype()))

    def wrap(self, result: DeviceView) -> Any:
        type_code = dlpack_code(result.dtype)
        if type_code is None:
            return OWN_LIBRARY.wrap(result)
        if self.table is None:
            return self.torch.from_dlpack(OWN_LIBRARY.wrap(result))
        return _native.make_through_dlpack_table(result, type_code, self.table)

    def transpose(self, a: Any, axes: Sequence[int]) -> Any:
        return a.permute(axes)

    def borrow(self, device: int, size: int) -> Loan | None:
        try:
            memory = self.torch.empty(size, dtype=self.torch.uint8, device=device)
        except RuntimeError:  # Its OutOfMemoryError is one.
            return None
        return Loan(memory.data_ptr(), memory, self.torch.cuda.is_current_stream_capturing)

    def spare_bytes(self, device: int) -> int:
        cuda = self.torch.cuda
        return int(cuda.memory_reserved(device) - cuda.memory_allocated(device))

    def note_write(self, a: Any) -> None:
        # A backward pass that has saved the old values must fail, not use the new ones.
        if not a.is_inference():
            self.torch.autograd.graph.increment_version(a)


class _Jax(Library):
    def __init__(self, jax: Any) -> None:
        self.jax = jax

    def read(self, a: Any, keeps_values: bool) -> DeviceView | None:
        devices = a.devices()
        if next(iter(devices)).platform != "gpu":
            return None
        if len(devices) > 1:
            raise ValueError(f"the JAX array is spread over {len(devices)} GPUs; put it on one")
        if a.__dlpack_device__()[0] != DLPACK_CUDA:
            return None
        return _read_dlpack(a, self).replace(is_writable=False)

    def wrap(self, result: DeviceView) -> Any:
        own, dtype = OWN_LIBRARY.wrap(result), result.dtype
        would_narrow = dtype.itemsize >= 8 and self.jax.dtypes.canonicalize_dtype(dtype) != dtype
        return (
            own if would_narrow or dlpack_code(dtype) is None else self.jax.numpy.from_dlpack(own)
        )

    def index_dtype(self, length: int) -> Dtype:
        return self.jax.dtypes.canonicalize_dtype(INT64) if length <= 1 << 31 else INT64

    def coordinate_dtype(self) -> Dtype:
        return self.jax.dtypes.canonicalize_dtype(FLOAT64)  # type: ignore[no-any-return]


_KNOWN = (("cupy", "ndarray", _CuPy), ("torch", "Tensor", _PyTorch), ("jax", "Array", _Jax))


@functools.lru_cache(maxsize=256)
def library_of(array_type: type) -> Library | None:
    if issubclass(array_type, np.ndarray | np.generic | list | tuple):
        return None
    if issubclass(array_type, DeviceHandle):
        return OWN_LIBRARY
    for module_name, type_name, library_type in _KNOWN:
        module = sys.modules.get(module_name)
        if issubclass(array_type, getattr(module, type_name, ())):
            return library_type(module)
    return _AnyProducer()


def device_view(a: Any, keeps_values: bool) -> DeviceView | None:
    """Return None if `a` is not on a GPU."""
    array_type: type = type(a)
    if array_type is DeviceView:
        return a  # type: ignore[no-any-return]
    library = library_of(array_type)
    return None if library is None else library.read(a, keeps_values)


def host_array(a: Any) -> Array:
    """Return `numpy.asanyarray(a)`, for anything that is not on a GPU."""
    array_type: type = type(a)
    library = library_of(array_type)
    return library.on_host(a) if isinstance(library, _PyTorch) else np.asanyarray(a)


def _find_quick_reader(array_type: type) -> Callable[[Any, bool], DeviceView | None] | None:
    """Return the `read` of the type's library, if that library is quick."""
    library = library_of(array_type)
    return library.read if library is not None and library.is_quick else None


quick_reader_of: Callable[[type], Any] = functools.lru_cache(maxsize=256)(_find_quick_reader)
