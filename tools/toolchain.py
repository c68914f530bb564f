"""The CUDA toolkit and the compilers' flags, for the build, the tests and the linters."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import architectures

ROOT = Path(__file__).resolve().parent.parent

MIN_RELEASE = (12, 4)
# What the build takes from NVIDIA's wheels on a machine without a toolkit that works there. It must
# be recent for new systems: 13.0 clashes with glibc 2.42 over `rsqrt`, and 13.3 refuses GCC 16.
# NVIDIA's wheels of CUDA 12 have no nvcc.
TOOLKIT_REQUIREMENT = "cuda-toolkit[cccl,crt,cudart,nvcc,nvtx,nvvm]==13.5.*"

_WHEELS_FOLDER = "nvidia/cu13"

C_FLAGS = ("-std=c11", "-D_GNU_SOURCE=1", f"-I{ROOT}")
C_WARNINGS = ("-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wmissing-prototypes", "-Wvla")
# One binary serves Python 3.11 and every later version.
LIMITED_API = "-DPy_LIMITED_API=0x030B0000"


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    include_dir: Path
    static_runtime: Path
    release: str

    def list_architectures(self) -> list[int]:
        listing = subprocess.check_output([self.nvcc, "--list-gpu-code"], text=True)
        return sorted(map(int, re.findall(r"^sm_(\d+)$", listing, re.MULTILINE)))


def _find(root: Path, folder: str, name: str) -> Path | None:
    """NVIDIA's installer, its wheels, conda and Debian each lay a toolkit out differently."""
    patterns = (f"{folder}/{name}", f"targets/*/{folder}/{name}", f"{folder}/*/{name}")
    return next((path for pattern in patterns for path in sorted(root.glob(pattern))), None)


def _toolkit_in(root: Path) -> Toolkit | None:
    nvcc = root / "bin" / "nvcc"
    header = _find(root, "include", "cuda_runtime_api.h")
    static_runtime = _find(root, "lib*", "libcudart_static.a")
    if not (nvcc.is_file() and header and static_runtime):
        return None
    banner = subprocess.run([nvcc, "--version"], capture_output=True, check=False).stdout
    release = re.search(rb"release ((\d+)\.(\d+))", banner)
    if release is None or (int(release[2]), int(release[3])) < MIN_RELEASE:
        return None
    return Toolkit(nvcc, header.parent, static_runtime, release[1].decode())


def _toolkits() -> Iterator[Toolkit]:
    """Looks in CUDA_HOME, on the PATH, in the usual place, and then for NVIDIA's wheels."""
    roots = [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name)]
    if nvcc := shutil.which("nvcc"):
        roots.append(Path(nvcc).resolve().parent.parent)
    roots.append(Path("/usr/local/cuda"))
    roots += [Path(entry, _WHEELS_FOLDER) for entry in sys.path]
    return filter(None, map(_toolkit_in, dict.fromkeys(roots)))


def _host_compiler_variable() -> str:
    return "NVCC_CCBIN" if os.environ.get("NVCC_CCBIN") else "CXX"


def host_compiler() -> str:
    """The C++ compiler for nvcc, which cannot take a launcher, such as ccache, or flags."""
    words = shlex.split(os.environ.get(_host_compiler_variable(), ""))
    return next((word for word in words if not word.endswith("ccache")), "g++")


@functools.cache
def _first_error(toolkit: Toolkit, compiler: str) -> str | None:
    """nvcc reads its own headers and the system's even for an empty file, in about a second."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.cu").touch()
        command = [
            str(toolkit.nvcc),
            f"-ccbin={compiler}",
            "-std=c++17",
            "-c",
            f"{folder}/empty.cu",
        ]
        command += ["-o", f"{folder}/empty.o"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return None
    lines = done.stderr.splitlines() or [f"status {done.returncode}"]
    return next((line for line in lines if "error" in line), lines[0])


def _local_obstacle(toolkit: Toolkit) -> str | None:
    major = int(toolkit.release.partition(".")[0])
    return architectures.local_obstacle(major, toolkit.list_architectures())


def find_toolkit() -> Toolkit | None:
    """The first that can compile on this machine, and whose code can run where it is meant to."""
    fit = (x for x in _toolkits() if not (_first_error(x, host_compiler()) or _local_obstacle(x)))
    return next(fit, None)


def _explain(toolkit: Toolkit, error: str) -> str:
    place, _, cause = error.rpartition("error")
    cause = cause.strip(" :-.")[:160]
    if re.search(r"/bits/math[\w-]*\.h", place):
        return (
            f"The headers of CUDA {toolkit.release} clash with those of this system's glibc "
            f"({cause}); set CUDA_HOME to a later toolkit, or pip install '{TOOLKIT_REQUIREMENT}'."
        )
    return (
        f"nvcc cannot work with {host_compiler()} ({cause}); set {_host_compiler_variable()} "
        f"to a version of g++ that CUDA {toolkit.release} supports."
    )


def require_toolkit() -> Toolkit:
    if toolkit := find_toolkit():
        return toolkit
    # The newest is the one whose trouble is most likely the machine's.
    if unfit := max(_toolkits(), key=lambda kit: [*map(int, kit.release.split("."))], default=None):
        if obstacle := _local_obstacle(unfit):
            raise SystemExit(
                f"CUDA {unfit.release} is too new for this machine's {obstacle}; set CUDA_HOME to "
                "CUDA 12, or run `make wheel`, which brings its own, and install dist/*.whl."
            )
        raise SystemExit(_explain(unfit, _first_error(unfit, host_compiler()) or ""))
    raise SystemExit(
        f"Building gpusort needs CUDA {MIN_RELEASE[0]}.{MIN_RELEASE[1]} or later: set CUDA_HOME to "
        f"a toolkit, or pip install '{TOOLKIT_REQUIREMENT}'."
    )


def c_options() -> list[str]:
    """All that it takes to compile a C file of the project without setuptools."""
    import numpy as np  # The Makefile runs this module before it has installed NumPy.

    headers = (require_toolkit().include_dir, sysconfig.get_path("include"), np.get_include())
    options = [*C_FLAGS, *C_WARNINGS, LIMITED_API, *architectures.defines(architectures.ALL)]
    return [*options, *(f"-isystem{folder}" for folder in headers)]


def standin_options() -> list[str]:
    """Likewise for the C++ that runs kernels on a CPU. Its headers hide some of the others."""
    return [
        *("-std=c++20", "-Wall", "-Wextra", "-Wno-unknown-pragmas", "-fno-strict-aliasing"),
        *(f"-I{ROOT}/tests/standin/simt/include", f"-I{ROOT}"),
        f"-isystem{require_toolkit().include_dir}",
    ]


def with_includes(source: str) -> list[str]:
    """A source file, and every header of the project that it reads."""
    files = [source]
    for name in files:
        included = re.findall(r'^#include "(.+)"', (ROOT / name).read_text(), re.MULTILINE)
        files += [header for header in included if header not in files]
    return files


def code_of(source: str) -> str:
    return "".join((ROOT / name).read_text() for name in with_includes(source))


def sources(*patterns: str) -> list[str]:
    """The files that match, relative to the root of the project."""
    return sorted(str(path.relative_to(ROOT)) for glob in patterns for path in ROOT.glob(glob))


if __name__ == "__main__":
    # Prints what pip must install before a build without isolation.
    print("" if find_toolkit() else TOOLKIT_REQUIREMENT)
