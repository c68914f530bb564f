"""Arrow columns of every type, cut into slices and chunks, and the order that they should have."""

import datetime
import decimal
import functools
import math

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

# Around the 12 bytes that a view holds, and the 7 that a round of the string sort takes.
TEXTS = st.one_of(
    st.sampled_from(
        ["", "\0", "\0\0", "a", "a\0", "a\0b", "é", "Ω", "漢字", "\U0001f600", "\uffff"]
    ),
    st.text("ab\0", max_size=15),
    st.text("ab\x7fé", max_size=8).map("a long shared start ".__add__),
    st.text(max_size=20),
)
BYTES = st.one_of(st.binary(max_size=15), TEXTS.map(str.encode), st.just(b"\xff" * 13))
_SPECIAL = st.sampled_from([math.nan, -math.nan, math.inf, -math.inf, 0.0, -0.0])


def _integers(low, high):
    return st.one_of(st.integers(max(low, -2), 2), st.integers(low, high))


def _decimals(digits):
    context = decimal.Context(prec=80)
    return _integers(1 - 10**digits, 10**digits - 1).map(lambda n: context.scaleb(n, -2))


_TICKS = _integers(-(2**40), 2**40)
KEY_TYPES = {
    pa.null(): st.none(),
    pa.bool_(): st.booleans(),
    **{
        pa.from_numpy_dtype(dtype): _integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
        for dtype in map(np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
    },
    pa.float16(): st.one_of(_SPECIAL, st.floats(width=16)).map(np.float16),
    pa.float32(): st.one_of(_SPECIAL, st.floats(width=32)),
    pa.float64(): st.one_of(_SPECIAL, st.floats()),
    pa.date32(): st.dates(),
    pa.date64(): st.dates(),
    pa.time32("s"): _integers(0, 86399),
    pa.time64("us"): st.times(),
    pa.timestamp("ms"): _TICKS,
    pa.timestamp("us", "Europe/Oslo"): _TICKS,
    pa.duration("ms"): _TICKS,
    pa.decimal32(9, 2): _decimals(9),
    pa.decimal64(18, 2): _decimals(18),
    pa.decimal128(38, 2): _decimals(38),
    pa.decimal256(70, 2): _decimals(70),
    pa.binary(3): st.binary(min_size=3, max_size=3),
    **dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], TEXTS),
    **dict.fromkeys([pa.binary(), pa.large_binary(), pa.binary_view()], BYTES),
    pa.dictionary(pa.int8(), pa.string()): TEXTS,
    pa.dictionary(pa.uint16(), pa.float64()): st.one_of(_SPECIAL, st.floats()),
}
OTHER_TYPES = {
    pa.list_(pa.int32()): st.lists(st.none() | st.integers(0, 9), max_size=3),
    pa.large_list(pa.string_view()): st.lists(TEXTS, max_size=2),
    pa.list_(pa.int8(), 2): st.lists(st.integers(0, 9), min_size=2, max_size=2),
    pa.struct({"a": pa.int8(), "b": pa.string()}): st.tuples(st.integers(0, 9), TEXTS),
    pa.map_(pa.string(), pa.int8()): st.dictionaries(TEXTS, st.integers(0, 9), max_size=2),
    pa.month_day_nano_interval(): st.tuples(*[st.integers(-9, 9)] * 3).map(pa.MonthDayNano),
}
TYPES = KEY_TYPES | OTHER_TYPES


def array_of(values, kind):
    if pa.types.is_dictionary(kind):
        return pa.array(values, kind.value_type).dictionary_encode().cast(kind)
    return pa.array(values, kind)


@st.composite
def columns(draw, kind, length):
    """Each chunk is a slice that starts at any bit, and some chunks are empty or have no nulls."""
    pool = draw(st.lists(TYPES[kind], min_size=1, max_size=12)) + [None] * draw(st.integers(0, 2))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    ends = sorted(draw(st.lists(st.integers(0, length), max_size=4)))
    chunks = []
    for count in np.diff([0, *ends, length]):
        skipped = rng.integers(0, 11)
        values = [pool[i] for i in rng.integers(0, len(pool), skipped + count + 2)]
        chunks.append(array_of(values, kind).slice(skipped, count))
    return pa.chunked_array(chunks, kind)


@st.composite
def sorts(draw, first_kind, key_types=KEY_TYPES, other_types=TYPES):
    """A table, its keys, their directions, and the place of the nulls."""
    length = draw(st.sampled_from([70, 33, 8, 1, 0, 300]))
    key_kinds = [first_kind, *draw(st.lists(st.sampled_from(list(key_types)), max_size=2))]
    kinds = [*key_kinds, draw(st.sampled_from(list(other_types)))]
    table = pa.table({f"c{i}": draw(columns(kind, length)) for i, kind in enumerate(kinds)})
    by = draw(st.permutations(table.column_names[:-1]))
    table = table.append_column("position", pa.array(np.arange(length)))
    descending = [draw(st.booleans()) for _ in by]
    return table, by, descending, draw(st.sampled_from(["last", "first"]))


def _compare(descending, nulls, a, b):
    def place(x):
        return (-1 if nulls == "first" else 2) if x is None else int(x != x)

    if place(a) or place(b):
        return place(a) - place(b)
    return ((a > b) - (a < b)) * (-1 if descending else 1)


def order_in_python(keys, descending, nulls="last"):
    """The stable order by lists of Python's values."""
    order = list(range(len(keys[0])))
    for values, is_descending in zip(keys[::-1], descending[::-1], strict=True):
        place_of = functools.cmp_to_key(functools.partial(_compare, is_descending, nulls))
        order.sort(key=lambda i, values=values, place_of=place_of: place_of(values[i]))
    return order


def _exactly(value):
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None), value.utcoffset()
    return repr(value)  # Which tells the zeros apart, and lets NaN equal itself.


def rows_of(table):
    return list(zip(*(map(_exactly, column.to_pylist()) for column in table.columns), strict=True))


def assert_has_rows(actual, table, positions):
    actual.validate(full=True)
    assert actual.schema.equals(table.schema, check_metadata=True)
    rows = rows_of(table)
    assert rows_of(actual) == [rows[i] for i in positions]


def mixed_table(length, seed=0):
    """A column of each layout, most with nulls."""
    rng = np.random.default_rng(seed)

    def array(values, kind=None):
        return pa.array(values, kind, mask=rng.random(length) < 0.1)

    def words(count):
        return [f"{'w' * (i % 23)}{i}" for i in rng.integers(0, count, length)]

    late_nulls = (np.arange(length) > length // 2) & (rng.random(length) < 0.5)
    table = pa.table(
        {
            "few": pa.array(rng.integers(0, 7, length, "i1"), mask=late_nulls),
            "x": array(np.where(rng.random(length) < 0.1, np.nan, rng.random(length).round(2))),
            "flag": array(rng.random(length) < 0.5),
            "name": array(words(length // 4), pa.string()),
            "view": array(words(50), pa.string_view()),
            "label": array(words(9), pa.string()).dictionary_encode(),
            "price": array(rng.integers(-99, 99, length, "i1")).cast(pa.decimal128(20, 2)),
            "list": pa.array([[i] for i in range(length)]),
        }
    )
    return pa.Table.from_batches(table.to_batches(length // 3 + 1))
