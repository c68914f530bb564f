"""The class DeviceArray, with all that it does on the GPU."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._arrays.device_handle import OWN_LIBRARY, DeviceHandle
from ..._arrays.device_view import DeviceView, dtype_name, transposed
from ..._arrays.transfers import Packing
from ..._core.dispatch import run
from ..._core.types import Array, Shape
from ..cast import cast
from . import indexing, through_host, views


class DeviceArray(DeviceHandle):
    """An array on a GPU, from `to_device` or as a result. It acts like a NumPy array.

    Attributes, views, ``astype``, ``copy`` and indexing by an array of integers stay on the GPU.
    Other operators and methods download the array, and give NumPy's result. CuPy, PyTorch, JAX and
    Numba use it in place, through DLPack or ``__cuda_array_interface__``. Its memory is freed once
    nothing refers to it.

    Attributes
    ----------
    shape, strides, dtype, ndim, size, itemsize, nbytes, flags
        As in NumPy.
    device : str
        ``"cuda:N"``.
    """

    __module__ = "gpusort"
    __slots__ = ("_is_view",)
    _is_view: bool  # Set only on views. Any other array with no dimensions acts as a scalar.
    __hash__ = None  # type: ignore[assignment]

    @property
    def strides(self) -> Shape:
        return self._view.strides

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._view.nbytes

    @property
    def flags(self) -> Any:
        return views.flags_of(self._view)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no len()")
        return self.shape[0]

    def __repr__(self) -> str:
        dtype = dtype_name(self.dtype)
        return f"DeviceArray(shape={self.shape}, dtype={dtype}, device={self.device!r})"

    def __str__(self) -> str:
        """The values, if they are so few that NumPy would print them all."""
        is_short = self.size <= np.get_printoptions()["threshold"]
        return str(through_host.on_host(self)) if is_short else repr(self)

    # Views.

    @staticmethod
    def _viewing(view: DeviceView) -> "DeviceArray":
        result = DeviceArray(view)
        result._is_view = True
        return result

    def _rearranged(self, arrange: Callable[[Array], Array]) -> "DeviceArray":
        return self._viewing(views.rearranged(self._view, arrange))

    @property
    def T(self) -> "DeviceArray":
        return DeviceArray(views.reversed_axes(self._view))

    @property
    def mT(self) -> "DeviceArray":
        return self._rearranged(lambda model: model.mT)

    def transpose(self, *axes: Any) -> "DeviceArray":
        return self._rearranged(lambda model: model.transpose(*axes))

    def swapaxes(self, axis1: int, axis2: int) -> "DeviceArray":
        return self._rearranged(lambda model: model.swapaxes(axis1, axis2))

    def squeeze(self, axis: Any = None) -> "DeviceArray":
        return self._rearranged(lambda model: model.squeeze(axis))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> "DeviceArray":
        return self._rearranged(lambda model: model.diagonal(offset, axis1, axis2))

    def _part(self, number: int) -> "DeviceArray":
        dtype = np.empty(0, self.dtype).real.dtype
        return DeviceArray(views.field_of(self._view, dtype, number * dtype.itemsize))

    @property
    def real(self) -> "DeviceArray":
        return self._part(0)

    @real.setter
    def real(self, values: Any) -> None:
        self.real[...] = values

    @property
    def imag(self) -> Any:
        if self.dtype.kind == "c":
            return self._part(1)
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    @imag.setter
    def imag(self, values: Any) -> None:
        self.imag[...] = values

    def view(self, dtype: Any = None) -> "DeviceArray":
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        return DeviceArray(views.reinterpreted(self._view, dtype))

    # Views if the layout allows, and otherwise copies on the GPU.

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> "DeviceArray":
        lengths, view = views.new_shape(self._view, shape), self._view
        np.empty(1).reshape(1, order=order)  # For its checks.
        if order in ("F", "f") or (order in ("A", "a") and self.flags.fnc):
            return self.T.reshape(lengths[::-1], copy=copy).T
        if not copy and (result := views.reshaped(view, lengths)) is not None:
            return self._viewing(result)
        if copy is False:
            raise ValueError(f"strides of {self.strides} cannot take shape {lengths} with no copy")
        return DeviceArray(run(Packing(view), None).replace(shape=lengths, strides=None))

    def _in_order(self, order: Any) -> "DeviceArray":
        return DeviceArray(transposed(self._view, views.axes_in_order(self._view, order)))

    def ravel(self, order: Any = "C") -> "DeviceArray":
        ordered = self._in_order(order)
        return ordered.reshape(-1, copy=not ordered.flags.c_contiguous)

    def flatten(self, order: Any = "C") -> "DeviceArray":
        return self._in_order(order).reshape(-1, copy=True)

    def astype(
        self,
        dtype: Any,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        """As NumPy's. The result is a NumPy array only if no GPU can hold it, as with objects."""
        axes = views.axes_in_order(self._view, order := order or "K")
        is_in_order = order in "Kk" or self.transpose(axes).flags.c_contiguous
        if not copy and is_in_order and np.dtype(dtype) == self.dtype:
            return self
        result = cast(self._view, dtype, axes, casting)
        return DeviceArray(result) if isinstance(result, DeviceView) else result

    def copy(self, order: Any = "C") -> "DeviceArray":
        axes = views.axes_in_order(self._view, order)
        return DeviceArray(run(Packing(self._view, axes), None))

    def __copy__(self) -> "DeviceArray":
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> "DeviceArray":
        return self.copy("K")

    # Elements.

    def __getitem__(self, key: Any) -> Any:
        if (view := indexing.view_at(self._view, key)) is None:
            view = indexing.taken_at(self._view, key)
            return self.__array__()[key] if view is None else DeviceArray(view)
        if view.shape or not indexing.is_scalar_in_numpy(key):
            return self._viewing(view)
        through_host.keep_value_of(element := DeviceArray(view))
        return element

    def __setitem__(self, key: Any, values: Any) -> None:
        if isinstance(values, DeviceHandle):
            values = through_host.on_host(values)
        if (view := indexing.view_at(self._view, key)) is None:
            through_host.changed(self._view, lambda a: a.__setitem__(key, values))
        else:
            place: Any = ... if view.shape else ()
            has_other_fields = view.dtype.names is not None  # They may lie between those in view.
            through_host.changed(view, lambda a: a.__setitem__(place, values), has_other_fields)

    def __iter__(self) -> Iterator[Any]:
        """Rows are views. Single elements come from one download, as NumPy's scalars."""
        if self.ndim == 1:
            return iter(through_host.read_only_copy(self))
        return map(self.__getitem__, range(len(self)))

    @property
    def flat(self) -> Any:
        return through_host.read_only_copy(self).flat

    def __bytes__(self) -> bytes:
        return self.__array__().tobytes()

    def byteswap(self, inplace: bool = False) -> Any:
        if not inplace:
            return self.__array__().byteswap()
        through_host.changed(self._view, lambda values: values.byteswap(inplace=True))
        return self

    # As a number.

    def _item(self) -> Any:
        if self.shape:
            raise TypeError(f"only an array of no dimensions is a number, not {self!r}")
        return through_host.on_host(self)

    def __bool__(self) -> bool:
        if self.size > 1:
            raise ValueError(f"the truth value of {self!r} is ambiguous; use .any() or .all()")
        return bool(self.__array__())

    def __float__(self) -> float:
        return float(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __index__(self) -> int:
        return operator.index(self._item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._item(), ndigits)

    def __format__(self, spec: str) -> str:
        return format(self._item(), spec) if spec else str(self)


through_host.add_methods(DeviceArray)
OWN_LIBRARY.array_type = DeviceArray
