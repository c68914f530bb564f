"""Generates keys like those that real programs sort.

`xp` is NumPy or CuPy, and decides where the keys are made. Every distribution is drawn in float64
or int64 and converted last, so that CuPy has few kernels to compile.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

_ZIPF_EXPONENT = 1.3
_CLUSTER_COUNT = 16
# A timestamp is up to this many places from where it belongs.
_JITTER_PLACES = 256
_EPOCH_NANOSECONDS = 1_700_000_000 * 10**9
_FLAG_CHANCE = 1 / 50
# Roughly how often each letter occurs in a thousand of English text, from a to z.
_LETTER_WEIGHTS = (
    *(82, 15, 28, 43, 127, 22, 20, 61, 70, 2, 8, 40, 24),
    *(67, 75, 19, 1, 60, 63, 91, 28, 10, 24, 2, 20, 1),
)
_WORD_LENGTHS = range(2, 11)
# The share of its bits that each packed field uses, from the most significant field.
_FIELD_SHARES = (0.3, 0.75, 0.125, 0.95)
# Bytes are picked from a table of this length, in which each has its share of the places.
_BYTE_TABLE_LENGTH = 1 << 16


class _Draw(NamedTuple):
    xp: Any
    rng: Any
    dtype: np.dtype[Any]
    size: int

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    def below(self, bound: float, dtype: DTypeLike, count: int) -> Any:
        """Return `count` uniform integers in [0, `bound`). `bound` is at most 2^53."""
        return (self.rng.random(count) * float(bound)).astype(dtype)

    def any_bits(self, count: int) -> Any:
        words = self.below(2**32, np.uint32, -(-count * self.dtype.itemsize // 4))
        return words.view(self.dtype)[:count]

    def picks_from(self, count: int) -> Any:
        """Return keys that are each picked at random from the same `count` uniform values."""
        return self.picks_among(self.any_bits(count))

    def picks_among(self, table: Any) -> Any:
        return self.xp.asarray(table)[self.below(len(table), np.int64, self.size)]

    def of_bytes(self, weights: ArrayLike, first: int = 0) -> Any:
        """Return int64 keys of independent bytes. `weights` are those of the bytes from `first`."""
        totals = np.cumsum(weights)
        places = (np.arange(_BYTE_TABLE_LENGTH) + 0.5) * (totals[-1] / _BYTE_TABLE_LENGTH)
        table = first + np.searchsorted(totals, places)
        keys = self.picks_among(table)
        for _ in range(1, self.dtype.itemsize):
            keys = (keys << 8) + self.picks_among(table)
        return keys

    def of_bits(self, chance: float) -> Any:
        """Return int64 keys in which each bit is set with this probability."""
        counts = np.array([byte.bit_count() for byte in range(256)])
        return self.of_bytes(chance**counts * (1 - chance) ** (8 - counts))


def _normal(draw: _Draw) -> Any:
    return draw.rng.standard_normal(draw.size)


def _lognormal(draw: _Draw) -> Any:
    return draw.xp.exp(_normal(draw) * 2.0)


def _normal_with_nans(draw: _Draw) -> Any:
    return draw.xp.where(draw.rng.random(draw.size) < 0.01, np.nan, _normal(draw))


def _uniform(draw: _Draw) -> Any:
    return draw.any_bits(draw.size)


def _zipf(draw: _Draw) -> Any:
    """Return the whole parts of Pareto variates, which have the tail of Zipf's distribution."""
    ranks = (1.0 - draw.rng.random(draw.size)) ** (-1 / (_ZIPF_EXPONENT - 1))
    return draw.xp.minimum(ranks, 2.0 ** (draw.bits - 2))


def _few_distinct(draw: _Draw) -> Any:
    return draw.picks_from(1000)


