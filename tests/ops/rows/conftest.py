import pytest

import gpusort
from gpusort import _native

from .support import PATHS, call_on_host, call_resident


@pytest.fixture(params=["cpu", *PATHS, *(f"resident-{name}" for name in ("default", "teams"))])
def call(request):
    """Calls a function on each path, from NumPy arrays and back."""
    gpusort.set_device("cpu")
    name = request.param.removeprefix("resident-")
    if name != "cpu":
        request.getfixturevalue("gpu")
        _native.tune_sort(**PATHS[name])
    return call_on_host if name == request.param else call_resident
