"""Draws the README's chart from a saved run of `gpusort bench sort`.

Usage: python -m tools.chart sort.json docs/round-trip.png
"""

import json
import sys
from pathlib import Path

from gpusort.bench import Results

_TABLE = "sort, normal float32"
_MIN_SIZE = 1 << 10


def draw(saved_run: Path, picture: Path) -> None:
    run = json.loads(saved_run.read_text())
    rows = [row for row in run["rows"] if row["table"] == _TABLE and row["size"] >= _MIN_SIZE]
    figure = Results(run["suite"], run["machine"], rows, []).plot()
    figure.set_size_inches(7, 4)
    figure.axes[0].set(title="Sorting float32, from NumPy and back", xlabel="keys")
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    draw(*map(Path, sys.argv[1:]))
