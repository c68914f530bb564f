"""What only the stand-in can stage: a second GPU, faults, and machines that are set up wrongly."""

import ctypes
import itertools
import json

import numpy as np
import pyarrow as pa
import pytest

import gpusort
from gpusort import _native
from gpusort._core import memory
from gpusort._external import sorters, storage

from ..external.support import files_held_in
from ..support import assert_same_bits, awkward, run_python, standin

WITH_STANDIN = """
import ctypes, numpy as np, gpusort
standin = ctypes.CDLL(gpusort._native.__file__)
standin.standin_has_context.restype = standin.standin_has_started.restype = ctypes.c_bool
"""


def test_auto_settles_on_the_emptiest_card_and_opens_no_other():
    code = """
        assert gpusort.is_available() and not standin.standin_has_started()
        standin.standin_set_capacity(0, ctypes.c_size_t(1 << 30))
        gpusort.explain(gpusort.sort, np.zeros(1 << 22), device="cuda")
        gpusort.memory_info(0)
        assert not standin.standin_has_context(1)
        standin.standin_set_capacity(1, ctypes.c_size_t(1 << 29))
        with gpusort.profile() as recorded:
            gpusort.sort([2, 1], device="cuda")
        gpusort.release_memory()
        print(recorded.calls[0].device, standin.standin_has_context(0))
    """
    assert run_python(code, imports=WITH_STANDIN) == "cuda:1 False"


def test_without_nvml():
    code = (
        "print(gpusort.is_available(), gpusort.memory_info().free, gpusort.sort([2, 1], device=1))"
    )
    assert run_python(code, STANDIN_NO_NVML="1") == f"True {2 << 30} [1 2]"


