"""Benchmarks of gpusort beside NumPy, the link, and whichever GPU libraries are installed."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from .._selection import DeviceLike
from . import _harness, _sort, _transfer
from ._results import Results

__all__ = ["SUITES", "Results", "run"]

_SUITES = {"sort": _sort.SUITE, "transfer": _transfer.SUITE}
SUITES = tuple(_SUITES)


def run(
    suite: str,
    *,
    sizes: Sequence[int] | None = None,
    dtypes: Sequence[DTypeLike] | None = None,
    functions: Sequence[str] | None = None,
    peers: Sequence[str] | None = None,
    device: DeviceLike = None,
) -> Results:
    """Time a suite of round trips, from NumPy array to NumPy array, and check every result.

    Parameters
    ----------
    suite : {"sort", "transfer"}
    sizes : sequence of int, optional
        Element counts. The default goes up to 1 GiB, or as far as this machine allows.
    dtypes : sequence of dtype, optional
        Floats are normally distributed, and integers uniformly.
    functions : sequence of str, optional
        Some of the suite's functions, such as ``["argsort"]``.
    peers : sequence of {"cupy", "torch", "jax"}, optional
        The default is all that are installed.
    device : str, int or Device, optional
        The GPU to measure. With none, only the CPU is timed.

    Returns
    -------
    Results
        Print it for the tables.

    Examples
    --------
    >>> results = gpusort.bench.run("sort", sizes=[100], functions=["argsort"], device="cpu")
    >>> sorted({row["implementation"] for row in results.rows})
    ['gpusort', 'numpy']
    """
    if suite not in _SUITES:
        raise ValueError(f"the suite must be one of {', '.join(SUITES)}, not {suite!r}")
    return _harness.run(_SUITES[suite], sizes, dtypes, functions, peers, device)
