"""The command, and the benchmark harness behind it."""

import contextlib
import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest

import gpusort
from gpusort import bench
from gpusort._cli import main
from gpusort.bench import _case, _peers, _sort


@pytest.fixture(autouse=True)
def _few_runs(monkeypatch):
    monkeypatch.setattr(_case, "SECONDS_PER_FIGURE", 0)


def test_info_as_a_module():
    command = [sys.executable, "-m", "gpusort", "info", "--json"]
    info = json.loads(subprocess.check_output(command))
    assert [gpu["name"] for gpu in info["devices"] if gpu["usable"]] == [
        gpu.name for gpu in gpusort.devices()
    ]
    assert (info["problem"] is None) == gpusort.is_available()


def test_info_as_text(capsys):
    assert main(["info"]) == 0
    assert ("Copy engines" if gpusort.devices() else "No usable GPU") in capsys.readouterr().out


@pytest.mark.hardware
def test_info_agrees_with_nvidia_smi(capsys):
    main(["info", "--json"])
    info = json.loads(capsys.readouterr().out)
    gpu = info["devices"][0]
    fields = "name,compute_cap,pci.bus_id,clocks.max.memory,driver_version"
    query = ["nvidia-smi", f"--id={gpu['uuid']}", f"--query-gpu={fields}", "--format=csv,noheader"]
    name, capability, bus, clock, driver = subprocess.check_output(query, text=True).split(", ")
    assert (gpu["name"], info["driver_release"]) == (name, driver.strip())
    assert "{}.{}".format(*gpu["compute_capability"]) == capability
    assert bus.lower().endswith(gpu["pci_address"])
    assert f"{gpu['memory_clock_khz'] // 1000} MHz" == clock
    assert 0 < gpu["free_memory"] <= gpu["total_memory"]


@pytest.mark.parametrize("suite", ["sort", "transfer"])
def test_bench_prints_and_saves(device, suite, tmp_path, capsys):
    file = tmp_path / "figures.json"
    assert main(["bench", suite, "--sizes=1000,2^4", "--peers=none", f"--json={file}"]) == 0
    assert "2^4" in capsys.readouterr().out
    saved = json.loads(file.read_text())
    assert (saved["format_version"], saved["suite"], saved["notes"]) == (1, suite, [])
    assert saved["machine"]["numpy_version"] == np.__version__
    assert {row["size"] for row in saved["rows"]} == {1000, 16}
    assert all(row["seconds"] > 0 for row in saved["rows"])
    assert ("link" in {row["implementation"] for row in saved["rows"]}) == (device != "cpu")


def test_a_wrong_result_of_ours_ends_the_run(monkeypatch):
    wrong = dataclasses.replace(
        _sort.SUITE.functions["sort"], gpusort=lambda _: {"gpusort": np.copy}
    )
    monkeypatch.setitem(_sort.SUITE.functions, "sort", wrong)
    with pytest.raises(gpusort.Error, match="gpusort gave a wrong result for sort of 50 float32"):
        bench.run("sort", sizes=[50], device="cpu")


def test_a_peer_that_fails_is_noted_and_left_out(gpu, monkeypatch):
    wrong_sort = _peers.Peer("0", np.copy, np.copy, np.copy, np.argsort, lambda: None)
    monkeypatch.setitem(_peers.PEERS, "cupy", lambda _: contextlib.nullcontext(wrong_sort))
    results = bench.run("sort", sizes=[50], dtypes=["i4"], peers=["cupy"])
    assert results.notes == [
        "cupy, sort of 50 int32: cupy gave a wrong result for sort of 50 int32"
    ]
    timed = {row["function"] for row in results.rows if row["implementation"] == "cupy"}
    assert timed == {"argsort", "sort_by_key"}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--sizes=0", "from 1 up"),
        ("--sizes=big", "such as 1000 or 2^20"),
        ("--dtypes=text", "such as int64"),
        ("--functions=shuffle", "sort, argsort"),
        ("--peers=cuml", "cupy, torch, jax"),
        ("--device=gpu", "'cuda:N'"),
        ("--json=no/such/folder.json", "existing folder"),
    ],
)
def test_a_bad_option_is_explained(option, message, capsys):
    try:
        status = main(["bench", "sort", option])
    except SystemExit as refusal:
        status = refusal.code
    assert status in (1, 2)
    assert message in capsys.readouterr().err


def test_kept_results_get_a_table_of_their_own(monkeypatch):
    keeping = dataclasses.replace(_sort.SUITE.functions["sort"], keeps_results_from=400)
    monkeypatch.setitem(_sort.SUITE.functions, "sort", keeping)
    results = bench.run("sort", sizes=[99, 100], dtypes=["f4"], functions=["sort"], device="cpu")
    assert {row["size"] for row in results.rows if row["keeps_results"]} == {100}
    assert "sort, float32, every result kept (ms)" in str(results)
