"""Holds a benchmark's figures, and presents them as rows, files, tables and a plot."""

import csv
import html
import io
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .._core.display import html_table, text_table
from ._crossovers import Crossover, find_crossovers
from ._plots import draw
from ._tables import tables_of

FORMAT_VERSION = 1

# Every suite writes all these columns, so that the files of different suites can be joined.
_CSV_COLUMNS = (
    *("format_version", "suite", "gpu", "table", "function", "dtype", "distribution", "size"),
    *("row_length", "resident", "keeps_results", "implementation", "seconds", "runs"),
    *("error", "shape", "flops", "job", "memory_limit", "peak_bytes", "cores"),
)


@dataclass(repr=False)
class Results:
    """What `run` measured. It prints, and shows in a notebook, as tables.

    Attributes
    ----------
    suite : str
    machine : dict
        The hardware and the versions.
    rows : list of dict
        One for each figure, with ``table`` (its title), ``function``, ``dtype``,
        ``distribution``, ``size``, ``row_length``, ``resident``, ``keeps_results``,
        ``implementation``, ``seconds`` (a median) and ``runs``. Those of ``"fft"`` and ``"gemm"``
        also have ``error``, in the 2-norm and relative to double precision, and the latter
        ``shape`` and ``flops``. Those of ``"jobs"``, ``"unchanged"``, ``"tables"`` and ``"large"``
        have ``job``, a description, and the last two ``memory_limit`` and ``peak_bytes``, of device
        memory.
    notes : list of str
        What was left out, and why.
    crossovers : list of dict
        For each round trip that was timed at several sizes, the ``size`` at which the GPU
        overtakes the CPU, between ``slower_at`` and ``faster_from``. Outside the sizes that were
        timed, it and one of those two are None.
    """

    __module__ = "gpusort.bench"

    suite: str
    machine: dict[str, Any]
    rows: list[dict[str, Any]]
    notes: list[str]

    @property
    def crossovers(self) -> list[dict[str, Any]]:
        return list(map(asdict, _crossovers(self)))

    def to_json(self, path: str | os.PathLike[str]) -> None:
        """Save the attributes, and the version of the format."""
        Path(path).write_text(as_json(self))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Save the rows, each with the version of the format, the suite and the GPU's name."""
        Path(path).write_text(as_csv(self))

    def plot(self) -> Any:
        """Return a Matplotlib figure with a panel for each table. Needs the extra ``bench``."""
        return draw(tables_of(self.rows), _crossovers(self), _heading(self.machine)[0])

    def __repr__(self) -> str:
        return "\n\n".join(sections(self) + closing(self))

    def _repr_html_(self) -> str:
        def paragraph(text: str) -> str:
            return f"<p>{html.escape(text).replace(chr(10), '<br>')}</p>"

        tables = [html_table(x.grid(), f"{x.title} (ms)") for x in tables_of(self.rows)]
        heading = paragraph("\n".join(_heading(self.machine)))
        return "".join([heading, *tables, *map(paragraph, closing(self))])


def _crossovers(results: Results) -> list[Crossover]:
    return find_crossovers(results.rows) if results.machine["gpu"] else []


def as_json(results: Results) -> str:
    document = {"format_version": FORMAT_VERSION, **asdict(results)}
    return json.dumps(document | {"crossovers": results.crossovers}, indent=1) + "\n"


def as_csv(results: Results) -> str:
    shared = {
        "format_version": FORMAT_VERSION,
        "suite": results.suite,
        "gpu": results.machine["gpu"],
    }
    writer = csv.DictWriter(text := io.StringIO(), _CSV_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(shared | row for row in results.rows)
    return text.getvalue()


def sections(results: Results) -> list[str]:
    """Return the text of the heading, and then that of each table."""
    tables = [f"{x.title} (ms)\n{text_table(x.grid())}" for x in tables_of(results.rows)]
    return ["\n".join(_heading(results.machine)), *tables]


def closing(results: Results) -> list[str]:
    """Return the paragraphs that follow the tables."""
    return ["\n".join(map(str, lines)) for lines in (_crossovers(results), results.notes) if lines]


def _heading(machine: dict[str, Any]) -> list[str]:
    versions = {"gpusort": machine["gpusort_version"], "numpy": machine["numpy_version"]}
    lines = [
        f"{machine['gpu'] or 'The CPU alone'}; {machine['cpu']}, {machine['threads']} threads",
        ", ".join(map(" ".join, (versions | machine["peer_versions"]).items())),
    ]
    if link := machine["link"]:
        up, down = link["upload_bytes_per_second"], link["download_bytes_per_second"]
        lines.append(f"Link: {up / 1e9:.1f} GB/s up, {down / 1e9:.1f} GB/s down")
    if seconds := machine["first_call_seconds"]:
        lines.append(f"A new process's first sort, of 2^20 float32: {seconds * 1e3:.0f} ms")
    return lines
