"""The exceptions and the warning. Those that C raises are defined there."""

import sys
import traceback
import warnings
from typing import Any

from .._native import DeviceUnavailableError, Error

__all__ = ["DeviceMemoryError", "DeviceUnavailableError", "Error", "FallbackWarning", "warn_caller"]


class DeviceMemoryError(Error, MemoryError):
    """A call does not fit within the memory limit, or in what is free. No work was done.

    Attributes
    ----------
    required : int
        The fewest bytes of device memory in which the call can run.
    available : int
        The bytes that it could have had.
    """

    __module__ = "gpusort"

    def __init__(self, message: str, required: int, available: int) -> None:
        super().__init__(message)
        self.required = required
        self.available = available

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.required, self.available), self.__dict__


class FallbackWarning(RuntimeWarning):
    """Under ``device="auto"``, a large call ran on the CPU. The message says why."""

    __module__ = "gpusort"


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn in the name of the nearest frame that is not gpusort's."""
    frames = enumerate(traceback.walk_stack(sys._getframe()), start=1)
    modules = ((level, frame.f_globals.get("__name__", "")) for level, (frame, _) in frames)
    level = next((level for level, name in modules if not name.startswith("gpusort.")), 1)
    warnings.warn(message, category, stacklevel=level)
