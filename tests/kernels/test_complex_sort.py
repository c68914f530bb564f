"""Complex keys, as the words that the partition sort is given."""

import numpy as np
import pytest

import gpusort
from gpusort import _native

from ..conftest import PARTITION
from ..ops.sort.test_order import both_directions, check_all
from ..support import (
    assert_same_bits,
    assert_same_values,
    awkward,
    expected_order,
    expected_sort,
    sized,
    special_values,
)

both_widths = pytest.mark.parametrize("dtype", ["c8", "c16"])


@pytest.fixture
def _as_words(gpu):
    _native.tune_sort(**PARTITION)


@pytest.mark.parametrize(
    ("dtype", "stable", "min_length", "min_keys"),
    [("c8", False, 9217, 1 << 15), ("c8", True, 4 * 9217, None), ("c16", False, 4 * 9217, 1 << 19)],
)
def test_takes_rows_from_its_thresholds(gpu, dtype, stable, min_length, min_keys):
    for rows, least in [(16, min_length), (1, min_keys or min_length)]:
        for length in (least - 1, least):
            a = gpusort.to_device(np.zeros((rows, length), dtype))
            algorithm = gpusort.explain(gpusort.sort, a, stable=stable).algorithm
            assert algorithm == ("complex sort" if length == least else "merge sort")


@pytest.mark.usefixtures("_as_words")
@both_directions
def test_a_plain_sort_decodes_every_kind_of_key_to_its_own_bits(descending):
    a = np.concatenate([special_values("c8"), awkward("f4", 2 * sized(300_000, 3000)).view("c8")])
    assert gpusort.explain(gpusort.sort, a).algorithm == "complex sort"
    result = gpusort.sort(a, descending=descending)
    assert_same_values(result, expected_sort(a, descending=descending))
    assert_same_bits(np.sort(result.view("u8")), np.sort(a.view("u8")))


@pytest.mark.usefixtures("_as_words")
@both_widths
def test_rows_in_which_the_imaginary_parts_decide(dtype):
    rng, shape = np.random.default_rng(0), (3, sized(100_003, 5003))
    a = np.empty(shape, dtype)
    a.real, a.imag = rng.choice([-1, -0.0, 0.0, 1], shape), rng.integers(-99, 99, shape)
    check_all(a)
    order = expected_order(a)
    assert_same_bits(gpusort.to_host(gpusort.argsort(gpusort.to_device(a))), order)
    stable = gpusort.sort(gpusort.to_device(a.T.copy()), axis=0, stable=True)
    assert_same_bits(gpusort.to_host(stable).T, np.take_along_axis(a, order, -1))


@pytest.mark.usefixtures("_as_words")
@pytest.mark.parametrize("function", [gpusort.sort, gpusort.argsort])
@both_widths
def test_a_tight_limit_takes_the_merge_sort(dtype, function):
    keys = awkward(dtype, sized(3_000_000, 250_000))
    a = gpusort.to_device(keys)
    roomy = gpusort.explain(function, a)
    gpusort.set_memory_limit(gpusort.memory_info().in_use + roomy.device_bytes - 1)
    tight = gpusort.explain(function, a)
    assert (roomy.algorithm, tight.algorithm) == ("complex sort", "merge sort")
    assert tight.device_bytes < roomy.device_bytes
