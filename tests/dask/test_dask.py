"""gpusort.dask: its answers in this process, and then on a cluster of worker processes."""

import logging
import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from hypothesis import given, settings
from hypothesis import strategies as st

import gpusort
from gpusort._dask import chunking, graph

from ..external.support import keys_like
from ..ops.rows.support import RECORD_DTYPES, assert_equal, tied
from ..support import (
    ON_STANDIN,
    assert_same_bits,
    awkward,
    expected_order,
    expected_sort,
    run_python,
)


@pytest.fixture(params=["one run", "direct", "relayed"])
def exchange(request, monkeypatch):
    """Sends small arrays down each path, with chunks of the input for runs on the last two."""
    if request.param != "one run":
        monkeypatch.setattr(chunking, "MIN_SLICE_BYTES", 1)
    if request.param == "relayed":
        monkeypatch.setattr(graph, "MAX_DIRECT_RUNS", 1)
    return request.param


@pytest.fixture
def here(device, exchange):
    with dask.config.set(scheduler="synchronous"):
        yield


def computed(x):
    """Checks that every chunk is as the array says."""
    blocks = dask.compute(*x.to_delayed().ravel())
    for index, block in zip(np.ndindex(x.numblocks), blocks, strict=True):
        shape = tuple(lengths[i] for lengths, i in zip(x.chunks, index, strict=True))
        assert (type(block), block.shape, block.dtype) == (np.ndarray, shape, x.dtype)
    return np.asarray(x.compute(), x.dtype)


@pytest.mark.parametrize("dtype", ["?", "i2", ">i4", "f2", "f8", "c8", "M8[s]"])
@pytest.mark.parametrize("descending", [False, True])
def test_every_bit_and_every_tie(here, dtype, descending):
    a = awkward(np.dtype(dtype).newbyteorder("="), 1500).astype(dtype)
    x, order = da.from_array(a, ((700, 0, 1, 500, 299),)), expected_order(a, descending=descending)
    assert_same_bits(computed(gpusort.dask.sort(x, descending=descending)), a[order])
    assert_same_bits(computed(gpusort.dask.argsort(x, descending=descending)), order)


@settings(max_examples=25)
@given(chunks=st.lists(st.integers(0, 900), min_size=1, max_size=5), top=st.integers(1, 50))
def test_any_chunks(here, chunks, top):
    a = np.random.default_rng(top).integers(top, size=sum(chunks))
    order = gpusort.dask.argsort(da.from_array(a, (tuple(chunks),)))
    assert_same_bits(computed(order), a.argsort(stable=True))


@pytest.mark.parametrize("axis", [0, 1, -1, None])
@pytest.mark.parametrize("chunk_size", ["1MiB", "8B"])
def test_axes(here, axis, chunk_size):
    a = awkward("f4", (3, 40, 2))
    x = da.from_array(a, (2, 15, 1))
    with dask.config.set({"array.chunk-size": chunk_size}):
        values, order = gpusort.dask.sort(x, axis), gpusort.dask.argsort(x, axis)
    assert_same_bits(computed(values), expected_sort(a, axis))
    assert_same_bits(computed(order), expected_order(a, axis))


@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0), (1,)])
def test_next_to_nothing(here, shape):
    a = np.zeros(shape, "f4")
    assert_same_bits(computed(gpusort.dask.sort(da.from_array(a, 2))), a)
    assert_same_bits(computed(gpusort.dask.argsort(da.from_array(a, 2), 0)), a.argsort(0))


def test_values_and_several_keys(here):
    names, numbers, points = tied("U2", 900), tied("f8", 900), awkward("i2", (900, 3))
    records = tied(RECORD_DTYPES[6], 900)
    order = expected_order(numbers, descending=True)
    order = order[names[order].argsort(stable=True)]
    keys, values = (da.from_array(names, 200), numbers), (da.from_array(points, (333, 2)), records)
    results = gpusort.dask.sort_by_key(keys, *values, descending=(False, True))
    expected = ((names[order], numbers[order]), points[order], records[order])
    assert_equal(dask.compute(*results), expected)
    (moved,) = gpusort.dask.sort_by_key(keys[0], values[0], return_keys=False)
    assert_same_bits(computed(moved), points[names.argsort(stable=True)])


def test_objects_are_sorted_by_numpy(exchange):
    a = np.array(list("sample sort"), object)
    result = gpusort.dask.sort(da.from_array(a, 4)).compute(scheduler="synchronous")
    assert result.tolist() == sorted(a)


def test_it_is_lazy_and_its_tasks_are_bounded(monkeypatch):
    def never(_):
        raise AssertionError("it was computed")

    x = da.zeros(10**6, chunks=1000).map_blocks(never, meta=np.empty(0))
    monkeypatch.setattr(chunking, "MAX_DIRECT_RUNS", 10)
    result = gpusort.dask.sort(x)
    assert result.chunks == ((100_000,) * 10,)
    assert result.name == gpusort.dask.sort(x).name != gpusort.dask.sort(x, descending=True).name


def test_runs_are_bounded_in_bytes_and_columns_in_tasks(monkeypatch):
    monkeypatch.setattr(chunking, "MAX_RUN_BYTES", 8000)
    keys, values = da.zeros(1000, chunks=-1), da.zeros((1000, 3), chunks=-1)
    assert gpusort.dask.sort_by_key(keys, values)[0].chunks == ((250,) * 4,)
    with dask.config.set({"array.chunk-size": "8B"}):
        assert gpusort.dask.sort(da.zeros((900, 9), chunks=(50, 9)), 0).chunks[0] == (450, 450)


