"""What stands in NumPy's namespace in the place of one of its functions.

Libraries keep NumPy's functions in pickles, and as keys in tables such as those behind
`__array_function__`. They may have met the original or the replacement, so each of the two can pass
for the other.
"""

import functools
import pkgutil
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from .catching import attempt_for
from .rules import RULES


class Replacement(_native.Detour):
    __slots__ = ("__dict__", "original")  # Like NumPy's own, it has no weak references.

    original: Callable[..., Any]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __eq__(self, other: object) -> bool:
        return self.original is (other.original if isinstance(other, Replacement) else other)

    def __hash__(self) -> int:
        return hash(self.original)

    def __repr__(self) -> str:
        return f"<{self.original!r}, through gpusort>"

    def __reduce__(self) -> Any:
        return reduce_function(self)


def reduce_function(function: Any) -> Any:
    """Pickle one of NumPy's functions so that it loads as whatever NumPy then has by its name."""
    name = function.__qualname__
    current = vars(np).get(name)
    if current is function or (current != function and not isinstance(function, Replacement)):
        return name
    return pkgutil.resolve_name, (f"numpy:{name}",)


@functools.lru_cache(maxsize=2 * len(RULES))
def replacement_for(name: str, found: Callable[..., Any]) -> Replacement:
    original = found.original if isinstance(found, Replacement) else found
    replacement = Replacement(attempt_for(name, original), original)
    replacement.original = original
    functools.update_wrapper(replacement, original)
    vars(replacement).update(getattr(original, "__dict__", {}))
    return replacement
