"""The three ways to give cuda-gdb a target: a core, a waiting process, or a program to start."""

import contextlib
import fcntl
import os
import re
import shlex
import signal
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tracer.debugger.channel import GAVE_UP, Channel, RefusedError, Reply
from tracer.debugger.gpu import Gpu
from tracer.debugger.mi import quoted
from tracer.debugger.stops import LostStops
from tracer.errors import DebuggerError
from tracer.system import processes
from tracer.system.resources import built_library

_RETRIES = 50
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


def start_opening_core(path: Path, *, hurried: bool = False) -> Gpu:
    return Gpu(Channel(["target cudacore core"], links={"core": path}, hurried=hurried))


def start_attaching(pid: int, *, hurried: bool = False) -> Gpu:
    return Gpu(
        Channel(
            [f"attach {pid:d}"],
            scratch=scratch_of(pid),
            hurried=hurried,
            preload=built_library("libtracer_debugger.so"),
            lost_stops=LostStops(pid),
        )
    )


def scratch_of(pid: int) -> Path:
    """The driver and cuda-gdb meet under TMPDIR, so they must agree on it, whatever a job script has set."""
    try:
        variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        folder = next((v.removeprefix(b"TMPDIR=") for v in variables if v.startswith(b"TMPDIR=")), b"")
        return Path(os.readlink(f"/proc/{pid}/cwd"), os.fsdecode(folder or b"/tmp"))
    except OSError:
        return Path("/tmp")


def detach(gpu: Gpu) -> None:
    with contextlib.suppress(DebuggerError):
        gpu.channel.command("-target-detach")


def wait_until_open(gpu: Gpu) -> None:
    gpu.channel.wait_until_ready()


def complaint(gpu: Gpu) -> str | None:
    """What cuda-gdb said on its console about a target that it could not open."""
    lines = _COLOUR.sub("", gpu.channel.console_text).splitlines()
    return next(
        (line.strip() for line in lines if re.search(r"^(Failed|ptrace:|Could not|fatal:)", line)), None
    )


def missed_the_warp(gpu: Gpu) -> bool:
    """cuda-gdb 13.0 aborts on opening a GPU whose faulting warp has exited, as it indexes past its warps."""
    return not gpu.channel.usable and ">= this->size()" in gpu.channel.console_text


def announced_exception(gpu: Gpu) -> tuple[str, int] | None:
    """Its name and PC, which cuda-gdb gives only on its console when the warp that raised it has exited."""
    text = _COLOUR.sub("", gpu.channel.console_text)
    found = re.search(r"^CUDA Exception: (.+)\nThe exception was triggered at PC (0x[0-9a-f]+)", text, re.M)
    return (found[1], int(found[2], 16)) if found else None


