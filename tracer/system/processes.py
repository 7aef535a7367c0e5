"""Linux process control that keeps anything tracer starts from outliving it."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PTRACE_TRACEME, _PTRACE_ATTACH = 0, 16
_END_SECONDS = 10
_ENDED_CHILD = os.WEXITED | os.WNOHANG | os.WNOWAIT
_libc = ctypes.CDLL(None, use_errno=True)


def die_with_parent(number: int = signal.SIGKILL) -> None:
    """For a child, between fork and exec."""
    _libc.prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def adopt_orphans() -> None:
    """Keeps every descendant below this process, where it can be found, attached to and ended."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def may_attach() -> bool:
    """Tries it, as Yama, seccomp and sandboxes can each forbid it."""
    with subprocess.Popen(["/bin/sh"], stdin=subprocess.PIPE) as probe:
        allowed = bool(_libc.ptrace(_PTRACE_ATTACH, probe.pid, None, None) == 0)
        if allowed:
            os.waitpid(probe.pid, os.WUNTRACED)
        probe.kill()
    return allowed


def may_trace_children() -> bool:
    """Whether a debugger may start a program, which some sandboxes allow while they forbid attaching."""
    child = os.fork()
    if child == 0:
        os._exit(_libc.ptrace(_PTRACE_TRACEME, 0, None, None) != 0)
    return os.waitpid(child, 0)[1] == 0


def inheritable_descriptors() -> list[int]:
    """Those that tracer was given, as Python marks its own to close on exec."""
    found = []
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # the listing's own
            found += [descriptor] if os.get_inheritable(descriptor) else []
    return found


def descendants(root: int) -> list[int]:
    """Those that have not ended yet, parents first."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            state, parent = stat.read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(stat.parent.name))
    found = list(children.get(root, ()))
    for pid in found:
        found.extend(children.get(pid, ()))
    return found


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def kill_group(leader: int) -> None:
    """Of a child that has not been waited for. Its own children are adopted, and are waited for here."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-leader, 0)


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


class Family:
    """The processes that start below this one from now on."""

    def __init__(self) -> None:
        self._strangers: set[int] = set()
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_ALL, 0, _ENDED_CHILD)
            self._strangers = set(descendants(os.getpid()))

    def reap(self, sparing: int | None = None) -> None:
        """Collects the orphans that were adopted and have ended."""
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, _ENDED_CHILD):
                if ended.si_pid == sparing or ended.si_pid in self._strangers:
                    return
                os.waitpid(ended.si_pid, 0)

    def kill(self, sparing: int | None = None) -> bool:
        """Parents first, so that no script sees its child die and goes on. False when none was left."""
        spared = self._strangers | ({sparing, *descendants(sparing)} if sparing else set())
        doomed = [pid for pid in descendants(os.getpid()) if pid not in spared]
        for pid in doomed:
            send(pid, signal.SIGKILL)
        return bool(doomed)

    def end(self) -> None:
        """Kills them all, and waits until the GPU is free of them."""
        deadline = time.monotonic() + _END_SECONDS
        while self.kill() and time.monotonic() < deadline:
            time.sleep(0.005)
        self.reap()


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode
