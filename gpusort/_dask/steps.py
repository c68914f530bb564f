"""What the workers run. Each step gives the same answer on any device, so any can be run again.

A *run* is a tuple of arrays with a record for each key: the keys first, and positions last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._core import device_choice
from .._core.gpus import is_available
from .._core.types import Array
from .._external.excerpts import find_windows
from .._external.merge import position_dtype
from .._ops.sort import argsort, sort, sort_by_key
from .._ops.transfer import to_host

Run: TypeAlias = tuple[Array, ...]


@dataclass(frozen=True)
class Order:
    directions: tuple[bool, ...]  # Whether each key is descending.
    device: Any

    def device_here(self) -> device_choice.Choice:
        """A worker without a GPU is no cause for a warning."""
        choice = device_choice.choose(self.device)
        return "cpu" if choice == "auto" and not is_available() else choice

    def sorted(self, columns: Sequence[Array]) -> Run:
        device, (descending, *others) = self.device_here(), self.directions
        if len(columns) == 1:
            return (sort_block(columns[0], 0, self, wants_indices=False),)
        if not others:
            return sort_by_key(*columns, descending=descending, device=device)
        keys, values = tuple(columns[: 1 + len(others)]), columns[1 + len(others) :]
        keys, *moved = sort_by_key(keys, *values, descending=self.directions, device=device)
        return *keys, *moved


def sort_block(block: Any, axis: int, order: Order, wants_indices: bool) -> Any:
    function: Any = argsort if wants_indices else sort
    (descending,), device = order.directions, order.device_here()
    stable = block.dtype.kind not in "iu"  # It would not show, and would slow NumPy.
    return function(to_host(block), axis, stable=stable, descending=descending, device=device)


def make_run(
    order: Order, chunks: Sequence[Any], dtypes: Sequence[Any], start: int, total: int | None
) -> Run:
    """With positions, if it is told the `total` length. A chunk's own dtype may be narrower."""
    columns = [np.asarray(to_host(a), dtype) for a, dtype in zip(chunks, dtypes, strict=True)]
    if total is not None:
        columns.append(np.arange(start, start + len(columns[0]), dtype=position_dtype(total)))
    return order.sorted(columns)


def take_samples(run: Run, key_count: int, block_length: int) -> Run:
    return tuple(keys[::block_length].copy() for keys in run[:key_count])


def _joined(runs: Sequence[Run]) -> list[Array]:
    return [np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(*runs, strict=True)]


def plan_slices(
    order: Order, samples: Sequence[Run], run_lengths: Array, block_length: int, ranks: Array
) -> Array:
    """Where each result's slice of each run begins, and where it ends."""
    runs = np.arange(len(samples), dtype=np.uint16).repeat([len(some[0]) for some in samples])
    sample_runs = order.sorted([*_joined(samples), runs])[-1]
    (bounds,) = find_windows(sample_runs, run_lengths, block_length, ranks.tolist(), len(ranks))
    return np.stack(bounds, -1)


def take_slice(run: Run, plan: Array, result: int, number: int) -> Run:
    """A copy, since a view would keep all the run in memory."""
    begin, end = plan[result, number]
    return tuple(column[begin:end].copy() for column in run)


def merge(order: Order, slices: Sequence[Run], plan: Array, result: int, ranks: range) -> Run:
    skipped = ranks.start - int(plan[result, :, 0].sum())
    return tuple(a[skipped : skipped + len(ranks)] for a in order.sorted(_joined(slices)))


def take_column(run: Run, column: int, dtype: Any) -> Array:
    return run[column].astype(dtype, copy=False)
