"""A request that is kept for a loop of calls must never answer for other arguments."""

import weakref

import numpy as np
import pytest

import gpusort
from gpusort import signal, to_device, to_host
from gpusort._ops.prepared import kept_calls

from ..support import assert_same_bits


def whole_numbers(shape, seed, dtype="f4"):
    return np.random.default_rng(seed).integers(-99, 99, shape).astype(dtype)


CALLS = {
    "sort": lambda a, b: gpusort.sort(a, axis=0, descending=True),
    "argsort": lambda a, b: gpusort.argsort(a[::-1, 1:]),
    "partition": lambda a, b: gpusort.partition(a, 3)[:, 3],
    "top_k": lambda a, b: gpusort.top_k(a[1], 7)[1],
    "searchsorted": lambda a, b: gpusort.searchsorted(gpusort.sort(a[0]), b),
    "sort_by_key": lambda a, b: gpusort.sort_by_key(a[:, 0], b)[1],
    "unique": lambda a, b: gpusort.unique(a, return_counts=True)[1],
    "isin": gpusort.isin,
    "rolling_quantile": lambda a, b: gpusort.rolling_quantile(a, 3, min_periods=1),
    "rankdata": lambda a, b: gpusort.rankdata(a, axis=1),
    "quantile": lambda a, b: gpusort.quantile(a, 0.5625, axis=0),
    "matmul": lambda a, b: gpusort.matmul(a, b.T),
    "gram": lambda a, b: gpusort.matmul(a, a.T),
    "to_float": lambda a, b: gpusort.fft.to_float(a[:, 2:], iq="interleaved", scale=0.5),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_call_reads_its_own_operands(gpu, name):
    for seed in range(3):
        a, b = whole_numbers((9, 20), seed), whole_numbers((9, 20), seed + 9)
        with gpusort.use_device("cpu"):
            expected = CALLS[name](a, b)
        assert_same_bits(to_host(CALLS[name](to_device(a), to_device(b))), expected)
    assert 1 <= sum(kept.call is not None for kept in kept_calls.values()) <= 2


SIGNALS = {
    "welch": lambda a, b: signal.welch(a, 3, ("kaiser", 4), 8, db=True),
    "spectrogram": lambda a, b: signal.spectrogram(
        a, nperseg=8, iq="interleaved", return_onesided=False
    ),
    "csd": lambda a, b: signal.csd(a[:, 2:], b[0], nperseg=8),
    "coherence": lambda a, b: signal.coherence(a, b, nperseg=4, axis=0),
    "stft": lambda a, b: signal.stft(a, 3, nperseg=4, axis=0),
    "istft": lambda a, b: signal.istft(a, 3),
    "resample_poly": lambda a, b: [signal.resample_poly(a, 3, 2)],
}


@pytest.mark.parametrize("name", SIGNALS)
def test_each_signal_reads_its_own_operands(gpu, name):
    for seed in range(2):
        a, b = whole_numbers((9, 20), seed, "f8"), whole_numbers((9, 20), seed + 9, "f8")
        with gpusort.use_device("cpu"):
            expected = SIGNALS[name](a, b)
        for actual, wanted in zip(SIGNALS[name](to_device(a), to_device(b)), expected, strict=True):
            np.testing.assert_allclose(to_host(actual), wanted, atol=1e-9)
    assert [kept.call is not None for kept in kept_calls.values()] == [True]


def test_options_in_tuples_and_keywords_are_told_apart(gpu):
    a = whole_numbers(64, 0, "f8")
    for options in (
        {"window": ("kaiser", 2)},
        {"window": ("kaiser", 9)},
        {"scale": 2},
        {"offset": 2},
    ):
        expected = signal.welch(a, nperseg=8, detrend=False, **options, device="cpu")[1]
        actual = signal.welch(to_device(a), nperseg=8, detrend=False, **options)[1]
        np.testing.assert_allclose(to_host(actual), expected)


def test_each_call_gives_its_warning_once(gpu):
    for _ in range(2):
        with pytest.warns(UserWarning, match="nperseg") as caught:
            signal.welch(to_device(np.ones(9)))
        assert [warning.filename for warning in caught] == [__file__]


def test_a_product_that_is_symmetric_only_at_first(gpu):
    a, b = whole_numbers((150, 40), 0), whole_numbers((150, 40), 1)
    first, second = to_device(a), to_device(b)
    assert_same_bits(to_host(gpusort.matmul(first, first.T)), a @ a.T)
    assert_same_bits(to_host(gpusort.matmul(first, second.T)), a @ b.T)


def test_layouts_and_dtypes_of_one_shape_are_told_apart(gpu):
    for dtype in ("i4", "u4", "f4", "M8[s]", "M8[ms]"):
        a = whole_numbers((12, 12), 0, "i4").astype(dtype)
        own = to_device(a)
        for change in (lambda x: x, lambda x: x.T, lambda x: x[::-1]):
            assert_same_bits(to_host(gpusort.sort(change(own))), np.sort(change(a)))


def test_options_that_are_equal_but_of_other_types_are_checked(gpu):
    keys = to_device([3, 1, 2])
    assert to_host(gpusort.partition(keys, 1))[1] == 2
    with pytest.raises(TypeError, match="integer"):
        gpusort.partition(keys, 1.0)
    with pytest.raises(ValueError, match="integer"):
        gpusort.partition(keys, True)


def test_a_kept_request_obeys_a_new_limit_and_a_profile(gpu):
    keys = to_device(np.arange(1000))
    gpusort.sort(keys)
    with gpusort.use_memory_limit(keys.dtype.itemsize), pytest.raises(gpusort.DeviceMemoryError):
        gpusort.sort(keys)
    with gpusort.profile() as recorded:
        gpusort.sort(keys)
    assert [call.function for call in recorded.calls] == ["sort"]


def test_a_kept_request_holds_no_memory(gpu):
    before = gpusort.memory_info().in_use
    keys = to_device(np.arange(1234))
    reference = weakref.ref(keys)
    gpusort.sort(keys)
    del keys
    assert reference() is None
    assert gpusort.memory_info().in_use <= before


def test_equal_dtypes_and_options_are_told_apart(gpu):
    tagged = np.dtype("i4", metadata={"unit": "m"})
    for dtype in (tagged, np.dtype("i4")):
        assert gpusort.sort(to_device(np.zeros(5, dtype))).dtype.metadata == dtype.metadata
    samples = to_device(np.ones(4, "i2"))
    for scale in (0.0, -0.0):
        result = to_host(gpusort.fft.to_float(samples, scale=scale))
        assert_same_bits(result, np.full(4, scale, "f4"))


def test_an_error_does_not_keep_the_results_alive(gpu):
    keys = to_device([1.0, np.nan])
    before = gpusort.memory_info().in_use
    with pytest.raises(ValueError, match=r"(?i)nan") as caught:
        gpusort.rankdata(keys, nan_policy="raise")
    assert gpusort.memory_info().in_use == before
    del caught  # It is in a cycle with this frame, which holds the keys.
