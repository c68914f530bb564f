"""isin. The GPU sorts the test elements, and searches them for each element."""

import functools
from collections.abc import Hashable, Set
from typing import Any

import numpy as np

from .. import _native
from .._arrays.columns.categories import Categories
from .._arrays.columns.column import Column
from .._arrays.columns.numbers import Numbers, SelfMarked
from .._arrays.columns.objects import Objects, missing_in
from .._arrays.conversions import LONG_DOUBLE, holds, widened
from .._arrays.device_view import DeviceView
from .._arrays.fields import equality_obstacle, fields_of
from .._arrays.operands import read_keys
from .._core import bars, costs
from .._core.device_choice import DeviceLike
from .._core.dispatch import explained_by
from .._core.operation import Operation
from .._core.request import GpuPlan, Operand, Request, Rows, Target
from .._core.types import Array, Dtype
from .column_search import in_common_terms, without_nulls
from .isin_strings import StringsIn
from .prepared import call
from .search import NUMBER_KINDS, Search, kind_of, widened_on_host
from .strings import are_both_strings

_BOOL = np.dtype(bool)
# Values of different families never equal each other, though NumPy can promote one to another.
_FAMILIES = {**dict.fromkeys(NUMBER_KINDS, "number"), "S": "bytes", "U": "str", "T": "str"}


