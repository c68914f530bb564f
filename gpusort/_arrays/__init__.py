"""Reads users' arrays and columns, and gives results their types."""
