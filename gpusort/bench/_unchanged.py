"""The suite "unchanged": times other libraries' own code, with and without `accelerate`.

Each library is imported before `accelerate` starts, which is the harder order for gpusort.
"""

import contextlib
import importlib
import importlib.util
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._accelerate.catching import as_the_user
from .._accelerate.switch import accelerate
from .._core.device_choice import gpu_for, use_device
from .._core.types import Array
from ._distributions import generate
from ._options import ROUND_TRIP, Options
from ._suite import Setup, Step, Subject, Suite
from ._tables import size_name
from ._timing import SLOW_SECONDS, as_tuple, repeated, timed, times_of
from ._verification import wrong_result

_DEFAULT_SIZE = 10**7
_DEFAULT_SIZE_ON_CPU = 10**6
_FEATURE_COUNTS = (1, 10, 100)
_QUANTILES = [0.05, 0.5, 0.95]
_SMALL_FUNCTIONS = ("sort", "unique", "median")
_SMALL_SIZE = 100
_SMALL_CALL_COUNT = 1000  # So a table's milliseconds are also one call's microseconds.

_Draw = Callable[[int], Array]  # It takes a seed.


class _Case(NamedTuple):
    function: str
    label: str
    module: str
    # From the module and a source of inputs, it makes a call with no frame of gpusort's within it.
    prepare: Callable[[Any, _Draw], Callable[[], Any]]
    dtype: str = "float64"
    distribution: str = "normal"


def _scale(feature_count: int, preprocessing: Any, draw: _Draw) -> Callable[[], Any]:
    values = draw(0)
    table = np.resize(values, (max(len(values) // feature_count, 1), feature_count))
    return partial(preprocessing.RobustScaler().fit_transform, table)


def _score(metrics: Any, draw: _Draw) -> Callable[[], Any]:
    labels = draw(1) > 0
    labels[0], labels[-1] = False, True
    return partial(metrics.roc_auc_score, labels, draw(0) + labels)


_CASES = [
    _Case(
        "label_encoder",
        "scikit-learn's LabelEncoder",
        "sklearn.preprocessing",
        lambda module, draw: partial(module.LabelEncoder().fit_transform, draw(0)),
        "int64",
        "repeated",
    ),
    *(
        _Case(
            "robust_scaler",
            f"scikit-learn's RobustScaler, rows of {count}",
            "sklearn.preprocessing",
            partial(_scale, count),
        )
        for count in _FEATURE_COUNTS
    ),
    _Case("roc_auc_score", "scikit-learn's roc_auc_score", "sklearn.metrics", _score),
    _Case(
        "xarray_quantile",
        f"xarray's quantile, at {len(_QUANTILES)} places",
        "xarray",
        lambda module, draw: partial(module.DataArray(draw(0)).quantile, _QUANTILES),
    ),
    _Case(
        "spearmanr",
        "SciPy's spearmanr",
        "scipy.stats",
        lambda module, draw: partial(module.spearmanr, draw(0), draw(0) + draw(1)),
    ),
    _Case(
        "ks_2samp",
        "SciPy's ks_2samp",
        "scipy.stats",
        lambda module, draw: partial(module.ks_2samp, draw(0), draw(1)),
    ),
]
FUNCTIONS = list(dict.fromkeys(case.function for case in _CASES))


@contextlib.contextmanager
def _accelerated(setup: Setup) -> Iterator[None]:
    """As by default, unless that would use another device than the one to be measured."""
    is_default = setup.gpu is not None and setup.gpu == gpu_for("auto")
    with use_device("auto" if is_default else setup.gpu or "cpu"), accelerate():
        yield


def _time_case(case: _Case, subject: Subject, setup: Setup) -> None:
    job = f"{case.label}; {size_name(subject.size)} {case.dtype}"
    draw = partial(generate, case.distribution, case.dtype, subject.size)
    call = partial(as_the_user, case.prepare(importlib.import_module(case.module), draw))
    expected, seconds = timed(call)
    times = [seconds] if seconds > SLOW_SECONDS else times_of(call)
    setup.record(subject, "numpy", times, is_resident=False, job=job)
    with setup.noting_failure("gpusort", job), _accelerated(setup):
        pairs = zip(as_tuple(call()), as_tuple(expected), strict=True)
        if not all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in pairs):
            raise wrong_result("gpusort", job)
        setup.record(subject, "gpusort", times_of(call), is_resident=False, job=job)


def _time_small_calls(subject: Subject, setup: Setup) -> None:
    """The two take turns, since a machine's speed drifts by more than they differ."""
    values = generate(subject.distribution, subject.dtype, subject.size)
    timer = timeit.Timer(f"np.{subject.function}(a)", globals={"np": np, "a": values})
    theirs: list[float] = []

    def time_both() -> float:
        theirs.append(as_the_user(timer.timeit, _SMALL_CALL_COUNT))
        with _accelerated(setup):
            return as_the_user(timer.timeit, _SMALL_CALL_COUNT)

    ours = repeated(time_both)
    for name, times in (("numpy", theirs), ("gpusort", ours)):
        setup.record(subject, name, times, is_resident=False, job=f"np.{subject.function}")


def _steps(options: Options, setup: Setup) -> Iterator[Step]:
    dtypes = options.dtypes or SUITE.dtypes or ()
    for case in _CASES:
        if not options.wants(name := case.function) or case.dtype not in dtypes:
            continue
        if not importlib.util.find_spec(case.module.partition(".")[0]):
            setup.results.notes.append(f"{case.label} was left out, since it is not installed")
            continue
        for size in options.sizes or [_DEFAULT_SIZE if setup.gpu else _DEFAULT_SIZE_ON_CPU]:
            subject = Subject("unchanged code", name, case.dtype, case.distribution, size, size)
            yield Step(subject.table, partial(_time_case, case, subject, setup))
    title = f"{_SMALL_CALL_COUNT} calls on {_SMALL_SIZE} float64"
    for name in filter(options.wants, _SMALL_FUNCTIONS if "float64" in dtypes else ()):
        subject = Subject(title, name, "float64", "normal", _SMALL_SIZE, _SMALL_SIZE)
        yield Step(title, partial(_time_small_calls, subject, setup))


SUITE = Suite(
    [*FUNCTIONS, *_SMALL_FUNCTIONS],
    _steps,
    dtypes=["float64", "int64"],
    parts=[ROUND_TRIP],
    has_peers=False,
    has_link=False,
)
