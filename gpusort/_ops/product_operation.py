"""The jobs behind matmul and sgemm: ``alpha * a @ b + beta * c``, with the arguments checked."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._arrays.conversions import converted, without_repeats
from .._arrays.device_view import DeviceView, view_of_block
from .._arrays.transfers import download, upload_in_c_order
from .._core.crossover import is_product_worth_gpu
from .._core.dispatch import NO_TIME, NOTHING_TO_DO, GpuPlan, Job, Phases, Target, add_phases
from .._core.layout import empty_in_order, layout_model, memory_order
from .._core.maps import may_share_storage
from .._core.types import FLOAT32, Array
from . import numpy_products
from .product_arguments import check_host_out, dtype_obstacle
from .resident_job import ResidentJob
from .spectra.recipe import Recipe, Transform

_HOPPER = (9, 0)


class Product(NamedTuple):
    function: str
    operands: tuple[Any, ...]  # a, b, and c unless beta is 0.
    shape: tuple[int, ...]
    allows_split: bool
    out: Any = None  # As read.
    given_out: Any = None
    alpha: float = 1.0
    beta: float = 0.0

    def request(self, operands: Any, result: Any, is_new: bool, job: Job[Any]) -> Any:
        may_split = self.allows_split and job.gpu.compute_capability == _HOPPER
        c = operands[2] if self.beta else None
        return operands[0], operands[1], c, result, is_new, self.alpha, self.beta, may_split


def _float32_model(a: Array) -> Array:
    """The layout that `a` will have as float32, without the memory."""
    core = without_repeats(a)
    return np.broadcast_to(layout_model(core.shape, FLOAT32, memory_order(core.strides)), a.shape)


def _write(out: Array, result: Any) -> None:
    """As NumPy's matmul, which drops leading axes of length 1 that `out` lacks."""
    _native.write_whole(np.asarray(out), np.asarray(result))


class HostProductJob(Job[Any]):
    def __init__(self, product: Product) -> None:
        self.product, self.function = product, product.function
        a, b, *_ = product.operands
        self.size = max(a.size, b.size)
        self.is_worth_gpu = is_product_worth_gpu(a, b, math.prod(product.shape))
        self.is_trivial = a.size == 0 or b.size == 0
        axes = list(range(len(product.shape)))
        self.order = axes if self.function == "matmul" else axes[::-1]  # As SciPy's.
        self.host_out = product.out if isinstance(product.out, np.ndarray) else None

    @functools.cached_property
    def writes_out(self) -> bool:
        """Whether a GPU can put the result straight into `out`."""
        out, (a, b, *_) = self.product.out, self.product.operands
        return (
            out is not None
            and out.dtype.char == "f"
            and out.shape == self.product.shape
            and not (may_share_storage(out, a) or may_share_storage(out, b))
        )

    def gpu_obstacle(self) -> str | None:
        a, b, *_ = self.product.operands
        return dtype_obstacle(a.dtype, b.dtype)

    def overwrites_input(self) -> bool:
        return self.writes_out and self.product.beta != 0

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.is_trivial:
            return NOTHING_TO_DO
        product = self.product
        models = [a if a.dtype.char == "f" else _float32_model(a) for a in product.operands]
        result = (
            product.out if self.writes_out else layout_model(product.shape, FLOAT32, self.order)
        )
        return GpuPlan(*_native.plan_product(product.request(models, result, True, self), budget))

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        if self.is_trivial:
            return self.run_cpu(), NO_TIME
        product, is_new = self.product, not self.writes_out
        operands = [a if a.dtype.char == "f" else converted(a, FLOAT32) for a in product.operands]
        result = empty_in_order(product.shape, FLOAT32, self.order) if is_new else product.out
        _, phases = _native.run_product(product.request(operands, result, is_new, self), target)
        if product.out is not None:
            if is_new:
                _write(product.out, result)
            return product.given_out, phases
        model = max(product.operands[:2], key=lambda a: a.__array_priority__)
        if type(model) is not np.ndarray:
            return model.__array_wrap__(result, None, result.ndim == 0), phases
        return result if result.ndim else result[()], phases

    def run_cpu(self) -> Any:
        product = self.product
        a, b, *c = product.operands
        a, b = numpy_products.with_symmetry_shown(a, b)
        if self.function == "matmul":
            return self._matmul_on_cpu(a, b)
        result = np.empty(product.shape, FLOAT32, "F")
        with np.errstate(all="ignore"):  # BLAS does not warn.
            np.matmul(b.T, a.T, out=result.T)
            if product.alpha != 1:
                result *= np.float32(product.alpha)
            if c:
                result += np.float32(product.beta) * c[0]
        if product.out is None:
            return result
        _write(product.out, result)
        return product.given_out

    def _matmul_on_cpu(self, a: Array, b: Array) -> Any:
        out, may_wrap = self.product.given_out, numpy_products.may_wrap(a, b)
        if out is None:
            return numpy_products.unwrapped_product(a, b) if may_wrap else np.matmul(a, b)
        if not isinstance(out, np.ndarray):
            return np.matmul(a, b, out=out)
        dtype = np.result_type(a, b)
        narrows = dtype.kind in "iu" and not np.can_cast(dtype, out.dtype)
        if not (
            may_wrap or narrows or any(may_share_storage(x, out) for x in self.product.operands)
        ):
            return np.matmul(a, b, out=out)
        check_host_out(out, self.product.shape, (a.ndim > 1) + (b.ndim > 1), dtype)
        result = numpy_products.unwrapped_product(a, b) if may_wrap else np.matmul(a, b)
        numpy_products.check_fit(result, out.dtype)
        _write(out, result)
        return out


