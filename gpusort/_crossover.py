"""The sizes from which "auto" sorts on a GPU. docs/performance.md says how they were measured."""

from ._numpy_sort import Array

SMALL_SIZE = 1 << 14
MIN_SORT_SIZE = 1 << 17
MIN_ARGSORT_SIZE = 1 << 15


def is_worth_gpu(keys: Array, axis: int, stable: bool) -> bool:
    return keys.size >= (MIN_ARGSORT_SIZE if stable else MIN_SORT_SIZE) and keys.shape[axis] > 1
