"""Records of what calls will do, and of what they did."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

from .display import format_number, grid_of, html_records, text_table
from .sizes import format_size

# Of a longer profile, only the slowest calls are shown.
_MAX_SHOWN_CALLS = 30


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

    def _repr_html_(self) -> str:
        return html_records([vars(self) | {"device_bytes": format_size(self.device_bytes)}])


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

    def _repr_html_(self) -> str:
        return Profile([self])._repr_html_()


@dataclass
class Profile:
    """The calls that finished within a `profile` block, in order. It prints as a table."""

    calls: list[Call] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.calls:
            return self._summary()
        phases = self._phases()
        records = [_cells(call, phases) for call in self._shown()]
        return f"{text_table(grid_of(records))}\n{self._summary()}"

    def _repr_html_(self) -> str:
        if not self.calls:
            return f"<p>{self._summary()}</p>"
        from . import timeline  # Slow to import, and only notebooks need it.

        phases, longest = self._phases(), max(call.seconds for call in self.calls)
        records = [
            _cells(call, phases) | {"where the time went": timeline.phase_bar(call.phases, longest)}
            for call in self._shown()
        ]
        return html_records(records, self._summary()) + timeline.legend(phases)

    def _phases(self) -> list[str]:
        phases = [list(call.phases) for call in self.calls]
        return max(phases, key=len)

    def _shown(self) -> list[Call]:
        slowest = sorted(range(len(self.calls)), key=lambda i: -self.calls[i].seconds)
        return [self.calls[i] for i in sorted(slowest[:_MAX_SHOWN_CALLS])]

    def _summary(self) -> str:
        count, seconds = len(self.calls), sum(call.seconds for call in self.calls)
        summary = f"{count} call{'s' * (count != 1)} in {_milliseconds(seconds)} ms"
        return summary + f"; these are the slowest {_MAX_SHOWN_CALLS}" * (count > _MAX_SHOWN_CALLS)


def _milliseconds(seconds: float) -> str:
    return format_number(1e3 * seconds)


def _cells(call: Call, phases: list[str]) -> dict[str, str]:
    return {
        "function": call.function,
        "device": call.device,
        "algorithm": call.algorithm,
        "peak": format_size(call.device_bytes),
        "ms": _milliseconds(call.seconds),
        **{
            name: _milliseconds(call.phases[name]) if name in call.phases else "-"
            for name in phases
        },
    }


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
