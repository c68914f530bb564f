"""Tables for terminals and notebooks. A grid is a list of rows of text, with the headings first."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

Grid: TypeAlias = Sequence[Sequence[str]]


class Html(str):
    """A cell that is markup already."""


def escape(text: str) -> str:
    import html  # Slow to import, and most programs draw no table.

    return html.escape(text)


def format_number(value: float) -> str:
    """Three digits, and no exponent."""
    return f"{value:.0f}" if value >= 99.5 else f"{value:.3g}" if value >= 1e-3 else f"{value:.4f}"


def text_table(grid: Grid) -> str:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in grid)


def _html_row(cells: Sequence[str], tag: str) -> str:
    escaped = (cell if isinstance(cell, Html) else escape(cell) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in escaped) + "</tr>"


def html_table(grid: Grid, caption: str = "") -> str:
    headings, *rows = grid
    top = f"<caption>{escape(caption)}</caption>" if caption else ""
    body = "".join(_html_row(row, "td") for row in rows)
    return f"<table>{top}<thead>{_html_row(headings, 'th')}</thead><tbody>{body}</tbody></table>"


def grid_of(records: Sequence[Mapping[str, str]]) -> Grid:
    """They have the same keys, and there is at least one."""
    return [list(records[0]), *(list(record.values()) for record in records)]


def html_records(records: Sequence[Mapping[str, str]], caption: str = "") -> str:
    return html_table(grid_of(records), caption)
