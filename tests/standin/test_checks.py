"""Runs the programs of checks/: the runtime under sanitizers, and the stand-in against itself."""

import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["STANDIN_MODULE"]).parent
SIMT_SOURCE = Path(__file__).with_name("checks") / "simt.cu"
POISON = "7f7f7f7f"

pytestmark = pytest.mark.skipif(BUILD.name != "address", reason="needs the sanitizers")


def run(program, *arguments):
    environment = os.environ | {"LD_PRELOAD": "", "ASAN_OPTIONS": ""}
    environment["TSAN_OPTIONS"] = "halt_on_error=1 atexit_sleep_ms=0"
    command = [BUILD.parent / program, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def run_kernel(name, seed=0):
    return run("address/simt_checks", name, seed)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize(
    "check",
    [
        "rings_wrap",
        "limits",
        "faults",
        "interrupts",
        "threads",
        "current_device",
        "packing",
        "columns",
        "pins",
    ],
)
def test_runtime(sanitizer, check):
    done = run(f"{sanitizer}/runtime_checks", check)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("kernel", "results"),
    [
        ("early_exits", f"10 11111111 7 {POISON}"),
        ("half_warps", "3 13 ffff ffff0000"),
        ("fresh_memory", f"{POISON} {POISON} 0 0"),
        ("grid_barrier", "80 80 11 22"),
        ("wait_for_all", "2 0 0 0"),
        ("bulk_copy", f"1 {POISON} {POISON} {POISON}"),
    ],
)
def test_a_sound_kernel(kernel, results):
    for seed in range(4):
        done = run_kernel(kernel, seed)
        assert (done.stdout.strip(), done.stderr) == (results, "")


def test_the_seed_settles_the_order_of_blocks_warps_and_lanes():
    outputs = [run_kernel("last_to_run", seed).stdout for seed in range(12)]
    blocks, warps, lanes, _ = map(set, zip(*map(str.split, outputs), strict=True))
    assert blocks == warps == {"0", "1"}
    assert len(lanes) > 5
    assert run_kernel("last_to_run", 3).stdout == outputs[3]


@pytest.mark.parametrize(
    ("kernel", "complaint", "calls"),
    [
        ("divergent_barriers", "a barrier cannot complete", ["__syncthreads", "__syncthreads"]),
        ("shuffle_of_some", "a barrier cannot complete", ["__shfl_sync", "__syncthreads"]),
        ("deserted_grid", "a barrier cannot complete", ["this_grid"]),
        ("grid_barrier_in_turns", "needs a cooperative launch", ["this_grid"]),
        ("wait_for_all_in_turns", "spin on a value", ["arrivals.load"]),
    ],
)
def test_a_wait_that_cannot_end_names_its_places(kernel, complaint, calls):
    report, lines = run_kernel(kernel).stderr, SIMT_SOURCE.read_text().splitlines()
    assert complaint in report
    numbers = sorted(map(int, re.findall(r"are at \S+simt\.cu:(\d+)", report)))
    for number, call in zip(numbers, calls, strict=True):
        assert call in lines[number - 1]


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        ("past_static", "global-buffer-overflow"),
        ("past_dynamic", "heap-buffer-overflow"),
        ("past_global", "heap-buffer-overflow"),
        ("misaligned", "misaligned address"),
        ("no_commit", "not committed"),
        ("early_reuse", "changed before its reads were awaited"),
        ("no_wait", "without awaiting its bulk copies"),
        ("no_blocks", ""),
        ("tall_grid", "65536 blocks along one side do not fit"),
        ("wide_block", "2048 threads in a block do not fit"),
        ("not_opted_in", "50176 bytes of shared memory without opting in do not fit"),
        ("much_shared", "66560 bytes of shared memory do not fit"),
        ("many_blocks", "3 cooperative blocks do not fit, where the limit is 2"),
    ],
)
def test_a_faulty_kernel_or_launch(kernel, complaint):
    done = run_kernel(kernel)
    assert done.returncode != 0
    assert complaint in done.stderr
