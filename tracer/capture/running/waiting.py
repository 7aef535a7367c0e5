"""Waiting for what happens in a run: a fault in any descendant, the program's exit, or the time limit."""

from __future__ import annotations

import select
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tracer import recorder
from tracer.capture.gpu import sanitizer
from tracer.capture.running.program import NativeProgram
from tracer.capture.running.signals import ORPHANED, Signals

if TYPE_CHECKING:
    from tracer.debugger.targets import DebuggedProgram

_POLL_SECONDS = 0.02
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@dataclass(frozen=True)
class Ending:
    """What ended the run, or stopped all of it at a fault."""

    kind: Literal["exit", "interrupted", "timeout", "debugger", "sanitizer", "kill-on-fault"]
    pid: int
    status: int | None = None  # None while the program has not ended by itself


class Waiter:
    """`expected_stop` may claim a debugged program's stop as its own doing; the program then goes on.

    `pass_signal` is given each signal that is meant for the program.
    """

    def __init__(
        self,
        program: NativeProgram | DebuggedProgram,
        signals: Signals,
        listener: recorder.Listener,
        timeout: float | None,
        sanitizer_logs: Path | None,
        expected_stop: Callable[[str], bool],
        pass_signal: Callable[[int], None],
    ) -> None:
        self._program, self._signals, self._listener = program, signals, listener
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._sanitizer_logs, self._expected_stop = sanitizer_logs, expected_stop
        self._pass_signal = pass_signal
        self._is_orphaned = False
        self.ending: Ending | None = None
        self.asked_to_end: tuple[int, float] | None = None  # the latest signal, and when it came

    @property
    def is_hurried(self) -> bool:
        """Once the process that the launcher waits for has been killed, nobody is waiting."""
        return self.asked_to_end is not None and not self._is_orphaned

    def wait(self, *, is_busy: bool, also: list[int]) -> recorder.Notice | None:
        """Returns soon if `is_busy`, and else when anything has happened or one of `also` is readable.

        It may set `ending`.
        """
        program = self._program
        debugged = None if self.ending or isinstance(program, NativeProgram) else program
        if debugged:
            self._follow_debugger(debugged)
        status = None if self.ending else program.status()
        remaining = None if self._deadline is None or is_busy else max(self._deadline - time.monotonic(), 0)
        polls = is_busy or debugged or self._sanitizer_logs
        seconds = 0 if status is not None else _POLL_SECONDS if polls else remaining
        watched = [self._signals.fileno(), self._listener.fileno(), *also]
        watched += debugged.gpu.channel.descriptors() if debugged else []
        if self._listener.fileno() in select.select(watched, [], [], seconds)[0]:
            return self._listener.accept()
        self._take_signals(forward=status is None and not (self.ending and self.ending.status is not None))
        self.ending = self.ending or self._ending(status, is_late=remaining == 0)
        return None

    def _follow_debugger(self, program: DebuggedProgram) -> None:
        while stop := program.poll():
            if not self._expected_stop(stop) and stop == "gpu":
                self.ending = Ending("debugger", program.pid)
                return
            program.resume()

    def _take_signals(self, *, forward: bool) -> None:
        for number, from_terminal in self._signals.pending():
            if number == ORPHANED:
                self._is_orphaned = True
                continue
            if number in _ENDING_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:
                self.asked_to_end = number, time.monotonic()
            if forward and not (from_terminal and self._program.shares_terminal):
                self._pass_signal(number)

    def _ending(self, status: int | None, *, is_late: bool) -> Ending | None:
        pid = self._program.pid
        if self._sanitizer_logs and (error := sanitizer.first_error(self._sanitizer_logs)):
            return Ending("sanitizer", sanitizer.erring_process(error, self._sanitizer_logs) or pid)
        if self._is_orphaned:
            return Ending("interrupted", pid, 128 + signal.SIGKILL)
        if status is not None:
            return Ending("interrupted" if self.asked_to_end and status else "exit", pid, status)
        return Ending("timeout", pid) if is_late else None
