"""The interface through which a table's column is compared and moved, whatever its library."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._core.buffers import Buffers, Chunk, Layout, buffers_of
from ..._core.types import Array, Dtype, numpy_dtype

# Whether a key is for one request, for a series of them or for NumPy.
KeyForm = Literal["whole", "pieces", "host"]


def as_it_is(values: Any) -> Any:
    """Wraps a column that is its library's own kind already."""
    return values


class Key(NamedTuple):
    """Buffers that compare as a column does."""

    buffers: Buffers
    descending: bool = False
    missing_is_null: bool = False  # NaN, NaT and the code -1 are nulls too.
    # If so, the key's items are those of the column's first part, which then uploads only once.
    is_first_part: bool = False
    compares_truth: bool = False  # Bools tie if both are true. NumPy's sort orders their bytes.


class Moved(NamedTuple):
    """The buffers of one part in a new order. Each is an array, a New, or None."""

    values: Any
    validity: Any = None
    text: Any = None

    def length_like(self, source: Buffers) -> int:
        """Return how many rows of `source` these are. Its values must not be bits."""
        return int(self.values.shape[0]) - (source.layout == Layout.OFFSETS)

    def like(self, source: Buffers, length: int) -> Buffers:
        """Return these rows of `source` as a column of one chunk."""
        texts = source.texts
        if source.layout == Layout.OFFSETS:
            texts = [b"" if self.text is None else self.text]
        chunk = Chunk(length, 0, self.validity, self.values, 0, len(texts))
        return Buffers(source.layout, self.values.dtype, [chunk], texts)


class TableColumn:
    """Making one is quick: nothing is read until it is asked for."""

    def __init__(self, label: str, length: int) -> None:
        self.label, self.length = label, length  # A label is such as "column 'price'".
        # Makes the library's kind of column of numbers or times that were computed from this one.
        self.wrap_computed: Callable[[Array], Any] = as_it_is

    @property
    def nbytes(self) -> int:
        """About what the column holds."""
        raise NotImplementedError

    # Moving.

    @property
    def parts(self) -> Sequence[Buffers]:
        """The buffers that the GPU moves. There are none if only `take` can move the column."""
        return ()

    def rebuilt(self, moved: Sequence[Moved], length: int) -> Any:
        """Return the library's own kind of column, given what has become of each part."""
        raise NotImplementedError

    def take(self, positions: Array) -> Any:
        """Return the rows at `positions`, which are int64 and in range, by the library's means."""
        raise NotImplementedError

    def check_buffers(self) -> None:
        """Raise ValueError if offsets or views point outside their buffers. It reads them all."""

    # Comparing. A subclass defines either `stand_in`, or `check_key` and `key`.

    @property
    def stand_in(self) -> "TableColumn":
        """Another column with the same order. Raises TypeError if there is no order."""
        raise NotImplementedError

    def check_key(self) -> None:
        """Raise TypeError if the column has no order."""
        self.stand_in.check_key()

    def key(self, descending: bool) -> Key:
        return self.stand_in.compact_key(descending)._replace(is_first_part=False)

    def compact_key(self, descending: bool) -> Key:
        """Return a key whose every excerpt needs only its own text."""
        return self.key(descending)

    def host_key(self, descending: bool) -> Key:
        """Return a key of numbers, codes or bits, which NumPy can sort."""
        return self.stand_in.host_key(descending)

    @property
    def key_dtype(self) -> Dtype | None:
        """The NumPy dtype that is compared, if the column has one that a GPU might not know."""
        return None

    @property
    def string_type(self) -> type[str] | type[bytes] | None:
        """What the values are, if the key is strings that lie between offsets or in views."""
        return None

    @property
    def with_offsets(self) -> Buffers:
        """The strings with offsets, if the column has a `string_type`."""
        raise NotImplementedError

    # Grouping. Here a null, NaN and NaT are all *missing*, whatever the library.

    @property
    def missing(self) -> Array:
        """A mask that is true at each missing value."""
        return self.stand_in.missing

    @property
    def number_dtype(self) -> Dtype | None:
        """The dtype of the key's items, if they are numbers or times that can be added."""
        return None

    def check_group_key(self, needs_order: bool) -> None:
        """Raise TypeError unless `group_key` can tell the values apart, and order them if asked."""
        self.check_key()

    def group_key(self, form: KeyForm) -> Key:
        """Return an ascending key in which all missing values are nulls."""
        key = {"whole": self.key, "pieces": self.compact_key, "host": self.host_key}[form](False)
        buffers = key.buffers
        if buffers.dtype.kind == "c":
            return Key(buffers_of(buffers.items_of(buffers.chunks[0]), self.missing))
        missing_is_null = key.missing_is_null or numpy_dtype(buffers.dtype).kind == "f"
        return key._replace(missing_is_null=missing_is_null, compares_truth=True)

    def refuse_as_key(self, kind: object) -> TypeError:
        return TypeError(
            f"{self.label} has the type {kind}, which gpusort cannot put in order, so it cannot be "
            "a key; name other columns in `by`, and it will move with their rows"
        )


def key_of_ranks(codes: Array, ranks: Array, descending: bool) -> Key:
    """Return the key of rows whose signed `codes` are indices into `ranks`, or -1 for a null."""
    chunks = [Chunk(len(codes), 0, None, codes)]
    texts = [np.ascontiguousarray(ranks, np.int32)]
    return Key(Buffers(Layout.CODES, codes.dtype, chunks, texts), descending, missing_is_null=True)
