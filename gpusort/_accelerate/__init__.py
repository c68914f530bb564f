"""Sends the calls that any code makes of NumPy's sorts and the like through gpusort."""
