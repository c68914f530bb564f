"""Recordings in files, and results that go into an `out`."""

import tracemalloc

import numpy as np
import pytest
import scipy.io.wavfile
import scipy.signal
from numpy.lib.format import open_memmap

import gpusort
from gpusort import fft, signal, to_device, to_host
from gpusort._ops.spectra import numpy_segments, numpy_signals, stream

from ...producers import in_same_layout
from ...support import assert_same_bits
from .support import LAYOUTS, assert_close, noise, widened

X = noise("i2", (2, 1500))
EXPECTED = scipy.signal.spectrogram(widened(X), nperseg=128)[2]


def test_a_wav_file(device, tmp_path):
    seconds = np.arange(6000)[:, np.newaxis] / 8000
    tones = 9000 * np.sin(2 * np.pi * seconds * [1000, 2500]) + noise("i1", (6000, 2))
    scipy.io.wavfile.write(tmp_path / "tones.wav", 8000, tones.astype("i2"))
    rate, samples = scipy.io.wavfile.read(tmp_path / "tones.wav", mmap=True)
    f, power = signal.welch(samples, rate, axis=0, scale=2**-15)
    assert type(power) is np.ndarray
    assert f[power.argmax(axis=0)].tolist() == [1000, 2500]
    assert_close(power, scipy.signal.welch(samples / 2**15, rate, axis=0)[1], "f4")
    assert_close(fft.rfft(samples[:, 1]), np.fft.rfft(samples[:, 1]), "c8")


@pytest.mark.parametrize("fortran_order", [False, True])
def test_from_a_file_into_a_file(spectra, tmp_path, fortran_order):
    X.astype(">i2").tofile(tmp_path / "raw")
    x = np.memmap(tmp_path / "raw", ">i2", "r", shape=X.shape)
    out = open_memmap(tmp_path / "out.npy", "w+", "f4", EXPECTED.shape, fortran_order)
    assert spectra(signal.spectrogram, x, nperseg=128, out=out)[2] is out
    out.flush()
    assert_close(np.load(tmp_path / "out.npy"), EXPECTED, "f4")


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "broadcast"])
def test_out_in_any_layout(spectra, layout):
    out = LAYOUTS[layout](np.full(EXPECTED.shape, np.nan, "f4"))
    spectra(signal.spectrogram, X, nperseg=128, out=out)
    assert_close(out.astype("f4"), EXPECTED, "f4")


@pytest.mark.parametrize("layout", ["fortran", "reversed", "unaligned", "records"])
@pytest.mark.parametrize("place", [np.asarray, to_device])
@pytest.mark.parametrize("max_batch_frames", [1, 100])
def test_out_on_the_gpu(gpu, place, layout, max_batch_frames):
    gpusort._native.tune_spectra(max_batch_frames=max_batch_frames)
    out = in_same_layout(LAYOUTS[layout](np.full(EXPECTED.shape, np.nan, "f4")))
    f, t, result = signal.spectrogram(place(X), nperseg=128, out=out)
    assert result is out
    assert type(f) is type(t) is gpusort.DeviceArray
    assert_close(to_host(out), EXPECTED, "f4")


@pytest.mark.parametrize(
    ("out", "error", "cause"),
    [
        (np.zeros(EXPECTED.shape), TypeError, "float64.*float32"),
        (np.zeros((2, 65, 12), "f4"), ValueError, r"the result has shape \(2, 65, 13\)"),
        (np.broadcast_to(np.float32(0), EXPECTED.shape), ValueError, "read-only"),
        (np.ma.zeros(EXPECTED.shape, "f4"), TypeError, "masked"),
        ([], TypeError, "list"),
    ],
)
def test_a_bad_out(device, out, error, cause):
    with pytest.raises(error, match=cause):
        signal.spectrogram(X, nperseg=128, out=out)


