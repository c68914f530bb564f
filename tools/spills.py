"""Checks that the kernels whose registers are rationed by launch bounds hardly spill any.

Usage: python -m tools.spills, after a build. `make wheel` checks every architecture.
"""

import re

from .extension import RESOURCE_REPORT

MAX_SPILL_BYTES = 64

# Parts of the mangled names of the sorts, the selections and the fused transforms.
_WATCHED = (
    r"partition|network|merge|counting|radix_sort|enumeration|select"
    r"|(transform|filter|inverse)_frames"
)
_ENTRY = r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes spill stores"


def check(report: str) -> None:
    """`report` is what ptxas printed."""
    entries = re.findall(_ENTRY, report, re.DOTALL)
    spills = [(int(size), arch, name) for name, arch, size in entries if re.search(_WATCHED, name)]
    if not spills:
        raise SystemExit("ptxas has reported on no kernel")
    if over := [spill for spill in spills if spill[0] > MAX_SPILL_BYTES]:
        raise SystemExit("\n".join("{} bytes spill on {} in {}".format(*spill) for spill in over))
    print(f"The most that any of {len(spills)} kernels spills is {max(spills)[0]} bytes.")


if __name__ == "__main__":
    check(RESOURCE_REPORT.read_text())
