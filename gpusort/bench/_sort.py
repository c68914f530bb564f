"""The suite "sort": times sort, argsort and sort_by_key by round trip and on the GPU.

On the GPU it times top_k too.
"""

import functools
import operator
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._core.types import Array
from .._ops.sort import argsort, sort
from .._ops.sort_by_key import sort_by_key
from . import _polars, _resident, _round_trips
from ._options import RESIDENT, ROUND_TRIP, Options
from ._resident_tables import SPECIAL_DTYPES
from ._round_trips import Function, Table
from ._suite import Setup, Step, Suite, powers_of_two


def _numpy_sort_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    order = np.argsort(keys, stable=True)
    return keys[order], values[order]


FUNCTIONS = {
    "sort": Function(
        1,
        np.sort,
        lambda setup: setup.on_each_device(sort),
        operator.attrgetter("sort"),
        _polars.sort,
        keeps_results_from=1 << 30,
    ),
    "argsort": Function(
        1,
        functools.partial(np.argsort, stable=True),
        lambda setup: setup.on_each_device(argsort),
        operator.attrgetter("argsort"),
        _polars.argsort,
    ),
    "sort_by_key": Function(
        2,
        _numpy_sort_by_key,
        lambda setup: setup.on_each_device(sort_by_key),
        operator.attrgetter("sort_by_key"),
        _polars.sort_by_key,
    ),
}

_INDEX_SIZES = powers_of_two(10, 12, 14, 20, 26)
_TABLES = (
    Table("sort", "float32", powers_of_two(0, 10, 14, 16, 18, 20, 22, 24, 28)),
    Table("sort", "float64", powers_of_two(10, 14, 16, 20, 27)),
    Table("argsort", "float32", _INDEX_SIZES),
    Table("argsort", "int64", _INDEX_SIZES),
    Table("sort_by_key", "int32", _INDEX_SIZES),
)


def _steps(options: Options, setup: Setup) -> Iterator[Step]:
    dtypes = options.dtypes and [name for name in options.dtypes if name not in SPECIAL_DTYPES]
    if options.only != RESIDENT and dtypes != []:
        yield from _round_trips.steps(FUNCTIONS, _TABLES, replace(options, dtypes=dtypes), setup)
    if setup.gpu and options.only != ROUND_TRIP:
        yield from _resident.steps(options, setup, setup.gpu)


SUITE = Suite(
    [*FUNCTIONS, "top_k"],
    _steps,
    more_dtypes=SPECIAL_DTYPES,
    cpu_peers=[_polars.NAME],
    has_distributions=True,
)
