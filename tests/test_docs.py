"""The examples in the docstrings and the manual."""

import doctest
from pathlib import Path

import numpy as np
import pytest

import gpusort

ROOT = Path(__file__).parent.parent
MODULES = [gpusort, gpusort.fft, gpusort.signal]
FUNCTIONS = [
    getattr(m, name) for m in [*MODULES, gpusort.dask] for name in m.__all__ if name[0].islower()
]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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
