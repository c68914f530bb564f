"""The tables of the suite "sort" whose input and result stay on the GPU."""

from collections.abc import Iterable, Iterator

from ._distributions import FLOATS, INTEGERS, ORDERED, distributions_for, dtype_for
from ._options import Options
from ._suite import Subject, powers_of_two
from ._tables import size_name


class ResidentCase(Subject):
    has_peers = True

    def __str__(self) -> str:
        rows = f" in rows of {self.row_length}" if self.row_length != self.size else ""
        return f"resident {self.function} of {self.size} {self.dtype} ({self.distribution}){rows}"


class _CubOnlyCase(ResidentCase):
    has_peers = False


_ALL_SIZES = powers_of_two(*range(8, 29, 2))
_INDEX_SIZES = powers_of_two(8, 14, 20, 26)
_BY_SIZE = {
    "sort": {"float32": _ALL_SIZES, "int64": _ALL_SIZES, "int16": powers_of_two(14, 20, 28)},
    "argsort": {"float32": _INDEX_SIZES, "int64": _INDEX_SIZES},
    "sort_by_key": {"int32": _INDEX_SIZES},
}
# The second size is a prime just over 2^26. Only CUB is timed beside gpusort at that size.
_DISTRIBUTION_SIZES = (1 << 28, (1 << 26) + 15)
_ROWS_SIZE = 1 << 26
_ROW_LENGTHS = (
    *(32, 33, 100, 256, 257, 1000, 1024, 2049, 4095, 4096),
    *(5000, 1 << 14, 1 << 16, 300_001, 1 << 20, 1 << 23, 1 << 25),
)


def _by_size(function: str, dtype: str, sizes: Iterable[int], name: str) -> Iterator[ResidentCase]:
    for size in sizes:
        yield ResidentCase(f"{function}, {name} {dtype}", function, dtype, name, size, size)


def _by_distribution(key_bytes: int, size: int) -> Iterator[ResidentCase]:
    table = f"sort, {size_name(size)} {8 * key_bytes}-bit keys"
    case_type = _CubOnlyCase if size == _DISTRIBUTION_SIZES[1] else ResidentCase
    for name in (*FLOATS, *INTEGERS, *ORDERED):
        yield case_type(table, "sort", dtype_for(name, key_bytes), name, size, size)


def _by_row_length(size: int) -> Iterator[ResidentCase]:
    table = f"sort, {size_name(size)} normal float32 in rows"
    for length in _ROW_LENGTHS:
        if 2 * length <= size:
            yield ResidentCase(table, "sort", "float32", "normal", size - size % length, length)


def select_cases(options: Options) -> list[ResidentCase]:
    """Return the cases that `options` ask for.

    Given sizes apply to every table. Given dtypes and distributions replace those of the tables by
    size.
    """
    sizes, dtypes = options.sizes, options.dtypes
    cases: list[ResidentCase] = []
    for function, defaults in _BY_SIZE.items():
        for dtype in dtypes or defaults:
            default_sizes = defaults.get(dtype) or next(iter(defaults.values()))
            for name in distributions_for(dtype, options.distributions):
                cases += _by_size(function, dtype, sizes or default_sizes, name)
    if options.distributions is None:
        for size in sizes or _DISTRIBUTION_SIZES:
            cases += (*_by_distribution(4, size), *_by_distribution(8, size))
        for size in sizes or [_ROWS_SIZE]:
            cases += _by_row_length(size)
    return [
        case
        for case in cases
        if options.wants(case.function) and case.dtype in (dtypes or [case.dtype])
    ]
