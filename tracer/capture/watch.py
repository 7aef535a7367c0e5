"""Waiting for whatever ends a run: a fault in any descendant, the program's exit, or the time limit."""

import select
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tracer import processes, recorder
from tracer.capture import sanitizer
from tracer.capture.program import NativeProgram
from tracer.capture.signals import Signals
from tracer.debugger.targets import DebuggedProgram

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Ending:
    # "exception": the GPU is stopped. "fatal": a driver call returned a fatal error, and it may not be.
    kind: Literal["exit", "interrupted", "timeout", "exception", "fatal", "sanitizer"]
    pid: int
    status: int | None = None


class Watch:
    def __init__(self, signals: Signals, listener: recorder.Listener, timeout: float | None) -> None:
        self._signals = signals
        self._listener = listener
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._received: set[int] = set()
        self._notices: list[recorder.Notice] = []  # each holds its process until it is closed

    def close(self) -> None:
        for notice in self._notices:
            notice.close()

    def native(self, program: NativeProgram, sanitizer_logs: Path | None) -> Ending:
        while True:
            if sanitizer_logs and (error := sanitizer.first_error(sanitizer_logs)):
                return Ending("sanitizer", error.pid)
            if ending := self._wait(program, [], _POLL_SECONDS if sanitizer_logs else None):
                error = sanitizer.first_error(sanitizer_logs) if sanitizer_logs else None
                return Ending("sanitizer", error.pid) if error else ending

    def debugged(self, program: DebuggedProgram, expected_stop: Callable[[str], bool]) -> Ending:
        """`expected_stop` may claim a stop as its own doing; the program then goes on."""
        while True:
            if stop := program.poll():
                if not expected_stop(stop) and stop == "gpu":
                    return Ending("exception", program.pid)
                program.resume()
            elif ending := self._wait(program, program.gpu.channel.descriptors(), _POLL_SECONDS):
                return ending

    def _wait(
        self, program: NativeProgram | DebuggedProgram, descriptors: list[int], longest: float | None
    ) -> Ending | None:
        status = program.status()
        remaining = None if self._deadline is None else max(self._deadline - time.monotonic(), 0)
        seconds = min((s for s in (longest, remaining) if s is not None), default=None)
        watched = [self._signals.fileno(), self._listener.fileno(), *descriptors]
        ready = select.select(watched, [], [], seconds if status is None else 0)[0]
        if self._listener.fileno() in ready and (notice := self._listener.accept()):
            self._notices.append(notice)
            return Ending(notice.kind, notice.pid)
        for number, from_terminal in self._signals.pending():
            self._received.add(number)
            if status is None and not (from_terminal and program.shares_terminal):
                processes.send(program.pid, number)
        if status is not None:
            asked_to_end = self._received & {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
            return Ending("interrupted" if asked_to_end and status else "exit", program.pid, status)
        return Ending("timeout", program.pid) if remaining == 0 else None
