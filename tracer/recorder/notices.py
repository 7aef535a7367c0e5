"""The controller's end of the socket on which a recorded process reports a fault."""

import contextlib
import os
import socket
import struct
from pathlib import Path
from typing import Literal

from tracer.errors import TracerError

NoticeKind = Literal["exception", "core", "fatal"]

_SOCKET = "notices"
_KINDS: dict[bytes, NoticeKind] = {b"e": "exception", b"c": "core", b"f": "fatal"}
_CREDENTIALS = struct.Struct("iII")
_KIND_TIMEOUT = 2.0  # the byte follows the connection at once, unless the process was stopped between


class Notice:
    """A process that is held at a fault, until the notice is released or collected.

    `exception`: the driver waits for a debugger. `core`: it is writing a core. `fatal`: a call returned an
    error that ends its context.
    """

    def __init__(self, kind: NoticeKind, pid: int, connection: socket.socket) -> None:
        self.kind = kind
        self.pid = pid
        self._connection = connection

    def release(self, error: int | None = None) -> None:
        """Lets the process go on. If its driver is armed, its calls then fail: with the error that it
        has given, or with `error`, or with the likeliest. No debugger may still be attached."""
        with contextlib.suppress(OSError):  # it has ended, or been released, already
            self._connection.send(struct.pack("H", error or 0), socket.MSG_NOSIGNAL)
        self._connection.close()


class Listener:
    def __init__(self, directory: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            folder = os.open(directory, os.O_PATH | os.O_DIRECTORY)
            try:
                (directory / _SOCKET).unlink(missing_ok=True)
                # Through a descriptor, since the directory's own path may not fit in a socket address.
                self._socket.bind(f"/proc/self/fd/{folder}/{_SOCKET}")
            finally:
                os.close(folder)
        except OSError as error:
            self._socket.close()
            raise TracerError(
                f"cannot make a socket in {directory}: {error.strerror}", "set TMPDIR to a local folder"
            ) from error
        self._socket.listen(socket.SOMAXCONN)
        self._socket.setblocking(False)

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def fileno(self) -> int:
        """Readable when a notice is waiting."""
        return self._socket.fileno()

    def accept(self) -> Notice | None:
        """The next notice. None when there is none, or its sender ended before saying what it was."""
        try:
            connection, _ = self._socket.accept()
        except BlockingIOError:
            return None
        connection.settimeout(_KIND_TIMEOUT)
        with contextlib.suppress(OSError):
            if kind := _KINDS.get(connection.recv(1)):
                credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
                return Notice(kind, _CREDENTIALS.unpack(credentials)[0], connection)
        connection.close()
        return None
