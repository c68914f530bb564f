"""Starts new Python processes, for the figures that this process cannot give."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any


def start_python(code: str, *arguments: object, **options: Any) -> subprocess.Popen[str]:
    """Start `code` in an interpreter that imports the same gpusort as this one.

    It gets this interpreter's path, but the entry for the current folder becomes the folder that
    gpusort came from. In a clone, the current folder would give it the unbuilt source.
    """
    folders = [entry or Path(__file__).parents[2] for entry in sys.path]
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    return subprocess.Popen(command, env=environment, text=True, **options)


def output_of(code: str, *arguments: object) -> str:
    """Run `code` to its end, and return what it printed.

    Raises ChildProcessError, with the last line of its error, if it fails.
    """
    with start_python(code, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            output, errors = child.communicate()
        finally:
            child.kill()
    if child.returncode:
        cause = errors.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
        raise ChildProcessError(f"a new process failed with {cause}")
    return output
