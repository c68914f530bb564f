"""The benchmarks that start other processes: `--cores`, and the suite "processes"."""

import csv
import json
import os
import signal
import subprocess
import sys
import tempfile

import pytest

import gpusort
from gpusort import bench
from gpusort.__main__ import main
from gpusort._core import host
from gpusort.bench import _cores, _interpreter, _processes, _timing

QUICK = ["--sizes=64", "--functions=sort", "--dtypes=i4", "--peers=none", "--only=round-trip"]
ONCE = {"sizes": [300], "functions": ["sort_once"]}


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)
    monkeypatch.setattr(_processes, "_SLOW_SECONDS", 0)
    monkeypatch.delenv("GPUSORT_NUM_THREADS", raising=False)


def test_a_suite_on_one_core(device, tmp_path, capsys):
    own, file = os.sched_getaffinity(0), tmp_path / "figures.json"
    assert main(["bench", *QUICK, "--cores=1", f"--device={device}", f"--json={file}"]) == 0
    saved = json.loads(file.read_text())
    assert saved["machine"]["threads"] == 1
    assert {(row["table"], row["cores"]) for row in saved["rows"]} == {
        ("sort, uniform int32, 1 core", 1)
    }
    assert ("link" in {row["implementation"] for row in saved["rows"]}) == (device != "cpu")
    assert capsys.readouterr().out.count("sort, uniform int32, 1 core (ms)") == 1
    assert os.sched_getaffinity(0) == own


@pytest.mark.skipif(host.usable_cores() < 2, reason="needs two cores")
def test_each_count_runs_once_and_the_most_come_first(capsys):
    assert main(["bench", *QUICK, "--cores=1,2,1", "--device=cpu", "--csv"]) == 0
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert [row["cores"] for row in rows] == ["2", "2", "1", "1"]


def test_an_error_on_fewer_cores_is_explained_as_usual(capsys):
    assert main(["bench", "--cores=1", "--functions=shuffle"]) == 1
    assert "gpusort: functions must be among sort, argsort" in capsys.readouterr().err


def test_a_child_that_dies_is_an_error(monkeypatch, capsys):
    monkeypatch.setattr(_cores, "_CHILD", "raise SystemExit(7)")
    assert main(["bench", *QUICK, "--cores=1"]) == 1
    assert "the run on 1 core ended with status 7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_a_signal_ends_the_child_and_saves_the_finished_tables(tmp_path, send, number):
    file = tmp_path / "figures.json"
    options = ["--cores=1", "--device=cpu", "--peers=none", "--sizes=1000,2^20", f"--json={file}"]
    command = ["env", "--default-signal=INT", sys.executable, "-m", "gpusort", "bench", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        next(line for line in process.stdout if line.endswith("(ms)\n"))
        send(process.pid, number)
        assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == 128 + number
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    saved = json.loads(file.read_text())
    assert saved["rows"][0]["table"] == "sort, normal float32, 1 core"
    assert saved["notes"] == ["The run was cut short."]


def test_whole_scripts(device, tmp_path, monkeypatch):
    pytest.importorskip("polars")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    choice = "cpu" if device == "cpu" else "auto"
    results = bench.run("processes", peers=["polars"], device=choice, **ONCE)
    ours = ["gpusort"] if device == "cpu" else ["gpusort", "gpusort-gpu"]
    assert [row["implementation"] for row in results.rows] == [*ours, "numpy", "polars"]
    assert "a script that sorts once, normal float32 (ms)" in str(results)
    assert (results.notes, list(tmp_path.iterdir())) == ([], [])


def test_a_script_that_sorts_repeatedly_does(monkeypatch):
    counting = """
import atexit, types
calls = []
gpusort = types.SimpleNamespace(sort=lambda a, device: calls.append(a) or numpy.sort(a))
atexit.register(lambda: len(calls) == 200 or print("wrong"))
"""
    monkeypatch.setattr(_processes, "_IMPORT_GPUSORT", counting)
    options = {"sizes": [9], "dtypes": ["u8"], "peers": [], "device": "cpu"}
    results = bench.run("processes", functions=["sort_repeatedly"], **options)
    assert {row["table"] for row in results.rows} == {
        "a script that sorts 200 times, uniform uint64"
    }


@pytest.mark.parametrize(
    ("imports", "error", "message"),
    [
        ("import gpusort; gpusort.sort = lambda a, device: a", gpusort.Error, "a wrong result"),
        ("raise KeyError('why')", ChildProcessError, "failed with KeyError: 'why'"),
    ],
)
def test_a_script_of_ours_that_goes_wrong_ends_the_run(monkeypatch, imports, error, message):
    monkeypatch.setattr(_processes, "_IMPORT_GPUSORT", imports)
    with pytest.raises(error, match=message):
        bench.run("processes", peers=[], device="cpu", **ONCE)


@pytest.mark.parametrize("refusal", ["MemoryError", "gpusort.FallbackWarning"])
def test_a_script_that_is_refused_is_only_a_note(monkeypatch, refusal):
    imports = f"import gpusort\ndef refuse(a, device): raise {refusal}('no room')\n"
    monkeypatch.setattr(_processes, "_IMPORT_GPUSORT", imports + "gpusort.sort = refuse")
    results = bench.run("processes", peers=[], device="cpu", **ONCE)
    assert results.notes == ["gpusort, sort_once of 300 normal float32: no room"]
    assert [row["implementation"] for row in results.rows] == ["numpy"]


def test_a_new_process_is_not_misled_by_a_clone(tmp_path, monkeypatch):
    (tmp_path / "gpusort").mkdir()
    (tmp_path / "gpusort" / "__init__.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path, tmp_path / "a Path"])
    printed = _interpreter.output_of("import gpusort; print(gpusort.__file__)")
    assert printed.strip() == gpusort.__file__
