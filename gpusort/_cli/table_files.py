"""Reads Parquet and Arrow files, and writes a table as its source was written."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq

from .._arrays.tables.arrow_index import PANDAS_KEY

# Shorter batches or row groups in a source are an accident of how it was written.
_MIN_BATCH_LENGTH = 1 << 16
_ARROW_SCHEMA = b"ARROW:schema"
# These annotations of a Parquet column mean the same as none.
_PLAIN_INTEGERS = re.compile(r"Int\(bitWidth=(32|64), isSigned=true\)")
# Where the name that pyarrow reads is not the one that it writes.
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZ4_HADOOP": "LZ4"}


class TableFile(NamedTuple):
    table: Any
    write: Callable[[Any, BinaryIO], None]  # It takes the table once that is sorted.


@contextlib.contextmanager
def _explaining_damage(path: Path, description: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError):
            raise MemoryError(f"the table in {path} does not fit in the RAM") from None
        cause = str(error).strip().splitlines()[0]
        raise ValueError(f"cannot read {path} as {description}: {cause}") from None


def _int96_unit(path: Path, names: list[str]) -> str:
    """Return a unit that holds Spark's old timestamps. pyarrow would let them overflow silently."""
    fine, coarse = (
        pq.ParquetFile(path, coerce_int96_timestamp_unit=unit).read(names) for unit in ("ns", "us")
    )
    with contextlib.suppress(pa.ArrowInvalid):
        coarse.cast(fine.schema)
        return "ns"
    if not coarse.cast(fine.schema, safe=False).equals(fine):
        raise ValueError(
            f"{path} has INT96 times with nanoseconds, and others before 1677 or after 2262; "
            "no unit holds both, so round them to microseconds first"
        )
    return "us"


def _write_parquet(source: Any, table: Any, file: BinaryIO) -> None:
    """`source` is the footer of the file that the table came from."""
    leaves, pairs = list(source.schema), dict(source.metadata or {})
    groups = list(map(source.row_group, range(source.num_row_groups)))
    codecs = [groups[0].column(i).compression for i in range(len(leaves))] if groups else []
    decimals = {leaf.physical_type for leaf in leaves if leaf.logical_type.type == "DECIMAL"}
    times = [
        json.loads(leaf.logical_type.to_json())
        for leaf in leaves
        if leaf.logical_type.type == "TIME"
    ]
    # The source's own note of its Arrow schema stays, unless an index has been added to that.
    has_new_schema = len(table.schema) > len(source.schema.to_arrow_schema())
    if has_new_schema:
        pairs.pop(_ARROW_SCHEMA, None)
        pairs[PANDAS_KEY] = table.schema.metadata[PANDAS_KEY]
    codec = max(codecs, key=codecs.count, default="SNAPPY")
    with pq.ParquetWriter(
        file,
        table.schema,
        compression=_CODECS.get(codec, codec),
        store_schema=has_new_schema,
        use_deprecated_int96_timestamps=any(leaf.physical_type == "INT96" for leaf in leaves),
        use_compliant_nested_type=not any(".list.item" in leaf.path for leaf in leaves),
        store_decimal_as_integer=bool(decimals & {"INT32", "INT64"}),
        write_time_adjusted_to_utc=any(time["isAdjustedToUTC"] for time in times),
    ) as writer:
        writer.write_table(table, max([_MIN_BATCH_LENGTH, *(group.num_rows for group in groups)]))
        writer.add_key_value_metadata(pairs)


def _meanings(footer: Any) -> list[tuple[str, str]]:
    """Return the name and the logical type of each column. pyarrow only prints those of groups."""
    variants = re.findall(r"group field_id=\S+ (.*) \((Variant).*\) \{", str(footer.schema))
    kinds = (re.sub(", is_from_converted.*", ")", str(leaf.logical_type)) for leaf in footer.schema)
    plain = (_PLAIN_INTEGERS.sub("None", kind) for kind in kinds)
    return [*variants, *zip((leaf.path for leaf in footer.schema), plain, strict=True)]


def _check_types_survive(path: Path, footer: Any, table: Any) -> None:
    """pyarrow reads some of Parquet's types as plain bytes, and would write them as that."""
    _write_parquet(footer, table.schema.empty_table(), sink := pa.BufferOutputStream())
    written = _meanings(pq.read_metadata(pa.BufferReader(sink.getvalue())))
    for (name, kind), (_, new_kind) in zip(_meanings(footer), written, strict=False):
        if kind != new_kind:
            raise ValueError(
                f"column {name!r} of {path} has the Parquet type {kind}, which pyarrow cannot "
                "write back; convert that column, or use --argsort"
            )


def read_parquet(path: Path, description: str, will_write: bool) -> TableFile:
    with _explaining_damage(path, description):
        footer = pq.read_metadata(path)
        old_times = [leaf.path for leaf in footer.schema if leaf.physical_type == "INT96"]
        unit = _int96_unit(path, old_times) if old_times else None
        options = {"coerce_int96_timestamp_unit": unit, "page_checksum_verification": True}
        with pq.ParquetFile(path, **options) as file:
            table = file.read()
    if will_write:
        _check_types_survive(path, footer, table)
    write = functools.partial(_write_parquet, footer)
    return TableFile(table, write)


def read_arrow(path: Path, description: str) -> TableFile:
    """A file that is not compressed stays mapped."""
    with _explaining_damage(path, description), pa.memory_map(str(path)) as source:
        start, size_bytes = source.read_at(4, 0), source.size()
        new: Callable[..., Any] = pa.ipc.new_file
        if start == b"FEA1":
            table = pa.feather.read_table(source)
        elif start == b"ARRO":
            reader = pa.ipc.open_file(source)
            table, new = reader.read_all(), functools.partial(new, metadata=reader.metadata)
        else:
            table, new = pa.ipc.open_stream(source).read_all(), pa.ipc.new_stream
        table.validate()
    # pyarrow does not tell whether a file was compressed.
    is_compressed = table.get_total_buffer_size() > size_bytes
    options = pa.ipc.IpcWriteOptions(compression="lz4" if is_compressed else None)
    batch_length = max([_MIN_BATCH_LENGTH, *map(len, table.to_batches())])
    # Sorted views point all over their text, so each batch would be written with all of it.
    has_views = any("_view" in str(kind) for kind in table.schema.types)

    def write(result: Any, file: BinaryIO) -> None:
        with new(file, result.schema, options=options) as writer:
            writer.write_table(result, None if has_views else batch_length)

    return TableFile(table, write)
