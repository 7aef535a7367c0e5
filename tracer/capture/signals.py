"""Signals that reach tracer while it stands between the user and the program."""

import ctypes
import os
import signal
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

FORWARDED = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_SI_KERNEL = 0x80
_SIGINFO_BYTES = 128


class Signals:
    """Takes them from a signalfd, which tells a terminal's signal from one that `kill` sent."""

    def __init__(self) -> None:
        watched = {*FORWARDED, signal.SIGCHLD}
        self._original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
        # Were it left ignored, the kernel would throw the program's status away.
        self._on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = sum(1 << (number - 1) for number in watched).to_bytes(_SIGINFO_BYTES, "little")
        self._descriptor: int = ctypes.CDLL(None).signalfd(-1, mask, os.O_CLOEXEC | os.O_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def pending(self) -> Iterator[tuple[int, bool]]:
        """Each signal, and whether a terminal sent it, and so to the whole foreground group."""
        while True:
            try:
                number, _, code = struct.unpack_from("Iii", os.read(self._descriptor, _SIGINFO_BYTES))
            except BlockingIOError:
                return
            if number != signal.SIGCHLD:
                yield number, code == _SI_KERNEL

    @contextmanager
    def first_interrupt_calls(self, action: Callable[[], object]) -> Iterator[None]:
        """From here on Ctrl-C is heard. A launcher's SIGTERM is not: it comes as soon as one rank fails."""
        usual = signal.getsignal(signal.SIGINT)

        def once(*_: object) -> None:
            signal.signal(signal.SIGINT, usual)
            action()

        if usual != signal.SIG_IGN:
            signal.signal(signal.SIGINT, once)
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def close(self) -> None:
        list(self.pending())
        os.close(self._descriptor)
        self.restore()

    def restore(self) -> None:
        """Puts back what tracer was started with; also for a child, between fork and exec."""
        signal.signal(signal.SIGCHLD, self._on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._original_mask)
