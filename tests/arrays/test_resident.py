"""Sorting arrays that are on the GPU already, whoever they belong to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import gpusort
from gpusort import to_device, to_host

from ..ops.sort.test_layout import LAYOUTS, WRITABLE_LAYOUTS
from ..producers import LIBRARIES, InterfaceProducer, in_same_layout, open_library
from ..support import (
    DTYPES,
    ONE_OF_EACH_WIDTH,
    assert_same_bits,
    assert_same_values,
    awkward,
    expected_order,
    expected_sort,
    sized,
)

NUMBERS = [dtype for dtype in DTYPES if np.dtype(dtype).kind not in "Mm"]


@pytest.fixture(params=LIBRARIES)
def library(request, gpu):
    yield from open_library(request.param)


@pytest.fixture
def gpu_path(path):
    if path == "cpu":
        pytest.skip("a device array is never sorted on the CPU")


def assert_result(library, result, expected):
    assert isinstance(result, library.result_type)
    assert_same_bits(library.download(result), expected)


def test_every_dtype_comes_back_in_the_librarys_type(library):
    for dtype in NUMBERS:
        a = awkward(dtype, (6, 50))
        keys = library.upload(a)
        assert_result(library, gpusort.sort(keys, stable=True), expected_sort(a))
        assert_result(
            library, gpusort.argsort(keys, 0, descending=True), expected_order(a, 0, True)
        )
        assert_result(library, gpusort.sort(keys, None, "stable"), expected_sort(a, None))
        assert_same_bits(to_host(keys), a)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (1,), (1, 1)], ids=str)
def test_empty_and_single(library, shape):
    a = np.ones(shape, "f4")
    keys = library.upload(a)
    for axis in (0, -1, None):
        assert_result(library, gpusort.sort(keys, axis), np.sort(a, axis))
        assert_result(library, gpusort.argsort(keys, axis), np.argsort(a, axis))
    (values,) = gpusort.sort_by_key(np.zeros(len(a)), keys, return_keys=False)
    assert_result(library, values, a)


def test_no_dimensions(library):
    a = np.array(7, "i4")
    keys = library.upload(a)
    assert_result(library, gpusort.argsort(keys), np.argsort(a))
    assert_result(library, gpusort.sort(keys, None), np.sort(a, None))
    assert_same_bits(to_host(keys), a)
    with pytest.raises(np.exceptions.AxisError):
        gpusort.sort(keys)


def test_host_operands_follow_the_device_one(library):
    keys, points, tags = awkward("f4", 300), awkward("i2", (300, 3)), awkward("u1", 300)
    order = expected_order(keys, descending=True)
    for on_device in range(3):
        operands = [keys, points, tags]
        operands[on_device] = library.upload(operands[on_device])
        results = gpusort.sort_by_key(*operands, descending=True)
        for result, a in zip(results, (keys, points, tags), strict=True):
            assert_result(library, result, a[order])


def test_a_dtype_that_the_library_lacks_comes_back_as_ours(library):
    _, names = gpusort.sort_by_key(library.upload(np.array([2, 0, 1])), ["c", "a", "b"])
    assert isinstance(names, gpusort.DeviceArray | library.result_type)
    assert to_host(names).tolist() == ["a", "b", "c"]


def test_out(library):
    a = awkward("i4", (20, 30))
    keys, out = library.upload(a), library.upload(np.zeros_like(a))
    on_host = np.zeros(a.shape, ">i4", order="F")
    assert gpusort.sort(keys, out=on_host) is on_host
    assert np.array_equal(on_host, np.sort(a))
    if library.name == "jax":
        with pytest.raises(ValueError, match="read-only"):
            gpusort.sort(keys, out=out)
        return
    for source, axis, destination in ((keys, 1, out), (a, 0, out), (keys, 0, keys)):
        assert gpusort.sort(source, axis, out=destination) is destination
        assert_same_bits(to_host(destination), np.sort(a, axis))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_on_every_path(gpu_path, dtype):
    for shape in (3000, (3, 700), (40, 33)):
        a = awkward(dtype, shape)
        keys = to_device(a)
        assert_same_values(to_host(gpusort.sort(keys)), expected_sort(a))
        result = gpusort.sort(keys, stable=True, descending=True)
        assert_same_bits(to_host(result), expected_sort(a, descending=True))
        assert_same_bits(to_host(gpusort.argsort(keys)), expected_order(a))
        assert_same_bits(to_host(keys), a)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "big-endian"])
def test_every_input_layout(gpu_path, layout):
    for dtype in ONE_OF_EACH_WIDTH:
        a = LAYOUTS[layout](awkward(dtype, sized((5, 7, 11), (2, 3, 4))))
        keys = in_same_layout(a)
        for axis in (0, 1, -1, None):
            assert_same_bits(to_host(gpusort.sort(keys, axis, stable=True)), expected_sort(a, axis))
            assert_same_bits(to_host(gpusort.argsort(keys, axis)), expected_order(a, axis))
        assert_same_bits(to_host(keys), a)


@pytest.mark.parametrize("layout", [name for name in WRITABLE_LAYOUTS if name != "big-endian"])
def test_every_layout_of_out_and_of_values(gpu, layout):
    for dtype in ONE_OF_EACH_WIDTH:
        a = WRITABLE_LAYOUTS[layout](awkward(dtype, (5, 7, 11)))
        for axis in (0, 1, 2):
            keys, out = in_same_layout(a), in_same_layout(a)
            for source in (keys, out):
                gpusort.sort(source, axis, stable=True, out=out)
                assert_same_bits(to_host(out), expected_sort(a, axis))
        column, values = gpusort.sort_by_key(in_same_layout(a[:, 1, 2]), in_same_layout(a))
        assert_same_bits(to_host(column), expected_sort(a[:, 1, 2]))
        assert_same_bits(to_host(values), a[expected_order(a[:, 1, 2])])


def test_out_may_overlap_the_keys_and_leaves_its_gaps_alone(gpu):
    a = awkward("i8", 300)
    memory = to_device(a)
    gpusort.sort(memory[:100], out=memory[249:49:-2])
    a[249:49:-2] = np.sort(a[:100])
    assert_same_bits(to_host(memory), a)


# Around the sides of a tile, for each shape that a tile can take.
@pytest.mark.parametrize(
    "shape", [(2, 4099), (3, 1400), (17, 257), (33, 129), (64, 64), (65, 130), (1400, 5)], ids=str
)
@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_transpositions(gpu, dtype, shape):
    a = awkward(dtype, (3, *shape))
    keys = to_device(a)
    assert_same_bits(to_host(gpusort.sort(keys, 1, stable=True)), expected_sort(a, 1))
    flipped = a[:, ::-1, 1:].T
    assert_same_bits(to_host(gpusort.argsort(keys[:, ::-1, 1:].T)), expected_order(flipped))


@given(st.data(), arrays.array_shapes(max_dims=4, max_side=9), st.booleans())
def test_any_view_along_any_axis(gpu, data, shape, transposes):
    a = awkward(data.draw(st.sampled_from(ONE_OF_EACH_WIDTH)), shape)
    index = data.draw(arrays.basic_indices(shape, min_dims=1, allow_newaxis=True))
    a, keys = (a[index].T, to_device(a)[index].T) if transposes else (a[index], to_device(a)[index])
    axis = data.draw(st.sampled_from([None, *range(a.ndim)]))
    assert_same_bits(to_host(keys), a)
    assert_same_bits(to_host(gpusort.sort(keys, axis, stable=True)), expected_sort(a, axis))


def test_values_of_any_dtype(gpu_path):
    keys = awkward("i1", 500)
    records = awkward("u1", (500, 7)).view([("a", "u1", 3), ("b", "f4")])
    values = [records, awkward("M8[s]", (500, 2, 2)), np.zeros((500, 0)), keys.astype("U4")]
    producers = [InterfaceProducer(to_device(a)) for a in values]
    results = gpusort.sort_by_key(to_device(keys), *producers, return_keys=False)
    for result, a in zip(results, values, strict=True):
        assert_same_bits(to_host(result), a[expected_order(keys)])


def test_the_data_decides_the_device(gpu):
    keys = to_device([2, 1])
    gpusort.set_device("cpu")
    for device in (None, "auto", "cuda", "cuda:0", 0, gpusort.devices()[0]):
        assert gpusort.sort(keys, device=device).device == "cuda:0"
    for device in ("cpu", "cuda:1"):
        for function in (gpusort.sort, gpusort.argsort, gpusort.sort_by_key, to_device):
            with pytest.raises(ValueError, match=f"device='{device}', but its input is on cuda:0"):
                function(keys, device=device)


def test_bad_operands(gpu):
    keys = to_device([2.0, 1.0])
    read_only = InterfaceProducer(keys, data=(keys.__cuda_array_interface__["data"][0], True))
    cases = [
        (
            lambda: gpusort.sort(to_device(np.ones(2, "g"))),
            TypeError,
            "cannot sort keys of dtype float128",
        ),
        (lambda: gpusort.sort(InterfaceProducer(keys, typestr=">f8")), TypeError, "dtype >f8"),
        (lambda: gpusort.sort(InterfaceProducer(keys, mask=keys)), TypeError, "masked"),
        (lambda: gpusort.sort(InterfaceProducer(keys, data=(256, False))), ValueError, "point"),
        (lambda: gpusort.sort(keys, 1), np.exceptions.AxisError, "axis 1"),
        (lambda: gpusort.sort(keys, kind="bubble"), ValueError, "kind"),
        (lambda: gpusort.sort(keys, order="x"), ValueError, "no fields"),
        (lambda: gpusort.sort(keys, out=[0.0, 0.0]), TypeError, "must be a NumPy array"),
        (lambda: gpusort.sort(keys, out=to_device([0, 0])), TypeError, "dtype int64"),
        (lambda: gpusort.sort(keys, out=keys[:1]), ValueError, r"shape \(1,\)"),
        (lambda: gpusort.sort(keys, out=read_only), ValueError, "read-only"),
        (
            lambda: gpusort.sort(keys, out=InterfaceProducer(keys, strides=(0,))),
            ValueError,
            "broad",
        ),
        (lambda: gpusort.sort(np.ma.zeros(2), out=keys), TypeError, "mask"),
        (lambda: gpusort.sort_by_key(keys, [1, 2, 3]), ValueError, r"values\[0\] has shape"),
        (lambda: gpusort.sort_by_key(keys, [None, None]), TypeError, "references"),
        (lambda: gpusort.sort_by_key(keys[None]), ValueError, "one dimension"),
    ]
    for call, error, message in cases:
        with pytest.raises(error, match=message):
            call()
    assert to_host(keys).tolist() == [2.0, 1.0]


def test_explain_and_profile(gpu):
    a = awkward("f4", (50, 100))
    keys = to_device(a)
    calls = [
        (to_device, a),
        (to_host, keys[::2]),
        (gpusort.sort, keys, 0),
        (gpusort.argsort, keys),
        (gpusort.sort_by_key, keys[:, 0], a),
    ]
    for function, *arguments in calls:
        gpusort.release_memory()
        before = gpusort.memory_info().in_use
        plan = gpusort.explain(function, *arguments)
        assert (plan.device, gpusort.memory_info().peak) == ("cuda:0", before)
        with gpusort.profile() as recorded:
            function(*arguments)
        (call,) = recorded.calls
        assert call.function == function.__name__
        assert vars(plan).items() <= vars(call).items()
        assert sum(call.phases.values()) == pytest.approx(call.seconds)
        assert gpusort.memory_info().peak - before == plan.device_bytes > 0
