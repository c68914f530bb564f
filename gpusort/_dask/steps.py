"""The steps of the sample sort that Dask's workers execute.

Each step gives the same answer on any device, so Dask may repeat it on any worker. A *run* is a
tuple of sorted arrays of equal length: first the keys, then the values, and last any positions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._core import device_choice
from .._core.gpus import is_available
from .._core.types import Array
from .._external.excerpts import find_excerpts
from .._external.merge import position_dtype
from .._ops.sort import argsort, sort
from .._ops.sort_by_key import sort_by_key
from .._ops.transfer import to_host

Run: TypeAlias = tuple[Array, ...]


@dataclass(frozen=True)
class Order:
    directions: tuple[bool, ...]  # Whether each key is descending.
    device: Any

    def device_here(self) -> device_choice.Choice:
        """Return this worker's device. With no GPU, "auto" becomes the CPU without a warning."""
        choice = device_choice.choose(self.device)
        return "cpu" if choice == "auto" and not is_available() else choice

    def sorted(self, columns: Sequence[Array]) -> Run:
        """Return all of `columns` sorted stably by the keys, which are the first of them."""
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
    # Equal integers are indistinguishable, and a stable sort would only slow NumPy.
    stable = block.dtype.kind not in "iu"
    return function(to_host(block), axis, stable=stable, descending=descending, device=device)


def make_run(
    order: Order, chunks: Sequence[Any], dtypes: Sequence[Any], start: int, total: int | None
) -> Run:
    """Return one chunk of each array sorted into a run, with positions if `total` is given.

    `start` is the position of the chunks' first record among all `total` records. Each chunk is
    converted to its array's dtype, because its own may be narrower.
    """
    columns = [np.asarray(to_host(a), dtype) for a, dtype in zip(chunks, dtypes, strict=True)]
    if total is not None:
        columns.append(np.arange(start, start + len(columns[0]), dtype=position_dtype(total)))
    return order.sorted(columns)


def take_samples(run: Run, key_count: int, block_length: int) -> Run:
    """Return the keys of the first record in each block of `run`."""
    return tuple(keys[::block_length].copy() for keys in run[:key_count])


def _joined(runs: Sequence[Run]) -> list[Array]:
    return [np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(*runs, strict=True)]


def plan_slices(
    order: Order, samples: Sequence[Run], run_lengths: Array, block_length: int, ranks: Array
) -> Array:
    """Return the bounds of every slice, indexed by chunk of the result, run, and begin or end."""
    runs = np.arange(len(samples), dtype=np.uint16).repeat([len(some[0]) for some in samples])
    sample_runs = order.sorted([*_joined(samples), runs])[-1]
    (bounds,) = find_excerpts(sample_runs, run_lengths, block_length, ranks.tolist(), len(ranks))
    return np.stack(bounds, -1)


def take_slice(run: Run, plan: Array, result: int, number: int) -> Run:
    """Return the slice of run `number` that chunk `result` needs.

    The slice is a copy, because a view would keep the whole run in memory.
    """
    begin, end = plan[result, number]
    return tuple(column[begin:end].copy() for column in run)


def merge(order: Order, slices: Sequence[Run], plan: Array, result: int, ranks: range) -> Run:
    """Return the records that have `ranks`, by sorting the excerpt that `slices` make up."""
    skipped = ranks.start - int(plan[result, :, 0].sum())
    return tuple(a[skipped : skipped + len(ranks)] for a in order.sorted(_joined(slices)))


def take_column(run: Run, column: int, dtype: Any) -> Array:
    return run[column].astype(dtype, copy=False)
