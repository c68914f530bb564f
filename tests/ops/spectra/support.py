"""Inputs and oracles for spectra. The oracles are NumPy and SciPy in double precision."""

import numpy as np
from hypothesis import strategies as st

import gpusort
from gpusort._ops.prepared import kept_calls

from ...producers import in_same_layout

NARROW = ["i1", "u1", "i2", "u2"]


def call_on_host(function, a, *args, **kwargs):
    before = np.array(a)
    results = function(a, *args, **kwargs)
    assert np.array(a).tobytes() == before.tobytes()
    for result in results if isinstance(results, tuple) else [results]:
        assert isinstance(result, np.ndarray)
        assert result is kwargs.get("out") or (result.flags.owndata and result.flags.writeable)
    return results


def call_resident(function, a, *args, **kwargs):
    a = np.asarray(a)
    resident = on_gpu(a)
    results = function(resident, *args, **kwargs)
    assert gpusort.to_host(resident).astype(a.dtype).tobytes() == a.tobytes()
    arrays = results if isinstance(results, tuple) else (results,)
    assert "out" in kwargs or all(isinstance(array, gpusort.DeviceArray) for array in arrays)
    on_host = tuple(map(gpusort.to_host, arrays))
    return on_host if isinstance(results, tuple) else on_host[0]


def noise(dtype, shape, seed=0):
    """Integers up to 16 bits fill their range."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return rng.integers(info.min, info.max, shape, dtype.newbyteorder("="), True).astype(dtype)
    values = rng.standard_normal(shape)
    return np.asarray(
        values + 1j * rng.standard_normal(shape) if dtype.kind == "c" else values, dtype
    )


def widened(a, scale=1.0, offset=0.0, iq=None):
    a = np.asarray(a)
    a = (a.astype(np.result_type(a, np.float64)) - offset) * scale
    if iq == "interleaved":
        return a[..., 0::2] + 1j * a[..., 1::2]
    return a[..., 0] + 1j * a[..., 1] if iq == "pairs" else a


def error(actual, expected):
    """In the 2-norm, relative to what is expected."""
    assert actual.shape == expected.shape
    difference = np.linalg.norm((actual - expected).ravel())
    return difference and difference / np.linalg.norm(expected.ravel())


def assert_close(actual, expected, dtype, tolerance=1e-6):
    """The tolerance is for single precision. Double must be a million times closer."""
    assert actual.dtype == dtype
    assert error(actual, expected) <= tolerance * (1 if np.finfo(dtype).bits == 32 else 1e-6)


def unaligned(a):
    memory = np.empty(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    memory[...] = a
    return memory


def shifted(a):
    """Aligned to its elements, and to nothing wider."""
    return np.concatenate([a.ravel()[:1], a.ravel()])[1:].reshape(a.shape)


def in_records(a):
    """Its rows lie an odd number of bytes apart."""
    records = np.zeros(len(a), [("row", a.dtype, a.shape[1:]), ("tag", "u1")])
    records["row"] = a
    return records["row"]


# Each gives an array of the same shape, in another layout.
LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, ..., ::-1],
    "rows reversed": lambda a: a[::-1],
    "strided": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "padded rows": lambda a: np.concatenate([a, a[..., :1]], axis=-1)[..., :-1],
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "shifted": shifted,
    "records": in_records,
}


def draw_path(data):
    """Returns where arrays are to be put, once it has chosen a device and tuned it."""
    kept_calls.clear()  # One that was fused has not loaded cuFFT.
    path = data.draw(st.sampled_from(["host", "resident", "cpu"]))
    gpusort.set_device("cpu" if path == "cpu" else "cuda:0")
    gpusort._native.tune_spectra(
        max_batch_frames=data.draw(st.sampled_from([1 << 30, 17, 3, 1])),
        fuses=data.draw(st.sampled_from([1, 1, 0])),
    )
    return on_gpu if path == "resident" else np.asarray


def draw_rows(data, length, dtypes=(*NARROW, "f4", "f8", "c8")):
    """Returns noise in some layout, and the axis along which it has that length."""
    shape = data.draw(st.lists(st.integers(1, 3), max_size=2))
    axis = data.draw(st.integers(0, len(shape)))
    shape.insert(axis, length)
    a = noise(data.draw(st.sampled_from(dtypes)), shape)
    return LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)))](a[np.newaxis])[0], axis


def on_gpu(a):
    return in_same_layout(a) if a.dtype.isnative and a.size else gpusort.to_device(a)


def precision_of(*arrays):
    return np.finfo(np.result_type(*arrays, np.float32)).dtype


def dtype_like(expected, *arrays):
    """Our dtype for those arrays, where SciPy gives `expected` once they are widened."""
    return np.result_type(precision_of(*arrays), "c8" if expected.dtype.kind == "c" else "f4")
