"""`gpusort sort` takes no other format for raw, and writes none under another's name."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import re
import sqlite3
import struct
import subprocess
import sys
import tarfile
import wave
import zlib

import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest
import scipy.io
from PIL import Image

import gpusort
from gpusort.__main__ import main
from gpusort._cli import file_formats

from ..support import DTYPES, assert_same_bits, awkward

NUMBERS = np.arange(40, 0, -1) * 37
TABLE = pa.table({"x": NUMBERS})
LINES = "".join(f"{number}\n" for number in NUMBERS)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def write_wav(file):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(NUMBERS.astype("i2").tobytes())


def write_stream(file):
    with pa.ipc.new_stream(file, TABLE.schema) as stream:
        stream.write(TABLE)


def write_tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a"))


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (x)")
    content = connection.serialize()
    connection.close()
    return content


def image(name):
    return written(lambda file: Image.fromarray(np.eye(9, dtype="u1")).save(file, name))


def matlab_4(**variables):
    return written(lambda file: scipy.io.savemat(file, variables, format="4"))


def frames(*headers_and_lengths):
    return b"".join(bytes.fromhex(text).ljust(n, b"\0") for text, n in headers_and_lengths) * 5


TRIANGLE = struct.pack("<12fH", 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0)
HDF5 = b"\x89HDF\r\n\x1a\n" + bytes(88)
FILES = {
    "lines": ("text", LINES.encode()),
    "Windows lines": ("text", LINES.replace("\n", "\r\n").encode()),
    "old Mac lines": ("text", LINES.replace("\n", "\r").encode()),
    "one line": ("text", LINES.replace("\n", ",").encode()),
    "one short line": ("text", b"3 1 2 10"),
    "CSV": ("text", f"größe;名\n{LINES}".encode("utf-8-sig")),
    "Latin-1": ("text", f"größe €\n{LINES}".encode("cp1252")),
    "Cyrillic": ("text", "город;число\nМосква;1\nКазань;2\n".encode("cp1251")),  # noqa: RUF001
    **{code: ("text", LINES.encode(code)) for code in ("utf-16", "utf-16-be", "utf-32")},
    "Chinese": ("text", "你好\n世界\n".encode()),
    "a stray byte": ("text", f"{LINES}\0{LINES}".encode()),
    "zlib": ("zlib", zlib.compress(LINES.encode())),
    "lzma": ("compressed", lzma.compress(LINES.encode(), lzma.FORMAT_ALONE)),
    "JSON": ("text", json.dumps({"x": [3, 1, 2]}).encode()),
    "npz": ("npz", written(lambda file: np.savez(file, NUMBERS))),
    "HDF5": ("HDF5", HDF5),
    "HDF5 with a block": ("HDF5", bytes(1024) + HDF5),
    "WAV": ("WAV", written(write_wav)),
    "Parquet": ("Parquet", written(lambda file: pa.parquet.write_table(TABLE, file))),
    "Feather": ("Arrow", written(lambda file: pa.ipc.new_file(file, TABLE.schema).close())),
    "Arrow stream": ("Arrow", written(write_stream)),
    "ORC": ("ORC", written(lambda file: pa.orc.write_table(TABLE, file))),
    "MATLAB": ("MATLAB", written(lambda file: scipy.io.savemat(file, {"x": NUMBERS}))),
    "MATLAB 4": ("MATLAB", matlab_4(x=NUMBERS.astype("i2"), word="text", z=NUMBERS * 1j)),
    "long MATLAB 4": ("MATLAB", matlab_4(x=np.arange(9000.0), y=1.0)),
    "big-endian MATLAB 4": ("MATLAB", struct.pack(">5i4sd", 1000, 1, 1, 0, 4, b"abc", 2)),
    **{f"STL {n}": ("mesh", struct.pack("<80xI", n) + TRIANGLE * n) for n in (2, 2000)},
    "MP3": ("audio", frames(("fffb9064", 417), ("fffb9264", 418), ("fffbe064", 1044))),
    "MP3 at 8 kHz": ("audio", frames(("ffe318c4", 72))),
    "AAC": ("audio", frames(("fff150800c9ffc", 100))),
    **{f"pickle {n}": ("pickle", pickle.dumps(NUMBERS, n)) for n in range(6)},
    "gzip": ("gzip", gzip.compress(LINES.encode())),
    "bzip2": ("compressed", bz2.compress(LINES.encode())),
    "xz": ("compressed", lzma.compress(LINES.encode())),
    "zstd": ("compressed", pa.compress(LINES.encode(), "zstd", asbytes=True)),
    "tar": ("tar", written(write_tar)),
    "SQLite": ("database", database()),
    **{name: ("image", image(name)) for name in ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM")},
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(capsys, *arguments):
    assert main(["sort", *arguments]) == 1
    return capsys.readouterr().err


@pytest.mark.parametrize("name", FILES)
def test_another_format_is_never_raw(tmp_path, capsys, name):
    description, content = FILES[name]
    (path := tmp_path / "n.bin").write_bytes(content)
    is_table = description in ("Parquet", "Arrow")
    for dtype in [*[None] * (not is_table), "int32", "uint8", "float64"]:
        message = refusal(capsys, "n.bin", "-o", "n.bin", *(["--dtype", dtype] if dtype else []))
        assert re.match(f"gpusort: n.bin is [^;]*{description}", message)
        assert ("leave --dtype out" in message) if is_table else ("--dtype" not in message)
        assert path.read_bytes() == content


RAW_ARRAYS = [
    *(awkward(dtype, 300) for dtype in DTYPES),
    *(np.arange(start, start + 50).astype(dtype) for dtype in DTYPES[1:11] for start in (0, 48)),
    *(np.full(9, value, dtype) for dtype in ("u1", "i2", "i4") for value in (0, 10, 32, 65)),
    np.int32([-1, 16, 0, 5]),
    np.arange(271, dtype="i4"),  # Its size is that of an STL file of 20 triangles.
    np.int32([0, 3, 1, 0, 2, 97, *range(30)]),  # It starts as a MATLAB variable "a" does.
    np.int16([-1025, 0x6490, *range(2000)]),  # It starts as a frame of MP3 does.
    np.int32([10, 49, 10, 50, 10]),
    np.float32([0.01, 8.8, 0.1, 0.04, 1.1] * 9),
    np.int32([0x0280, 0x0380, 0x088B1F]),
    np.random.default_rng(0).normal(127.5, 30, 9000).astype("u1"),
    np.random.default_rng(0).integers(10, 100, 9000).astype("i2"),
    np.frombuffer(b"GATTACA" * 9, "u1"),
    np.array(["pear, ripe", "fig", "10 apples"], "S16"),
    *(np.array([word, "mustard"] * 9, "S16") for word in ("root", "ORCA", "caffeine", "PARENT")),
    np.array(["mustard"] * 20, "S16"),
    np.array([b"pear", b"figs", b"3, 4"]),
    np.array(["12\n", "11\n", "10\n"]),
]


@pytest.mark.parametrize("a", RAW_ARRAYS, ids=range(len(RAW_ARRAYS)))
def test_raw_files_are_sorted_in_place(a):
    a.tofile("a.dat")
    assert main(["sort", "a.dat", "-o", "a.dat", "--dtype", a.dtype.str]) == 0
    with np.errstate(invalid="ignore"):  # NumPy 2.0 warns when it compares signalling NaNs.
        np.testing.assert_array_equal(np.fromfile("a.dat", a.dtype), np.sort(a))


@pytest.mark.parametrize("name", ["a.mat", "a.joblib", "a.mp3", "a.stl"])
def test_a_raw_file_is_not_written_under_the_name_of_a_format(capsys, name):
    NUMBERS.tofile(name)
    assert "the name" in refusal(capsys, name, "-o", name, "--dtype", "i8")
    assert_same_bits(np.fromfile(name, "i8"), NUMBERS)


@pytest.mark.parametrize("content", [b"name,age,city", "да\nнет\n".encode("cp1251"), b"GATTACA"])  # noqa: RUF001
def test_a_name_settles_what_may_be_text(tmp_path, capsys, content):
    (tmp_path / "a.csv").write_bytes(content)
    assert "is text" in refusal(capsys, "a.csv", "-o", "b.bin", "--dtype", "u1")


def test_random_bytes_are_raw():
    rng = np.random.default_rng(0)
    starts = [
        b"",
        b"\x80\x02",
        b"\x80\x04",
        b"PK",
        b"BM",
        b"\x1f\x8b\x08",
        b"\xff\xd8",
        b"\xff\xfe",
    ]
    heads = [start + rng.bytes(2000) for start in starts for _ in range(300)]
    assert not any(file_formats.format_of(head, len(head), np.dtype("i2")) for head in heads)


def test_lines_of_one_length_are_strings(tmp_path, capsys):
    for name in ("a.txt", "a.csv"):
        (tmp_path / name).write_text("30\n10\n20\n")
    assert main(["sort", "a.txt", "-o", "a.txt", "--dtype", "S3"]) == 0
    assert (tmp_path / "a.txt").read_text() == "10\n20\n30\n"
    assert "is text" in refusal(capsys, "a.txt", "-o", "b.bin", "--dtype", "S1")
    assert "is text" in refusal(capsys, "a.csv", "-o", "b.bin", "--dtype", "S3")


def test_no_format_under_anothers_name(tmp_path, capsys):
    np.save("a.npy", NUMBERS)
    NUMBERS.tofile("a.bin")
    raw = ["a.bin", "--dtype", "i8"]
    (tmp_path / "link").symlink_to("target.csv")
    for name in ("out.csv", "out.npz", "OUT.TXT", "out.npy.gz", "out.h5", "out.wav", "link"):
        for source in (["a.npy"], raw):
            assert "the name" in refusal(capsys, *source, "-o", name)
    assert "raw" in refusal(capsys, "a.npy", "-o", "out.raw")
    assert sorted(os.listdir()) == ["a.bin", "a.npy", "link"]  # noqa: PTH208
    assert main(["sort", *raw, "-o", "OUT.NPY"]) == 0
    assert_same_bits(np.load("OUT.NPY"), np.sort(NUMBERS))
    assert main(["bench", "--json", "out.csv"]) == 1
    assert "under the name out.csv" in capsys.readouterr().err


def into_a_log(tmp_path, *arguments):
    (log := tmp_path / "log.bin").write_bytes(b"earlier\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with log.open("ab") as stream:
        command = [sys.executable, "-m", "gpusort", *arguments]
        done = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, env=environment)
    return done, log.read_bytes()


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/proc/self/fd/1", "link"])
def test_a_stream_is_no_file_to_replace(tmp_path, name):
    np.save("a.npy", NUMBERS)
    (tmp_path / "link").symlink_to("/dev/fd/1")
    done, log = into_a_log(tmp_path, "sort", "a.npy", "-o", name)
    assert (done.returncode, log) == (1, b"earlier\n")
    assert b"names a stream" in done.stderr
    assert not (tmp_path / "-").exists()


def test_a_benchmark_adds_to_a_stream(tmp_path):
    options = "--sizes 8 --peers none --functions sort --dtypes int32 --only round-trip"
    done, log = into_a_log(tmp_path, "bench", *options.split(), "--csv", "/dev/stdout")
    assert done.returncode == 0
    assert log.startswith(b"earlier\n")
    assert b"format_version" in log


@pytest.mark.timeout(20)
@pytest.mark.parametrize("descr", ["|V0", [], [("a", "<i4", (0,))]])
def test_endless_elements_of_no_size(capsys, descr):
    with open("a.npy", "wb") as file:  # noqa: PTH123
        header = {"descr": descr, "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "the limit is 16777216" in refusal(capsys, "a.npy", "-o", "b.npy")
    for function in (gpusort.sort, gpusort.argsort, gpusort.unique, gpusort.rankdata):
        with pytest.raises(ValueError, match="elements of no size"):
            function(np.empty(10**12, np.lib.format.descr_to_dtype(descr)))


def test_saved_bfloat16_is_not_sorted_as_bytes(capsys):
    np.save("a.npy", np.array([1, -2], ml_dtypes.bfloat16))
    assert "bfloat16" in refusal(capsys, "a.npy", "-o", "b.npy")
