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
import sys
import time
import tty
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracer.debugger.mi import Record, parse_line, quoted
from tracer.debugger.patience import PATIENCE_VARIABLE, patience
from tracer.debugger.stops import LostStops
from tracer.errors import DebuggerError
from tracer.system import toolchain
from tracer.system.processes import die_with_parent
from tracer.system.resources import bundled
from tracer.system.scratch import private_folder

FOLDER_VARIABLE = "TRACER_PROMPT"
# While a program waits for its error: from the start, and for each answer after that.
_HURRIED_SECONDS, _HURRIED_ANSWER_SECONDS = 7.0, 2.0
_POLL_SECONDS = 0.2
GAVE_UP = "gave-up"
_COMMAND_SHOWN = 100
_CONSOLE_BYTES_KEPT = 1 << 16
_REMEDY = "try another release of cuda-gdb; `tracer doctor` shows which one is in use"


class RefusedError(DebuggerError):
    """cuda-gdb answered with an error, and is still usable."""


class GarbledError(RefusedError):
    """It carried the command out, but its answer was not valid MI."""


@dataclass(frozen=True)
class Reply:
    fields: Record
    text: str


class Channel:
    """cuda-gdb runs in a folder of its own, so that no command ever has to hold a user's path.

    It writes each loaded cubin under `scratch`, or else under that folder. A `hurried` channel gives up on a
    stall much sooner, unless the user has set a limit.
    """

    def __init__(
        self,
        opening: Sequence[str],
        links: Mapping[str, Path] | None = None,
        pass_fds: Sequence[int] = (),
        scratch: Path | None = None,
        hurried: bool = False,
        preload: Path | None = None,
        lost_stops: LostStops | None = None,
    ) -> None:
        program = toolchain.require("cuda-gdb")
        self._patience = patience()
        self._patient_until = 0.0
        if hurried and not os.environ.get(PATIENCE_VARIABLE):
            self._patience, self._patient_until = _HURRIED_ANSWER_SECONDS, time.monotonic() + _HURRIED_SECONDS
        self._lost_stops = lost_stops
        self._waiting_since = 0.0
        self._unread = b""
        self._console_output = b""
        self._token = 0
        self._doing = "opening the target"
        self.target_pid = 0
        self._failure: DebuggerError | None = None
        self._is_running = self._has_erred = self._is_killed = False
        self._stops: list[Record] = []
        self._stream: list[str] = []
        try:
            with contextlib.ExitStack() as cleanup:
                self.folder = cleanup.enter_context(private_folder())
                for name, target in (links or {}).items():
                    (self.folder / name).symlink_to(target.absolute())
                preloading = _preloading(preload, cleanup) if preload else {}
                self._start(program, opening, pass_fds, scratch or self.folder, preloading, cleanup)
                self._cleanup = cleanup.pop_all()
        except OSError as error:
            raise DebuggerError(f"cannot start {program}: {error.strerror}", "run `tracer doctor`") from error

    def _start(
        self,
        program: Path,
        opening: Sequence[str],
        pass_fds: Sequence[int],
        scratch: Path,
        preloading: Mapping[str, str],
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._mi, mi_end = os.openpty()
        self.console, console_end = os.openpty()
        for descriptor in (self._mi, mi_end, self.console):
            cleanup.callback(os.close, descriptor)
        tty.setraw(mi_end)
        commands = [word for c in (*opening, f"new-ui mi {os.ttyname(mi_end)}") for word in ("-ex", c)]
        with open(console_end) as console:
            self._process = subprocess.Popen(
                [program, "-q", "-nx", "-ix", bundled("gdbscripts/settings.gdb"), *commands],
                stdin=console,
                stdout=console,
                stderr=console,
                cwd=self.folder,
                env={**os.environ, **self.variables, **preloading, "TMPDIR": str(scratch)},
                pass_fds=pass_fds,
                preexec_fn=_take_console,
            )
        cleanup.callback(remove_debugger_files, scratch, self._process.pid)

    @property
    def variables(self) -> dict[str, str]:
        """What cuda-gdb has in its environment, beside TMPDIR, that tracer has not."""
        return {"PATH": toolchain.search_path(), "DEBUGINFOD_URLS": "", FOLDER_VARIABLE: str(self.folder)}

    @property
    def console_text(self) -> str:
        return self._console_output.decode(errors="replace").replace("\r", "")

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def usable(self) -> bool:
        return self._failure is None

    def check(self) -> None:
        """Raises whatever made cuda-gdb unusable."""
        if self._failure:
            raise self._failure

    def give_up(self, reason: str) -> None:
        """Kills cuda-gdb, and fails the wait that is going on and every later one. Any thread may call it.

        An orderly quit or detach kills a process that was attached to at a fault, and may itself hang.
        """
        self._failure = self._failure or DebuggerError(reason)
        if not self._is_killed:  # afterwards its id may be another process's
            self._is_killed = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def descriptors(self) -> list[int]:
        return [self._mi, self.console]

    def wait_until_ready(self) -> None:
        """Input sent before MI has started would be flushed with the terminal's settings."""
        self._waiting_since = time.monotonic()
        while not self._token and b"(gdb)" not in self._unread:
            self._receive_in_time()

    def command(self, text: str) -> Reply:
        self.check()
        self._token += 1
        self._doing = f"`{text[:_COMMAND_SHOWN]}`"
        line = os.fsencode(f"{self._token}{text}")
        _log("<", [line])
        os.write(self._mi, line + b"\n")
        self._waiting_since = time.monotonic()
        first_text = len(self._stream)
        while (result := self._next_result()) is None:
            self._receive_in_time()
        output = "".join(self._stream[first_text:])
        del self._stream[first_text:]
        fields = result["payload"] or {}
        if result["message"] == "garbled":
            raise GarbledError(f"cuda-gdb's answer to `{text}` is not valid MI")
        if result["message"] == "error":
            raise RefusedError(f"cuda-gdb refused `{text}`: {fields.get('msg')}")
        return Reply(fields, output)

    def console_command(self, text: str) -> str:
        return self.command(f"-interpreter-exec console {quoted(text)}").text

    def poll_stop(self) -> Reply | None:
        """The next stop of a running target, with what was printed on the way to it."""
        self._doing = "running the program"
        self._receive(0)
        self._next_result()
        if not self._stops:
            return None
        text, self._stream = "".join(self._stream), []
        return Reply(self._stops.pop(0), text)

    def wait_for_stop(self) -> None:
        self._waiting_since = time.monotonic()
        while self.poll_stop() is None:
            self._receive_in_time()

    def close(self) -> None:
        self.give_up("cuda-gdb was closed")
        self._cleanup.close()

    def _next_result(self) -> Record | None:
        *lines, self._unread = self._unread.split(b"\n")
        _log(">", lines)
        result = None
        for record in filter(None, map(parse_line, lines)):
            self._follow_target(record)
            if record["type"] == "console":
                self._stream.append(record["payload"])
            elif record["type"] == "result" and record.get("token") == self._token:
                result = record
        return result

    def _follow_target(self, record: Record) -> None:
        kind, message, payload = record["type"], record["message"], record["payload"] or {}
        if (kind, message) == ("notify", "thread-group-started"):
            self.target_pid = int(payload.get("pid", 0))
        elif (kind, message) == ("result", "running"):
            self._is_running, self._has_erred = True, False
        elif kind == "log" and str(payload).startswith("Error:"):
            self._has_erred = True
        elif (kind, message) == ("notify", "stopped"):
            self._is_running = False
            self._stops.append(payload)
        elif kind == "done" and self._is_running and self._has_erred:
            # When autostep loses a warp, cuda-gdb 13.0 goes back to its prompt and announces no stop.
            self._is_running = False
            self._stops.append({"reason": GAVE_UP})

    def _receive_in_time(self) -> None:
        self.check()
        deadline = max(self._waiting_since + self._patience, self._patient_until)
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            self._failure = DebuggerError(
                f"cuda-gdb hung on {self._doing}, for {deadline - self._waiting_since:.0f} s",
                f"give it more seconds with {PATIENCE_VARIABLE}, or {_REMEDY}",
            )
            raise self._failure
        if self._lost_stops and time.monotonic() > self._waiting_since + _POLL_SECONDS:
            _log("!", [b"sent thread %d its stop again" % thread for thread in self._lost_stops.resend()])
        self._receive(min(remaining, _POLL_SECONDS))

    def _receive(self, seconds: float) -> None:
        for descriptor in select.select(self.descriptors(), [], [], seconds)[0]:
            with contextlib.suppress(OSError):  # a terminal with no other end reads as EIO
                data = os.read(descriptor, 1 << 16)
                if descriptor == self._mi:
                    self._unread += data
                else:
                    _log("|", (self._console_output.rpartition(b"\n")[2] + data).split(b"\n")[:-1])
                    self._console_output = (self._console_output + data)[-_CONSOLE_BYTES_KEPT:]
        status = self._process.poll()
        if status is not None:
            self.check()
            how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
            self._failure = DebuggerError(f"cuda-gdb {how} on {self._doing}", _REMEDY)
            raise self._failure


def _log(direction: str, lines: list[bytes]) -> None:
    """`<` is a command, `>` is MI's output, `|` the console's, and `!` what tracer did about a stall."""
    if os.environ.get("TRACER_DEBUG"):
        for line in lines:
            text = line.decode(errors="replace").rstrip()
            print(f"cuda-gdb {time.monotonic() % 1000:7.3f} {direction} {text}", file=sys.stderr)


def _preloading(library: Path, cleanup: contextlib.ExitStack) -> dict[str, str]:
    """By a descriptor, as LD_PRELOAD cannot hold a path with a space."""
    descriptor = cleanup.enter_context(library.open("rb")).fileno()
    return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} /proc/{os.getpid()}/fd/{descriptor}"}


def _take_console() -> None:
    """A session of its own keeps the user's Ctrl-C and a launcher's SIGTERM away from cuda-gdb."""
    os.setsid()
    os.close(os.open(os.ttyname(0), os.O_RDWR))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    die_with_parent()


def remove_debugger_files(scratch: Path, pid: int) -> None:
    """What cuda-gdb and the driver leave in folders named by a process's id."""
    shutil.rmtree(scratch / "cuda-dbg" / str(pid), ignore_errors=True)
    # TMPDIR/PID could be a folder of the user's too, so only this entry goes, and what that leaves empty.
    with contextlib.suppress(OSError):
        for agent in list(scratch.glob(f"{pid}/session*/NvDebugAgent")):
            with contextlib.suppress(OSError):
                agent.rmdir() if agent.is_dir() else agent.unlink()
                agent.parent.rmdir()
                agent.parent.parent.rmdir()
