"""One module for each family of functions: NumPy's argument rules, the request, the CPU path."""
