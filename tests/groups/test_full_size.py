"""Millions of rows, with the real thresholds and limits."""

import numpy as np
import pandas as pd
import pytest

import gpusort
from gpusort import tables

from ..producers import real
from ..support import assert_same_bits, assert_same_values

pytestmark = pytest.mark.hardware
each_limit = pytest.mark.parametrize("limit", [None, "64MiB"])
LENGTH = 3_000_001


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    words = pd.array([f"word {i}" for i in range(5000)] + [None], "str")
    x = np.where(rng.random(LENGTH) < 0.1, np.nan, rng.standard_normal(LENGTH).round(5))
    return pd.DataFrame(
        {"zipf": rng.zipf(1.3, LENGTH), "word": words.take(rng.integers(0, 5001, LENGTH)), "x": x}
    )


@each_limit
@pytest.mark.parametrize("by", ["zipf", "word"])
def test_groups(gpu, frame, limit, by):
    outputs = {how: ("x", how) for how in ("sum", "var", "median", "nunique", "last")}
    groups = frame.groupby(by, as_index=False, dropna=False)
    with gpusort.use_memory_limit(limit):
        summary = tables.aggregate(frame, by, outputs)
        kept = tables.drop_duplicates(frame, [by, "x"])
        ranks = gpusort.rank_by_key(frame[by], frame["x"], "dense")
    pd.testing.assert_frame_equal(summary, groups.agg(**outputs), rtol=1e-11)
    pd.testing.assert_frame_equal(kept, frame.drop_duplicates([by, "x"]))
    assert_same_values(ranks, groups["x"].rank("dense").to_numpy())


@each_limit
def test_windows_ranks_and_matches(gpu, frame, limit):
    x, words = frame["x"], frame["word"]
    with gpusort.use_memory_limit(limit):
        medians = gpusort.rolling_quantile(x, 10_001, center=True, min_periods=9)
        ranks = gpusort.rankdata(x, nan_policy="omit")
        matches = gpusort.isin(x / 2, x), gpusort.isin(words, words[:999])
    assert_same_values(medians, x.rolling(10_001, 9, center=True).quantile(0.5).to_numpy())
    assert_same_values(ranks, x.rank().to_numpy())
    assert_same_bits(matches[0], np.isin(x / 2, x))
    assert_same_bits(matches[1], words.isin(words[:999].dropna()).to_numpy())


@pytest.mark.parametrize("library", ["cupy", "torch", "jax"])
def test_the_arrays_of_other_libraries(gpu, library):
    module = real(library).numpy if library == "jax" else real(library)
    options = {"device": "cuda"} if library == "torch" else {}
    keys, x = np.arange(9000, dtype="i4") % 7, np.arange(9000, dtype="f4")

    def results(keys, x):
        reduced = gpusort.reduce_by_key(keys, x, x, x, how=("mean", "count", "max"))
        return (
            *reduced,
            gpusort.top_k_by_key(keys, x, 2),
            gpusort.isin(x, keys),
            gpusort.rolling_quantile(x, 1),
        )

    on_gpu = module.asarray(keys, **options), module.asarray(x, **options)
    for actual, expected in zip(results(*on_gpu), results(keys, x), strict=True):
        assert type(actual) is type(on_gpu[0])
        assert gpusort.to_host(actual).tolist() == expected.tolist()
