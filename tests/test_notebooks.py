"""The notebooks: each runs, at the small sizes that it takes without a GPU."""

import contextlib
import os
import socket
from pathlib import Path

import pytest

from .support import without_standin

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
DASHBOARD_PORT = 8787

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def assert_no_complaint(notebook):
    outputs = outputs_of(notebook)
    assert outputs
    assert [x for x in outputs if x.output_type == "error" or x.get("name") == "stderr"] == []


@pytest.fixture
def beside_another_cluster():
    """Dask's usual port is taken, as it is for a reader who has a cluster running."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # Taken already.
            held.enter_context(socket.create_server(("127.0.0.1", DASHBOARD_PORT)))
        yield


@each_notebook
@pytest.mark.usefixtures("beside_another_cluster")
def test_it_runs(path, tmp_path, capfd):
    notebook = nbformat.read(path, 4)
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "IPYTHONDIR": str(tmp_path)}
    nbclient.NotebookClient(notebook, timeout=300).execute(env=environment | without_standin())
    capfd.readouterr()  # Or the log of Jupyter's kernel would reach the terminal.
    assert_no_complaint(notebook)


@each_notebook
def test_it_was_saved_after_one_clean_run(path):
    notebook = nbformat.read(path, 4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert_no_complaint(notebook)
