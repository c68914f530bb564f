"""The functions that compute something for each group of rows."""
