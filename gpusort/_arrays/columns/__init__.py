"""Readers for the columns of pandas, Polars and Arrow, and for other arrays with missing values.

NumPy's own conversion of a column can lose its values or its order: nulls, categories, time zones.
`column.py` defines the interface that keeps them, and `reading.py` chooses the reader.
"""
