import numpy as np
import pytest

import gpusort
from gpusort.fft import to_float

from ...support import assert_same_bits
from .support import LAYOUTS, NARROW, assert_close, noise, widened


@pytest.mark.parametrize("dtype", [*NARROW, ">i2", ">u2", "f2"])
def test_every_value_is_exact(device, dtype):
    size = np.dtype(dtype).itemsize
    a = np.arange(1 << 8 * size, dtype=f"u{size}").view(dtype)
    a = a[a == a]
    assert_same_bits(to_float(a), a.astype("f4"))
    assert_same_bits(gpusort.to_host(to_float(gpusort.to_device(a))), a.astype("f4"))


@pytest.mark.parametrize("dtype", NARROW)
def test_every_start_and_length(device, dtype):
    a = noise(dtype, 40)
    resident = gpusort.to_device(a)
    for first in range(9):
        for end in range(first, first + 11):
            result = gpusort.to_host(to_float(resident[first:end], offset=3, scale=0.25))
            assert_same_bits(result, (a[first:end].astype("f4") - 3) / 4)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("iq", [None, "interleaved", "pairs"])
def test_layouts(spectra, layout, iq):
    a = LAYOUTS[layout](noise("i2", (3, 7, 2 if iq == "pairs" else 6)))
    result = spectra(to_float, a, scale=0.5, offset=-7.5, iq=iq)
    assert_same_bits(result, widened(a, 0.5, -7.5, iq).astype("c8" if iq else "f4"))


@pytest.mark.parametrize("dtype", ["?", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16"])
def test_other_dtypes_keep_numpys_precision(spectra, dtype):
    a = noise(dtype, 23)
    precision = np.fft.fft(a).real.dtype
    expected_dtype = np.result_type(precision, 1j) if a.dtype.kind == "c" else precision
    assert_close(spectra(to_float, a, scale=3, offset=0.3), widened(a, 3, 0.3), expected_dtype)


def test_an_offset_is_not_rounded(spectra):
    a = np.array([40000, 40001, 39999], "u2")
    assert_close(spectra(to_float, a, offset=40000.1), widened(a, offset=40000.1), "f4")


@pytest.mark.parametrize("dtype", [*NARROW, "f4", "i8"])
def test_the_gpu_gives_the_bits_of_the_cpu(gpu, dtype):
    a, options = noise(dtype, 100_002), {"scale": 1 / 3, "offset": 127.4, "iq": "interleaved"}
    assert_same_bits(to_float(a, **options, device="cuda"), to_float(a, **options, device="cpu"))


@pytest.mark.parametrize(
    ("a", "iq", "expected"),
    [
        (np.int16(5), None, np.array(5, "f4")),
        (np.array([1, 2], "i1"), "pairs", np.array(1 + 2j, "c8")),
        (np.empty((3, 0), "i2"), "interleaved", np.empty((3, 0), "c8")),
        (np.empty((0, 2), "u1"), "pairs", np.empty(0, "c8")),
    ],
)
def test_scalars_and_empty_arrays(spectra, a, iq, expected):
    assert_same_bits(spectra(to_float, a, iq=iq), expected)


@pytest.mark.parametrize(
    ("a", "options", "error", "cause"),
    [
        (np.zeros(7, "i2"), {"iq": "interleaved"}, ValueError, "odd count, 7"),
        (np.zeros((2, 3), "i2"), {"iq": "pairs"}, ValueError, r"length 2.*\(2, 3\)"),
        (np.zeros(2, "i2"), {"iq": True}, ValueError, "iq must be"),
        (np.zeros(2, "c8"), {"iq": "pairs"}, TypeError, "complex64 already"),
        (np.zeros(2, "i2"), {"scale": "2"}, TypeError, "scale must be a real number"),
        (np.zeros(2, "i2"), {"scale": np.ones(2)}, TypeError, "scale must be a real number"),
        (np.zeros(2, "i2"), {"offset": 1j}, TypeError, "offset must be a real number"),
        (np.zeros(2, "i2"), {"offset": np.nan}, ValueError, "offset must be finite"),
        (np.array(["1"]), {}, TypeError, "must be numbers"),
        (np.ma.zeros(2), {}, TypeError, "masked"),
    ],
)
def test_bad_input(device, a, options, error, cause):
    with pytest.raises(error, match=cause):
        to_float(a, **options)
