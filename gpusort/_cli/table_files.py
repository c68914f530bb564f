"""Reads Parquet and Arrow files, and writes a table as its source was written."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq

# Shorter batches or row groups in a source are an accident of how it was written.
_MIN_BATCH_LENGTH = 1 << 16
_ARROW_SCHEMA = b"ARROW:schema"
# Where the name that pyarrow reads is not the one that it writes.
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZ4_HADOOP": "LZ4"}


class TableFile(NamedTuple):
    table: Any
    write: Callable[[Any, BinaryIO], None]  # It takes another table with the same schema.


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
    times = [leaf.logical_type.to_json() for leaf in leaves if leaf.logical_type.type == "TIME"]
    codec = max(codecs, key=codecs.count, default="SNAPPY")
    with pq.ParquetWriter(
        file,
        table.schema,
        compression=_CODECS.get(codec, codec),
        store_schema=pairs.pop(_ARROW_SCHEMA, None) is not None,
        use_deprecated_int96_timestamps=any(leaf.physical_type == "INT96" for leaf in leaves),
        use_compliant_nested_type=not any(".list.item" in leaf.path for leaf in leaves),
        store_decimal_as_integer=bool(decimals & {"INT32", "INT64"}),
        write_time_adjusted_to_utc=any('"isAdjustedToUTC": true' in time for time in times),
    ) as writer:
        writer.write_table(table, max([_MIN_BATCH_LENGTH, *(group.num_rows for group in groups)]))
        writer.add_key_value_metadata(pairs)


def read_parquet(path: Path, description: str) -> TableFile:
    with _explaining_damage(path, description):
        footer = pq.read_metadata(path)
        old_times = [leaf.path for leaf in footer.schema if leaf.physical_type == "INT96"]
        unit = _int96_unit(path, old_times) if old_times else None
        options = {"coerce_int96_timestamp_unit": unit, "page_checksum_verification": True}
        with pq.ParquetFile(path, **options) as file:
            return TableFile(file.read(), functools.partial(_write_parquet, footer))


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

    def write(result: Any, file: BinaryIO) -> None:
        with new(file, result.schema, options=options) as writer:
            writer.write_table(result, batch_length)

    return TableFile(table, write)
