"""Opens and creates .npy and raw files as memory maps.

NumPy does the reading and writing. This module checks each file first, so that an error can say
what is wrong with it.
"""

import math
import os
import re
import stat
import warnings
from pathlib import Path
from typing import BinaryIO, NoReturn

import numpy as np
from numpy.lib import format as npy

from .._core.maps import reserve
from .._core.types import Array, Dtype
from .file_formats import (
    ARROW,
    HEAD_BYTES,
    NPY,
    PARQUET,
    RAW,
    TEXT,
    Format,
    format_named,
    format_of,
    has_lines_of,
)

# A structured dtype of a few hundred fields already exceeds NumPy's own limit on a header.
_MAX_HEADER_BYTES = 1 << 20
# NumPy saves ml_dtypes' numbers as bytes with a byte order, and loads them as raw bytes.
_UNKNOWN_NUMBERS = re.compile(rb"'descr': '[<>]V\d+'")
_CSV_RECIPE = (
    'python -c "import pyarrow.csv as c, pyarrow.parquet as p; '
    """p.write_table(c.read_csv('IN.csv'), 'IN.parquet')\""""
)


def _refuse_other_format(path: Path, found: Format) -> NoReturn:
    cure = "load it in Python, and save the array with numpy.save"
    if found is TEXT:
        cure += f", or convert a CSV file to Parquet with: {_CSV_RECIPE}"
    raise ValueError(
        f"{path} is {found.description}, and only .npy, raw, Parquet and Arrow files can be "
        f"sorted; {cure}"
    )


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def file_bytes(path: Path) -> int:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file, so it cannot be mapped")
    return status.st_size


def _read_header(path: Path, file: BinaryIO) -> tuple[tuple[int, ...], Dtype]:
    start = file.read(len(npy.MAGIC_PREFIX))
    if start != npy.MAGIC_PREFIX:
        if npy.MAGIC_PREFIX.startswith(start):
            raise ValueError(f"{path} is truncated: it has only {len(start)} bytes")
        named = format_named(path)
        if found := format_of(head_of(path), file_bytes(path), None):
            _refuse_other_format(path, found)
        hint = ". A raw file needs --dtype" if named in (None, RAW) else ""
        raise ValueError(f"{path} is not a .npy file{hint}")
    file.seek(0)
    try:
        # A version 3 header differs from version 2 only in the encoding of the names of fields.
        is_first = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, dtype = read(file, max_header_size=_MAX_HEADER_BYTES)
    except OSError:
        raise
    except Exception as error:  # The header is parsed as Python, which can fail in many ways.
        state = "truncated" if str(error).startswith("EOF:") else "damaged"
        cause = (str(error) or type(error).__name__).splitlines()[0][:200]
        raise ValueError(f"{path} has a {state} header: {cause}") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"{path} has a damaged header: its shape is {shape}")
    return shape, dtype


def open_npy(path: Path) -> Array:
    size_bytes = file_bytes(path)
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        shape, dtype = _read_header(path, file)
        header_bytes = file.tell()
    size_bytes -= header_bytes
    if _UNKNOWN_NUMBERS.search(head_of(path)[:header_bytes]):
        raise ValueError(f"{path} holds numbers that NumPy lacks, such as bfloat16; save float32")
    if dtype.hasobject:
        raise ValueError(f"{path} holds pickled Python objects, which are never loaded")
    expected = math.prod(shape) * dtype.itemsize
    if size_bytes != expected:
        state = "truncated" if size_bytes < expected else "too long"
        raise ValueError(
            f"{path} is {state}: shape {shape} of {dtype} takes {expected} bytes, "
            f"but it has {size_bytes}"
        )
    try:
        keys: Array = np.load(path, "r" if size_bytes else None, max_header_size=_MAX_HEADER_BYTES)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} has a damaged header: {error}") from None
    return keys


def _raw_dtype(name: str) -> Dtype:
    try:
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        raise ValueError(f"--dtype must be a NumPy dtype, such as float32, not {name!r}") from None
    if dtype.hasobject or dtype.itemsize == 0:
        raise ValueError(f"--dtype must have a fixed size, which {name!r} does not")
    return dtype


def is_list_of_lines(path: Path, dtype: Dtype) -> bool:
    """Return whether the file is text in which each line is one raw string of `dtype`.

    A file with a name such as .csv does not count, because its first line may be a header.
    """
    is_table = format_named(path) is TEXT and path.suffix.lower() != ".txt"
    return not is_table and has_lines_of(head_of(path), dtype)


def open_raw(path: Path, dtype_name: str) -> Array:
    size_bytes, dtype = file_bytes(path), _raw_dtype(dtype_name)
    found = format_of(head_of(path), size_bytes, dtype, format_named(path) is TEXT)
    if found in (NPY, PARQUET, ARROW):
        raise ValueError(
            f"{path} is {found.description}, which has its own types; leave --dtype out"
        )
    if found and not (found is TEXT and is_list_of_lines(path, dtype)):
        _refuse_other_format(path, found)
    if size_bytes % dtype.itemsize:
        raise ValueError(
            f"{path} has a size of {size_bytes} bytes, which is not a multiple of the "
            f"{dtype.itemsize} bytes of {dtype}"
        )
    return np.memmap(path, dtype, "r") if size_bytes else np.empty(0, dtype)


def create(
    path: Path, shape: tuple[int, ...], dtype: Dtype, is_npy: bool, is_fortran: bool
) -> Array:
    """Create the file and return a writable map of it, with all its disk space reserved."""
    if math.prod(shape) * dtype.itemsize == 0:
        empty = np.empty(shape, dtype)
        with path.open("wb") as file:
            if is_npy:
                np.save(file, empty)
        return empty
    if is_npy:
        result: Array = npy.open_memmap(path, "w+", dtype, shape, is_fortran)
    else:
        result = np.memmap(path, dtype, "w+", shape=shape)
    with path.open("r+b") as file:
        reserve(file.fileno(), range(os.fstat(file.fileno()).st_size))
    return result
