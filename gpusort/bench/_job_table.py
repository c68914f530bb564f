"""The cases of the suite "jobs": their inputs, how each library computes them, and their checks."""

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._core.types import Array
from .._ops.device_array.array import DeviceArray
from .._ops.transfer import to_host
from . import _polars
from ._distributions import generate
from ._tables import size_name

_APPLICATIONS = ("roc_auc", "image_stack", "neighbours")
_TOP_COUNT = 1000
_PERCENTS = [5, 50, 95]
_QUARTILES = [0.25, 0.5, 0.75]
_FRAME_COUNT = 64
_IMAGE_COUNT = 15
_NEIGHBOUR_COUNT = 10
_POINT_LENGTH = 127
_DISTANCES_PER_BLOCK = 1 << 28


Arrays: TypeAlias = tuple[Array, ...]


# A check takes the actual results, the expected results, and then the inputs.


def _are_equal(actual: Arrays, expected: Arrays, *_: Array) -> bool:
    pairs = zip(actual, expected, strict=True)
    return all(np.array_equal(a, b, equal_nan=b.dtype.kind == "f") for a, b in pairs)


def _are_close(actual: Arrays, expected: Arrays, *_: Array) -> bool:
    return np.allclose(actual[0], expected[0], rtol=1e-5, atol=1e-6, equal_nan=True)


def _mostly_agree(actual: Arrays, expected: Arrays, *_: Array) -> bool:
    """Return whether 99% of the indices agree. Rounding may swap almost equally far neighbours."""
    return all(np.mean(a == b) > 0.99 for a, b in zip(actual, expected, strict=True))


def _pick_alike(actual: Arrays, expected: Arrays, a: Array) -> bool:
    """Return whether a top k is right, allowing any choice among equal elements."""
    values, indices = actual
    return _are_equal((values, a[indices]), expected[:1] * 2) and len(set(indices)) == len(indices)


def _part_alike(actual: Arrays, expected: Arrays, a: Array) -> bool:
    """Return whether a result is partitioned at its middle, and has the checksum of `a`."""
    (result,), middle = actual, len(a) // 2
    is_parted = result[: middle + 1].max() == result[middle:].min() == expected[0][middle]
    return bool(is_parted and result.view(np.uint32).sum() == a.view(np.uint32).sum())


@dataclass(frozen=True)
class JobsCase:
    function: str
    label: str
    dtype: str
    distribution: str
    size: int
    make: Callable[["JobsCase"], Arrays]
    # Computes the case. It takes a module (gpusort, NumPy or CuPy) and then the inputs.
    run: Callable[..., Any]
    run_torch: Callable[..., Any] | None = None
    run_polars: Callable[..., Any] | None = None
    cpu_module: str = "numpy"
    # `check` judges gpusort's result. It judges a peer's too, unless `check_peer` is given.
    check: Callable[..., bool] = _are_equal
    check_peer: Callable[..., bool] | None = None
    has_cupy: bool = True

    def __str__(self) -> str:
        return f"{self.label}; {size_name(self.size)} {self.dtype}"

    @property
    def cpu_library(self) -> str:
        return self.cpu_module.partition(".")[0]

    @property
    def table(self) -> str:
        return "whole tasks" if self.function in _APPLICATIONS else "jobs"

    def draw(self, seed: int = 0, size: int | None = None) -> Array:
        return np.asarray(generate(self.distribution, self.dtype, size or self.size, seed))


def _one(case: JobsCase) -> Arrays:
    return (case.draw(),)


def _two_keys(case: JobsCase) -> Arrays:
    """Return two keys for lexsort. The last, which matters most, has the case's distribution."""
    return (np.stack([generate("uniform", case.dtype, case.size, 1), case.draw()]),)


def _values_and_weights(case: JobsCase) -> Arrays:
    return case.draw(), np.abs(case.draw(1))


def _sorted_and_queries(case: JobsCase) -> Arrays:
    return np.sort(case.draw()), case.draw(1)


def _frames(count: int, case: JobsCase) -> Arrays:
    pixels = max(case.size // count, 1)
    height = 1 << (pixels.bit_length() - 1) // 2
    width = pixels // height
    return (case.draw(size=count * height * width).reshape(count, height, width),)


def _words(case: JobsCase) -> Arrays:
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (case.size, 16), np.uint8)
    return (letters.view(case.dtype)[:, 0],)


