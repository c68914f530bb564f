"""What is behind `WelchStream`: a mean of powers that goes on from one block to the next.

The state starts on the host. The first block that runs on a GPU takes it there, where it stays. A
block never changes what the state has, but makes a new state, so a block that fails does no harm.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ... import _native
from ..._arrays.device_handle import OWN_LIBRARY
from ..._arrays.device_view import DeviceView, dtype_name
from ..._arrays.transfers import Upload, upload_request
from ..._core import costs, memory
from ..._core.device_choice import DeviceLike, choose
from ..._core.dispatch import run
from ..._core.gpus import Device
from ..._core.layout import inverse_order
from ..._core.request import NOTHING_TO_DO, GpuPlan, New, Operand, Request, Target
from ..._core.types import FLOAT64, Array
from ..cast import cast_request
from ..prepared import circumstances, is_watched
from ..transfer import to_host
from . import numpy_segments, windows
from .averages import AVERAGES, Welch
from .operation import Spectra
from .recipe import Arrays
from .samples import Samples, narrowed, with_entry, with_last
from .segments import Segmentation, check_choice

# The length of the model recording on which the arguments are checked. A longer hop is cut to it.
_ENDLESS = 1 << 40
# The CPU joins about so many samples of a block to the head at a time.
_CHUNK_SIZE = 1 << 20


class _State(NamedTuple):
    sums: Operand  # Of the segments' powers, in double precision.
    head: Operand  # It has room for a segment, and starts with the samples that the next will take.
    head_length: int = 0  # If segments have gaps between them, it is minus what is left of one.
    segment_count: int = 0


def _is_elsewhere(block: Operand, sums: Operand) -> bool:
    return type(block) is type(sums) is DeviceView and block.device != sums.device


def _endless_welch(first: Samples, axis: int, arguments: Segmentation, db: bool) -> Welch:
    shape = with_entry((1,) * len(first.shape), axis, _ENDLESS) + (2,) * first.has_pairs
    zeros = np.broadcast_to(np.zeros((), first.array.dtype), shape)
    model = Welch(first.holding(zeros), arguments, "mean", db)
    model.samples = model.samples.narrowed(axis, 0, 0)  # A copy of the stream would expand them.
    return model


class _Recording:
    """What the first block settles, and the state."""

    def __init__(self, first: Samples, arguments: Segmentation, db: bool) -> None:
        self.axis = axis = normalize_axis_index(arguments.axis, len(first.shape))
        self.model = model = _endless_welch(first, axis, arguments, db)
        self.recipe = model.steps[0].recipe._replace(average_factor=1.0, in_decibels=False)
        self.options = self.recipe._asdict()
        self.kept: tuple[Any, _native.KeptCall] | None = None
        array = first.array
        self.dtype, self.channels = array.dtype, with_entry(first.shape, axis, 0)
        self.home = (array.library, array.device) if isinstance(array, DeviceView) else None
        native = self.dtype if self.dtype.isnative else self.dtype.newbyteorder("=")
        # The kernels want each row's sums together.
        order = with_last(range(len(first.shape)), axis)
        shape = with_entry(first.shape, axis, len(model.frequencies))
        self.sums = New(shape, FLOAT64, OWN_LIBRARY, order)
        sums = np.zeros([shape[a] for a in order]).transpose(inverse_order(order))
        self.head = New(
            with_entry(array.shape, axis, self.recipe.frame_length), native, OWN_LIBRARY
        )
        self.state = _State(sums, np.zeros(self.head.shape, native))

    def check(self, block: Samples) -> None:
        if (dtype := block.array.dtype) != self.dtype:
            raise ValueError(
                f"the block has dtype {dtype_name(dtype)}, but the stream's first had "
                f"{dtype_name(self.dtype)}; convert it, or call reset()"
            )
        if (
            len(block.shape) != len(self.channels)
            or with_entry(block.shape, self.axis, 0) != self.channels
        ):
            wanted = ", ".join(
                "n" if a == self.axis else str(n) for a, n in enumerate(self.channels)
            )
            raise ValueError(
                f"the block has shape {block.shape}, but the stream's channels need ({wanted})"
            )

    def count_segments(self, length: int) -> tuple[int, int]:
        """Return how many segments so many samples complete, and how long a head they leave."""
        count = max((length - self.recipe.frame_length) // self.recipe.hop + 1, 0)
        return count, length - count * self.recipe.hop

    def sum_on_cpu(self, samples: Samples, count: int) -> Array:
        """Return the sum of the powers of the `count` segments that the samples have."""
        model, sums = self.model, np.empty(self.sums.shape)
        if model.obstacle:
            sums[...] = Welch(samples, model.arguments, "mean", False).compute()
            return sums * count
        recipe = self.recipe._replace(frame_count=count)
        numpy_segments.compute(sums, [samples], recipe, model.window * model.gain)
        return sums

    def keep_call(self, gpu: Device) -> None:
        """Prepare the request once, since that takes as long as a block's work on the GPU."""
        target = Target(gpu, memory.limit_on(gpu))
        target.meter = None
        arrays = Arrays(self.head.model(), result=self.sums, tail=self.head)
        call = _native.KeptCall(arrays.request(self.options), target, lambda results, _: results)
        self.kept = (circumstances(), call)

    def add_quickly(self, block: Samples) -> bool:
        """Add a block by the kept call, or return False if it needs the usual way."""
        sums, head, head_length, segment_count = self.state
        array = block.array
        count, left = self.count_segments(head_length + block.shape[self.axis])
        if self.kept is None or self.kept[0] != circumstances() or is_watched():
            return False
        if not count or head_length < 0 or _is_elsewhere(array, sums):
            return False
        used = narrowed(head, self.axis, 0, head_length) if head_length else None
        try:
            sums, head = self.kept[1].run_on((array, None, used, sums))
        except _native.AllocationError:  # The usual way says what is short.
            return False
        self.state = _State(sums, head, left, segment_count + count)
        return True


