"""Private folders under TMPDIR. Those of a tracer that was killed are removed by the next one."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tracer.errors import TracerError

ROOM_REMEDY = "set TMPDIR to a folder with free space"
# Some cluster file systems keep locks apart for each host.
_PREFIX = f"tracer-{os.uname().nodename.partition('.')[0]}-"
_LOCK = ".in-use"
_LEAST_ROOM_BYTES = 4 << 20
_in_use: set[Path] = set()


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    with contextlib.ExitStack() as cleanup:
        try:
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).absolute()
            _in_use.add(folder)
            cleanup.callback(_in_use.discard, folder)
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            lock = cleanup.enter_context((folder / "lock").open("w"))
        except OSError as error:
            raise TracerError(f"cannot make a temporary folder: {error.strerror}", ROOM_REMEDY) from error
        with contextlib.suppress(OSError):  # where there are no locks, the folder is never taken for stale
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "lock").rename(folder / _LOCK)
        yield folder


def remove_folders_in_use() -> None:
    """For an exit that does not wait for other threads."""
    for folder in list(_in_use):
        shutil.rmtree(folder, ignore_errors=True)


def remove_stale_folders() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if folder.lstat().st_uid == os.getuid():
                with (folder / _LOCK).open("r+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)


def lack_of_room() -> str | None:
    """The likely reason why something is missing from a private folder."""
    with contextlib.suppress(OSError):
        if shutil.disk_usage(folder := tempfile.gettempdir()).free < _LEAST_ROOM_BYTES:
            return f"there was no room in {folder}; {ROOM_REMEDY}"
    return None
