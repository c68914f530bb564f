"""A DeviceArray does what a NumPy array does, so that one program runs with a GPU or without."""

import copy
import itertools
import random
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpusort
from gpusort import DeviceArray, to_device, to_host

from ..producers import address_of, real
from ..support import DTYPES, assert_same_bits, assert_same_values, awkward

NUMBERS = [dtype for dtype in DTYPES if dtype[0] not in "mM"]
VIEWS = [
    *("a.T", "a.mT", "a.transpose(1, 0, 2)", "a.transpose()", "a.swapaxes(0, -1)", "a.real"),
    *("a.imag", "a[:1].squeeze()", "a.diagonal(1, 1, 2)", "a.reshape(6, -1)", "a.reshape((24,))"),
    *("a[:, ::-1].reshape(2, 3, 2, 2)", "a.T.reshape(-1, order='F')", "a.T.ravel('K')", "a.view()"),
    *("a.view('f4')", "a.view('u1').view('i8')", "a.view('i2, i2, f4')['f1']", "a[1, 2].ravel()"),
    *("a.astype('c8', copy=False)", "np.moveaxis(a, 0, 2)", "a[:0].reshape(3, 0, 5)"),
]
COPIES = [
    *("a.copy()", "a.T.copy('K')", "copy.deepcopy(a.T)", "a.T.reshape(4, 6)", "a.flatten('F')"),
    *("a[..., ::2].ravel()", "a.T.astype('c16')", "a.T.astype(bool, 'C')", "a.astype('c8')"),
    *("a[[1, 0, -1]]", "a[:, [[2], [0]], 1:]", "a[..., place(np.array([3, 0], 'u1'))]", "a[[]]"),
    *("a[1, :, [0, 2]]", "a[:, 1, [0, 2]]", "a[None, ..., [1], None, 0]", "a[0, ..., [1, 1]]"),
    *("a.ravel()[gpusort.argsort(a.ravel())]", "a.T[np.array(2)]"),
]
ON_THE_HOST = [
    *("a * 2", "2 - a", "a @ a.mT", "-a", "abs(a)", "a == a[0]", "a.real >= 7", "a.real % 5"),
    *("divmod(a.real, 4)[1]", "np.ones(4) + a", "~a.real.astype(int)", "a.real.astype(int) << 2"),
    *("a.sum(1)", "a.real.argmax()", "a.tolist()", "a.item(5)", "a.tobytes()", "a.conj()"),
    *("a[a.real > 9]", "a[[0, 1], [2, 1]]", "np.sqrt(a)", "np.mean(a, 0)", "a.astype(object)"),
    *("a[0, 0, 1] in a", "list(a[0, 0])", "set(a.real[0, 0])", "a.flat[7]", "a.byteswap()"),
    *("a[1, 1, 1] + 1", "float(a.real[1, 0, 2])", "bool(a[0, 0, 1:2])", "round(a.real[1, 0, 2])"),
    *("f'{a.real[1, 0, 2]:.2f}'", "str(a[0])", "(a.ndim, a.size, a.itemsize, a.nbytes, a.strides)"),
    *("(a.flags.c_contiguous, a.T.flags.f_contiguous, a.diagonal().flags.writeable)",),
]
WRITES = [
    *("a += 1", "a[0] *= a[1]", "a[:, 1] = [5, 6, 7, 8]", "a[1, 2, 3] -= 4", "a.real[::-1] = 0"),
    *("a[a.real > 9] = 1", "a[[1, 0], 0] = a[:, 1]", "a[..., 1:] = a[..., :-1]", "a.T.sort(1)"),
    *("a[0].fill(3)", "np.put(a, [1, 4], 9)", "a.byteswap(True)", "x = a[0, 0, 1]; x += 1"),
    *("a[0, 0, 0], a[1, 1, 1] = a[1, 1, 1], a[0, 0, 0]", "random.Random(0).shuffle(a.ravel())"),
]


