"""Signals that reach tracer while it stands between the user and the program."""

import ctypes
import os
import signal
import struct
from collections.abc import Iterator

FORWARDED = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
ORPHANED = signal.SIGRTMAX  # the process that the launcher knows as tracer has been killed
SI_KERNEL, _SI_QUEUE = 0x80, -1
_SIGINFO_BYTES = 128


class Signals:
    """Takes them from a signalfd, which tells a terminal's signal from one that `kill` sent."""

    def __init__(self) -> None:
        watched = {*FORWARDED, signal.SIGCHLD, ORPHANED}
        self._original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
        # Were it left ignored, the kernel would throw the program's status away.
        self._on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = sum(1 << (number - 1) for number in watched).to_bytes(_SIGINFO_BYTES, "little")
        self._descriptor: int = ctypes.CDLL(None).signalfd(-1, mask, os.O_CLOEXEC | os.O_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def pending(self) -> Iterator[tuple[int, bool]]:
        """Each signal, and whether a terminal sent it, and so to the whole foreground group.

        A parent that shelters tracer queues the terminal's signals, and sends the others.
        """
        while True:
            try:
                number, _, code, sender = struct.unpack_from(
                    "IiiI", os.read(self._descriptor, _SIGINFO_BYTES)
                )
            except BlockingIOError:
                return
            if number != signal.SIGCHLD:
                yield number, code == SI_KERNEL or (code == _SI_QUEUE and sender == os.getppid())

    def close(self) -> None:
        list(self.pending())
        os.close(self._descriptor)
        self.restore()

    def restore(self) -> None:
        """Puts back what tracer was started with; also for a child, between fork and exec."""
        signal.signal(signal.SIGCHLD, self._on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._original_mask)
