"""The arithmetic of excerpts, against ranks that NumPy finds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpusort._external.excerpts import find_excerpts, widen


@given(
    runs=st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=40), min_size=1, max_size=6),
    block=st.integers(1, 7),
    step=st.integers(1, 50),
)
def test_a_excerpt_holds_its_ranks_and_little_else(runs, block, step):
    runs = [np.sort(run) for run in runs]
    lengths = np.array(list(map(len, runs)))
    keys, starts = np.concatenate(runs), lengths.cumsum() - lengths
    owners = np.concatenate([np.full(len(run[::block]), i) for i, run in enumerate(runs)])
    sample_runs = owners[np.concatenate([run[::block] for run in runs]).argsort(stable=True)]
    ranks = [*range(0, len(keys), step), len(keys)]
    tables = zip(*find_excerpts(sample_runs, lengths, block, ranks, most=3), strict=True)
    begins, ends = map(np.concatenate, tables)
    longest = min(step + 2 * (len(runs) + 1) * block, len(keys))
    assert np.all((ends - begins).sum(1) <= longest)

    for is_widened in (False, True):
        if is_widened:
            widen(begins, ends, lengths, longest)
            assert np.all((ends - begins).sum(1) == longest)
        found = []
        for begin, end, first, last in zip(begins, ends, ranks[:-1], ranks[1:], strict=True):
            excerpt = np.concatenate(list(map(np.arange, starts + begin, starts + end)))
            found += excerpt[keys[excerpt].argsort(stable=True)].tolist()[first - begin.sum() :][
                : last - first
            ]
        assert found == keys.argsort(stable=True).tolist()
