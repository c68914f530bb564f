"""Runs a suite on fewer cores, for `gpusort bench --cores`.

gpusort, BLAS and Polars each size their threads once, by the cores that they find. So each count
gets a new process, which is confined to its cores before it imports anything.
"""

import multiprocessing
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from .._cli.replacement import unwinding_on_signals
from .._core import host
from .._core.errors import Error
from . import _harness
from ._interpreter import start_python
from ._options import Options
from ._results import Results
from ._tables import cores_name

# The child ignores Ctrl-C. The parent ends it, so only one signal meets its cleaning up.
_CHILD = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.sched_setaffinity(0, map(int, sys.argv[2:]))
from gpusort.bench._cores import serve
serve(int(sys.argv[1]))
"""


def serve(descriptor: int) -> None:
    """Run the suite that the parent asks for. Send the results after each table, and any error."""
    with Connection(descriptor) as parent:
        suite, options, shows_bars = parent.recv()
        results, failure = Results(suite, {}, [], []), None
        try:
            _harness.run(results, options, shows_bars, lambda: parent.send((results, None)))
        except Exception as error:
            failure = error
        parent.send((results, failure))


def _reports(
    suite: str, options: Options, shows_bars: bool, count: int
) -> Generator[Results, None, None]:
    """Yield the results so far of a child with `count` cores, each time that it sends them."""
    cores = sorted(os.sched_getaffinity(0))[:count]
    ours, theirs = multiprocessing.Pipe()
    with theirs:
        child = start_python(_CHILD, theirs.fileno(), *cores, pass_fds=[theirs.fileno()])
    with ours, child:
        try:
            with suppress(EOFError, ConnectionResetError):  # The child has ended.
                ours.send((suite, options, shows_bars))
                while True:
                    results, failure = ours.recv()
                    yield results
                    if failure:
                        raise failure
            if child.wait():
                raise Error(f"the run on {cores_name(count)} ended with status {child.returncode}")
        finally:
            child.terminate()


def run(
    results: Results,
    options: Options,
    counts: Sequence[int],
    shows_bars: bool,
    on_table: Callable[[], None],
) -> None:
    """As `_harness.run`, once for each count. The run with the most cores describes the machine."""
    if max(counts) > (usable := host.usable_cores()):
        raise ValueError(f"--cores asks for {max(counts)}, but this process may use only {usable}")
    for count in sorted(set(counts), reverse=True):
        name, row_count, note_count = cores_name(count), len(results.rows), len(results.notes)
        reports = _reports(results.suite, options, shows_bars, count)
        with unwinding_on_signals(), closing(reports):
            for part in reports:
                results.machine = results.machine or part.machine
                results.rows[row_count:] = [
                    row | {"table": f"{row['table']}, {name}", "cores": count} for row in part.rows
                ]
                results.notes[note_count:] = [f"On {name}: {note}" for note in part.notes]
                if part.rows:
                    on_table()
