"""The operation behind `resample_poly`."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._arrays.device_view import DeviceView
from ..._arrays.transfers import Packing
from ..._core import costs
from ..._core.layout import memory_order
from ..._core.operation import Operation, to_user
from ..._core.types import FLOAT32, FLOAT64, Array, Dtype
from ..transfer import Stay
from . import numpy_signals, windows
from .extra import scipy_signal
from .operation import Spectra
from .recipe import Recipe, Step, Synthesis, Transform
from .samples import Samples, complex_dtype, with_entry
from .segments import check_choice
from .transforms import Conversion

_PADTYPES = (
    *("constant", "edge", "line", "smooth", "wrap"),
    *("symmetric", "reflect", "antisymmetric", "antireflect"),
    *("mean", "median", "minimum", "maximum"),
)
# With these bounds, no position in the kernel overflows.
_MAX_FACTOR = 1 << 24
_MAX_TAPS = 1 << 29
# SciPy takes longer to design a filter than a GPU takes to apply it, so filters for factors up to
# this are cached. Longer ones are not worth their memory.
_MAX_KEPT_FACTOR = 1 << 12


def _polyphase_table(taps: Array, up: int, down: int, dtype: Dtype) -> Array:
    """Return the taps of a gs_polyphase. Sample m of the result is centred on m * down / up."""
    count = -(-len(taps) // up)
    padded = np.zeros(count * up)
    padded[: len(taps)] = taps
    phases = (np.arange(up) * down + (len(taps) - 1) // 2) % up
    return np.ascontiguousarray(up * padded.reshape(count, up)[::-1, phases].T, dtype)


def _design(up: int, down: int, window: Any) -> tuple[Array, Array]:
    """Return SciPy's low-pass filter, and its polyphase table in double precision."""
    factor = max(up, down)
    firwin = scipy_signal("a filter given by its window").firwin
    taps = firwin(20 * factor + 1, 1 / factor, window=window)
    return taps, _polyphase_table(taps, up, down, FLOAT64)


_kept_design = functools.lru_cache(maxsize=16)(_design)


def _read_factors(up: Any, down: Any) -> tuple[int, int]:
    for name, factor in (("up", up), ("down", down)):
        if factor != int(factor):
            raise ValueError(f"{name} must be an integer, not {factor}")
    if int(up) < 1 or int(down) < 1:
        raise ValueError(f"up and down must be at least 1, not {up} and {down}")
    common = math.gcd(int(up), int(down))
    return int(up) // common, int(down) // common


class Resampling(Spectra):
    term_count = 0

    def __init__(
        self, samples: Samples, up: int, down: int, axis: int, window: Any, padtype: Any, cval: Any
    ) -> None:
        super().__init__("resample_poly", samples)
        self.axis = axis = normalize_axis_index(axis, len(samples.shape))
        self.up, self.down, self.padding = up, down, (padtype, cval)
        self.shape = with_entry(samples.shape, axis, -(-samples.shape[axis] * up // down))
        real_dtype, table = samples.real_dtype, None
        if isinstance(window, str | tuple | float | int):
            is_kept = max(up, down) <= _MAX_KEPT_FACTOR and windows.is_hashable(window)
            self.taps, table = (_kept_design if is_kept else _design)(up, down, window)
        else:
            self.taps = windows.given(window, ValueError)
            wider = np.result_type(self.taps.real, real_dtype)
            real_dtype = FLOAT32 if samples.is_narrow() else wider
        is_complex = samples.is_complex or self.taps.dtype.kind == "c"
        self.dtype = complex_dtype(real_dtype) if is_complex else real_dtype
        self.term_count = math.prod(self.shape) * (1 + is_complex) * -(-len(self.taps) // up)
        self.obstacle = self.obstacle or self._find_obstacle(real_dtype)
        if self.size and not self.obstacle:
            table = _polyphase_table(self.taps, up, down, FLOAT64) if table is None else table
            recipe = self._recipe((table * samples.scale).astype(real_dtype, copy=False))
            self.steps = [Step(recipe, self.shape, self.dtype, memory_order(samples.strides))]
        self.place()

    def _find_obstacle(self, real_dtype: Dtype) -> str | None:
        padtype, cval = self.padding
        check_choice("padtype", padtype, _PADTYPES)
        if len(self.taps) == 0:
            raise ValueError("the filter has no taps")
        if padtype != "constant" or not (cval is None or cval == 0):
            return "the GPU pads only with zeros"
        if self.taps.dtype.kind == "c" or real_dtype.itemsize > FLOAT64.itemsize:
            return f"the GPU cannot resample with taps of dtype {self.taps.dtype}"
        if max(self.up, self.down) > _MAX_FACTOR or len(self.taps) > _MAX_TAPS:
            return f"the GPU takes factors up to {_MAX_FACTOR}, and up to {_MAX_TAPS} taps"
        return None

    def _recipe(self, table: Array) -> Recipe:
        up, down, samples = self.up, self.down, self.samples
        centre, shift = divmod((len(self.taps) - 1) // 2, up)
        span = ((up - 1) * down + shift) // up + table.shape[1]
        return Recipe(
            Transform.NONE,
            (self.axis,),
            (span,),
            span,
            table.dtype == FLOAT64,
            samples.has_pairs,
            1.0,
            *samples.offsets,
            hop=down,
            frame_count=-(-self.shape[self.axis] // up),
            lead=table.shape[1] - 1 - centre,
            synthesis=Synthesis.RESAMPLE,
            result_hop=up,
            weights=table,
            phase_shift=shift,
        )

    def cost(self) -> costs.Cost:
        return costs.of_resampling(self.term_count, self.link_bytes())

    def compute(self) -> Array:
        if not self.obstacle:
            result = self.host_result()
            taps = self.taps.astype(FLOAT64)
            numpy_signals.resample(result, self.samples, self.axis, self.up, self.down, taps)
            return result
        resample_poly = scipy_signal("resample_poly with these arguments").resample_poly
        arguments = (self.up, self.down, self.axis, self.taps, *self.padding)
        return np.array(resample_poly(self.samples.whole(), *arguments), self.dtype)

    def empty_result(self) -> Array:
        return np.zeros(self.shape, self.dtype)


def _copying(samples: Samples) -> Operation:
    """At the same rate, SciPy returns a copy in the same dtype."""
    if isinstance(samples.array, DeviceView):
        return Packing(samples.array).then(to_user)
    return Stay("copy", samples.array, None).then(np.array)


def resampling_operation(
    x: Any,
    up: Any,
    down: Any,
    axis: int,
    window: Any,
    padtype: Any,
    cval: Any,
    *,
    scale: float,
    offset: float,
    iq: str | None,
) -> Operation:
    samples = Samples(x, scale, offset, iq)
    up, down = _read_factors(up, down)
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval has no effect when padtype is {padtype!r}")
    if up != down:
        return Resampling(samples, up, down, axis, window, padtype, cval)
    copying = _copying(samples) if samples.is_plain() else Conversion(x, scale, offset, iq)
    copying.function = "resample_poly"
    return copying
