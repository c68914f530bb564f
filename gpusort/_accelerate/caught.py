"""The operation for a call of NumPy's that has been caught. Its CPU path is that call itself."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from .._core.costs import Cost
from .._core.errors import DeviceUnavailableError
from .._core.operation import LeftToCpu, Operation
from .._core.request import GpuPlan, Target

# Work whose result depends on the device starts CUDA at once, however little it gains by that. Here
# nobody asked for the particular call, so NumPy must at least take some milliseconds over it.
_LEAST_OWN_BITS_SIZE = 1 << 18


class Substitute(NamedTuple):
    """An operation that gives what a call of NumPy's would."""

    operation: Operation
    cost: Cost | None = None  # In place of the operation's own.
    may_differ: Callable[[], bool] = lambda: False  # From NumPy. It is asked after the GPU has run.


class Caught(Operation):
    warns_of_refusals = False

    def __init__(
        self, function: str, substitute: Substitute, call_numpy: Callable[[], Any]
    ) -> None:
        self.function, self.substitute, self.call_numpy = function, substitute, call_numpy
        self.inner = inner = substitute.operation
        self.size, self.least_gpu_size, self.host_out = (
            inner.size,
            inner.least_gpu_size,
            inner.host_out,
        )

    def cost(self) -> Cost:
        cost = self.substitute.cost or self.inner.cost()
        is_too_small = cost.has_own_bits and self.size < _LEAST_OWN_BITS_SIZE
        return cost._replace(numpy_seconds=0) if is_too_small else cost

    def _on_gpu(self) -> Operation:
        self.inner.gpu, self.inner.verdict = self.gpu, self.verdict
        return self.inner

    def _checked(self, run: Callable[[Target], Any], target: Target) -> Any:
        try:
            result = run(target)
        except (ValueError, IndexError) as error:
            raise LeftToCpu(f"the GPU found fault with the values: {error}") from None
        if self.substitute.may_differ():
            raise LeftToCpu(
                "NumPy's arithmetic may overflow on these values, and the GPU's does not"
            )
        return self.inner.delivered(result)

    def plan_gpu(self, budget: int) -> GpuPlan:
        return self._on_gpu().plan_gpu(budget)

    def run_gpu(self, target: Target) -> Any:
        return self._checked(self._on_gpu().run_gpu, target)

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        return self._on_gpu().plan_pieces(budget)

    def run_pieces(self, target: Target) -> Any:
        return self._checked(self._on_gpu().run_pieces, target)

    def run_cpu(self) -> Any:
        return self.call_numpy()


def _after_fork() -> None:
    """The child may be a library's worker, which has inherited a named GPU that it cannot use."""
    Caught.excused_errors = (DeviceUnavailableError,)


os.register_at_fork(after_in_child=_after_fork)
