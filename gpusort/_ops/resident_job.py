"""What jobs on device arrays share: settling on their GPU, and bringing host operands to it."""

from collections.abc import Sequence

from .._arrays.device_view import DeviceView
from .._arrays.transfers import upload_bytes, upload_in_c_order, upload_obstacle, view_before_upload
from .._core.dispatch import Job, Phases, Result, Target
from .._core.types import Array


def common_device(function: str, views: Sequence[DeviceView]) -> int:
    device = views[0].device
    for view in views:
        if view.device != device:
            raise ValueError(
                f"{function} has operands on cuda:{device} and on cuda:{view.device}; "
                "put them on one GPU"
            )
    return device


class ResidentJob(Job[Result]):
    """A job with at least one operand on a GPU."""

    # The host arrays among the operands, by position, and the device memory that they will take.
    uploads: Sequence[tuple[int, Array]] = ()
    upload_bytes = 0

    def settle(self, operands: Sequence[DeviceView | Array]) -> list[DeviceView]:
        """Views of all the operands. A host array's takes after the first that is on the GPU."""
        first = next(a for a in operands if isinstance(a, DeviceView))
        self.home = common_device(self.function, [a for a in operands if isinstance(a, DeviceView)])
        views = []
        for position, a in enumerate(operands):
            if not isinstance(a, DeviceView):
                if obstacle := upload_obstacle(a):
                    raise TypeError(f"{obstacle}, but another operand is on cuda:{first.device}")
                self.uploads = (*self.uploads, (position, a))
                self.upload_bytes += upload_bytes(a)
                self.takes_memory_once = False
                a = view_before_upload(a, first.device, first.library)
            views.append(a)
        return views

    def left_of(self, budget: int) -> int:
        """What the uploads leave of it."""
        return max(budget - self.upload_bytes, 0)

    def upload(self, views: list[DeviceView], target: Target) -> tuple[list[DeviceView], Phases]:
        """The views from `settle`, with memory behind all of them."""
        views, seconds = list(views), 0.0
        for position, a in self.uploads:
            views[position], phases = upload_in_c_order(a, target, views[position].library)
            seconds += sum(phases)
        return views, (seconds, 0.0, 0.0)