class DebuggedProgram:
    """A program that cuda-gdb starts. It keeps tracer's standard streams, and never shares the debugger's."""

    shares_terminal = False

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], stdin: int | None) -> None:
        # The streams travel on high descriptors, which bash can redirect and a POSIX shell cannot.
        inherited = processes.inheritable_descriptors()
        sources = {n: n for n in inherited if n <= 2} | ({} if stdin is None else {0: stdin})
        streams = {n: fcntl.fcntl(source, fcntl.F_DUPFD_CLOEXEC, 10) for n, source in sources.items()}
        try:
            self._channel = Channel(
                ["set auto-solib-add on", "file /bin/bash"],
                pass_fds=[*streams.values(), *(n for n in inherited if n > 2)],
                scratch=Path(environment.get("TMPDIR") or "/tmp").absolute(),
            )
        finally:
            for descriptor in streams.values():
                os.close(descriptor)
        self.gpu = Gpu(self._channel)
        script = _launch_script(command, environment, streams, self._channel.variables)
        (self._channel.folder / "launch.sh").write_bytes(os.fsencode(script))
        self.pid = 0
        self._status: int | None = None
        self._retries = _RETRIES

    def start(self) -> None:
        # -p keeps bash from running BASH_ENV and obeying SHELLOPTS.
        for setting in (
            "set startup-with-shell off",
            "set args -p launch.sh",
            "set disable-randomization off",
        ):
            self._channel.console_command(setting)
        self._channel.console_command("handle SIGINT pass")
        self._channel.command("-exec-run")
        self.pid = self._channel.target_pid

    def poll(self) -> str | None:
        """Why the program stopped, if the caller must decide: "gpu" or "trap". Other signals pass on."""
        stop = self._channel.poll_stop()
        if stop is None:
            return None
        reason = stop.fields.get("reason", "")
        if reason.startswith("exited"):
            self._status = _exit_status(stop)
        elif reason == GAVE_UP:
            return self._recover()
        elif self.gpu.focus() is not None:
            return "gpu"
        elif stop.fields.get("signal-name") == "SIGTRAP":
            return "trap"
        else:
            self.resume()
        return None

    def _recover(self) -> str | None:
        """The window that cuda-gdb stumbled in stays set for a while, as it may still catch the fault."""
        self._retries -= 1
        with contextlib.suppress(RefusedError):
            if self._retries >= 0:
                self.resume()
                return None
        with contextlib.suppress(RefusedError):
            if self.gpu.focus() is not None and self.gpu.lanes()[1]:
                return "gpu"
        if self._retries < -_RETRIES:
            raise DebuggerError("cuda-gdb keeps failing to resume the program", "run it without the debugger")
        self.remove_breakpoints()
        self.resume()
        return None

    def status(self) -> int | None:
        return self._status

    def interrupt(self) -> None:
        """Whenever the program stops, cuda-gdb stops the GPU too."""
        processes.send(self.pid, signal.SIGSTOP)
        self._channel.wait_for_stop()

    def resume(self) -> None:
        self._channel.command("-exec-continue")

    def break_once_in(self, kernel: str) -> None:
        self._channel.command(f"-break-insert -t -f --function {quoted(kernel)}")

    def break_at_line(self, file: str, line: int) -> None:
        self._channel.command(f"-break-insert -f --source {quoted(file)} --line {line:d}")

    def remove_breakpoints(self) -> None:
        self._channel.command("-break-delete")

    def autostep_instructions(self, address: int, count: int, block: Sequence[int] | None) -> None:
        self._channel.console_command(f"autostep *{address:#x} for {count:d} instructions")
        if block is not None:
            condition = " && ".join(f"blockIdx.{axis} == {i:d}" for axis, i in zip("xyz", block, strict=True))
            try:
                self._channel.console_command(f"condition $bpnum {condition}")
            except RefusedError:
                return  # the window then steps every block, within the same time limit

    def function_start(self) -> int | None:
        found = re.search(r"(?: \+ (\d+))? in section", self._channel.console_command("info symbol $pc"))
        pc = self.gpu.integer("$pc")
        return pc - int(found[1] or 0) if found and pc else None

    def autostep_exception_pc(self) -> int | None:
        return self.gpu.integer("$autostep_exception_pc") or None


def _launch_script(
    command: Sequence[str],
    environment: Mapping[str, str],
    streams: Mapping[int, int],
    debuggers: Iterable[str],
) -> str:
    """Restores what cuda-gdb and the way it was started changed, and becomes the program."""
    changed = {name for name, value in environment.items() if os.environ.get(name) != value}
    lines = [f"cd {shlex.quote(os.getcwd())}"]
    for name in sorted({*changed, *debuggers, "COLUMNS", "LC_CTYPE", "LINES", "OLDPWD", "TMPDIR"}):
        lines.append(
            f"export {name}={shlex.quote(environment[name])}" if name in environment else f"unset {name}"
        )
    redirections = " ".join(f"{n}>&{streams[n]}-" if n in streams else f"{n}>&-" for n in range(3))
    return "\n".join([*lines, f"exec -- {shlex.join(command)} {redirections}\n"])


def _exit_status(stop: Reply) -> int:
    if name := stop.fields.get("signal-name"):
        return 128 + (int(name[3:]) if name[3:].isdigit() else signal.Signals[name])
    return int(stop.fields.get("exit-code", "0"), 8)
