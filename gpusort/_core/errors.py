"""The exceptions and the warning. Those that C raises are defined there."""

from typing import Any

from .._native import DeviceUnavailableError, Error

__all__ = ["DeviceMemoryError", "DeviceUnavailableError", "Error", "FallbackWarning"]


class DeviceMemoryError(Error, MemoryError):
    """A job does not fit within the memory limit, or in what is free. No work was done.

    Attributes
    ----------
    required : int
        The fewest bytes of device memory in which the job can run.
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
    """Under ``device="auto"``, a large job ran on the CPU. The message says why."""

    __module__ = "gpusort"
