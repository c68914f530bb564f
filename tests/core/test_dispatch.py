"""Device choice, explain and profile."""

import asyncio
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpusort
from gpusort._core import device_choice

from ..support import assert_same_bits, awkward, run_python

LARGE = np.broadcast_to(np.float32(0), 1 << 24)


def test_the_order_of_precedence(monkeypatch):
    assert device_choice.choose(None) == "auto"
    monkeypatch.setenv("GPUSORT_DEVICE", "cuda:3")
    assert device_choice.choose(None) == 3
    gpusort.set_device("cpu")
    assert device_choice.choose(None) == "cpu"
    with gpusort.use_device(0), gpusort.use_device(None):
        assert device_choice.choose(None) == 0
        assert device_choice.choose("cuda") == "cuda"
    assert device_choice.choose(None) == "cpu"
    gpusort.set_device(None)
    monkeypatch.setenv("GPUSORT_DEVICE", "fastest")
    with pytest.raises(ValueError, match="GPUSORT_DEVICE must be"):
        gpusort.sort([1])


def test_blocks_are_local_to_a_thread_or_task():
    async def task(device):
        with gpusort.use_device(device):
            await asyncio.sleep(0)
            return device_choice.choose(None)

    async def both():
        return await asyncio.gather(task(1), task("cpu"))

    assert asyncio.run(both()) == [1, "cpu"]
    with ThreadPoolExecutor(1) as pool, gpusort.use_device(5), gpusort.profile() as recorded:
        assert pool.submit(gpusort.sort, [2, 1]).result().tolist() == [1, 2]
    assert recorded.calls == []


def test_every_way_to_name_a_gpu(gpu):
    first = gpusort.devices()[0]
    assert first.total_memory > 0
    for name in (first, str(first), 0, np.int64(0)):
        assert gpusort.explain(gpusort.sort, [1], device=name).device == "cuda:0"
    with pytest.raises(gpusort.DeviceUnavailableError, match=r"no cuda:99.*cuda:0"):
        gpusort.sort([], device=99)


def test_auto_takes_the_gpu_only_where_it_is_faster(gpu):
    gpusort.sort([2, 1], device="cuda")

    def place(a):
        return gpusort.explain(gpusort.sort, a, device="auto").device

    assert place(LARGE).startswith("cuda:")
    assert place(LARGE[:100]) == "cpu"
    assert place(LARGE[:, np.newaxis]) == "cpu"
    assert place(np.broadcast_to(np.longdouble(0), LARGE.shape)) == "cpu"


def test_auto_warns_once_when_a_large_job_does_not_fit(gpu):
    gpusort.sort([2, 1], device="cuda")
    a = awkward("i4", 1 << 20)
    with gpusort.use_memory_limit("1MiB"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_same_bits(gpusort.sort(a, device="auto"), np.sort(a))
    assert [(warning.category, warning.filename) for warning in caught] == [
        (gpusort.FallbackWarning, __file__)
    ]
    assert "the limit is 1.0 MiB" in str(caught[0].message)


def test_without_a_gpu():
    code = """
        import warnings, pytest
        assert not gpusort.is_available() and gpusort.devices() == []
        assert set(vars(gpusort.memory_info()).values()) == {0}
        warnings.simplefilter("error")
        assert gpusort.sort([2, 1]).tolist() == [1, 2]
        gpusort.sort(np.zeros(1 << 20), device="cpu")
        a = np.random.default_rng(0).permutation(1 << 20)
        with pytest.warns(gpusort.FallbackWarning, match="driver|CUDA_VISIBLE_DEVICES"):
            assert gpusort.argsort(a)[-1] == a.argmax()
        for name in ("cuda", "cuda:0", 0):
            for call in (lambda: gpusort.sort([], device=name), lambda: gpusort.memory_info(name)):
                with pytest.raises(gpusort.DeviceUnavailableError, match="driver|CUDA_VISIBLE"):
                    call()
        print("done")
    """
    assert run_python(code, CUDA_VISIBLE_DEVICES="") == "done"


def test_explain_does_not_run(device):
    a = np.array([2, 1])
    with gpusort.profile() as recorded:
        plan = gpusort.explain(gpusort.sort, a, out=a)
    assert (plan.device, a.tolist(), recorded.calls) == (device, [2, 1], [])
    assert (plan.device_bytes > 0) == (device != "cpu")


def test_explain_takes_the_function_by_keyword():
    assert gpusort.explain(func=gpusort.sort, a=[2, 1], device="cpu").device == "cpu"


def test_explain_raises_what_the_call_would():
    with pytest.raises(np.exceptions.AxisError):
        gpusort.explain(gpusort.argsort, [1], axis=3)
    with pytest.raises(TypeError, match="colour"):
        gpusort.explain(gpusort.sort, [1], colour=3)
    with pytest.raises(TypeError, match=r"such as gpusort\.sort"):
        gpusort.explain(np.sort, [1])


def test_profile_agrees_with_explain(device):
    a = awkward("f4", 5000)
    calls = [(gpusort.sort, a), (gpusort.argsort, a), (gpusort.sort_by_key, a, a)]
    with gpusort.profile() as outer:
        for function, *arguments in calls:
            with gpusort.profile() as inner:
                function(*arguments)
            (call,) = inner.calls
            assert call.function == function.__name__
            assert vars(gpusort.explain(function, *arguments)).items() <= vars(call).items()
            assert min(call.phases.values()) >= 0
            assert sum(call.phases.values()) == pytest.approx(call.seconds)
    gpusort.sort(a)
    assert len(outer.calls) == 3
