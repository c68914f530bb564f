"""Mapped arrays, temporary files, and the host's memory."""

import errno
import mmap
import os

import ml_dtypes
import numpy as np
import pytest

import gpusort
from gpusort._core import host, maps
from gpusort._external import merge, numpy_rows, sorters, storage

from ..ops.rows.support import RECORD_DTYPES, assert_equal, tied
from ..support import (
    ON_STANDIN,
    assert_same_bits,
    awkward,
    expected_sort,
    run_python,
    without_standin,
)
from .support import LENGTH, files_held_in, mapped


@pytest.fixture
def temporaries(tmp_path, monkeypatch, device, small_pieces):
    """Rows go in pieces, and beside a mapped result every temporary array is a file in here."""
    folder = tmp_path / "temporaries"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(storage, "MIN_ROOM_BYTES", 0)
    monkeypatch.setattr(storage, "MAX_BOUNDED_BYTES", 0)
    gpusort.set_memory_limit(40_000)
    yield folder
    assert files_held_in(folder) == []


def on_each_excerpt(monkeypatch, action):
    def after(sorter_type):
        sort_excerpts = sorter_type.sort_excerpts

        def replacement(*arguments):
            sort_excerpts(*arguments)
            action()

        monkeypatch.setattr(sorter_type, "sort_excerpts", replacement)

    after(sorters.GpuSorter)
    after(numpy_rows.NumpySorter)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((LENGTH,), 0), ((70, 300), None), ((2, 7001), 1), ((7001, 2), 0), ((3, 400, 20), 2)],
)
@pytest.mark.parametrize("descending", [False, True])
def test_from_one_map_into_another(tmp_path, temporaries, shape, axis, descending):
    a = np.asfortranarray(awkward("f4", shape))
    expected = expected_sort(a, axis, descending)
    source, out = (
        mapped(tmp_path / "a.npy", a, "r"),
        mapped(tmp_path / "b.npy", 0 * expected.view("i4")),
    )
    gpusort.sort(source, axis, stable=True, descending=descending, out=out.view("f4"))
    assert_same_bits(np.load(tmp_path / "b.npy").view("f4"), expected)


@pytest.mark.parametrize("dtype", ["U3", RECORD_DTYPES[6]], ids=str)
def test_records_in_place(tmp_path, temporaries, dtype):
    a = tied(dtype, 5003)
    order = a.dtype.names and "c"
    on_disk = mapped(tmp_path / "a.npy", a)
    gpusort.sort(on_disk, order=order, stable=True, out=on_disk)
    assert_equal(np.load(tmp_path / "a.npy"), np.sort(a, order=order, stable=True))


def test_temporary_files_are_under_tmpdir_and_have_no_name(tmp_path, temporaries, monkeypatch):
    a, seen = mapped(tmp_path / "a.npy", awkward("i8", LENGTH)), []
    on_each_excerpt(monkeypatch, lambda: seen.append(files_held_in(temporaries)))
    gpusort.sort(a, out=a)
    assert all(seen)
    assert all(isinstance(entry, str) for entries in seen for entry in entries)


def test_files_take_over_when_the_ram_is_short(gpu, small_pieces, tmp_path, monkeypatch):
    a, seen = awkward("i8", LENGTH), []
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(storage, "MIN_ROOM_BYTES", 0)
    on_each_excerpt(monkeypatch, lambda: seen.append(files_held_in(tmp_path)))
    gpusort.set_memory_limit(40_000)
    gpusort.release_memory()
    gpusort.sort(a)
    assert not any(seen)
    monkeypatch.setattr(host, "available_ram", lambda: 2 * a.nbytes)
    assert_same_bits(gpusort.sort(a), np.sort(a))
    assert seen[-1]


@pytest.mark.parametrize("is_second_map", [False, True])
def test_the_only_copy_survives_an_interruption_at_any_point(
    tmp_path, temporaries, monkeypatch, is_second_map
):
    a = awkward("i8", 6007)
    out = mapped(tmp_path / "a.npy", a)
    source, kept, steps_left = (
        np.load(tmp_path / "a.npy", mmap_mode="r") if is_second_map else out,
        [],
        0,
    )

    def interrupt():
        nonlocal steps_left
        steps_left -= 1
        if steps_left == 0:
            raise KeyboardInterrupt

    on_each_excerpt(monkeypatch, interrupt)
    while steps_left == 0:
        steps_left = len(kept) + 1
        assert_same_bits(np.load(tmp_path / "a.npy"), a)
        assert files_held_in(temporaries) == []
        try:
            gpusort.sort(source, out=out)
        except KeyboardInterrupt as error:
            kept.append(error)
    assert len(kept) > 3
    assert_same_bits(np.load(tmp_path / "a.npy"), np.sort(a))


