"""The benchmark harness, and its suites of sorts."""

import contextlib
import dataclasses
import json
import time

import numpy as np
import pytest

import gpusort
from gpusort import bench
from gpusort.__main__ import main
from gpusort.bench import (
    _distributions,
    _large,
    _peers,
    _resident,
    _resident_tables,
    _sort,
    _timing,
)

from ..producers import DLPackProducer, real


@pytest.fixture(autouse=True)
def _few_runs(monkeypatch):
    monkeypatch.setattr(_timing, "SECONDS_PER_FIGURE", 0)
    monkeypatch.setattr(_resident, "SECONDS_PER_FIGURE", 0)


def test_the_large_suite(device, capsys):
    assert main(["bench", "large", "--sizes", "3000", "--dtypes", "int32"]) == 0
    printed = capsys.readouterr().out
    assert "from file to file" in printed
    assert ("argsort, int32, by limit" in printed) == (device != "cpu")


def test_the_large_suite_tells_wrong_results():
    data = _large._Keys(_large.LargeCase("", "sort", "int8", 3000, None))
    ordered, order = np.sort(data.keys), data.keys.argsort(stable=True)
    assert data.is_answer("sort", ordered)
    assert data.is_answer("sort_by_key", (ordered, order))
    assert not data.is_answer("sort", data.keys)
    assert not data.is_answer("sort", np.maximum(ordered, -100))
    assert not data.is_answer("argsort", np.lexsort((-np.arange(3000), data.keys)))
    assert not data.is_answer("sort_by_key", (data.keys, order))


@pytest.mark.parametrize("suite", ["sort", "transfer"])
def test_bench_prints_and_saves(device, suite, tmp_path, capsys):
    file = tmp_path / "figures.json"
    assert main(["bench", suite, "--sizes=1000,2^4", "--peers=none", f"--json={file}"]) == 0
    assert "2^4" in capsys.readouterr().out
    saved = json.loads(file.read_text())
    assert (saved["format_version"], saved["suite"], saved["notes"]) == (1, suite, [])
    assert saved["machine"]["numpy_version"] == np.__version__
    assert {row["size"] for row in saved["rows"] if row["row_length"] == row["size"]} == {1000, 16}
    assert any(row["resident"] for row in saved["rows"]) == (device != "cpu" and suite == "sort")
    assert all(row["seconds"] > 0 for row in saved["rows"])
    assert ("link" in {row["implementation"] for row in saved["rows"]}) == (device != "cpu")


def test_a_wrong_result_of_ours_ends_the_run(monkeypatch):
    wrong = dataclasses.replace(_sort.FUNCTIONS["sort"], gpusort=lambda _: {"gpusort": np.copy})
    monkeypatch.setitem(_sort.FUNCTIONS, "sort", wrong)
    with pytest.raises(
        gpusort.Error, match="gpusort gave a wrong result for sort of 50 normal float32"
    ):
        bench.run("sort", sizes=[50], device="cpu")


