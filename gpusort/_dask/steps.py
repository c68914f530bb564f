"""The steps of the sample sort that Dask's workers execute.

Each step gives the same answer on any device, so Dask may repeat it on any worker. A *run* is a
tuple of sorted arrays of equal length: first the keys, then the values, and last any positions.
A slice of a run has the same form.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from dask.sizeof import sizeof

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


@dataclass(frozen=True)
class Bundle:
    """The slices that travel through one relay: one for each merge that the relay serves."""

    slices: list[Run]

    def __sizeof__(self) -> int:
        # Dask would judge a list by a sample, and one slice may hold nearly all the bytes.
        return sum(sizeof(column) for columns in self.slices for column in columns)


def sort_block(block: Any, axis: int, order: Order, wants_indices: bool) -> Any:
    function: Any = argsort if wants_indices else sort
    (descending,), device = order.directions, order.device_here()
    # Equal integers are indistinguishable, and a stable sort would only slow NumPy.
    stable = block.dtype.kind not in "iu"
    return function(to_host(block), axis, stable=stable, descending=descending, device=device)


def _column(chunks: Sequence[Any], dtype: Any) -> Array:
    """Return `chunks` as one array of `dtype`. A chunk's own dtype may be narrower."""
    parts = [np.asarray(to_host(chunk), dtype) for chunk in chunks]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, dtype=dtype)


def make_run(
    order: Order, chunks: Sequence[Any], dtypes: Sequence[Any], start: int, total: int | None
) -> Run:
    """Return a list of chunks from each array sorted into a run.

    If `total` is given the run has positions, and `start` is that of the first record of all.
    """
    columns = [_column(some, dtype) for some, dtype in zip(chunks, dtypes, strict=True)]
    if total is not None:
        columns.append(np.arange(start, start + len(columns[0]), dtype=position_dtype(total)))
    return order.sorted(columns)


def take_samples(run: Run, key_count: int, block_length: int) -> Run:
    """Return the keys of the first record in each block of `run`."""
    return tuple(keys[::block_length].copy() for keys in run[:key_count])


def _joined(runs: Sequence[Run]) -> Run:
    return tuple(np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(*runs, strict=True))


def plan_slices(
    order: Order, samples: Sequence[Run], run_lengths: Array, block_length: int, ranks: Array
) -> Array:
    """Return the bounds of every slice, indexed by merge, run, and begin or end."""
    numbers = np.arange(len(samples), dtype=np.min_scalar_type(len(samples)))
    runs = numbers.repeat([len(some[0]) for some in samples])
    sample_runs = order.sorted([*_joined(samples), runs])[-1]
    (bounds,) = find_excerpts(sample_runs, run_lengths, block_length, ranks.tolist(), len(ranks))
    return np.stack(bounds, -1)


def take_slice(run: Run, plan: Array, merge_number: int, run_number: int) -> Run:
    """Return the slice of `run` that one merge needs.

    The slice is a copy, because a view would keep the whole run in memory.
    """
    begin, end = plan[merge_number, run_number]
    return tuple(column[begin:end].copy() for column in run)


def take_bundle(run: Run, plan: Array, merge_numbers: Array, run_number: int) -> Bundle:
    return Bundle([take_slice(run, plan, number, run_number) for number in merge_numbers])


def relay(bundles: Sequence[Bundle]) -> Bundle:
    """Return one bundle for several runs. Each merge's slices are joined in the runs' order."""
    by_merge = zip(*(bundle.slices for bundle in bundles), strict=True)
    return Bundle([_joined(slices) for slices in by_merge])


def unbundle(bundle: Bundle, place: int) -> Run:
    return bundle.slices[place]


def merge(order: Order, slices: Sequence[Run], plan: Array, number: int, ranks: range) -> Run:
    """Return the records that have `ranks`, by sorting the excerpt that `slices` make up."""
    skipped = ranks.start - int(plan[number, :, 0].sum())
    return tuple(a[skipped : skipped + len(ranks)] for a in order.sorted(_joined(slices)))


def take_chunk(run: Run, column: int, begin: int, end: int, dtype: Any) -> Array:
    """Return one chunk of a result. A part of the run is copied, so that the rest can be freed."""
    return run[column][begin:end].astype(dtype, copy=end - begin < len(run[column]))
