"""Which GPUs this process can use, and why not when there are none."""

import functools
import os
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import _native
from . import build, nvml
from .display import escape, html_records
from .errors import DeviceUnavailableError
from .sizes import format_size

_DRIVER_ADVICE = f"install NVIDIA's driver, {build.describe_driver()}"


@dataclass(frozen=True)
class Device:
    """A GPU, as listed by `devices`. Pass it as ``device=``, or use its ``str``, ``"cuda:N"``.

    Attributes
    ----------
    index : int
        CUDA's number for it in this process.
    name : str
    compute_capability : tuple of int
    total_memory : int
        In bytes.
    multiprocessors : int
    pci_address, uuid : str
    shares_host_memory : bool
        Whether it has no memory of its own, as on DGX Spark and Jetson.
    """

    __module__ = "gpusort"

    index: int
    name: str
    compute_capability: tuple[int, int]
    total_memory: int
    multiprocessors: int = field(repr=False)
    pci_address: str = field(repr=False)
    uuid: str = field(repr=False)
    shares_host_memory: bool = field(default=False, repr=False)

    def __str__(self) -> str:
        return f"cuda:{self.index}"

    def _repr_html_(self) -> str:
        return _DeviceList([self])._repr_html_()


class _DeviceList(list[Device]):
    def _repr_html_(self) -> str:
        if not self:
            problem = inventory().problem
            return f"<p>No usable GPU: {escape(problem.message)}.</p>" if problem else "[]"
        return html_records(
            [
                {
                    "device": str(gpu),
                    "name": gpu.name,
                    "compute capability": build.format_capability(gpu.compute_capability),
                    "memory": format_size(gpu.total_memory),
                    "multiprocessors": str(gpu.multiprocessors),
                }
                for gpu in self
            ]
        )


class Problem(NamedTuple):
    """Why no GPU can be used. `cause` is for programs; `message` also says what to do."""

    cause: str
    message: str


class Inventory(NamedTuple):
    driver_version: int
    visible: tuple[Device, ...]
    usable: tuple[Device, ...]
    problem: Problem | None  # Set exactly when none is usable.


def format_version(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _describe(index: int) -> Device:
    description = _native.describe_device(index)
    attributes, uuid = description["attributes"], description["uuid"].hex()
    return Device(
        index=index,
        name=description["name"],
        compute_capability=(attributes["capability_major"], attributes["capability_minor"]),
        total_memory=description["total_bytes"],
        multiprocessors=attributes["multiprocessors"],
        pci_address=description["pci_address"],
        uuid="-".join(("GPU", uuid[:8], uuid[8:12], uuid[12:16], uuid[16:20], uuid[20:])),
        shares_host_memory=bool(attributes["shares_host_memory"]),
    )


def _too_old(device: Device) -> str:
    capability = build.format_capability(device.compute_capability)
    if device.compute_capability < build.OLDEST_CAPABILITY:
        advice = f"use one with {build.format_capability(build.OLDEST_CAPABILITY)} or later"
    else:
        advice = f"this build has {build.describe_code()}; build it here, or {build.WHEEL_ADVICE}"
    return (
        f"the card is too old: {device} ({device.name}) has compute capability {capability}; "
        f"{advice}"
    )


def _diagnose(driver_version: int, visible: tuple[Device, ...]) -> Problem:
    if driver_version == 0:
        return Problem(
            "no driver",
            f"no NVIDIA driver was found; {_DRIVER_ADVICE}, or in a container pass the GPU through",
        )
    if driver_version < build.MIN_DRIVER_VERSION:
        suits_wheel = driver_version // 1000 in build.DRIVER_RELEASES
        return Problem(
            "driver too old",
            f"the NVIDIA driver is too old: it supports CUDA {format_version(driver_version)}, "
            f"and this build of gpusort needs {format_version(build.MIN_DRIVER_VERSION)}; "
            f"{_DRIVER_ADVICE}{f', or {build.WHEEL_ADVICE}' if suits_wheel else ''}",
        )
    if visible:
        return Problem("card too old", _too_old(visible[0]))
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is not None and ((machine := nvml.survey()) is None or machine.cards):
        return Problem(
            "hidden",
            f"every GPU is hidden by CUDA_VISIBLE_DEVICES={setting!r}; "
            "unset it, or list a GPU in it, and start the program again",
        )
    return Problem(
        "no device",
        "the NVIDIA driver finds no device; check that nvidia-smi lists one, "
        "or in a container pass the GPU through",
    )


@functools.cache
def inventory() -> Inventory:
    """Starts CUDA, which settles for good which devices the process sees."""
    try:
        driver = _native.start_driver()
        visible = tuple(map(_describe, range(driver["device_count"])))
    except _native.Error as error:
        return Inventory(0, (), (), Problem("cannot start", str(error)))
    usable = tuple(gpu for gpu in visible if build.has_code_for(gpu.compute_capability))
    problem = None if usable else _diagnose(driver["version"], visible)
    return Inventory(driver["version"], visible, usable, problem)


def _forget_the_parents_devices() -> None:
    if inventory.cache_info().currsize > 0 and inventory().usable:
        inventory.cache_clear()


os.register_at_fork(after_in_child=_forget_the_parents_devices)


def has_started() -> bool:
    return inventory.cache_info().currsize > 0 or _native.driver_is_lost()


def usable_devices() -> tuple[Device, ...]:
    """At least one, or DeviceUnavailableError."""
    found = inventory()
    if found.problem:
        raise DeviceUnavailableError(found.problem.message)
    return found.usable


def device_at(index: int) -> Device:
    usable = usable_devices()
    for device in usable:
        if device.index == index:
            return device
    visible = inventory().visible
    if index < len(visible):
        raise DeviceUnavailableError(_too_old(visible[index]))
    names = ", ".join(f"{device} ({device.name})" for device in usable)
    raise DeviceUnavailableError(f"there is no cuda:{index}; this process can use {names}")


def devices() -> list[Device]:
    """List the GPUs that gpusort can use; none if there is no driver or no suitable card.

    This starts CUDA, which a forked child then cannot use. `is_available` does not.

    Examples
    --------
    >>> all(gpu.compute_capability >= (7, 0) for gpu in gpusort.devices())
    True
    """
    return _DeviceList(inventory().usable)


def is_available() -> bool:
    """Tell whether there is a GPU that gpusort can use, leaving CUDA usable in a forked child.

    Examples
    --------
    >>> gpusort.is_available() == bool(gpusort.devices())
    True
    """
    machine = None if has_started() else nvml.survey()
    cards = nvml.visible_cards(machine.cards) if machine else None
    if machine is None or cards is None:
        return bool(inventory().usable)
    return machine.cuda_version >= build.MIN_DRIVER_VERSION and any(
        build.has_code_for(card.compute_capability) for card in cards
    )
