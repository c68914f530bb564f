"""The layers of the C code, and the package's public face. `make lint` checks its imports."""

import pickle
import re
from pathlib import Path

import pytest

import gpusort

from .support import run_python

ROOT = Path(__file__).parent.parent
LAYERS = ["csrc/python", "csrc/ops", "csrc/engine", "csrc/runtime", "kernels"]


def text_under(folder):
    return {path: path.read_text() for path in (ROOT / folder).rglob("*.*")}


@pytest.mark.parametrize("layer", LAYERS)
def test_includes_go_down_the_layers(layer):
    allowed = tuple(LAYERS[LAYERS.index(layer) :])
    includes = {
        (path.name, name)
        for path, text in text_under(layer).items()
        for name in re.findall(r'#include "(.+)"', text)
    }
    assert includes
    assert [pair for pair in includes if not pair[1].startswith(allowed)] == []


def test_private_modules_take_nothing_from_the_top_but_the_compiled_module():
    taken = {
        name
        for path in ROOT.glob("gpusort/_*/**/*.py")
        for dots, name in re.findall(r"from (\.+) import (.+)", path.read_text())
        if len(dots) == len(path.relative_to(ROOT).parts) - 1
    }
    assert taken == {"_native"}


def test_operations_leave_transfers_and_memory_to_the_engine():
    pattern = re.compile(r"gs_(pipeline|pool|turn)_|cuda(Malloc|Free\b|DeviceSynchronize)")
    assert [
        path.name for path, text in text_under("csrc/ops").items() if pattern.search(text)
    ] == []


@pytest.mark.parametrize("module", [gpusort, gpusort.fft, gpusort.signal, gpusort.bench])
def test_public_functions_name_their_public_module(module):
    for name in module.__all__:
        if name[0].islower():
            function = getattr(module, name)
            assert function.__module__ == module.__name__
            assert pickle.loads(pickle.dumps(function)) is function


def test_the_import_loads_only_what_a_sort_needs():
    code = """
        gpusort.sort([2, 1])
        late = ("gpusort.bench", "gpusort._cli", "gpusort._ops.groups", "tqdm")
        print([name for name in late if name in sys.modules])
        names = {"bench", "fft", "signal", *gpusort.__all__}
        print(names <= set(dir(gpusort)), gpusort.bench.run.__name__)
    """
    assert run_python(code, imports="import sys, gpusort") == "[]\nTrue run"
