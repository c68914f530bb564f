"""What the driver's management library can tell without starting CUDA or creating a context."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Card:
    uuid: str
    compute_capability: tuple[int, int]


@dataclass(frozen=True)
class Machine:
    driver_release: str
    cuda_version: int
    cards: list[Card]  # All of them, in PCI order.


@contextlib.contextmanager
def _session() -> Iterator[Any]:
    """The open library, or None. An error of NVML's ends the block quietly."""
    import pynvml  # Slow to import, and most programs need it once.

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        yield None
        return
    with contextlib.suppress(pynvml.NVMLError):
        try:
            yield pynvml
        finally:
            pynvml.nvmlShutdown()


def survey() -> Machine | None:
    with _session() as nvml:
        if nvml:
            handles = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
            cards = [
                Card(nvml.nvmlDeviceGetUUID(card), nvml.nvmlDeviceGetCudaComputeCapability(card))
                for card in handles
            ]
            release = nvml.nvmlSystemGetDriverVersion()
            return Machine(release, nvml.nvmlSystemGetCudaDriverVersion(), cards)
    return None


def free_memory(uuid: str) -> int | None:
    with _session() as nvml:
        if nvml:
            return int(nvml.nvmlDeviceGetMemoryInfo(nvml.nvmlDeviceGetHandleByUUID(uuid)).free)
    return None


def visible_cards(cards: list[Card]) -> list[Card] | None:
    """The cards that CUDA_VISIBLE_DEVICES leaves, or None where only CUDA itself can tell."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return cards
    if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        # CUDA numbers the fastest first, which for our purpose is the newest.
        cards = sorted(cards, key=lambda card: card.compute_capability, reverse=True)
    visible = []
    for entry in (part.strip() for part in setting.split(",")):
        if entry.startswith("MIG-"):
            return None
        if entry.isdecimal():
            named = cards[int(entry) : int(entry) + 1]
        else:
            named = [card for card in cards if entry[:4] == "GPU-" and card.uuid.startswith(entry)]
        if len(named) != 1:  # CUDA stops reading at the first entry that names no card.
            break
        visible += named
    return visible
