"""Aggregates a table that does not fit on the device.

One pass summarises the groups of each stretch of the table. The GPU then groups those groups' keys,
and the host joins their summaries. An output that needs sorted values also takes a sort in pieces.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _native
from .._arrays.groups.ordered import Ordered
from .._arrays.groups.outputs import Kind, Output, OutputOverflowError
from .._arrays.groups.requests import Aggregated, Aggregation, rules_of
from .._arrays.tables.column import Key
from .._arrays.tables.host_order import values_and_nulls
from .._arrays.tables.requests import Sorting
from .._core import bars
from .._core.buffers import Buffers, Layout, joined_strings
from .._core.request import GpuPlan, Target
from .._core.threads import for_each_stretch
from .._core.types import INT64, Array
from . import tables
from .cutter import Cutter

_SIZES = Output(Kind.COUNT)
# A thread joins the summaries of so many groups at a time, which stay in its cache.
_GROUPS_PER_STRETCH = 1 << 14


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


class _Summarised(NamedTuple):
    first_row: int
    found: Aggregated
    groups: Array  # Those of the whole table that the piece's groups belong to. They ascend.


def _join(outputs: Sequence[Output], parts: Sequence[_Summarised]) -> tuple[Array, list[Array]]:
    """Return the first row of each group, and the outputs. Each thread takes some of the groups."""
    count = 1 + max(int(part.groups[-1]) for part in parts)
    firsts, *results = (np.empty(count, dtype) for dtype in (INT64, *(o.dtype for o in outputs)))

    def join(at: slice) -> None:
        ends = np.array([at.start, min(at.stop, count)], parts[0].groups.dtype)
        cuts = [(part, slice(*part.groups.searchsorted(ends))) for part in parts]
        for part, own in reversed(cuts):
            firsts[part.groups[own]] = part.found.firsts[own] + part.first_row
        groups = np.concatenate([part.groups[own] for part, own in cuts], dtype=INT64) - at.start
        origins = np.repeat([p.first_row for p in parts], [own.stop - own.start for _, own in cuts])
        for number, (output, result) in enumerate(zip(outputs, results, strict=True)):
            summaries = np.concatenate(
                [p.found.outputs[number][own].view(INT64) for p, own in cuts]
            )
            rule, dtype = rules_of([output], {}), output.value_dtype
            if _native.join_summaries(rule, dtype, summaries, groups, origins, result[at]):
                raise OutputOverflowError(output)

    for_each_stretch(join, count, _GROUPS_PER_STRETCH)
    return firsts, results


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
    groups = np.split(ranks, np.cumsum([len(part.firsts) for part in parts[:-1]]))
    return _join(work.outputs, list(map(_Summarised, bounds, parts, groups)))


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
