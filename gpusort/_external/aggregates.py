"""Aggregates a table that does not fit on the device.

One pass summarises the groups of each stretch of the table. The GPU then groups those groups' keys,
and NumPy joins their summaries. An output that needs sorted values takes a sort in pieces as well.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from .._arrays.groups.labels import Labels
from .._arrays.groups.ordered import Ordered
from .._arrays.groups.outputs import Kind, Output
from .._arrays.groups.requests import Aggregated, Aggregation
from .._arrays.groups.summaries import output_of_summaries
from .._arrays.tables.column import Key
from .._arrays.tables.host_order import values_and_nulls
from .._arrays.tables.requests import Sorting
from .._core import bars
from .._core.buffers import Buffers, Layout, joined_strings
from .._core.request import GpuPlan, Target
from .._core.types import Array
from . import tables
from .cutter import Cutter

_SIZES = Output(Kind.COUNT)


def plan_in_pieces(work: Aggregation | Sorting, budget: int) -> GpuPlan:
    sorting = Sorting(work.keys, work.columns[len(work.keys) :])
    return tables.plan_in_pieces(sorting, budget, "grouping")


def ranks_of(keys: Sequence[Key], target: Target) -> Array:
    """Return each row's dense rank, in pieces if need be."""
    sorting = Sorting(keys, wants_keys=[False] * len(keys), goal="ranks")
    fits = sorting.plan(target.budget).device_bytes <= target.budget
    ranks: Array = (Sorting.run if fits else tables.sort_in_pieces)(sorting, target).positions
    return ranks


def _joined_key(key: Key, number: int, parts: Sequence[Aggregated]) -> Key:
    columns: list[Buffers] = []
    for part in parts:
        moved = part.keys[number]
        assert moved is not None
        columns.append(moved.like(key.buffers, len(part.firsts)))
    if key.buffers.layout == Layout.OFFSETS:
        return key._replace(buffers=joined_strings(columns))
    chunks = [chunk for column in columns for chunk in column.chunks]
    return key._replace(buffers=dataclasses.replace(columns[0], chunks=chunks))


def _summarise(work: Aggregation, target: Target) -> tuple[Array, list[Array]]:
    """Return the first row of each group, and the outputs, none of which may sort."""
    is_taken = [True] * len(work.keys)
    pieces = work._replace(takes_keys=is_taken, wants_firsts=True, wants_summaries=True)
    parts, bounds = [], [0]
    with bars.part(0, 3, 4):
        for piece in Cutter(target.budget).stretches(pieces):
            bounds.append(bounds[-1] + piece.length)
            with bars.part(bounds[-2], bounds[-1], work.length):
                parts.append(piece.run(target))
    with bars.part(3, 4, 4):
        ranks = ranks_of([_joined_key(key, i, parts) for i, key in enumerate(work.keys)], target)
    groups = Labels(ranks.astype(np.intp, copy=False), int(ranks.max()) + 1)
    origins = np.repeat(bounds[:-1], [len(part.firsts) for part in parts])
    outputs = [
        output_of_summaries(output, groups, np.concatenate([p.outputs[i] for p in parts]), origins)
        for i, output in enumerate(work.outputs)
    ]
    return groups.firsts(np.concatenate([part.firsts for part in parts]) + origins), outputs


def _sort(keys: Sequence[Key], key: Key, sizes: Array, wants_rows: bool, target: Target) -> Ordered:
    sorting = Sorting([*keys, key], (), False, [*[False] * len(keys), True], wants_rows)
    rows, (*_, moved) = tables.sort_in_pieces(sorting, target)
    assert moved is not None
    ordered = key._replace(buffers=moved.like(key.buffers, sorting.length))
    return Ordered(sizes, *values_and_nulls(ordered), rows)


def aggregate_in_pieces(work: Aggregation, target: Target) -> Aggregated:
    """As `Aggregation.run`, within the target's budget. No rows are taken."""
    sorted_numbers = [i for i in work.schedule() if work.outputs[i].kind.sorts_values]
    numbers = [i for i in range(len(work.outputs)) if i not in sorted_numbers]
    summarised = [*(work.outputs[i] for i in numbers), *[_SIZES] * bool(sorted_numbers)]
    step_count = 1 + 2 * len(sorted_numbers)
    with bars.part(0, 1, step_count):
        firsts, found = _summarise(work._replace(outputs=summarised), target)
    outputs = dict(zip(numbers, found, strict=False))

    @functools.lru_cache(maxsize=1)
    def sort(key: Key, wants_rows: bool) -> Ordered:
        return _sort(work.keys, key, found[-1], wants_rows, target)

    for done, number in enumerate(sorted_numbers):
        output = work.outputs[number]
        with bars.part(2 * done + 1, 2 * done + 3, step_count):
            outputs[number] = sort(output.value_key, output.kind.reads_rows).output(output)
    return Aggregated(firsts, [None] * len(work.keys), [outputs[i] for i in range(len(outputs))])