def sample():
    return (np.arange(24) * 7 % 24 + 1j * np.arange(24)).astype("c8").reshape(2, 3, 4)


def names_for(a, place):
    return {"a": a, "place": place, "np": np, "gpusort": gpusort, "copy": copy, "random": random}


def on_both(expression):
    """Returns the array on the GPU, its result and NumPy's, and whether anything was downloaded."""
    array = to_device(sample())
    with gpusort.profile() as recorded:
        result = eval(expression, names_for(array, to_device))
    expected = eval(expression, names_for(sample(), np.asarray))
    return array, result, expected, "to_host" in [call.function for call in recorded.calls]


@pytest.mark.parametrize("expression", VIEWS + COPIES)
def test_what_stays_on_the_gpu(gpu, expression):
    array, result, expected, has_downloaded = on_both(expression)
    assert type(result) is DeviceArray
    assert not has_downloaded
    assert_same_bits(to_host(result), expected)
    if expected.size:
        is_view = 0 <= address_of(result) - address_of(array) < array.nbytes
        assert is_view == (expression in VIEWS)
    if "copy" in expression or "astype" in expression:
        assert result.strides == expected.strides


@pytest.mark.parametrize("expression", ON_THE_HOST)
def test_what_numpy_does_with_a_download(gpu, expression):
    _, result, expected, _ = on_both(expression)
    assert type(result) is type(expected)
    np.testing.assert_equal(result, expected)


@pytest.mark.parametrize("statement", WRITES)
def test_writes_reach_the_gpu(gpu, statement):
    array, expected = to_device(sample()), sample()
    for a in (array, expected):
        exec(statement, names_for(a, None))
    assert_same_bits(to_host(array), expected)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("a.reshape(5, -1)", ValueError),
        ("a.T.reshape(-1, copy=False)", ValueError),
        ("a.T.view('u1')", ValueError),
        ("a.view(object)", TypeError),
        ("a.astype('f4', casting='safe')", TypeError),
        ("a.copy('Z')", ValueError),
        ("a[[2]]", IndexError),
        ("a[[0.5]]", IndexError),
        ("a[0, 0, 0, [0]]", IndexError),
        ("float(a)", TypeError),
        ("a.real[0] += 1j", TypeError),
        ("a[0] = [1, 2, 3]", ValueError),
        ("a.diagonal()[0] = 1", ValueError),
        ("a.flat[0] = 1", ValueError),
        ("a.sum(0, out=a[0])", TypeError),
        ("a.resize(2)", AttributeError),
    ],
)
def test_an_error_leaves_the_array_as_it_was(gpu, statement, error):
    array = to_device(sample())
    with pytest.raises(error):
        exec(statement, names_for(array, None))
    assert_same_bits(to_host(array), sample())


@given(st.data())
def test_reshape_is_a_view_just_where_numpys_is(data):
    if not gpusort.devices():
        pytest.skip("needs a GPU")
    a = np.arange(96).reshape(4, 6, 4)
    key = tuple(slice(None, None, data.draw(st.sampled_from([1, 1, -1, 2, 7]))) for _ in range(3))
    axes = data.draw(st.permutations(range(3)))
    array, view = to_device(a, "cuda"), a[key].transpose(axes)
    divisors = [n for n in range(1, view.size + 1) if view.size % n == 0]
    shape = (data.draw(st.sampled_from(divisors)), 1, -1)
    result, expected = array[key].transpose(axes).reshape(shape), view.reshape(shape)
    assert_same_bits(to_host(result), expected)
    assert result._view.may_overlap(array._view) == np.shares_memory(expected, a)


def cast_and_warnings(a, dtype):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return to_host(a.astype(dtype)), {warning.category for warning in caught}