class Stream:
    def __init__(
        self,
        arguments: Segmentation,
        average: str,
        db: bool,
        levels: tuple[float, float, str | None],
        device: DeviceLike,
    ) -> None:
        check_choice("average", average, AVERAGES)
        if average != "mean":
            raise ValueError("a stream keeps no segments, so its average can only be 'mean'")
        if not windows.is_name(arguments.window):  # Its owner may change it before the first block.
            arguments = arguments._replace(window=windows.given(arguments.window).copy())
        self.arguments = arguments._replace(axis=int(arguments.axis))
        self.db, self.levels, self.device = db, levels, device
        self.recording: _Recording | None = None
        # Mistakes in the arguments show now, and not at the first block.
        _endless_welch(Samples(np.zeros((1, 2), "f4"), *levels), 0, arguments._replace(axis=0), db)
        if device is not None:
            choose(device)

    def read(self, block: Any) -> Samples:
        samples = Samples(block, *self.levels)
        if self.recording is not None:
            self.recording.check(samples)
        return samples

    def update(self, block: Any) -> None:
        samples = self.read(block)
        if self.recording is None or not self.recording.add_quickly(samples):
            run(Update(self, samples), None)

    def result(self) -> tuple[Any, Any]:
        recording = self.recording
        if recording is None:
            return np.empty(0), np.empty(0)
        state, model = recording.state, recording.model
        if state.segment_count:
            means = to_host(state.sums) / state.segment_count
            power = numpy_segments.on_its_scale(means, model.steps[0].recipe)
            frequencies = model.frequencies.copy()
            power = power.astype(model.samples.real_dtype, order="C")
        else:  # SciPy shortens the segment to what there is.
            head = narrowed(to_host(state.head), recording.axis, 0, state.head_length)
            welch = Welch(model.samples.holding(head), self.arguments, "mean", self.db)
            frequencies, power = welch.delivered(welch.run_cpu())
        if recording.home is None:
            return frequencies, power
        library, device = recording.home
        frequencies = frequencies.astype(library.coordinate_dtype())
        return run(Upload(frequencies, library), device), run(Upload(power, library), device)