@pytest.mark.parametrize(
    ("environment", "cause", "advice"),
    [
        ({"STANDIN_DRIVER": "0"}, "no driver", "install NVIDIA's driver"),
        ({"STANDIN_DRIVER": "11080"}, "driver too old", "supports CUDA 11.8"),
        ({"STANDIN_DEVICES": "0"}, "no device", "nvidia-smi"),
        ({"STANDIN_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "0"}, "no device", "nvidia-smi"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "hidden", "CUDA_VISIBLE_DEVICES=''; unset it"),
        ({"STANDIN_CAPABILITY": "61"}, "card too old", "capability 6.1; use one with 7.0"),
    ],
)
def test_each_cause_of_no_gpu_is_told_apart(environment, cause, advice):
    code = """
        from gpusort.__main__ import main
        assert not gpusort.is_available()
        main(["info", "--json"])
    """
    problem = json.loads(run_python(code, **environment))["problem"]
    assert problem["cause"] == cause
    assert advice in problem["message"]


def test_a_driver_that_cannot_mark_all_streams_still_reuses_results_safely():
    code = """
        keys = gpusort.to_device(np.arange(40_000)[::-1].copy())
        for _ in range(3):
            result = gpusort.sort(keys)
            result.__dlpack__()
            print(result[-1], gpusort.memory_info().cached)
    """
    assert run_python(code, STANDIN_NO_DEVICE_EVENTS="1") == run_python(code)


def test_a_fault_in_any_call_leaves_the_input_and_the_runtime_whole(gpu):
    a = awkward("i4", (30, 20))
    before, seen = a.copy(), set()
    gpusort.sort(a)  # Or the making of the pipeline would shift the count.
    for n in itertools.count(1):
        gpusort.release_memory()
        standin.standin_fail_call(ctypes.c_long(n))
        try:
            result = gpusort.sort(a, axis=0)
            if standin.standin_failure_is_pending():
                break
            assert_same_bits(result, np.sort(a, axis=0))  # A refusal of memory is tried again.
        except gpusort.Error as error:
            seen.add(type(error))
            assert gpusort.memory_info().in_use == 0
        finally:
            standin.standin_fail_call(ctypes.c_long(0))
        assert_same_bits(a, before)
    assert seen - {gpusort.DeviceUnavailableError} == {gpusort.Error}
    assert_same_bits(result, np.sort(a, axis=0))


@pytest.mark.parametrize("place", [np.asarray, gpusort.to_device])
def test_a_fault_after_some_results_are_counted_leaks_none(gpu, place):
    keys, x = np.arange(40) % 3, place(np.arange(40.0))
    gpusort.sort(keys)  # Or the making of the pipeline would shift the count.
    held = gpusort.memory_info().in_use
    for n in itertools.count(1):
        standin.standin_fail_call(ctypes.c_long(n))
        try:
            results = gpusort.reduce_by_key(keys, x, x, how=("max", "median"))
            if standin.standin_failure_is_pending():
                break
            results = ()
        except gpusort.Error:
            pass
        finally:
            standin.standin_fail_call(ctypes.c_long(0))
        assert gpusort.memory_info().in_use == held
    assert [gpusort.to_host(a).tolist() for a in results[1:]] == [[39, 37, 38], [19.5, 19, 20]]


def test_in_place_batches_never_put_the_input_at_risk(gpu):
    a = awkward("i4", (8, 64))
    before = a.copy()
    gpusort.set_memory_limit(1024)
    for n in itertools.count(1):
        standin.standin_fail_call(ctypes.c_long(n))
        try:
            gpusort.sort(a, out=a)
            break
        except gpusort.Error:
            assert_same_bits(a, before)
        finally:
            standin.standin_fail_call(ctypes.c_long(0))
    assert_same_bits(a, np.sort(before))


PIECEWISE = {
    "sort": lambda a: gpusort.sort(a),
    "in place": lambda a: gpusort.sort(a, out=a),
    "sort_by_key": lambda a: gpusort.sort_by_key(a, np.arange(len(a), dtype="u2"))[0],
    "argsort": lambda a: a[gpusort.argsort(a)],
}


@pytest.mark.parametrize("name", PIECEWISE)
def test_a_fault_in_any_call_of_a_sort_in_pieces(gpu, monkeypatch, tmp_path, name):
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    monkeypatch.setattr(sorters, "_BUDGET_PER_RECORD_BYTE", 0)
    monkeypatch.setattr(storage, "MIN_ROOM_BYTES", 0)
    monkeypatch.setattr(storage, "_USABLE_SHARE", 0)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    _native.tune_sort(enumeration_max_keys=0)  # The other sorts are quicker on a CPU.
    a = awkward("i2" if name == "sort_by_key" else "i8", 500)
    before, kept = a.copy(), []
    gpusort.sort(a)  # Or the making of the pipeline would shift the count.
    gpusort.set_memory_limit(5900 if name != "sort_by_key" else 5000)

    def is_past_the_last_call(n):
        gpusort.release_memory()
        standin.standin_fail_call(ctypes.c_long(n))
        try:
            with gpusort.profile() as recorded:
                result = PIECEWISE[name](a)
            assert "in pieces" in recorded.calls[0].algorithm
            assert_same_bits(result, np.sort(before))
            a[...] = before
            if standin.standin_failure_is_pending():  # If not, the fault was in freeing memory.
                return True
        except gpusort.Error as error:
            kept.append(error)
        finally:
            standin.standin_fail_call(ctypes.c_long(0))
        assert gpusort.memory_info().in_use == 0
        assert_same_bits(a, before)
        return False

    # The middle repeats the same few dozen calls for each piece, so a sample of it will do.
    end = next(filter(is_past_the_last_call, itertools.count(100, 13)))
    for n in (*range(1, 100), *range(end - 100, end)):
        is_past_the_last_call(n)
    assert len(kept) > 50
    assert files_held_in(tmp_path) == []


@pytest.fixture
def set_capacity(gpu):
    gpusort.release_memory()
    yield lambda size: standin.standin_set_capacity(0, ctypes.c_size_t(size))
    standin.standin_set_capacity(0, ctypes.c_size_t(2 << 30))


def test_batches_shrink_to_what_another_process_leaves(set_capacity):
    a = awkward("i4", (500, 500))
    set_capacity(memory.RESERVED_BYTES + 100_000)
    assert_same_bits(gpusort.sort(a), np.sort(a))
    assert gpusort.memory_info().free >= memory.RESERVED_BYTES
    with pytest.raises(gpusort.DeviceMemoryError, match=r"only 97\.7 KiB is free"):
        gpusort.sort(a, axis=None)


def test_a_row_goes_in_pieces_once_another_process_has_the_card(set_capacity, monkeypatch):
    monkeypatch.setattr(sorters, "MIN_BUDGET_BYTES", 0)
    a = awkward("i4", 50_000)
    with gpusort.profile() as recorded:
        gpusort.sort(a[:1000])
        set_capacity(memory.RESERVED_BYTES + 100_000)
        assert_same_bits(gpusort.sort(a), np.sort(a))
    assert ["in pieces" in call.algorithm for call in recorded.calls] == [False, True]


def test_auto_falls_back_when_memory_vanishes_after_the_plan(set_capacity, monkeypatch):
    a = awkward("i4", 1 << 20)
    monkeypatch.setattr(gpusort._core.device_choice, "gpu_for", lambda _: gpusort.devices()[0])
    monkeypatch.setattr(memory, "room_on", lambda *_, **__: 1 << 30)
    set_capacity(0)
    with pytest.warns(gpusort.FallbackWarning, match="refused"), gpusort.profile() as recorded:
        assert_same_bits(gpusort.sort(a, device="auto"), np.sort(a))
    assert recorded.calls[0].device == "cpu"


def test_auto_survives_any_fault_unless_it_was_writing_in_place(gpu):
    a = awkward("f8", 1 << 14)
    gpusort.argsort(a, device="auto")
    standin.standin_fail_call(ctypes.c_long(2))
    with pytest.warns(gpusort.FallbackWarning, match="injected fault"):
        assert_same_bits(gpusort.argsort(a, device="auto"), np.argsort(a, stable=True))
    gpusort.sort(a, stable=True, device="auto")
    standin.standin_fail_call(ctypes.c_long(2))
    with pytest.raises(gpusort.Error, match="injected fault"):
        gpusort.sort(a, stable=True, out=a, device="auto")


def test_a_benchmark_stays_on_the_card_it_was_given():
    code = """
        gpusort.bench.run("sort", sizes=[1 << 14], functions=["argsort"], peers=[], device=1)
        print(standin.standin_has_context(0))
    """
    assert run_python(code, imports=WITH_STANDIN) == "False"


def test_a_forked_child_is_told_the_real_cause():
    code = """
        import os
        gpusort.devices()
        if os.fork() == 0:
            print(gpusort.explain(gpusort.sort, np.zeros(1 << 20)).reason)
        else:
            os.wait()
    """
    assert "hidden" in run_python(code, CUDA_VISIBLE_DEVICES="")


def test_a_fault_in_any_call_of_a_tables_sort(gpu):
    table = {"name": pa.array(["a long word", None, "a long worm", ""] * 3), "n": np.arange(12)}
    expected = gpusort.tables.sort(table, "name")["n"]
    for n in itertools.count(1):
        gpusort.release_memory()
        standin.standin_fail_call(ctypes.c_long(n))
        try:
            assert_same_bits(gpusort.tables.sort(table, "name")["n"], expected)
            if standin.standin_failure_is_pending():
                break
        except gpusort.Error:
            assert gpusort.memory_info().in_use == 0
        finally:
            standin.standin_fail_call(ctypes.c_long(0))
    assert expected.tolist() == [3, 7, 11, 0, 4, 8, 2, 6, 10, 1, 5, 9]
