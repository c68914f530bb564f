"""Replaces a file all at once, or not at all.

The new contents go to a draft in the same folder, which is renamed over the file once complete.
"""

import contextlib
import errno
import os
import re
import secrets
import signal
import stat
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

_NEW_FILE_MODE = 0o666
_MAX_LINK_COUNT = 40  # Linux follows at most this many symbolic links in a path.


def _exit(number: int, _: FrameType | None) -> None:
    raise SystemExit(128 + number)


@contextlib.contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise SystemExit in the block, so they clean up as Ctrl-C does."""
    is_main = threading.current_thread() is threading.main_thread()
    polite = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    with contextlib.ExitStack() as stack:
        for number in polite:
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, _exit))
        yield


def _open_nameless(folder: Path) -> int | None:
    """Return the descriptor of a new unnamed file in `folder`, or None if that is unsupported.

    An unnamed file disappears with its process, however the process ends.
    """
    if not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, _NEW_FILE_MODE)
    except OSError:
        return None


def names_a_stream(path: Path) -> bool:
    """Return whether `path` stands for an open descriptor, as /dev/stdout does."""
    for _ in range(_MAX_LINK_COUNT):
        folder = os.path.realpath(path.parent)
        if re.fullmatch(r"/proc/\d+(/task/\d+)?/fd", folder):
            return True
        if not path.is_symlink():
            break
        path = Path(folder, path.readlink())
    return False


def _earlier_status(path: Path) -> os.stat_result | None:
    """Return the status of the file to be replaced, or None if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file, so it cannot be replaced")
    if not os.access(path, os.W_OK):  # A rename would ignore the file's own permissions.
        raise PermissionError(errno.EACCES, "it is read-only")
    return status


def _inherit(descriptor: int, earlier: os.stat_result) -> None:
    """Give the new file the permissions of the earlier one, and its owners where allowed."""
    for owner in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
        with contextlib.suppress(OSError):  # Not everyone may give a file away.
            os.fchown(descriptor, *owner)
    os.fchmod(descriptor, stat.S_IMODE(earlier.st_mode))


def _sync_folder(folder: Path) -> None:
    """Flush `folder` so that a rename survives a power cut.

    The rename has already succeeded, so a failure here is ignored.
    """
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write. That file replaces `path` if the block ends without an error."""
    path = Path(os.path.realpath(path))  # A symbolic link stays, and its target is replaced.
    earlier = _earlier_status(path)
    draft = path.with_name(f"gpusort-{secrets.token_hex(8)}.unfinished")
    with unwinding_on_signals(), contextlib.ExitStack() as stack:
        stack.callback(draft.unlink, missing_ok=True)
        descriptor, writable = _open_nameless(path.parent), draft
        if descriptor is None:
            flags = os.O_CREAT | os.O_EXCL | os.O_RDWR
            descriptor = os.open(draft, flags, 0o600 if earlier else _NEW_FILE_MODE)
        else:
            writable = Path(f"/proc/self/fd/{descriptor}")
        stack.callback(os.close, descriptor)
        yield writable
        if earlier:
            _inherit(descriptor, earlier)
        os.fsync(descriptor)
        if writable != draft:
            # os.link follows the /proc link only if it is given a folder's descriptor. Any
            # descriptor will do, because an absolute path ignores it.
            os.link(writable, draft, src_dir_fd=descriptor, follow_symlinks=True)
        draft.replace(path)
        _sync_folder(path.parent)
