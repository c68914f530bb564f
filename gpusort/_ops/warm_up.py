"""warm_up."""

import contextlib
import contextvars
import functools
import itertools
import os
import threading

import numpy as np

from .._core import auto, costs, device_choice
from .._core.bars import are_bars_wanted
from .._core.device_choice import Choice, DeviceLike
from .._core.errors import DeviceMemoryError, DeviceUnavailableError, Error
from .._core.machine import best_case, machine_with
from .._core.profiles import open_profiles
from .quantile import median
from .sort import argsort, sort

# CUDA loads a family of kernels when one of them is first launched, and these calls reach the
# common families. The workspace grows from each to the next, so memory has been freed once too. The
# last starts the workers, and leaves a result's buffer in the pool.
_CALLS = ((sort, 1 << 8), (argsort, 1 << 12), (sort, 1 << 15), (median, 1 << 15), (sort, 1 << 20))
_COMMON_DTYPES = ("f4", "f8", "i4", "i8")


def _warm_up(choice: Choice) -> None:
    open_profiles.set(())
    are_bars_wanted.set(False)
    passed_over = (DeviceUnavailableError,) if choice == "auto" else ()
    with auto.starting(), contextlib.suppress(DeviceMemoryError, *passed_over):
        gpu = device_choice.gpu_for(choice)
        keys = (costs.scrambled(_CALLS[-1][1]) >> 40).astype(np.float32)
        for function, size in _CALLS:
            function(keys[:size], device=gpu)
        # The cost model's first use times NumPy and reads the machine's properties.
        machine_with(gpu)
        best_case()
        for dtype, stable in itertools.product(_COMMON_DTYPES, (False, True)):
            costs.of_sort(np.zeros(2, dtype), 2, stable, wants_indices=False)


class _Background(threading.Thread):
    """It is no daemon, since a process must not exit while CUDA is starting."""

    def __init__(self, choice: Choice) -> None:
        super().__init__(name="gpusort.warm_up", daemon=False)
        self.choice, self.context = choice, contextvars.copy_context()

    def run(self) -> None:
        with contextlib.suppress(Error):  # The first call on that GPU will meet it too.
            self.context.run(_warm_up, self.choice)


def _await_background() -> None:
    for thread in threading.enumerate():
        if isinstance(thread, _Background) and thread.is_alive():
            thread.join()


@functools.cache
def _make_forks_wait() -> None:
    """A child that was forked halfway through CUDA's start could hang on one of its locks."""
    os.register_at_fork(before=_await_background)


def warm_up(device: DeviceLike = None, *, wait: bool = True) -> None:
    """Start CUDA, the transfer pipeline and the common kernels, so that no later call has to.

    From then on, ``"auto"`` takes the GPU for any call that is faster there. A child that is
    forked afterwards cannot use the GPU.

    Parameters
    ----------
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        The default is the current choice; see `set_device`. Nothing is done for ``"cpu"``, or for
        ``"auto"`` with no GPU.
    wait : bool, optional
        If false, return at once and warm up in a thread, so that data can be loaded meanwhile. A
        failure is then left for the first call on that GPU to report.

    Raises
    ------
    DeviceUnavailableError
        If `wait` is true, and a GPU was named that cannot be used.

    Examples
    --------
    >>> gpusort.warm_up(wait=False)
    >>> a = np.random.default_rng(0).random(1000)  # Or np.load("keys.npy").
    >>> gpusort.sort(a).shape
    (1000,)
    """
    choice = device_choice.choose(device)
    if choice == "cpu":
        return
    if wait:
        contextvars.copy_context().run(_warm_up, choice)
    else:
        _make_forks_wait()
        _Background(choice).start()
