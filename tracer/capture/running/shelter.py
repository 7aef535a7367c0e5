"""Keeping a rank's evidence when its launcher kills the rank's whole process group.

Open MPI does so as soon as any other rank fails. So tracer splits in two. The process that the launcher
started stays in the group, and only passes on signals and the exit status. Its child does the work, outside.
"""

import ctypes
import os
import signal
from typing import NoReturn

from tracer.capture.running.signals import FORWARDED, ORPHANED, SI_KERNEL
from tracer.system import processes


def leave_launchers_group() -> int:
    """Returns in the child, with the group that it has left. The child gets ORPHANED if its parent dies."""
    group, parent, relayed = os.getpgrp(), os.getpid(), {*FORWARDED, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, relayed)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if child := os.fork():
        _relay(child, relayed)
    os.setpgid(0, 0)
    processes.die_with_parent(ORPHANED)
    if os.getppid() != parent:
        os._exit(128 + signal.SIGKILL)
    signal.signal(signal.SIGCHLD, on_child)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return group


def _relay(child: int, relayed: set[signal.Signals]) -> NoReturn:
    while True:
        received = signal.sigwaitinfo(relayed)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            os._exit(processes.shell_status(os.waitstatus_to_exitcode(status)))
        if received.si_code == SI_KERNEL:
            ctypes.CDLL(None).sigqueue(child, received.si_signo, None)
        elif received.si_signo != signal.SIGCHLD:
            processes.send(child, received.si_signo)
