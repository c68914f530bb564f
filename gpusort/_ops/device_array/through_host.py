"""The operators and methods of a DeviceArray that download it, and let NumPy do the work.

One that would change a NumPy array uploads its result again, so that no write is lost.
"""

import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arrays.device_handle import DeviceHandle
from ..._arrays.device_view import DeviceView
from ..._arrays.outputs import check_writable
from ..._arrays.transfers import Download, Packing
from ..._core.dispatch import run
from ..._core.types import Array
from ..cast import assign

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor"
_OTHER_OPERATORS = "lt le eq ne gt ge neg pos abs invert contains"
_READING_METHODS = """
    all any argmax argmin argpartition argsort choose clip compress conj conjugate cumprod cumsum
    dot dump dumps getfield item max mean min nonzero prod repeat round searchsorted std sum take
    tobytes tofile tolist trace var
"""
_WRITING_METHODS = "fill partition put setfield sort"

# By id, the views that stand for NumPy's scalars, such as ``a[0]``.
_elements: weakref.WeakValueDictionary[int, DeviceHandle] = weakref.WeakValueDictionary()


def keep_value_of(element: DeviceHandle) -> None:
    """Let `element` keep its value if its array is written, for ``a[0], a[1] = a[1], a[0]``."""
    _elements[id(element)] = element


def _detach_elements(view: DeviceView) -> None:
    for reference in _elements.valuerefs():
        element = reference()
        if element is not None and element._view.may_overlap(view):
            element._view = run(Packing(element._view), None)
            _elements.pop(id(element), None)


def changed(view: DeviceView, change: Callable[[Array], object], reads: bool = True) -> None:
    """Apply `change` to a copy on the host, and write that back if it succeeds."""
    check_writable(view)
    values = run(Download(view), None) if reads else np.zeros(view.shape, view.dtype)
    change(values)
    _detach_elements(view)
    assign(view, values)


def on_host(a: DeviceHandle) -> Any:
    """With no dimensions it is a scalar, as it would be if there were no GPU."""
    return a.__array__()[()] if not a._view.shape else a.__array__()


def read_only_copy(a: DeviceHandle) -> Array:
    """For where NumPy would give a view. A write to the copy would be lost, so it must fail."""
    values = a.__array__()
    values.flags.writeable = False
    return values


def _belongs_to_another_library(other: object) -> bool:
    return not isinstance(other, DeviceHandle) and hasattr(other, "__cuda_array_interface__")


def _operator(apply: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: DeviceHandle, *others: Any) -> Any:
        if any(map(_belongs_to_another_library, others)):
            return NotImplemented
        return apply(
            on_host(self), *(on_host(x) if isinstance(x, DeviceHandle) else x for x in others)
        )

    return method


def _reflected(apply: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return _operator(lambda a, other: apply(other, a))


def _in_place(apply: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def method(self: DeviceHandle, other: Any) -> Any:
        if not (self._view.shape or hasattr(self, "_is_view")):
            return apply(on_host(self), other)
        changed(self._view, lambda values: apply(values, other))
        return self

    return method


def _reading(name: str) -> Callable[..., Any]:
    def method(self: DeviceHandle, *args: Any, **kwargs: Any) -> Any:
        return getattr(read_only_copy(self), name)(*args, **kwargs)

    return method


def _writing(name: str) -> Callable[..., Any]:
    def method(self: DeviceHandle, *args: Any, **kwargs: Any) -> None:
        changed(self._view, operator.methodcaller(name, *args, **kwargs))

    return method


def _methods() -> dict[str, Callable[..., Any]]:
    methods = {"__divmod__": _operator(divmod), "__rdivmod__": _reflected(divmod)}
    for name in _ARITHMETIC.split():
        methods[f"__{name}__"] = _operator(apply := getattr(operator, f"__{name}__"))
        methods[f"__r{name}__"] = _reflected(apply)
        methods[f"__i{name}__"] = _in_place(getattr(operator, f"__i{name}__"))
    for name in _OTHER_OPERATORS.split():
        methods[f"__{name}__"] = _operator(getattr(operator, name))
    methods |= {name: _reading(name) for name in _READING_METHODS.split()}
    return methods | {name: _writing(name) for name in _WRITING_METHODS.split()}


def add_methods(array_type: type) -> None:
    for name, method in _methods().items():
        method.__name__, method.__qualname__ = name, f"{array_type.__name__}.{name}"
        method.__doc__ = f"As `numpy.ndarray.{name}`, on a copy that is downloaded."
        setattr(array_type, name, method)
