"""Which architectures a build is for, and the fewest passes of nvcc that make their code.

nvcc's front end turns C++ into PTX, and takes twice as long as its back end takes to make one
architecture's machine code of that. So architectures share a file's PTX unless the file tells them
apart.
"""

import functools
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

# An architecture is a compute capability, as 10 * major + minor. These serve every card from Volta
# to Blackwell, since machine code also runs on later cards of its generation, other than Jetsons.
ALL: tuple[int, ...] = (70, 75, 80, 86, 90, 100, 120)
OLDEST = ALL[0]
_JETSONS = (87, 110)  # Orin and Thor.
_HOPPER = 90

_TABLE = Path(__file__).parent.parent / "kernels/architectures.cuh"
# CUB has a tuning for each generation up to this one.
_LAST_CUB_GENERATION = 10


def _ask_driver(*options: str) -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    command = ["nvidia-smi", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def local_obstacle(cuda_major: int, supported: Collection[int]) -> str | None:
    """Return what on this machine is too old for a toolkit, if the build is for this machine."""
    is_local = os.environ.get("GPUSORT_CUDA_ARCHS", "").strip() in ("", "native")
    if not (cards := of_local_cards() if is_local else []):
        return None
    driver = re.search(r"CUDA (?:UMD )?Version *: (\d+)", _ask_driver())
    if driver and int(driver[1]) < cuda_major:
        return f"driver, which is for CUDA {driver[1]}"
    return f"card of architecture {cards[0]}" if cards[0] < min(supported, default=0) else None


def of_local_cards() -> list[int]:
    listing = _ask_driver("--query-gpu=compute_cap", "--format=csv,noheader")
    found = {int(name.replace(".", "")) for name in re.findall(r"^\d+\.\d$", listing, re.MULTILINE)}
    return sorted(arch for arch in found if arch >= OLDEST)


def _listed_in(setting: str) -> list[int]:
    names = [
        re.fullmatch(r"(?:sm_)?(\d+)\.?(\d)[af]?", x) for x in re.findall(r"[^\s,;]+", setting)
    ]
    if not (names and all(names)):
        raise SystemExit(
            f"GPUSORT_CUDA_ARCHS is {setting!r}, but must be 'native', 'all' or a list such as "
            "'86,90'."
        )
    return [int(name[1] + name[2]) for name in names if name]


def choose(setting: str, supported: Collection[int]) -> list[int]:
    """Return the architectures for GPUSORT_CUDA_ARCHS, given those that the toolkit supports."""
    setting, usable = setting.strip(), [arch for arch in supported if arch >= OLDEST]
    local = of_local_cards() if setting in ("", "native") else []
    if setting == "native" and not local:
        raise SystemExit(
            "GPUSORT_CUDA_ARCHS is 'native', but nvidia-smi lists no usable card; unset it."
        )
    if setting in ("", "all") and not local:
        jetsons = _JETSONS if platform.machine() == "aarch64" else ()
        return sorted(arch for arch in (*ALL, *jetsons) if arch in usable)
    # A card that is newer than the toolkit runs the PTX of the newest architecture before it.
    wanted = [max((x for x in usable if x <= arch), default=arch) for arch in local]
    wanted = sorted(set(wanted or _listed_in(setting)))
    if lacking := [arch for arch in wanted if arch not in usable]:
        raise SystemExit(
            f"This toolkit cannot build gpusort for architecture {lacking[0]}, but only for "
            f"{', '.join(map(str, usable))}; set CUDA_HOME to another, or run `make wheel`."
        )
    return wanted


def defines(archs: Sequence[int]) -> list[str]:
    """Return the options that tell the binding what was built."""
    return [
        f"-DGS_ARCHITECTURES={','.join(map(str, archs))}",
        f"-DGS_OLDEST_ARCHITECTURE={OLDEST}",
    ]


@functools.cache
def tuning_of(arch: int) -> dict[str, str]:
    """Return the row of the kernels' table that serves an architecture."""
    text = _TABLE.read_text()
    names = re.findall(r"^    (?:int|bool) (\w+);", text, re.MULTILINE)
    rows = [
        row.replace(",", " ").split() for row in re.findall(r"^    {(.+)},", text, re.MULTILINE)
    ]
    return dict(zip(names, [row for row in rows if int(row[0]) <= arch][-1], strict=True))


def _needs_hoppers_own_target(code: str, arch: int) -> bool:
    return arch == _HOPPER and "__CUDA_ARCH_FEAT_SM90_ALL" in code


def _as_seen_by(code: str, arch: int) -> Hashable:
    """Return all that some kernels' code can tell of the architecture that it is compiled for."""
    fields = sorted(set(re.findall(r"compiled_architecture\.(\w+)", code)))
    generation = min(arch // 10, _LAST_CUB_GENERATION) if "<cub/device/" in code else None
    tuning = tuple(tuning_of(arch)[name] for name in fields)
    return tuning, generation, _needs_hoppers_own_target(code, arch)


def gencode_flags(code: str, archs: Sequence[int]) -> list[str]:
    """Return nvcc's options for a file. `code` is its text and that of the project's headers in it.

    The newest architecture's PTX is kept too, for later cards.
    """
    groups: dict[Hashable, list[int]] = {}
    previous = None
    for arch in archs:
        seen = _as_seen_by(code, arch)
        if (seen, arch // 10) != previous or arch in _JETSONS:
            groups.setdefault(seen, []).append(arch)
        previous = None if arch in _JETSONS else (seen, arch // 10)
    flags = []
    for group in groups.values():
        suffix = "a" if _needs_hoppers_own_target(code, group[0]) else ""
        flags += [f"-gencode=arch=compute_{group[0]}{suffix},code=sm_{x}{suffix}" for x in group]
    newest = groups[_as_seen_by(code, archs[-1])][0]
    return [*flags, f"-gencode=arch=compute_{newest},code=compute_{newest}"]


if __name__ == "__main__":
    print(*of_local_cards(), sep=",")
