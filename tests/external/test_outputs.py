"""Nothing is lost through an `out`: not to a signal, to a full disk, or to its own strides."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import gpusort
from gpusort._arrays import outputs

from ..producers import in_same_layout
from ..support import sized

LENGTH = 1 << sized(24, 21)

# The first and last elements of the file change at the two ends of each write.
WRITES = {
    "sort": "gpusort.sort(m, out=m)",
    "in a thread": "ThreadPoolExecutor().submit(gpusort.sort, m, out=m).result()",
    "matmul": "gpusort.matmul(m.reshape(-1, 2), np.eye(2, dtype='f4')[::-1], m.reshape(-1, 2))",
    "sgemm": "c = m.reshape(-1, 2); "
    "gpusort.sgemm(0, c.copy(), c[:2].copy(), -1, c, overwrite_c=True)",
}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("name", WRITES)
def test_a_signal_waits_for_a_write_in_place(device, tmp_path, name, number):
    before = np.arange(LENGTH, 0, -1, dtype="f4")
    before.tofile(path := tmp_path / "m")
    results = {"matmul": before.reshape(-1, 2)[:, ::-1].ravel(), "sgemm": -before}
    code = f"""if True:
        import signal, time, numpy as np, gpusort
        from concurrent.futures import ThreadPoolExecutor
        signal.signal({number}, signal.SIG_DFL)
        gpusort.set_device({device!r})
        m = np.memmap({str(path)!r}, "f4", "r+")
        {WRITES[name]}
        time.sleep(60)
    """
    watched = np.memmap(path, "f4", "r")
    with subprocess.Popen([sys.executable, "-c", code]) as child:
        while watched[0] == before[0] and child.poll() is None:
            time.sleep(1e-4)
        child.send_signal(number)
    assert child.returncode == -number
    assert np.array_equal(watched, results.get(name, before[::-1]))


def test_the_signals_are_given_back(device):
    def caught():
        with open("/proc/self/status") as status:  # noqa: PTH123
            mask = next(line for line in status if line.startswith("SigCgt"))
        return int(mask.split()[1], 16) % (1 << signal.SIGTERM)

    a, before = np.arange(1000), caught()
    gpusort.sort(a, out=a)
    assert caught() == before


def calls_into(out, shape):
    a = np.ones(shape, "f4")
    yield lambda: gpusort.sort(a, out=out)
    yield lambda: gpusort.matmul(a, np.eye(shape[1], dtype="f4"), out)
    samples = np.ones(2 * (shape[0] - 1) * shape[1], "f4")
    options = {"window": np.ones(2 * (shape[0] - 1)), "noverlap": 0}
    yield lambda: gpusort.signal.spectrogram(samples, out=out, **options)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_room_under_a_new_map_is_taken_first(device, tmp_path, monkeypatch, is_deleted):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    out = np.lib.format.open_memmap(path := tmp_path / "a b.npy", "w+", "f4", (1025, 64))
    if path.stat().st_blocks * 512 >= out.nbytes:
        pytest.skip("this file system has no sparse files")
    if is_deleted:
        path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(os, "posix_fallocate", no_room)
        for call in calls_into(out, out.shape):
            with pytest.raises(OSError, match=r"No space left on device for the .* of out.*a b"):
                call()
    assert not out.any()
    assert next(calls_into(out, out.shape))().all()


def test_a_disk_that_is_really_full(tmp_path):
    program = f"""if True:
        import numpy as np, gpusort
        out = np.lib.format.open_memmap({str(tmp_path / "out.npy")!r}, "w+", "f8", (1 << 18,))
        try:
            gpusort.sort(np.ones(out.shape), out=out, device="cpu")
        except OSError as error:
            print(error.errno)
    """
    mount = f'mount -t tmpfs -o size=1m none "{tmp_path}" && exec "$0" "$@"'
    in_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount]
    if subprocess.run([*in_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system of its own")
    printed = subprocess.check_output([*in_small_disk, sys.executable, "-c", program], text=True)
    assert int(printed) == errno.ENOSPC


@pytest.mark.parametrize("strides", [(0, 4), (16, 0), (4, 4), (8, 4)])
def test_an_out_whose_elements_share_memory(device, strides):
    memory = np.zeros(64, "f4")
    out = as_strided(memory, (3, 4), strides)
    for target in [out] if device == "cpu" else [out, in_same_layout(out)]:
        for call in calls_into(target, out.shape):
            with pytest.raises(ValueError, match="share their memory"):
                call()
    a = np.ones((3, 4), "f4")
    assert gpusort.sgemm(1, a, np.eye(4, dtype="f4"), 1, out, overwrite_c=True).all()
    assert not memory.any()


def test_overlaps_are_found_exactly():
    for strides in itertools.product([-7, -2, 0, 2, 3, 5, 12], repeat=3):
        a = as_strided(np.empty(1, "i2"), (2, 3, 2), strides)
        starts = np.sort(np.tensordot(strides, np.indices(a.shape), 1), None)
        assert outputs.overlaps_itself(a) == (np.diff(starts) < 2).any()


def test_the_gaps_of_an_out_take_no_room(device, tmp_path):
    whole = np.memmap(path := tmp_path / "m", "i8", "w+", shape=(8, 1 << 24))
    taken = path.stat().st_blocks
    assert gpusort.sort(np.arange(8)[::-1], out=whole[:, 5]).tolist() == list(range(8))
    assert (path.stat().st_blocks - taken) * 512 < whole.nbytes // 8
