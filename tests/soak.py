"""Mixed calls from many threads, with random sizes, limits and failures, and Ctrl-C.

Usage: python -m tests.soak [--seconds 300]

PyTorch and CuPy work beside gpusort, where they are installed. The run has rounds, and after each
the caches are emptied and the memory is read. It fails on a wrong result or an unexpected error,
and a run of a minute or more also if memory grows or Ctrl-C is slow.
"""

import argparse
import collections
import contextlib
import ctypes
import faulthandler
import functools
import gc
import importlib
import importlib.util
import itertools
import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.signal

import gpusort
from gpusort._core import host

from .ops.rows.support import (
    assert_equal,
    each_array,
    expected_ranks,
    expected_top_k,
    expected_unique,
)
from .support import ON_STANDIN, awkward, expected_order, sized

MIB = 1 << 20
THREAD_COUNT = 8
ROUND_COUNT = 10
MAX_SIZE = 1 << sized(23, 13)
MAX_CTRL_C_SECONDS = 0.5
LOST_CTRL_C_SECONDS = 10
# Over the second half of the run. Until then CUDA and the libraries are still loading kernels.
MAX_GROWTH_BYTES = 64 * MIB


def keys(rng, size, dtypes=("i2", "u4", "f4", "i8", "f8")):
    dtype = rng.choice(dtypes)
    if rng.random() < 0.5:
        return awkward(dtype, size, rng.integers(1 << 30))
    return rng.integers(min(size, 30_000), size=size).astype(dtype)


def close_to(expected):
    def check(result):
        assert result.shape == expected.shape
        assert np.linalg.norm(result - expected) <= 1e-5 * np.linalg.norm(expected)

    return check


def equal_to(expected):
    return functools.partial(assert_equal, expected=expected, by_value=True)


# Each case gives a function, its operands, and what makes the check of its result.


