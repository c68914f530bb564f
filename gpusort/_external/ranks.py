"""rankdata of a long row. The GPU sorts the row, and afterwards sorts the ranks back."""

import numpy as np

from .._arrays.conversions import widened
from .._arrays.groups.ties import BLOCK_LENGTH, write_ranks
from .._core import bars
from .._core.threads import for_each_stretch
from .._core.types import FLOAT64, Array, numpy_dtype
from .merge import position_dtype, scatter, sort_table, table_of
from .sorters import GpuSorter, Outputs


def rank_row(sorter: GpuSorter, keys: Array, result: Array, method: str, omits_nan: bool) -> bool:
    """Return whether there is a NaN. As in SciPy, each NaT has a rank of its own."""
    length, empty = keys.size, sorter.storage.empty
    ordered, positions = empty((length,), keys.dtype), empty((length,), position_dtype(length))
    with bars.part(0, 1, 2):
        sort_table(sorter, table_of(keys), Outputs(positions, (ordered,)))
    has_nan = numpy_dtype(keys.dtype).kind in "fc" and bool(np.isnan(widened(ordered[-1:])[0]))
    if has_nan and not omits_nan:
        result[...] = np.nan
        return True
    is_head, ranks = empty((length,), np.dtype(bool)), empty((length,), FLOAT64)

    def compare(at: slice) -> None:
        is_head[1:][at] = widened(ordered[1:][at]) != widened(ordered[:-1][at])

    def omit(at: slice) -> None:
        ranks[at][np.isnan(widened(ordered[at]))] = np.nan

    is_head[0] = True
    for_each_stretch(compare, length, BLOCK_LENGTH)
    write_ranks(is_head, method, ranks)
    if has_nan:
        for_each_stretch(omit, length, BLOCK_LENGTH)
    with bars.part(1, 2, 2):
        scatter(sorter, ranks, positions, result)
    return has_nan
