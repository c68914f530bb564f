"""Amounts of memory, read from users and written for them."""

import math
import numbers
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

# More than any machine has, and still a size_t.
UNLIMITED = 2**62

_UNITS = {"": 1, "b": 1}
for _power, _prefix in enumerate("kmgt", start=1):
    _UNITS[f"{_prefix}b"] = 1000**_power
    _UNITS[f"{_prefix}ib"] = _UNITS[_prefix] = 1024**_power

_SIZE = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e\d{1,2})?)\s*([a-z%]*)\s*", re.ASCII)


@dataclass(frozen=True)
class Size:
    """A number of bytes, or a share of some total."""

    amount: Fraction
    is_share: bool = False

    def of(self, total: int) -> int:
        return min(int(self.amount * total if self.is_share else self.amount), UNLIMITED)


def parse_size(value: object, name: str) -> Size:
    if isinstance(value, str):
        if match := _SIZE.fullmatch(value.lower()):
            amount, unit = Fraction(match[1]), match[2]
            if unit == "%" and amount <= 100:
                return Size(amount / 100, is_share=True)
            if unit in _UNITS and (_UNITS[unit] > 1 or amount.denominator == 1):
                return Size(amount * _UNITS[unit])
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        # A float up to 1.0 can only have been meant as a share.
        number = cast(float, value)
        if number >= 0 if isinstance(value, numbers.Integral) else 1 < number < math.inf:
            return Size(Fraction(int(number)))
    raise ValueError(
        f"{name} must be a number of bytes, a size such as '2GiB' or '500MB', "
        f"or a share up to '100%', not {value!r}"
    )


def format_size(size: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            return f"{size / (1 << power):.1f} {unit}"
    return f"{size} bytes"
