"""Faults in transforms, and the life of cuFFT's plans."""

import contextlib
import ctypes
import itertools

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ..ops.spectra.support import error, noise
from ..ops.spectra.test_resources import CALLS, last
from ..support import run_python, standin

standin.standin_failure_is_pending.restype = ctypes.c_bool


@pytest.mark.parametrize("name", ["irfft", "fftn", "welch", "median", "stft", "oaconvolve"])
@pytest.mark.parametrize("place", [np.asarray, gpusort.to_device])
def test_a_fault_in_any_call_leaks_nothing(gpu, name, place):
    function, options = CALLS[name]
    a = noise("i2", (2, 200))
    expected, samples = last(function(a, **options)), place(a)
    held = gpusort.memory_info().in_use
    _native.tune_spectra(max_batch_frames=100 if name != "welch" else 2)
    for n in itertools.count(1):
        gpusort.release_memory()
        assert standin.standin_plan_count() == 0
        standin.standin_fail_call(ctypes.c_long(n))
        try:
            results = function(samples, **options)
        except gpusort.Error:
            assert gpusort.memory_info().in_use == held
            continue
        finally:
            has_met_no_fault = standin.standin_failure_is_pending()
            standin.standin_fail_call(ctypes.c_long(0))
        assert error(last(results), expected) < 1e-6
        del results
        if has_met_no_fault:
            break


def test_a_fault_in_a_block_leaves_its_stream_as_it_was(gpu):
    x, stream = noise("i2", 1000), gpusort.signal.WelchStream()
    for block in np.split(x, [100, 150, 500]):
        for n in itertools.count(1):
            standin.standin_fail_call(ctypes.c_long(n))
            with contextlib.suppress(gpusort.Error):
                stream.update(block)
                break
        standin.standin_fail_call(ctypes.c_long(0))
    assert error(stream.result()[1], gpusort.signal.welch(x, device="cpu")[1]) < 1e-6


def test_a_block_on_another_gpu_than_its_stream(gpu):
    stream = gpusort.signal.WelchStream()
    stream.update(np.ones(300))
    with pytest.raises(ValueError, match="block is on cuda:1, but the stream is on cuda:0"):
        stream.update(gpusort.to_device(np.ones(300), device=1))


def test_plans_are_reused_on_their_own_device(gpu):
    gpusort.release_memory()
    for count, device in [(1, 0), (1, 0), (2, 1), (2, 0)]:
        assert gpusort.fft.rfft(np.ones(12), device=device)[0] == 12
        assert standin.standin_plan_count() == count
    gpusort.release_memory()
    assert standin.standin_plan_count() == 0


def test_the_work_area_is_as_large_as_cufft_says(gpu):
    """The stand-in's wants none up to a length of 64, and then a copy of the spectra."""
    arrays = (gpusort.to_device(np.ones((100, n), "c16")) for n in (64, 65))
    short, long = (gpusort.explain(gpusort.fft.fft, a).device_bytes for a in arrays)
    assert long - short == pytest.approx(100 * 65 * 16, rel=0.02)


@pytest.mark.parametrize(("version", "outcome"), [(11400, "(12+0j)"), (12000, "fft-cu12")])
def test_volta_needs_cufft_11(version, outcome):
    code = """
        try:
            print(gpusort.fft.rfft(np.ones(12), device="cuda")[0])
        except gpusort.DeviceUnavailableError as error:
            print(error)
    """
    assert outcome in run_python(code, STANDIN_CAPABILITY="70", STANDIN_CUFFT=str(version))
