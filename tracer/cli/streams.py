"""Standard streams that cannot change an exit status by being closed, full or unread."""

import contextlib
import io
import os
import sys
from typing import Any


class _Lossy(io.FileIO):
    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            return super().write(data)
        return len(data)


def make_safe() -> None:
    """What this opens is closed on exec, so a program still finds its streams as tracer did."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if sys.__stderr__ and sys.stderr is sys.__stderr__:
        buffer = io.BufferedWriter(_Lossy(sys.stderr.fileno(), "w", closefd=False))
        sys.stderr = io.TextIOWrapper(buffer, sys.stderr.encoding, "backslashreplace", line_buffering=True)
