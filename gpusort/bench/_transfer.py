"""The suite "transfer": to the GPU and back, with nothing to compute. NumPy only copies."""

import functools

import numpy as np

from .. import _native
from .._devices import Device
from .._numpy_sort import Array
from ._link import target_for
from ._suite import Function, Implementation, Suite, Table, powers_of_two


def _round_trip(a: Array, gpu: Device) -> Array:
    target = target_for(gpu)
    result = _native.empty_like(a, a.dtype, "K")
    _native.round_trip(a, result, target)
    return result


def _ours(gpu: Device | None) -> dict[str, Implementation]:
    return {"gpusort": functools.partial(_round_trip, gpu=gpu)} if gpu else {}


SUITE = Suite(
    functions={
        "transfer": Function(
            1,
            np.copy,
            _ours,
            lambda peer: lambda a: peer.download(peer.upload(a)),
            keeps_results_from=1 << 30,
        )
    },
    tables=(Table("transfer", "float32", powers_of_two(10, 14, 18, 20, 22, 24, 26, 28)),),
)
