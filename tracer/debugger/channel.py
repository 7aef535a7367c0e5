"""One cuda-gdb process, with its console on one pseudo-terminal and GDB/MI on another.

Attaching from an MI interpreter crashes cuda-gdb 13.0, so a target is always opened on the console and
MI is started beside it. Replies are matched by token: pygdbmi's controller waits on timers instead,
which costs 200 ms a command.
"""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
import tty
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pygdbmi.gdbmiparser import parse_response

from tracer import toolchain
from tracer.errors import DebuggerError
from tracer.processes import die_with_parent
from tracer.resources import bundled

COMMAND_SECONDS = 30.0
FOLDER_VARIABLE = "TRACER_PROMPT"
_CONSOLE_BYTES_KEPT = 1 << 16
_REMEDY = "try another release of cuda-gdb; `tracer doctor` shows which one is in use"

Record = dict[str, Any]


class RefusedError(DebuggerError):
    """cuda-gdb answered with an error, and is still usable."""


@dataclass(frozen=True)
class Reply:
    fields: Record
    text: str


def scratch_folder(pid: int) -> Path:
    """Where cuda-gdb writes each loaded cubin."""
    return Path(os.environ.get("TMPDIR", "/tmp"), "cuda-dbg", str(pid))


def parse_line(line: bytes) -> Record | None:
    """None for what is not MI: cuda-gdb 12.4 emits some, and so does a crash."""
    try:
        return parse_response(line.decode(errors="replace"))
    except (ValueError, IndexError, RecursionError):
        return None


class Channel:
    """cuda-gdb runs in a folder of its own, so that no command ever has to hold a user's path."""

    def __init__(
        self,
        opening: Sequence[str],
        links: Mapping[str, Path] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        program = toolchain.require("cuda-gdb")
        self.folder = Path(tempfile.mkdtemp(prefix="tracer-gdb-"))
        for name, target in (links or {}).items():
            (self.folder / name).symlink_to(target.absolute())
        self.console, console_end = os.openpty()
        self._mi, self._mi_end = os.openpty()
        tty.setraw(self._mi_end)
        self._unread = b""
        self._console_output = b""
        self._token = 0
        self.target_pid = 0
        self._failure: DebuggerError | None = None
        self._stops: list[Record] = []
        self._stream: list[str] = []
        commands = [*opening, f"new-ui mi {os.ttyname(self._mi_end)}"]
        self._process = subprocess.Popen(
            [
                program,
                "-q",
                "-nx",
                "-ix",
                bundled("gdbscripts/settings.gdb"),
                *(w for c in commands for w in ("-ex", c)),
            ],
            stdin=console_end,
            stdout=console_end,
            stderr=console_end,
            cwd=self.folder,
            env={
                **os.environ,
                "PATH": toolchain.search_path(),
                "DEBUGINFOD_URLS": "",
                FOLDER_VARIABLE: str(self.folder),
            },
            pass_fds=pass_fds,
            preexec_fn=_take_console,
        )
        os.close(console_end)

    @property
    def console_text(self) -> str:
        return self._console_output.decode(errors="replace").replace("\r", "")

    @property
    def usable(self) -> bool:
        return self._failure is None

    def descriptors(self) -> list[int]:
        return [self._mi, self.console]

    def wait_until_ready(self, seconds: float) -> None:
        """Input sent before MI has started would be flushed with the terminal's settings."""
        deadline = time.monotonic() + seconds
        while b"(gdb)" not in self._unread:
            self._receive_before(deadline, "opening the target")

    def command(self, text: str, seconds: float = COMMAND_SECONDS) -> Reply:
        if self._failure:
            raise self._failure
        self._token += 1
        os.write(self._mi, f"{self._token}{text}\n".encode())
        deadline = time.monotonic() + seconds
        first_text = len(self._stream)
        while (result := self._next_result()) is None:
            self._receive_before(deadline, f"`{text}`")
        output = "".join(self._stream[first_text:])
        del self._stream[first_text:]
        fields = result["payload"] or {}
        if result["message"] == "error":
            raise RefusedError(f"cuda-gdb refused `{text}`: {fields.get('msg')}")
        return Reply(fields, output)

    def console_command(self, text: str, seconds: float = COMMAND_SECONDS) -> str:
        return self.command(f"-interpreter-exec console {quoted(text)}", seconds).text

    def poll_stop(self, seconds: float = 0) -> Reply | None:
        """The next stop of a running target, with what was printed on the way to it."""
        self._receive(seconds)
        self._next_result()
        if not self._stops:
            return None
        text, self._stream = "".join(self._stream), []
        return Reply(self._stops.pop(0), text)

    def close(self) -> None:
        # An orderly quit resumes an attached process, and may itself hang.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for descriptor in (self._mi, self._mi_end, self.console):
            os.close(descriptor)
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.rmtree(scratch_folder(self._process.pid), ignore_errors=True)

    def _next_result(self) -> Record | None:
        *lines, self._unread = self._unread.split(b"\n")
        result = None
        for record in filter(None, map(parse_line, lines)):
            if record["type"] == "console":
                self._stream.append(record["payload"])
            elif record["type"] == "notify" and record["message"] == "stopped":
                self._stops.append(record["payload"] or {})
            elif record["type"] == "notify" and record["message"] == "thread-group-started":
                self.target_pid = int(record["payload"]["pid"])
            elif record["type"] == "result" and record.get("token") == self._token:
                result = record
        return result

    def _receive_before(self, deadline: float, doing: str) -> None:
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            self._failure = DebuggerError(f"cuda-gdb hung on {doing}", _REMEDY)
            raise self._failure
        self._receive(min(remaining, 0.2))

    def _receive(self, seconds: float) -> None:
        for descriptor in select.select(self.descriptors(), [], [], seconds)[0]:
            with contextlib.suppress(OSError):  # a terminal with no other end reads as EIO
                data = os.read(descriptor, 1 << 16)
                if descriptor == self._mi:
                    self._unread += data
                else:
                    self._console_output = (self._console_output + data)[-_CONSOLE_BYTES_KEPT:]
        status = self._process.poll()
        if status is not None:
            how = (
                f"crashed with {signal.Signals(-status).name}"
                if status < 0
                else f"exited with status {status}"
            )
            self._failure = DebuggerError(f"cuda-gdb {how}", _REMEDY)
            raise self._failure


def quoted(text: str) -> str:
    """`text` as one MI string."""
    return (
        '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r") + '"'
    )


def _take_console() -> None:
    """A session of its own keeps the user's Ctrl-C and a launcher's SIGTERM away from cuda-gdb."""
    os.setsid()
    os.close(os.open(os.ttyname(0), os.O_RDWR))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    die_with_parent()
