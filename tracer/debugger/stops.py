"""cuda-gdb stops a process by sending each thread a SIGSTOP. Some of those get lost, or are left over."""

import ctypes
import glob
import os
import re
import signal
import time
from collections.abc import Iterator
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

        A stop that it does not expect would break off its attach. So at this look and the last it must be
        waiting, with part of the process standing still: when it lets the process run, it lets all of it.
        """
        if time.monotonic() < self._next_look:
            return []
        self._next_look = time.monotonic() + _STILL_SECONDS
        alive = [thread for thread in _threads_of(self._pid) if thread.state not in "ZX"]
        running = [thread for thread in alive if thread.debugger and thread.state != "t"]
        lost = [thread.id for thread in running if not thread.has_pending_stop]
        stopped = [(thread.id, thread.sleeps) for thread in alive if thread.state == "t"]
        is_stalled = lost and len(running) < len(alive) and _is_waiting(running[0].debugger)
        seen, self._last_seen = self._last_seen, (lost, stopped) if is_stalled else None
        if not is_stalled or seen != self._last_seen:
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
    sleeps: int  # it grows with each new stop


def _threads_of(pid: int) -> Iterator[_Thread]:
    # Path.glob raises if the process is reaped while its threads are listed.
    for path in glob.glob(f"/proc/{pid}/task/*/status"):
        status = dict(re.findall(r"^(\w+):\t(\w+)", _read(path).decode(errors="replace"), re.M))
        if status:
            pending = int(status.get("SigPnd", "0"), 16) | int(status.get("ShdPnd", "0"), 16)
            yield _Thread(
                id=int(status["Pid"]),
                state=status["State"],
                debugger=int(status["TracerPid"]),
                has_pending_stop=bool(pending >> (signal.SIGSTOP - 1) & 1),
                sleeps=int(status.get("voluntary_ctxt_switches", "0")),
            )


def _is_waiting(debugger: int) -> bool:
    return _read(f"/proc/{debugger}/syscall").partition(b" ")[0] in _WAITING_CALLS


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:  # it has ended
        return b""
