"""Columns of a call whose results stay on a GPU. Each is one plain array, on either side."""

from collections.abc import Sequence
from typing import Any

from ..._core.buffers import Buffers, Chunk, Layout
from ..._core.request import Operand
from ..._core.types import Dtype, is_real, numpy_dtype
from ..device_view import dtype_name
from ..fields import key_obstacle
from .column import Key, Moved, TableColumn


class ResidentColumn(TableColumn):
    def __init__(self, label: str, array: Operand) -> None:
        super().__init__(label, array.shape[0])
        self.array = array
        self.buffers = Buffers(Layout.FIXED, array.dtype, [Chunk(self.length, 0, None, array)])

    @property
    def parts(self) -> Sequence[Buffers]:
        return [self.buffers]

    def rebuilt(self, moved: Sequence[Moved], length: int) -> Any:
        return moved[0].values

    def check_key(self) -> None:
        dtype = numpy_dtype(self.array.dtype)
        if dtype.kind == "c" or dtype.names or key_obstacle(self.array):
            raise TypeError(
                f"{self.label} has the dtype {dtype_name(dtype)}, which cannot be grouped on a GPU "
                "beside a device array; convert it, or move the arrays with gpusort.to_host"
            )

    def key(self, descending: bool) -> Key:
        return Key(self.buffers, descending, is_first_part=True)

    @property
    def number_dtype(self) -> Dtype | None:
        return self.array.dtype if is_real(self.array.dtype) else None
