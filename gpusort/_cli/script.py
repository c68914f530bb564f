"""`gpusort run`: runs a script or a module as Python would, under `accelerate`."""

import contextlib
import runpy
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import TracebackType

from .._core.profiles import profile


def _from_the_script(error: BaseException) -> TracebackType | None:
    """Return the traceback without the frames that started the script."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith(("gpusort.", "runpy")):
        entry = entry.tb_next
    return entry


def run_script(command: Sequence[str], is_module: bool, shows_profile: bool) -> int:
    """Return the exit status. The script's own `sys.exit` passes through."""
    from .._accelerate.catching import as_the_user  # The other commands need none of this.
    from .._accelerate.switch import accelerate

    target = command[0]
    folder = Path.cwd() if is_module else Path(target).resolve(strict=True).parent
    sys.argv[:] = command
    if not sys.flags.safe_path:
        sys.path[0] = str(folder)
    run = partial(runpy.run_module, alter_sys=True) if is_module else runpy.run_path
    with accelerate(), profile() if shows_profile else contextlib.nullcontext() as recorded:
        try:
            as_the_user(run, target, run_name="__main__")
        except Exception as error:
            error.__traceback__ = _from_the_script(error)
            sys.excepthook(type(error), error, error.__traceback__)
            return 1
        finally:
            if recorded is not None:
                print(recorded, file=sys.stderr)
    return 0