def test_a_full_or_missing_tmpdir_is_named(tmp_path, temporaries, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    a = awkward("i8", LENGTH)
    on_disk = mapped(tmp_path / "a.npy", a)
    monkeypatch.setattr(os, "posix_fallocate", no_room)
    with pytest.raises(
        OSError, match=r"156\.3 KiB in .*temporaries: No space.*set TMPDIR"
    ) as caught:
        gpusort.sort(on_disk, out=on_disk)
    assert caught.value.errno == errno.ENOSPC
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(FileNotFoundError, match="missing"):
        gpusort.sort(on_disk, out=on_disk)
    assert_same_bits(np.asarray(on_disk), a)


def test_a_kept_error_keeps_no_file_whichever_one_was_refused(tmp_path, temporaries, monkeypatch):
    def reserve(descriptor, _, size):
        nonlocal files_left
        os.ftruncate(descriptor, size)
        files_left -= 1
        if files_left == 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(merge, "MAX_FAN_IN", 2)
    monkeypatch.setattr(os, "posix_fallocate", reserve)
    a, kept, files_left = mapped(tmp_path / "a.npy", awkward("i8", 5003)), [], 0
    while files_left == 0:
        files_left = len(kept) + 1
        try:
            gpusort.sort(a, out=a)
        except OSError as error:
            kept.append(error)
        assert files_held_in(temporaries) == []
    assert len(kept) > 3


def test_an_unstable_sort_keeps_every_field(tmp_path, temporaries):
    a = np.zeros(5003, "f4,f4")
    a["f0"], a["f1"] = np.random.default_rng(0).choice([0.0, -0.0], (2, len(a)))
    out = gpusort.sort(a, out=mapped(tmp_path / "a.npy", a))
    assert_same_bits(np.sort(out.view("u8")), np.sort(a.view("u8")))


def test_maps_are_known_by_their_file_and_not_by_its_name(tmp_path, monkeypatch):
    first, other = (mapped(tmp_path / name, np.zeros(9)) for name in ("a.npy", "b.npy"))
    with (tmp_path / "a.npy").open("r+b") as file:
        second = np.frombuffer(mmap.mmap(file.fileno(), 0))
    (tmp_path / "a.npy").unlink()
    in_memory = np.frombuffer(mmap.mmap(-1, 4096))
    assert [maps.may_share_storage(first, a) for a in (second, other, in_memory)] == [1, 0, 0]
    assert [maps.is_on_disk(a) for a in (second, in_memory, np.zeros(9))] == [1, 0, 0]
    monkeypatch.setattr(maps, "MAPS", tmp_path / "missing")
    assert maps.may_share_storage(first, other)


UNDER_A_CAP = """
    import resource
    from gpusort._core import host

    with gpusort.use_device(DEVICE):
        gpusort.sort(np.zeros(1 << 20, "u1"))  # Starts CUDA and the workers.
    cap = host._read_sizes(host.PROCESS_STATUS).get("VmData", 0) + SPARE
    length = cap  # Of four bytes each.
    a = np.memmap(FOLDER + "/a", "u4", "w+", shape=length)
    out = np.memmap(FOLDER + "/b", "u4", "w+", shape=length)
    step = 1 << 18
    for first in range(0, length, step):  # A permutation, since the factor is a prime.
        a[first : first + step] = np.arange(first, min(first + step, length)) * 2147483647 % length
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    with gpusort.use_memory_limit("64MiB"):
        gpusort.sort(a, out=out, device=DEVICE)
    for first in range(0, length, step):
        assert np.all(out[first : first + step] == np.arange(first, min(first + step, length)))
    print(a.nbytes // cap)
"""


def test_a_file_four_times_the_cap_on_private_memory(tmp_path, device):
    if ON_STANDIN and device != "cpu":
        pytest.skip("the stand-in's device memory would count against the cap")
    settings = f"DEVICE, FOLDER, SPARE = {device!r}, {str(tmp_path)!r}, 48 << 20"
    imports = f"import numpy as np, gpusort\n{settings}"
    environment = {"TMPDIR": str(tmp_path), "OPENBLAS_NUM_THREADS": "1", "GPUSORT_NUM_THREADS": "4"}
    assert run_python(UNDER_A_CAP, 600, imports, **environment | without_standin()) == "4"


def test_a_freed_temporary_gives_its_room_back():
    temporaries, shape = storage.Storage(), (storage.MIN_ROOM_BYTES,)
    temporaries._room_bytes = 0
    view = temporaries.empty(shape, np.dtype("u1"))[1:]
    assert isinstance(temporaries.empty(shape, np.dtype("u1")).base, mmap.mmap)
    del view
    assert temporaries.empty(shape, np.dtype("u1")).flags.owndata


@pytest.mark.parametrize("length", [7, LENGTH])
def test_bfloat16_goes_into_a_file_piece_by_piece(tmp_path, small_pieces, length):
    exact = (np.arange(length) * 37 % 101 - 50).astype("f4")
    exact[::5] = np.nan
    out = np.memmap(tmp_path / "out", ml_dtypes.bfloat16, "w+", shape=length)
    gpusort.sort(exact.astype(out.dtype), descending=True, out=out, device="cpu")
    np.testing.assert_array_equal(out.astype("f4"), expected_sort(exact, descending=True))
