"""Builds the C code against the stand-in for CUDA, and runs it under sanitizers.

No result here says anything about a GPU or a kernel.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tools import toolchain

pytestmark = pytest.mark.standin

CHECKS = ["rings_wrap", "limits", "faults", "interrupts", "threads", "current_device", "packing"]
# They triple its time, and have nothing more to find with a second version of NumPy.
IS_SUITE_SANITIZED = os.environ.get("STANDIN_SANITIZERS") != "0"
DRIVER = "tests/standin/runtime_checks.c"
RUNTIME = [
    source
    for source in toolchain.sources("csrc/runtime/*.c", "csrc/ops/**/*.c", "tests/standin/*.c")
    if source != DRIVER
]


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-8000:]
    return done.stdout


def build(target, sources, sanitizers, compile_flags=(), link_flags=()):
    common = ["gcc", "-g", "-O1"]
    common += [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"] if sanitizers else []
    flags = [*toolchain.C_FLAGS, *toolchain.C_WARNINGS, "-Werror", *compile_flags]
    flags += ["-isystem", toolchain.require_toolkit().include_dir]

    def compile_one(source):
        output = target.parent / (source.replace("/", "_") + ".o")
        run([*common, *flags, "-c", toolchain.ROOT / source, "-o", output])
        return output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        run([*common, *pool.map(compile_one, sources), *link_flags, "-lm", "-o", target])
    return target


@pytest.fixture(scope="module", params=["address,undefined", "thread"])
def runtime_checks(request, tmp_path_factory):
    return build(tmp_path_factory.mktemp("checks") / "run", [*RUNTIME, DRIVER], request.param)


# Older sanitizers cannot start under the wide address randomisation of recent kernels.
FIXED_ADDRESSES = ["setarch", os.uname().machine, "--addr-no-randomize"]


@pytest.fixture(scope="module")
def launcher():
    works = subprocess.run([*FIXED_ADDRESSES, "true"], capture_output=True, check=False)
    return FIXED_ADDRESSES if works.returncode == 0 else []


@pytest.mark.parametrize("check", CHECKS)
def test_runtime(launcher, runtime_checks, check):
    options = {"TSAN_OPTIONS": "halt_on_error=1 atexit_sleep_ms=0"}
    assert run([*launcher, runtime_checks, check], env=os.environ | options) == ""


def test_whole_suite_through_the_binding(launcher, tmp_path):
    ignore = shutil.ignore_patterns("*.so", "__pycache__")
    for folder in ("gpusort", "tests", "tools", "docs"):
        shutil.copytree(toolchain.ROOT / folder, tmp_path / folder, ignore=ignore)
    for file in ("pyproject.toml", "README.md", "CHANGELOG.md"):
        shutil.copy(toolchain.ROOT / file, tmp_path)
    shutil.copy(Path(__file__).with_name("fake_nvml.py"), tmp_path / "pynvml.py")
    (tmp_path / "cuda").mkdir()
    (tmp_path / "cuda" / "__init__.py").touch()
    shutil.copy(Path(__file__).with_name("fake_pathfinder.py"), tmp_path / "cuda" / "pathfinder.py")
    includes = ["-isystem", sysconfig.get_path("include"), "-isystem", np.get_include()]
    build(
        tmp_path / "gpusort" / "_native.abi3.so",
        RUNTIME + toolchain.sources("csrc/python/*.c"),
        "address,undefined" if IS_SUITE_SANITIZED else None,
        compile_flags=["-fPIC", toolchain.LIMITED_API, *includes],
        link_flags=["-shared", "-Wl,-Bsymbolic"],
    )

    # NumPy throws C++ exceptions, which the sanitizer can only follow if it sees their library.
    libraries = ("libasan.so", "libstdc++.so") if IS_SUITE_SANITIZED else ()
    preload = [run(["gcc", f"-print-file-name={name}"]).strip() for name in libraries]
    environment = {
        "LD_PRELOAD": " ".join(preload),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python does not free everything at exit.
        "PYTHONPATH": str(tmp_path),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "GPUSORT_NUM_THREADS": "3",
        "GPUSORT_REQUIRE_GPU": "1",
    }
    options = ["-q", "-p", "pytest_timeout", "--tb=short", "--maxfail=9", "-m", "not standin"]
    command = [*launcher, sys.executable, "-m", "pytest", *options]
    summary = run(command, cwd=tmp_path, env=os.environ | environment).splitlines()[-1]
    assert " passed" in summary
    print(f"on the stand-in, not a GPU: {summary}")
