"""Recognises formats that have no signature, by checking that the lengths in their headers agree.

Each public function takes the first bytes of a file, `head`, and the whole file's `size` in bytes.
"""

import re
import struct

import numpy as np

# The header of a variable in MATLAB version 4. Its first field has four decimal digits: byte order,
# zero, precision and kind of matrix.
_MATRIX_HEADER = struct.Struct("5i")
_MATRIX_ITEM_BYTES = (8, 4, 4, 2, 2, 1)
_MATRIX_NAME = re.compile(rb"[A-Za-z_]\w*\0")

_STL_HEADER_BYTES = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", 9), ("attribute", "<u2")])

_MPEG_1_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MPEG_1_HERTZ = (44100, 48000, 32000)
# The key is the version field of MPEG 1, 2 or 2.5. Each entry has the bit rates, the samples in a
# frame, and the divisor of MPEG 1's sample rates.
_MP3_VERSIONS = {
    3: (_MPEG_1_KILOBITS, 1152, 1),
    2: (_MPEG_2_KILOBITS, 576, 2),
    0: (_MPEG_2_KILOBITS, 576, 4),
}
_FRAMES_TO_CHECK = 4


def _matrix_bytes(head: bytes, start: int) -> int:
    """Return the size of the MATLAB variable at `start`, or 0 if there is none."""
    for digit, order in enumerate("<>"):
        fields = struct.unpack_from(order + _MATRIX_HEADER.format, head, start)
        code, rows, columns, is_complex, name_bytes = map(int, fields)
        precision, kind = divmod(code - 1000 * digit, 10)
        is_known = 0 <= precision < len(_MATRIX_ITEM_BYTES) and kind <= 2 and is_complex in (0, 1)
        name = _MATRIX_NAME.match(head, start + _MATRIX_HEADER.size)
        if is_known and min(rows, columns) >= 0 and name and len(name[0]) == name_bytes:
            count = rows * columns * (1 + is_complex)
            return _MATRIX_HEADER.size + name_bytes + count * _MATRIX_ITEM_BYTES[precision]
    return 0


def is_matlab_4(head: bytes, size: int) -> bool:
    """Return whether MATLAB variables fill the file, or reach past the middle of the head."""
    end = 0
    while end + _MATRIX_HEADER.size <= len(head) and (length := _matrix_bytes(head, end)):
        end += length
    return 0 < end == size or (len(head) < size and len(head) // 2 < end < size)


def is_binary_stl(head: bytes, size: int) -> bool:
    """Return whether the size fits the header's triangle count, and the first one is plausible."""
    count = int.from_bytes(head[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    if count == 0 or size != _STL_HEADER_BYTES + count * _TRIANGLE.itemsize:
        return False
    corners = np.frombuffer(head, _TRIANGLE, 1, _STL_HEADER_BYTES)["corners"]
    reach: float = max(map(abs, corners[0].tolist()))
    return 1e-20 < reach < 1e20  # Small integers, read as floats, are far below this range.


def _frame_bytes(header: bytes) -> int:
    """Return the size of the MP3 or AAC frame that starts with these 6 bytes, or 0 if none does."""
    bits = int.from_bytes(header)
    # An AAC frame states its length, which includes a header of 7 bytes.
    if bits >> 36 == 0xFFF and bits >> 33 & 3 == 0:
        length = bits >> 5 & 0x1FFF
        return length if length > 7 and bits >> 26 & 15 < 13 else 0
    sync, version, layer = bits >> 37, bits >> 35 & 3, bits >> 33 & 3
    bit_rate, sample_rate, padding = bits >> 28 & 15, bits >> 26 & 3, bits >> 25 & 1
    if (sync, layer) != (0x7FF, 1) or version == 1 or bit_rate in (0, 15) or sample_rate == 3:
        return 0
    kilobits, samples, divisor = _MP3_VERSIONS[version]
    hertz = _MPEG_1_HERTZ[sample_rate] // divisor
    return samples // 8 * 1000 * kilobits[bit_rate - 1] // hertz + padding


def is_audio_stream(head: bytes, size: int) -> bool:
    """Return whether the file starts with several MP3 or AAC frames that lie end to end."""
    end = 0
    for _ in range(_FRAMES_TO_CHECK):
        length = _frame_bytes(head[end : end + 6])
        if length == 0:
            return 0 < end == size
        end += length
    return True
