"""Which cards and drivers this build of the extension can use."""

from typing import TypeAlias

from .. import _native

Capability: TypeAlias = tuple[int, int]

# By CUDA's major version, the first release of the driver that runs its programs.
DRIVER_RELEASES = {12: 525, 13: 580}
WHEEL_ADVICE = "install the wheel that `make wheel` builds"

# A driver runs programs built with any release of its own major version.
MIN_DRIVER_VERSION = _native.RUNTIME_VERSION // 1000 * 1000
MIN_DRIVER_RELEASE = DRIVER_RELEASES.get(MIN_DRIVER_VERSION // 1000)

# Of any build, with a toolkit that still supports it.
OLDEST_CAPABILITY = divmod(_native.OLDEST_ARCHITECTURE, 10)
# The last of these has PTX too.
CAPABILITIES = [divmod(architecture, 10) for architecture in _native.ARCHITECTURES]


def format_capability(capability: Capability) -> str:
    return "{}.{}".format(*capability)


def has_code_for(capability: Capability) -> bool:
    """Machine code also runs on later cards of its own generation, and PTX on any later card."""
    generation = (built for built in CAPABILITIES if built[0] == capability[0])
    return capability >= min([*generation, CAPABILITIES[-1]])


def describe_code() -> str:
    return (
        f"code for compute capability {', '.join(map(format_capability, CAPABILITIES))} and later"
    )


def describe_driver() -> str:
    if MIN_DRIVER_RELEASE is None:
        return f"a release for CUDA {MIN_DRIVER_VERSION // 1000}"
    return f"release {MIN_DRIVER_RELEASE} or later"
