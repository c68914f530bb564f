"""The `gpusort` command."""
