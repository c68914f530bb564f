"""Amounts of memory, read from users and written for them."""

import math
import numbers
import re
from typing import NamedTuple, cast

# More than any machine has, and still a size_t.
UNLIMITED = 2**62

_UNITS = {"": 1, "b": 1}
for _power, _prefix in enumerate("kmgt", start=1):
    _UNITS[f"{_prefix}b"] = 1000**_power
    _UNITS[f"{_prefix}ib"] = _UNITS[_prefix] = 1024**_power

_SIZE = r"(?a)\s*(?=\.?\d)(\d*)\.?(\d*)(?:e(\d{1,2}))?\s*([a-z%]*)\s*"


class Size(NamedTuple):
    """A number of bytes, or a share of some total, as an exact fraction."""

    numerator: int
    denominator: int = 1
    is_share: bool = False

    def of(self, total: int) -> int:
        return min(self.numerator * (total if self.is_share else 1) // self.denominator, UNLIMITED)


def parse_size(value: object, name: str) -> Size:
    if isinstance(value, str):
        if match := re.fullmatch(_SIZE, value.lower()):
            whole, decimals, exponent, unit = match.groups()
            numerator = int(whole + decimals) * 10 ** int(exponent or 0)
            denominator = 10 ** len(decimals)
            if unit == "%" and numerator <= 100 * denominator:
                return Size(numerator, 100 * denominator, is_share=True)
            if unit in _UNITS and (_UNITS[unit] > 1 or numerator % denominator == 0):
                return Size(numerator * _UNITS[unit], denominator)
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        # A float up to 1.0 can only have been meant as a share.
        number = cast(float, value)
        if number >= 0 if isinstance(value, numbers.Integral) else 1 < number < math.inf:
            return Size(int(number))
    raise ValueError(
        f"{name} must be a number of bytes, a size such as '2GiB' or '500MB', "
        f"or a share up to '100%', not {value!r}"
    )


def format_size(size: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            return f"{size / (1 << power):.1f} {unit}"
    return f"{size} bytes"
