"""Which device a call is meant for."""

import contextlib
import numbers
import re
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Literal, Protocol, TypeAlias

from .. import _native
from . import gpus, nvml
from .gpus import Device


class _PyTorchDevice(Protocol):
    @property
    def type(self) -> str: ...


class _CuPyDevice(Protocol):
    @property
    def id(self) -> int: ...


DeviceLike: TypeAlias = str | int | Device | _PyTorchDevice | _CuPyDevice | None
Choice: TypeAlias = Literal["auto", "cpu", "cuda"] | int

_NAMES: dict[str, Choice] = {"auto": "auto", "cpu": "cpu", "cuda": "cuda"}

_local_choice: ContextVar[Choice | None] = ContextVar("gpusort_device", default=None)
_process_choice: Choice | None = None
_settled: dict[tuple[Device, ...], Device] = {}


def _parse_foreign(device: Any) -> Choice | None:
    """Neither library is imported here: if one of its devices exists, the program has done so."""
    torch, cupy_cuda = sys.modules.get("torch"), sys.modules.get("cupy.cuda")
    if cupy_cuda is not None and isinstance(device, cupy_cuda.Device):
        return int(device.id)
    if torch is None or not isinstance(device, torch.device) or device.type not in ("cpu", "cuda"):
        return None
    if device.type == "cpu":
        return "cpu"
    if device.index is not None:
        return int(device.index)
    # Asking for the current device would start PyTorch's CUDA, and until then it is the first.
    return int(torch.cuda.current_device()) if torch.cuda.is_initialized() else 0


def _parse(device: object, name: str = "device") -> Choice:
    if isinstance(device, str):
        if device in _NAMES:
            return _NAMES[device]
        if match := re.fullmatch(r"(?:cuda:)?([0-9]{1,9})", device):
            return int(match[1])
    elif isinstance(device, Device):
        return device.index
    elif isinstance(device, numbers.Integral) and not isinstance(device, bool) and int(device) >= 0:
        return int(device)
    elif (choice := _parse_foreign(device)) is not None:
        return choice
    raise ValueError(
        f"{name} must be 'auto', 'cpu', 'cuda', 'cuda:N', a GPU's index N, or a device of gpusort, "
        f"PyTorch or CuPy, not {device!r}"
    )


def choose(device: DeviceLike) -> Choice:
    """The meaning of a `device` argument, here and now. It does not start CUDA."""
    if type(device) is str and device in _NAMES:  # A call would show in the time of a tiny sort.
        return _NAMES[device]
    if device is not None:
        return _parse(device)
    choice = _local_choice.get()
    if choice is None:
        choice = _process_choice
    if choice is None:
        setting = _native.read_setting("GPUSORT_DEVICE")
        return _parse(setting.strip(), "GPUSORT_DEVICE") if setting else "auto"
    return choice


def gpu_for(choice: Choice) -> Device:
    """The GPU behind any choice but "cpu", or DeviceUnavailableError."""
    if isinstance(choice, int):
        return gpus.device_at(choice)
    usable = gpus.usable_devices()
    if len(usable) == 1:
        return usable[0]
    if usable not in _settled:
        # Asking CUDA instead of NVML would create a context on every card.
        emptiest = max(usable, key=lambda gpu: nvml.free_memory(gpu.uuid) or 0)
        _settled.setdefault(usable, emptiest)
    return _settled[usable]


def set_device(device: DeviceLike) -> None:
    """Choose the device for the whole process.

    Parameters
    ----------
    device : {"auto", "cpu", "cuda", "cuda:N"}, int, Device or None
        ``"auto"`` takes a GPU where that is faster, and NumPy otherwise. A CUDA device is used at
        any size, or the call raises. None goes back to ``GPUSORT_DEVICE``, else ``"auto"``.
        A ``torch.device`` or a ``cupy.cuda.Device`` serves as a Device.

    Examples
    --------
    >>> gpusort.set_device("cpu")
    >>> gpusort.explain(gpusort.sort, np.zeros(10**7)).device
    'cpu'
    >>> gpusort.set_device(None)
    """
    global _process_choice
    _process_choice = None if device is None else _parse(device)


@contextlib.contextmanager
def use_device(device: DeviceLike) -> Iterator[None]:
    """Choose the device within a ``with`` block, for this thread or task alone.

    Parameters
    ----------
    device : {"auto", "cpu", "cuda", "cuda:N"}, int, Device or None
        As for `set_device`, but None keeps the current choice.

    Examples
    --------
    >>> with gpusort.use_device("cpu"):
    ...     gpusort.sort([2, 1])
    array([1, 2])
    """
    token = _local_choice.set(_local_choice.get() if device is None else _parse(device))
    try:
        yield
    finally:
        _local_choice.reset(token)