def test_a_chunk_takes_the_dtype_of_its_array(here):
    parts = [np.array(["b", "a"]), np.array(["ab", "aa"])]
    x = da.concatenate([da.from_delayed(dask.delayed(part), (2,), "U2") for part in parts])
    assert computed(gpusort.dask.sort(x)).tolist() == ["a", "aa", "ab", "b"]


def test_flattening_empty_chunks(here):
    a = awkward("i4", (4, 3))
    assert_same_bits(
        computed(gpusort.dask.sort(da.from_array(a, ((2, 0, 2), (0, 3))), None)), np.sort(a, None)
    )
    assert computed(gpusort.dask.sort(da.zeros((0, 3), chunks=2), None)).shape == (0,)


def test_bad_arguments_are_refused_at_once():
    x = da.arange(10, chunks=3)
    for error, message, call in [
        (ValueError, "compute_chunk_sizes", lambda: gpusort.dask.sort(x[x > 2])),
        (TypeError, "masked", lambda: gpusort.dask.argsort(da.ma.masked_less(x, 2))),
        (np.exceptions.AxisError, "axis 1", lambda: gpusort.dask.sort(x, 1)),
        (ValueError, "there are 10 keys", lambda: gpusort.dask.sort_by_key(x, x[1:])),
        (ValueError, "one dimension", lambda: gpusort.dask.sort_by_key(x[None], x)),
        (ValueError, "device must be", lambda: gpusort.dask.sort(x, device="tpu")),
        (TypeError, "descending", lambda: gpusort.dask.sort(np.zeros(2, "i1,i1"), descending=True)),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_dask_is_imported_only_when_asked_for():
    code = """
        import sys
        assert "dask" not in sys.modules and "tqdm" not in sys.modules
        sys.modules["dask"] = None
        try:
            gpusort.dask
        except ImportError as error:
            print(error)
    """
    assert "pip install 'gpusort[dask]'" in run_python(code)


CHUNK_COUNT = 8
LENGTH = CHUNK_COUNT * (1 << 20 if gpusort.is_available() and not ON_STANDIN else 1 << 15) + 5


def warm_up_lightly():
    """Starts the GPU, so that "auto" takes it for small chunks, and forgets the peak of that."""
    with gpusort.use_memory_limit("64KiB"):
        gpusort.warm_up()
    gpusort.release_memory()


@pytest.fixture(scope="module")
def client():
    # Port 0 is any free one. Given None, the scheduler still takes 8787, and warns if it cannot.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    options["silence_logs"] = logging.CRITICAL  # One test kills a worker on purpose.
    with (
        dask.config.set({"distributed.diagnostics.nvml": not ON_STANDIN}),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as opened,
    ):
        opened.run(warm_up_lightly)
        yield opened


@pytest.mark.parametrize(
    ("distribution", "exchange"),
    [
        ("uniform", "one run"),
        ("uniform", "relayed"),
        ("all equal", "direct"),
        ("Zipf", "direct"),
        ("presorted", "relayed"),
    ],
    indirect=["exchange"],
)
def test_on_a_cluster(client, distribution, exchange):
    a = keys_like(distribution, LENGTH)
    x = da.concatenate([da.from_delayed(part, (n,), a.dtype) for part, n in scattered(client, a)])
    values, order = client.persist([gpusort.dask.sort(x), gpusort.dask.argsort(x)])
    sizes = client.compute(values.map_blocks(lambda block: np.array([len(block)]), chunks=(1,)))
    assert sizes.result().tolist() == list(values.chunks[0])
    assert max(values.chunks[0]) - min(values.chunks[0]) <= 1
    expected = a.argsort(stable=True)
    assert_same_bits(client.compute(values).result(), a[expected])
    assert_same_bits(client.compute(order[1000:-7]).result(), expected[1000:-7])
    peaks = client.run(lambda: gpusort.memory_info().peak)
    assert [peak > 0 for peak in peaks.values()] == [gpusort.is_available()] * 2


def scattered(client, a):
    parts = np.array_split(a, CHUNK_COUNT)
    return zip(client.scatter(parts, hash=False), map(len, parts), strict=True)


class KillOnce(WorkerPlugin):
    """Kills the first worker that starts a merge, along with the runs and slices that it holds."""

    name = "kill-once"

    def __init__(self, marker):
        self.marker = marker

    def transition(self, key, start, finish, **_):
        if finish == "executing" and "gpusort-merge" in str(key):
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("exchange", ["direct", "relayed"], indirect=True)
def test_a_worker_is_killed_in_the_middle(client, tmp_path, exchange):
    seed = len(exchange)  # Other data has other task names, so the two cases share nothing.
    x = da.random.default_rng(seed).integers(1000, size=LENGTH, chunks=-(-LENGTH // CHUNK_COUNT))
    expected = x.compute(scheduler="synchronous").argsort(stable=True)
    before = set(client.run(os.getpid).values())
    client.register_plugin(KillOnce(tmp_path / "killed"))
    assert_same_bits(client.compute(gpusort.dask.argsort(x)).result(), expected)
    client.wait_for_workers(2)
    assert len(before & set(client.run(os.getpid).values())) == 1
