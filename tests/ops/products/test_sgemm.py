"""sgemm beside SciPy's, and BLAS's rules for alpha and beta."""

import numpy as np
import pytest
from scipy.linalg import blas

from gpusort import sgemm, to_host

from ...support import assert_same_bits
from .support import assert_within_bound, normal

A, B, C = normal(131, 260), normal(260, 5), normal(131, 5)


@pytest.mark.parametrize(("trans_a", "trans_b"), [(False, False), (True, 0), (2, 1)])
def test_scaling_and_transposes(place, trans_a, trans_b):
    a, b, c = place(A.T if trans_a else A), place(B.T if trans_b else B), place(C.copy())
    result = sgemm(-1.5, a, b, 0.25, c, trans_a, trans_b)
    assert_within_bound(result, A, B, -1.5, 0.25 * C, 3)
    assert_same_bits(to_host(c), C)


@pytest.mark.parametrize("order", ["C", "F"])
def test_overwrite_c(place, order):
    c = place(C.copy(order))
    assert sgemm(2, place(A), place(B), -1, c, overwrite_c=True) is c
    assert_within_bound(c, A, B, 2, -C, 3)


def test_c_may_be_an_operand_too(place):
    a = normal(140, 3)
    memory, b = place(a.copy()), normal(3, 3)
    sgemm(1, memory, place(b), 1, memory, overwrite_c=True)
    assert_within_bound(memory, a, b, 1, a, 3)


def test_what_is_multiplied_by_zero_is_not_read(place):
    nans = lambda like: place(np.full_like(like, np.nan))  # noqa: E731
    for overwrite_c in (False, True):
        assert_within_bound(sgemm(1, place(A), place(B), 0, nans(C), overwrite_c=overwrite_c), A, B)
    np.testing.assert_array_equal(to_host(sgemm(0, nans(A), nans(B), 2, place(C))), 2 * C)
    np.testing.assert_array_equal(
        to_host(sgemm(np.inf, place(A[:, :0]), place(B[:0]), 0, nans(C))), 0 * C
    )
    assert_within_bound(sgemm(1, place(A), place(B), 5), A, B)


def test_a_vector_is_overwritten_too(device):
    c = np.ones(3, "f4")
    assert sgemm(1, np.ones((3, 3), "f4"), c.copy(), 1, c, overwrite_c=True).shape == (3, 1)
    assert c.tolist() == [4, 4, 4]


def test_as_scipy(device):
    for arguments in [(2, A, B, 3, C), (1, A, B[:, 0]), (1, A[0], A[0], 0, None, 1)]:
        result, expected = sgemm(*arguments), blas.sgemm(*arguments)
        assert (result.dtype, result.flags.f_contiguous) == (expected.dtype, True)
        np.testing.assert_allclose(result, expected, atol=1e-3, strict=True)


def test_a_c_that_cannot_be_overwritten_is_left(device):
    for c in (np.broadcast_to(C[0], C.shape), C.astype("f2")):
        assert_within_bound(sgemm(1, A, B, 1, c, overwrite_c=True), A, B, 1, c.astype("f8"), 3)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((1, A.astype("f8"), B), TypeError, "float64"),
        ((1, A, B, 1, C.astype("f8")), TypeError, "c has dtype float64"),
        ((1, A, B, 1, C.T), ValueError, "c has shape"),
        ((1, A, A), ValueError, "mismatch"),
        ((1, A[None], B), ValueError, "must be a matrix"),
        ((1, A, B, 0, None, 3), ValueError, "trans_a"),
        ((1j, A, B), TypeError, "complex"),
    ],
)
def test_bad_input(device, arguments, error, cause):
    with pytest.raises(error, match=cause):
        sgemm(*arguments)
