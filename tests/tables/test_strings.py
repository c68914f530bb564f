"""Strings of any length, in the string sort and in the functions on arrays."""

import bisect
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpusort
from gpusort import tables

from ..support import sized
from .cases import TEXTS, order_in_python

RNG = np.random.default_rng(0)
COUNT = sized(100_000, 1500)


def random_words(letters, most):
    return [bytes(RNG.choice(letters, n).astype("u1")) for n in RNG.integers(0, most, COUNT)]


# A comparison goes from a thread to a warp after 256 bytes, and to many warps after 64 KiB more.
HANDOVERS = [0, 7, 255, 256, 257, 1279, 1280, 65_791, 65_792, 65_793, 70_001]
SHAPES = {
    "two letters": lambda: random_words([0, 255], 40),
    "all equal": lambda: [b"the same words, again and again"] * COUNT,
    "all empty": lambda: [b""] * COUNT,
    "mostly empty": lambda: [b"x" * (i % 500 == 7) * (i % 37) for i in range(COUNT)],
    "each starts the next": lambda: [b"\0" * n for n in RNG.permutation(600)],
    "common prefix": lambda: [b"p" * 300 + word for word in random_words([1, 2, 3], 9)],
    "prefixes in groups": lambda: [b"%d%s%d" % (i % 9, b"-" * 50, i % 71) for i in range(COUNT)],
    "huge and alike": lambda: [
        b"m" * n + end + b"m" * (70_001 - n) for n in HANDOVERS for end in (b"z", b"a", b"m", b"")
    ],
    "one huge": lambda: [*random_words([97, 98], 5), b"ab" * 100_000],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_that_could_trip_the_string_sort(gpu, shape):
    words = SHAPES[shape]()
    assert tables.sort(pa.array(words)).to_pylist() == sorted(words)
    order = tables.argsort(pa.array(words, pa.binary_view()), descending=True)
    assert order.tolist() == sorted(range(len(words)), key=words.__getitem__, reverse=True)
    distinct = sorted(set(words))
    ranks = gpusort.rankdata(pa.array(words, pa.large_binary()), "dense")
    assert ranks.tolist() == [1 + bisect.bisect_left(distinct, word) for word in words]


def test_every_path_of_the_sorts_beneath(path):
    words = [f"{i * 7919 % 211:x>17}" if i % 9 else None for i in range(700)]
    numbers = [i * 31 % 5 for i in range(700)]
    order = tables.argsort({"w": pa.array(words), "n": numbers}, descending=[True, False])
    assert order.tolist() == order_in_python([words, numbers], [True, False])


def test_on_each_card(card):
    words = SHAPES["huge and alike"]()[-12:] + SHAPES["prefixes in groups"]()[:300]
    assert tables.sort(pa.array(words)).to_pylist() == sorted(words)


MAKERS = {
    "NumPy": lambda words: np.array(words, np.dtypes.StringDType(na_object=None)),
    "NumPy with NaN": lambda words: np.array(
        [np.nan if word is None else word for word in words],
        np.dtypes.StringDType(na_object=np.nan),
    ),
    "pandas": lambda words: pd.Series(words, dtype="str"),
    "pandas in Python": lambda words: pd.Series(words, dtype="string[python]"),
    "pandas' objects": lambda words: pd.Series(words, dtype=object),
    "Polars": lambda words: pl.Series(words, dtype=pl.String),
    "Arrow": lambda words: pa.chunked_array([words[:3], words[3:]], pa.string()),
    "Arrow views": lambda words: pa.array(["skipped", *words], pa.string_view())[1:],
}
WORDS = st.lists(TEXTS | st.none(), min_size=1, max_size=9).flatmap(
    lambda pool: st.lists(st.sampled_from(pool), min_size=1, max_size=40)
)


def listed(strings):
    return [word if isinstance(word, str) else None for word in strings.tolist()]


@pytest.mark.parametrize("library", MAKERS)
@settings(max_examples=sized(60, 8))
@given(words=WORDS, queries=WORDS, descending=st.booleans())
def test_the_functions_on_arrays(device, library, words, queries, descending):
    make, numbers = MAKERS[library], [i % 2 for i in range(len(words))]
    a, order = make(words), order_in_python([words], [descending])
    in_order = [words[i] for i in order]
    with gpusort.profile() as recorded:
        assert listed(gpusort.sort(a, descending=descending)) == in_order
        assert gpusort.argsort(a, descending=descending).tolist() == order

        keys, moved, same = gpusort.sort_by_key(a, numbers, a, descending=descending)
        assert listed(keys) == listed(same) == in_order
        assert moved.tolist() == [numbers[i] for i in order]
        assert gpusort.lexsort([numbers, a]).tolist() == order_in_python([words, numbers], [0, 0])

        k = (len(words) + 1) // 2
        best, places = gpusort.top_k(a, k, mode="largest" if descending else "smallest")
        assert (listed(best), places.tolist()) == (in_order[:k], order[:k])

        ascending = [words[i] for i in order_in_python([words], [False])]
        distinct, inverse, counts = gpusort.unique(a, return_inverse=True, return_counts=True)
        assert listed(distinct) == [word for word, _ in itertools.groupby(ascending)]
        assert listed(distinct[inverse]) == words
        assert counts.tolist() == list(map(words.count, listed(distinct)))

        ranks = [np.nan if word is None else 1 + ascending.index(word) for word in words]
        np.testing.assert_array_equal(gpusort.rankdata(a, "min", nan_policy="omit"), ranks)

        side = "right" if descending else "left"
        search = getattr(bisect, f"bisect_{side}")
        places = [(word is None, word or "") for word in ascending]
        expected = [search(places, (word is None, word or "")) for word in queries]
        assert gpusort.searchsorted(make(ascending), make(queries), side).tolist() == expected
    assert {call.device for call in recorded.calls} == {device}


@pytest.mark.parametrize("axis", [0, 1, None])
def test_rows_of_numpy_strings(device, axis):
    a = np.array([f"{i * 37 % 11}{'x' * (i % 20)}" for i in range(120)], "T").reshape(10, 12).T[::2]
    fixed = np.array(a.tolist())  # NumPy's own argsort can go wrong in flattening `a`.
    assert gpusort.sort(a, axis).tolist() == np.sort(fixed, axis).tolist()
    assert gpusort.argsort(a, axis).tolist() == np.argsort(fixed, axis, stable=True).tolist()
    assert gpusort.top_k(a, 2, axis=axis, mode="smallest")[0].tolist() == (
        np.sort(fixed, axis).take([0, 1], axis).tolist()
    )
    assert gpusort.sort_by_key(np.arange(6)[::-1], a)[1].tolist() == a[::-1].tolist()


def test_numpy_strings_in_place(device):
    a = np.array(["pear" * 9, "fig", "apple" * 9], "T")
    assert gpusort.sort(a, out=a) is a
    assert a.tolist() == ["apple" * 9, "fig", "pear" * 9]


@pytest.mark.parametrize("library", MAKERS)
def test_queries_of_other_kinds(device, library):
    a = MAKERS[library](["b", "a", "d", "b"])
    sorter = [1, 0, 3, 2]
    assert gpusort.searchsorted(a, "b", "right", sorter) == 3
    assert gpusort.searchsorted(a, [["c", ""]], sorter=sorter).tolist() == [[3, 0]]
    assert gpusort.searchsorted(np.array(["a", "c"]), a).tolist() == [1, 0, 2, 1]


def test_a_query_may_end_in_a_nul(device):
    for a in (np.array(["a", "a\0"], "T"), pa.array(["a", "a\0"])):
        assert gpusort.searchsorted(a, "a\0") == 1
        assert gpusort.searchsorted(a, ["a\0\0", "a"]).tolist() == [2, 0]


def test_objects_that_only_start_with_strings(device):
    class Backwards(str):
        def __lt__(self, other):
            return str.__gt__(self, other)

    a = np.array(["m", Backwards("a"), Backwards("z")], object)
    if device == "cpu":
        assert gpusort.argsort(a).tolist() == np.argsort(a, stable=True).tolist()
    else:
        with pytest.raises(TypeError, match="unless all are str"):
            gpusort.argsort(a)
