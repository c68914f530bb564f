"""NumPy's sort and argsort into a mapped file, in bounded memory."""

import math
from collections.abc import Iterator

import numpy as np

from .._core import bars
from .._core.types import Array
from .merge import sort_table
from .sorters import NumpyEngine, Outputs, Table


def _boxes(shape: tuple[int, ...], most: int) -> Iterator[tuple[int | slice, ...]]:
    """Indices that take whole rows, up to `most` elements of them, or else a single one."""
    inner = math.prod(shape[1:])
    if len(shape) == 1:
        yield ()
    elif inner <= most:
        yield from ((slice(i, i + most // inner),) for i in range(0, shape[0], most // inner))
    else:
        yield from ((i, *box) for i in range(shape[0]) for box in _boxes(shape[1:], most))


def _sort_row(engine: NumpyEngine, row: Array, result: Array, wants_indices: bool) -> None:
    outputs = Outputs(result, (None,)) if wants_indices else Outputs(None, (result,))
    sort_table(engine, Table((row,), (), row.size), outputs)


def sort_rows(
    engine: NumpyEngine, keys: Array, axis: int, result: Array, wants_indices: bool
) -> None:
    """A negative `axis` makes all the keys one row. `result` must not overlap them."""
    keys, result, done = np.asarray(keys), np.asarray(result), 0
    if axis < 0:
        _sort_row(engine, keys, result, wants_indices)
        return
    keys, result = np.moveaxis(keys, axis, -1), np.moveaxis(result, axis, -1)
    for box in _boxes(keys.shape, engine.max_window_length):
        rows = keys[box]
        with bars.part(done, done + rows.size, keys.size):
            if rows.ndim == 1:
                _sort_row(engine, rows, result[box], wants_indices)
            else:
                result[box] = engine.argsort(rows) if wants_indices else engine.sort(rows)
        done += rows.size
