"""`gpusort run`: runs a script or a module as Python would, under `accelerate`.

A script is not over when its last line is: its threads, pools and exit handlers go on. So it stays
the module `__main__`, which `runpy` would undo, and NumPy's functions stay replaced.
"""

import builtins
import contextlib
import importlib.util
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from .._core.profiles import profile


def _from_the_script(error: BaseException) -> TracebackType | None:
    """Return the traceback without the frames that started the script."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith(
        ("gpusort.", "importlib.")
    ):
        entry = entry.tb_next
    return entry


def _search_first(folder: Path) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = str(folder)


def _find_module(name: str) -> ModuleSpec | None:
    spec = importlib.util.find_spec(name)
    is_package = spec is not None and spec.submodule_search_locations is not None
    return importlib.util.find_spec(f"{name}.__main__") if is_package else spec


def _main_module(target: str, is_module: bool) -> ModuleType:
    """Return the module with nothing run yet, and set `sys.path` for it."""
    main, path = ModuleType("__main__"), Path(target).absolute()
    vars(main)["__builtins__"] = builtins
    if is_module:
        _search_first(Path.cwd())
        spec = _find_module(target)
    elif finder := pkgutil.get_importer(str(path)):  # A folder, or a zip file.
        _search_first(path)
        spec = finder.find_spec("__main__")
    else:
        _search_first(path.resolve(strict=True).parent)
        main.__file__, main.__loader__ = str(path), SourceFileLoader("__main__", str(path))
        return main
    if spec is None:
        raise ValueError(f"there is no module to run in {target!r}")
    vars(main).update(
        __spec__=spec, __file__=spec.origin, __loader__=spec.loader, __package__=spec.parent
    )
    return main


def _code_of(main: ModuleType) -> Any:
    """Python keeps no compiled copy of a script, as it does of a module."""
    loader: Any = main.__loader__
    if main.__spec__ is not None:
        return loader.get_code(main.__spec__.name)
    return loader.source_to_code(loader.get_data(main.__file__), main.__file__)


def run_script(command: Sequence[str], is_module: bool, shows_profile: bool) -> int:
    """Return the exit status. The script's own `sys.exit` passes through."""
    from .._accelerate.catching import as_the_user  # The other commands need none of this.
    from .._accelerate.switch import turn_on

    turn_on(run_script)
    sys.argv[:] = command
    main = sys.modules["__main__"] = as_the_user(_main_module, command[0], is_module)
    sys.argv[0] = str(main.__file__) if is_module else command[0]
    with profile() if shows_profile else contextlib.nullcontext() as recorded:
        try:
            as_the_user(exec, _code_of(main), vars(main))
        except (Exception, KeyboardInterrupt) as error:
            error.__traceback__ = _from_the_script(error)
            sys.excepthook(type(error), error, error.__traceback__)
            return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
        finally:
            if recorded is not None:
                print(recorded, file=sys.stderr)
    return 0
