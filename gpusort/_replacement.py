"""Replacing a file all at once, or not at all."""

import contextlib
import os
import secrets
import signal
import stat
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

_NEW_FILE_MODE = 0o666


def _exit(number: int, _: FrameType | None) -> None:
    raise SystemExit(128 + number)


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Lets a polite kill clean up as Ctrl-C does."""
    is_main = threading.current_thread() is threading.main_thread()
    polite = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    with contextlib.ExitStack() as stack:
        for number in polite:
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, _exit))
        yield


def _open_nameless(folder: Path) -> int | None:
    """Such a file goes with its process, however that ends. Not every file system has them."""
    if not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, _NEW_FILE_MODE)
    except OSError:
        return None


def _earlier_mode(path: Path) -> int | None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise ValueError(f"{path} is not a regular file, so it cannot be replaced")
    return stat.S_IMODE(mode)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which takes the place of `path` if the block ends without an error."""
    path = Path(os.path.realpath(path))  # A link stays, and its target is replaced.
    mode, draft = _earlier_mode(path), path.with_name(f".gpusort-{secrets.token_hex(8)}")
    with _unwinding_on_signals(), contextlib.ExitStack() as stack:
        stack.callback(draft.unlink, missing_ok=True)
        descriptor, writable = _open_nameless(path.parent), draft
        if descriptor is None:
            flags = os.O_CREAT | os.O_EXCL | os.O_RDWR
            descriptor = os.open(draft, flags, _NEW_FILE_MODE if mode is None else mode | 0o600)
        else:
            writable = Path(f"/proc/self/fd/{descriptor}")
        stack.callback(os.close, descriptor)
        yield writable
        if mode is not None:
            os.fchmod(descriptor, mode)
        os.fsync(descriptor)
        if writable != draft:
            # Python follows the link only if given a descriptor, which an absolute path ignores.
            os.link(writable, draft, src_dir_fd=descriptor, follow_symlinks=True)
        draft.replace(path)
