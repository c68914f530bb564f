"""What the process may use of its machine, and which cards it may see."""

import os

import pytest

import gpusort
from gpusort._core import host, nvml

from ..support import run_python


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    monkeypatch.setattr(host, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(host, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.delenv("GPUSORT_NUM_THREADS", raising=False)
    return lay_out


def test_without_control_groups(cgroups):
    assert host.thread_count() == 64


def test_version_2_limits_are_inherited(cgroups):
    files = {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}
    cgroups("0::/a/b", files | {"a/memory.max": "8000000", "a/b/memory.max": "max"})
    assert (host.thread_count(), host.host_cache_limit()) == (3, 1000000)


def test_version_1_inside_a_container(cgroups):
    files = {
        "cpu,cpuacct/cpu.cfs_quota_us": "400000",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "memory/memory.limit_in_bytes": "800",
    }
    cgroups("5:memory:/docker/1\n3:cpu,cpuacct:/docker/1", files)
    assert (host.thread_count(), host.host_cache_limit()) == (4, 100)


def test_memory_high_is_a_limit(cgroups):
    files = {"a/memory.high": str(1 << 30), "a/memory.max": "max", "a/memory.stat": "anon 1024"}
    cgroups("0::/a", files)
    assert host.usable_ram() == 1 << 30
    assert host.available_ram() <= (1 << 30) - 1024


def test_the_thread_count_can_be_overridden(cgroups, monkeypatch):
    monkeypatch.setenv("GPUSORT_NUM_THREADS", "100")
    assert host.thread_count() == 100


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("", []),
        ("-1", []),
        ("0", ["GPU-ab2"]),
        ("1, 0", ["GPU-ab1", "GPU-ab2"]),
        ("0,7,1", ["GPU-ab2"]),
        ("GPU-ab1", ["GPU-ab1"]),
        ("GPU-ac", []),
    ],
)
def test_visible_cards(monkeypatch, setting, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    cards = [nvml.Card("GPU-ab1", (6, 1)), nvml.Card("GPU-ab2", (8, 6))]
    assert [card.uuid for card in nvml.visible_cards(cards)] == expected


ODD_SETTINGS = ["0,0", "+0", "00", "-0", " 0", "0 ", "0x", "0,", ",0", "\u0660", "GPU-", "all"]


@pytest.mark.parametrize("setting", [*ODD_SETTINGS, "GPU-ab", "MIG-ab1"])
def test_an_odd_setting_is_for_cuda_to_read(monkeypatch, setting):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    cards = [nvml.Card("GPU-ab1", (8, 6)), nvml.Card("GPU-ab2", (8, 6))]
    assert nvml.visible_cards(cards) is None


@pytest.mark.hardware
@pytest.mark.parametrize(
    "setting",
    ["0,0", "+0", "", "-1", "0,-1,0", "0, 99", "99,0", "0,99,0", "{}", "{:.6}", "{0},{0}"],
)
def test_is_available_agrees_with_cuda(setting):
    setting = setting.format(gpusort.devices()[0].uuid)
    code = "print(gpusort.is_available() == bool(gpusort.devices()))"
    assert run_python(code, CUDA_VISIBLE_DEVICES=setting) == "True"