def test_a_peer_that_fails_is_noted_and_left_out(gpu, monkeypatch):
    sorts = (np.copy, np.argsort, _sort._numpy_sort_by_key)
    wrong_sort = _peers.Peer("0", np.copy, np.copy, *sorts, lambda: None, None, None, {}, None)
    monkeypatch.setitem(_peers.PEERS, "cupy", lambda _: contextlib.nullcontext(wrong_sort))
    results = bench.run("sort", sizes=[50], dtypes=["i4"], peers=["cupy"], only="round-trip")
    assert results.notes == [
        "cupy, sort of 50 uniform int32: cupy gave a wrong result for sort of 50 uniform int32"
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
        ("--peers=cuml", "cupy, torch, jax, polars"),
        ("--cores=0", "such as 2 or 1,2,4"),
        ("--cores=1,", "such as 2 or 1,2,4"),
        ("--cores=1,100000", "asks for 100000, but this process may use only"),
        ("--distributions=gaussian", "normal, lognormal"),
        ("--plot=chart.txt", ".png, .svg or .pdf"),
        ("--only=rows", "resident"),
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
    keeping = dataclasses.replace(_sort.FUNCTIONS["sort"], keeps_results_from=400)
    monkeypatch.setitem(_sort.FUNCTIONS, "sort", keeping)
    results = bench.run("sort", sizes=[99, 100], dtypes=["f4"], functions=["sort"], device="cpu")
    assert {row["size"] for row in results.rows if row["keeps_results"]} == {100}
    assert "sort, normal float32, every result kept (ms)" in str(results)


def test_the_resident_tables(gpu):
    results = bench.run("sort", sizes=[300], peers=[], only="resident")
    assert results.notes == []
    assert all(row["resident"] for row in results.rows)
    assert {row["row_length"] for row in results.rows} == {32, 33, 100, 300}

    rows = [row for row in results.rows if row["table"] == "resident sort, 300 64-bit keys"]
    ours, cubs = (
        np.array([row["seconds"] for row in rows if row["implementation"] == name])
        for name in ("gpusort", "cub")
    )
    table = str(results).partition("sort, 300 64-bit keys (ms)\n")[2].splitlines()[1:22]
    apart = ["geometric", "sorted", "reversed", "constant", *_distributions.SCATTERED]
    assert [line.split()[0] for line in table[10:]] == apart
    gain = np.exp(np.log(cubs / ours)[:10].mean())
    assert float(table[10].split()[-1]) == pytest.approx(gain, rel=0.01)


def test_the_default_run_has_the_special_cases():
    cases = _resident_tables.select_cases(bench.Options(*[None] * 7))
    assert {
        "resident sort of 268435456 int64 (digits)",
        "resident sort of 67108879 int32 (sparse-flags)",
        "resident argsort of 67108864 int64 (and-of-four)",
        "resident sort_by_key of 67108864 int32 (uniform) with int64 values",
        "resident sort of 67108864 complex64 (normal)",
        "resident top_k of 67077888 bfloat16 (normal) in rows of 128256",
        "resident sort of 12000 int16 (uniform)",
    } <= set(map(str, cases))


def test_complex_keys_have_a_resident_table_alone(gpu):
    results = bench.run("sort", sizes=[300], dtypes=["complex64"], peers=[])
    timed = [(row["table"], row["implementation"]) for row in results.rows]
    assert timed == [("resident sort, normal complex64", "gpusort")]


@pytest.fixture(params=_resident_tables._LOGIT_DTYPES)
def run_logits(request, gpu, monkeypatch):
    monkeypatch.setattr(_resident_tables, "_LOGIT_ROW_LENGTHS", (60, 130))
    options = {"sizes": [300], "dtypes": [request.param], "only": "resident"}
    return lambda **more: bench.run("sort", **options, **more)


def test_rows_of_logits(run_logits, monkeypatch):
    def foreign_top_k(a, k, top_k=gpusort.top_k):
        return tuple(map(DLPackProducer, top_k(a, k)))

    monkeypatch.setattr(gpusort, "top_k", foreign_top_k)
    rows = [row for row in run_logits(peers=[]).rows if row["table"].endswith("in rows")]
    assert [(row["function"], row["size"], row["row_length"]) for row in rows] == [
        (function, *shape)
        for function in ("sort", "argsort", "top_k")
        for shape in ((300, 60), (260, 130))
    ]


@pytest.mark.parametrize("wrong_part", [0, 1])
def test_both_results_of_top_k_are_checked(run_logits, monkeypatch, wrong_part):
    def half_wrong(a, k, top_k=gpusort.top_k):
        results = list(top_k(a, k))
        results[wrong_part] = top_k(a, k, mode="smallest")[wrong_part]
        return results

    monkeypatch.setattr(gpusort, "top_k", half_wrong)
    with pytest.raises(gpusort.Error, match="gpusort gave a wrong result for resident top_k"):
        run_logits(peers=[], functions=["top_k"])


@pytest.mark.hardware
def test_pytorch_is_timed_on_logits(run_logits):
    real("torch")
    results = run_logits(peers=["torch"])
    assert results.notes == []
    rows = [row for row in results.rows if row["table"].endswith("in rows")]
    assert [row["implementation"] for row in rows] == ["gpusort", "torch"] * 6


def test_a_wrong_resident_result_ends_the_run(gpu, monkeypatch):
    monkeypatch.setattr(gpusort, "sort", lambda a: a)
    with pytest.raises(gpusort.Error, match="gpusort gave a wrong result for resident sort of 50"):
        bench.run("sort", sizes=[50], peers=[], only="resident")


@pytest.mark.parametrize("key_bytes", [4, 8])
def test_the_distributions_are_what_they_say(key_bytes):
    def keys(name):
        dtype = _distributions.dtype_for(name, key_bytes)
        a = _distributions.generate(name, dtype, 50_000)
        assert (a.shape, a.dtype) == ((50_000,), dtype)
        return a

    def counts(name):
        return np.unique(keys(name), return_counts=True)[1]

    greatest = 2.0 ** (8 * key_bytes - 1)
    assert keys("normal").std() == pytest.approx(1, abs=0.02)
    assert np.log(keys("lognormal")).std() == pytest.approx(2, abs=0.04)
    assert np.isnan(keys("normal-nan")).mean() == pytest.approx(0.01, abs=0.002)
    assert np.quantile(keys("uniform") / greatest, [0.25, 1]) == pytest.approx([-0.5, 1], abs=0.02)
    assert counts("zipf")[0] > 1.5 * counts("zipf")[1] > 5000
    assert len(counts("few-distinct")) == 1000
    assert set(counts("repeated")) == {100}
    assert np.ptp(keys("narrow")) < 2**20
    order = np.argsort(keys("timestamps"))
    assert 100 < np.abs(order - np.arange(len(order))).max() <= 256
    assert np.sum(np.diff(np.sort(keys("clusters")) / greatest) > 1e-4) == 15
    assert np.array_equal(keys("sorted"), np.sort(keys("uniform")))
    assert np.array_equal(keys("reversed")[::-1], keys("sorted"))
    assert len(counts("constant")) == 1

    def text(name):
        return keys(name).astype(f">i{key_bytes}").view("u1").reshape(-1, key_bytes)

    for name, alphabet in (("digits", b"0123456789"), ("small-bytes", bytes(range(4)))):
        assert {bytes(np.unique(column)) for column in text(name).T} == {alphabet}
    for name, chance in (("sparse-flags", 1 / 50), ("and-of-four", 1 / 16)):
        assert np.unpackbits(text(name), 1).mean(0) == pytest.approx(chance, rel=0.15)
    words = text("words").view(f"S{key_bytes}").ravel()
    assert np.all(np.strings.isalpha(words) & np.strings.islower(words))
    assert set(np.strings.str_len(words)) == set(range(2, key_bytes + 1))
    fields = keys("bit-fields").view(f"u{key_bytes // 4}").reshape(-1, 4)
    used = [int(field.max()).bit_length() for field in fields.T[::-1]]
    assert used == {4: [3, 6, 1, 8], 8: [5, 12, 2, 16]}[key_bytes]
    magnitudes = np.log2(keys("log-uniform")) / (8 * key_bytes - 2)
    assert np.quantile(magnitudes, [0.25, 0.5, 1]) == pytest.approx([0.25, 0.5, 1], abs=0.02)


@pytest.mark.parametrize("dtype", ["u1", "i8", "u8", "f2", "f8"])
def test_any_distribution_in_any_dtype(dtype):
    for name in _distributions.distributions_for(dtype, _distributions.NAMES):
        a = _distributions.generate(name, dtype, 3000)
        assert (a.shape, a.dtype) == ((3000,), dtype)
        assert np.isfinite(a).all() == (name != "normal-nan")
        assert (len(np.unique(a)) > 3) == (name != "constant")
        assert np.all(a[:-1] <= a[1:]) == (name in ("sorted", "constant")) or name == "timestamps"


def test_each_distribution_gets_its_tables(device):
    options = {"sizes": 100, "functions": "argsort", "dtypes": [np.int32, "f4"], "peers": []}
    results = bench.run("sort", distributions=["zipf", "normal-nan"], **options)
    titles = ["argsort, zipf int32", "argsort, zipf float32", "argsort, normal-nan float32"]
    titles += [f"resident {title}" for title in titles if device != "cpu"]
    assert list(dict.fromkeys(row["table"] for row in results.rows)) == titles
    with pytest.raises(ValueError, match="only the suite 'sort'"):
        bench.run("gemm", distributions=["zipf"])
    nothing = bench.run("sort", dtypes=["i4"], distributions=["normal-nan"], peers=[])
    assert "nothing was timed" in str(nothing)


@pytest.mark.parametrize("progress", [None, True, False])
def test_a_slow_table_gets_a_bar_if_one_is_wanted(capsys, monkeypatch, progress):
    def slowly(a):
        assert gpusort._core.bars.meter() is None
        time.sleep(0.01)
        return np.sort(a)

    monkeypatch.setattr(gpusort._core.bars, "_LONG_SECONDS", 0)
    monkeypatch.setitem(
        _sort.FUNCTIONS, "sort", dataclasses.replace(_sort.FUNCTIONS["sort"], numpy=slowly)
    )
    bench.run("sort", sizes=[9], functions=["sort"], device="cpu", progress=progress)
    assert ("2/2 sort, normal float64: 100%" in capsys.readouterr().err) == bool(progress)


@pytest.mark.hardware
@pytest.mark.parametrize("peer", _peers.PEERS)
def test_a_real_peer_is_timed_in_every_table(peer):
    real(peer)
    results = bench.run("sort", sizes=[100], dtypes=["i4"], peers=[peer])
    assert results.notes == []
    timed = {row["table"] for row in results.rows if row["implementation"] == peer}
    others = {row["table"] for row in results.rows} - timed
    assert others == (set() if peer == "cupy" else {"resident argsort, 100 32-bit keys"})
