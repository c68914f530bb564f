"""The `gpusort` command."""

import argparse
import contextlib
import json
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from . import _info
from ._errors import Error
from ._file_sort import sort_file
from ._memory import use_memory_limit
from ._version import __version__
from .bench import _harness
from .bench._peers import PEERS
from .bench._results import Results, sections


def _names(text: str) -> list[str]:
    return [] if text == "none" else text.split(",")


def _sizes(text: str) -> list[int]:
    sizes = []
    for entry in text.split(","):
        match = re.fullmatch(r"(2\^)?([0-9]+)", entry.strip())
        if not match or (match[1] and int(match[2]) > 62):
            raise argparse.ArgumentTypeError(f"{entry!r} is not a count, such as 1000 or 2^20")
        sizes.append(1 << int(match[2]) if match[1] else int(match[2]))
    return sizes


def _file_to_write(text: str) -> Path:
    """Checked at the start, so that a mistyped path does not waste a run."""
    path = Path(text)
    if text.endswith("/") or path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file in an existing folder")
    return path


def _is_watched() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _info_command(arguments: argparse.Namespace) -> None:
    info = _info.collect()
    print(json.dumps(info, indent=2) if arguments.json else _info.as_text(info))


def _sort_command(arguments: argparse.Namespace) -> None:
    if arguments.output.endswith("/"):
        raise ValueError(f"OUT must be a file, but {arguments.output} names a folder")
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="once"))
        warnings.showwarning = _show_warning
        if arguments.memory_limit is not None:
            stack.enter_context(use_memory_limit(arguments.memory_limit))
        options = (arguments.argsort, arguments.descending, arguments.device, _is_watched())
        sort_file(arguments.input, Path(arguments.output), arguments.dtype, *options)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"gpusort: {message}", file=sys.stderr)


def _bench_command(arguments: argparse.Namespace) -> None:
    printed = 0

    def print_new_sections(results: Results) -> None:
        nonlocal printed
        for section in sections(results)[printed:]:
            print(section, end="\n\n", flush=True)
            printed += 1

    options = (arguments.sizes, arguments.dtypes, arguments.functions, arguments.peers)
    results = _harness.run(
        arguments.suite, *options, arguments.device, arguments.only, print_new_sections
    )
    for note in results.notes:
        print(note)
    if arguments.json:
        results.to_json(arguments.json)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpusort", description="Sort NumPy arrays on a GPU.")
    parser.add_argument("--version", action="version", version=f"gpusort {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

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
    command.add_argument("--device", metavar="D", help="as in cpu or cuda:1 (default: auto)")
    command.add_argument("--memory-limit", metavar="L", help="on the GPU, as in 2GiB or 50%%")
    command.set_defaults(run=_sort_command)

    command = commands.add_parser("bench", help="time gpusort beside NumPy and the GPU libraries")
    command.add_argument("suite", choices=_harness.SUITES)
    command.add_argument("--sizes", type=_sizes, help="element counts, as in 1000,2^20")
    command.add_argument("--dtypes", type=_names, help="as in float32,int64")
    command.add_argument("--functions", type=_names, help="as in sort,argsort")
    command.add_argument(
        "--peers", type=_names, help=f"some of {','.join(PEERS)}, or none (default: all installed)"
    )
    command.add_argument("--only", choices=_harness.PARTS, help="leave the other tables out")
    command.add_argument("--device", help="as in cuda:1 (default: the current choice)")
    command.add_argument("--json", type=_file_to_write, metavar="FILE", help="save the figures")
    command.set_defaults(run=_bench_command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except KeyboardInterrupt:
        return 130
    except (Error, ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        message = re.sub(r"^\[Errno \d+\] ", "", str(error)) or type(error).__name__
        print(f"gpusort: {message}", file=sys.stderr)
        return 1
    return 0
