"""The operations behind gpusort.tables."""
