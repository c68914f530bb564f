"""Builds the sdist, and from it the one wheel that serves every supported card, into dist/.

Usage: python -m tools.wheel [PYTHON ...]

The toolchain comes from conda-forge, so the result does not depend on this machine's. The wheel is
then checked, and tried on each PYTHON in a fresh environment that has no compiler.
"""

import asyncio
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

from . import spills, toolchain
from .extension import RESOURCE_REPORT

MAX_WHEEL_BYTES = 40_000_000
GLIBC = "2.28"

_ARCHS = os.environ.get("GPUSORT_CUDA_ARCHS") or "all"
_MACHINE = platform.machine()
_SUBDIR = rattler.Platform.current()
# CUDA 12 is the last to compile for Volta, and its programs run on drivers from release 525. With
# a later g++ than 12, the module would need a later libstdc++ than the tag allows.
_PACKAGES = (
    *("cuda-version=12.9", "cuda-nvcc-impl", "cuda-cudart-static", "cuda-nvtx-dev"),
    *(f"gxx_impl_{_SUBDIR}=12", f"sysroot_{_SUBDIR}={GLIBC}", "patchelf", "python=3.11", "pip"),
)
_WORK = toolchain.ROOT / "build/wheel"
_BIN = _WORK / "toolchain/bin"
_PATH = os.pathsep.join([str(_BIN), os.environ["PATH"]])

_TRIAL = """
import sys, pathlib, numpy as np, gpusort
assert gpusort.__file__.startswith(sys.prefix), gpusort.__file__
assert all(pathlib.Path(*gpusort.__path__, name).exists() for name in ("py.typed", "_native.pyi"))
assert gpusort.sort([3, 1, 2]).tolist() == [1, 2, 3]
assert gpusort.fft.rfft(np.ones(8, "int16"))[0] == 8
"""


def _run(*command: str | Path, folder: Path = toolchain.ROOT, **settings: str) -> str:
    environment = os.environ | {"PATH": _PATH} | settings
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def _only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


async def _install_toolchain() -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], _PACKAGES, virtual_packages=machine)
    await rattler.install(records, _BIN.parent, show_progress=False)


def _unpack(sdist: Path) -> Path:
    """Return the sources, always in one folder and with the kernels that earlier runs compiled."""
    source, kernels = _WORK / "source", _WORK / "kernels"
    shutil.rmtree(source, ignore_errors=True)
    _run("tar", "--extract", "--file", sdist, folder=sdist.parent)
    shutil.move(_only(sdist.parent, "gpusort-*/"), source)
    kernels.mkdir(exist_ok=True)
    (source / "build").mkdir()
    (source / "build/kernels").symlink_to(kernels)
    return source


def _compile(source: Path, folder: Path) -> Path:
    compiler = f"{_BIN}/{_MACHINE}-conda-linux-gnu-"
    _run(
        *(_BIN / "python", "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, source),
        CUDA_HOME=str(_BIN.parent),
        CC=f"{compiler}gcc",
        NVCC_CCBIN=f"{compiler}g++",
        LDSHARED=f"{compiler}gcc -shared",
        CFLAGS="-DNDEBUG",
        LDFLAGS="",
        GPUSORT_CUDA_ARCHS=_ARCHS,
    )
    return _only(folder, "*.whl")


def _make_portable(wheel: Path, folder: Path) -> Path:
    """The compiler wrote its own folder into the RUNPATH. auditwheel confirms the tag or fails."""
    _run(sys.executable, "-m", "wheel", "unpack", wheel, "-d", folder / "files")
    _run("patchelf", "--remove-rpath", _only(folder, "files/*/gpusort/*.so"))
    _run(sys.executable, "-m", "wheel", "pack", _only(folder, "files/*"), "-d", wheel.parent)
    tag = f"manylinux_{GLIBC.replace('.', '_')}_{_MACHINE}"
    repair = ("repair", "--plat", tag, "--only-plat", "-w", folder / "portable", wheel)
    _run(sys.executable, "-m", "auditwheel", *repair)
    return _only(folder, f"portable/*-cp311-abi3-{tag}.whl")


def _try_on(python: str, wheel: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([python, "-m", "venv", folder], check=True)
        path = f"{folder}/bin"  # It has no compiler.
        _run("pip", "install", "--quiet", "--only-binary=:all:", wheel, folder=folder, PATH=path)
        _run("python", "-c", _TRIAL, folder=folder, PATH=path)
        print(_run("gpusort", "--version", folder=folder, PATH=path).strip(), "runs on", python)
        if search_path := _run(
            "patchelf", "--print-rpath", _only(folder, "lib/**/_native*.so")
        ).strip():
            raise SystemExit(f"{wheel.name} looks for libraries in {search_path}")


def build(pythons: list[str], folder: Path) -> list[Path]:
    asyncio.run(_install_toolchain())
    program = f"from setuptools import build_meta; build_meta.build_sdist({str(folder)!r})"
    _run(sys.executable, "-c", program, CUDA_HOME=str(_BIN.parent))
    sdist = _only(folder, "*.tar.gz")
    source = _unpack(sdist)
    print("Compiling, which takes some minutes the first time.", flush=True)
    wheel = _make_portable(_compile(source, folder), folder)
    spills.check((source / RESOURCE_REPORT).read_text())
    if wheel.stat().st_size > MAX_WHEEL_BYTES:
        raise SystemExit(f"{wheel.name} is over {MAX_WHEEL_BYTES} bytes")
    print(_run(sys.executable, "-m", "twine", "--no-color", "check", "--strict", sdist, wheel))
    for python in pythons:
        _try_on(python, wheel)
    return [sdist, wheel]


if __name__ == "__main__":
    dist = toolchain.ROOT / "dist" if _ARCHS == "all" else _WORK  # Only that one is to publish.
    with tempfile.TemporaryDirectory() as scratch:
        for built in build(sys.argv[1:] or [sys.executable], Path(scratch)):
            dist.mkdir(exist_ok=True)
            print(f"{shutil.copy(built, dist)}: {built.stat().st_size / 1e6:.1f} MB")
