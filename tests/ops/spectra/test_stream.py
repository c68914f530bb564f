"""`WelchStream` beside SciPy's `welch` of the whole signal."""

import copy

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import gpusort
from gpusort import to_device, to_host
from gpusort._ops.spectra import stream as stream_module
from gpusort.signal import WelchStream

from ...support import assert_same_bits
from .support import assert_close, draw_path, draw_rows, noise, precision_of, widened


def check(stream, x, levels=None, **options):
    f, expected = scipy.signal.welch(widened(x, **levels or {}), **options)
    results = stream.result()
    assert_same_bits(to_host(results[0]), f)
    assert_close(to_host(results[1]), expected, precision_of(x), 2e-6)


@given(st.data())
def test_any_blocks(gpu, monkeypatch, data):
    place = draw_path(data)
    monkeypatch.setattr(stream_module, "_CHUNK_SIZE", data.draw(st.sampled_from([1, 1 << 20])))
    nperseg = data.draw(st.sampled_from([128, 100, 9]))
    hop = data.draw(st.integers(nperseg // 4, 2 * nperseg))
    lengths = data.draw(st.lists(st.integers(0, 3 * nperseg), min_size=1, max_size=6))
    x, axis = draw_rows(data, sum(lengths) + nperseg)
    options = {"fs": 3, "nperseg": nperseg, "noverlap": nperseg - hop, "axis": axis}
    options["detrend"] = data.draw(st.sampled_from(["constant", False, "linear"]))
    stream, length = WelchStream(**options), 0
    for block in np.split(x, np.cumsum(lengths), axis):
        stream.update(place(block))
        length += block.shape[axis]
        if length >= nperseg:
            check(stream, x.take(range(length), axis), **options)


@pytest.mark.parametrize("iq", ["interleaved", "pairs"])
def test_raw_samples_in_decibels(device, iq):
    x, levels = noise("u1", (1000, 2)), {"iq": iq, "offset": 127.5, "scale": 1 / 128}
    stream = WelchStream(nperseg=64, db=True, **levels)
    for block in np.array_split(x, 23):
        stream.update(block if iq == "pairs" else block.ravel())
    expected = scipy.signal.welch(widened(x, 1 / 128, 127.5, "pairs"), nperseg=64)[1]
    assert_close(stream.result()[1], 10 * np.log10(expected), "f4")


def test_too_few_samples_shorten_the_segment(device):
    x, stream = noise("i2", 100), WelchStream()
    assert [a.shape for a in stream.result()] == [(0,), (0,)]
    stream.update(x[:60])
    stream.update(x[60:])
    with pytest.warns(UserWarning, match="nperseg"):
        check(stream, x)


def test_the_caller_may_reuse_its_arrays(device):
    x, window, block = noise("i2", 1000), np.hanning(128), np.empty(100, "i2")
    stream = WelchStream(window=window)
    window[:] = 0
    for block[:] in x.reshape(10, 100):
        stream.update(block)
    for result in stream.result():
        result[:] = 0
    check(stream, x, window=np.hanning(128))


@pytest.mark.parametrize(
    ("block", "error", "cause"),
    [
        (np.ones((300, 2), "f4"), ValueError, "float32.*int16"),
        (np.ones((300, 3), "i2"), ValueError, r"\(300, 3\).*\(n, 2\)"),
        (np.ones(300, "i2"), ValueError, r"\(300,\).*\(n, 2\)"),
        (np.ma.ones((300, 2), "i2"), TypeError, "masked"),
    ],
)
def test_a_bad_block_does_no_harm(device, block, error, cause):
    x, stream = noise("i2", (900, 2)), WelchStream(axis=0)
    stream.update(x[:500])
    with pytest.raises(error, match=cause):
        stream.update(block)
    stream.update(x[500:])
    check(stream, x, axis=0)


def test_the_state_is_on_the_gpu_and_counts_against_the_limit(gpu):
    x, stream = noise("i2", 3000), WelchStream()
    stream.update(x[:1000])
    held = gpusort.memory_info().in_use
    assert held >= 129 * 8 + 256 * 2
    needed = gpusort.explain(stream.update, x[1000:]).device_bytes
    with gpusort.use_memory_limit(held + 1), pytest.raises(gpusort.DeviceMemoryError):
        stream.update(x[1000:])
    with gpusort.use_memory_limit(held + needed), gpusort.profile() as recorded:
        stream.update(x[1000:])
    assert [(call.function, call.device) for call in recorded.calls] == [
        ("WelchStream.update", "cuda:0")
    ]
    assert gpusort.memory_info().in_use == held
    check(stream, x)
    stream.reset()
    assert gpusort.memory_info().in_use == 0
    stream.update(y := noise("f8", (2, 300)))
    check(stream, y)


def test_the_state_moves_to_the_gpu_and_stays(gpu):
    x, stream = noise("i2", 1500), WelchStream()
    for device, block in zip(["cpu", gpu, "cpu"], x.reshape(3, -1), strict=True):
        with gpusort.use_device(device):
            stream.update(block)
    assert gpusort.memory_info().in_use > 0
    assert type(stream.result()[1]) is np.ndarray
    check(stream, x)


def test_the_result_is_where_the_first_block_was(gpu):
    x, stream = noise("i2", 1000), WelchStream()
    stream.update(to_device(x[:500]))
    stream.update(x[500:])
    assert {type(result) for result in stream.result()} == {gpusort.DeviceArray}
    check(stream, x)


def test_a_stream_keeps_its_own_device(gpu):
    stream = WelchStream(device="cpu")
    assert gpusort.explain(stream.update, np.ones(999)).device == "cpu"
    stream.update(np.ones(999))
    assert gpusort.memory_info().in_use == 0


def test_a_stream_on_the_cpu_can_be_copied():
    x, stream = noise("i2", 1000), WelchStream(device="cpu")
    stream.update(x[:500])
    twin = copy.deepcopy(stream)
    twin.update(x[500:])
    check(twin, x)
    check(stream, x[:500])


def test_the_rest_of_a_gap_takes_no_memory(gpu):
    block = np.broadcast_to(np.int16(1), 1 << 32)
    assert gpusort.explain(WelchStream(noverlap=-(10**10)).update, block).device_bytes < 1 << 20


def test_what_only_scipy_can_do():
    x, stream = noise("i2", 1000), WelchStream(detrend=np.negative)
    for block in x.reshape(4, -1):
        stream.update(block)
    check(stream, x, detrend=np.negative)


@pytest.mark.parametrize(
    "options",
    [
        {"average": "median"},
        {"noverlap": 256},
        {"window": "square"},
        {"iq": "both"},
        {"device": "tpu"},
    ],
    ids=str,
)
def test_bad_arguments_show_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        WelchStream(**options)
