import json

import numpy as np
import pytest

import gpusort
from gpusort.__main__ import main
from gpusort.bench import _fft_functions, _timing

from ..producers import real


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)


def test_the_command(device, capsys, tmp_path):
    file = tmp_path / "figures.json"
    options = ["--sizes", "5000", "--functions", "rfft,welch", "--peers", "none"]
    assert main(["bench", "fft", *options, "--json", str(file)]) == 0
    printed = capsys.readouterr().out
    assert "rfft, 5000 int16 (ms)" in printed
    assert "gain on scipy" in printed
    assert ("resident welch" in printed) == (device != "cpu")
    document = json.loads(file.read_text())
    assert (document["format_version"], document["suite"], document["notes"]) == (1, "fft", [])
    ours = [row for row in document["rows"] if row["implementation"] == "gpusort"]
    assert {row["row_length"] for row in ours} == {256, 1000, 1024, 4096, 5000}
    assert all(row["error"] < 1e-6 and row["seconds"] > 0 for row in ours)


def test_other_functions_and_dtypes(device):
    functions, dtypes = ["spectrogram", "to_float"], ["uint8", "float16"]
    results = gpusort.bench.run(
        "fft", sizes=[2048], functions=functions, dtypes=dtypes, peers=[], only="round-trip"
    )
    ours = [row for row in results.rows if row["implementation"] == "gpusort"]
    assert [(row["function"], row["dtype"]) for row in ours] == [
        (f, d) for f in functions for d in dtypes
    ]


def test_signals_and_streams(device):
    functions = list(_fft_functions.FUNCTIONS)[4:]
    results = gpusort.bench.run("fft", sizes=[8192], functions=functions, peers=[])
    assert results.notes == []
    ours = [row for row in results.rows if row["implementation"] == "gpusort"]
    assert {row["function"] for row in ours} == set(functions)
    assert all(row["error"] < 2e-6 for row in ours)
    assert "160/441" in str(results)


@pytest.mark.filterwarnings("ignore:cupyx.jit.rawkernel is experimental")
@pytest.mark.parametrize("peer", ["cupy", "torch"])
def test_the_peers_give_the_same_answers(gpu, peer):
    real(peer)
    functions = ["decibels", "coherence", "stft", "istft", "oaconvolve", "resample_poly"]
    results = gpusort.bench.run(
        "fft", sizes=[1 << 15], functions=functions, peers=[peer], only="resident"
    )
    assert results.notes == []
    assert {row["function"] for row in results.rows if row["implementation"] == peer} == set(
        functions
    )


def test_a_wrong_result_is_not_timed(monkeypatch):
    wrong = lambda rows, *_, **__: 1.001 * np.fft.rfft(rows)  # noqa: E731
    monkeypatch.setitem(vars(_fft_functions.FUNCTIONS["rfft"]), "gpusort", wrong)
    with pytest.raises(gpusort.Error, match="gpusort gave a wrong result for rfft"):
        gpusort.bench.run("fft", sizes=[100], functions=["rfft"], device="cpu")
