"""What pandas gives, as plain arrays."""

import numpy as np
import pandas as pd

HOWS = ["count", "sum", "mean", "var", "std", "min", "max", "median", "nunique", "first", "last"]
HOWS += [0, 0.3, 1.0]
ROUNDED = ("sum", "mean", "var", "std")


def grouped(keys, values):
    keys = [pd.Series(key) for key in (keys if isinstance(keys, tuple) else [keys])]
    return pd.Series(values).groupby(keys, dropna=False)


def reduced(groups, how):
    return groups.agg(how) if isinstance(how, str) else groups.quantile(how)


def positions_of_best(keys, values, k, mode):
    labels = grouped(keys, values).ngroup()
    frame = pd.DataFrame({"label": labels, "value": values})
    frame = frame.sort_values("value", ascending=mode == "smallest", kind="stable")
    return frame.sort_values("label", kind="stable").groupby("label").head(k).index.to_numpy()


def assert_is_reduction(actual, expected, how):
    if how in ROUNDED and actual.dtype.kind == "f":
        tolerance = 20 * np.finfo(actual.dtype).eps
        np.testing.assert_allclose(actual, expected.astype(float), tolerance, tolerance)
    else:
        np.testing.assert_array_equal(actual, np.asarray(expected))
