"""An aggregation on the CPU."""

import functools
from collections.abc import Sequence

import numpy as np

from ..._core.types import Array
from ..tables.column import Key
from ..tables.host_order import values_and_nulls
from .labels import Labels, labels_of
from .ordered import Ordered
from .outputs import Output
from .reductions import output_of_rows, ranks_of
from .requests import Aggregated, Aggregation

_DIGIT_BITS = 16


def _read(key: Key | None, length: int) -> tuple[Array, Array]:
    if key is None:
        return np.zeros(length, bool), np.zeros(length, bool)
    return values_and_nulls(key)


def _ordered(groups: Labels, key: Key, keeps_ties_in_order: bool) -> Ordered:
    """NumPy's quickest sorts are the unstable one, and the stable one of narrow integers."""
    values, missing = values_and_nulls(key)
    rows = ranks_of(values, missing, key.descending).argsort(stable=keeps_ties_in_order)
    if missing.any():
        rows = rows[missing[rows].argsort(stable=True)]
    for shift in range(0, (groups.group_count - 1).bit_length(), _DIGIT_BITS):
        rows = rows[(groups.of_rows >> shift).astype(np.uint16)[rows].argsort(stable=True)]
    return Ordered(groups.sums(), values[rows], missing[rows], rows)


def aggregate_on_host(work: Aggregation, key_labels: Sequence[str]) -> Aggregated:
    """The keys must be those for the host. No rows are taken."""
    groups = labels_of(work.keys, key_labels)
    ordered = functools.lru_cache(maxsize=1)(functools.partial(_ordered, groups))

    def compute(output: Output) -> Array:
        if output.kind.sorts_values:
            return ordered(output.value_key, output.kind.reads_rows).output(output)
        key = None if output.values is None else output.value_key
        return output_of_rows(output, groups, *_read(key, work.length))

    outputs = {number: compute(work.outputs[number]) for number in work.schedule()}
    firsts = groups.firsts() if work.wants_firsts or any(work.takes_keys) else None
    return Aggregated(firsts, [None] * len(work.keys), [outputs[i] for i in range(len(outputs))])
