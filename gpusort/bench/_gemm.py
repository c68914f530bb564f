"""The suite "gemm": float32 products beside NumPy, and beside cuBLAS as the peers call it."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _memory
from .._devices import Device
from .._errors import Error
from .._products import matmul
from .._transfers import to_host
from ._case import repeated, seconds_of
from ._link import Link
from ._peers import Peer
from ._resident import Workshop
from ._results import Results, first_line

_SIDES = (256, 512, 1024, 2048, 4096, 4099, 8192)
# So many rows of a result, evenly spread, are checked in double precision.
_CHECKED_ROWS = 64
_MAX_ERROR = 1e-4  # TF32 would be over it.


@dataclass(frozen=True)
class GemmCase:
    table: str
    m: int
    k: int
    n: int
    count: int = 1
    transposes: str = ""  # The operands that are in Fortran order.
    distribution: str = "normal"

    def __str__(self) -> str:
        notes = [f"{self.m} x {self.k} x {self.n}", *(f"{name}.T" for name in self.transposes)]
        return ", ".join(notes + [f"{self.count} times"] * (self.count > 1))


def select_cases(sizes: Sequence[int] | None, max_default_side: int) -> list[GemmCase]:
    """Sizes are the sides of square matrices, and leave out the other shapes."""
    sides = [side for side in _SIDES if side <= max_default_side] if sizes is None else sizes
    cases = [GemmCase("matmul, normal", side, side, side) for side in sides]
    large = [side for side in sides if side >= 2048]
    cases += [GemmCase("matmul, positive", n, n, n, distribution="positive") for n in large]
    if sizes is None:
        table, side = "matmul, other shapes", min(4096, max_default_side)
        cases += [GemmCase(table, side, side, side, transposes=names) for names in ("a", "b", "ab")]
        shapes = ((65536, 64, 256), (256, 65536, 256), (64, 64, 64, 1000), (2 * side, 2 * side, 1))
        cases += [GemmCase(table, *shape) for shape in shapes]
    return cases


class Trial:
    """One case's operands, and some rows of the right answer."""

    def __init__(self, case: GemmCase, results: Results) -> None:
        self.case, self.results = case, results
        rng = np.random.default_rng(0)
        draw = rng.standard_normal if case.distribution == "normal" else rng.random
        batch = (case.count,) * (case.count > 1)
        self.a, self.b = (
            draw(shape[::-1], np.float32).T
            if name in case.transposes
            else draw((*batch, *shape), np.float32)
            for name, shape in (("a", (case.m, case.k)), ("b", (case.k, case.n)))
        )
        step = -(-case.m // _CHECKED_ROWS)
        self.rows = (..., slice((case.m - 1) % step, None, step), slice(None))
        self.expected = self.a[self.rows].astype(np.float64) @ self.b.astype(np.float64)

    def _add_row(
        self, name: str, is_resident: bool, times: list[float], error: float | None
    ) -> None:
        case, seconds = self.case, statistics.median(times)
        self.results.rows.append(
            {
                "table": f"resident {case.table}" if is_resident else case.table,
                "function": "matmul",
                "dtype": "float32",
                "distribution": case.distribution,
                "size": case.count * case.m * case.n,
                "row_length": case.n,
                "shape": str(case),
                "resident": is_resident,
                "keeps_results": False,
                "implementation": name,
                "seconds": seconds,
                "runs": len(times),
                "error": error,
                "flops": 2 * math.prod((case.count, case.m, case.k, case.n)) / seconds,
            }
        )

    def _measure(self, name: str, is_resident: bool, call: Callable[[], Any]) -> None:
        try:
            difference = to_host(call()[self.rows]) - self.expected
            error = float(np.linalg.norm(difference) / np.linalg.norm(self.expected))
            if not error < _MAX_ERROR:
                raise Error(f"{name} gave a wrong result for {self.case}")
            self._add_row(name, is_resident, repeated(functools.partial(seconds_of, call)), error)
        except Exception as fault:  # Of our own faults, only a want of memory is passed over.
            if name.startswith("gpusort") and not isinstance(fault, MemoryError):
                raise
            self.results.notes.append(f"{name}, {self.case}: {first_line(fault)}")

    def _measure_ours(self, is_resident: bool, a: Any, b: Any, device: Any) -> None:
        self._measure("gpusort", is_resident, lambda: matmul(a, b, device=device))
        self._measure(
            "gpusort-ieee", is_resident, lambda: matmul(a, b, precision="ieee", device=device)
        )
        _memory.release_memory()

    def time_round_trips(
        self, gpu: Device | None, link: Link | None, peers: dict[str, Peer]
    ) -> None:
        a, b, case = self.a, self.b, self.case
        if link:
            self._add_row(
                "link",
                False,
                [link.seconds(a.nbytes + b.nbytes, 4 * case.count * case.m * case.n)],
                None,
            )
        self._measure_ours(False, a, b, gpu or "cpu")
        self._measure("numpy", False, lambda: a @ b)
        for name, peer in peers.items():
            self._measure(name, False, functools.partial(_round_trip, peer, a, b))
            peer.release_memory()

    def time_resident(self, workshop: Workshop, peers: dict[str, Peer]) -> None:
        a, b = (workshop.to_gpu(workshop.xp.asarray(x)) for x in (self.a, self.b))
        self._measure_ours(True, a, b, None)
        for name, peer in peers.items():
            self._measure(
                name, True, functools.partial(_to_the_end, peer, peer.adopt(a), peer.adopt(b))
            )
            peer.release_memory()


def _round_trip(peer: Peer, a: Any, b: Any) -> Any:
    return peer.download(peer.matmul(peer.upload(a), peer.upload(b)))


def _to_the_end(peer: Peer, a: Any, b: Any) -> Any:
    peer.wait(result := peer.matmul(a, b))
    return result
