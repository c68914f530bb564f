"""Runs every linter and mypy, and fails if any of them does. Usage: python -m tools.lint"""

import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from . import toolchain

FOLDERS = ("csrc", "kernels", "tests")
# Loops over tiles use up any budget of paths, and the default one takes the analyser minutes.
# csrc/ keeps the default, since that is where memory is owned and errors unwind.
SMALL_BUDGET = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000")


def files(*suffixes: str) -> list[str]:
    return toolchain.sources(*(f"{top}/**/*.{suffix}" for top in FOLDERS for suffix in suffixes))


def tidy(file: str, flags: list[str]) -> list[str]:
    budget = () if file.startswith("csrc/") else SMALL_BUDGET
    return ["clang-tidy", "--quiet", file, "--", *flags, *budget]


def commands() -> list[list[str]]:
    toolkit = toolchain.require_toolkit()
    headers = (str(toolkit.include_dir), sysconfig.get_path("include"), np.get_include())
    c_flags = [*toolchain.C_FLAGS, *toolchain.C_WARNINGS, toolchain.LIMITED_API]
    c_flags += [f"-isystem{folder}" for folder in headers]
    cuda_flags = [
        *("-xcuda", "-std=c++17", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"),
        f"--cuda-path={toolkit.nvcc.parent.parent}",
        f"-I{toolchain.ROOT}",
        f"-isystem{toolkit.include_dir / 'cccl'}",
    ]
    return [
        ["ruff", "check", "--quiet"],
        ["ruff", "format", "--check", "--quiet"],
        ["mypy", "--no-error-summary"],
        ["clang-format", "--dry-run", "--Werror", *files("c", "h", "cu", "cuh")],
        *(tidy(file, cuda_flags) for file in files("cu")),
        *(tidy(file, c_flags) for file in files("c")),
    ]


def passes(command: list[str]) -> bool:
    program = Path(sys.executable).with_name(command[0])
    done = subprocess.run(
        [program, *command[1:]], cwd=toolchain.ROOT, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        print(f"FAILED: {' '.join(command[:3])}\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(passes, commands()))
    print(f"{sum(outcomes)} of {len(outcomes)} lint runs are clean")
    sys.exit(not all(outcomes))
