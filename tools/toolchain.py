"""The CUDA toolkit and the compilers' flags, for the build, the tests and the linters."""

import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

CUDA_MAJOR = 13
# What the build takes from NVIDIA's wheels on a machine without a toolkit.
TOOLKIT_REQUIREMENT = "cuda-toolkit[cccl,crt,cudart,nvcc,nvtx,nvvm]==13.0.*"

# Turing, Ampere (two kinds), Ada, Hopper, Blackwell (two kinds).
# Ada, 8.9, runs the code for 8.6.
DEFAULT_ARCHS: tuple[str, ...] = ("75", "80", "86", "90", "100", "120")
if platform.machine() == "aarch64":
    DEFAULT_ARCHS += ("110",)  # Jetson Thor.

C_FLAGS = ("-std=c11", "-D_GNU_SOURCE=1", f"-I{ROOT}")
C_WARNINGS = ("-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wmissing-prototypes", "-Wvla")
# One binary serves Python 3.11 and every later version.
LIMITED_API = "-DPy_LIMITED_API=0x030B0000"


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    include_dir: Path
    static_runtime: Path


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
    release = re.search(rb"release (\d+)", banner)
    is_recent = release is not None and int(release[1]) >= CUDA_MAJOR
    return Toolkit(nvcc, header.parent, static_runtime) if is_recent else None


def find_toolkit() -> Toolkit | None:
    """Looks in CUDA_HOME, on the PATH, in the usual place, and then for NVIDIA's wheels."""
    roots = [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name)]
    if nvcc := shutil.which("nvcc"):
        roots.append(Path(nvcc).resolve().parent.parent)
    roots.append(Path("/usr/local/cuda"))
    roots += [Path(entry, "nvidia", f"cu{CUDA_MAJOR}") for entry in sys.path]
    return next(filter(None, map(_toolkit_in, roots)), None)


def require_toolkit() -> Toolkit:
    toolkit = find_toolkit()
    if toolkit is None:
        raise SystemExit(
            f"Building gpusort needs CUDA {CUDA_MAJOR} or later: set CUDA_HOME to a toolkit, "
            f"or pip install '{TOOLKIT_REQUIREMENT}'."
        )
    return toolkit


def with_includes(source: str) -> list[str]:
    """A source file, and every header of the project that it reads."""
    files = [source]
    for name in files:
        included = re.findall(r'^#include "(.+)"', (ROOT / name).read_text(), re.MULTILINE)
        files += [header for header in included if header not in files]
    return files


def _native_archs() -> str:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    listing = (
        subprocess.run(query, capture_output=True, text=True, check=False).stdout
        if shutil.which(query[0])
        else ""
    )
    archs = [arch for arch in re.findall(r"^\d+\.\d$", listing, re.MULTILINE) if float(arch) >= 7.5]
    if not archs:
        raise SystemExit(
            "GPUSORT_CUDA_ARCHS is 'native', but nvidia-smi lists no usable card; unset it."
        )
    return ",".join(archs)


def gencode_flags(setting: str) -> list[str]:
    """Machine code for each architecture in `setting`, and PTX for the newest, for later cards."""
    setting = _native_archs() if setting == "native" else setting
    names = re.split(r"[\s,;]+", setting.strip(" ,;")) if setting.strip() else DEFAULT_ARCHS
    archs = {name.removeprefix("sm_").replace(".", "") for name in names}
    if not all(re.fullmatch(r"\d{2,3}[af]?", arch) for arch in archs):
        raise SystemExit(
            f"GPUSORT_CUDA_ARCHS is {setting!r}, but must be 'native' or a list such as '86,90'."
        )
    # Hopper's tensor cores need its own target, and there is no other card of that generation.
    archs = {"90a" if arch == "90" else arch for arch in archs}
    newest = max(int(arch.rstrip("af")) for arch in archs)
    flags = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in sorted(archs)]
    return [*flags, f"-gencode=arch=compute_{newest},code=compute_{newest}"]


def sources(*patterns: str) -> list[str]:
    """The files that match, relative to the root of the project."""
    return sorted(str(path.relative_to(ROOT)) for glob in patterns for path in ROOT.glob(glob))


if __name__ == "__main__":
    # Prints what pip must install before a build without isolation.
    print("" if find_toolkit() else TOOLKIT_REQUIREMENT)
