"""The tables of the suite "sort" whose input and result stay on the GPU."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

from ._distributions import NAMES, distributions_for, dtype_for
from ._options import Options
from ._peers import PEERS
from ._suite import Subject, powers_of_two
from ._tables import size_name

# These have tables of their own, and none by size.
SPECIAL_DTYPES = ("complex64", "bfloat16")


@dataclass(frozen=True)
class ResidentCase(Subject):
    peers: Sequence[str] = tuple(PEERS)  # Those that are timed, if they are there.
    value_dtype: str | None = None  # For sort_by_key, if it is not that of the keys.

    @property
    def subject(self) -> Subject:
        return Subject(*(getattr(self, field.name) for field in fields(Subject)))

    def __str__(self) -> str:
        rows = f" in rows of {self.row_length}" if self.row_length != self.size else ""
        values = f" with {self.value_dtype} values" if self.value_dtype else ""
        keys = f"{self.size} {self.dtype} ({self.distribution})"
        return f"resident {self.function} of {keys}{rows}{values}"


_ALL_SIZES = powers_of_two(*range(8, 29, 2))
_INDEX_SIZES = powers_of_two(8, 14, 20, 26)
_INT16_SIZES = (12_000, 16_000, 1 << 14, 30_000, 60_000, 1 << 20, 1 << 28)
_BY_SIZE = {
    "sort": {"float32": _ALL_SIZES, "int64": _ALL_SIZES, "int16": _INT16_SIZES},
    "argsort": {"float32": _INDEX_SIZES, "int64": _INDEX_SIZES},
    "sort_by_key": {"int32": _INDEX_SIZES},
}
# The second size is a prime just over 2^26. Only CUB is timed beside gpusort at that size.
_DISTRIBUTION_SIZES = (1 << 28, (1 << 26) + 15)
# The size of the other tables.
_LARGE_SIZE = 1 << 26
_ROW_LENGTHS = (
    *(32, 33, 100, 256, 257, 1000, 1024, 2049, 4095, 4096),
    *(5000, 1 << 14, 1 << 16, 300_001, 1 << 20, 1 << 23, 1 << 25),
)
# The vocabularies of two language models, whose logits are sorted for sampling.
_LOGIT_ROW_LENGTHS = (32_768, 128_256)
_LOGIT_DTYPES = ("float16", "bfloat16")


def _by_size(function: str, dtype: str, sizes: Iterable[int], name: str) -> Iterator[ResidentCase]:
    for size in sizes:
        yield ResidentCase(f"{function}, {name} {dtype}", function, dtype, name, size, size)


def _by_distribution(function: str, size: int, peers: Sequence[str]) -> Iterator[ResidentCase]:
    for key_bytes in (4, 8):
        table = f"{function}, {size_name(size)} {8 * key_bytes}-bit keys"
        for name in NAMES:
            dtype = dtype_for(name, key_bytes)
            yield ResidentCase(table, function, dtype, name, size, size, peers=peers)


def _by_row_length(
    function: str, dtype: str, size: int, lengths: Iterable[int], peers: Sequence[str]
) -> Iterator[ResidentCase]:
    table = f"{function}, {size_name(size)} normal {dtype} in rows"
    for length in lengths:
        if 2 * length <= size:
            whole = size - size % length
            yield ResidentCase(table, function, dtype, "normal", whole, length, peers=peers)


def _with_own_distributions(sizes: Sequence[int] | None) -> Iterator[ResidentCase]:
    large_sizes, every_peer = sizes or [_LARGE_SIZE], tuple(PEERS)
    for dtype in ("int32", "int64"):
        for case in _by_size("sort_by_key", dtype, large_sizes, "uniform"):
            yield replace(case, table=f"{case.table} with int64 values", value_dtype="int64")
    for case in _by_size("sort", "complex64", large_sizes, "normal"):
        yield replace(case, peers=["cupy"])
    for size in sizes or _DISTRIBUTION_SIZES:
        peers = () if size == _DISTRIBUTION_SIZES[1] else every_peer
        yield from _by_distribution("sort", size, peers)
    for size in large_sizes:
        yield from _by_distribution("argsort", size, ["cupy"])
        yield from _by_row_length("sort", "float32", size, _ROW_LENGTHS, every_peer)
        for dtype in _LOGIT_DTYPES:
            for function in ("sort", "argsort", "top_k"):
                yield from _by_row_length(function, dtype, size, _LOGIT_ROW_LENGTHS, ["torch"])


def select_cases(options: Options) -> list[ResidentCase]:
    """Return the cases that `options` ask for.

    Given sizes apply to every table. Given dtypes and distributions replace those of the tables by
    size.
    """
    sizes, dtypes = options.sizes, options.dtypes
    cases: list[ResidentCase] = []
    for function, defaults in _BY_SIZE.items():
        for dtype in [name for name in dtypes or defaults if name not in SPECIAL_DTYPES]:
            default_sizes = defaults.get(dtype) or next(iter(defaults.values()))
            for name in distributions_for(dtype, options.distributions):
                cases += _by_size(function, dtype, sizes or default_sizes, name)
    if options.distributions is None:
        cases += _with_own_distributions(sizes)
    return [
        case
        for case in cases
        if options.wants(case.function) and case.dtype in (dtypes or [case.dtype])
    ]
