"""Progress bars.

A call only leaves a number in memory. A thread of the bar's own draws it, so the runtime never
waits for the GIL or a terminal.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from ._numpy_sort import Array

# A call that ends sooner gets no bar, unless it goes in pieces.
_LONG_SECONDS = 0.3
_REDRAW_SECONDS = 0.1
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

are_bars_wanted: ContextVar[bool] = ContextVar("gpusort_progress", default=False)
_open_bar: ContextVar["_Bar | None"] = ContextVar("gpusort_bar", default=None)


@functools.cache
def _tqdm_type() -> Any:
    with warnings.catch_warnings(action="ignore"):  # It draws text in a notebook without widgets.
        from tqdm.auto import tqdm
    return type("tqdm", (tqdm,), {"monitor_interval": 0})  # Its monitor is a thread that stays.


class _Bar:
    def __init__(self, name: str, is_long: bool) -> None:
        self.name, self.tqdm_type = name, _tqdm_type()
        self.meter = np.zeros(1)  # The share that is done of the current part.
        self.part = (0.0, 1.0)  # Where that begins in the whole, and its size.
        self.is_long = is_long  # If so, it is drawn at the end at the latest.
        self.is_over = threading.Event()
        self.drawn: Any = None

    def draw(self, share: float) -> None:
        if self.drawn is None:
            options = {"total": 1.0, "bar_format": _FORMAT, "miniters": 0, "mininterval": 0}
            self.drawn = self.tqdm_type(desc=self.name, **options)
        self.drawn.update(max(min(share, 1.0) - self.drawn.n, 0.0))

    def keep_drawing(self) -> None:
        pause = _LONG_SECONDS
        while not self.is_over.wait(pause):
            begin, size = self.part
            self.draw(begin + size * float(self.meter[0]))
            pause = _REDRAW_SECONDS


@contextlib.contextmanager
def bar(name: str, is_long: bool = False) -> Iterator[None]:
    """Shows the work within, if it turns out long. An outer bar takes the place of this one."""
    if _open_bar.get():
        yield
        return
    opened, is_complete = _Bar(name, is_long), False
    painter = threading.Thread(target=opened.keep_drawing, name="gpusort bar", daemon=True)
    painter.start()
    token = _open_bar.set(opened)
    try:
        yield
        is_complete = True
    finally:
        opened.is_over.set()
        _open_bar.reset(token)
        painter.join()
        if is_complete and (opened.is_long or opened.drawn is not None):
            opened.draw(1.0)
        if opened.drawn is not None:
            opened.drawn.close()


@contextlib.contextmanager
def part(begin: float, end: float, total: float) -> Iterator[None]:
    """The work within is that from `begin` to `end` of the enclosing part's `total`."""
    opened = _open_bar.get()
    if opened is None:
        yield
        return
    start, size = whole = opened.part
    opened.meter[0], opened.is_long = 0.0, True
    opened.part = (start + size * begin / total, size * (end - begin) / total)
    try:
        yield
    finally:
        opened.meter[0] = 0.0  # Or the bar might read it as a share of the whole.
        opened.part = whole
    opened.meter[0] = end / total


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
