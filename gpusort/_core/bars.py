"""Progress bars.

An operation only stores its progress as a number in memory. Each bar has its own thread that draws
that number, so the runtime never waits for the GIL or for a terminal.
"""

import contextlib
import functools
import sys
import threading
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from .types import Array

# A call that ends sooner than this gets no bar, unless it works in pieces.
_LONG_SECONDS = 0.3
_REDRAW_SECONDS = 0.1
# A call waits at most this long for its bar's last drawing, so that a stopped terminal cannot stop
# the program.
_LAST_DRAW_SECONDS = 0.4
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

are_bars_wanted: ContextVar[bool] = ContextVar("gpusort_progress", default=False)
_open_bar: ContextVar["_Bar | None"] = ContextVar("gpusort_bar", default=None)


@functools.cache
def _tqdm_type() -> Any:
    # In a notebook without widgets, tqdm warns and then draws text.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm
        from tqdm.std import TqdmDefaultWriteLock  # type: ignore[attr-defined]

    def display(self: Any, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):  # An exception would leave tqdm's lock held.
            return tqdm.display(self, *args, **kwargs)

    # tqdm's monitor thread would outlive the bar, and its default lock would fix multiprocessing's
    # start method, so neither is used.
    bar_type: Any = type("tqdm", (tqdm,), {"monitor_interval": 0, "display": display})
    bar_type.set_lock(TqdmDefaultWriteLock.th_lock)
    return bar_type


class _Bar:
    def __init__(self, name: str, is_long: bool) -> None:
        self.name, self.tqdm_type = name, _tqdm_type()
        self.meter = np.zeros(1)  # The share of the current part that is done.
        self.part = (0.0, 1.0)  # The current part's start and size, as shares of the whole.
        self.is_long = is_long  # A long bar is drawn even if the call ends quickly.
        self.is_complete = False
        self.is_over = threading.Event()
        self.drawn: Any = None

    def _draw(self, share: float) -> None:
        if self.drawn is None:
            options = {"total": 1.0, "bar_format": _FORMAT, "miniters": 0, "mininterval": 0}
            self.drawn = self.tqdm_type(desc=self.name, **options)
        self.drawn.update(max(min(share, 1.0) - self.drawn.n, 0.0))

    def keep_drawing(self) -> None:
        with contextlib.suppress(OSError, ValueError):  # Standard error is broken, or closed.
            pause = _LONG_SECONDS
            while not self.is_over.wait(pause):
                begin, size = self.part
                self._draw(begin + size * float(self.meter[0]))
                pause = _REDRAW_SECONDS
            if self.is_complete and (self.is_long or self.drawn is not None):
                self._draw(1.0)
            if self.drawn is not None:
                self.drawn.close()


@contextlib.contextmanager
def bar(name: str, is_long: bool = False) -> Iterator[None]:
    """Show a bar for the work in the block, if it takes long. Inside another bar, do nothing."""
    if _open_bar.get() or sys.stderr is None:
        yield
        return
    opened = _Bar(name, is_long)
    painter = threading.Thread(target=opened.keep_drawing, name="gpusort bar", daemon=True)
    token = _open_bar.set(opened)
    try:
        painter.start()
        yield
        opened.is_complete = True
    finally:
        opened.is_over.set()
        _open_bar.reset(token)
        if painter.is_alive():
            painter.join(_LAST_DRAW_SECONDS)


@contextlib.contextmanager
def part(begin: float, end: float, total: float, is_long: bool = True) -> Iterator[None]:
    """Count the block's work as the range from `begin` to `end` of the enclosing part's `total`."""
    opened = _open_bar.get()
    if opened is None:
        yield
        return
    start, size = whole = opened.part
    opened.meter[0], opened.is_long = 0.0, opened.is_long or is_long
    opened.part = (start + size * begin / total, size * (end - begin) / total)
    try:
        yield
    finally:
        # Otherwise the bar might read this part's share as a share of the whole.
        opened.meter[0] = 0.0
        opened.part = whole
    opened.meter[0] = end / total


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """Keep the calls in the block from moving or drawing a bar, which would add to their time."""
    tokens = _open_bar.set(None), are_bars_wanted.set(False)
    try:
        yield
    finally:
        _open_bar.reset(tokens[0])
        are_bars_wanted.reset(tokens[1])


def is_watched() -> bool:
    """Return whether a bar was asked for, or would be seen on a terminal or in a notebook."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_terminal or is_notebook or are_bars_wanted.get()


def meter() -> Array | None:
    """Return the array in which the runtime stores its progress, or None if no bar is open."""
    opened = _open_bar.get()
    return None if opened is None else opened.meter


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """Show a progress bar for each long call that this thread or task makes in a ``with`` block.

    A call is long if it has 2^20 elements or more, and lasts 0.3 seconds or goes in pieces. The bar
    is tqdm's: on standard error, or in Jupyter a widget, if ipywidgets is installed.

    Examples
    --------
    >>> with gpusort.progress():
    ...     gpusort.sort([2, 1])
    array([1, 2])
    """
    token = are_bars_wanted.set(True)
    try:
        yield
    finally:
        are_bars_wanted.reset(token)
