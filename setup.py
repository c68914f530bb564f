"""Builds gpusort._native: nvcc compiles kernels/, and the C compiler does the rest."""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent))
from tools import requirements, toolchain

requirements.require_platform()

WARNINGS_ARE_ERRORS = os.environ.get("GPUSORT_WERROR") == "1"


class BuildWithNvcc(build_ext):
    def build_extension(self, ext: Extension) -> None:
        requirements.require_compilers()
        toolkit = toolchain.require_toolkit()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            kernels = toolchain.sources("kernels/**/*.cu")
            objects = list(pool.map(lambda source: self.compile_kernel(toolkit, source), kernels))
        ext.extra_compile_args += ["-isystem", str(toolkit.include_dir)]
        ext.extra_objects = [*objects, str(toolkit.static_runtime)]
        ext.depends = [*ext.depends, *objects]
        super().build_extension(ext)

    def compile_kernel(self, toolkit: toolchain.Toolkit, source: str) -> str:
        """Kernels take minutes to compile, so an object is kept until its inputs change."""
        command = [
            str(toolkit.nvcc),
            f"-ccbin={toolchain.host_compiler()}",
            "-std=c++17",
            "-O3",
            "--threads=0",
            f"-I{toolchain.ROOT}",
            "-Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra",
            *(["-Werror=all-warnings", "-Xcompiler=-Werror"] if WARNINGS_ARE_ERRORS else []),
            *toolchain.gencode_flags(os.environ.get("GPUSORT_CUDA_ARCHS", "")),
        ]
        more_flags = [os.environ.get(f"NVCC_{end}_FLAGS") for end in ("PREPEND", "APPEND")]
        digest = hashlib.sha256(repr([command, more_flags]).encode())
        digest.update(subprocess.check_output([toolkit.nvcc, "--version"]))
        for name in toolchain.with_includes(source):
            digest.update(Path(name).read_bytes())
        target = Path("build", source).with_suffix(f".{digest.hexdigest()[:12]}.o")
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            unfinished = target.with_suffix(".tmp")
            print(f"compiling {source}", flush=True)
            subprocess.run([*command, "-c", source, "-o", unfinished], check=True)
            unfinished.rename(target)
        return str(target)


native = Extension(
    "gpusort._native",
    sources=toolchain.sources("csrc/**/*.c"),
    depends=toolchain.sources("csrc/**/*.h", "kernels/**/*.h"),
    extra_compile_args=[
        *toolchain.C_FLAGS,
        *toolchain.C_WARNINGS,
        *(["-Werror"] if WARNINGS_ARE_ERRORS else []),
        toolchain.LIMITED_API,
        "-O3",
        "-g0",
        "-fvisibility=hidden",
        *("-isystem", np.get_include()),
    ],
    # Hidden symbols keep our static CUDA runtime apart from any other in the process.
    extra_link_args=["-Wl,--exclude-libs,ALL", "-Wl,--version-script=csrc/python/exports.map"],
    libraries=["stdc++", "dl", "rt", "pthread"],
    py_limited_api=True,
)

setup(
    ext_modules=[native],
    cmdclass={"build_ext": BuildWithNvcc},
    setup_requires=[] if toolchain.find_toolkit() else [toolchain.TOOLKIT_REQUIREMENT],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
