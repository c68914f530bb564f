"""Memory limits, cuFFT's plans, threads, other libraries, and doing without cuFFT or SciPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.signal

import gpusort
from gpusort import fft, signal, to_device, to_host

from ...producers import real
from ...support import assert_same_bits, run_python
from .support import assert_close, error, noise, widened

MIB = 1 << 20

CALLS = {
    "to_float": (fft.to_float, {}),
    "rfft": (fft.rfft, {}),
    "rfft, awkward": (fft.rfft, {"n": 131}),
    "irfft": (fft.irfft, {"axis": 0}),
    "fftn": (fft.fftn, {"s": (4, 6, 12), "axes": (0, 1, 0)}),
    "welch": (signal.welch, {"nperseg": 100, "detrend": "linear"}),
    "median": (signal.welch, {"nperseg": 128, "average": "median"}),
    "spectrogram": (signal.spectrogram, {"nperseg": 128}),
    "coherence": (signal.coherence, {"y": noise("i2", 150, seed=1), "nperseg": 50}),
    "stft": (signal.stft, {"nperseg": 100, "boundary": "even"}),
    "istft": (signal.istft, {"time_axis": 0, "freq_axis": 1, "input_onesided": False}),
    "oaconvolve": (signal.oaconvolve, {"in2": np.ones((1, 9))}),
    "oaconvolve, complex": (signal.oaconvolve, {"in2": 1j * np.ones((1, 9))}),
    "resample_poly": (signal.resample_poly, {"up": 20, "down": 63, "axis": 1}),
}


def last(results):
    return to_host(results[-1] if isinstance(results, tuple) else results)


def least_memory(function, *args, **kwargs):
    try:
        with gpusort.use_memory_limit(1):
            function(*args, **kwargs)
    except gpusort.DeviceMemoryError as refusal:
        return refusal.required
    raise AssertionError("it ran in one byte")


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("place", [np.asarray, to_device])
def test_the_least_memory_is_enough_and_is_not_exceeded(gpu, name, place):
    function, options = CALLS[name]
    a = noise("i2", (7, 1024))
    expected, samples = last(function(a, **options, device="cpu")), place(a)
    held = gpusort.memory_info().in_use
    least = least_memory(function, samples, **options)
    ample = gpusort.explain(function, samples, **options).device_bytes
    for limit in (least, (least + ample) // 2, ample):
        gpusort.release_memory()
        with gpusort.use_memory_limit(held + limit), gpusort.profile() as recorded:
            bound = gpusort.explain(function, samples, **options).device_bytes
            assert error(last(function(samples, **options)), expected) < 2e-6
        assert gpusort.memory_info().peak - held == recorded.calls[0].device_bytes <= bound <= limit


def test_the_memory_does_not_grow_with_the_recording(gpu):
    endless = np.broadcast_to(np.int16(0), 1 << 29)
    for average in ("mean", "median"):
        for nperseg in (4096, 1000):
            plan = gpusort.explain(
                signal.welch,
                endless,
                nperseg=nperseg,
                average=average,
            )
            assert plan.device_bytes < 512 * MIB
    for function, *arguments in [
        (signal.coherence, endless, endless[1:]),
        (signal.stft, endless),
        (signal.istft, np.broadcast_to(np.complex64(0), (129, 1 << 22))),
        (signal.oaconvolve, endless, np.ones(20_000)),
        (signal.resample_poly, endless, 160, 441),
    ]:
        assert gpusort.explain(function, *arguments).device_bytes < 256 * MIB


@pytest.mark.parametrize("varies", ["batch", "length"])
def test_plans_are_counted_bounded_and_released(gpu, varies):
    gpusort.release_memory()
    a, cached = noise("f4", (200, 460)), []
    for count in range(1, 201):
        some = a[:count, :12] if varies == "batch" else a[0, : 257 + count]
        assert_close(fft.rfft(some), np.fft.rfft(widened(some)), "c8")
        cached.append(gpusort.memory_info().cached)
    assert cached[9] > 5 * cached[0]
    assert cached[-1] < 1.1 * cached[49]
    gpusort.set_memory_limit(3 * cached[0])
    assert gpusort.memory_info().cached <= 3 * cached[0]
    gpusort.release_memory()
    assert gpusort.memory_info().cached == 0


def test_plans_give_way_to_a_sort(gpu):
    a = noise("i4", 20_000)
    gpusort.set_memory_limit(gpusort.explain(gpusort.sort, a).device_bytes)
    fft.rfft(np.ones(12))
    assert_same_bits(gpusort.sort(a), np.sort(a))
    assert gpusort.memory_info().cached <= gpusort.memory_info().limit


@pytest.mark.parametrize("length", [1 << 28, (1 << 28) + 1])
@pytest.mark.parametrize("function", [fft.rfft, fft.ifft])
def test_one_transform_over_the_limit(gpu, function, length):
    gpusort.set_memory_limit("1GiB")
    with pytest.raises(gpusort.DeviceMemoryError, match="set_memory_limit") as refusal:
        function(np.broadcast_to(np.int16(1), length))
    assert refusal.value.required > refusal.value.available
    assert fft.rfft(np.ones(8, "i2"))[0] == 8


def test_threads(gpu):
    def work(seed):
        for n in (12, 51, 100, 128) * 3:
            a = noise("i2", (seed % 2 + 1, n), seed)
            assert_close(to_host(fft.rfft(to_device(a) if seed % 3 else a)), np.fft.rfft(a), "c8")
            if seed == 0:
                gpusort.release_memory()

    with ThreadPoolExecutor(6) as pool:
        assert len(list(pool.map(work, range(6)))) == 6
    assert gpusort.memory_info().in_use == 0


@pytest.mark.parametrize(
    ("library", "upload"),
    [
        ("cupy", lambda cupy, a: cupy.asarray(a)),
        ("torch", lambda torch, a: torch.from_numpy(a).cuda()),
        ("jax", lambda jax, a: jax.device_put(a)),
    ],
)
def test_results_have_the_inputs_type(gpu, library, upload):
    a = noise("i2", (3, 1000))
    x = upload(real(library), a)
    spectrum = fft.rfft(x, window=upload(real(library), np.ones(1000, "f4")))
    results = (spectrum, fft.irfft(spectrum), *signal.welch(x), *signal.spectrogram(x))
    (stream := signal.WelchStream()).update(x)
    results += (*signal.coherence(x, x[::1]), *stream.result(), signal.resample_poly(x, 2, 3))
    results += (signal.oaconvolve(x, [[1, 2]]), *(short := signal.stft(x)), *signal.istft(short[2]))
    assert_close(to_host(results[-1])[:, :1000], widened(a), "f4")
    assert {type(result) for result in results} == {type(x)}
    assert_close(to_host(results[1]), widened(a), "f4")
    assert_close(to_host(results[3]), scipy.signal.welch(widened(a))[1], "f4")


def test_a_stream_may_end_before_its_plan(gpu):
    cupy, a = real("cupy"), noise("f4", (3, 1000))
    for _ in range(3):
        with cupy.cuda.Stream(non_blocking=True):
            assert_close(to_host(fft.rfft(cupy.asarray(a) * 2)), np.fft.rfft(widened(a, 2)), "c8")
    gpusort.release_memory()


def test_without_cufft(gpu):
    code = """
        import pytest
        assert gpusort.sort([2, 1], device="cuda").tolist() == [1, 2]
        assert gpusort.fft.to_float(np.int16([3]), device="cuda") == 3
        for place in (np.asarray, gpusort.to_device):
            assert gpusort.fft.rfft(place(np.ones(1024, "i2")), device="cuda")[0] == 1024
            assert gpusort.signal.welch(place(np.ones(999, "i2")), device="cuda")[1].max() == 0
            samples = place(np.ones(1000, "i2"))
            signal, on_gpu = gpusort.signal, {"device": "cuda"}
            assert signal.istft(signal.stft(samples, **on_gpu)[2], **on_gpu)[1][500] > 0.99
            assert signal.oaconvolve(samples, [1, 1], **on_gpu)[500] > 1.99
            assert signal.resample_poly(samples, 2, 3, **on_gpu)[500] > 0.99
            with pytest.raises(gpusort.DeviceUnavailableError, match=r"gpusort\\[fft\\]"):
                gpusort.fft.rfft(samples, device="cuda")
        with pytest.warns(gpusort.FallbackWarning, match=r"gpusort\\[fft\\]"):
            assert gpusort.fft.rfft(np.ones(1 << 20, "i2"))[0] == 1 << 20
        del sys.modules["cuda.pathfinder"]
        print(gpusort.fft.rfft(np.ones(8, "i2"), device="cuda")[0])
    """
    imports = "import sys; sys.modules['cuda.pathfinder'] = None; import numpy as np, gpusort"
    assert run_python(code, imports=imports) == "(8+0j)"


def test_without_scipy():
    code = """
        import pytest
        assert not {"scipy", "cuda"} & set(sys.modules)
        sys.modules["scipy.signal"] = None
        with pytest.raises(ImportError, match=r"gpusort\\[fft\\]"):
            gpusort.signal.welch(np.ones(300))
        print(gpusort.signal.welch(np.ones(8), window=np.ones(2), detrend=False)[1])
    """
    assert run_python(code, imports="import sys, numpy as np, gpusort") == "[2. 0.]"


def test_exit_while_a_daemon_thread_is_in_cufft(gpu):
    code = """
        import threading
        gpusort.sort([2, 1], device="cuda")
        started = threading.Event()
        def forever():
            while True:
                gpusort.fft.rfft(np.ones((30, 100)), device="cuda")
                started.set()
        threading.Thread(target=forever, daemon=True).start()
        print(started.wait())
    """
    assert run_python(code) == "True"
