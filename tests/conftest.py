"""Runs each case on the CPU and on every path through the GPU."""

import os
import sys

import pytest
from hypothesis import HealthCheck, settings

import gpusort
from gpusort import _native

from .spectra.support import call_on_host, call_resident
from .support import ON_STANDIN

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40 if ON_STANDIN else 150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in ("GPUSORT_DEVICE", "GPUSORT_MEMORY_LIMIT", "GPUSORT_HOST_CACHE"):
    os.environ.pop(name, None)

collect_ignore = (
    ["test_install.py", "test_notebooks.py"]
    if ON_STANDIN
    else ["standin/test_through_python.py", "standin/test_spectra_through_python.py"]
)

# Thresholds that send small arrays down the paths meant for large ones.
NETWORK = {"enumeration_max_keys": 0, "counting_min_length": sys.maxsize}
COUNTING = NETWORK | {"counting_min_length": 1}
MERGE = NETWORK | {"network_max_length": 0, "partition_min_keys": sys.maxsize}
# Each of the two takes the keys that the other does not.
PARTITION = MERGE | {"partition_min_length": 1, "partition_min_keys": 1, "radix_min_length": 1}
PATHS = {
    "default": {},
    "network": NETWORK,
    "merge": MERGE,
    "partition": PARTITION,
    "counting": COUNTING,
    "turing": COUNTING | {"as_turing": 1, "partition_min_keys": 1},
    "packed": {"pack_min_bytes": 0},
    "split-merge": MERGE | {"split_min_bytes": 0},
    "split-partition": PARTITION | {"split_min_bytes": 0, "pack_min_bytes": 0},
    "wide-indices": PARTITION | {"wide_index_min_length": 1},
    "batches": {"min_batch_bytes": 0, "min_run_bytes": 0},
}


def pytest_report_header():
    if ON_STANDIN:
        return "device: the stand-in for CUDA, not a GPU"
    return f"GPUs: {', '.join(gpu.name for gpu in gpusort.devices()) or 'none'}"


def need_gpu():
    if not gpusort.devices():
        if os.environ.get("GPUSORT_REQUIRE_GPU") == "1":
            pytest.fail("GPUSORT_REQUIRE_GPU is set, but there is no usable GPU")
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def _isolated(request):
    if request.node.get_closest_marker("hardware"):
        if ON_STANDIN:
            pytest.skip("needs a real GPU")
        need_gpu()
    yield
    _native.tune_sort()
    _native.tune_spectra()
    _native.tune_gemm()
    gpusort.set_device(None)
    gpusort.set_memory_limit(None)


@pytest.fixture
def gpu():
    """Makes a GPU the process's device, and gives its name."""
    need_gpu()
    gpusort.set_device("cuda:0")
    return "cuda:0"


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    gpusort.set_device("cpu")
    return request.getfixturevalue("gpu") if request.param == "gpu" else "cpu"


@pytest.fixture(params=["cpu", *PATHS])
def path(request):
    """As `device`, once for each path."""
    gpusort.set_device("cpu")
    if request.param != "cpu":
        request.getfixturevalue("gpu")
        _native.tune_sort(**PATHS[request.param])
    return request.param


# Likewise for spectra. Five frames to a batch leave a short one at the end of most arrays.
SPECTRA_PATHS = {
    "default": {},
    "cufft": {"fuses": 0},
    "batches": {"max_batch_frames": 5, "max_run_length": 2},
    "cufft-batches": {"fuses": 0, "max_batch_frames": 5, "max_run_length": 2},
}


@pytest.fixture(params=["cpu", *SPECTRA_PATHS, *(f"resident-{name}" for name in SPECTRA_PATHS)])
def spectra(request):
    """Calls a function of gpusort.fft or gpusort.signal on each path, from NumPy and back."""
    gpusort.set_device("cpu")
    name = request.param.removeprefix("resident-")
    if name != "cpu":
        request.getfixturevalue("gpu")
        _native.tune_spectra(**SPECTRA_PATHS[name])
    return call_on_host if name == request.param else call_resident
