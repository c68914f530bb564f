"""The size of a Dask sort's graph, and of the data that its tasks hold."""

import collections

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof
from hypothesis import given, settings
from hypothesis import strategies as st

import gpusort
from gpusort._dask import chunking, graph

from ..support import assert_same_bits

MIB = 1 << 20


def steps_in(x):
    """Counts the tasks of each of gpusort's steps."""
    names = [key[0].rpartition("-")[0] for key in x.__dask_graph__()]
    return collections.Counter(name.removeprefix("gpusort-") for name in names)


def zeros(count, chunk_bytes):
    return da.zeros(count * (chunk_bytes // 4), dtype="f4", chunks=chunk_bytes // 4)


@pytest.mark.parametrize(("count", "result_count"), [(10, 10), (100, 16), (1000, 16)])
def test_small_data_is_one_run(count, result_count):
    result = gpusort.dask.sort(zeros(count, 8_000_000 // count))
    assert steps_in(result) == {"zeros_like": count, "make-run": 1, "sorted": result_count}


def test_rows_that_cross_tiny_chunks_are_gathered_into_few():
    x = da.zeros((1000, 1600), dtype="f4", chunks=(10, 1600))
    assert gpusort.dask.sort(x, 0).chunks == ((1000,), (100,) * 16)


def test_the_result_keeps_chunks_that_are_not_tiny():
    x = zeros(100, MIB)
    assert gpusort.dask.sort(x).chunks == x.chunks


@pytest.mark.parametrize(
    ("count", "chunk_bytes", "run_count"),
    [
        (100, 10 * MIB, 15),  # Joined for the slices' sake,
        (100, 60 * MIB, 50),  # but not past Dask's usual size of a chunk,
        (100, 100 * MIB, 100),
        (512, 200 * MIB, 128),  # unless that saves relaying.
        (2, 3000 * MIB, 6),
    ],
)
def test_runs_are_chosen_by_their_bytes(count, chunk_bytes, run_count):
    steps = steps_in(gpusort.dask.sort(zeros(count, chunk_bytes)))
    assert (steps["make-run"], steps["take-slice"], steps["relay"]) == (run_count, run_count**2, 0)


def test_a_thousand_large_chunks_are_relayed():
    x = zeros(1000, 750 * MIB)
    result = gpusort.dask.sort(x)
    steps = steps_in(result)
    assert (steps["make-run"], steps["relay"], steps["take-slice"]) == (1000, 32 * 32, 0)
    assert steps.total() < 75_000
    assert result.chunks == x.chunks


def test_sorts_that_differ_in_their_runs_share_no_task():
    a = np.random.default_rng(0).permutation(100)
    x = da.from_array(a, 25)
    joined = gpusort.dask.sort(x, device="cpu")
    with dask.config.set({"array.chunk-size": "8B"}):
        apart = gpusort.dask.sort(x, device="cpu")
    assert (steps_in(joined)["make-run"], steps_in(apart)["make-run"]) == (1, 4)
    for result in dask.compute(joined, apart, scheduler="synchronous"):
        assert_same_bits(result, np.arange(100))


@settings(max_examples=40)
@given(
    lengths=st.lists(st.integers(0, 60), min_size=1, max_size=30),
    value_length=st.integers(1, 200),
    slice_bytes=st.sampled_from([1, 30, 300, 10**6]),
    run_bytes=st.sampled_from([400, 1000, 10**6]),
    direct_runs=st.sampled_from([2, 5, 128]),
)
def test_any_chunking_gives_the_stable_order(
    lengths, value_length, slice_bytes, run_bytes, direct_runs
):
    a = np.random.default_rng(value_length).integers(20, size=sum(lengths))
    keys, values = da.from_array(a, (tuple(lengths),)), da.arange(len(a), chunks=value_length)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunking, "MIN_SLICE_BYTES", slice_bytes)
        patch.setattr(chunking, "MAX_RUN_BYTES", run_bytes)
        for module in (chunking, graph):
            patch.setattr(module, "MAX_DIRECT_RUNS", direct_runs)
        results = gpusort.dask.sort_by_key(keys, values, device="cpu")
    ordered, order = dask.compute(*results, scheduler="synchronous")
    assert_same_bits(ordered, np.sort(a))
    assert_same_bits(order, a.argsort(stable=True))
    assert np.ptp(results[0].chunks[0]) <= 1


RUN_COUNT, RUN_LENGTH = 64, 4096
ARRANGEMENTS = {
    "shuffled": (lambda a: np.random.default_rng(0).permutation(a), 1.3),
    "sorted": (lambda a: a, 1.3),
    "reversed": (lambda a: a[::-1], 1.3),
    "constant": (np.zeros_like, 1.3),
    "eight sorted files": (lambda a: a.reshape(-1, 8).T, 1.3),
    # Were the merges dealt in a fixed order, one relay would get eight whole runs.
    "chunks transposed": (lambda a: a.reshape(8, 8, -1).swapaxes(0, 1), 5),
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_a_relay_holds_about_one_run(monkeypatch, arrangement):
    arrange, most_runs = ARRANGEMENTS[arrangement]
    a = arrange(np.arange(RUN_COUNT * RUN_LENGTH)).ravel()
    monkeypatch.setattr(graph, "MAX_DIRECT_RUNS", 1)
    with dask.config.set({"array.chunk-size": "8B"}):
        result = gpusort.dask.sort(da.from_array(a, RUN_LENGTH), device="cpu")
    sizes = []

    def measure(key, value, *_):
        if "relay" in key[0]:
            sizes.append(sizeof(value))

    with Callback(posttask=measure):
        assert_same_bits(result.compute(scheduler="synchronous"), np.sort(a))
    assert len(sizes) == RUN_COUNT
    assert a.nbytes <= sum(sizes) < 1.2 * a.nbytes
    assert max(sizes) < most_runs * a.nbytes / RUN_COUNT


def test_a_chunk_of_the_result_does_not_hold_on_to_its_neighbours():
    result = gpusort.dask.sort(da.arange(100, chunks=25), device="cpu")
    assert result.to_delayed()[1].compute(scheduler="synchronous").base is None
