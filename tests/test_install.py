"""What is shipped, and what a build says of a machine that lacks something."""

import os
import platform
import re
import shutil
import sysconfig
import tomllib

import pytest
from setuptools import find_packages

from tools import requirements, toolchain

PROJECT = tomllib.loads((toolchain.ROOT / "pyproject.toml").read_text())


def sentence_of(call, *arguments):
    with pytest.raises(SystemExit) as refusal:
        call(*arguments)
    assert re.fullmatch(r"[^\n]+\.", refusal.value.code)
    return refusal.value.code


@pytest.mark.parametrize(
    ("system", "machine", "libc", "cause"),
    [
        ("Darwin", "arm64", "", "this is Darwin on arm64"),
        ("Windows", "AMD64", "", "use it under WSL 2"),
        ("Linux", "ppc64le", "glibc", "this is Linux on ppc64le"),
        ("Linux", "x86_64", "musl", "Linux without glibc"),
    ],
)
def test_an_unsupported_platform(monkeypatch, system, machine, libc, cause):
    for name, value in {"system": system, "machine": machine, "libc_ver": (libc, "")}.items():
        monkeypatch.setattr(platform, name, lambda value=value: value)
    assert cause in sentence_of(requirements.require_platform)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("CC", "no-such-cc -O2", "needs a C compiler, but no-such-cc was not found"),
        ("CXX", "ccache no-such-c++", "needs a C++ compiler, but no-such-c++ was not found"),
        ("CXX", shutil.which("false"), "nvcc cannot work with"),
    ],
)
def test_a_missing_or_unfit_compiler(monkeypatch, variable, value, cause):
    monkeypatch.delenv("NVCC_CCBIN", raising=False)
    monkeypatch.setenv(variable, value)
    assert cause in sentence_of(
        lambda: (requirements.require_compilers(), toolchain.require_toolkit())
    )


def pretend_toolkit(root, release, error=""):
    for name in ("include/cuda_runtime_api.h", "lib/libcudart_static.a", "bin/nvcc"):
        (root / name).parent.mkdir(parents=True)
        (root / name).touch(0o755)
    failure = f"echo '{error}' >&2; exit 1" if error else ":"
    (root / "bin/nvcc").write_text(
        f'#!/bin/sh\nif [ "$1" = --version ]; then echo release {release}; else {failure}; fi'
    )
    return toolchain._toolkit_in(root)


def test_a_toolkit_that_clashes_with_glibc(monkeypatch, tmp_path):
    error = "/usr/include/bits/mathcalls.h(206): error: exception specification is incompatible"
    toolkits = [pretend_toolkit(tmp_path / "system", "13.0", error)]
    monkeypatch.setattr(toolchain, "_toolkits", lambda: iter(toolkits))
    assert toolchain.find_toolkit() is None  # So the build asks pip for NVIDIA's wheels.
    sentence = sentence_of(toolchain.require_toolkit)
    assert "CUDA 13.0 clash with those of this system's glibc" in sentence
    assert "g++" not in sentence
    toolkits.append(pretend_toolkit(tmp_path / "wheels", "13.2"))
    assert toolchain.require_toolkit().release == "13.2"


def test_missing_python_headers(monkeypatch, tmp_path):
    monkeypatch.setattr(sysconfig, "get_path", lambda _: tmp_path)
    assert "python3-dev" in sentence_of(requirements.require_compilers)


def test_native_architectures(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no usable card" in sentence_of(toolchain.gencode_flags, "native")
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf '8.6\\n6.1\\n9.0\\n'")
    program.chmod(0o755)
    assert toolchain.gencode_flags("native") == toolchain.gencode_flags("86,90a")


def test_every_package_is_shipped():
    folders = map(os.path.dirname, toolchain.sources("gpusort/**/__init__.py"))
    rule = PROJECT["tool"]["setuptools"]["packages"]["find"]
    assert {name.replace("/", ".") for name in folders} == set(
        find_packages(toolchain.ROOT, **rule)
    )


def test_the_extra_all_has_the_others():
    extras = PROJECT["project"]["optional-dependencies"]
    assert extras["all"] == [f"gpusort[{','.join(sorted(set(extras) - {'all'}))}]"]
