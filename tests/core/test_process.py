"""Threads, forks, signals, exit, and other libraries in the same process."""

import importlib.util
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpusort

from ..support import assert_same_bits, awkward, expected_order, run_python

IN_CHILD = """
        import os, traceback, warnings, pytest
        def in_child(function):
            if (child := os.fork()) == 0:
                try:
                    function()
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)
            return os.waitpid(child, 0)[1]
"""

# A minute's work: under this limit, each short row is a batch of its own.
SLOW_CALL = """
        gpusort.set_device("cuda")
        gpusort.sort([2, 1])
        def slow_call():
            with gpusort.use_memory_limit(512):
                gpusort.sort(np.broadcast_to(np.zeros(130, "u1"), (1 << 21, 130)))
"""


def test_threads_share_the_device(device):
    def work(seed):
        a = awkward("i4", (1 + seed % 3, 20_000 + 9_001 * seed), seed)
        with gpusort.use_memory_limit("4MiB" if seed % 2 else None):
            assert_same_bits(gpusort.sort(a), np.sort(a))
        if seed % 5 == 0:
            gpusort.release_memory()
        assert_same_bits(gpusort.argsort(a), expected_order(a))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))
    assert gpusort.memory_info().in_use == 0


def test_a_short_soak(gpu):
    command = [sys.executable, "-m", "tests.soak", "--seconds=3"]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Ctrl-Cs" in done.stdout


@pytest.mark.parametrize("threads", [1, 3])
def test_the_number_of_threads(gpu, threads):
    code = """
        from pathlib import Path
        a = np.random.default_rng(0).random((1 << 17, 8))
        assert (gpusort.sort(a, device="cuda") == np.sort(a)).all()
        names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        print(names.count("gpusort\\n"))
    """
    assert run_python(code, GPUSORT_NUM_THREADS=str(threads)) == str(threads - 1)


def test_a_child_forked_before_any_use_has_the_gpu(gpu):
    code = """
        assert gpusort.is_available()
        gpusort.set_memory_limit("1GiB")
        gpusort.sort([2, 1])
        gpusort.release_memory()
        def sort():
            assert gpusort.sort([2, 1], device="cuda").tolist() == [1, 2]
        print(in_child(sort))
    """
    assert run_python(IN_CHILD + code) == "0"


def test_a_child_forked_after_use_gets_the_cpu_and_its_own_results(gpu):
    code = """
        a = np.random.default_rng(0).random((1 << 18, 4))
        result = gpusort.sort(a, device="cuda")
        def use():
            global result
            assert (result == np.sort(a)).all()
            result[...] = 0
            del result
            assert not gpusort.is_available()
            with pytest.warns(gpusort.FallbackWarning, match="spawn"):
                assert (gpusort.sort(a) == np.sort(a)).all()
            with pytest.raises(gpusort.DeviceUnavailableError, match="spawn"):
                gpusort.sort(a, device="cuda")
            gpusort.set_memory_limit(1)
            gpusort.release_memory()
        print(in_child(use))
        assert (result == np.sort(a)).all()
        del result
        assert (gpusort.sort(-a, device="cuda") == np.sort(-a)).all()
    """
    assert run_python(IN_CHILD + code) == "0"


def test_visible_devices_may_be_set_after_the_import(gpu):
    code = """
        import os
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        print(gpusort.is_available(), gpusort.devices())
    """
    assert run_python(code) == "False []"


def test_ctrl_c_stops_a_long_call(gpu):
    code = """
        import os, signal, threading, time, pytest
        def press_ctrl_c():  # This thread runs only because the call has released the GIL.
            global pressed_at
            while gpusort.memory_info().in_use == 0:
                time.sleep(0.01)
            pressed_at = time.monotonic()
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=press_ctrl_c).start()
        with pytest.raises(KeyboardInterrupt) as kept:
            slow_call()
        print(time.monotonic() - pressed_at < 5, gpusort.memory_info().in_use, gpusort.sort([2, 1]))
    """
    assert run_python(SLOW_CALL + code) == "True 0 [1 2]"


def test_a_signal_handler_that_sorts_does_not_deadlock(gpu):
    code = """
        import signal, pytest
        signal.signal(signal.SIGALRM, lambda *_: gpusort.sort([2, 1]))
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(gpusort.DeviceUnavailableError, match="signal handler"):
            slow_call()
        print(gpusort.sort([2, 1]))
    """
    assert run_python(SLOW_CALL + code) == "[1 2]"


def test_exit_while_a_daemon_thread_is_sorting(gpu):
    code = """
        import threading, time
        threading.Thread(target=slow_call, daemon=True).start()
        while gpusort.memory_info().in_use == 0:
            time.sleep(0.01)
        print("leaving")
    """
    assert run_python(SLOW_CALL + code, timeout=30) == "leaving"


def test_exit_while_a_daemon_thread_needs_python_in_mid_call(gpu):
    """unique makes its results once it has counted them."""
    code = """
        import threading
        started = threading.Event()
        def forever():
            while True:
                gpusort.unique(np.arange(50000) % 1000, device="cuda")
                started.set()
        threading.Thread(target=forever, daemon=True).start()
        print(started.wait())
    """
    assert run_python(code, timeout=60) == "True"


@pytest.mark.hardware
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
@pytest.mark.parametrize("first", ["torch", "gpusort"])
def test_beside_pytorch(first):
    code = f"""
        import {first}, numpy as np
        a = np.random.default_rng(0).random(1 << 20)
        def with_torch():
            import torch
            return torch.from_numpy(a).cuda().sort().values.cpu().numpy()
        def with_gpusort():
            import gpusort
            return gpusort.sort(a, device="cuda")
        calls = [with_{first}, with_torch, with_gpusort, with_torch]
        print(all((call() == np.sort(a)).all() for call in calls))
    """
    assert run_python(code, imports="") == "True"


@pytest.mark.hardware
def test_no_context_is_left_current(gpu):
    code = """
        import ctypes
        gpusort.sort([2, 1], device="cuda")
        gpusort.release_memory()
        context = ctypes.c_void_p(1)
        ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
        print(context.value)
    """
    assert run_python(code) == "None"
