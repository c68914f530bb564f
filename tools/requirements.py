"""What a build needs of the machine. Each thing that is missing gets one sentence."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

# Those for which NVIDIA makes a toolkit.
_MACHINES = ("x86_64", "aarch64")
_COMPILER_ADVICE = "install one, as with 'apt install g++' or 'dnf install gcc-c++'"


def require_platform() -> None:
    found = f"{platform.system()} on {platform.machine()}"
    if sys.maxsize < 2**32:
        found = f"a 32-bit Python on {found}"
    elif platform.system() == "Linux" and platform.machine() in _MACHINES:
        if sysconfig.get_config_var("Py_GIL_DISABLED"):
            raise SystemExit("gpusort does not support free-threaded Python; use an ordinary one.")
        if platform.libc_ver()[0] == "glibc":
            return
        found = "Linux without glibc"
    advice = "; use it under WSL 2" if platform.system() == "Windows" else ""
    raise SystemExit(
        f"gpusort needs Linux with glibc on x86-64 or 64-bit Arm, but this is {found}{advice}."
    )


def _require_compiler(language: str, command: str) -> None:
    program = shlex.split(command)[0]
    if not shutil.which(program):
        raise SystemExit(
            f"Building gpusort needs a {language} compiler, but {program} was not found; "
            f"{_COMPILER_ADVICE}."
        )


def _host_compiler_variable() -> str:
    return "NVCC_CCBIN" if os.environ.get("NVCC_CCBIN") else "CXX"


def host_compiler() -> str:
    """The C++ compiler for nvcc, which cannot take a launcher, such as ccache, or flags."""
    words = shlex.split(os.environ.get(_host_compiler_variable(), ""))
    return next((word for word in words if not word.endswith("ccache")), "g++")


def require_compilers(nvcc: Path) -> None:
    """Finds in a second what would otherwise fail after minutes, in pages of output."""
    _require_compiler("C", os.environ.get("CC") or sysconfig.get_config_var("CC"))
    _require_compiler("C++", host_compiler())
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        raise SystemExit(
            "Building gpusort needs Python's headers, but Python.h was not found; "
            "install them, as with 'apt install python3-dev' or 'dnf install python3-devel'."
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.cu").touch()
        command = [str(nvcc), f"-ccbin={host_compiler()}", "-c", f"{folder}/empty.cu"]
        command += ["-o", f"{folder}/empty.o"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        lines = done.stderr.splitlines() or [f"status {done.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[0]).split("error")[-1]
        raise SystemExit(
            f"nvcc cannot work with {host_compiler()} ({cause.strip(' :-.')[:160]}); "
            f"set {_host_compiler_variable()} to a version of g++ that it supports."
        )
