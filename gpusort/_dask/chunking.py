"""Chooses the lengths of a Dask sort's runs, and of its result's chunks.

Every run sends a slice to every merge, and a slice is a task. So the runs are chosen by their
bytes, to keep the slices few and large. The result's chunks follow the input's unless those are
tiny, since the user chose them for the work around the sort.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

# Chunks are joined, up to Dask's "array.chunk-size", until an average slice has this many bytes. A
# task takes Dask a few milliseconds, which is about what these bytes take to send.
MIN_SLICE_BYTES = 4 << 20
# Chunks are also joined until there are at most this many runs, which can exchange their slices
# directly. More runs need relays, and then the data crosses the network twice.
MAX_DIRECT_RUNS = 128
# No run is larger, whatever the two rules above ask. A worker must hold a run several times over.
MAX_RUN_BYTES = 1 << 30
# A smaller chunk of the result costs more as a task than as data. So those are joined too, but only
# down to a count that still spreads the user's next step over a machine's cores.
_MIN_RESULT_BYTES = 1 << 20
_FEW_RESULT_CHUNKS = 16


class Chunking(NamedTuple):
    """Where each run and each chunk of the result starts, and at the end the total length."""

    run_bounds: list[int]
    result_bounds: list[int]


def even_bounds(length: int, count: int) -> list[int]:
    """Return the bounds that cut `length` into `count` parts, which differ by at most one."""
    return [length * i // count for i in range(count + 1)]


def _usual_chunk_bytes() -> int:
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def _joined(lengths: Iterable[int], least: int, most: int) -> list[int]:
    """Return `lengths` with neighbours added up until they reach `least`, but never past `most`."""
    joined: list[int] = []
    for length in lengths:
        if joined and joined[-1] < least and joined[-1] + length <= most:
            joined[-1] += length
        else:
            joined.append(length)
    return joined


def choose_chunking(arrays: Sequence[Any], least_length: int) -> Chunking:
    """Return the chunking for a sort of `arrays`, which never has more runs than result chunks.

    It starts from the chunks of the largest array, and joins those under `least_length`.
    """
    largest = max(arrays, key=lambda a: a.nbytes)
    total, total_bytes = len(largest), max(sum(a.nbytes for a in arrays), 1)
    longest = max(MAX_RUN_BYTES * total // total_bytes, 1)
    lengths: list[int] = []
    for length in filter(None, largest.chunks[0]):
        lengths += np.diff(even_bounds(length, math.ceil(length / longest))).tolist()
    if len(lengths) > MAX_DIRECT_RUNS:
        least_length = max(least_length, math.ceil(total / MAX_DIRECT_RUNS))
    lengths = _joined(lengths, least_length, longest) or [0]
    result_count = min(len(lengths), max(total_bytes // _MIN_RESULT_BYTES, _FEW_RESULT_CHUNKS))

    run_count = max(math.isqrt(total_bytes // MIN_SLICE_BYTES), 1)  # k runs make k² slices.
    if len(lengths) > run_count:
        usual = _usual_chunk_bytes() * total // total_bytes
        lengths = _joined(lengths, math.ceil(total / run_count), min(usual, longest))
    run_bounds = list(itertools.accumulate(lengths, initial=0))
    return Chunking(run_bounds, even_bounds(total, max(result_count, len(lengths))))


def cut_at(a: Any, bounds: Sequence[int]) -> Any:
    """Return `a` with whole records in each chunk, and no chunk that straddles one of `bounds`."""
    edges = sorted({*itertools.accumulate(a.chunks[0]), *bounds})
    return a.rechunk((tuple(np.diff(edges).tolist()) or (0,), *[-1] * (a.ndim - 1)))


def whole_rows(x: Any, axis: int) -> Any:
    """Return `x` with one chunk along `axis`, or None if its rows are too long for that."""
    if x.numblocks[axis] == 1:
        return x
    if x.size == 0:
        return da.empty(x.shape, dtype=x.dtype, chunks=-1)
    limit = max(_usual_chunk_bytes(), x.itemsize * math.prod(x.chunksize))
    if x.ndim == 1 or x.shape[axis] * x.itemsize > limit:
        return None
    least = min(_MIN_RESULT_BYTES // max(x.itemsize, 1), x.size // _FEW_RESULT_CHUNKS)
    chunks, room = list(x.chunksize), max(max(math.prod(x.chunksize), least) // x.shape[axis], 1)
    for other in reversed(range(x.ndim)):
        chunks[other] = -1 if other == axis else min(x.shape[other], room)
        room = max(room // abs(chunks[other]), 1)
    return x.rechunk(tuple(chunks))
