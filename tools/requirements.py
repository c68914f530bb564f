"""What a build needs of the machine. Each thing that is missing gets one sentence."""

import os
import platform
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from .toolchain import host_compiler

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


def require_compilers() -> None:
    """Finds in a second what would otherwise fail after minutes, in pages of output."""
    _require_compiler("C", os.environ.get("CC") or sysconfig.get_config_var("CC"))
    _require_compiler("C++", host_compiler())
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        raise SystemExit(
            "Building gpusort needs Python's headers, but Python.h was not found; "
            "install them, as with 'apt install python3-dev' or 'dnf install python3-devel'."
        )
