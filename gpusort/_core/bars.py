"""Progress bars.

A call only leaves a number in memory. A thread of the bar's own draws it, so the runtime never
waits for the GIL or a terminal.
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

# A call that ends sooner gets no bar, unless it goes in pieces.
_LONG_SECONDS = 0.3
_REDRAW_SECONDS = 0.1
# A call waits so long for its bar to end. A terminal that has stopped must not stop the program.
_LAST_DRAW_SECONDS = 0.4
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

are_bars_wanted: ContextVar[bool] = ContextVar("gpusort_progress", default=False)
_open_bar: ContextVar["_Bar | None"] = ContextVar("gpusort_bar", default=None)


@functools.cache
def _tqdm_type() -> Any:
    with warnings.catch_warnings(action="ignore"):  # It draws text in a notebook without widgets.
        from tqdm.auto import tqdm
        from tqdm.std import TqdmDefaultWriteLock  # type: ignore[attr-defined]

    def display(self: Any, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):  # It would leave tqdm's lock held.
            return tqdm.display(self, *args, **kwargs)

    # tqdm's monitor is a thread that stays, and its full lock fixes multiprocessing's start method.
    bar_type: Any = type("tqdm", (tqdm,), {"monitor_interval": 0, "display": display})
    bar_type.set_lock(TqdmDefaultWriteLock.th_lock)
    return bar_type


class _Bar:
    def __init__(self, name: str, is_long: bool) -> None:
        self.name, self.tqdm_type = name, _tqdm_type()
        self.meter = np.zeros(1)  # The share that is done of the current part.
        self.part = (0.0, 1.0)  # Where that begins in the whole, and its size.
        self.is_long = is_long  # If so, it is drawn at the end at the latest.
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
    """Shows the work within, if it turns out long. An outer bar takes the place of this one."""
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
    """The work within is that from `begin` to `end` of the enclosing part's `total`."""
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
        opened.meter[0] = 0.0  # Or the bar might read it as a share of the whole.
        opened.part = whole
    opened.meter[0] = end / total


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """The calls within neither move a bar nor draw one, which would add to their time."""
    tokens = _open_bar.set(None), are_bars_wanted.set(False)
    try:
        yield
    finally:
        _open_bar.reset(tokens[0])
        are_bars_wanted.reset(tokens[1])


def is_watched() -> bool:
    """Whether a bar was asked for, or would be seen: on a terminal, or in a notebook."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_terminal or is_notebook or are_bars_wanted.get()


def meter() -> Array | None:
    """Where the runtime is to put the share that it has done."""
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
