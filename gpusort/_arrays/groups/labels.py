"""Finds a table's groups with NumPy. A row's *label* is the number of its group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core.types import INT64, Array
from ..tables.column import Key
from ..tables.host_order import values_and_nulls

# A table with an entry for each integer of a range beats a sort, up to this many for each row.
_TABLE_ENTRIES_PER_ROW = 2


class Labels(NamedTuple):
    of_rows: Array
    group_count: int

    def where(self, mask: Array) -> "Labels":
        return self._replace(of_rows=self.of_rows[mask])

    def folded(self, ufunc: np.ufunc, values: Any, start: Any) -> Array:
        """Return `ufunc`'s reduction of each group's values, in the dtype of `start`."""
        results = np.full(self.group_count, start)
        ufunc.at(results, self.of_rows, values)
        return results

    def sums(self, values: Array | None = None) -> Array:
        """Return float64, or without `values` the groups' sizes."""
        sums = np.bincount(self.of_rows, values, self.group_count)
        return sums.astype(INT64 if values is None else float, copy=False)

    def firsts(self, rows: Array | None = None) -> Array:
        """Return the least of each group's `rows`, which by default are all the rows."""
        rows = np.arange(len(self.of_rows)) if rows is None else rows
        return self.folded(np.minimum, rows, np.int64(np.iinfo(INT64).max))


def _labels_of_array(values: Array) -> Labels:
    values = values.astype(INT64) if values.dtype.kind in "mM" else values
    if values.dtype.kind in "biu":
        least, greatest = int(values.min()), int(values.max())
        if greatest - least < _TABLE_ENTRIES_PER_ROW * len(values):
            places = values.astype(np.intp) - np.array(least).astype(np.intp)
            is_used = np.zeros(greatest - least + 1, bool)
            is_used[places] = True
            if is_used.all():
                return Labels(places, len(is_used))
            return Labels((is_used.cumsum() - 1)[places], int(np.count_nonzero(is_used)))
    # NumPy's quickest sort of float16 may be wrong.
    values = values.astype(np.float32) if values.dtype.char == "e" else values
    distinct, labels = np.unique(values, return_inverse=True)
    return Labels(labels, len(distinct))


def _refined(major: Labels | None, minor: Labels) -> Labels:
    if major is None:
        return minor
    if major.group_count * minor.group_count <= np.iinfo(np.intp).max:
        return _labels_of_array(major.of_rows * minor.group_count + minor.of_rows)
    return _labels_of_array(major.of_rows + 1j * minor.of_rows)


def labels_of(keys: Sequence[Key], names: Sequence[str]) -> Labels:
    """The keys are those for the host, and are not empty. `names` are for an error."""
    labels = None
    for key, name in zip(keys, names, strict=True):
        values, nulls = values_and_nulls(key, name)
        if nulls.any():
            labels = _refined(labels, _labels_of_array(nulls))
            values = np.where(nulls, values[nulls.argmin()], values)
        for word in values.dtype.names or [None]:  # A decimal has several.
            labels = _refined(labels, _labels_of_array(values if word is None else values[word]))
    assert labels is not None
    return labels
