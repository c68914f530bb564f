"""The examples in the docstrings and the manual, and its links."""

import doctest
import re
import shlex
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpusort
from gpusort.__main__ import main

ROOT = Path(__file__).parent.parent
MODULES = [gpusort, gpusort.fft, gpusort.signal, gpusort.tables]
FUNCTIONS = [
    getattr(m, name) for m in [*MODULES, gpusort.dask] for name in m.__all__ if name[0].islower()
]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = {
    line.partition("#")[0].strip()
    for page in PAGES
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    for line in block.splitlines()
    if line.startswith("gpusort ")
}


def check(text, name):
    example = doctest.DocTestParser().get_doctest(
        text, {"np": np, "gpusort": gpusort}, name, None, 0
    )
    results = doctest.DocTestRunner().run(example)
    assert results.failed == 0
    return results.attempted


@pytest.mark.parametrize(
    "item", [*MODULES, gpusort.bench.run, *FUNCTIONS], ids=lambda f: f.__name__
)
def test_docstring(item):
    assert check(item.__doc__, item.__name__) > 0


@pytest.mark.filterwarnings("ignore::gpusort.FallbackWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    check(page.read_text().replace("```", ""), page.name)


# test_cli.py runs `check`, at sizes that the stand-in can afford. test_switch.py runs `run`,
# which takes over its process.
@pytest.mark.parametrize(
    "command", sorted(COMMANDS - {"gpusort check", "gpusort run --profile script.py"})
)
def test_command(gpu, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("keys.npy", np.arange(9.0))
    np.arange(9, dtype="i2").tofile("samples.bin")
    pq.write_table(pa.table({"city": ["Oslo"], "fare": [1.0]}), "trips.parquet")
    arguments = shlex.split(command)[1:]
    shrinking = ["--sizes=64", "--peers=none"] if arguments[0] == "bench" else []
    assert main(arguments + shrinking) == 0


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
