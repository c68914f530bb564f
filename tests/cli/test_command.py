"""`gpusort sort`, and progress bars."""

import contextlib
import errno
import io
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
import termios
import threading
import time

import numpy as np
import pytest

import gpusort
from gpusort.__main__ import main
from gpusort._cli import replacement
from gpusort._core import bars, dispatch
from gpusort._external import numpy_rows, sorters

from ..external.support import LENGTH
from ..ops.rows.support import assert_equal, tied
from ..support import assert_same_bits, awkward, expected_order, expected_sort, run_python

EARLIER = b"an earlier result"


@pytest.fixture(params=["nameless", "named"])
def folder(request, tmp_path, monkeypatch):
    """The current one, with each kind of draft."""
    monkeypatch.chdir(tmp_path)
    if request.param == "named":
        monkeypatch.setattr(replacement, "_open_nameless", lambda _: None)
    return tmp_path


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def command(*arguments):
    return main(["sort", *map(str, arguments)])


@pytest.mark.parametrize(
    "a",
    [
        awkward("i4", LENGTH).astype(">i4"),
        np.asfortranarray(awkward("i2", (300, 70))),
        tied("U3", 3001),
        np.zeros((3, 0)),
    ],
    ids=["long", "Fortran", "strings", "empty"],
)
def test_npy_files(tmp_path, device, small_pieces, capsys, a):
    np.save(source := tmp_path / "in.npy", a)
    options = ("-o", out := tmp_path / "out.npy", "--device", device, "--memory-limit", "40kB")
    assert command(source, *options) == 0
    assert_same_bits(np.load(out), np.sort(a))
    assert command(source, "--argsort", "--descending", *options) == 0
    assert_same_bits(np.load(out), expected_order(a, descending=True))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("length", [0, 100])
def test_raw_files(folder, length):
    a = awkward("i2", length)
    a.tofile("in.bin")
    assert command("in.bin", "-o", "out.bin", "--dtype", "int16") == 0
    assert_same_bits(np.fromfile("out.bin", "i2"), np.sort(a))
    assert command("in.bin", "-o", "order.npy", "--dtype", ">i2", "--argsort") == 0
    assert_same_bits(np.load("order.npy"), a.view(">i2").argsort(stable=True))
    assert names_in(folder) == ["in.bin", "order.npy", "out.bin"]


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_a_file_may_replace_itself_through_a_link_and_keeps_its_mode(folder):
    a = tied([("größe", "f4"), ("名", "S2")], 50)
    np.save("a.npy", a)
    (folder / "a.npy").chmod(0o640)
    (folder / "link").symlink_to("a.npy")
    assert command("a.npy", "-o", "link") == 0
    assert_equal(np.load("a.npy"), np.sort(a), by_value=True)
    assert (folder / "link").is_symlink()
    assert (folder / "a.npy").stat().st_mode & 0o777 == 0o640


def test_a_structure_of_many_fields(folder):
    a = awkward("u1", (4, 900)).view(",".join(["u1"] * 900)).ravel()
    np.save("a.npy", a)
    assert command("a.npy", "-o", "a.npy") == 0
    assert_same_bits(np.load("a.npy", max_header_size=1 << 20), np.sort(a))


def saved(a, save=np.save):
    save(file := io.BytesIO(), a)
    return file.getvalue()


GOOD = saved(np.arange(100))
BAD_INPUTS = [
    (GOOD[:-1], [], "in is truncated: shape .* takes 800 bytes, but it has 799"),
    (GOOD[:40], [], "in has a truncated header"),
    (GOOD[:7], [], "in has a truncated header"),
    (b"", [], "in is truncated"),
    (GOOD + b"\0", [], "in is too long"),
    (GOOD.replace(b"'shape': (", b"'shape': ["), [], "in has a damaged header"),
    (GOOD.replace(b"(100,)", b"(-10,)"), [], "in has a damaged header"),
    (GOOD.replace(b"'<i8'", b"()   "), [], "in has a damaged header"),
    (saved(np.array([{}, 1])), [], "in holds pickled Python objects"),
    (pickle.dumps([1]), [], "in is a pickle"),
    (saved(np.arange(3), np.savez), [], r"in is a \.npz"),
    (bytes(range(16)), [], r"in is not a \.npy file.*--dtype"),
    (saved(np.int8(1)), [], "no axis"),
    (saved(np.zeros(2, "i1,i1")), ["--descending"], "structured arrays cannot"),
    (bytes(10), ["--dtype", "f4"], "10 bytes, which is not a multiple of the 4 bytes of float32"),
    (bytes(8), ["--dtype", "flaot"], "--dtype must be a NumPy dtype"),
    (bytes(8), ["--dtype", "O"], "--dtype must have a fixed size"),
    (GOOD, ["--dtype", "i8"], "leave --dtype out"),
    (GOOD, ["--device", "tpu"], "device must be"),
    (GOOD, ["--device", "cuda:99"], "cuda:99|driver"),
    (GOOD, ["--memory-limit", "lots"], "memory limit"),
    (GOOD, ["-o", "missing/out"], "cannot write missing/out: No such file"),
    (GOOD, ["-o", "."], "not a regular file"),
    (GOOD, ["-o", "new/"], "names a folder"),
    (None, [], "cannot read in: No such file"),
]


