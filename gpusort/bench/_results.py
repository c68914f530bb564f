"""A run's figures: as rows, as a file, and as tables."""

import functools
import itertools
import json
import os
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .._sizes import format_size
from ._distributions import ORDERED
from ._peers import PEERS
from ._resident_tables import size_name

FORMAT_VERSION = 1

_COLUMNS = ("link", "gpusort", "gpusort-gpu", "gpusort-ieee", "cub", "numpy", "scipy", *PEERS)
_LABELS = ("size", "row length", "keys", "m x k x n", "job")
_RATIOS = (
    "x link time",
    "x first line",
    "peak",
    "gain on numpy",
    "gain on scipy",
    "gain on cub",
    "on best peer",
    "ieee on best peer",
    "TFLOP/s",
    "error",
    "peer error",
)


@dataclass
class Results:
    """What `run` measured. Its ``str`` is the tables.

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
        ``shape`` and ``flops``. Those of ``"jobs"`` and ``"large"`` have ``job``, a description,
        and the latter ``memory_limit`` and ``peak_bytes``, of device memory.
    notes : list of str
        What was left out, and why.
    """

    __module__ = "gpusort.bench"

    suite: str
    machine: dict[str, Any]
    rows: list[dict[str, Any]]
    notes: list[str]

    def to_json(self, path: str | os.PathLike[str]) -> None:
        """Save the four attributes, and the version of the format."""
        document = {"format_version": FORMAT_VERSION, **asdict(self)}
        Path(path).write_text(json.dumps(document, indent=1) + "\n")

    def __str__(self) -> str:
        return "\n\n".join(sections(self) + self.notes)


def first_line(error: Exception) -> str:
    """An error, as a note quotes it."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def sections(results: Results) -> list[str]:
    """The heading, and then each table."""
    tables: dict[str, list[dict[str, Any]]] = {}
    for row in results.rows:
        tables.setdefault(f"{row['table']} (ms)", []).append(row)
    return [
        _heading(results.machine),
        *(f"{name}\n{_table(rows)}" for name, rows in tables.items()),
    ]


def _heading(machine: dict[str, Any]) -> str:
    versions = {"gpusort": machine["gpusort_version"], "numpy": machine["numpy_version"]}
    lines = [
        f"{machine['gpu'] or 'No GPU'}; {machine['cpu']}, {machine['threads']} threads",
        ", ".join(map(" ".join, (versions | machine["peer_versions"]).items())),
    ]
    if link := machine["link"]:
        up, down = link["upload_bytes_per_second"], link["download_bytes_per_second"]
        lines.append(f"Link: {up / 1e9:.1f} GB/s up, {down / 1e9:.1f} GB/s down")
    if seconds := machine["first_call_seconds"]:
        lines.append(f"A new process's first sort, of 2^20 float32: {seconds * 1e3:.0f} ms")
    return "\n".join(lines)


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 1e-3 else f"{value:.4f}"


def _cells(seconds: dict[str, float]) -> dict[str, str]:
    cells = {name: _number(value * 1e3) for name, value in seconds.items()}
    if ours := seconds.get("gpusort"):
        if "link" in seconds:
            cells["x link time"] = _number(ours / seconds["link"])
        for name in seconds.keys() & {"numpy", "scipy", "cub"}:
            cells[f"gain on {name}"] = _number(seconds[name] / ours)
        if peers := [seconds[name] for name in PEERS if name in seconds]:
            cells["on best peer"] = _number(min(peers) / ours)
    return cells


def _label(row: dict[str, Any], is_by_distribution: bool, is_by_length: bool) -> tuple[str, str]:
    """The heading of the first column, and this row's entry in it."""
    if is_by_distribution:
        return "keys", row["distribution"]
    if is_by_length:
        return "row length", str(row["row_length"])
    return "size", size_name(row["size"])


def _seconds_by_name(rows: Iterable[dict[str, Any]]) -> dict[str, float]:
    return {row["implementation"]: row["seconds"] for row in rows}


def _geometric_means(lines: list[dict[str, float]]) -> dict[str, float]:
    names = [name for name in lines[0] if all(name in line for line in lines)]
    return {name: statistics.geometric_mean(line[name] for line in lines) for name in names}


def _product_line(shape: str, rows: list[dict[str, Any]]) -> dict[str, str]:
    by_name = {row["implementation"]: row for row in rows}
    seconds = {name: row["seconds"] for name, row in by_name.items()}
    line = {"m x k x n": shape, **_cells(seconds)}
    if ours := by_name.get("gpusort"):
        line |= {"TFLOP/s": _number(ours["flops"] / 1e12), "error": f"{ours['error']:.1e}"}
    if peers := [by_name[name] for name in PEERS if name in by_name]:
        line["peer error"] = f"{min(row['error'] for row in peers):.1e}"
        if ieee := seconds.get("gpusort-ieee"):
            line["ieee on best peer"] = _number(min(row["seconds"] for row in peers) / ieee)
    return line


def _large_line(rows: list[dict[str, Any]], first_seconds: float) -> dict[str, str]:
    ours = rows[0]
    ratio, peak = _number(ours["seconds"] / first_seconds), format_size(ours["peak_bytes"])
    return {
        "job": ours["job"],
        **_cells(_seconds_by_name(rows)),
        "x first line": ratio,
        "peak": peak,
    }


def _table(rows: list[dict[str, Any]]) -> str:
    if "shape" in rows[0]:
        shapes = itertools.groupby(rows, lambda row: row["shape"])
        return _columns([_product_line(shape, list(same)) for shape, same in shapes])
    if "memory_limit" in rows[0]:
        jobs = itertools.groupby(rows, lambda row: row["job"])
        return _columns([_large_line(list(same), rows[0]["seconds"]) for _, same in jobs])
    if "job" in rows[0]:
        jobs = itertools.groupby(rows, lambda row: row["job"])
        return _columns([{"job": job, **_cells(_seconds_by_name(same))} for job, same in jobs])
    is_by_distribution = len({row["distribution"] for row in rows}) > 1
    is_by_length = any(row["row_length"] != row["size"] for row in rows) and (
        len({row["row_length"] for row in rows}) >= len({row["size"] for row in rows})
    )
    label_of = functools.partial(
        _label, is_by_distribution=is_by_distribution, is_by_length=is_by_length
    )
    figures = [(label, _seconds_by_name(same)) for label, same in itertools.groupby(rows, label_of)]
    usual = [seconds for (_, entry), seconds in figures if entry not in ORDERED]
    if is_by_distribution and usual:
        label = ("keys", f"geometric mean of {len(usual)}")
        figures.insert(len(usual), (label, _geometric_means(usual)))
    lines = [{heading: entry, **_cells(seconds)} for (heading, entry), seconds in figures]
    ours = [row for row in rows if row["implementation"] == "gpusort" and "error" in row]
    errors = {label_of(row): f"{row['error']:.1e}" for row in ours}
    for (label, _), line in zip(figures, lines, strict=True):
        line.update({"error": errors[label]} if label in errors else {})
    return _columns(lines)


def _columns(lines: list[dict[str, str]]) -> str:
    headers = [*_LABELS, *_COLUMNS, *_RATIOS]
    columns = [
        [header, *(line.get(header, "-") for line in lines)]
        for header in headers
        if any(header in line for line in lines)
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(cells) for cells in zip(*padded, strict=True))