def _repeated(draw: _Draw) -> Any:
    shuffle = draw.xp.argsort(draw.rng.random(draw.size))
    return draw.any_bits(draw.size // 100 + 1)[shuffle // 100]


def _narrow(draw: _Draw) -> Any:
    return draw.below(2 ** min(20, draw.bits - 4), draw.dtype, draw.size)


def _timestamps(draw: _Draw) -> Any:
    places = draw.xp.arange(draw.size, dtype=float) + draw.rng.random(draw.size) * _JITTER_PLACES
    if draw.bits == 64:
        return (places * 1e5).astype(draw.dtype) + _EPOCH_NANOSECONDS
    return places * ((2.0 ** (draw.bits - 1) - 1) / (draw.size + _JITTER_PLACES))


def _clusters(draw: _Draw) -> Any:
    spread = draw.below(2 ** (draw.bits // 2 + draw.bits // 8), draw.dtype, draw.size)
    return draw.picks_from(_CLUSTER_COUNT) + spread


def _sorted(draw: _Draw) -> Any:
    return draw.xp.sort(_uniform(draw))


def _reversed(draw: _Draw) -> Any:
    return _sorted(draw)[::-1].copy()


def _constant(draw: _Draw) -> Any:
    return draw.picks_from(1)


def _digits(draw: _Draw) -> Any:
    return draw.of_bytes([1] * 10, ord("0"))


def _sparse_flags(draw: _Draw) -> Any:
    return draw.of_bits(_FLAG_CHANCE)


def _and_of_four(draw: _Draw) -> Any:
    """Return keys that are distributed as the AND of four random words."""
    return draw.of_bits(1 / 2**4)


def _small_bytes(draw: _Draw) -> Any:
    return draw.of_bytes([1] * 4)


def _words(draw: _Draw) -> Any:
    """Return lowercase words, first letter highest, that are cut short or padded with zeros."""
    masks = np.array([-1 << max(draw.bits - 8 * length, 0) for length in _WORD_LENGTHS])
    return draw.of_bytes(_LETTER_WEIGHTS, ord("a")) & draw.picks_among(masks)


def _bit_fields(draw: _Draw) -> Any:
    width = draw.bits // len(_FIELD_SHARES)
    fields = (draw.below(2 ** (width * share), np.int64, draw.size) for share in _FIELD_SHARES)
    return functools.reduce(lambda keys, field: (keys << width) + field, fields)


def _log_uniform(draw: _Draw) -> Any:
    return draw.xp.exp(draw.rng.random(draw.size) * ((draw.bits - 2) * math.log(2)))


WITH_NANS = "normal-nan"
FLOATS = {"normal": _normal, "lognormal": _lognormal, WITH_NANS: _normal_with_nans}
INTEGERS = {
    "uniform": _uniform,
    "zipf": _zipf,
    "few-distinct": _few_distinct,
    "repeated": _repeated,
    "narrow": _narrow,
    "timestamps": _timestamps,
    "clusters": _clusters,
}
# These are integers too. Sorts have short cuts for them, so they are left out of the means.
ORDERED = {"sorted": _sorted, "reversed": _reversed, "constant": _constant}
# Integers like ids and packed text, whose entropy is sparse or scattered across their bits. They
# are left out of the means too, since what matters of them is the worst.
SCATTERED = {
    "digits": _digits,
    "sparse-flags": _sparse_flags,
    "and-of-four": _and_of_four,
    "small-bytes": _small_bytes,
    "words": _words,
    "bit-fields": _bit_fields,
    "log-uniform": _log_uniform,
}

_MAKERS: dict[str, Callable[[_Draw], Any]] = {**FLOATS, **INTEGERS, **ORDERED, **SCATTERED}
NAMES = tuple(_MAKERS)


def usual_distribution(dtype: DTypeLike) -> str:
    return "normal" if np.dtype(dtype).kind == "f" else "uniform"


def dtype_for(name: str, key_bytes: int) -> str:
    return f"{'float' if name in FLOATS else 'int'}{8 * key_bytes}"


def distributions_for(dtype: DTypeLike, asked: Sequence[str] | None) -> list[str]:
    has_nan = np.dtype(dtype).kind == "f"
    return [name for name in asked or [usual_distribution(dtype)] if has_nan or name != WITH_NANS]


def _spread_over_integers(values: Any, draw: _Draw) -> Any:
    """Return `values` scaled to the range of an integer dtype, with their tails clipped.

    Zero goes to the middle of the range, and one unit becomes a 32nd of the range.
    """
    half = 2.0 ** (draw.bits - 1)
    middle = half if draw.dtype.kind == "u" else 0.0
    return (values / 16).clip(-0.99, 0.99) * half + middle


def generate(name: str, dtype: DTypeLike, size: int, seed: int = 0, xp: Any = np) -> Any:
    """Return `size` keys of the distribution `name`.

    For a float dtype, an integer distribution is drawn at the same width and then converted.
    The two parts of a complex key are neighbouring floats of the distribution.
    """
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return generate(name, f"f{dtype.itemsize // 2}", 2 * size, seed, xp).view(dtype)
    is_converted = dtype.kind == "f" and name not in FLOATS
    drawn_dtype = np.dtype(f"i{dtype.itemsize}") if is_converted else dtype
    draw = _Draw(xp, xp.random.default_rng(seed), drawn_dtype, size)
    values = _MAKERS[name](draw)
    if name in FLOATS and dtype.kind != "f":
        values = _spread_over_integers(values, draw)
    elif name in FLOATS and dtype.itemsize == 2:
        values = values.clip(max=float(np.finfo(np.float16).max))
    return values.astype(drawn_dtype, copy=False).astype(dtype, copy=False)