@pytest.mark.parametrize("source", NUMBERS)
def test_astype_of_numbers(gpu, source):
    """NumPy takes over for values that are out of range, so the ordinary ones come separately."""
    wild = awkward(source, 48)
    ordinary = np.array([0, 1, 0.5, 99.9, 127]).astype(source)
    negative = np.array([-0.9, -1, -128.5]).astype(source if source[0] != "u" else "i1")
    for dtype, a in itertools.product(NUMBERS, (wild, ordinary, negative)):
        array = to_device(a)
        with gpusort.profile() as recorded:
            found, categories = cast_and_warnings(array, dtype)
        expected, expected_categories = cast_and_warnings(a, dtype)
        assert_same_values(found, expected)
        assert categories <= expected_categories
        if a is ordinary and (source[0] != "c" or dtype[0] in "?c"):
            assert recorded.calls[0].function == "astype"
            assert len(recorded.calls) == 2


def test_astype_rounds_once_and_warns_of_overflow(gpu):
    a = np.array([2**60 + 2**36 + 1, -(2**60) - 2**36 - 1])
    assert_same_bits(to_host(to_device(a).astype("f4")), a.astype("f4"))
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert to_device([1e300]).astype("f4")[0] == np.inf


@pytest.mark.parametrize(("source", "dtype"), [("M8[s]", "M8[ms]"), ("i2", "U"), ("m8[s]", "f8")])
def test_astype_of_other_dtypes(gpu, source, dtype):
    a = np.arange(6).astype(source).reshape(2, 3)
    result = to_device(a).astype(dtype, "F")
    assert type(result) is DeviceArray
    assert result.flags.f_contiguous
    assert_same_bits(to_host(result), a.astype(dtype))


def test_arrays_with_no_elements_or_no_dimensions(gpu):
    for a in (np.zeros((0, 3)), np.array(2.5)):
        array = to_device(a)
        array[...] = 4
        assert_same_bits(to_host(array.astype("i1").copy()), np.full_like(a, 4, "i1"))


@pytest.mark.hardware
def test_beside_other_libraries(gpu):
    cupy, torch = real("cupy"), real("torch")
    array = to_device([10.0, 20.0, 30.0])
    assert (
        array[cupy.array([2, 0])].tolist()
        == array[torch.tensor([2, 0]).cuda()].tolist()
        == [30, 10]
    )
    assert (array * cupy.ones(3)).get().tolist() == [10, 20, 30]
    out = torch.zeros(2, dtype=torch.float32, device="cuda")
    gpusort.quantile(array, [0, 1], out=out)
    assert out.tolist() == [10, 30]


@pytest.mark.parametrize(
    "statement",
    [
        "m[i[0]][0] = 9",
        "r = m[0, 0, ...]; r += 1",
        "r = m[0, :1].reshape(()); r += 1",
        "r = m[0, 0]; r += 1",
        "s[['f0', 'f2']]['f0'] = 9",
        "s[['f0', 'f2']] = (7, 8)",
        "r = m.view('>f8'); r[0] = [1, 2]; r += 1",
        "c.real *= 2; c.imag = 5",
        "m[0, 0] = len(bytes(i))",
    ],
)
def test_writes_reach_just_what_they_do_in_numpy(gpu, statement):
    arrays = {"m": np.eye(2), "i": np.array([1, 0]), "s": np.ones(2, "i4, f8, u1")}
    arrays["c"] = np.ones(2, "c8")
    on_gpu = {name: gpusort.to_device(a) for name, a in arrays.items()}
    for names in (arrays, on_gpu):
        exec(statement, dict(names))
    assert [a.tolist() for a in on_gpu.values()] == [a.tolist() for a in arrays.values()]


@pytest.mark.parametrize("statement", ["next(iter(s))['f0'] = 9", "s['f1'].conj()[0] = 9"])
def test_a_write_that_would_be_lost_fails(gpu, statement):
    with pytest.raises(ValueError, match="read-only"):
        exec(statement, {"s": gpusort.to_device(np.ones(2, "i4, f8"))})
