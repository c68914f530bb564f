"""What the driver's management library can tell without starting CUDA or creating a context."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

# Nothing, or indices, or the starts of UUIDs.
_INDEX, _UUID = r"(-1|0|[1-9][0-9]?)", r"GPU-[0-9a-f][-0-9a-f]*"
_PLAIN_SETTING = rf"|{_INDEX}(, ?{_INDEX})*|{_UUID}(,{_UUID})*"


class Card(NamedTuple):
    uuid: str
    compute_capability: tuple[int, int]


class Machine(NamedTuple):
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
    """The cards that CUDA_VISIBLE_DEVICES leaves, or None where only CUDA itself can tell.

    That is so for a MIG instance, and for any form whose meaning NVIDIA does not document.
    """
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return cards
    if not re.fullmatch(_PLAIN_SETTING, setting):
        return None
    if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        # CUDA numbers the fastest first, which for our purpose is the newest.
        cards = sorted(cards, key=lambda card: card.compute_capability, reverse=True)
    visible: list[Card] = []
    for entry in setting.split(","):
        if entry.startswith("GPU-"):
            named = [card for card in cards if card.uuid.startswith(entry)]
        else:
            named = [card for index, card in enumerate(cards) if entry.strip() == str(index)]
        if not named:  # CUDA stops reading at the first entry that names no card.
            break
        if len(named) > 1 or named[0] in visible:
            return None
        visible += named
    return visible
