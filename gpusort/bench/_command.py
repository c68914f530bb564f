"""The subcommand `gpusort bench`: parses its options, prints its tables and saves its files."""

import argparse
import dataclasses
import os
import re
import sys
from pathlib import Path

from .._cli.file_formats import format_named
from .._cli.replacement import names_a_stream
from .._core import bars
from . import _cores, _distributions, _harness, _plots
from ._options import PARTS, Options
from ._peers import PEER_NAMES
from ._results import Results, as_csv, as_json, closing, sections

_STDOUT = Path("-")
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _names(text: str) -> list[str]:
    return [] if text == "none" else [name.strip() for name in text.split(",")]


def _sizes(text: str) -> list[int]:
    sizes = []
    for entry in text.split(","):
        match = re.fullmatch(r"(2\^)?([0-9]+)", entry.strip())
        if not match or (match[1] and int(match[2]) > 62):
            raise argparse.ArgumentTypeError(f"{entry!r} is not a count, such as 1000 or 2^20")
        sizes.append(1 << int(match[2]) if match[1] else int(match[2]))
    return sizes


def _core_counts(text: str) -> list[int]:
    if not re.fullmatch(r" *[1-9][0-9]* *(, *[1-9][0-9]* *)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not counts from 1 up, such as 2 or 1,2,4")
    return [int(entry) for entry in text.split(",")]


def _file_to_write(text: str) -> Path:
    """Return `text` as a writable path. Checking early keeps a typo from wasting a benchmark."""
    path = Path(text)
    if text in _harness.SUITES:
        raise argparse.ArgumentTypeError(f"{text!r} is a suite, which goes before the options")
    if text.endswith("/") or path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file in an existing folder")
    if path != _STDOUT and not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"{text!r} is not writable")
    return path


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("suite", choices=_harness.SUITES, nargs="?", default="sort", help="(default: sort)")
    add("--sizes", type=_sizes, help="element counts, as in 1000,2^20; for gemm, sides")
    add("--dtypes", type=_names, help="as in float32,int64")
    add("--distributions", type=_names, help=f"for sort: some of {', '.join(_distributions.NAMES)}")
    add("--functions", type=_names, help="as in sort,argsort")
    peers = ",".join(PEER_NAMES)
    add("--peers", type=_names, help=f"some of {peers}, or none (default: all installed)")
    add("--cores", type=_core_counts, help="as in 1,2: run the suite on each count of cores")
    add("--only", choices=PARTS, help="leave the other tables out")
    add("--device", help="as in cuda:1 (default: the current choice)")
    for name in ("json", "csv"):
        text = "save the figures; with no FILE, print them in place of the tables"
        add(f"--{name}", type=_file_to_write, nargs="?", const=_STDOUT, metavar="FILE", help=text)
    add("--plot", type=_file_to_write, metavar="FILE", help="draw them, as .png, .svg or .pdf")


def _check_outputs(arguments: argparse.Namespace) -> None:
    paths = [path for path in (arguments.json, arguments.csv, arguments.plot) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("--json, --csv and --plot each need a file of their own")
    for kind, path in (("json", arguments.json), ("csv", arguments.csv)):
        if path and format_named(path) and path.suffix.lower() not in (f".{kind}", ".txt"):
            raise ValueError(f"--{kind} would write {kind.upper()} under the name {path}")
    if arguments.plot:
        if arguments.plot.suffix.lower() not in _PLOT_SUFFIXES:
            raise ValueError(
                f"--plot needs a name that ends in .png, .svg or .pdf, not {arguments.plot}"
            )
        _plots.pyplot().switch_backend("agg")


def _save(results: Results, arguments: argparse.Namespace) -> None:
    for path, as_text in ((arguments.json, as_json), (arguments.csv, as_csv)):
        if path == _STDOUT:
            print(as_text(results), end="")
        elif path:
            sys.stdout.flush()  # The tables must come first if `path` is the same stream.
            with path.open("a" if names_a_stream(path) else "w") as file:
                file.write(as_text(results))
    if arguments.plot and results.rows:
        figure = results.plot()
        figure.savefig(arguments.plot)
        _plots.pyplot().close(figure)


def run(arguments: argparse.Namespace) -> int:
    _check_outputs(arguments)
    results, printed = Results(arguments.suite, {}, [], []), 0
    has_tables = _STDOUT not in (arguments.json, arguments.csv)

    def print_new_sections() -> None:
        nonlocal printed
        for section in sections(results)[printed:] if has_tables else ():
            print(section, end="\n\n", flush=True)
            printed += 1

    options = Options(*(getattr(arguments, option.name) for option in dataclasses.fields(Options)))
    try:
        if arguments.cores:
            _cores.run(results, options, arguments.cores, bars.is_watched(), print_new_sections)
        else:
            _harness.run(results, options, bars.is_watched(), print_new_sections)
    except BaseException:
        if results.rows:  # The rows so far may have taken minutes, so they are saved.
            results.notes.append("The run was cut short.")
            _save(results, arguments)
        raise
    for paragraph in closing(results):
        print(paragraph, file=sys.stdout if has_tables else sys.stderr)
    _save(results, arguments)
    return 0 if results.rows else 1
