"""`gpusort sort` for a Parquet or Arrow file."""

import contextlib
import csv
import os
from pathlib import Path
from typing import Any

import numpy as np

from .._core import bars, device_choice
from .._core.dispatch import run
from .._ops.tables.sort import TableArgsort, TableSort
from . import array_files
from .file_formats import ARROW, NPY, PARQUET, Format, format_named, format_of
from .file_sort import explaining
from .replacement import replacing


def table_format_of(source: Path) -> Format | None:
    """Return PARQUET or ARROW if the file's bytes say so, or only its name says anything."""
    if source.is_dir() and format_named(source) in (PARQUET, ARROW):
        raise ValueError(f"{source} is a folder, and only a table in one file can be sorted")
    with explaining("read", source):
        size_bytes = array_files.file_bytes(source)
        found = format_of(array_files.head_of(source), size_bytes, None) or format_named(source)
    return found if found in (PARQUET, ARROW) else None


def _check_name(source: Path, destination: Path, result: Format) -> None:
    """A table that is sorted in place may keep any name."""
    real = Path(os.path.realpath(destination))
    if result is not NPY and real == Path(os.path.realpath(source)):
        return
    for name in (destination, real):
        if (named := format_named(name)) not in (None, result):
            raise ValueError(
                f"the name {name} is for a file that is {named.description}, but the result is "
                f"{result.description}; give OUT the ending {result.suffixes.split()[0]}"
            )


def _names_in(by: str, known: list[str]) -> list[str]:
    """A name that has a comma is quoted as in CSV, unless it is the only one."""
    names = [by] if by in known else next(csv.reader([by], skipinitialspace=True))
    return [name if name in known else name.strip() for name in names]


def _read(source: Path, kind: Format, will_write: bool) -> Any:
    try:
        from . import table_files
    except ImportError as error:
        message = f"reading {kind.description} needs pyarrow: pip install 'gpusort[tables]'"
        raise ImportError(message, name="pyarrow") from error
    if kind is PARQUET:
        return table_files.read_parquet(source, kind.description, will_write)
    return table_files.read_arrow(source, kind.description)


def sort_table_file(
    source: Path,
    kind: Format,
    destination: Path,
    *,
    by: str | None,
    wants_indices: bool,
    descending: bool,
    device: str | None,
    shows_bar: bool,
) -> None:
    device_choice.choose(device)  # For its checks.
    _check_name(source, destination, NPY if wants_indices else kind)
    with contextlib.ExitStack() as stack:
        if shows_bar:
            stack.enter_context(bars.bar("argsort" if wants_indices else "sort", is_long=True))
        replacement = stack.enter_context(contextlib.ExitStack())
        with explaining("write", destination):
            draft = replacement.enter_context(replacing(destination))
        with bars.part(0, 1, 3):
            table, write = _read(source, kind, will_write=not wants_indices)
        names = None if by is None else _names_in(by, table.column_names)
        try:
            build = TableArgsort if wants_indices else TableSort
            operation = build(table, names, descending=descending, nulls="last")
        except KeyError as error:
            raise ValueError(f"{source}: {error.args[0]}") from None
        with bars.part(1, 2, 3):
            result = run(operation, device)
        del table, operation  # Writing needs memory too.
        with explaining("write", destination), bars.part(2, 3, 3):
            with draft.open("wb") as file:
                if wants_indices:
                    np.save(file, result)
                else:
                    write(result, file)
            replacement.close()
