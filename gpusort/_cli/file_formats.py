"""Recognises other formats by a file's first bytes or by its name, so they are not sorted as raw.

A raw file may hold anything, so each signature here has at least four fixed bytes, and none is a
common number or word. General libraries for this are unsuitable, because they match signatures such
as 01 00 00 00.
"""

import codecs
import contextlib
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .._core.types import Dtype
from .file_layouts import is_audio_stream, is_binary_stl, is_matlab_4

# A file's *head* is this many bytes from its start. Nothing after the head is examined.
HEAD_BYTES = 1 << 16
_MAX_DECODED_BYTES = 1 << 20


class Format(NamedTuple):
    description: str  # The words that follow "the file is" in an error message.
    suffixes: str
    matches: Callable[[bytes], object] = lambda _: False
    has_layout: Callable[[bytes, int], bool] = lambda _head, _size: False


def _starts(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


def _is_deflated(head: bytes) -> bool:
    """Return whether the head decodes as gzip or zlib, whose signatures are too short to trust."""
    with contextlib.suppress(zlib.error):
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        decoded = stream.decompress(head, _MAX_DECODED_BYTES)
        return stream.eof or (len(head) == HEAD_BYTES and bool(decoded))
    return False


NPY = Format("a .npy file", ".npy", _starts(rb"\x93NUMPY"))
TEXT = Format(
    "text",
    ".txt .text .csv .tsv .tab .psv .json .jsonl .ndjson .xml .html .htm .yaml .yml .toml .md",
)
PARQUET = Format("a Parquet file", ".parquet .parq .pq", _starts(rb"PAR1\x15|PARE[^\0A-Za-z]"))
ARROW = Format(
    "an Arrow or Feather file",
    ".arrow .arrows .feather .ipc",
    _starts(rb"ARROW1|FEA1|\xff{4}...\0[\x04\x10\x14]\0\0\0.{0,14}[\x0a\x0c\x0e]\0[\x0b-\x14]\0"),
)
_BINARY_FORMATS = (
    NPY,
    Format(
        "a .npz or zip archive",
        ".npz .zip .xlsx .xlsm .ods .docx .pt .pth",
        _starts(rb"PK(\x03\x04|\x05\x06|\x07\x08)"),
    ),
    Format(
        "a pickle, which is never loaded",
        ".pkl .pickle .joblib",
        _starts(
            rb"\x80([\x04\x05]\x95.{4}\0{4}|[\x02-\x05](c[\w.]+\n|[\]}](q\0|\x94)|\x8a\nl))"
            rb"|c[\w.]+\n\w+\n[(pq]"
        ),
    ),
    Format("a MATLAB file", ".mat", _starts(rb"MATLAB \d\.\d MAT-file"), is_matlab_4),
    # A user block may precede the signature. Its size is a power of two from 512 bytes up.
    Format("an HDF5 file", ".h5 .hdf5 .hdf .he5 .h5ad", _starts(rb"(.{512})*?\x89HDF\r\n\x1a\n")),
    Format("an HDF4 file", ".h4 .hdf4", _starts(rb"\x0e\x03\x13\x01")),
    Format("a NetCDF file", ".nc .nc4 .cdf", _starts(rb"CDF[\x01\x02\x05]")),
    PARQUET,
    ARROW,
    Format("an ORC file", ".orc", _starts(rb"ORC(..\0)?\n.[\n\x12]")),
    Format("an Avro file", ".avro", _starts(rb"Obj\x01")),
    Format(
        "a database",
        ".sqlite .sqlite3 .db .duckdb",
        _starts(rb"SQLite format 3\0|.{8}DUCK[\x01-\x50]\0{7}"),
    ),
    Format("an Office document", ".xls .doc", _starts(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")),
    Format(
        "a file of R, SAS, SPSS or Stata",
        ".rds .rdata .sas7bdat .sav .dta",
        _starts(rb"RD[ABX]\d\n|X\n\0\0\0[\x02\x03]|\0{12}\xc2\xea\x81\x60|\$FL[23]|<stata_dta>"),
    ),
    Format("a file of model weights", ".safetensors .gguf", _starts(rb'.{4}\0{4}\{"|GGUF')),
    Format("a FITS file", ".fits .fit", _starts(rb"SIMPLE  =")),
    Format("a GRIB file", ".grib .grib2 .grb", _starts(rb"GRIB...[\x01\x02]")),
    Format("a ROOT file", ".root", _starts(rb"root\0[\0\x0f\x10][^\0]")),
    Format("a TDMS file", ".tdms", _starts(rb"TDSm")),
    Format(
        "a point cloud or mesh",
        ".las .laz .ply .stl .vtk",
        _starts(rb"LASF|ply\r?\n|# vtk "),
        is_binary_stl,
    ),
    Format(
        "a packet capture", ".pcap .pcapng", _starts(rb"(\xd4\xc3|M<)\xb2\xa1|\n\r\r\n.{4}M<\+\x1a")
    ),
    Format(
        "a WAV file", ".wav .wave .w64", _starts(rb"(RIF[FX]|RF64|BW64).{4}WAVE|riff\.\x91\xcf")
    ),
    Format(
        "an audio or video file",
        ".aac .aif .aiff .au .caf .flac .ogg .opus .mp3 .m4a .mp4 .mov .mkv .webm .avi",
        _starts(
            rb"FORM.{4}AIF|\.snd|caff\0\x01|fLaC|OggS|ID3[\x02-\x04]\0|.{4}ftyp|\x1aE\xdf\xa3"
            rb"|RIFF.{4}AVI |\xff[\xe2-\xfb]..\0{9,32}(Xing|Info)"
        ),
        is_audio_stream,
    ),
    Format(
        "an image",
        ".png .jpg .jpeg .gif .tif .tiff .bmp .webp .exr .pgm .ppm .dcm .nii .nrrd .mrc .svg",
        _starts(
            rb"\x89PNG|\xff\xd8\xff(\xe0..JF|\xe1..(Ex|ht)|\xdb\0[C\x84]|\xee..Ad|\xe2..IC)|GIF8[79]a"
            rb"|II\*\0|MM\0\*|II\+\0\x08\0|MM\0\+\0\x08|BM.{4}\0{4}..\0\0[\x0c\x28\x6c\x7c]\0\0\0"
            rb"|RIFF.{4}WEBP|v/1\x01|P[56]\s+(#.*?\n)?\d+\s+\d+\s|.{128}DICM|.{344}n\+1\0|NRRD0"
            rb"|.{208}MAP [DA\x11]{2}\0\0"
        ),
    ),
    Format("a PDF document", ".pdf", _starts(rb"%PDF-")),
    Format("compressed with gzip or zlib", ".gz .tgz", _is_deflated),
    Format(
        "compressed",
        ".bz2 .lzma .xz .zst .lz4 .7z .rar",
        _starts(
            rb"\]\0\0..\xff{8}|BZh\d1AY&SY|\xfd7zXZ\0|\(\xb5/\xfd|\x04\"M\x18|7z\xbc\xaf'\x1c"
            rb"|Rar!\x1a\x07"
        ),
    ),
    Format("a tar archive", ".tar .sigmf", _starts(rb".{257}ustar(\x0000|  \0)")),
    Format("a program", ".so .exe", _starts(rb"\x7fELF")),
    Format("a Zarr store", ".zarr"),
)
# These suffixes promise raw values. A suffix that this file does not list promises nothing.
RAW = Format("raw", ".raw .bin .pcm .sigmf-data")

_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0e-\x19\x1c-\x1f\x7f]")
_LINE_END = re.compile(r"\r\n?|\n")
_LIST_OR_MARKUP = re.compile(r"[-+.\deE\s,;|]*\d[\s,;|][-+.\deE\s,;|]*\Z|\s*[\[{<][\s\w\"\[{?!-]")
_WORD = re.compile(r"[0-9A-Za-z\u0370-\uffff]")
_WIDE_LINES = re.compile(r"([^\n]+\n){3}")
# Text may have the odd control character, but a tenth of random bytes are control characters.
_MAX_CONTROL_SHARE = 0.01
_NUMBER_FIELD = re.compile(r"(^|[,;\t ])-?[0-9]+([.,][0-9]+)?([,;\t ]|$)")
# Most bytes are printable in some code page, so text that is not UTF-8 must be a table, or have at
# most this share of bytes outside ASCII.
_MAX_OTHER_SHARE = 0.2


def _decoded(head: bytes, encoding: str) -> str | None:
    """Return the head as text, or None if it is not printable. It may end within a character."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeError:
        return None
    control_count = len(_CONTROL_CHARACTER.findall(text))
    return text if text and control_count <= _MAX_CONTROL_SHARE * len(text) else None


def _narrow_text(head: bytes) -> str | None:
    """Return the head as text in UTF-8 or in a one-byte code page, or None if it is neither."""
    if text := _decoded(head, "utf-8"):
        return text
    text = _decoded(head, "latin-1") or ""
    lines = _LINE_END.split(text)
    is_mostly_ascii = sum(byte > 127 for byte in head) <= _MAX_OTHER_SHARE * len(head)
    is_table = 2 * sum(bool(_NUMBER_FIELD.search(line)) for line in lines) >= len(lines)
    return text if len(lines) > 2 and (is_mostly_ascii or is_table) else None


def _is_wide_text(head: bytes) -> bool:
    """Return whether the head is text in UTF-16 or UTF-32.

    Small integers look like those encodings, so the text must have a byte order mark, or be lines
    of ASCII.
    """
    for encoding in _WIDE_ENCODINGS:
        text = _decoded(head, encoding) or ""
        if text.startswith("\ufeff") and re.search(r"[\s,;]", text) and _WORD.search(text):
            return True
        if text.isascii() and _WIDE_LINES.match(text):
            return True
    return False


def has_lines_of(head: bytes, dtype: Dtype) -> bool:
    """Return whether each string of `dtype` is one line, so that sorting keeps the lines whole."""
    length = dtype.itemsize
    ends = range(length - 1, len(head), length)
    has_them = all(head[end] == ord("\n") for end in ends) and head.count(b"\n") == len(ends)
    return dtype.kind in "SV" and length > 1 and has_them


def _is_text(head: bytes, dtype: Dtype | None) -> bool:
    text = _narrow_text(head)
    if text is None:
        return (dtype is None or dtype.kind != "U") and _is_wide_text(head)
    if dtype is None:
        return True
    if not _WORD.search(text):
        return False
    if _LINE_END.search(text):
        return True
    if dtype.kind in "SV":  # Raw strings are printable too, so they prove nothing.
        return False
    return bool(_LIST_OR_MARKUP.match(text)) or (dtype.itemsize > 1 and len(set(text)) > 16)


def format_of(
    head: bytes, size: int, dtype: Dtype | None, is_named_text: bool = False
) -> Format | None:
    """Return the format of a file of `size` bytes, or None if it may be raw values of `dtype`."""
    known = next((f for f in _BINARY_FORMATS if f.matches(head) or f.has_layout(head, size)), None)
    # Under a name such as .csv, the bytes need only be printable in some encoding.
    encodings = ("utf-8", "latin-1", *_WIDE_ENCODINGS) if is_named_text else ()
    is_text = _is_text(head, dtype) or any(_decoded(head, encoding) for encoding in encodings)
    return known or (TEXT if is_text else None)


def format_named(path: Path) -> Format | None:
    """Return the format that the suffix of `path` promises, or None."""
    name = path.name.lower()
    formats = (*_BINARY_FORMATS, TEXT, RAW)
    return next((one for one in formats if name.endswith(tuple(one.suffixes.split()))), None)
