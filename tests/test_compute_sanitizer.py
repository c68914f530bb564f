"""Every kernel, at every width, under NVIDIA's checker."""

import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.hardware

SANITIZED_WORK = """
import numpy as np, gpusort
from gpusort import _native
from tests.conftest import PATHS
from tests.support import *

gpusort.set_device("cuda")
for path in ("default", "split-radix", "wide-indices"):
    _native.tune_sort(**PATHS[path])
    for dtype in ONE_OF_EACH_WIDTH:
        for shape, axis in [((9999,), 0), ((3, 2400), 1), ((37, 5), 0)]:
            a = awkward(dtype, shape)
            gpusort.release_memory()  # So that the workspace has no slack to hide an overrun.
            assert_same_values(gpusort.sort(a, axis), expected_sort(a, axis))
            assert_same_bits(gpusort.argsort(a, axis), expected_order(a, axis))
        assert_same_bits(gpusort.sort_by_key(a[:, 0], a)[1], a[expected_order(a[:, 0])])
"""


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(tool):
    command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
    done = subprocess.run(
        [*command, sys.executable, "-c", SANITIZED_WORK],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert " 0 errors" in done.stdout or "(0 errors, 0 warnings)" in done.stdout
