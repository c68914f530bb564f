"""NumPy's work on long arrays, shared among threads. NumPy lets go of the GIL for it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from . import host

# Ctrl-C waits for this many stretches.
_STRETCHES_PER_ROUND = 256


def for_each_stretch(work: Callable[[slice], object], length: int, stretch_length: int) -> None:
    """Call `work` with slices that together cover `length` elements."""
    stretches = [slice(first, first + stretch_length) for first in range(0, length, stretch_length)]
    if len(stretches) == 1:
        work(stretches[0])
        return
    with ThreadPoolExecutor(host.thread_count()) as pool:
        for done in range(0, len(stretches), _STRETCHES_PER_ROUND):
            list(pool.map(work, stretches[done : done + _STRETCHES_PER_ROUND]))
