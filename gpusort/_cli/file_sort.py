"""`gpusort sort`: from one mapped file into another."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .._arrays import numpy_sort
from .._arrays.operands import check_size
from .._core import bars, device_choice
from .._core.dispatch import run
from .._ops.sort_operations import HostSort
from . import array_files
from .file_formats import NPY, RAW, format_named
from .replacement import replacing


@contextlib.contextmanager
def explaining(action: str, path: Path) -> Iterator[None]:
    """In place of an error that names no file, or a draft that the user has never heard of."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot {action} {path}: {error.strerror or error}") from None


def _writes_npy(source: Path, destination: Path, is_raw: bool, is_text: bool) -> bool:
    """The result has the source's format, unless its name asks for .npy. No name may belie it."""
    names = [destination, Path(os.path.realpath(destination))]
    is_npy = not is_raw or NPY in map(format_named, names)
    # A .npy file may keep any name. That of a raw one may be all that tells of another format.
    if not is_raw and names[1] == Path(os.path.realpath(source)):
        return True
    for name in names:
        named = format_named(name)
        is_text_named = is_text and not is_npy and name.suffix.lower() == ".txt"
        if named and named is not (NPY if is_npy else RAW) and not is_text_named:
            result, ending = (NPY, ".npy") if is_npy else (RAW, ".bin or .npy")
            raise ValueError(
                f"the name {name} is for a file that is {named.description}, "
                f"but the result is {result.description}; give OUT the ending {ending}"
            )
    return is_npy


def sort_file(
    source: Path,
    destination: Path,
    *,
    raw_dtype: str | None = None,
    by: str | None = None,
    wants_indices: bool = False,
    descending: bool = False,
    device: str | None = None,
    shows_bar: bool = False,
) -> None:
    device_choice.choose(device)  # For its checks.
    with explaining("read", source):
        if raw_dtype is None:
            keys = array_files.open_npy(source)
        else:
            keys = array_files.open_raw(source, raw_dtype)
    if by is not None:
        raise ValueError(f"--by is for a Parquet or Arrow file, but {source} holds an array")
    if keys.ndim == 0:
        raise ValueError(f"{source} holds a single value, which has no axis to sort")
    check_size(keys)
    numpy_sort.check_direction(keys.dtype, descending)
    dtype = np.dtype(np.int64) if wants_indices else keys.dtype
    is_raw = raw_dtype is not None
    is_text = is_raw and array_files.is_list_of_lines(source, keys.dtype) and not wants_indices
    is_npy = _writes_npy(source, destination, is_raw, is_text)
    is_fortran = not keys.flags.c_contiguous and not wants_indices
    with contextlib.ExitStack() as stack:
        if shows_bar:
            stack.enter_context(bars.bar("argsort" if wants_indices else "sort", is_long=True))
        replacement = stack.enter_context(contextlib.ExitStack())
        with explaining("write", destination):
            draft = replacement.enter_context(replacing(destination))
            result = array_files.create(draft, keys.shape, dtype, is_npy, is_fortran)
        options = (None, None, None, descending, wants_indices)
        run(HostSort(np.asarray(keys), -1, *options, out=result), device)
        with explaining("write", destination):
            if isinstance(result, np.memmap):
                result.flush()
            replacement.close()
