"""Builds gpusort._native: nvcc compiles kernels/, and the C compiler does the rest."""

import sys
from pathlib import Path

import numpy as np
from setuptools import Extension, setup

sys.path.insert(0, str(Path(__file__).parent))
from tools import requirements, toolchain
from tools.extension import WARNINGS_ARE_ERRORS, BuildWithNvcc

requirements.require_platform()

native = Extension(
    "gpusort._native",
    sources=toolchain.sources("csrc/**/*.c"),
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