@pytest.mark.parametrize("place", [np.asarray, to_device])
def test_out_may_not_overwrite_the_samples(device, place):
    original = noise("f4", (129, 256))
    memory = place(original.copy())
    with pytest.raises(ValueError, match="share memory"):
        signal.spectrogram(memory[3], out=memory[:, :1])
    assert_same_bits(to_host(memory), original)


def test_out_may_be_in_the_samples_file_but_not_over_them(device, tmp_path):
    path, start = tmp_path / "both", 70_000  # Neither map begins at the file's first page.
    path.write_bytes(bytes(start) + X.tobytes() + bytes(4 * EXPECTED.size))
    samples = np.memmap(path, X.dtype, "r", start, X.shape)
    over, after = (
        np.memmap(path, "f4", "r+", start + X.nbytes - back, EXPECTED.shape) for back in (4, 0)
    )
    for out in (over, over[::-1]):
        with pytest.raises(ValueError, match="share memory"):
            signal.spectrogram(samples, nperseg=128, out=out)
    assert_close(signal.spectrogram(samples, nperseg=128, out=after)[2], EXPECTED, "f4")
    assert_same_bits(np.array(samples), X)


@pytest.mark.parametrize(
    ("name", "options"), [("welch", {}), ("welch", {"average": "median"}), ("spectrogram", {})]
)
def test_the_cpu_needs_no_more_memory_for_a_longer_recording(monkeypatch, name, options):
    monkeypatch.setattr(numpy_segments, "BLOCK_SIZE", 1 << 13)
    monkeypatch.setattr(numpy_segments, "MAX_KEPT_POWERS", 1 << 13)
    peaks = []
    for frame_count in (100, 100, 1000):
        x = noise("i2", (256 * frame_count, 2))
        out = {"out": np.empty((129, 2, frame_count), "f4")} if name == "spectrogram" else {}
        tracemalloc.start()
        getattr(signal, name)(x, noverlap=0, axis=0, device="cpu", **options, **out)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + x.nbytes / 20


@pytest.mark.parametrize("name", ["coherence", "istft", "oaconvolve", "resample_poly", "update"])
def test_the_cpu_needs_little_memory_beside_a_result(monkeypatch, name):
    for module, size in [
        (numpy_segments, "BLOCK_SIZE"),
        (numpy_signals, "BLOCK_SIZE"),
        (stream, "_CHUNK_SIZE"),
    ]:
        monkeypatch.setattr(module, size, 1 << 13)
    gpusort.set_device("cpu")
    call = {
        "coherence": lambda x: signal.coherence(x[:, 0], x[:, 1]),
        "istft": lambda x: signal.istft(x.reshape(256, -1), input_onesided=False),
        "oaconvolve": lambda x: signal.oaconvolve(x, np.ones((9, 1))),
        "resample_poly": lambda x: signal.resample_poly(x, 2, 3),
        "update": lambda x: signal.WelchStream(axis=0).update(x),
    }[name]
    excesses = []
    for length in (1 << 15, 1 << 15, 1 << 18):
        x = noise("i2", (length, 2))
        tracemalloc.start()
        result = call(x)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        excesses.append(peak - held)
        del result
    assert excesses[2] < excesses[1] + x.nbytes / 20


@pytest.mark.parametrize("mode", ["psd", "complex"])
@pytest.mark.parametrize("nperseg", [100, 128])
def test_samples_and_out_on_different_sides_go_in_pieces(gpu, nperseg, mode):
    x, options = noise("i2", 150_000), {"nperseg": nperseg, "mode": mode}
    expected = signal.spectrogram(x, **options, device="cpu")[2]
    blank = np.zeros(expected.shape, expected.dtype)
    for samples, out in [(to_device(x), blank.copy()), (x, to_device(blank))]:
        with gpusort.use_memory_limit(gpusort.memory_info().in_use + 200_000):
            signal.spectrogram(samples, **options, out=out)
        assert_close(to_host(out), expected, expected.dtype)
