"""A line of status that shows only when work is slow, only on a terminal, and leaves no trace."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from typing import TextIO

from tracer.report.wording import visible

_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_SPINNER = "|/-\\"
_ERASE_LINE = "\r\x1b[K"


class Progress:
    """`update("")` takes the line away until the next update, so that something else can be printed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._text = ""
        self._since = 0.0
        self._drawn = False
        self._lock = threading.Lock()
        self._done = threading.Event()
        self._painter: threading.Thread | None = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._done.set()
        self.update("")

    def update(self, text: str) -> None:
        with self._lock:
            if not self._text:
                self._since = time.monotonic()
            self._text = visible(text)
            if self._drawn and not text:
                self._drawn = False
                self._write(_ERASE_LINE)
        # The thread starts late, as a process that has one cannot safely run code after a fork.
        if text and self._painter is None and self._stream.isatty() and os.environ.get("TERM") != "dumb":
            self._painter = threading.Thread(target=self._paint, daemon=True)
            self._painter.start()

    def _paint(self) -> None:
        while not self._done.wait(_REDRAW_SECONDS):
            with self._lock, contextlib.suppress(OSError):
                elapsed = time.monotonic() - self._since
                if self._text and elapsed >= _DELAY_SECONDS:
                    spinner = _SPINNER[int(elapsed / _REDRAW_SECONDS) % len(_SPINNER)]
                    columns = os.get_terminal_size(self._stream.fileno()).columns or 80
                    self._drawn = True
                    self._write(_ERASE_LINE + f"{spinner} {self._text} ({elapsed:.0f} s)"[: columns - 1])

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._stream.write(text)
            self._stream.flush()