class IsIn(Search):
    """As in a search, the first operand is what is searched."""

    function = "isin"

    def __init__(self, tests: Operand, elements: Operand, inverts: bool) -> None:
        families = {_FAMILIES.get(kind_of(a)) for a in (tests, elements)}
        self.inverts = inverts
        if len(families - {None}) == 2:
            tests = np.empty(0, elements.dtype)
        super().__init__(tests, elements, "left", None)

    def cost(self) -> costs.Cost:
        return costs.of_matches(*self.on_host)

    def gpu_obstacle(self) -> str | None:
        if self.is_trivial:
            return None
        obstacles = (super().gpu_obstacle(), *map(equality_obstacle, self.operands))
        return next(filter(None, obstacles), None)

    def _request(self, tests: Operand, matches: Any, inverts: bool) -> Request:
        options = {"wants_matches": True, "inverts": inverts}
        inputs = (Rows(self.compared[1], ()), Rows(tests), None)
        return Request("search", options, inputs, (Rows(matches, ()),), 1, fields_of(self.dtype))

    def request(self) -> Request:
        matches = self.new(self.operands[1].shape, _BOOL)
        return self._request(self.compared[0], matches, self.inverts)

    def plan_pieces(self, budget: int) -> GpuPlan | None:
        from .._external.sorters import plan_pieces

        return None if self.library else plan_pieces("search", 2 * self.dtype.itemsize, budget)

    def run_pieces(self, target: Target) -> Any:
        """All the elements pass by each piece of the test elements."""
        from .._external.sorters import longest_fitting

        tests, new = self.compared[0].reshape(-1), self.new(self.operands[1].shape, _BOOL)

        def needed_bytes(length: int) -> int:
            """Twice the least, so that the elements' batches have as much as the piece."""
            request = self._request(tests[:length], new, False)
            return 2 * request.plan(target.budget // 2).device_bytes

        step = longest_fitting(target.budget, len(tests), needed_bytes)
        found, matches = np.zeros(new.shape, bool), _native.empty(new)
        for first in range(0, len(tests), step):
            with bars.part(first, min(first + step, len(tests)), len(tests)):
                target.run(self._request(tests[first : first + step], matches, False))
            found |= matches
        return np.logical_xor(found, self.inverts, out=found)

    def finish(self, results: list[Any], report: int) -> Any:
        """NumPy gives an array even for a scalar."""
        return super().finish(results, report) if self.library else results[0]

    @np.errstate(invalid="ignore")  # A signalling NaN would warn.
    def numpy(self, tests: Array, elements: Array) -> Any:  # type: ignore[override]
        tests, elements = widened(tests), widened(elements)
        if tests.dtype.kind in "mM":  # Beside objects, NaT would become None.
            tests = tests[~np.isnat(tests)]
        if tests.size == 0:
            return np.full(elements.shape, self.inverts)
        if self.dtype.kind in "OT" and all(map(_can_be_hashed, (tests, elements))):
            # NumPy would compare every pair.
            is_known = set(tests.ravel().tolist()).__contains__
            found = np.fromiter(map(is_known, elements.ravel().tolist()), bool, elements.size)
            return np.logical_xor(found, self.inverts, out=found).reshape(elements.shape)
        if (dtype := _exact_dtype(tests, elements, self.dtype)) is not None:
            tests, elements = tests.astype(dtype), elements.astype(dtype)
        return np.isin(elements, tests, invert=self.inverts)


def _can_be_hashed(a: Array) -> bool:
    """Not NumPy's times, which would become integers, nor an object such as a list."""
    if a.dtype.kind != "O":
        return a.dtype.kind not in "mMV"
    return all(issubclass(kind, Hashable) for kind in set(map(type, a.flat)))


def _exact_dtype(a: Array, b: Array, common: Dtype) -> Dtype | None:
    """Return a dtype in which NumPy compares these numbers rightly, if it would not otherwise."""
    if not {a.dtype.kind, b.dtype.kind} <= NUMBER_KINDS:
        return None
    if not (holds(common, a) and holds(common, b)):
        return np.promote_types(common, LONG_DOUBLE)
    return np.dtype(np.float32) if common == np.float16 else None


def _isin_on_cpu(elements: Any, tests: Any) -> Array:
    operation = _of_read(tests, elements, False)
    found: Array = operation.delivered(operation.run_cpu())
    return found


def _nulls_to_hide(a: Any) -> Array | None:
    """Nulls that are NaN or NaT equal nothing as they are."""
    return a.nulls if isinstance(a, Column) and not isinstance(a, SelfMarked) else None


def _of_read(tests: Any, elements: Any, inverts: bool) -> Operation:
    """A null is among no test elements, as NaN is."""
    if DeviceView in (type(tests), type(elements)) and isinstance(elements, Column):
        elements = elements.values()
    if isinstance(elements, Categories):
        matching = np.flatnonzero(_isin_on_cpu(elements.labels, tests))
        return IsIn(matching.astype(elements.codes.dtype), elements.codes, inverts)
    if not any(isinstance(x, Column) or x.dtype.kind == "O" for x in (tests, elements)):
        return IsIn(tests, elements, inverts)
    tests, elements = widened_on_host(tests), widened_on_host(elements)
    nulls, test_nulls = _nulls_to_hide(elements), _nulls_to_hide(tests)
    # Objects cannot be compared with just any null. Numbers are quicker to mask than to move.
    dropped = None if isinstance(elements, Numbers) else nulls
    sides = in_common_terms(without_nulls(tests, test_nulls), without_nulls(elements, dropped))
    operation = IsIn(*sides, inverts)
    if nulls is None:
        return operation

    def with_nulls(found: Array) -> Array:
        if dropped is None:
            return found | nulls if inverts else found & ~nulls
        matches = np.full(nulls.shape, inverts)
        matches[~nulls] = found
        return matches

    return operation.then(with_nulls)


def _check_kind(kind: Any, *operands: Any) -> None:
    if kind not in (None, "sort", "table"):
        raise ValueError(f"kind must be None, 'sort' or 'table', not {kind!r}")
    arrays = [a for a in operands if not isinstance(a, Column)]
    if kind == "table" and any(a.dtype.kind not in "biu" for a in arrays):
        raise ValueError("kind='table' takes only bools and integers; leave `kind` out")


def _is_plain_objects(a: Any) -> bool:
    return isinstance(a, np.ndarray) and a.dtype.kind == "O"


def _read_tests(given: Any, elements: Any) -> Any:
    """None equals nothing, except as in NumPy another None in a plain array of objects."""
    tests = read_keys(list(given) if isinstance(given, Set) else given, keeps_values=False)
    if isinstance(tests, Categories):
        return read_keys(tests.labels.take(np.unique(tests.codes[tests.codes >= 0])))
    objects: Any = tests.objects if isinstance(tests, Objects) else tests
    if not _is_plain_objects(objects) or _is_plain_objects(elements):
        return tests
    nulls = missing_in(objects)
    return read_keys(without_nulls(objects, nulls).values) if nulls.any() else tests


def _isin(
    element: Any, test_elements: Any, assume_unique: Any, invert: Any, kind: Any
) -> Operation:
    elements = read_keys(element, keeps_values=False)
    tests = _read_tests(test_elements, elements)
    _check_kind(kind, tests, elements)
    build = functools.partial(_of_read, tests, elements, bool(invert))
    if are_both_strings(tests, elements):
        return StringsIn(tests, elements, bool(invert), build)
    return build()


@explained_by(_isin)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
    device: DeviceLike = None,
) -> Any:
    """Return whether each element equals any of some values, as `numpy.isin` does.

    Parameters
    ----------
    element : array_like, column or device array
    test_elements : array_like, set, column or device array
        Of any shape. Numbers are compared by exact value, whatever their dtypes. NaN, NaT and a
        column's nulls equal nothing.
    assume_unique : bool, optional
        Has no effect.
    invert : bool, optional
        Return whether each element equals none of them.
    kind : {None, "sort", "table"}, optional
        Is checked as in NumPy, and has no other effect.
    device : {"auto", "cpu", "cuda", "cuda:N"}, int or Device, optional
        As for `sort`.

    Returns
    -------
    array of bool
        In the shape of `element`.

    Examples
    --------
    >>> gpusort.isin([[1, 2], [3, 4]], [4, 1.0])
    array([[ True, False],
           [False,  True]])
    """
    options = (assume_unique, invert, kind)
    return call(_isin, (element, test_elements), options, device, keeps_values=False)
