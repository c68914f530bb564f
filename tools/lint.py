"""Runs every linter and mypy, and fails if any of them does. Usage: python -m tools.lint"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import toolchain

FOLDERS = ("csrc", "kernels", "tests")
# Loops over tiles use up any budget of paths, and the default one takes the analyser minutes.
# csrc/ keeps the default, since that is where memory is owned and errors unwind.
SMALL_BUDGET = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000")
AS_PLAIN_CPP = ("-xc++", "-include", "tests/standin/simt/dialect.h")


def files(*suffixes: str, folders: tuple[str, ...] = FOLDERS) -> list[str]:
    return toolchain.sources(*(f"{top}/**/*.{suffix}" for top in folders for suffix in suffixes))


def tidy(file: str, flags: list[str]) -> list[str]:
    budget = () if file.startswith("csrc/") else SMALL_BUDGET
    return ["clang-tidy", "--quiet", file, "--", *flags, *budget]


def commands() -> list[list[str]]:
    toolkit = toolchain.require_toolkit()

    cuda_flags = [
        *("-xcuda", "-std=c++17", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"),
        f"--cuda-path={toolkit.nvcc.parent.parent}",
        f"-I{toolchain.ROOT}",
        f"-isystem{toolkit.include_dir / 'cccl'}",
    ]
    c_flags, standin_flags = toolchain.c_options(), toolchain.standin_options()
    bare_headers = toolchain.sources("tests/standin/simt/include/cuda/*")
    return [
        ["ruff", "check", "--quiet"],
        ["ruff", "format", "--check", "--quiet"],
        ["mypy", "--no-error-summary"],
        ["lint-imports", "--no-cache"],
        [
            "clang-format",
            "--dry-run",
            "--Werror",
            *files("c", "cpp", "h", "cu", "cuh"),
            *bare_headers,
        ],
        *(tidy(file, cuda_flags) for file in files("cu", folders=("kernels",))),
        *(tidy(file, standin_flags) for file in files("cpp")),
        *(tidy(file, [*standin_flags, *AS_PLAIN_CPP]) for file in files("cu", folders=("tests",))),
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
