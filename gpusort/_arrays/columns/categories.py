"""Categorical columns, which sort in the order of their categories and not of their values.

The integer codes are already in that order, so they serve as the keys.
"""

import functools
from typing import Any

import numpy as np

from ..._core.types import FLOAT64, Array, Dtype
from .column import Column, Restore, any_or_none, keys_of_codes, objects_with
from .numbers import Numbers


class Categories(Column):
    """A column whose signed `codes` are indices into `labels`, with -1 for a null.

    `missing` stands for a null in a result of dtype object.
    """

    def __init__(self, codes: Array, labels: Column | Array, missing: Any) -> None:
        self.codes, self.labels, self.missing, self.shape = codes, labels, missing, codes.shape
        self.is_zoned = labels.is_zoned if isinstance(labels, Column) else False

    @functools.cached_property
    def nulls(self) -> Array | None:
        return any_or_none(self.codes < 0)

    @functools.cached_property
    def _label_values(self) -> Array:
        labels = self.labels.values() if isinstance(self.labels, Column) else self.labels
        return labels.astype(object) if labels.dtype.kind in "SU" else labels

    @functools.cached_property
    def _table(self) -> Column | Array:
        """The labels, followed by a null if the column has any, so that the code -1 picks it."""
        labels = self._label_values
        if self.nulls is None:
            return labels
        table = np.concatenate([labels, np.zeros(1, labels.dtype)])
        is_null = np.arange(len(table)) == len(labels)
        if labels.dtype.kind in "biufc":
            return Numbers(table, is_null, self.missing, FLOAT64)
        if labels.dtype.kind not in "mM":
            return objects_with(self.missing, table, is_null)
        table[-1] = "NaT"
        return table

    @property
    def dtype(self) -> Dtype:
        return self._table.dtype

    def keys(self, descending: bool) -> Array:
        return keys_of_codes(self.codes, descending)

    def take(self, positions: Array, axis: int | None = None) -> Array:
        return self._table.take(self.codes[positions])

    def values(self) -> Array:
        return self._table.take(self.codes)

    def has_ascending_numbers(self) -> bool:
        """Return whether the labels are ascending numbers or times, so codes sort as values do."""
        labels = self._label_values
        return labels.dtype.kind in "biufmM" and bool((labels[1:] > labels[:-1]).all())

    def comparable(self) -> Array:
        labels = self.labels.comparable() if isinstance(self.labels, Column) else self.labels
        return labels[self.codes] if len(labels) else np.zeros(self.shape, labels.dtype)

    def for_quantiles(self, omits_nulls: bool, blends: bool) -> tuple[Array, Restore | None]:
        if not blends:
            return self.keys_with_nan(), self._labels_at
        if not self.has_ascending_numbers():
            raise TypeError(
                "there is no value between two categories, unless they are ascending numbers; "
                "use a quantile with method='lower', 'higher' or 'nearest'"
            )
        if omits_nulls and self.nulls is not None and not self.nulls.all():
            return self._label_values[self.codes[~self.nulls]], None
        return self.values(), None

    def _labels_at(self, codes: Array) -> Array:
        return self._table.take(np.nan_to_num(codes, nan=-1).astype(np.intp))
