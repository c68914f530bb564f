"""What becomes of a run's rows: files, crossovers, tables and plots."""

import csv
import json
import sys

import matplotlib.pyplot as plt
import pytest

from gpusort import bench
from gpusort.__main__ import main
from gpusort.bench import _sort, _timing

QUICK = ["--sizes=64,200", "--peers=none", "--device=cpu"]
# What version 1 promises. A later release may add to these, but not take from them.
ROW_KEYS = {"table", "function", "dtype", "distribution", "size", "row_length", "resident"}
ROW_KEYS |= {"keeps_results", "implementation", "seconds", "runs"}
MORE_KEYS = {
    "sort": set(),
    "transfer": set(),
    "jobs": {"job"},
    "unchanged": {"job"},
    "fft": {"error"},
    "gemm": {"error", "shape", "flops"},
    "large": {"job", "memory_limit", "peak_bytes"},
    "processes": set(),
}
FUNCTIONS = {"sort": "argsort", "jobs": "median", "fft": "rfft", "gemm": "matmul"}


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("suite", MORE_KEYS)
def test_each_suite_as_json_csv_and_a_plot(suite, tmp_path, capsys):
    files = {
        name: tmp_path / f"out.{suffix}"
        for name, suffix in [("json", "json"), ("csv", "csv"), ("plot", "svg")]
    }
    options = [f"--{name}={path}" for name, path in files.items()]
    options += [f"--functions={FUNCTIONS[suite]}"] if suite in FUNCTIONS else []
    options += ["--functions=sort_once", "--sizes=64"] if suite == "processes" else []
    options += ["--functions=sort"] if suite == "unchanged" else []
    assert main(["bench", suite, *QUICK, *options]) == 0
    saved = json.loads(files["json"].read_text())
    assert set(saved) >= {"format_version", "suite", "machine", "rows", "notes", "crossovers"}
    with files["csv"].open() as file:
        for line, row in zip(csv.DictReader(file), saved["rows"], strict=True):
            assert set(row) == ROW_KEYS | MORE_KEYS[suite]
            assert (line["format_version"], line["suite"]) == ("1", suite)
            assert {key: line[key] for key in row} == {
                k: "" if v is None else str(v) for k, v in row.items()
            }
    title = saved["rows"][0]["table"]
    assert title in files["plot"].read_text()
    assert title in capsys.readouterr().out


def test_with_no_file_the_figures_are_all_that_is_printed(capsys):
    assert main(["bench", *QUICK, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["suite"] == "sort"
    assert main(["bench", *QUICK, "--csv"]) == 0
    assert capsys.readouterr().out.startswith("format_version,")
    assert main(["bench", *QUICK, "--csv", "--json"]) == 1
    assert "a file of their own" in capsys.readouterr().err


def test_a_missing_matplotlib_is_named_before_the_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    assert main(["bench", *QUICK, f"--plot={tmp_path}/a.png"]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "pip install 'gpusort[bench]'" in printed.err


def test_an_interrupted_run_saves_what_it_has(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setitem(vars(_sort.FUNCTIONS["argsort"]), "numpy", interrupt)
    assert main(["bench", *QUICK, f"--json={tmp_path}/a.json"]) == 130
    saved = json.loads((tmp_path / "a.json").read_text())
    assert {row["function"] for row in saved["rows"]} == {"sort"}
    assert saved["notes"] == ["The run was cut short."]


def made_up(sizes, on_gpu):
    """A real run's results, but with a GPU that takes the given time, and NumPy a unit a key."""
    results = bench.run(
        "sort", sizes=sizes, dtypes=["f4"], functions=["sort"], peers=[], device="cpu"
    )
    assert results.crossovers == []
    results.machine["gpu"] = "<a GPU>"
    for row in results.rows:
        row["seconds"] = row["size"] if row["implementation"] == "numpy" else on_gpu(row["size"])
    return results


@pytest.mark.parametrize(
    ("on_gpu", "places", "sentence"),
    [
        (lambda n: 300, (100, 300, 1000), "overtakes NumPy at about 300 elements"),
        (lambda n: 1 if n == 10 else 2000, (1000, 2000, 10_000), "at about 2,000 elements"),
        (lambda n: 1, (None, None, 10), "already ahead of NumPy at 10 elements"),
        (lambda n: 2 * n, (10_000, None, None), "still behind NumPy at 10,000 elements"),
    ],
)
def test_the_crossover(on_gpu, places, sentence):
    results = made_up([1000, 10, 100, 10_000], on_gpu)
    (found,) = results.crossovers
    assert (found["slower_at"], found["size"], found["faster_from"]) == places
    assert sentence in str(results)


def test_a_gpu_run_has_a_crossover_for_each_round_trip(gpu):
    for suite, function in FUNCTIONS.items():
        options = {"dtypes": ["f4"], "functions": [function], "peers": [], "only": "round-trip"}
        results = bench.run(suite, sizes=[16, 64] if suite == "gemm" else [512, 768], **options)
        assert [found["function"] for found in results.crossovers][:1] == [function]


def test_each_count_of_cores_has_its_own_crossover():
    results = made_up([100, 1000], lambda n: 300)
    for row in made_up([100, 1000], lambda n: 600).rows:
        results.rows.append(row | {"table": "on one", "cores": 1})
    assert [(x["cores"], x["size"]) for x in results.crossovers] == [(None, 300), (1, 600)]
    assert "sort of normal float32 on 1 core: the GPU overtakes NumPy at about 600" in str(results)
    marks = [axes.lines[-1].get_label() for axes in results.plot().axes]
    assert marks == ["overtakes at 300", "overtakes at 600"]


def test_in_a_notebook():
    results = made_up([100, 1000], lambda n: 300)
    markup = results._repr_html_()
    assert "&lt;a GPU&gt;" in markup
    assert "<tr><td>1000</td><td>300000</td><td>1000000</td><td>3.33</td></tr>" in markup
    (axes,) = results.plot().axes
    curves = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert curves["NumPy"] == [[100, 1e5], [1000, 1e6]]
    assert list(curves) == ["gpusort", "NumPy", "overtakes at 300"]


def test_a_transforms_crossover_keeps_to_one_length(gpu):
    results = bench.run("fft", sizes=[256, 512], functions=["rfft"], peers=[], only="round-trip")
    assert [found["row_length"] for found in results.crossovers] == [256]


def test_cases_that_have_no_axis_are_dots_between_powers_of_ten():
    results = bench.run("large", sizes=[64], functions=["argsort"], device="cpu")
    results.rows[0]["seconds"] = 0.002
    (axes,) = results.plot().axes
    assert (axes.lines[0].get_xdata().tolist(), axes.get_xlim()) == ([2], (1, 10))


def test_a_suite_is_not_taken_for_a_files_name(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["bench", "--json", "gemm"])
    assert "'gemm' is a suite" in capsys.readouterr().err


def test_a_run_that_times_nothing_fails(tmp_path, capsys):
    assert main(["bench", *QUICK, "--only=resident", f"--plot={tmp_path}/a.png"]) == 1
    assert "nothing was timed" in capsys.readouterr().out
