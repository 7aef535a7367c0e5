"""Files that appear whole or not at all."""

import os
import threading
from pathlib import Path

_writing = threading.Lock()


def replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    partial = path.with_name(f".tracer-{os.urandom(6).hex()}.partial")
    with _writing:
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def stop_writing() -> None:
    """For an exit that does not wait for other threads: lets one write end, and no other begin."""
    _writing.acquire()
