"""Writes sorted pieces of a table one after another, straight into the buffers of the whole."""

from collections.abc import Iterable

import numpy as np

from .._arrays.tables.column import Moved
from .._arrays.tables.requests import Sorted, Sorting, check_report
from .._core import bars
from .._core.buffers import Buffers, Layout, bit_bytes
from .._core.request import Target
from .._core.types import Array


class TableWriter:
    def __init__(self, sorting: Sorting, rooms: Sorted, target: Target) -> None:
        self.sorting, self.rooms, self.target = sorting, rooms, target
        self.length = 0  # Of what has been written.
        self.text_ends = np.zeros(len(rooms.columns), np.uintp)
        self.bitmaps: list[Array] = []
        for room, column in zip(rooms.columns, sorting.columns, strict=True):
            if room is not None and room.validity is not None:
                room.validity[:] = 0xFF  # A piece may have no validity of its own.
                self.bitmaps.append(room.validity)
            if room is not None and column.layout == Layout.BITS:
                self.bitmaps.append(room.values)

    def _room_for(self, column: Buffers, number: int) -> Moved | None:
        if (room := self.rooms.columns[number]) is None:
            return None
        first, end, text_start = self.length, self.length + len(column), int(self.text_ends[number])
        bits = slice(first // 8, bit_bytes(end))
        items = slice(first, end + (column.layout == Layout.OFFSETS))
        return Moved(
            room.values[bits if column.layout == Layout.BITS else items],
            room.validity[bits] if column.has_validity else None,
            room.text[text_start : text_start + column.text_bytes] if column.text_bytes else None,
        )

    def _write(self, piece: Sorting) -> None:
        first, end, positions = self.length, self.length + piece.length, self.rooms.positions
        rooms = Sorted(
            None if positions is None else positions[first:end],
            [self._room_for(column, number) for number, column in enumerate(piece.columns)],
        )
        request = piece.request(
            rooms, first_position=first, skipped_bits=first % 8, text_origins=self.text_ends
        )
        # The engine writes whole bytes of bits, with zeros on either side of the piece's.
        earlier = [bits[first // 8] & (1 << first % 8) - 1 for bits in self.bitmaps]
        check_report(self.target.run(request).report)
        for bits, kept in zip(self.bitmaps, earlier, strict=True):
            bits[first // 8] |= kept
            if end % 8 and end < self.sorting.length:
                bits[end // 8] |= 0xFF << end % 8 & 0xFF
        self.text_ends += np.array([column.text_bytes for column in piece.columns], np.uintp)
        self.length = end

    def write(self, pieces: Iterable[Sorting]) -> int:
        """Return how many rows have been written in all."""
        for piece in pieces:
            with bars.part(self.length, self.length + piece.length, self.sorting.length):
                self._write(piece)
        return self.length
