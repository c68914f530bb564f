"""The setuptools command that builds gpusort._native, with every core busy from start to end."""

import functools
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension
from setuptools.command.build_ext import build_ext

from . import architectures, requirements, toolchain

WARNINGS_ARE_ERRORS = os.environ.get("GPUSORT_WERROR") == "1"
# What ptxas said of each kernel in the latest build.
RESOURCE_REPORT = Path("build/kernels/resources.txt")

_REPORT_LINE = r"(?m)^(ptxas info| +\d+ bytes stack frame).*\n"


@functools.cache
def _version_of(program: str) -> bytes:
    return subprocess.check_output([program, "--version"])


def _compile_kernel(toolkit: toolchain.Toolkit, source: str, code: str, archs: list[int]) -> Path:
    """Kernels take minutes to compile, so an object is kept until its inputs change."""
    command = [
        str(toolkit.nvcc),
        f"-ccbin={toolchain.host_compiler()}",
        *("-std=c++17", "-O3", "--threads=0", "--resource-usage", "-Wno-deprecated-gpu-targets"),
        f"-I{toolchain.ROOT}",
        "-Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra",
        *(["-Werror=all-warnings", "-Xcompiler=-Werror"] if WARNINGS_ARE_ERRORS else []),
        *architectures.gencode_flags(code, archs),
    ]
    more_flags = [os.environ.get(f"NVCC_{end}_FLAGS") for end in ("PREPEND", "APPEND")]
    versions = [_version_of(str(toolkit.nvcc)), _version_of(toolchain.host_compiler())]
    digest = hashlib.sha256(repr([command, more_flags, versions, code]).encode())
    target = Path("build", source).with_suffix(f".{digest.hexdigest()[:12]}.o")
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_suffix(".tmp")
        print(f"compiling {source}", flush=True)
        command += ["-c", source, "-o", str(unfinished)]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        print(re.sub(_REPORT_LINE, "", done.stderr), end="", file=sys.stderr)
        done.check_returncode()
        target.with_suffix(".txt").write_text(done.stderr)
        unfinished.rename(target)
    return target


class BuildWithNvcc(build_ext):
    def build_extension(self, ext: Extension) -> None:
        requirements.require_compilers()
        toolkit = toolchain.require_toolkit()
        setting = os.environ.get("GPUSORT_CUDA_ARCHS", "")
        archs = architectures.choose(setting, toolkit.list_architectures())
        print(f"building with CUDA {toolkit.release} for architectures {archs}", flush=True)
        c_options = [*ext.extra_compile_args, *architectures.defines(archs)]
        c_options += ["-isystem", str(toolkit.include_dir)]

        def compile_c(source: str) -> str:
            (target,) = self.compiler.compile(
                [source], self.build_temp, include_dirs=ext.include_dirs, extra_postargs=c_options
            )
            return str(target)

        codes = {name: toolchain.code_of(name) for name in toolchain.sources("kernels/**/*.cu")}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            # The longest first, and the C files last, which are quick and fill the gaps.
            names = sorted(codes, key=lambda name: -len(codes[name]))
            kernels = pool.map(lambda x: _compile_kernel(toolkit, x, codes[x], archs), names)
            c_objects = pool.map(compile_c, map(str, ext.sources))
            objects = sorted(kernels)
            ext.extra_objects = [*c_objects, *map(str, objects)]
        RESOURCE_REPORT.write_text("".join(x.with_suffix(".txt").read_text() for x in objects))
        ext.extra_objects.append(str(toolkit.static_runtime))
        sources, ext.sources, self.force = ext.sources, [], True  # Only the link is left.
        super().build_extension(ext)
        ext.sources = sources
