"""The `gpusort` command."""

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

from . import _info, _progress
from ._check import check
from ._errors import Error
from ._file_sort import sort_file
from ._memory import use_memory_limit
from ._replacement import names_a_stream
from ._version import __version__
from .bench import _command as _bench_command


def _info_command(arguments: argparse.Namespace) -> None:
    info = _info.collect()
    print(json.dumps(info, indent=2) if arguments.json else _info.as_text(info))


def _check_command(_: argparse.Namespace) -> int:
    return 0 if check() else 1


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
        sort_file(
            arguments.input,
            Path(arguments.output),
            raw_dtype=arguments.dtype,
            wants_indices=arguments.argsort,
            descending=arguments.descending,
            device=arguments.device,
            shows_bar=_progress.is_watched(),
        )


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"gpusort: {message}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpusort", description="Sort NumPy arrays on a GPU.")
    parser.add_argument("--version", action="version", version=f"gpusort {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND")

    command = commands.add_parser("check", help="prove that each GPU gives NumPy's answers")
    command.set_defaults(run=_check_command)

    command = commands.add_parser("info", help="describe each GPU, or say why there is none")
    command.add_argument("--json", action="store_true", help="print JSON")
    command.set_defaults(run=_info_command)

    command = commands.add_parser("sort", help="sort a .npy or raw file of any size")
    command.add_argument("input", type=Path, metavar="IN", help="sorted along its last axis")
    command.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="replaced once complete"
    )
    command.add_argument("--argsort", action="store_true", help="write the int64 indices instead")
    command.add_argument("--descending", action="store_true", help="put the largest first")
    command.add_argument("--dtype", help="that of a raw file, as in float32, '>i2' or S16")
    command.add_argument(
        "--device", metavar="D", help="as in cpu or cuda:1 (default: GPUSORT_DEVICE, else auto)"
    )
    command.add_argument("--memory-limit", metavar="L", help="on the GPU, as in 2GiB or 50%%")
    command.set_defaults(run=_sort_command)

    command = commands.add_parser("bench", help="time gpusort beside NumPy and the GPU libraries")
    _bench_command.add_arguments(command)
    command.set_defaults(run=_bench_command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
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
    except BrokenPipeError:  # As after `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Error, ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        message = re.sub(r"^\[Errno \d+\] ", "", str(error)) or type(error).__name__
        print(f"gpusort: {message}", file=sys.stderr)
        return 1
    return status
