"""Ctrl-C may land in any Python function, and Python swallows it in finalisers and the like."""

import gc
import inspect
import sys

import numpy as np
import pytest

import gpusort

CALLS = {
    "sort": gpusort.sort,
    "argsort": gpusort.argsort,
    "unique": lambda a: gpusort.unique(a, return_inverse=True),
    "structures": lambda a: gpusort.sort(a.view("i4,i4")),
    "structures as values": lambda a: gpusort.sort_by_key(a[::2], a.view("i4,i4")),
    "resident": lambda a: gpusort.to_host(gpusort.sort(gpusort.to_device(a[:99])[1:])),
}


def is_interrupted(call, a, interrupted):
    """Interrupts the first function that is not yet among `interrupted`, and adds it."""

    def press(frame, event, _):
        code = frame.f_code
        # A generator is also "called" to be closed, when Python looks for no signals.
        if event == "call" and code not in interrupted and not code.co_flags & inspect.CO_GENERATOR:
            interrupted.append(code)
            raise KeyboardInterrupt

    gc.disable()  # A collection would run the callbacks and finalisers of other tests' libraries.
    try:
        sys.setprofile(press)
        call(a)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        gc.enable()
    return False


@pytest.mark.parametrize("name", CALLS)
def test_no_ctrl_c_is_lost(gpu, small_pieces, name):
    a, interrupted, count = np.random.default_rng(0).random(6000, np.float32), [], 0
    gpusort.set_memory_limit(40_000)
    expected = CALLS[name](a)
    while is_interrupted(CALLS[name], a, interrupted):
        count += 1
    assert interrupted[count:] == []
    assert count > 20
    np.testing.assert_equal(CALLS[name](a), expected)
