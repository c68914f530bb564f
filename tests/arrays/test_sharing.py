"""Sharing a real card with CuPy and PyTorch: their streams, and their allocators."""

import numpy as np
import pytest

import gpusort
from gpusort import to_host

from ..producers import real
from ..support import run_python

pytestmark = pytest.mark.hardware

# Of a GPU's clock. It outlasts the calls of any test here, even on a card that others are using.
LONG_CYCLES = 4_000_000_000
LARGE = 1 << 26  # So many int32 are borrowed from the library.


def test_no_call_waits_for_another_stream(gpu):
    """In a process of its own, whose only busy stream is this one."""
    real("torch")
    code = f"""
        keys, large = torch.rand(4096, device="cuda"), torch.rand({LARGE}, device="cuda")
        on_host = np.random.rand(1 << 20)

        def work(length):
            for a in (keys, large[: length << 4], gpusort.to_device(on_host), on_host[:length]):
                gpusort.sort(a, device="cuda")
                gpusort.unique(a, device="cuda")
            for _ in range(40):
                gpusort.sort(keys)
            gpusort.sort(large)
            gpusort.median(large)

        work(1 << 19)  # CUDA itself may wait when it first loads a kernel.
        other = torch.cuda.Stream()
        with torch.cuda.stream(other):
            torch.cuda._sleep({LONG_CYCLES})
        work(1 << 20)
        print(other.query())
    """
    assert run_python(code, imports="import gpusort, numpy as np, torch") == "False"


@pytest.mark.parametrize("length", [2000, LARGE])
def test_pytorch_may_drop_a_result_with_work_on_it_queued(gpu, length):
    torch = real("torch")
    keys = torch.arange(length, dtype=torch.int32, device="cuda")
    copy, stream = torch.empty_like(keys), torch.cuda.Stream()
    result = gpusort.sort(keys)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(LONG_CYCLES // 40)
        copy.copy_(result)
    del result
    gpusort.sort(~keys)
    torch.zeros_like(keys)
    stream.synchronize()
    assert torch.equal(copy, keys)


@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_large_results_and_workspaces_are_the_librarys_memory(gpu, name):
    library = real(name)
    if name == "cupy":
        keys, used = (
            library.arange(LARGE, 0, -1, "i4"),
            library.get_default_memory_pool().used_bytes,
        )
    else:
        keys = library.arange(LARGE, 0, -1, dtype=library.int32, device="cuda")
        used = library.cuda.memory_allocated
    gpusort.release_memory()
    before, in_use = used(), gpusort.memory_info().in_use
    result = gpusort.sort(keys)
    assert used() - before == gpusort.memory_info().in_use - in_use == 4 * LARGE
    assert gpusort.memory_info().cached == 0
    assert np.array_equal(to_host(result[:3]), [1, 2, 3])
    del result
    gpusort.release_memory()
    assert (used(), gpusort.memory_info().in_use) == (before, in_use)


def test_a_result_may_be_dropped_while_a_graph_is_recorded(gpu):
    real("torch")
    code = f"""
        counter = torch.zeros(1, device="cuda")
        results = [gpusort.sort(torch.rand(n, device="cuda")) for n in (100, {LARGE})]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results.clear()
            counter += 1
        graph.replay()
        print(counter.item())
    """
    assert run_python(code, imports="import gpusort, torch") == "1.0"


def test_a_process_may_exit_with_a_loan_overdue(gpu):
    real("torch")
    code = f"""
        kept, dropped = (gpusort.sort(torch.rand({LARGE}, device="cuda")) for _ in range(2))
        torch.cuda._sleep({LONG_CYCLES // 10})
        del dropped
        print("done")
    """
    assert run_python(code, imports="import gpusort, torch") == "done"


def test_a_surplus_result_outlives_the_work_on_it_and_is_then_freed(gpu):
    real("torch")
    code = f"""
        results = [torch.from_dlpack(gpusort.to_device(np.full(1 << 22, i))) for i in range(40)]
        copies = [result.clone() for result in results]
        with torch.cuda.stream(other := torch.cuda.Stream()):
            torch.cuda._sleep({LONG_CYCLES // 2})
            for copy, result in zip(copies, reversed(results)):
                copy.copy_(result)
        del results, result
        print(other.query(), gpusort.memory_info().cached >> 25)
        gpusort.release_memory()
        print(other.query(), [int(copy[-1]) for copy in copies] == list(range(40))[::-1])
    """
    output = run_python(code, imports="import gpusort, numpy as np, torch")
    assert output.split() == ["False", "32", "True", "True"]
