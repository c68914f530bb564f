"""The sizes from which the device "auto" chooses a GPU.

A GPU call has a fixed cost of about 0.2 ms, so what matters is how long NumPy takes for each key.
At each size here the GPU measured about twice as fast or better, which leaves room for faster CPUs
and slower PCIe links. docs/performance.md has the measurements.
"""

import functools

from . import host
from .types import Array

# This size applies where NumPy uses its merge sort, or a comparison sort that is not vectorised.
SMALL_SIZE = 1 << 14
# This size applies where NumPy uses its vectorised quicksort.
_VECTORISED_SIZE = 1 << 17
# This size applies to NumPy's radix sort of narrow integers, and to rows so short that any method
# is quick.
_LINEAR_SIZE = 1 << 18

_SHORT_ROW_LENGTH = 256

# This size counts the numbers that go through a transform, including overlaps and padding.
TRANSFORM_SIZE = 1 << 17
# Converting samples is little more than a copy, which a round trip over PCIe only just beats.
CONVERSION_SIZE = 1 << 22


def is_sort_worth_gpu(keys: Array, row_length: int, stable: bool) -> bool:
    kind = keys.dtype.kind
    if row_length < _SHORT_ROW_LENGTH or (stable and kind in "biu" and keys.itemsize <= 2):
        return row_length > 1 and keys.size >= _LINEAR_SIZE
    return keys.size >= (_VECTORISED_SIZE if kind in "biuf" and not stable else SMALL_SIZE)


# NumPy partitions at several places for a median or a quantile, which it does not vectorise.
QUANTILE_SIZE = 1 << 15
TOP_K_SIZE = 1 << 17
# `unique` along an axis needs this many slices. The GPU may take many rounds to tell wide slices
# apart, however few there are.
_FEW_SLICES = 512
# NumPy vectorises a partition at one place, and the GPU must download as much as it uploads.
_PARTITION_SIZE = 1 << 19
# Uploading this many keys takes about half as long as NumPy takes to answer one query.
_KEYS_PER_QUERY = 128


def is_partition_worth_gpu(size: int, row_length: int) -> bool:
    return size >= _PARTITION_SIZE and row_length > 1


def is_unique_worth_gpu(size: int, length: int, is_float_sort: bool) -> bool:
    """Return whether `unique` of `length` elements or slices should use a GPU.

    `is_float_sort` is true if NumPy would need only its vectorised sort of floats, which is quick.
    """
    return length >= _FEW_SLICES and size >= (_LINEAR_SIZE if is_float_sort else 2 * SMALL_SIZE)


def is_search_worth_gpu(key_count: int, query_count: int) -> bool:
    return query_count >= max(SMALL_SIZE, key_count // _KEYS_PER_QUERY)


# A term is one multiply-add. The rate for PCIe counts the floats that go in both directions.
_CORE_TERMS_PER_SECOND = 3e10
_LINK_FLOATS_PER_SECOND = 6e9
_CALL_SECONDS = 2e-4
# The estimates are rough, so the GPU must win by this factor.
_MIN_PRODUCT_GAIN = 1.5
# BLAS uses one more core for each this many terms of a product.
_TERMS_PER_CORE = 1 << 18

_cores = functools.cache(host.usable_cores)


def is_product_worth_gpu(a: Array, b: Array, result_size: int) -> bool:
    terms = result_size * a.shape[-1]
    if terms < _CORE_TERMS_PER_SECOND * _CALL_SECONDS:
        return False
    terms_each = (
        a.shape[-1] * (a.shape[-2] if a.ndim > 1 else 1) * (b.shape[-1] if b.ndim > 1 else 1)
    )
    cores = min(terms_each // _TERMS_PER_CORE + 1, _cores())
    gpu_seconds = _CALL_SECONDS + (a.size + b.size + result_size) / _LINK_FLOATS_PER_SECOND
    return bool(terms / (cores * _CORE_TERMS_PER_SECOND) > _MIN_PRODUCT_GAIN * gpu_seconds)