def _widening(a: DeviceView) -> tuple[Recipe, DeviceView]:
    """How a narrower operand, which is not empty, becomes float32, and a model of the result."""
    recipe = Recipe(
        Transform.NONE,
        axes=(len(a.shape) - 1,),
        lengths=(1,),
        frame_length=1,
        is_double=False,
        has_pairs=False,
        scale=1.0,
        frame_count=a.shape[-1],
    )
    return recipe, a._replace(address=0, strides=None, dtype=FLOAT32)


class ResidentProductJob(ResidentJob[Any]):
    """A small product takes microseconds, so the usual case does as little here as it can."""

    def __init__(self, product: Product) -> None:
        self.product, self.function = product, product.function
        a, b, *others = product.operands
        self.has_device_out = type(product.out) is DeviceView
        self.is_plain = (
            type(a) is type(b) is DeviceView
            and a.dtype == b.dtype == FLOAT32
            and a.device == b.device
            and product.out is None
            and not others
            and 0 not in product.shape
        )
        if self.is_plain:
            self.views, self.home = [a, b], a.device
            return
        if obstacle := dtype_obstacle(a.dtype, b.dtype):
            raise TypeError(f"{obstacle}; convert the operands, or move them with gpusort.to_host")
        self.views = self.settle([*product.operands, *[product.out] * self.has_device_out])
        if not all(view.dtype.isnative for view in self.views):
            raise TypeError("operands on the GPU must be in its byte order; convert them first")
        self.takes_memory_once = False
        self.host_out = None if self.has_device_out else product.out

    def _result_bytes(self) -> int:
        result_bytes = math.prod(self.product.shape) * FLOAT32.itemsize
        return 0 if self.has_device_out else _native.block_footprint(result_bytes)

    def _request(self, views: list[DeviceView]) -> Any:
        result = views[-1] if self.has_device_out else self.product.shape
        return self.product.request(views, result, not self.has_device_out, self)

    def plan_gpu(self, budget: int) -> GpuPlan:
        held, peak, views = self.upload_bytes, 0, []
        for view in self.views:
            if view.dtype != FLOAT32 and view.nbytes:
                recipe, wide = _widening(view)
                held += _native.block_footprint(wide.nbytes)
                peak = max(
                    peak, held + _native.plan_spectra(recipe, view, wide, max(budget - held, 0))[1]
                )
                view = wide
            views.append(view._replace(dtype=FLOAT32))
        held += self._result_bytes()
        if 0 in self.product.shape:
            return NOTHING_TO_DO._replace(device_bytes=max(peak, held))
        plan = GpuPlan(*_native.plan_product(self._request(views), max(budget - held, 0)))
        return plan._replace(device_bytes=max(peak, held + plan.device_bytes))

    def run_gpu(self, target: Target) -> tuple[Any, Phases]:
        if not self.is_plain:
            return self._run_with_preparations(target)
        block, phases = _native.run_product(self._request(self.views), target)
        library = self.views[0].library
        return library.wrap(
            view_of_block(block, self.product.shape, FLOAT32, target.device, library)
        ), phases

    def _run_with_preparations(self, target: Target) -> tuple[Any, Phases]:
        product = self.product
        views, phases = self.upload(self.views, target)
        library, budget = views[0].library, self.left_of(target.budget)
        for position, view in enumerate(views):
            views[position] = view._replace(dtype=FLOAT32)
            if view.dtype != FLOAT32 and view.nbytes:
                recipe, wide = _widening(view)
                budget = max(budget - _native.block_footprint(wide.nbytes), 0)
                (block, more), _ = _native.run_spectra(
                    recipe, view, wide, True, target._replace(budget=budget)
                )
                views[position] = view_of_block(block, view.shape, FLOAT32, view.device, library)
                phases = add_phases(phases, more)

        if 0 in product.shape:
            if product.out is not None:
                return product.given_out, phases
            result, more = upload_in_c_order(np.empty(product.shape, FLOAT32), target, library)
            return library.wrap(result), add_phases(phases, more)
        block, more = _native.run_product(self._request(views), target._replace(budget=budget))
        phases = add_phases(phases, more)
        if self.has_device_out:
            product.out.library.note_write(product.given_out)
            return product.given_out, phases
        result = view_of_block(block, product.shape, FLOAT32, target.device, library)
        if product.out is None:
            return library.wrap(result), phases
        values, more = download(result, target)
        _write(product.out, values)
        return product.given_out, add_phases(phases, more)
