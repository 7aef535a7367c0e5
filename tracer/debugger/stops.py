"""cuda-gdb stops a process by sending each thread a SIGSTOP. Some of those get lost, or are left over."""

import ctypes
import glob
import os
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from tracer.system import processes

_STILL_SECONDS = 0.4
# gdb waits for its threads to stop in rt_sigsuspend, wait4, select or pselect6, and otherwise in poll.
_IS_ARM = os.uname().machine == "aarch64"
_WAITING_CALLS = {b"133", b"260", b"72"} if _IS_ARM else {b"130", b"61", b"23", b"270"}
_TGKILL = 131 if _IS_ARM else 234


def remove_stop(pid: int) -> None:
    """In a thread that has an event of its own just then, the signal stays pending, and stops the whole
    process once the debugger is gone.

    A program may handle SIGCONT, so it gets one only if it needs it. A thread's state is listed before its
    signals, so a signal that is taken in between shows only in a second look.
    """
    if any(thread.has_pending_stop or thread.state == "T" for _ in range(2) for thread in _threads_of(pid)):
        processes.send(pid, signal.SIGCONT)


class LostStops:
    """A SIGCONT throws away those that are still pending, and cuda-gdb then waits for them for ever.

    Open MPI and Slurm send one before they end a job.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._next_look = 0.0
        self._last_seen: object = None

    def resend(self) -> list[int]:
        """To be called while cuda-gdb is silent. Returns the threads that were sent a stop.

        A stop that it does not expect would break off its attach. So it must have slept in one wait since the
        last look, with part of the process standing still: when it lets the process run, it lets all of it.
        """
        if time.monotonic() < self._next_look:
            return []
        self._next_look = time.monotonic() + _STILL_SECONDS
        alive = [thread for thread in _threads_of(self._pid) if thread.state not in "ZX"]
        running = [thread for thread in alive if thread.debugger and thread.state != "t"]
        lost = [thread.id for thread in running if not thread.has_pending_stop]
        wait = _wait_of(running[0].debugger) if lost and len(running) < len(alive) else None
        seen, self._last_seen = self._last_seen, (wait, lost)
        if wait is None or seen != (wait, lost):
            return []
        for thread in lost:
            ctypes.CDLL(None).syscall(*map(ctypes.c_long, (_TGKILL, self._pid, thread, signal.SIGSTOP)))
        return lost


@dataclass(frozen=True)
class _Thread:
    id: int
    state: str
    debugger: int
    has_pending_stop: bool


def _threads_of(pid: int) -> list[_Thread]:
    threads = []
    # Path.glob raises if the process is reaped while its threads are listed.
    for path in glob.glob(f"/proc/{pid}/task/*/status"):
        if fields := _status(path):
            pending = int(fields.get("SigPnd", "0"), 16) | int(fields.get("ShdPnd", "0"), 16)
            has_stop = bool(pending >> (signal.SIGSTOP - 1) & 1)
            threads.append(_Thread(int(fields["Pid"]), fields["State"], int(fields["TracerPid"]), has_stop))
    return threads


def _wait_of(debugger: int) -> str | None:
    """If it is waiting for a thread, how often it has slept, which tells one wait from the next."""
    if _read(f"/proc/{debugger}/syscall").partition(b" ")[0] not in _WAITING_CALLS:
        return None
    return _status(f"/proc/{debugger}/status").get("voluntary_ctxt_switches")


def _status(path: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+):\t(\w+)", _read(path).decode(errors="replace"), re.M))


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:  # it has ended
        return b""
