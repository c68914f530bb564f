"""Every layout of input and output, and every kind of array."""

import numpy as np
import pandas as pd
import pytest

import gpusort

from ...support import assert_same_bits, awkward, expected_order, expected_sort, sized


def unaligned(a):
    copy = np.empty(a.nbytes + 1, "u1")[1:].view(a.dtype).reshape(a.shape)
    copy[...] = a
    return copy


def swapped(a):
    return a.byteswap().view(a.dtype.newbyteorder())


def field_of_records(a):
    records = np.zeros(a.shape, [("pad", "u1", 3), ("key", a.dtype)])
    records["key"] = a
    return records["key"]


def read_only(a):
    a.flags.writeable = False
    return a


WRITABLE_LAYOUTS = {
    "C": lambda a: a,
    "Fortran": np.asfortranarray,
    "transposed": lambda a: a.transpose(1, 2, 0).copy().transpose(2, 0, 1),
    "strided": lambda a: a.repeat(2, axis=0).repeat(3, axis=2)[::2, :, ::3],
    "reversed": lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "unaligned": unaligned,
    "big-endian": swapped,
    "field": field_of_records,
}
LAYOUTS = WRITABLE_LAYOUTS | {
    "read-only": read_only,
    "broadcast rows": lambda a: np.broadcast_to(a[:1], a.shape),
    "broadcast columns": lambda a: np.broadcast_to(a[..., :1], a.shape),
    "windows": lambda a: np.lib.stride_tricks.sliding_window_view(a[0], 4, axis=1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_input_layout(path, layout):
    for dtype in ("u1", "f2", "f4", "m8[s]", "c8", "c16"):
        a = LAYOUTS[layout](awkward(dtype, sized((5, 7, 11), (2, 3, 4))))
        for axis in (0, 1, -1, None):
            result = gpusort.sort(a, axis, stable=True)
            assert_same_bits(result, expected_sort(a, axis))
            assert result.strides == np.sort(a, axis).strides
            order = gpusort.argsort(a, axis, descending=True)
            assert_same_bits(order, expected_order(a, axis, descending=True))
            assert order.flags.c_contiguous


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_every_output_layout(path, layout):
    a = awkward("c8", (5, 7, 11))
    for axis in (0, 1, 2):
        out = WRITABLE_LAYOUTS[layout](np.zeros_like(a))
        assert gpusort.sort(a, axis, stable=True, out=out) is out
        assert_same_bits(out.astype(a.dtype), expected_sort(a, axis))


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_in_place(path, layout):
    for axis in (0, 2):
        a = WRITABLE_LAYOUTS[layout](awkward("i4", (5, 7, 11)))
        expected = np.sort(a, axis)
        assert gpusort.sort(a, axis, out=a) is a
        assert_same_bits(a, expected)


@pytest.mark.parametrize("layout", ["Fortran", "strided", "reversed", "unaligned", "big-endian"])
def test_layouts_that_span_many_grains(gpu, layout):
    a = LAYOUTS[layout](awkward("i8", (3, 1001, 101)))
    out = LAYOUTS[layout](np.zeros(a.shape, "i8"))
    assert_same_bits(gpusort.sort(a, out=out), np.sort(a))
    assert_same_bits(gpusort.argsort(a, 0), expected_order(a, 0))


@pytest.mark.parametrize("limit", [None, "8KiB"])
def test_out_may_overlap_the_input(device, limit):
    memory = awkward("i4", (41, 100))
    expected = np.sort(memory[:-1])
    with gpusort.use_memory_limit(limit):
        gpusort.sort(memory[:-1], out=memory[1:])
    assert_same_bits(memory[1:], expected)


def test_out_leaves_its_gaps_alone(path):
    memory = np.full(20, -1)
    gpusort.sort(np.arange(10)[::-1], out=memory[::2])
    assert memory.tolist() == [value for i in range(10) for value in (i, -1)]


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (1,), (1, 1), (4, 1), (1, 4, 1)])
def test_degenerate_shapes(path, shape):
    a = awkward("f4", shape)
    for axis in (0, -1, None):
        assert_same_bits(gpusort.sort(a, axis, stable=True), expected_sort(a, axis))
        assert_same_bits(gpusort.argsort(a, axis), expected_order(a, axis))


def test_as_many_dimensions_as_numpy_allows(gpu):
    a = np.arange(6)[::-1].reshape((2,) + (1,) * 62 + (3,))
    assert gpusort.sort(a).ravel().tolist() == [3, 4, 5, 0, 1, 2]
    assert gpusort.sort_by_key([1, 0], a)[1].ravel().tolist() == [2, 1, 0, 5, 4, 3]


