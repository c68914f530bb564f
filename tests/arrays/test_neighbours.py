"""What other libraries, and the user's own code, can count on."""

import traceback

import numpy as np
import pytest

import gpusort
from gpusort import to_device, to_host

from ..producers import DLPackProducer, real
from ..support import run_python


def test_a_reversed_array_is_shared_as_a_copy(gpu):
    a = np.arange(12).reshape(3, 4)
    own = to_device(a)
    for key in (np.s_[::-1], np.s_[:, ::-2], np.s_[0:1, ::-1], np.s_[:0:-1]):
        shared = DLPackProducer(own[key])
        assert to_host(shared).tolist() == a[key].tolist()
        with pytest.raises(ValueError, match="read-only"):  # A write would not reach the array.
            gpusort.sort(own[key], out=shared)
        with pytest.raises(BufferError, match="only as a copy"):
            own[key].__dlpack__(copy=False)
    assert own[:1][::-1].__dlpack__(copy=False)
    assert own.__dlpack__(copy=True)


def test_a_reversed_array_does_not_abort_pytorch(gpu):
    real("torch")
    code = """
        d = gpusort.to_device([1, 2, 3])[::-1]
        print(torch.from_dlpack(d).tolist())
        for convert in (torch.asarray, torch.tensor):
            with contextlib.suppress(TypeError, ValueError):
                assert convert(d).tolist() == [3, 2, 1]
    """
    assert run_python(code, imports="import contextlib, gpusort, torch") == "[3, 2, 1]"


def test_cupy_uses_a_reversed_array_in_place(gpu):
    own = to_device([1, 2, 3])
    real("cupy").asarray(own[::-1])[0] = 9
    assert to_host(own).tolist() == [1, 2, 9]


class StreamlessProducer:
    """As TensorFlow's tensors."""

    def __init__(self, array, error):
        self.array, self.error, self.__dlpack_device__ = array, error, array.__dlpack_device__

    def __dlpack__(self, *, stream=None, max_version=None):
        if stream is not None:
            raise self.error("streams are not supported")
        return self.array.__dlpack__(max_version=max_version)


@pytest.mark.parametrize("error", [RuntimeError, BufferError, ValueError])
def test_a_producer_that_refuses_any_stream(gpu, error):
    producer = StreamlessProducer(to_device([3, 1, 2]), error)
    assert to_host(gpusort.sort(producer)).tolist() == [1, 2, 3]


def test_an_error_about_float8_names_it(gpu):
    torch = real("torch")
    tensor = torch.ones(4, device="cuda").to(torch.float8_e5m2)
    for call in (
        lambda: gpusort.top_k(tensor, 2),
        lambda: gpusort.sort(tensor, descending=True),
        lambda: gpusort.sort_by_key((tensor, tensor), descending=True),
        lambda: gpusort.sort(to_host(tensor)),
    ):
        with pytest.raises(TypeError, match="float8_e5m2"):
            call()


def test_an_array_of_no_dimensions_is_a_number(gpu):
    own = to_device([1, 2, 4, 7])
    middle = gpusort.median(own)
    assert (float(middle), int(middle), complex(middle)) == (3.0, 3, 3 + 0j)
    assert "abc"[gpusort.searchsorted(own, 2)] == "b"
    with pytest.raises(TypeError, match="no dimensions"):
        float(own)


def test_the_median_of_jax_integers_is_a_number(gpu):
    assert float(gpusort.median(real("jax").numpy.arange(4, dtype="int32"))) == 1.5


def fail_with_a_local(*_):
    clue = 42
    raise ZeroDivisionError(clue)


class Incomparable:
    __lt__ = fail_with_a_local


@pytest.mark.parametrize(
    "call",
    [
        lambda: gpusort.signal.welch(np.ones(512), detrend=lambda x: fail_with_a_local(x)),
        lambda: gpusort.unique([Incomparable(), Incomparable()]),
    ],
)
def test_the_users_own_frames_keep_their_locals(call):
    with pytest.raises(ZeroDivisionError) as caught:
        call()
    *_, (frame, _) = traceback.walk_tb(caught.tb)
    assert frame.f_locals["clue"] == 42


def test_a_plan_for_broadcast_arrays_takes_no_memory():
    def huge(dtype):
        return np.broadcast_to(np.zeros((), dtype), 1 << 44)

    plans = [
        gpusort.explain(gpusort.signal.spectrogram, huge("i2"), device="cpu"),
        gpusort.explain(gpusort.searchsorted, huge("M8[s]"), huge("M8[ms]"), device="cpu"),
    ]
    assert [plan.device for plan in plans] == ["cpu", "cpu"]
