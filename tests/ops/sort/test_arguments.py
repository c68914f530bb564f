"""Bad input gets a clear error, changes nothing, and leaves the next call working."""

import pickle

import numpy as np
import pytest

import gpusort
from gpusort._core.sizes import parse_size


@pytest.mark.parametrize("name", ["sort", "argsort"])
@pytest.mark.parametrize(
    "options",
    [
        {"axis": 2},
        {"axis": -3},
        {"axis": 1.0},
        {"axis": "0"},
        {"axis": (0,)},
        {"axis": 2**70},
        {"kind": "bubble"},
        {"kind": ""},
        {"kind": 3},
        {"kind": "stable", "stable": True},
        {"order": "x"},
        {"stable": np.ones(2)},
    ],
    ids=str,
)
def test_numpys_exceptions(device, name, options):
    a = np.array([[2, 1], [4, 3]])
    with pytest.raises((TypeError, ValueError, OverflowError)) as numpys:
        getattr(a.copy(), name)(**options)
    with pytest.raises(numpys.type):
        getattr(gpusort, name)(a, **options)
    assert a.tolist() == [[2, 1], [4, 3]]
    assert gpusort.sort(a).tolist() == [[1, 2], [3, 4]]


def test_a_scalar_has_no_axis_to_sort(device):
    with pytest.raises(np.exceptions.AxisError):
        gpusort.sort(3)


@pytest.mark.parametrize("kind", ["stable", "mergesort"])
def test_stable_kinds_are_stable(path, kind):
    a = np.tile([0.0, -0.0], 50)
    assert gpusort.sort(a, kind=kind).tobytes() == a.tobytes()


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        ([0.0, 0.0], TypeError, "must be a NumPy array"),
        (np.zeros(2, "f4"), TypeError, "dtype float32.*dtype float64"),
        (np.ma.zeros(2), TypeError, "masked"),
        (np.zeros(3), ValueError, r"shape \(3,\).*shape \(2,\)"),
        (np.zeros((1, 2)), ValueError, "shape"),
        (np.broadcast_to(0.0, 2), ValueError, "read-only"),
    ],
)
def test_bad_out(device, out, error, message):
    with pytest.raises(error, match=message):
        gpusort.sort([2.0, 1.0], out=out)
    assert not np.any(out)


@pytest.mark.parametrize("dtype", ["O", "g", "i4,O"])
def test_a_named_gpu_refuses_other_dtypes(dtype):
    with pytest.raises(TypeError, match=r"cannot sort keys of dtype.*device='cpu'"):
        gpusort.sort(np.zeros(3, dtype), device="cuda")


def test_a_failed_comparison_leaves_an_array_in_place_untouched():
    a = np.array([3, 2, 1, "x", 0], object)
    with pytest.raises(TypeError):
        gpusort.sort(a, out=a)
    assert a.tolist() == [3, 2, 1, "x", 0]


@pytest.mark.parametrize("bad", ["gpu", "cuda:", "cuda:-1", "cuda:x", "", -1, 1.0, True, [0]])
def test_bad_device(bad):
    for use in (gpusort.set_device, gpusort.memory_info, lambda d: gpusort.sort([1], device=d)):
        with pytest.raises(ValueError, match="'auto', 'cpu', 'cuda', 'cuda:N'"):
            use(bad)
    with pytest.raises(ValueError, match="'auto'"), gpusort.use_device(bad):
        pass


@pytest.mark.parametrize(
    "bad", [-1, 0.5, 1.0, "0.5", "lots", "2 GiBs", "101%", "-1GB", "", np.nan, np.inf, True, [1]]
)
def test_bad_limit(bad):
    with pytest.raises(ValueError, match=r"bytes.*'2GiB'.*%"):
        gpusort.set_memory_limit(bad)
    with pytest.raises(ValueError, match="bytes"), gpusort.use_memory_limit(bad):
        pass


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (123, 123),
        (np.int64(123), 123),
        (2e9, 2 * 10**9),
        ("123", 123),
        ("2GiB", 2 << 30),
        (" 1.5 gib ", 3 << 29),
        ("512M", 512 << 20),
        ("500MB", 500 * 10**6),
        ("1e9", 10**9),
        ("50%", 500),
        ("12.5%", 125),
        (10**400, 2**62),
    ],
    ids=lambda value: str(value)[:12],
)
def test_forms_of_a_limit(limit, expected):
    assert parse_size(limit, "limit").of(1000) == expected


@pytest.mark.parametrize(
    "error",
    [
        gpusort.Error("a"),
        gpusort.DeviceUnavailableError("b"),
        gpusort.DeviceMemoryError("c", 2, 1),
        gpusort.FallbackWarning("d"),
    ],
)
def test_exceptions_pickle(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_exception_hierarchy():
    assert issubclass(gpusort.DeviceUnavailableError, gpusort.Error)
    assert issubclass(gpusort.DeviceMemoryError, gpusort.Error)
    assert issubclass(gpusort.DeviceMemoryError, MemoryError)
