"""The order of every dtype, in both directions, on every path."""

import numpy as np
import pytest
from numpy import inf, nan

import gpusort
from gpusort import _native

from ...conftest import PATHS
from ...support import (
    DTYPES,
    NUMPY_HAS_DESCENDING,
    ONE_OF_EACH_WIDTH,
    assert_same_bits,
    assert_same_values,
    awkward,
    descending_by_ranks,
    expected_order,
    expected_sort,
    sized,
)

both_directions = pytest.mark.parametrize("descending", [False, True], ids=["up", "down"])


def check_all(a, axis=-1, descending=False):
    before = a.tobytes()
    order = expected_order(a, axis, descending)
    expected = np.take_along_axis(a, order, axis)
    assert_same_bits(gpusort.argsort(a, axis, descending=descending), order)
    assert_same_bits(gpusort.sort(a, axis, stable=True, descending=descending), expected)
    assert_same_values(gpusort.sort(a, axis, descending=descending), expected)
    assert a.tobytes() == before


@both_directions
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(path, dtype, descending):
    for shape in [(700,), (sized(5000, 2400),), (sized(9, 3), 50), (2, sized(2500, 4200))]:
        check_all(awkward(dtype, shape), descending=descending)


@both_directions
def test_every_float16(path, descending):
    every = np.random.default_rng(0).permutation(1 << 16).astype("u2").view("f2")
    check_all(every, descending=descending)


@pytest.mark.parametrize(
    ("function", "a", "options", "expected"),
    [
        (gpusort.sort, [[4], [nan], [1], [2]], {"axis": 0}, [[1], [2], [4], [nan]]),
        (gpusort.argsort, [0.0, -0.0, 0.0, -1.0], {}, [3, 0, 1, 2]),
        (gpusort.argsort, [7, 7, 2, 7, 2], {}, [2, 4, 0, 1, 3]),
        (gpusort.argsort, [5, 9, 5, 9], {"descending": True}, [1, 3, 0, 2]),
        (gpusort.sort, [2, nan, 8], {"descending": True}, [8, 2, nan]),
        (
            gpusort.sort,
            np.float16([nan, 65504, -inf, 6e-8]),
            {},
            np.float16([-inf, 6e-8, 65504, nan]),
        ),
        (
            gpusort.sort,
            [complex(nan, 0), complex(1, nan), 2 + 1j, 2 - 1j],
            {},
            [2 - 1j, 2 + 1j, complex(1, nan), complex(nan, 0)],
        ),
        (gpusort.argsort, np.array([5, 0, 9, 0, 1])[::2], {}, [2, 0, 1]),
        (gpusort.sort, np.array([256, 1, 2], ">i4"), {}, np.array([1, 2, 256], ">i4")),
        (gpusort.sort, np.empty((3, 0)), {}, np.empty((3, 0))),
    ],
)
def test_known_answers(path, function, a, options, expected):
    assert_same_values(function(a, **options), np.asarray(expected))


@both_directions
def test_nan_with_its_sign_bit_set_comes_last(path, descending):
    a = np.arange(200, dtype="f4")
    a[7] = np.copysign(nan, -1)
    assert gpusort.argsort(a, descending=descending)[-1] == 7
    assert np.isnan(gpusort.sort(a, descending=descending)[-1])


@both_directions
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_gpu_never_alters_bits(gpu, dtype, descending):
    for length in (3000, 1 << 18):
        a = awkward(dtype, length)
        result = gpusort.sort(a, descending=descending)
        assert_same_bits(*(np.sort(x.view(f"u{a.itemsize}")) for x in (result, a)))


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_lengths_around_the_merge_sorts_tiles(gpu, dtype):
    _native.tune_sort(**PATHS["merge"])
    steps = [9 << power for power in range(sized(12, 11))]
    for length in {*range(1, 40), *(step + nudge for step in steps for nudge in (-1, 0, 1))}:
        for rows in sized((1, 3, 1 + 6000 // length), (1 + 3000 // length,)):
            check_all(awkward(dtype, (rows, length), seed=length))


@pytest.mark.hardware
@pytest.mark.parametrize("nudge", [-1, 0, 1])
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        pytest.param("f4", (1, 1 << 15), id="one grain"),
        pytest.param("f4", (1, 1 << 14), id="partition sort"),
        pytest.param("i8", (20, 4097), id="partition sort of rows"),
        pytest.param("f2", (1, 1 << 20), id="counting sort"),
        pytest.param("c8", (1, 1 << 15), id="complex sort"),
        pytest.param("c8", (4, 9217), id="complex sort of rows"),
        pytest.param("c16", (1, 1 << 19), id="wide complex sort"),
        pytest.param("c16", (15, 4 * 9217), id="wide complex sort of rows"),
        pytest.param("f4", (1, 1 << 19), id="packed download"),
        pytest.param("u1", (1, 1 << 21), id="cache bypass"),
        pytest.param("f4", (1 << 10, 1 << 10), id="second batch"),
        pytest.param("f8", (1, 1 << 22), id="split row, and a full ring"),
    ],
)
def test_sizes_around_the_runtimes_thresholds(gpu, dtype, shape, nudge):
    check_all(awkward(dtype, (shape[0], shape[1] + nudge)), descending=nudge == 0)


@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_presorted_and_constant(path, dtype):
    rising = np.arange(6000, dtype=dtype)
    for a in (rising, rising[::-1].copy(), np.ones_like(rising), rising % 2):
        check_all(a)


@both_directions
@pytest.mark.parametrize("dtype", ["U2", "S3", "T", "O", "g"])
def test_dtypes_that_only_numpy_sorts(dtype, descending):
    digits = np.random.default_rng(0).integers(10, size=(4, 30))
    a = digits.astype(dtype)
    order = np.argsort(-digits if descending else digits, stable=True)
    assert_same_bits(gpusort.argsort(a, descending=descending), order)
    assert_same_values(gpusort.sort(a, descending=descending), np.take_along_axis(a, order, -1))


def test_missing_strings_come_last_when_descending():
    a = np.array(["b", nan, "c", "a"], np.dtypes.StringDType(na_object=nan))
    assert gpusort.argsort(a, descending=True).tolist() == [2, 0, 3, 1]


def test_structured_arrays_go_to_numpy():
    a = np.array([(2, 1.0), (1, 3.0), (1, 2.0)], dtype=[("n", "i4"), ("x", "f8")])
    assert_same_bits(gpusort.sort(a, order="x"), np.sort(a, order="x"))
    assert gpusort.argsort(a).tolist() == [2, 1, 0]
    with pytest.raises(TypeError, match="descending"):
        gpusort.sort(a, descending=True)


@pytest.mark.skipif(not NUMPY_HAS_DESCENDING, reason="needs NumPy 2.5")
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_oracle_for_old_numpy_agrees_with_new_numpy(dtype):
    a = awkward(dtype, (3, 500))
    with np.errstate(invalid="ignore"):
        order = descending_by_ranks(a, -1)
    assert_same_bits(np.take_along_axis(a, order, -1), expected_sort(a, descending=True))
    assert_same_bits(order, expected_order(a, descending=True))
