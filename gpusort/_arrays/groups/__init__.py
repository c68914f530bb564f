"""What is computed for each group of a table's rows: as a request, and with NumPy.

A value is *missing* if it is null, NaN or NaT.
"""
