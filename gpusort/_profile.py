"""Records of what calls will do, and of what they did."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Plan:
    """How a call will run. The wording of `algorithm` and `reason` may change.

    Attributes
    ----------
    device : str
        ``"cpu"`` or ``"cuda:N"``.
    algorithm : str
    reason : str
        Why that device.
    device_bytes : int
        The most device memory that the call will use.
    """

    device: str
    algorithm: str
    reason: str
    device_bytes: int


@dataclass(frozen=True)
class Call(Plan):
    """A finished call: its plan, with `device_bytes` as the peak, and its time.

    Attributes
    ----------
    function : str
    seconds : float
    phases : dict of str to float
        Consecutive stretches of `seconds`, by name. The names may change.
    """

    function: str
    seconds: float
    phases: dict[str, float]


@dataclass
class Profile:
    """The calls that finished within a `profile` block, in order."""

    calls: list[Call] = field(default_factory=list)


open_profiles: ContextVar[tuple[Profile, ...]] = ContextVar("gpusort_profiles", default=())


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Record the calls that this thread or task makes within a ``with`` block.

    Yields
    ------
    Profile
        Each of its ``calls`` has ``function``, ``device``, ``algorithm``, ``reason``,
        ``device_bytes``, ``seconds`` and ``phases``.

    Examples
    --------
    >>> with gpusort.profile() as recorded:
    ...     _ = gpusort.argsort([3, 1, 2])
    >>> [(call.function, call.device) for call in recorded.calls]
    [('argsort', 'cpu')]
    """
    recorded = Profile()
    token = open_profiles.set((*open_profiles.get(), recorded))
    try:
        yield recorded
    finally:
        open_profiles.reset(token)
