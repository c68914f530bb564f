"""Finds the compiled module when a clone's source folder shadows the installed package."""

import importlib.util
import sys

if importlib.util.find_spec("gpusort._native") is None:
    import pkgutil

    _package = sys.modules["gpusort"]
    _package.__path__ = pkgutil.extend_path(_package.__path__, "gpusort")
    if importlib.util.find_spec("gpusort._native") is None:
        raise ImportError(
            f"gpusort was imported from {_package.__path__[0]}, where it has not been built; "
            "run `pip install .` in the folder above it"
        )
