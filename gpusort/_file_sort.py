"""`gpusort sort`: from one mapped file into another."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from . import _array_files, _device_choice, _numpy_sort, _progress
from ._dispatch import run
from ._replacement import replacing
from ._sort_jobs import ArgsortJob, SortJob


@contextlib.contextmanager
def _explaining(action: str, path: Path) -> Iterator[None]:
    """In place of an error that names no file, or a draft that the user has never heard of."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot {action} {path}: {error.strerror or error}") from None


def sort_file(
    source: Path,
    destination: Path,
    *,
    raw_dtype: str | None = None,
    wants_indices: bool = False,
    descending: bool = False,
    device: str | None = None,
    shows_bar: bool = False,
) -> None:
    """The result is a .npy file, unless the source is raw and `destination` has another suffix."""
    _device_choice.choose(device)  # For its checks.
    with _explaining("read", source):
        if raw_dtype is None:
            keys = _array_files.open_npy(source)
        else:
            keys = _array_files.open_raw(source, raw_dtype)
    if keys.ndim == 0:
        raise ValueError(f"{source} holds a single value, which has no axis to sort")
    _numpy_sort.check_direction(keys.dtype, descending)
    dtype = np.dtype(np.int64) if wants_indices else keys.dtype
    is_npy = raw_dtype is None or destination.suffix == ".npy"
    is_fortran = not keys.flags.c_contiguous and not wants_indices
    job_type = ArgsortJob if wants_indices else SortJob

    with contextlib.ExitStack() as stack:
        if shows_bar:
            stack.enter_context(_progress.bar(job_type.function, is_long=True))
        replacement = stack.enter_context(contextlib.ExitStack())
        with _explaining("write", destination):
            draft = replacement.enter_context(replacing(destination))
            result = _array_files.create(draft, keys.shape, dtype, is_npy, is_fortran)
        run(job_type(np.asarray(keys), -1, None, None, None, descending, result), device)
        with _explaining("write", destination):
            if isinstance(result, np.memmap):
                result.flush()
            replacement.close()
