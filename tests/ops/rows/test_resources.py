"""Memory limits, faults and other libraries, for every operation on rows."""

import ctypes
import gc
import itertools

import numpy as np
import pytest

import gpusort
from gpusort import _native, to_device
from gpusort.__main__ import main
from gpusort.bench import _timing
from gpusort.bench._job_table import CASES

from ...producers import real
from ...support import ON_STANDIN, standin
from ..spectra.support import noise
from ..spectra.test_resources import least_memory
from .support import PATHS, assert_equal, each_array, tied

A = noise("f4", (6, 5000)).round(1)
WORDS = tied("S16", (3, 500))
EDGES = np.linspace(-3, 3, 9000, dtype="f4")
CALLS = {
    "lexsort": (gpusort.lexsort, (A, A[::-1].copy())),
    "sort_by_key": (gpusort.sort_by_key, (A[0], A[1]), A.T.copy()),
    "strings": (gpusort.sort, WORDS),
    "unique": (gpusort.unique, A, True, True, True),
    "unique rows": (gpusort.unique, A, False, False, True, 1),
    "top_k": (gpusort.top_k, A, 7),
    "median": (gpusort.nanmedian, A, 0),
    "quantile": (gpusort.quantile, A, np.linspace(0, 1, 9).tolist(), 1),
    "searchsorted": (gpusort.searchsorted, EDGES, A[:2, :100].copy()),
    "rankdata": (gpusort.rankdata, A),
}


def to_host(results):
    if isinstance(results, tuple):
        return tuple(map(to_host, results))
    return gpusort.to_host(results)


@pytest.mark.parametrize("put", [np.asarray, to_device])
@pytest.mark.parametrize("name", CALLS)
def test_the_least_memory_is_enough_and_is_not_exceeded(gpu, name, put):
    function, *arguments = CALLS[name]
    operands = each_array(put, tuple(arguments))
    gc.collect()
    held, least = gpusort.memory_info().in_use, least_memory(function, *operands)
    assert least <= gpusort.explain(function, *operands).device_bytes
    gpusort.release_memory()
    with gpusort.use_memory_limit(held + least), gpusort.profile() as recorded:
        result = function(*operands)
    assert recorded.calls[0].device_bytes == gpusort.memory_info().peak - held <= least
    assert_equal(to_host(result), function(*arguments, device="cpu"), by_value=True)


@pytest.mark.parametrize("put", [np.asarray, to_device])
def test_rows_go_through_in_batches(gpu, put):
    a = noise("f8", (40, 30, 50))
    resident = put(a)
    gpusort.set_memory_limit(gpusort.memory_info().in_use + a.nbytes // 5)
    assert "batches" in gpusort.explain(gpusort.median, resident, 1).algorithm
    assert_equal(to_host(gpusort.median(resident, 1)), np.median(a, 1))


def test_batches_of_a_host_operand_into_a_device_result(gpu):
    _native.tune_sort(**PATHS["batches"])
    assert_equal(to_host(gpusort.searchsorted(to_device(EDGES), A)), np.searchsorted(EDGES, A))


@pytest.mark.skipif(not ON_STANDIN, reason="needs the stand-in")
@pytest.mark.parametrize("put", [np.asarray, to_device])
@pytest.mark.parametrize(
    "function",
    [
        lambda a: gpusort.unique(a, True, True, True, axis=1),
        lambda a: gpusort.top_k(a, 2),
        lambda a: gpusort.nanquantile(a, [0.5], 1),
        lambda a: gpusort.searchsorted(a[0], a[1, :3], sorter=np.argsort(A[0, :40])),
        gpusort.rankdata,
    ],
)
def test_a_fault_in_any_call_leaks_nothing(gpu, put, function):
    fail_call = standin.standin_fail_call
    _native.tune_sort(**PATHS["batches"])
    a = put(A[:4, :40])
    expected = to_host(function(a))
    gc.collect()
    held = gpusort.memory_info().in_use
    for n in itertools.count(1):
        fail_call(ctypes.c_long(n))
        try:
            result = function(a)
            break
        except gpusort.Error:
            assert gpusort.memory_info().in_use == held
        finally:
            fail_call(ctypes.c_long(0))
    assert n > 3
    assert_equal(to_host(result), expected)


@pytest.mark.parametrize("library", ["cupy", "torch", "jax"])
@pytest.mark.parametrize("name", [name for name in CALLS if name != "strings"])
def test_results_have_the_inputs_type(gpu, library, name):
    module, (function, *arguments) = real(library), CALLS[name]
    adopt = (module.numpy if library == "jax" else module).from_dlpack
    result = function(*each_array(lambda a: adopt(to_device(a)), tuple(arguments)))

    def check(actual, expected):
        if isinstance(expected, tuple):
            for pair in zip(actual, expected, strict=True):
                check(*pair)
            return
        would_narrow = library == "jax" and expected.dtype == np.float64
        assert type(actual) is (gpusort.DeviceArray if would_narrow else type(adopt(to_device(A))))
        np.testing.assert_array_equal(to_host(actual), expected)

    check(result, function(*arguments, device="cpu"))


@pytest.mark.parametrize("library", ["cupy", "torch", "jax"])
def test_one_number_stays_on_the_gpu(gpu, library):
    module = real(library)
    a = (module.numpy if library == "jax" else module).from_dlpack(to_device(A))
    result = gpusort.median(a)
    assert (type(result), result.shape, float(result)) == (type(a), (), np.median(A))


@pytest.mark.parametrize("name", CALLS)
def test_explain_and_profile_name_the_same_plan(device, name):
    function, *arguments = CALLS[name]
    plan = gpusort.explain(function, *arguments)
    with gpusort.profile() as recorded:
        function(*arguments)
    (call,) = recorded.calls
    assert (call.function, call.device, call.algorithm) == (
        function.__name__,
        device,
        plan.algorithm,
    )
    assert call.device_bytes <= plan.device_bytes


def test_the_benchmark(device, capsys, monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)
    peers = [] if device != "cpu" and not ON_STANDIN else ["--peers", "none"]
    assert main(["bench", "jobs", "--sizes", "1500", *peers]) == 0
    printed = capsys.readouterr().out
    assert all(case.label in printed for case in CASES)
    assert "wrong" not in printed
    assert ("resident whole tasks" in printed) == (device != "cpu")
