"""A pytest plugin that runs another project's tests under `accelerate`, on a GPU at every size."""

import contextlib

import pytest

import gpusort

_stack = contextlib.ExitStack()
_counts = {"cuda": 0, "cpu": 0}


def pytest_configure():
    """This comes before collection, so that `from numpy import sort` gets the replacement too."""
    gpusort.set_device("cuda")
    _stack.enter_context(gpusort.accelerate())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with gpusort.profile() as recorded:
        try:
            return (yield)
        finally:
            for call in recorded.calls:
                _counts[call.device.partition(":")[0]] += 1


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line("caught: {cuda} on the GPU, {cpu} handed back".format(**_counts))


def pytest_unconfigure():
    _stack.close()
