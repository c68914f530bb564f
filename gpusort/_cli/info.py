"""What `gpusort info` reports: the software, and each GPU as NVIDIA's deviceQuery describes it."""

import platform
from dataclasses import asdict
from typing import Any

import numpy as np

from .. import _native
from .._core import build, gpus, host, memory, nvml
from .._core.errors import Error
from .._core.gpus import Device, format_version
from .._core.sizes import format_size
from .._core.version import __version__

_COMPUTE_MODES = ("default", "exclusive thread", "prohibited", "exclusive process")


def _free_memory(device: Device) -> int | None:
    try:
        return memory.free_on(device)
    except Error:  # A card that cannot be opened can still be described.
        return None


def _describe(device: Device) -> dict[str, Any]:
    facts: dict[str, Any] = _native.describe_device(device.index)["attributes"]
    del facts["capability_major"], facts["capability_minor"], facts["shares_host_memory"]
    for kind in ("block", "grid"):
        facts[f"max_{kind}_size"] = [facts.pop(f"max_{kind}_{axis}") for axis in "xyz"]
    return {
        **asdict(device),
        "usable": device in gpus.devices(),
        "free_memory": _free_memory(device),
        **facts,
        "ecc": bool(facts["ecc"]),
        "kernel_time_limit": bool(facts["kernel_time_limit"]),
        "compute_mode": _COMPUTE_MODES[facts["compute_mode"]],
    }


def collect() -> dict[str, Any]:
    found, machine = gpus.inventory(), nvml.survey()
    driver_version = found.driver_version or (machine.cuda_version if machine else 0)
    return {
        "gpusort_version": __version__,
        "python_version": platform.python_version(),
        "numpy_version": np.__version__,
        "runtime_version": format_version(_native.RUNTIME_VERSION),
        "built_capabilities": build.CAPABILITIES,
        "min_driver_release": build.MIN_DRIVER_RELEASE,
        "driver_version": format_version(driver_version) if driver_version else None,
        "driver_release": machine.driver_release if machine else None,
        "threads": host.thread_count(),
        "devices": [_describe(device) for device in found.visible],
        "problem": found.problem._asdict() if found.problem else None,
    }


def _device_lines(gpu: dict[str, Any]) -> list[str]:
    def size(name: str) -> str:
        return "unknown" if gpu[name] is None else format_size(gpu[name])

    def by(name: str) -> str:
        return " x ".join(map(str, gpu[name]))

    rows = {
        "Compute capability": "{}.{}".format(*gpu["compute_capability"]),
        "Memory": f"{size('total_memory')} total, {size('free_memory')} free"
        + (", shared with the host" if gpu["shares_host_memory"] else ""),
        "Multiprocessors": gpu["multiprocessors"],
        "Clocks": f"{gpu['clock_khz'] // 1000} MHz, memory {gpu['memory_clock_khz'] // 1000} MHz",
        "Memory bus width": f"{gpu['memory_bus_bits']} bits",
        "L2 cache": size("l2_cache_bytes"),
        "Shared memory": f"{size('shared_bytes_per_block')} per block "
        f"({size('shared_bytes_per_block_opt_in')} on request), "
        f"{size('shared_bytes_per_multiprocessor')} per multiprocessor",
        "Registers": f"{gpu['registers_per_block']} per block, "
        f"{gpu['registers_per_multiprocessor']} per multiprocessor",
        "Threads": f"{gpu['warp_size']} per warp, {gpu['max_threads_per_block']} per block, "
        f"{gpu['max_threads_per_multiprocessor']} per multiprocessor",
        "Largest block": by("max_block_size"),
        "Largest grid": by("max_grid_size"),
        "Copy engines": gpu["copy_engines"],
        "ECC": "on" if gpu["ecc"] else "off",
        "Kernel time limit": "yes" if gpu["kernel_time_limit"] else "no",
        "Compute mode": gpu["compute_mode"],
        "PCI address": gpu["pci_address"],
    }
    title = f"cuda:{gpu['index']}  {gpu['name']}{'' if gpu['usable'] else '  (too old to use)'}"
    return ["", title, *(f"  {label:<20}{value}" for label, value in rows.items())]


def heading(info: dict[str, Any]) -> list[str]:
    driver = f"CUDA {info['driver_version']}" if info["driver_version"] else "none"
    if info["driver_release"]:
        driver += f", release {info['driver_release']}"
    return [
        f"gpusort {info['gpusort_version']}, Python {info['python_version']}, "
        f"NumPy {info['numpy_version']}, {info['threads']} threads",
        f"Runtime: CUDA {info['runtime_version']}. Driver: {driver}.",
        f"This build has {build.describe_code()}.",
        f"It needs NVIDIA's driver, {build.describe_driver()}.",
    ]


def as_text(info: dict[str, Any]) -> str:
    lines = heading(info)
    for gpu in info["devices"]:
        lines += _device_lines(gpu)
    if info["problem"]:
        lines += ["", f"No usable GPU: {info['problem']['message']}."]
        lines += ["Until then, device='auto' runs on NumPy."]
    return "\n".join(lines)