def test_scalars(device):
    assert gpusort.argsort(3.0).tolist() == [0]
    assert gpusort.sort(3, axis=None).tolist() == [3]


def test_memory_maps(device, tmp_path):
    a = awkward("f8", 10_000)
    np.save(tmp_path / "in.npy", a)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", a.dtype, a.shape)
    gpusort.sort(np.load(tmp_path / "in.npy", mmap_mode="r"), stable=True, out=out)
    out.flush()
    assert_same_bits(np.load(tmp_path / "out.npy"), expected_sort(a))


def test_lists_and_pandas_columns(device):
    assert gpusort.sort([[3, 1], [2, 0]]).tolist() == [[1, 3], [0, 2]]
    frame = pd.DataFrame({"x": [3.0, np.nan, 1.0], "y": [2.0, 0.0, 1.0]}, index=[7, 8, 9])
    assert_same_bits(gpusort.sort(frame["y"]), np.array([0.0, 1.0, 2.0]))
    assert_same_bits(gpusort.argsort(frame["x"]), np.array([2, 0, 1]))
    assert gpusort.sort_by_key(frame["x"], frame["y"])[1].tolist() == [1, 2, 0]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("axis", [0, None])
def test_subclasses_are_kept(device, axis):
    a = np.matrix([[3, 1], [2, 0]])
    for ours, numpys in ((gpusort.sort, np.sort), (gpusort.argsort, np.argsort)):
        assert type(ours(a, axis)) is np.matrix
        assert_same_bits(ours(a, axis), numpys(a, axis))


@pytest.mark.parametrize("dtype", ["i1", "f2", "f8"])
@pytest.mark.parametrize("axis", [0, 1, None])
def test_masked_arrays_match_numpy(path, dtype, axis):
    rng = np.random.default_rng(0)
    a = np.ma.array(rng.integers(-9, 9, (6, 40)).astype(dtype), mask=rng.random((6, 40)) < 0.3)
    assert_same_bits(gpusort.argsort(a, axis), np.argsort(a, axis, kind="stable"))
    result = gpusort.sort(a, axis)
    assert np.ma.isMaskedArray(result)
    assert result.tolist() == np.sort(a, axis).tolist()


def test_masked_elements_come_after_everything(device):
    a = np.ma.array([9.0, np.nan, 5.0, 1.0, 0.0], mask=[1, 0, 0, 0, 1])
    assert gpusort.argsort(a).tolist() == [3, 2, 1, 0, 4]
    assert gpusort.argsort(a, descending=True).tolist() == [2, 3, 1, 0, 4]
    gpusort.sort(a, out=a)
    assert a.mask.tolist() == [False, False, False, True, True]
    assert a[:2].tolist() == [1, 5]


def test_masked_records_match_numpy():
    a = np.ma.array([(2, 1), (1, 5), (1, 7)], mask=[(0, 0), (0, 1), (0, 0)], dtype="i4,i4")
    assert gpusort.argsort(a).tolist() == np.argsort(a).tolist()


def test_a_hard_mask_moves_with_its_elements(device):
    a = np.ma.array([3, 1, 2, 0], mask=[1, 0, 0, 0], hard_mask=True)
    gpusort.sort(a, out=a)
    assert (a.tolist(), a.data[-1], a.hardmask) == ([0, 1, 2, None], 3, True)


def test_masked_objects():
    a = np.ma.array(np.array(["b", None, "a"], object), mask=[0, 1, 0])
    assert gpusort.sort(a).tolist() == ["a", "b", None]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_masked_matrix(device):
    a = np.ma.array(np.matrix([[3, 1], [2, 0]]), mask=[[0, 1], [0, 0]])
    assert gpusort.argsort(a, None).ravel().tolist() == [3, 2, 0, 1]


def test_a_subclass_with_an_argsort_of_its_own():
    assert gpusort.argsort(np.array(["b", "a"]).view(OldStyleArray)).tolist() == [1, 0]


class OldStyleArray(np.ndarray):
    def argsort(self, axis=-1, kind=None, order=None):
        return np.asarray(self).argsort(axis, kind, order)


def test_flattening_into_a_strided_or_overlapping_out(path):
    a = awkward("i8", (30, 20))
    expected = np.sort(a, None)
    assert_same_bits(gpusort.sort(a.T, None, out=np.zeros(1200, "i8")[::-2]), expected)
    assert_same_bits(gpusort.sort(a.T, None, out=a.reshape(-1)), expected)


def test_positions_that_lie_across_their_keys_still_go_in_batches(gpu):
    a = np.empty((256, 512, 512), "f4").T
    assert gpusort.explain(gpusort.argsort, a, 1).device_bytes < a.nbytes
