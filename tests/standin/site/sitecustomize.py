"""Makes every Python that has this folder on its path import the stand-in as gpusort._native."""

import importlib.util
import os
import sys


class StandinFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "gpusort._native":
            return None
        return importlib.util.spec_from_file_location(name, os.environ["STANDIN_MODULE"])


sys.meta_path.insert(0, StandinFinder)
