"""The tables of the suite "tables", and the check of a sort. All are pyarrow's."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._arrays.tables.arrow_layouts import with_narrow_offsets
from .._core import host
from .._core.buffers import validity_of
from .._core.threads import for_each_stretch
from .._core.types import Array, Dtype

# Each value of `many` and of `name` is in about this many rows.
_REPEAT_COUNT = 100
_NAME_DIGITS = 10
_URL_PREFIX = b"https://www.example.com/items/"
_URL_LENGTHS = range(40, 201)
_URL_LETTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz0123456789/-", np.uint8)
_NULL_SHARE = 0.1
_ZIPF_EXPONENT = 1.3
_BLOCK_LENGTH = 1 << 20
# A result is checked in so many stretches of so many rows.
_STRETCH_COUNT, _STRETCH_LENGTH = 32, 4096


def _random(count: int, seed: int, draw: Callable[[Any, int], Array]) -> Array:
    """Return ``draw(generator, count)``, made on all the threads."""
    values = np.empty(count, draw(np.random.default_rng(seed), 0).dtype)

    def fill(at: slice) -> None:
        values[at] = draw(np.random.default_rng([seed, at.start]), len(values[at]))

    for_each_stretch(fill, count, _BLOCK_LENGTH)
    return values


def _strings(offsets: Array, text: Array) -> Any:
    kind = pa.string() if offsets.dtype == np.int32 else pa.large_string()
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text.view(np.uint8))]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def _offset_type(text_bytes: int) -> Dtype:
    return np.dtype(np.int32 if text_bytes < 2**31 else np.int64)


def _names(length: int, distinct_count: int) -> Any:
    digits = np.arange(distinct_count)[:, None] // 10 ** np.arange(_NAME_DIGITS)[::-1] % 10
    words = np.strings.add(b"id", (digits + ord("0")).astype(np.uint8).view(f"S{_NAME_DIGITS}"))
    text = _random(length, 3, lambda rng, count: words[rng.integers(0, len(words), count), 0])
    return _strings(
        np.arange(0, text.nbytes + 1, text.itemsize, dtype=_offset_type(text.nbytes)), text
    )


def events(length: int) -> Any:
    distinct_count = max(length // _REPEAT_COUNT, 1)
    return pa.table(
        {
            "few": _random(length, 1, lambda rng, count: rng.integers(0, 100, count, np.int32)),
            "many": _random(length, 2, lambda rng, count: rng.integers(0, distinct_count, count)),
            "name": _names(length, distinct_count),
            "time": _random(length, 4, lambda rng, count: rng.integers(0, 10**15, count)),
            "x": _random(length, 5, np.random.Generator.random),
            "y": _random(length, 6, np.random.Generator.random),
        }
    )


def with_columns(table: Any, names: Sequence[str]) -> Any:
    """Return some columns of the events. Three more keys give groups of extreme sizes."""
    length = len(table)
    more: dict[str, Callable[[], Array]] = {
        "constant": lambda: np.full(length, 7),
        "serial": lambda: np.random.default_rng(20).permutation(length),
        "zipf": lambda: _random(length, 21, lambda rng, count: rng.zipf(_ZIPF_EXPONENT, count)),
    }
    return pa.table({name: more[name]() if name in more else table[name] for name in names})


def urls(length: int) -> Any:
    lengths = np.random.default_rng(7).integers(_URL_LENGTHS.start, _URL_LENGTHS.stop, length)
    text = _random(int(lengths.sum()), 8, lambda rng, count: rng.choice(_URL_LETTERS, count))
    offsets = np.append(0, lengths.cumsum()).astype(_offset_type(text.nbytes))
    size = len(_URL_PREFIX)
    starts: Array = np.ndarray(len(text) - size, f"S{size}", text, strides=(1,))
    starts[offsets[:-1]] = _URL_PREFIX
    return pa.table({"url": _strings(offsets, text)})


def with_nulls(table: Any) -> Any:
    """Return the table with nulls in every column."""

    def masked(seed: int, array: Any) -> Any:
        nulls = _random(len(array), seed, lambda rng, count: rng.random(count) < _NULL_SHARE)
        validity = None if (bits := validity_of(nulls)) is None else pa.py_buffer(bits)
        return pa.Array.from_buffers(array.type, len(array), [validity, *array.buffers()[1:]])

    arrays = [masked(10 + i, column.chunk(0)) for i, column in enumerate(table.columns)]
    return pa.table(arrays, table.schema)


def in_chunks(table: Any, count: int) -> Any:
    """Return the table in chunks that each have their own memory, as if read from a file."""
    with ThreadPoolExecutor(host.thread_count()) as pool:
        batches = table.to_batches(-(-len(table) // count))
        copies = pool.map(lambda batch: pa.concat_batches([batch]), batches)
        return pa.Table.from_batches(copies, table.schema)


def with_narrow_strings(table: Any) -> Any:
    """Return the table with the types that it would have if shorter, whatever chunks that takes."""
    for number, column in enumerate(table.columns):
        if column.type == pa.large_string():
            _, offsets, text = column.chunk(0).buffers()
            chunks = with_narrow_offsets(pa.string(), np.frombuffer(offsets, np.int64), None, text)
            table = table.set_column(number, table.column_names[number], chunks)
    return table


def _rises(keys: Any) -> bool:
    """pyarrow's own stable sort must leave the rows where they are."""
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return bool(np.array_equal(order, np.arange(len(keys))))


def is_answer(table: Any, by: Sequence[str], positions: Array, rows_at: Any) -> bool:
    """Whether `positions` sort a table of one chunk stably, judged by their sum and some stretches.

    ``rows_at(first, count)`` gives rows of the sorted table as pyarrow's, or is None.
    """
    length = len(table)
    if len(positions) != length or positions.sum() != length * (length - 1) // 2:
        return False
    for first in np.linspace(0, max(length - _STRETCH_LENGTH, 0), _STRETCH_COUNT, dtype=int):
        at = positions[first : first + _STRETCH_LENGTH]
        rows = table.take(at)
        if not _rises(rows.select(by).append_column("position", pa.array(at))):
            return False
        if rows_at and not rows_at(first, len(at)).cast(table.schema).equals(rows):
            return False
    return True