def _scores_and_labels(case: JobsCase) -> Arrays:
    labels = np.arange(case.size) % 3 == 0
    return case.draw() + labels, labels


def _queries_and_points(case: JobsCase) -> Arrays:
    """Return queries and points for which the nearest point has the largest dot product.

    An extra coordinate folds each point's norm into the product.
    """
    query_count = max(math.isqrt(case.size) // 4, 1)
    point_count = max(case.size // query_count, _NEIGHBOUR_COUNT)
    queries, points = (
        case.draw(seed, count * (_POINT_LENGTH + 1)).reshape(count, -1)
        for seed, count in enumerate((query_count, point_count))
    )
    queries[:, -1] = 1
    points[:, -1] = -np.square(points[:, :-1]).sum(1) / 2
    return queries, points


def _top_k(xp: Any, a: Any, k: int = _TOP_COUNT) -> tuple[Any, Any]:
    k = min(k, a.shape[-1])
    if xp.__name__ == "gpusort":
        return xp.top_k(a, k)  # type: ignore[no-any-return]
    if xp.__name__ == "torch":
        return tuple(xp.topk(a, k))
    indices = xp.argpartition(-a, k - 1)[..., :k]  # CuPy is quicker with a small kth.
    values = xp.take_along_axis(a, indices, -1)
    order = xp.argsort(-values)
    return xp.take_along_axis(values, order, -1), xp.take_along_axis(indices, order, -1)


def _ranks(xp: Any, a: Any) -> Any:
    if xp.__name__ == "gpusort":
        return xp.rankdata(a)
    if xp is np:  # SciPy gets float64, because ranks in float32 would collide.
        return importlib.import_module("scipy.stats").rankdata(a.astype(np.float64, copy=False))
    order = xp.argsort(a)
    in_order, ranks = a[order], xp.empty(len(a))
    ranks[order] = (
        in_order.searchsorted(in_order) + in_order.searchsorted(in_order, "right") + 1
    ) / 2
    return ranks


def _roc_auc(xp: Any, scores: Any, labels: Any) -> Any:
    """Return the area under the ROC curve, from the Mann-Whitney statistic."""
    if xp.__name__ == "gpusort" and isinstance(scores, np.ndarray | DeviceArray):
        # gpusort has no sum, so it sorts the positives' ranks together and downloads only those.
        count = int(np.count_nonzero(to_host(labels)))
        (ranks,) = xp.sort_by_key(labels, xp.rankdata(xp.to_device(scores)), return_keys=False)
        total = to_host(ranks[len(labels) - count :]).sum()
    else:
        total, count = (_ranks(xp, scores) * labels).sum(), int(labels.sum())
    return (total - count * (count + 1) / 2) / max(count * (len(labels) - count), 1)


def _neighbours(xp: Any, queries: Any, points: Any) -> tuple[Any, ...]:
    """Return the indices of the nearest points, as one array for each block of queries."""
    if xp.__name__ == "gpusort":
        points = xp.to_device(points)  # The products then stay on the GPU too.
    step = max(_DISTANCES_PER_BLOCK // len(points), 1)
    blocks = (queries[first : first + step] for first in range(0, len(queries), step))
    return tuple(_top_k(xp, xp.matmul(block, points.T), _NEIGHBOUR_COUNT)[1] for block in blocks)


def _unchecked(*_: Any) -> bool:
    """Accept any result. PyTorch's median of an even count is the lower of the middle two."""
    return True


_LARGE, _SMALL = 1 << 26, 1 << 24

CASES = (
    *(
        JobsCase(
            "lexsort",
            f"lexsort, two keys, {name}",
            "int64",
            name,
            _LARGE,
            _two_keys,
            lambda xp, keys: xp.lexsort(keys),
            run_polars=_polars.lexsort,
        )
        for name in ("uniform", "few-distinct")
    ),
    *(
        JobsCase(
            "unique",
            f"unique with inverse, {name}",
            "int64",
            name,
            _LARGE,
            _one,
            lambda xp, a: xp.unique(a, return_inverse=True),
            lambda torch, a: torch.unique(a, return_inverse=True),
            _polars.unique_with_inverse,
        )
        for name in ("uniform", "repeated")
    ),
    JobsCase(
        "partition",
        "partition at the middle",
        "float32",
        "normal",
        _LARGE,
        _one,
        lambda xp, a: xp.partition(a, len(a) // 2),
        check=_part_alike,
    ),
    JobsCase(
        "top_k",
        f"top_k, k = {_TOP_COUNT}",
        "float32",
        "normal",
        _LARGE,
        _one,
        _top_k,
        _top_k,
        functools.partial(_polars.top_k, k=_TOP_COUNT),
        check=_pick_alike,
    ),
    JobsCase(
        "median",
        "median",
        "float32",
        "normal",
        _LARGE,
        _one,
        lambda xp, a: xp.median(a),
        lambda torch, a: torch.median(a),
        _polars.median,
        check_peer=_unchecked,
    ),
    JobsCase(
        "percentile",
        "percentile 5, 50 and 95",
        "float32",
        "normal",
        _LARGE,
        _one,
        lambda xp, a: xp.percentile(a, _PERCENTS),
        run_polars=functools.partial(_polars.percentile, q=_PERCENTS),
        check_peer=_are_close,
    ),
    JobsCase(
        "quantile",
        "quantile, median_unbiased",
        "float32",
        "normal",
        _LARGE,
        _one,
        lambda xp, a: xp.quantile(a, _QUARTILES, method="median_unbiased"),
        has_cupy=False,
    ),
    JobsCase(
        "quantile",
        "quantile with weights",
        "float32",
        "normal",
        _LARGE,
        _values_and_weights,
        lambda xp, a, weights: xp.quantile(a, _QUARTILES, method="inverted_cdf", weights=weights),
        has_cupy=False,
    ),
    JobsCase(
        "nanmedian",
        f"nanmedian of {_FRAME_COUNT} rows, axis 0",
        "float32",
        "normal-nan",
        _LARGE,
        functools.partial(_frames, _FRAME_COUNT),
        lambda xp, a: xp.nanmedian(a, axis=0),
        lambda torch, a: torch.nanmedian(a, 0).values,
        check_peer=_unchecked,
    ),
    JobsCase(
        "searchsorted",
        "searchsorted, as many queries as keys",
        "float64",
        "normal",
        _LARGE,
        _sorted_and_queries,
        lambda xp, a, v: xp.searchsorted(a, v),
        lambda torch, a, v: torch.searchsorted(a, v),
        _polars.searchsorted,
    ),
    JobsCase(
        "rankdata",
        "rankdata",
        "float64",
        "normal",
        _SMALL,
        _one,
        _ranks,
        run_polars=_polars.rankdata,
        cpu_module="scipy.stats",
    ),
    JobsCase(
        "argsort",
        "argsort of 16 letters",
        "S16",
        "uniform",
        _SMALL,
        _words,
        lambda xp, a: xp.argsort(a, stable=True),
        run_polars=_polars.argsort,
        has_cupy=False,
    ),
    JobsCase(
        "roc_auc",
        "ROC AUC",
        "float32",
        "normal",
        10**8,
        _scores_and_labels,
        _roc_auc,
        cpu_module="scipy.stats",
        check=_are_close,
    ),
    JobsCase(
        "image_stack",
        f"median of {_IMAGE_COUNT} images with gaps",
        "float32",
        "normal-nan",
        _IMAGE_COUNT << 22,
        functools.partial(_frames, _IMAGE_COUNT),
        lambda xp, a: xp.nanmedian(a, axis=0),
        lambda torch, a: torch.nanmedian(a, 0).values,
        check_peer=_unchecked,
    ),
    JobsCase(
        "neighbours",
        f"{_NEIGHBOUR_COUNT} nearest neighbours",
        "float32",
        "normal",
        1 << 30,
        _queries_and_points,
        _neighbours,
        _neighbours,
        check=_mostly_agree,
    ),
)
FUNCTIONS = list(dict.fromkeys(case.function for case in CASES))
DTYPES = list(dict.fromkeys(case.dtype for case in CASES))
