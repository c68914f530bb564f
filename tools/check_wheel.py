"""Builds the sdist and the wheel, and tries the wheel in a fresh environment outside the checkout.

Usage: python -m tools.check_wheel [PYTHON]

The wheel is built in place, so that it reuses the kernels that are already compiled.
"""

import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from . import toolchain

MAX_WHEEL_BYTES = 40_000_000
_BUILD_INPUTS = ("setup.py", "tools/*.py", "gpusort/**/*.py", "csrc/**/*.*", "kernels/**/*.*")
_TRIAL = """
import sys, numpy as np, gpusort
assert gpusort.__file__.startswith(sys.prefix), gpusort.__file__
assert gpusort.sort([3, 1, 2]).tolist() == [1, 2, 3]
assert gpusort.fft.rfft(np.ones(8, "int16"))[0] == 8
"""


def _build(kind: str, folder: Path, pattern: str) -> Path:
    program = f"from setuptools import build_meta; build_meta.build_{kind}({str(folder)!r})"
    command = [sys.executable, "-c", program]
    subprocess.run(command, cwd=toolchain.ROOT, stdout=subprocess.DEVNULL, check=True)
    (built,) = folder.glob(pattern)
    return built


def _require(wanted: list[str], names: list[str], archive: Path) -> None:
    if missing := set(wanted) - set(names):
        raise SystemExit(f"{archive.name} lacks {', '.join(sorted(missing))}")


def check(python: str, folder: Path) -> None:
    sdist = _build("sdist", folder, "*.tar.gz")
    with tarfile.open(sdist) as sources:
        names = [name.partition("/")[2] for name in sources.getnames()]
    _require(toolchain.sources(*_BUILD_INPUTS), names, sdist)

    wheel = _build("wheel", folder, "*-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as files:
        _require(["gpusort/py.typed", "gpusort/_native.pyi"], files.namelist(), wheel)
    if wheel.stat().st_size > MAX_WHEEL_BYTES:
        raise SystemExit(f"{wheel.name} is over {MAX_WHEEL_BYTES} bytes")

    commands: list[list[str | Path]] = [
        [python, "-m", "venv", folder / "venv"],
        [folder / "venv/bin/pip", "install", "--quiet", wheel],
        [folder / "venv/bin/python", "-c", _TRIAL],
        [folder / "venv/bin/gpusort", "--version"],
    ]
    for command in commands:
        subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        check(sys.argv[1] if sys.argv[1:] else sys.executable, Path(name))
