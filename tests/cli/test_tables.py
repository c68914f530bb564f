"""`gpusort sort` on Parquet and Arrow files."""

import datetime
import decimal
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpusort.__main__ import main

from ..tables.cases import assert_has_rows, mixed_table, order_in_python

TABLE = mixed_table(300).unify_dictionaries().replace_schema_metadata({"origin": "a test"})


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sort(*arguments):
    return main(["sort", *arguments])


def write_arrow(path, new=pa.ipc.new_file, compression=None, **options):
    with new(
        path, TABLE.schema, options=pa.ipc.IpcWriteOptions(compression=compression), **options
    ) as file:
        file.write_table(TABLE)


FILES = {
    "in.parquet": (lambda path: pq.write_table(TABLE, path, row_group_size=99), pq.read_table),
    "in.arrow": (write_arrow, lambda path: pa.ipc.open_file(path).read_all()),
    "in.feather": (
        lambda path: write_arrow(path, compression="zstd"),
        lambda path: pa.ipc.open_file(path).read_all(),
    ),
    "in": (
        lambda path: write_arrow(path, pa.ipc.new_stream),
        lambda path: pa.ipc.open_stream(path).read_all(),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_in_place(device, name):
    write, read = FILES[name]
    write(name)
    source = read(name)
    order = order_in_python([source[key].to_pylist() for key in ("few", "name")], [True, True])
    assert sort(name, "-o", "order.npy", "--by", "few,name", "--descending", "--argsort") == 0
    assert np.load("order.npy").tolist() == order
    assert sort(name, "-o", name, "--by", "few, name", "--descending") == 0
    assert_has_rows(read(name), source, order)


def test_the_footer_of_an_arrow_file_is_kept():
    write_arrow("in.arrow", metadata={"written": "today"})
    assert sort("in.arrow", "-o", "out.arrow", "--by", "x") == 0
    assert pa.ipc.open_file("out.arrow").metadata == {b"written": b"today"}


SAVED = pa.table(
    {
        "k": [2, 1],
        "price": [decimal.Decimal("1.5"), None],
        "clock": [datetime.time(1), None],
        "when": pa.array(
            [datetime.datetime(2020, 1, 1), datetime.datetime(1960, 1, 1, 0, 0, 0, 7)]
        ),
        "tags": [["a"], []],
    }
)


def as_spark_does(path):
    options = {"store_decimal_as_integer": True, "write_time_adjusted_to_utc": True}
    options |= {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter(path, SAVED.schema, compression="gzip", **options) as file:
        file.write_table(SAVED)
        file.add_key_value_metadata({"org.apache.spark.version": "4.0"})


def as_duckdb_does(path):
    pytest.importorskip("duckdb").from_arrow(SAVED).write_parquet(path)


@pytest.mark.parametrize(
    "write",
    [
        as_spark_does,
        as_duckdb_does,
        lambda path: pq.write_table(
            SAVED, path, use_compliant_nested_type=False, compression="lz4"
        ),
        lambda path: pl.from_arrow(SAVED).write_parquet(path),
        lambda path: SAVED.to_pandas().set_index("when").to_parquet(path, compression=None),
    ],
)
def test_parquet_as_others_save_it(write):
    def layout(path):
        footer = pq.read_metadata(path)
        pairs = {k: v for k, v in (footer.metadata or {}).items() if k != b"ARROW:schema"}
        leaves = [
            (leaf.path, leaf.physical_type, leaf.max_definition_level) for leaf in footer.schema
        ]
        return pairs, leaves, footer.row_group(0).column(0).compression

    write("in.parquet")
    assert sort("in.parquet", "-o", "out.parquet", "--by", "k") == 0
    assert layout("out.parquet") == layout("in.parquet")
    assert_has_rows(pq.read_table("out.parquet"), pq.read_table("in.parquet"), [1, 0])
    pd.testing.assert_frame_equal(
        pd.read_parquet("out.parquet").reset_index(drop=True),
        pd.read_parquet("in.parquet")[::-1].reset_index(drop=True),
    )


def test_old_timestamps_that_nanoseconds_cannot_hold():
    times = [
        datetime.datetime(9999, 12, 31),
        datetime.datetime(2020, 1, 1),
        datetime.datetime(1, 1, 1),
    ]
    pq.write_table(pa.table({"t": times}), "in.parquet", use_deprecated_int96_timestamps=True)
    assert sort("in.parquet", "-o", "out.parquet") == 0
    result = pq.read_table("out.parquet", coerce_int96_timestamp_unit="us")
    assert result["t"].to_pylist() == sorted(times)


def test_names_with_commas_and_files_with_no_rows():
    table = pa.table({"a,b": [1, 0, 1], "c": [5, 9, 2]})
    for source, by, order in (
        (table, "a,b", [1, 0, 2]),
        (table, '"a,b",c', [1, 2, 0]),
        (table[:0], "c", []),
    ):
        pq.write_table(source, "in.parquet")
        assert sort("in.parquet", "-o", "out.parquet", "--by", by) == 0
        assert_has_rows(pq.read_table("out.parquet"), table, order)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.parquet --by nam", "in.parquet: the table has no column 'nam'; did you mean 'name'"),
        ("in.parquet --by=", "names no column"),
        ("in.parquet", "column 'list' has the type"),
        ("in.parquet --dtype f4", "has its own types; leave --dtype out"),
        ("in.parquet --by x -o out.csv", "give OUT the ending .parquet"),
        ("in.parquet --by x --argsort", "give OUT the ending .npy"),
        ("cut.parquet --by x", "cannot read cut.parquet as a Parquet file"),
        ("empty.parquet", "cannot read empty.parquet as a Parquet file"),
        ("cut.arrow --by x -o out.arrow", "cannot read cut.arrow as an Arrow or Feather file"),
        ("in.npy --by x -o out.npy", "--by is for a Parquet or Arrow file"),
    ],
)
def test_a_refusal_leaves_out_as_it_was(arguments, message, tmp_path, capsys):
    for suffix in ("parquet", "arrow"):
        FILES[f"in.{suffix}"][0](f"in.{suffix}")
        (tmp_path / f"cut.{suffix}").write_bytes((tmp_path / f"in.{suffix}").read_bytes()[:-20])
    np.save("in.npy", [1])
    (tmp_path / "empty.parquet").touch()
    (tmp_path / "out.parquet").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert sort("-o", "out.parquet", *arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_recipe_for_a_csv_file_works(tmp_path, capsys):
    (tmp_path / "IN.csv").write_text("city,rain\nOslo,763\nLima,6\n")
    assert sort("IN.csv", "-o", "out.csv", "--by", "rain") == 1
    recipe = re.search("python (-c .*)", capsys.readouterr().err)[1]
    subprocess.run([sys.executable, *shlex.split(recipe)], check=True)
    assert sort("IN.parquet", "-o", "out.parquet", "--by", "rain") == 0
    assert pq.read_table("out.parquet")["city"].to_pylist() == ["Lima", "Oslo"]


@pytest.mark.parametrize("name", ["in.parquet", "in.arrow"])
@pytest.mark.parametrize("index", [pd.RangeIndex(3, name="id"), pd.RangeIndex(9, 0, -3)])
def test_an_index_that_is_only_described_moves_with_its_rows(name, index):
    frame = pd.DataFrame({"k": [3, 1, 3]}, index)
    read = (
        pd.read_parquet
        if name == "in.parquet"
        else lambda path: pa.ipc.open_file(path).read_pandas()
    )
    if name == "in.parquet":
        frame.to_parquet(name)
    else:
        with pa.ipc.new_file(name, (table := pa.table(frame)).schema) as file:
            file.write_table(table)
    assert sort(name, "-o", name) == 0
    pd.testing.assert_frame_equal(read(name), frame.take([1, 0, 2]))


@pytest.mark.parametrize(
    "value", ["interval 3 day", "5::variant", "time '01:00' t, timetz '01:00'"]
)
def test_a_type_that_would_change_is_refused(value, capsys):
    pytest.importorskip("duckdb").sql(f"select 1 k, {value} v").write_parquet("in.parquet")
    assert sort("in.parquet", "-o", "in.parquet", "--by", "k") == 1
    assert re.search("column '[tv]' of in.parquet has the Parquet type", capsys.readouterr().err)
    assert sort("in.parquet", "-o", "order.npy", "--by", "k", "--argsort") == 0


def test_views_are_written_once(tmp_path):
    numbers = np.random.default_rng(0).permutation(140_000)
    table = pa.table({"s": pa.array(numbers + 10**17).cast(pa.string())})
    with pa.ipc.new_file("in.arrow", pa.schema({"s": pa.string_view()})) as file:
        for batch in table.to_batches(50_000):
            file.write_batch(pa.concat_batches([batch]).cast(pa.schema({"s": pa.string_view()})))
    assert sort("in.arrow", "-o", "out.arrow", "--device", "cpu") == 0
    assert (tmp_path / "out.arrow").stat().st_size <= (tmp_path / "in.arrow").stat().st_size


def test_the_order_of_categories_survives():
    frame = pd.DataFrame({"size": pd.Categorical(["L", "S"] * 3, ["S", "M", "L"], ordered=True)})
    frame.to_parquet("in.parquet", row_group_size=1)
    assert sort("in.parquet", "-o", "out.parquet") == 0
    expected = frame.sort_values("size", ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
