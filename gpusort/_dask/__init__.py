"""The sort behind gpusort.dask: its graph, and the steps that workers run."""
