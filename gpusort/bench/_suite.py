"""What a suite tells the harness."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._devices import Device
from .._selection import gpu_for
from ._peers import Peer

# Takes the inputs, and returns a NumPy array or a tuple of them.
Implementation: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Table:
    """One function on one dtype, by size."""

    function: str
    dtype: str
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Function:
    input_count: int
    numpy: Implementation  # Also the source of the right answer.
    gpusort: Callable[[Device | None], Mapping[str, Implementation]]
    peer: Callable[[Peer], Implementation]
    # From this many bytes of input on, it is also timed with every earlier result kept alive.
    keeps_results_from: float = math.inf


@dataclass(frozen=True)
class Suite:
    functions: Mapping[str, Function]
    tables: tuple[Table, ...]


def on_each_device(
    function: Implementation,
) -> Callable[[Device | None], dict[str, Implementation]]:
    def implementations(gpu: Device | None) -> dict[str, Implementation]:
        if gpu is None:
            return {"gpusort": functools.partial(function, device="cpu")}
        if gpu != gpu_for("auto"):
            return {"gpusort": functools.partial(function, device=gpu)}
        return {
            "gpusort": functools.partial(function, device="auto"),
            "gpusort-gpu": functools.partial(function, device=gpu),
        }

    return implementations


def powers_of_two(*exponents: int) -> tuple[int, ...]:
    return tuple(1 << exponent for exponent in exponents)
