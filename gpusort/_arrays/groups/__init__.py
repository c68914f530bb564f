"""What is computed for each group of a table's rows: as a request, and with NumPy.

A value is *missing* if it is null, NaN or NaT.
"""

# In the order of gs_label_kind.
RANK_METHODS = ("average", "min", "max", "dense", "ordinal")