class Update(Spectra):
    def __init__(self, stream: Stream, samples: Samples) -> None:
        super().__init__("WelchStream.update", samples)
        self.stream, self.device = stream, stream.device
        recording = stream.recording or _Recording(samples, stream.arguments, stream.db)
        self.recording = recording
        self.obstacle = recording.model.obstacle
        self.state = state = recording.state
        length = samples.shape[recording.axis]
        if state.head_length < 0:
            skipped = min(-state.head_length, length)
            self.samples = samples.narrowed(recording.axis, skipped, length - skipped)
        self.added_count, self.head_length = recording.count_segments(state.head_length + length)
        self.is_trivial = self.samples.size == 0
        if _is_elsewhere(samples.array, state.sums):
            raise ValueError(
                f"the block is on cuda:{samples.array.device}, but the stream is on "
                f"cuda:{state.sums.device}; give the stream its `device` when it is made"
            )
        self.find_home([samples.array, state.sums])

    def cost(self) -> costs.Cost:
        recording = self.recording
        (length,) = recording.recipe.lengths
        row_count = recording.sums.nbytes // FLOAT64.itemsize // len(recording.model.frequencies)
        count = row_count * self.added_count * length
        return costs.of_transforms(count, length, self.samples.array.nbytes, is_segmented=True)

    def _finish(self, sums: Operand, head: Operand) -> None:
        count = self.state.segment_count + self.added_count
        self.recording.state = _State(sums, head, self.head_length, count)
        self.stream.recording = self.recording

    def _request_on(self, sums: Operand, head: Operand) -> Request:
        recording, block = self.recording, self.samples.array
        axis, head_length = recording.axis, max(self.state.head_length, 0)
        if self.added_count == 0:  # The block goes into the head's spare room.
            return cast_request(block, narrowed(head, axis, head_length, block.shape[axis]))
        used = narrowed(head, axis, 0, head_length) if head_length else None
        arrays = Arrays(block, None, used, sums, recording.sums, recording.head)
        return self.checked(arrays.request(recording.options))

    def plan_gpu(self, budget: int) -> GpuPlan:
        if self.is_trivial:
            return NOTHING_TO_DO
        models = self.recording.sums.model(), self.recording.head.model()
        is_there = isinstance(self.state.sums, DeviceView)
        held = 0 if is_there else sum(_native.block_footprint(a.nbytes) for a in models)
        plan = self._request_on(*models).plan(max(budget - held, 0), self.gpu)
        return plan._replace(device_bytes=held + plan.device_bytes)

    def run_gpu(self, target: Target) -> None:
        sums, head, _, _ = self.state
        if self.is_trivial:
            return self._finish(sums, head)
        if isinstance(sums, np.ndarray):
            target.held_bytes = 0
            sums, head = (self._uploaded(a, target) for a in (sums, head))
        results = target.run(self._request_on(sums, head)).results
        if self.added_count:
            sums, head = results
            self.recording.keep_call(self.gpu)
        return self._finish(sums, head)

    @staticmethod
    def _uploaded(a: Any, target: Target) -> Operand:
        view: DeviceView = target.run(upload_request(a, OWN_LIBRARY)).results[0]
        target.held_bytes += _native.block_footprint(view.nbytes)
        return view

    def run_cpu(self) -> None:
        if self.is_trivial:
            return self._finish(self.state.sums, self.state.head)
        recording, samples, axis = self.recording, self.samples, self.recording.axis
        sums, length = np.array(self.state.sums), samples.shape[axis]
        head = narrowed(self.state.head, axis, 0, max(self.state.head_length, 0))
        step = max(_CHUNK_SIZE * length // samples.size, recording.recipe.frame_length)
        start = 0
        while start < length:
            chunk = narrowed(samples.array, axis, start, step)
            joined = np.concatenate([head, chunk], axis)
            count, left = recording.count_segments(joined.shape[axis])
            if count:
                sums += recording.sum_on_cpu(samples.holding(joined), count)
            head = narrowed(joined, axis, joined.shape[axis] - left, max(left, 0))
            start += step - min(left, 0)
        room: Array = np.zeros(recording.head.shape, recording.head.dtype)
        np.copyto(narrowed(room, axis, 0, head.shape[axis]), head)
        return self._finish(sums, room)
