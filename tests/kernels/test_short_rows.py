"""Short rows and small arrays, at the lengths where their sorts change shape."""

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ..conftest import PATHS
from ..support import (
    assert_same_bits,
    assert_same_values,
    awkward,
    expected_order,
    sized,
    special_values,
)

DTYPES = ["i1", "f2", "f4", "f8"]
STRIP_LENGTHS = [4, 10, 12]  # The others are these times a power of two.
MAX_LENGTH = 8192
FULL_LENGTHS = {strip << power for strip in STRIP_LENGTHS for power in range(12)}
EDGE_LENGTHS = sorted(
    full + nudge for full in FULL_LENGTHS for nudge in (0, 1) if full <= MAX_LENGTH
)


def check(rows, descending, repeats=1):
    """Sorts `repeats` copies of the rows, so that NumPy has to sort only one."""
    order = expected_order(rows, descending=descending)
    expected = np.take_along_axis(rows, order, -1)
    a, order, expected = (np.tile(x, (repeats, 1)) for x in (rows, order, expected))
    assert_same_bits(gpusort.argsort(a, descending=descending), order)
    assert_same_bits(gpusort.sort(a, stable=True, descending=descending), expected)
    assert_same_values(gpusort.sort(a, descending=descending), expected)


@pytest.mark.parametrize(
    ("function", "dtype", "stable", "max_length"),
    [
        (gpusort.sort, "f4", False, 8192),
        (gpusort.sort, "f4", True, 4096),
        (gpusort.sort, "f8", False, 4096),
        (gpusort.argsort, "f2", True, 8192),
        (gpusort.argsort, "i4", True, 4096),
    ],
)
def test_the_network_takes_rows_that_fit(gpu, function, dtype, stable, max_length):
    for length in (max_length, max_length + 1):
        a = awkward(dtype, (3, length))
        plan = gpusort.explain(function, a, stable=stable)
        assert ("network" in plan.algorithm) == (length == max_length)
        check(a, descending=False)


@pytest.mark.parametrize(
    ("dtype", "shape", "algorithm"),
    [
        ("f4", (256,), "network"),
        ("f4", (257,), "enumeration"),
        ("f4", (8192,), "enumeration"),
        ("f4", (8193,), "merge"),
        ("f4", (8, 1024), "enumeration"),
        ("f4", (9, 1024), "network"),
        ("f4", (9, 1025), "merge"),
        ("f4", (9, 1152), "merge"),
        ("f4", (9, 1153), "network"),
        ("i8", (9, 1536), "network"),
        ("i8", (9, 1537), "merge"),
    ],
)
def test_choice_of_algorithm(gpu, dtype, shape, algorithm):
    a = awkward(dtype, shape)
    assert algorithm in gpusort.explain(gpusort.argsort, a).algorithm
    check(np.atleast_2d(a), descending=True)


@pytest.mark.parametrize("tuning", sized(["default", "network"], ["network"]))
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_few_rows(gpu, dtype, tuning):
    _native.tune_sort(**PATHS[tuning])
    for length in {*range(1, 35), *EDGE_LENGTHS}:
        for rows in sized((1, 3), (1 + length % 2 * 2,)):
            check(awkward(dtype, (rows, length), seed=length), descending=rows == 3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_enough_rows_to_fill_the_card(gpu, dtype):
    """Only these get the long strips."""
    _native.tune_sort(**PATHS["network"], min_batch_bytes=1 << 30, max_batch_bytes=1 << 30)
    for length in EDGE_LENGTHS:
        rows = awkward(dtype, (sized(37, 3), length), seed=length)
        check(rows, descending=length % 3 == 0, repeats=1 + sized(1_500_000, 13_000) // rows.size)


@pytest.mark.parametrize("descending", [False, True], ids=["up", "down"])
@pytest.mark.parametrize("dtype", [*DTYPES, "u4", "i8", "m8[s]"])
def test_keys_that_tie_with_the_padding(gpu, dtype, descending):
    for length in (3, 33, 301, 1201):
        check(np.repeat(special_values(dtype)[:, None], length, axis=1), descending)
