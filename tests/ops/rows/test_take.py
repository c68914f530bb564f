import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpusort

from ...support import INTEGERS, assert_same_bits

pytestmark = pytest.mark.usefixtures("device")


@given(st.data(), st.sampled_from(["u1", ">i2", "f8", "c16", "S5", ">U2", "i1,f4"]), st.booleans())
def test_against_numpy(data, dtype, is_resident):
    a = data.draw(hnp.arrays(dtype, hnp.array_shapes(min_dims=0, max_dims=3))).T
    axis = data.draw(st.none() | st.integers(-max(a.ndim, 1), max(a.ndim, 1) - 1))
    length = a.size if axis is None or not a.ndim else a.shape[axis]
    index_dtype = data.draw(st.sampled_from([*INTEGERS, ">i4"]))
    elements = st.integers(0 if "u" in index_dtype else -min(length, 128), min(length, 128) - 1)
    shapes = hnp.array_shapes(min_dims=0, max_dims=2, min_side=0)
    indices = data.draw(hnp.arrays(index_dtype, shapes, elements=elements))
    expected = np.asarray(np.take(a, indices.astype(np.intp), axis))
    result = gpusort.take(gpusort.to_device(a) if is_resident else a, indices, axis)
    assert_same_bits(np.asarray(gpusort.to_host(result), expected.dtype), expected)


def test_many_batches_of_indices(path):
    a, indices = np.arange(3000.0).reshape(2, 500, 3), np.arange(-500, 500).repeat(3)[::-1]
    assert_same_bits(gpusort.take(a, indices, 1), a.take(indices, 1))


@pytest.mark.parametrize("index", [3, -4, np.uint64(2**64 - 1)])
def test_an_index_out_of_range(index):
    for indices in (np.array([index]), gpusort.to_device(np.array([index]))):
        with pytest.raises(IndexError, match="out of bounds for axis 1 with size 3"):
            gpusort.take(np.eye(3), indices, 1)


def test_other_arguments():
    assert gpusort.take([5, 6], [True, False]).tolist() == [6, 5]
    assert gpusort.take([5, 6], []).shape == (0,)
    assert type(gpusort.take(np.arange(3), 1)) is np.int64
    assert gpusort.take(pa.array([5, 6]), pa.array([1])).tolist() == [6]
    with pytest.raises(TypeError, match="must be integers"):
        gpusort.take([5, 6], [0.5])
    with pytest.raises(IndexError):
        gpusort.take([], [0])