def sort(rng, size):
    rows, descending = int(rng.choice([1, 1, 7, 500])), rng.random() < 0.3
    a = keys(rng, -(-size // rows) * rows).reshape(rows, -1)
    function = functools.partial(gpusort.sort, descending=descending)
    return (
        function,
        (a,),
        lambda: equal_to(
            np.take_along_axis(a, expected_order(a, -1, True), -1) if descending else np.sort(a)
        ),
    )


def argsort(rng, size):
    a = keys(rng, size)
    return gpusort.argsort, (a,), lambda: equal_to(expected_order(a))


def sort_by_key(rng, size):
    a, values = keys(rng, size), rng.random((size, 2), np.float32)
    return (
        gpusort.sort_by_key,
        (a, values),
        lambda: equal_to((np.sort(a), values[expected_order(a)])),
    )


def lexsort(rng, size):
    columns = keys(rng, size // 2 * 2 + 2).reshape(2, -1)
    return gpusort.lexsort, (columns,), lambda: equal_to(np.lexsort(columns))


def unique(rng, size):
    a, wanted = keys(rng, size), (False, True, True)
    return (
        lambda x, **kw: gpusort.unique(x, *wanted, **kw),
        (a,),
        lambda: equal_to(expected_unique(a, *wanted)),
    )


def top_k(rng, size):
    a, k = keys(rng, size), min(size, int(rng.integers(1, 2000)))
    return lambda x, **kw: gpusort.top_k(x, k, **kw), (a,), lambda: equal_to(expected_top_k(a, k))


def quantile(rng, size):
    a, q = rng.standard_normal(size), rng.random(3).tolist()
    return functools.partial(gpusort.quantile, q=q), (a,), lambda: equal_to(np.quantile(a, q))


def searchsorted(rng, size):
    a, queries = np.sort(rng.random(size)), rng.random(size // 4 + 1)
    return gpusort.searchsorted, (a, queries), lambda: equal_to(a.searchsorted(queries))


def rankdata(rng, size):
    a = keys(rng, size, ["i2", "i8"])
    return gpusort.rankdata, (a,), lambda: equal_to(expected_ranks(a))


def samples(rng, shape):
    return rng.integers(-9999, 9999, shape, np.int16)


def rfft(rng, size):
    length = int(rng.choice([60, 256, 1000, 1024, 1031]))
    a = samples(rng, (size // length + 1, length))
    return gpusort.fft.rfft, (a,), lambda: close_to(np.fft.rfft(a))


def welch(rng, size):
    length = int(rng.choice([256, 300]))
    x = samples(rng, size // 4 + length)
    return (
        lambda x, **kw: gpusort.signal.welch(x, nperseg=length, **kw)[1],
        (x,),
        lambda: close_to(scipy.signal.welch(x.astype(float), nperseg=length)[1]),
    )


def matmul(rng, size):
    m, k, n = rng.integers(1, int(size**0.5) // 2 + 2, 3) + 8
    a, b = (rng.standard_normal(shape, np.float32) for shape in ((m, k), (k, n)))
    return gpusort.matmul, (a, b), lambda: close_to(a.astype(float) @ b)


CASES = [sort, sort, argsort, sort_by_key, lexsort, unique, top_k, quantile, searchsorted, rankdata]
CASES += [rfft, welch, matmul]


class Places:
    """Where operands may be: on the host, or on the GPU as the arrays of any library."""

    def __init__(self):
        names = [] if ON_STANDIN else filter(importlib.util.find_spec, ("cupy", "torch"))
        self.peers = {name: importlib.import_module(name) for name in names}
        self.names = ["host", "host", "host", "own", *self.peers]

    def put(self, name, a):
        if name == "torch":
            return self.peers[name].from_numpy(a).cuda()
        if name == "cupy":
            return self.peers[name].asarray(a)
        return gpusort.to_device(a) if name == "own" else a

    def own_stream(self, name):
        if name == "torch":
            return self.peers[name].cuda.stream(self.peers[name].cuda.Stream())
        return (
            self.peers[name].cuda.Stream(non_blocking=True)
            if name == "cupy"
            else contextlib.nullcontext()
        )

    def let_a_peer_work(self, name, rng, size):
        a = rng.random(size, np.float32)
        result = self.peers[name].sort(self.put(name, a))
        assert_equal(gpusort.to_host(result.values if name == "torch" else result), np.sort(a))

    def release_memory(self):
        gpusort.release_memory()
        if cupy := self.peers.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()
        if torch := self.peers.get("torch"):
            torch.cuda.empty_cache()


def downloaded(result):
    return (
        tuple(map(gpusort.to_host, result))
        if isinstance(result, tuple)
        else gpusort.to_host(result)
    )


def one_call(rng, places):
    """Returns how it ended."""
    size = int(MAX_SIZE ** (rng.random() ** 0.5))
    function, operands, make_check = rng.choice(CASES)(rng, size)
    place = rng.choice(places.names)
    limit = rng.choice([None, None, int(2 ** rng.uniform(8, 30)), int(rng.uniform(17, 33) * MIB)])
    device, is_bad = str(rng.choice(["cuda", "cuda", "auto"])), rng.random() < 0.03
    if rng.random() < 0.02:
        gpusort.release_memory()
    try:
        with places.own_stream(place):
            if place in places.peers:
                places.let_a_peer_work(place, rng, size)
            operands = each_array(functools.partial(places.put, place), operands)
            with gpusort.use_memory_limit(limit), gpusort.profile() as recorded:
                result = function(*operands, device="cuda:99" if is_bad else device)
            result = downloaded(result)
    except gpusort.DeviceMemoryError:
        assert limit is not None
        return "refused for memory"
    except (gpusort.DeviceUnavailableError, ValueError) as error:
        if is_bad and "cuda:" in str(error):
            return "refused for the device"
        raise
    make_check()(result)
    (call,) = recorded.calls
    assert call.device_bytes <= (limit or sys.maxsize)
    return (
        "on the CPU"
        if call.device == "cpu"
        else "in pieces"
        if "pieces" in call.algorithm
        else place
    )


def work(seed, places, deadline):
    rng, endings = np.random.default_rng(seed), collections.Counter()
    while not endings or time.monotonic() < deadline:
        with np.errstate(all="ignore"):
            endings[str(one_call(rng, places))] += 1
    return endings


def seconds_to_interrupt(rng, large):
    """Ctrl-C arrives at a random moment of an endless series of large calls."""
    function = rng.choice([gpusort.sort, gpusort.argsort, gpusort.unique, gpusort.fft.rfft])
    operand = large.reshape(-1, 1024) if function is gpusort.fft.rfft else large
    pressed_at = []

    def press():
        pressed_at.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(rng.uniform(0.01, 0.3), press)
    try:
        timer.start()
        while not pressed_at or time.monotonic() < pressed_at[0] + LOST_CTRL_C_SECONDS:
            with (
                contextlib.suppress(gpusort.DeviceMemoryError),
                gpusort.use_memory_limit(rng.choice([None, "256MiB"])),
            ):
                function(operand, device="cuda")
    except KeyboardInterrupt:
        return time.monotonic() - pressed_at[0]
    finally:
        timer.cancel()
    raise AssertionError(f"a Ctrl-C during {function.__name__} was lost")


def memory_in_use(places):
    """The host's and the card's, in bytes."""
    gc.collect()
    places.release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    info = gpusort.memory_info()
    assert (info.in_use, info.cached, info.host_cached) == (0, 0, 0)
    return host._read_sizes(host.PROCESS_STATUS)["VmRSS"], info.total - info.free


def main(seconds):
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.simplefilter("ignore", gpusort.FallbackWarning)
    places, rng = Places(), np.random.default_rng(0)
    large = rng.random(16 * MAX_SIZE, np.float32)
    # Ctrl-C is not to land in an import, nor while CuPy compiles: NVRTC would end the process.
    gpusort.fft.rfft(large[:1024], device="cuda")
    for name, size in itertools.product(places.peers, (1, MAX_SIZE)):
        places.let_a_peer_work(name, rng, size)
    is_long, endings, delays, readings = seconds >= 60, collections.Counter(), [], []
    round_count = ROUND_COUNT if is_long else 2
    print(f"{gpusort.devices()[0].name}, beside {', '.join(places.peers) or 'no other library'}")
    for number in range(round_count):
        deadline = time.monotonic() + seconds / round_count
        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            threads = [
                pool.submit(work, (number, i), places, deadline) for i in range(THREAD_COUNT)
            ]
            while not delays or time.monotonic() < deadline:
                delays.append(seconds_to_interrupt(rng, large))
                time.sleep(rng.uniform(0, 1))
            endings = sum((thread.result() for thread in threads), endings)
        readings.append(memory_in_use(places))
        ram, card = (size / MIB for size in readings[-1])
        print(f"{endings.total():>7} calls; host {ram:.0f} MiB, card {card:.0f} MiB", flush=True)
    print(dict(endings))
    print(f"{len(delays)} Ctrl-Cs: median {np.median(delays):.3f} s, most {max(delays):.3f} s")
    if is_long:
        assert max(delays) < MAX_CTRL_C_SECONDS
        assert np.all(np.subtract(readings[-1], readings[round_count // 2 - 1]) < MAX_GROWTH_BYTES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=300)
    main(parser.parse_args().seconds)
