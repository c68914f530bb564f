"""The tables of the suite "sort" whose input and result stay on the GPU."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ._distributions import FLOATS, INTEGERS, ORDERED, dtype_for, usual_distribution
from ._suite import powers_of_two


@dataclass(frozen=True)
class ResidentCase:
    table: str
    function: str
    dtype: str
    distribution: str
    size: int
    row_length: int
    has_peers: bool = True

    def __str__(self) -> str:
        rows = f" in rows of {self.row_length}" if self.row_length != self.size else ""
        return f"resident {self.function} of {self.size} {self.dtype} ({self.distribution}){rows}"


_ALL_SIZES = powers_of_two(*range(8, 29, 2))
_INDEX_SIZES = powers_of_two(8, 14, 20, 26)
_BY_SIZE = {
    "sort": {"float32": _ALL_SIZES, "int64": _ALL_SIZES, "int16": powers_of_two(14, 20, 28)},
    "argsort": {"float32": _INDEX_SIZES, "int64": _INDEX_SIZES},
    "sort_by_key": {"int32": _INDEX_SIZES},
}
# The second is a prime just over 2^26. It is there for CUB alone.
_DISTRIBUTION_SIZES = (1 << 28, (1 << 26) + 15)
_ROWS_SIZE = 1 << 26
_ROW_LENGTHS = (
    *(32, 33, 100, 256, 257, 1000, 1024, 2049, 4095, 4096),
    *(5000, 1 << 14, 1 << 16, 300_001, 1 << 20, 1 << 23, 1 << 25),
)


def size_name(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size.bit_count() == 1 else str(size)


def _by_size(function: str, dtype: str, sizes: Iterable[int]) -> Iterator[ResidentCase]:
    distribution = usual_distribution(dtype)
    table = f"{function}, {distribution} {dtype}"
    for size in sizes:
        yield ResidentCase(table, function, dtype, distribution, size, size)


def _by_distribution(key_bytes: int, size: int) -> Iterator[ResidentCase]:
    table = f"sort, {size_name(size)} {8 * key_bytes}-bit keys"
    has_peers = size != _DISTRIBUTION_SIZES[1]
    for name in (*FLOATS, *INTEGERS, *ORDERED):
        yield ResidentCase(table, "sort", dtype_for(name, key_bytes), name, size, size, has_peers)


def _by_row_length(size: int) -> Iterator[ResidentCase]:
    table = f"sort, {size_name(size)} normal float32 in rows"
    for length in _ROW_LENGTHS:
        if 2 * length <= size:
            yield ResidentCase(table, "sort", "float32", "normal", size - size % length, length)


def select_cases(
    sizes: Sequence[int] | None, dtypes: Sequence[str] | None, functions: Sequence[str] | None
) -> list[ResidentCase]:
    """Sizes replace every table's. Dtypes replace those of tables by size, and filter the rest."""
    cases: list[ResidentCase] = []
    for function, defaults in _BY_SIZE.items():
        for dtype in defaults if dtypes is None else dtypes:
            default_sizes = defaults.get(dtype) or next(iter(defaults.values()))
            cases += _by_size(function, dtype, default_sizes if sizes is None else sizes)
    for size in _DISTRIBUTION_SIZES if sizes is None else sizes:
        cases += (*_by_distribution(4, size), *_by_distribution(8, size))
    for size in (_ROWS_SIZE,) if sizes is None else sizes:
        cases += _by_row_length(size)
    return [
        case
        for case in cases
        if (functions is None or case.function in functions)
        and (dtypes is None or case.dtype in dtypes)
    ]
