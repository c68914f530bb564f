"""The suite "gemm": float32 products beside NumPy, and beside cuBLAS as the peers call it."""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._core import memory
from .._core.types import Array
from .._ops.product import matmul
from ._options import Options
from ._suite import Setup, Step, Subject, Suite, trial_steps
from ._timing import times_of
from ._verification import checked_error, spread

_SIDES = (256, 512, 1024, 2048, 4096, 4099, 8192)
_MAX_DEFAULT_SIDE_ON_CPU = 1024
_PRECISIONS: dict[str, Literal["auto", "ieee"]] = {"gpusort": "auto", "gpusort-ieee": "ieee"}
# This many evenly spread rows of a result are checked in double precision.
_CHECKED_ROWS = 64


def _normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.standard_normal(shape, np.float32)


def _positive(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.random(shape, np.float32)


def _whole(bound: int, share: float, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return whole numbers under `bound` in a `share` of the places, and zeros elsewhere."""
    return (rng.integers(bound, size=shape) * (rng.random(shape) < share)).astype(np.float32)


def _permutation(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.permutation(np.eye(*shape, dtype=np.float32))


# Each entry draws a and then b. From "bytes" on, each takes a different path through the split
# product.
_DRAWS: dict[str, tuple[Callable[..., Array], Callable[..., Array]]] = {
    "normal": (_normal, _normal),
    "positive": (_positive, _positive),
    "bytes": (functools.partial(_whole, 256, 1), _normal),
    "permutation": (_permutation, _normal),
    "counts": (functools.partial(_whole, 4000, 0.01), functools.partial(_whole, 4000, 0.01)),
    "24-bit": (functools.partial(_whole, 2, 0.01), functools.partial(_whole, 1 << 24, 0.01)),
}


@dataclass(frozen=True)
class _Case:
    table: str
    m: int
    k: int
    n: int
    count: int = 1
    transposes: str = ""  # The operands that are in Fortran order.
    distribution: str = "normal"
    is_gram: bool = False  # b is a view of a, transposed.

    def __str__(self) -> str:
        notes = [f"{self.m} x {self.k} x {self.n}", *(f"{name}.T" for name in self.transposes)]
        notes += ["a @ a.T"] * self.is_gram
        notes += [self.distribution] * (self.distribution not in ("normal", "positive"))
        return ", ".join(notes + [f"{self.count} times"] * (self.count > 1))


def _cases(sizes: Sequence[int] | None, max_default_side: int) -> list[_Case]:
    """Return the cases. Any `sizes` are sides of square matrices, and leave out other shapes."""
    sides = [side for side in _SIDES if side <= max_default_side] if sizes is None else sizes
    cases = [_Case("matmul, normal", side, side, side) for side in sides]
    large = [side for side in sides if side >= 2048]
    cases += [_Case("matmul, positive", n, n, n, distribution="positive") for n in large]
    table = "matmul, exact results"
    cases += [_Case(table, n, n, n, is_gram=True) for n in large if n % 1024 == 0]
    if 4096 in sides:
        cases += [_Case(table, 4096, 4096, 4096, distribution=name) for name in list(_DRAWS)[2:]]
    if sizes is None:
        table, side = "matmul, other shapes", min(4096, max_default_side)
        cases += [_Case(table, side, side, side, transposes=names) for names in ("a", "b", "ab")]
        shapes = ((65536, 64, 256), (256, 65536, 256), (64, 64, 64, 1000), (2 * side, 2 * side, 1))
        cases += [_Case(table, *shape) for shape in shapes]
    return cases


class _Trial:
    """One case's operands, and some rows of the right answer."""

    def __init__(self, case: _Case, setup: Setup) -> None:
        self.case, self.setup = case, setup
        rng = np.random.default_rng(0)
        batch = (case.count,) * (case.count > 1)
        shapes = ((case.m, case.k), (case.k, case.n))
        self.a, self.b = (
            draw(rng, shape[::-1]).T if name in case.transposes else draw(rng, (*batch, *shape))
            for name, shape, draw in zip("ab", shapes, _DRAWS[case.distribution], strict=True)
        )
        self.b = self.a.T if case.is_gram else self.b
        self.rows = (..., spread(case.m, _CHECKED_ROWS), slice(None))
        self.expected = self.a[self.rows].astype(np.float64) @ self.b.astype(np.float64)

    def _record(
        self, name: str, is_resident: bool, times: list[float], error: float | None
    ) -> None:
        case, size = self.case, self.case.count * self.case.m * self.case.n
        subject = Subject(case.table, "matmul", "float32", case.distribution, size, case.n)
        flops = 2 * size * case.k / statistics.median(times)
        self.setup.record(
            subject, name, times, is_resident, shape=str(case), error=error, flops=flops
        )

    def _measure(self, name: str, is_resident: bool, call: Callable[[], Any]) -> None:
        error = checked_error(name, self.case, call()[self.rows], self.expected)
        self._record(name, is_resident, times_of(call), error)

    def _measure_ours(self, is_resident: bool, a: Any, b: Any, device: Any) -> None:
        for name, precision in _PRECISIONS.items():
            with self.setup.noting_failure(name, self.case):
                call = functools.partial(matmul, a, b, precision=precision, device=device)
                self._measure(name, is_resident, call)
        memory.release_memory()

    def time_round_trips(self) -> None:
        a, b, case, setup = self.a, self.b, self.case, self.setup
        if setup.link:
            seconds = setup.link.seconds(a.nbytes + b.nbytes, 4 * case.count * case.m * case.n)
            self._record("link", False, [seconds], None)
        self._measure_ours(False, a, b, setup.gpu or "cpu")
        self._measure("numpy", False, lambda: a @ b)
        setup.for_each_peer(
            case, lambda name, peer: self._measure(name, False, peer.on_host(peer.matmul, a, b))
        )

    def time_resident(self) -> None:
        a = self.setup.workshop.upload(self.a)
        b = a.T if self.case.is_gram else self.setup.workshop.upload(self.b)
        self._measure_ours(True, a, b, None)
        self.setup.for_each_peer(
            self.case,
            lambda name, peer: self._measure(name, True, peer.on_resident(peer.matmul, a, b)),
        )


def _steps(options: Options, setup: Setup) -> list[Step]:
    cases = _cases(options.sizes, max(_SIDES) if setup.gpu else _MAX_DEFAULT_SIDE_ON_CPU)
    return trial_steps(_Trial, cases, options, setup)


SUITE = Suite(["matmul"], _steps, dtypes=["float32"])
