"""Estimates the size at which the GPU overtakes the CPU, from round trips at several sizes."""

import itertools
import math
from dataclasses import dataclass

from . import _fft_functions
from ._tables import Row, cores_name, square_side

_CPU_NAMES = {"numpy": "NumPy", "scipy": "SciPy"}


@dataclass(frozen=True)
class Crossover:
    function: str
    dtype: str
    distribution: str
    row_length: int | None  # The length of a transform, which is the same at every size.
    cores: int | None  # The count that the run was confined to, if any.
    cpu_library: str
    # The last measured size at which the GPU lost, and the next measured size. For matrix products,
    # all three sizes are the sides of the matrices.
    slower_at: int | None
    faster_from: int | None
    size: int | None  # The estimated crossover, if it lies between two measured sizes.

    def __str__(self) -> str:
        rows = f" by {self.row_length}" if self.row_length else ""
        cores = f" on {cores_name(self.cores)}" if self.cores else ""
        subject = f"{self.function} of {self.distribution} {self.dtype}{rows}{cores}: the GPU"
        cpu = _CPU_NAMES[self.cpu_library]
        if self.size:
            return f"{subject} overtakes {cpu} at about {self._amount(self.size)}"
        if self.faster_from:
            return f"{subject} is already ahead of {cpu} at {self._amount(self.faster_from)}"
        return f"{subject} is still behind {cpu} at {self._amount(self.slower_at)}"

    def _amount(self, size: int | None) -> str:
        return f"{size} x {size}" if self.function == "matmul" else f"{size:,} elements"


def _log_gains(rows: list[Row]) -> list[tuple[int, float]]:
    """Return each size with the logarithm of the GPU's speed-up over the CPU, in order of size.

    Where "gpusort" was free to choose the CPU, the GPU's time is that of "gpusort-gpu".
    """
    seconds: dict[int, dict[str, float]] = {}
    for row in rows:
        size = square_side(row) or row["size"]
        seconds.setdefault(size, {})[row["implementation"]] = row["seconds"]
    is_auto = any(row["implementation"] == "gpusort-gpu" for row in rows)
    ours = "gpusort-gpu" if is_auto else "gpusort"
    return [
        (size, math.log(times[cpu] / times[ours]))
        for size, times in sorted(seconds.items())
        for cpu in _CPU_NAMES
        if cpu in times and ours in times
    ]


def _crossing(gains: list[tuple[int, float]]) -> tuple[int | None, int | None, int | None]:
    """Return the `slower_at`, `faster_from` and `size` of a Crossover.

    Between two measured sizes, the speed-up is taken to follow a power of the size.
    """
    if gains[-1][1] <= 0:
        return gains[-1][0], None, None
    for (high, high_gain), (low, low_gain) in itertools.pairwise(reversed(gains)):
        if low_gain <= 0:
            size = low * (high / low) ** (low_gain / (low_gain - high_gain))
            return low, high, min(max(round(float(f"{size:.2g}")), low), high)
    return None, gains[0][0], None


def series_of(row: Row) -> tuple[str, str, str, int | None, int | None] | None:
    """Return the key that the rows of one crossover share, or None if `row` belongs to none."""
    if row["resident"] or row["keeps_results"] or row["function"] == "transfer":
        return None
    if "shape" in row and not square_side(row):
        return None
    row_length = row["row_length"] if row["function"] in _fft_functions.FUNCTIONS else None
    return row["function"], row["dtype"], row["distribution"], row_length, row.get("cores")


def find_crossovers(rows: list[Row]) -> list[Crossover]:
    """Return a crossover for each series of several sizes. The benchmark must have had a GPU."""
    crossovers = []
    for series in filter(None, dict.fromkeys(map(series_of, rows))):
        same = [row for row in rows if series_of(row) == series]
        if len(gains := _log_gains(same)) > 1:
            cpu = next(row["implementation"] for row in same if row["implementation"] in _CPU_NAMES)
            crossovers.append(Crossover(*series, cpu, *_crossing(gains)))
    return crossovers
