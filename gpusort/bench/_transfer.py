"""The suite "transfer": to the GPU and back, with nothing to compute. NumPy only copies."""

import functools

import numpy as np

from .._arrays.transfers import copy_request
from .._core.gpus import Device
from .._core.layout import order_like
from .._core.request import New
from .._core.types import Array
from . import _round_trips
from ._link import target_for
from ._options import ROUND_TRIP
from ._round_trips import Function, Table
from ._suite import Implementation, Setup, Suite, powers_of_two


def _round_trip(a: Array, gpu: Device) -> Array:
    request = copy_request(a, New(a.shape, a.dtype, order=order_like(a)))
    result: Array = target_for(gpu).run(request).results[0]
    return result


def _ours(setup: Setup) -> dict[str, Implementation]:
    return {"gpusort": functools.partial(_round_trip, gpu=setup.gpu)} if setup.gpu else {}


_FUNCTIONS = {
    "transfer": Function(1, np.copy, _ours, lambda _: lambda a: a, keeps_results_from=1 << 30)
}
_TABLES = (Table("transfer", "float32", powers_of_two(10, 14, 18, 20, 22, 24, 26, 28)),)

SUITE = Suite(
    list(_FUNCTIONS), functools.partial(_round_trips.steps, _FUNCTIONS, _TABLES), parts=[ROUND_TRIP]
)
