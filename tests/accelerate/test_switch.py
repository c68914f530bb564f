"""Turning `accelerate` on and off: nesting, threads, forks, pickles, IPython and `gpusort run`."""

import copy
import copyreg
import functools
import inspect
import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpusort

from ..core.test_process import IN_CHILD
from ..support import run_python, without_standin

REAL_SORT, REAL_MEDIAN = np.sort, np.median


def state():
    return {name: id(value) for name, value in vars(np).items()}, dict(copyreg.dispatch_table)


def caught(work):
    with gpusort.profile() as recorded:
        work()
    return [call.function for call in recorded.calls]


def is_on():
    return np.sort is not REAL_SORT


def test_it_nests_and_leaves_numpy_as_it_was(gpu):
    before, product, transform = state(), np.matmul, np.fft.fft
    with gpusort.accelerate():
        with pytest.raises(KeyError), gpusort.accelerate():
            raise KeyError
        kept = np.sort
        assert caught(lambda: kept(np.ones(2))) == ["sort"]
        assert (np.matmul, np.fft.fft) == (product, transform)
    assert state() == before
    assert caught(lambda: kept(np.ones(2))) == []


def test_blocks_may_end_in_any_order():
    first, second = gpusort.accelerate(), gpusort.accelerate()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert is_on()
    second.__exit__(None, None, None)
    assert not is_on()


def test_other_patches_survive(monkeypatch):
    def theirs(a):
        return "theirs"

    monkeypatch.setattr(np, "median", theirs)
    with gpusort.accelerate():
        assert np.median(np.ones(3)) == "theirs"
        np.sort = theirs
    found = np.sort, np.median
    np.sort = REAL_SORT
    assert found == (theirs, theirs)


def test_threads_turn_it_on_and_off_while_others_sort(gpu):
    def work(seed):
        a = np.random.default_rng(seed).permutation(20)
        with gpusort.accelerate():
            assert caught(lambda: np.sort(a)) == ["sort"]
        return np.sort(a).tolist()

    before = state()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(24))) == [list(range(20))] * 24
    assert state() == before


def test_it_holds_for_other_threads(gpu):
    found = []
    thread = threading.Thread(target=lambda: found.extend(caught(lambda: np.unique(np.ones(2)))))
    with gpusort.accelerate():
        thread.start()
        thread.join()
    assert found == ["unique"]


def test_a_replacement_passes_for_its_original():
    class Holder:
        pass

    signature = inspect.signature(np.median)
    with gpusort.accelerate():
        assert {REAL_MEDIAN: 1}[np.median] == {np.median: 1}[REAL_MEDIAN]
        assert np.median != np.sort
        assert inspect.signature(np.median) == signature
        for name in (
            "__name__",
            "__qualname__",
            "__module__",
            "__doc__",
            "__wrapped__",
            "_implementation",
        ):
            assert getattr(np.median, name) is getattr(REAL_MEDIAN, name)
        assert copy.deepcopy(np.median) is np.median
        Holder.method = np.median
        assert Holder().method.__func__ is np.median


def test_pickles_name_numpy_alone():
    plain = pickle.dumps(np.median)
    with gpusort.accelerate():
        kept = np.median
        assert pickle.dumps(np.median) == plain
        made_while_on = pickle.dumps([REAL_MEDIAN, functools.partial(np.sort, axis=0), np.stack])
        assert pickle.loads(made_while_on)[0] is pickle.loads(plain) is np.median
    median, sort, stack = pickle.loads(made_while_on)
    assert (median is np.median, sort.func is np.sort, stack is np.stack) == (True, True, True)
    assert pickle.loads(pickle.dumps(kept)) is np.median
    assert b"gpusort" not in made_while_on + pickle.dumps(kept)


def test_numpys_warnings_and_errors_name_the_callers_line():
    def outcome():
        with warnings.catch_warnings(record=True, action="always") as given:
            np.nanmedian(np.full((2, 2), np.nan), 0)
            np.nanquantile(np.empty(0), 0.5)
        with pytest.raises(ValueError, match="Quantiles") as raised:
            np.quantile(np.ones(2), 2)
        return [(w.filename, w.lineno) for w in given], [entry.name for entry in raised.traceback]

    expected = outcome()
    with gpusort.accelerate():
        assert outcome() == expected


