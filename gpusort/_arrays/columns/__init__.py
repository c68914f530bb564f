"""Arrays whose values or order NumPy's own conversion would lose: nulls, categories, time zones."""