@pytest.mark.parametrize(("content", "options", "cause"), BAD_INPUTS, ids=range(len(BAD_INPUTS)))
def test_one_line_names_the_cause(folder, capsys, content, options, cause):
    if content is not None:
        (folder / "in").write_bytes(content)
    (folder / "out").write_bytes(EARLIER)
    before = names_in(folder)
    assert command("in", "-o", "out", *options) == 1
    assert re.fullmatch(f"gpusort: .*({cause}).*\n", capsys.readouterr().err)
    assert ((folder / "out").read_bytes(), names_in(folder)) == (EARLIER, before)


@pytest.mark.parametrize("step", ["posix_fallocate", "fsync"])
def test_a_full_disk(folder, capsys, monkeypatch, step):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (folder / "in").write_bytes(GOOD)
    (folder / "out").write_bytes(EARLIER)
    monkeypatch.setattr(os, step, no_room)
    assert command("in", "-o", "out") == 1
    assert capsys.readouterr().err == "gpusort: cannot write out: No space left on device\n"
    assert ((folder / "out").read_bytes(), names_in(folder)) == (EARLIER, ["in", "out"])


STALLS_HALFWAY = """
import sys, time
from gpusort.__main__ import main
from gpusort._cli import file_sort, replacement

def stall(operation, device):
    operation.out[:50] = 1
    print("stalled", flush=True)
    time.sleep(60)

file_sort.run = stall
if sys.argv[1] == "named":
    replacement._open_nameless = lambda _: None
sys.exit(main(["sort", "in", "-o", "out"]))
"""


@pytest.mark.parametrize(
    ("draft", "number", "status"),
    [
        ("named", signal.SIGINT, 130),
        ("named", signal.SIGTERM, 143),
        ("nameless", signal.SIGKILL, -9),
    ],
)
def test_a_signal_leaves_both_files_as_they_were(tmp_path, draft, number, status):
    (tmp_path / "in").write_bytes(GOOD)
    (tmp_path / "out").write_bytes(EARLIER)
    program = f"import signal; signal.signal(2, signal.default_int_handler)\n{STALLS_HALFWAY}"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    arguments = [sys.executable, "-c", program, draft]
    with subprocess.Popen(
        arguments, cwd=tmp_path, env=environment, stdout=subprocess.PIPE
    ) as child:
        assert child.stdout.readline() == b"stalled\n"
        has_name = len(names_in(tmp_path)) > 2
        child.send_signal(number)
    assert child.returncode == status
    assert [(tmp_path / name).read_bytes() for name in ("in", "out")] == [GOOD, EARLIER]
    assert len(names_in(tmp_path)) == 2 + (has_name and number == signal.SIGKILL)


def test_a_terminal_gets_a_bar(tmp_path):
    (tmp_path / "in").write_bytes(GOOD)
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    with os.fdopen(writer, "w") as terminal, contextlib.redirect_stderr(terminal):
        assert command(tmp_path / "in", "-o", tmp_path / "out") == 0
        assert b"sort: 100%" in os.read(reader, 4096)
    os.close(reader)


@pytest.mark.parametrize("stderr", ["None", "open('/dev/full', 'w')", "closed"])
def test_a_bar_harms_nothing(stderr):
    code = f"""
        import io, multiprocessing, sys
        (closed := io.StringIO()).close()
        sys.stderr = {stderr}
        for _ in range(2):
            with gpusort._core.bars.bar("sort", is_long=True):
                pass
        sys.stderr = sys.__stderr__
        multiprocessing.set_start_method("spawn")
        print(len(__import__("threading").enumerate()))
    """
    assert run_python(code) == "1"


def test_a_bar_only_in_its_block_and_only_for_long_calls(gpu, small_pieces, capsys, monkeypatch):
    monkeypatch.setattr(dispatch, "LARGE_SIZE", 1000)
    a, threads = awkward("i4", LENGTH), threading.active_count()
    gpusort.set_memory_limit(40_000)
    gpusort.sort(a)
    with gpusort.progress():
        gpusort.sort(a[:999])
        assert capsys.readouterr().err == ""
        assert_same_bits(gpusort.sort(a), expected_sort(a))
    assert "sort: 100%" in capsys.readouterr().err
    assert threading.active_count() == threads


def test_a_bar_moves_while_the_work_goes_on(tmp_path, device, small_pieces, capsys, monkeypatch):
    def slowly(sorter_type):
        sort_excerpts = sorter_type.sort_excerpts
        monkeypatch.setattr(
            sorter_type, "sort_excerpts", lambda *x: (sort_excerpts(*x), time.sleep(0.02))
        )

    slowly(sorters.GpuSorter)
    slowly(numpy_rows.NumpySorter)
    monkeypatch.setattr(dispatch, "LARGE_SIZE", 1000)
    monkeypatch.setattr(bars, "_LONG_SECONDS", 0)
    monkeypatch.setattr(bars, "_REDRAW_SECONDS", 0.002)
    out = np.memmap(tmp_path / "out", "i4", "w+", shape=LENGTH)
    with gpusort.progress(), gpusort.use_memory_limit(40_000):
        gpusort.sort(awkward("i4", LENGTH), out=out)
    shares = list(map(int, re.findall(r"sort: +(\d+)%", capsys.readouterr().err)))
    assert shares == sorted(shares)
    assert len(set(shares)) > 3
    assert shares[-1] == 100


@pytest.mark.parametrize("shape", [(1 << 18,), (64, 4096)])
def test_the_runtime_moves_the_meter(gpu, shape):
    gpusort._native.tune_sort(min_batch_bytes=0)
    with bars.bar("sort"):
        gpusort.sort(np.zeros(shape, "i4"))
        assert 0.5 <= bars.meter()[0] <= 1
