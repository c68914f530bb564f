"""The subcommands `check`, `info`, `run` and `sort`, and the exit status of every subcommand."""

import argparse
import contextlib
import json
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._core import bars
from .._core.errors import Error
from .._core.memory import use_memory_limit
from .._core.version import __version__
from . import info
from .check import check
from .file_sort import sort_file
from .replacement import names_a_stream
from .script import run_script
from .table_sort import sort_table_file, table_format_of


def _info_command(arguments: argparse.Namespace) -> None:
    facts = info.collect()
    print(json.dumps(facts, indent=2) if arguments.json else info.as_text(facts))


def _check_command(_: argparse.Namespace) -> int:
    return 0 if check() else 1


def _run_command(arguments: argparse.Namespace) -> int:
    command = arguments.command[arguments.command[:1] == ["--"] :]
    if not command:
        raise ValueError("name a script to run, as in: gpusort run analysis.py")
    return run_script(command, arguments.is_module, arguments.profile)


def _sort_command(arguments: argparse.Namespace) -> None:
    if arguments.output.endswith("/"):
        raise ValueError(f"OUT must be a file, but {arguments.output} names a folder")
    if arguments.output == "-" or names_a_stream(Path(arguments.output)):
        raise ValueError(f"OUT must be a file, but {arguments.output} names a stream")
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="once"))
        warnings.showwarning = _show_warning
        if arguments.memory_limit is not None:
            stack.enter_context(use_memory_limit(arguments.memory_limit))
        source, destination = arguments.input, Path(arguments.output)
        options = {
            "wants_indices": arguments.argsort,
            "descending": arguments.descending,
            "device": arguments.device,
            "shows_bar": bars.is_watched(),
        }
        if arguments.dtype is None and (kind := table_format_of(source)):
            sort_table_file(source, kind, destination, by=arguments.by, **options)
        else:
            sort_file(source, destination, raw_dtype=arguments.dtype, by=arguments.by, **options)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"gpusort: {message}", file=sys.stderr)


def make_parser() -> tuple[argparse.ArgumentParser, Any]:
    """Return the parser and its subparsers, to which the caller may add more."""
    parser = argparse.ArgumentParser(prog="gpusort", description="Sort arrays and tables on a GPU.")
    parser.add_argument("--version", action="version", version=f"gpusort {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND")

    command = commands.add_parser("check", help="prove that each GPU gives NumPy's answers")
    command.set_defaults(run=_check_command)

    command = commands.add_parser("info", help="describe each GPU, or say why there is none")
    command.add_argument("--json", action="store_true", help="print JSON")
    command.set_defaults(run=_info_command)

    command = commands.add_parser("run", help="run a script, with NumPy's sorts on the GPU")
    command.add_argument("--profile", action="store_true", help="list the calls that were caught")
    command.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT is a module")
    command.add_argument("command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARG ...]")
    command.set_defaults(run=_run_command)

    command = commands.add_parser("sort", help="sort a .npy, raw, Parquet or Arrow file")
    command.add_argument(
        "input", type=Path, metavar="IN", help="a table, or an array to sort along its last axis"
    )
    command.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="replaced once complete"
    )
    command.add_argument(
        "--by", metavar="NAMES", help="a table's keys, as in city,time (default: all its columns)"
    )
    command.add_argument("--argsort", action="store_true", help="write the int64 indices instead")
    command.add_argument("--descending", action="store_true", help="put the largest first")
    command.add_argument("--dtype", help="that of a raw file, as in float32, '>i2' or S16")
    command.add_argument(
        "--device", metavar="D", help="as in cpu or cuda:1 (default: GPUSORT_DEVICE, else auto)"
    )
    command.add_argument("--memory-limit", metavar="L", help="on the GPU, as in 2GiB or 50%%")
    command.set_defaults(run=_sort_command)
    return parser, commands


def execute(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the subcommand that `argv` names, and return the exit status."""
    arguments = parser.parse_args(argv)
    if "run" not in arguments:
        parser.print_help()
        return 2
    try:
        status = arguments.run(arguments) or 0
        if sys.stdout is not None:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader has gone, as after `| head`.
        # Without this, Python would complain when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Error, ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        message = re.sub(r"^\[Errno \d+\] ", "", str(error)) or type(error).__name__
        print(f"gpusort: {message}", file=sys.stderr)
        return 1
    return status
