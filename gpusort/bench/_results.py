"""A run's figures: as rows, as a file, and as tables."""

import itertools
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ._peers import PEERS

FORMAT_VERSION = 1

_COLUMNS = ("link", "gpusort", "gpusort-gpu", "numpy", *PEERS)


@dataclass
class Results:
    """What `run` measured. Its ``str`` is a table for each function and dtype.

    Attributes
    ----------
    suite : str
    machine : dict
        The hardware and the versions.
    rows : list of dict
        One for each figure, with ``function``, ``dtype``, ``size``, ``keeps_results``,
        ``implementation``, ``seconds`` (a median) and ``runs``.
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


def sections(results: Results) -> list[str]:
    """The heading, and then each table."""
    tables: dict[str, list[dict[str, Any]]] = {}
    for row in results.rows:
        kept = ", every result kept" if row["keeps_results"] else ""
        tables.setdefault(f"{row['function']}, {row['dtype']}{kept} (ms)", []).append(row)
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


def _cells(size: int, seconds: dict[str, float]) -> dict[str, str]:
    cells = {"size": f"2^{size.bit_length() - 1}" if size.bit_count() == 1 else str(size)}
    cells |= {name: _number(value * 1e3) for name, value in seconds.items()}
    if ours := seconds.get("gpusort"):
        if "link" in seconds:
            cells["x link time"] = _number(ours / seconds["link"])
        cells["gain on numpy"] = _number(seconds["numpy"] / ours)
        if peers := [seconds[name] for name in PEERS if name in seconds]:
            cells["on best peer"] = _number(min(peers) / ours)
    return cells


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [
        _cells(size, {row["implementation"]: row["seconds"] for row in same_size})
        for size, same_size in itertools.groupby(rows, lambda row: row["size"])
    ]
    headers = ["size", *_COLUMNS, "x link time", "gain on numpy", "on best peer"]
    columns = [
        [header, *(line.get(header, "-") for line in lines)]
        for header in headers
        if any(header in line for line in lines)
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(cells) for cells in zip(*padded, strict=True))
