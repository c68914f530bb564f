"""The installed NumPy's and SciPy's own tests, under `accelerate` and with the GPU forced."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# For each module, the tests to run.
SELECTIONS = {
    "numpy._core.tests.test_multiarray": "sort or partition or top_k or TestTake",
    "numpy._core.tests.test_numeric": "sort or take",
    "numpy._core.tests.test_regression": "sort or take or unique",
    "numpy._core.tests.test_datetime": "sort",
    "numpy._core.tests.test_stringdtype": "sort or unique or take",
    "numpy.lib.tests.test_arraysetops": "",
    "numpy.lib.tests.test_shape_base": "AlongAxis and not Apply",
    "numpy.lib.tests.test_function_base": "Percentile or Quantile or Median or Digitize",
    "numpy.lib.tests.test_nanfunctions": "Percentile or Quantile or Median",
    "scipy.stats.tests.test_rank": "",
    "scipy.stats.tests.test_quantile": "",
    "scipy.stats.tests.test_stats": "spearman or kendall or IQR or percentile or KSTwoSamples",
}
# docs/differences.md explains each.
EXPLAINED = {"test_allnans", "test_partition", "test_partition_iterative"}


@pytest.mark.hardware
@pytest.mark.parametrize("module", SELECTIONS)
def test_upstream(module, tmp_path):
    options = ["-q", "-rf", "--tb=short", "-c", os.devnull, "--rootdir", tmp_path]
    options += ["-p", "tests.accelerate.forced_gpu", "-p", "no:cacheprovider", "-m", "not xslow"]
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            *options,
            "--pyargs",
            module,
            "-k",
            SELECTIONS[module],
        ],
        env=os.environ | {"PYTHONPATH": path},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    print(done.stdout, done.stderr)
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    assert set(re.findall(r"^FAILED \S*::(\w+)", done.stdout, re.MULTILINE)) <= EXPLAINED
    assert re.search(r"caught: [1-9]", done.stdout)
