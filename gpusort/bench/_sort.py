"""The suite "sort"."""

import functools

import numpy as np

from .._numpy_sort import Array
from .._sorting import argsort, sort, sort_by_key
from ._peers import Peer
from ._suite import Function, Implementation, Suite, Table, on_each_device, powers_of_two


def _numpy_sort_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    order = np.argsort(keys, stable=True)
    return keys[order], values[order]


def _peer_sort_by_key(peer: Peer) -> Implementation:
    return lambda *arrays: tuple(map(peer.download, peer.sort_by_key(*map(peer.upload, arrays))))


_INDEX_SIZES = powers_of_two(10, 14, 20, 26)

SUITE = Suite(
    functions={
        "sort": Function(
            1,
            np.sort,
            on_each_device(sort),
            lambda peer: lambda a: peer.download(peer.sort(peer.upload(a))),
            keeps_results_from=1 << 30,
        ),
        "argsort": Function(
            1,
            functools.partial(np.argsort, stable=True),
            on_each_device(argsort),
            lambda peer: lambda a: peer.download(peer.argsort(peer.upload(a))),
        ),
        "sort_by_key": Function(
            2, _numpy_sort_by_key, on_each_device(sort_by_key), _peer_sort_by_key
        ),
    },
    tables=(
        Table("sort", "float32", powers_of_two(0, 10, 14, 16, 18, 20, 22, 24, 28)),
        Table("sort", "float64", powers_of_two(10, 14, 20, 27)),
        Table("argsort", "float32", _INDEX_SIZES),
        Table("argsort", "int64", _INDEX_SIZES),
        Table("sort_by_key", "int32", _INDEX_SIZES),
    ),
)
