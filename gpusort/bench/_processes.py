"""The suite "processes": times whole scripts, from the interpreter's start to its exit.

A script imports its library, loads an array from a file and sorts it. So it pays what the other
suites warm away: the import, the start of CUDA, fresh pages and the exit.
"""

import functools
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

import numpy as np

from .._arrays.numpy_sort import may_missort
from .._cli.replacement import unwinding_on_signals
from .._core import host
from . import _polars
from ._distributions import generate, usual_distribution
from ._interpreter import output_of
from ._options import ROUND_TRIP, Options
from ._suite import Setup, Step, Subject, Suite, powers_of_two
from ._timing import repeated, timed
from ._verification import spread, wrong_result

# The script prints JSON: a sample of its result, since checking all of it would add to the time, or
# else the reason why the sort was refused.
_SCRIPT = """
import sys, numpy
{imports}
a = numpy.load(sys.argv[1])
try:
    for _ in range({call_count}):
        result = {call}
except (MemoryError, Warning) as refusal:
    import json
    print(json.dumps(str(refusal)))
else:
    print(result[{sample}].tolist())
"""
_SAMPLE_COUNT = 1000
# A fallback would time NumPy under gpusort's name.
_IMPORT_GPUSORT = (
    "import gpusort, warnings; warnings.simplefilter('error', gpusort.FallbackWarning)"
)

_CALL_COUNTS = {"sort_once": 1, "sort_repeatedly": 200}
_DEFAULT_SIZES = {
    "sort_once": powers_of_two(10, 14, 17, 20, 22, 24, 26, 28),
    "sort_repeatedly": powers_of_two(14, 17, 22),
}
# Without a GPU there is little to learn from waiting for scripts that sort more keys than this.
_MAX_DEFAULT_KEYS_ON_CPU = 1 << 22
# The file, the array, two results and a library's scratch take this multiple of the keys' size.
_RAM_PER_KEY_BYTE = 6
# The first run fills the caches of files. If it takes this long they hardly count, and it is kept.
_SLOW_SECONDS = 3
# A process's time varies more than a call's, so a trial gets as long as this many other figures.
_FIGURES_PER_TRIAL = 30
_MAX_RUNS = 11


class _Trial:
    def __init__(self, subject: Subject, file: Path, setup: Setup) -> None:
        self.subject, self.file, self.setup = subject, file, setup
        self.case = f"{subject.function} of {subject.size} {subject.distribution} {subject.dtype}"
        self.sample = spread(subject.size, _SAMPLE_COUNT)
        keys = generate(subject.distribution, subject.dtype, subject.size)
        np.save(file, keys)
        keys.sort(stable=may_missort(keys.dtype))
        self.expected = keys[self.sample].tolist()

    def _run(self, imports: str, call: str) -> str:
        count = _CALL_COUNTS[self.subject.function]
        code = _SCRIPT.format(imports=imports, call_count=count, call=call, sample=self.sample)
        return output_of(code, self.file)

    def _run_ours(self, device: object) -> str:
        return self._run(_IMPORT_GPUSORT, f"gpusort.sort(a, device='{device}')")

    def _time_once(self, name: str, run: Callable[[], str]) -> float:
        output, seconds = timed(run)
        if isinstance(answer := json.loads(output), str):
            raise MemoryError(answer)  # It becomes a note.
        if answer != self.expected:
            raise wrong_result(name, self.case)
        return seconds

    def _scripts(self) -> dict[str, Callable[[], str]]:
        scripts = self.setup.on_each_device(self._run_ours)
        scripts["numpy"] = functools.partial(self._run, "", "numpy.sort(a)")
        if self.setup.polars:
            call = "polars.Series(a).sort().to_numpy()"
            scripts[_polars.NAME] = functools.partial(self._run, "import polars", call)
        return scripts

    def time_all(self) -> None:
        """The scripts take turns, since a machine's speed drifts by more than they differ."""
        waiting = self._scripts()
        times: dict[str, list[float]] = {name: [] for name in waiting}

        def time_each() -> float:
            began = perf_counter()
            for name in list(waiting):
                run = waiting.pop(name)
                with self.setup.noting_failure(name, self.case):
                    times[name].append(self._time_once(name, run))
                    if times[name][0] <= _SLOW_SECONDS:
                        waiting[name] = run
            return (perf_counter() - began) / _FIGURES_PER_TRIAL

        time_each()
        repeated(time_each, _MAX_RUNS)
        for name, seconds in times.items():
            if kept := seconds[1:] or [first for first in seconds if first > _SLOW_SECONDS]:
                self.setup.record(self.subject, name, kept, is_resident=False)


def _measure(subject: Subject, setup: Setup) -> None:
    with (
        setup.noting_failure("gpusort", f"{subject.function} of {subject.size} {subject.dtype}"),
        unwinding_on_signals(),
        tempfile.TemporaryDirectory(prefix="gpusort-") as folder,
    ):
        _Trial(subject, Path(folder, "keys.npy"), setup).time_all()


def _steps(options: Options, setup: Setup) -> Iterator[Step]:
    for function in filter(options.wants, _CALL_COUNTS):
        count = _CALL_COUNTS[function]
        for dtype in options.dtypes or ["float32"]:
            largest = host.usable_ram() // _RAM_PER_KEY_BYTE // np.dtype(dtype).itemsize
            largest = largest if setup.gpu else min(largest, _MAX_DEFAULT_KEYS_ON_CPU // count)
            name, how_often = usual_distribution(dtype), "once" if count == 1 else f"{count} times"
            title = f"a script that sorts {how_often}, {name} {dtype}"
            for size in options.sizes or [x for x in _DEFAULT_SIZES[function] if x <= largest]:
                subject = Subject(title, function, dtype, name, size, size)
                yield Step(title, functools.partial(_measure, subject, setup))


SUITE = Suite(
    list(_CALL_COUNTS),
    _steps,
    parts=[ROUND_TRIP],
    has_peers=False,
    cpu_peers=[_polars.NAME],
    has_link=False,
)