def test_gpusort_itself_uses_the_real_numpy(gpu):
    a = np.arange(9.0)
    with gpusort.accelerate(), gpusort.profile() as recorded:
        gpusort.quantile(a, 0.5, device="cpu")
        gpusort.unique(a, device="cpu")
    assert [call.device for call in recorded.calls] == ["cpu", "cpu"]


def test_a_forked_child_falls_back_to_numpy(gpu):
    code = """
        real = np.sort
        def sort():
            with gpusort.accelerate(), gpusort.profile() as recorded:
                assert np.sort(np.array([2, 1])).tolist() == [1, 2]
            print(recorded.calls[0].device, np.sort is real, flush=True)
        sort()
        with gpusort.accelerate():
            print(in_child(sort))
    """
    found = run_python(
        IN_CHILD + code, GPUSORT_DEVICE="cuda", PYTHONWARNINGS="error::RuntimeWarning"
    )
    assert found == "cuda:0 True\ncpu False\n0"


def test_ipython_and_a_machine_with_no_gpu():
    code = """
        import warnings
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
        shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))
        warnings.simplefilter("error", RuntimeWarning)
        print(np.sort is real)
        for magic in ("load_ext", "reload_ext", "unload_ext"):
            shell.run_line_magic(magic, "gpusort")
            with gpusort.profile() as recorded:
                assert np.median(np.arange(2**20 + 1.0)) == 2**19
            print([call.device for call in recorded.calls])
        print(np.sort is real)
        with gpusort.accelerate(), gpusort.use_device("cuda"):
            try:
                np.sort(np.ones(2))
            except gpusort.DeviceUnavailableError:
                print("a named GPU is used or missed")
    """
    imports = "import numpy as np; real = np.sort; import gpusort"
    found = run_python(code, imports=imports, CUDA_VISIBLE_DEVICES="", **without_standin())
    assert found == "True\n['cpu']\n['cpu']\n[]\nTrue\na named GPU is used or missed"


SCRIPT = """
import pickle, sys, helper
from numpy import median, ones
def main():
    print(__name__, sys.argv[1:], median(ones(3)), pickle.loads(pickle.dumps(main)) is main)
    if "fail" in sys.argv:
        raise ValueError("the script's own")
    sys.exit(3)
main()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(*arguments, folder=tmp_path, prefix=("-m", "gpusort", "run")):
        command = [sys.executable, *prefix, *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    monkeypatch.setenv("PYTHONPATH", gpusort.__path__[0] + "/..", prepend=":")
    return run


def test_the_command_catches_a_scripts_calls(gpu, run, tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "helper.py").touch()
    monkeypatch.setenv("GPUSORT_DEVICE", "cuda")
    done = run("--profile", tmp_path / "script.py", "--profile", "-m", folder=tmp_path.parent)
    assert (done.returncode, done.stdout) == (3, "__main__ ['--profile', '-m'] 1.0 True\n")
    assert done.stderr.splitlines()[1].split()[:2] == ["median", "cuda:0"]
    done = run("-m", "script", "fail")
    assert done.returncode == 1
    assert done.stderr.splitlines()[1].startswith(f'  File "{tmp_path / "script.py"}", line 9')
    assert done.stderr.endswith("ValueError: the script's own\n")


OUTLIVING_SCRIPT = """
import atexit, pickle, sys
from concurrent.futures import ProcessPoolExecutor
def double(x):
    return 2 * x
if __name__ == "__main__":
    print(__file__, __package__, sys.argv, sys.path[0], type(__builtins__), type(__loader__))
    atexit.register(lambda: print(pickle.loads(pickle.dumps(double)) is double))
    pool = ProcessPoolExecutor(1)
    for x in range(6):
        pool.submit(double, x).add_done_callback(lambda done: print(done.result()))
"""


@pytest.mark.parametrize("arguments", [["tool/__main__.py"], ["tool"], ["-m", "tool"]])
def test_the_command_runs_a_script_as_python_does(run, tmp_path, arguments):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/__main__.py").write_text(OUTLIVING_SCRIPT)
    expected = run(*arguments, prefix=()).stdout
    assert expected.endswith("10\nTrue\n")
    assert run(*arguments).stdout == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name a script"), (["absent.py"], "absent.py"), (["-m", "absent"], "'absent'")],
)
def test_the_command_needs_a_script(run, arguments, message):
    done = run(*arguments)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert message in done.stderr
