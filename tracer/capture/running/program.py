"""Finding, starting and ending the user's program."""

import errno
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tracer.errors import ProgramNotFoundError, ProgramNotRunnableError
from tracer.system import processes


def locate(program: str) -> Path:
    """The file that a shell would run."""
    path = Path(shutil.which(program, os.X_OK) or shutil.which(program, os.F_OK) or program)
    if not os.path.exists(path) or ("/" not in program and path == Path(program)):
        remedy = (
            f"write it as ./{program}"
            if os.path.isfile(path)
            else "check the path, or build the program first"
        )
        raise ProgramNotFoundError(f"{program}: no such program", remedy)
    if path.is_dir():
        raise ProgramNotRunnableError(f"{program} is a folder", "name the program inside it")
    if not os.access(path, os.X_OK):
        remedy = {
            ".py": f"run it as `tracer run python {program}`",
            ".cu": "compile it first: `nvcc -O3 -g -lineinfo`",
        }.get(path.suffix, f"run `chmod +x {program}`")
        raise ProgramNotRunnableError(f"{program} is not executable", remedy)
    return path


def users_environment() -> dict[str, str]:
    """Python adds LC_CTYPE to its own environment in the C locale; the program must not see it."""
    environment = dict(os.environ)
    if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
        environment.pop("LC_CTYPE", None)
    return environment


class NativeProgram:
    """A child with tracer's own descriptors and terminal, in its process group or in `group`."""

    shares_terminal = True

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        stdin: int | None,
        restore_signals: Callable[[], None],
        group: int | None,
    ) -> None:
        def prepare() -> None:
            if group:
                os.setpgid(0, group)
            restore_signals()
            processes.die_with_parent()

        try:
            self._process = subprocess.Popen(
                command, env=environment, stdin=stdin, close_fds=False, preexec_fn=prepare
            )
        except OSError as error:
            remedy = {
                errno.ENOEXEC: "check that it was built for this machine; a script needs a #! line",
                errno.ENOENT: "its interpreter or dynamic loader is missing; check its #! line",
            }.get(error.errno or 0)
            raise ProgramNotRunnableError(f"cannot run {command[0]}: {error.strerror}", remedy) from error
        self.pid = self._process.pid

    def status(self) -> int | None:
        returncode = self._process.poll()
        return None if returncode is None else processes.shell_status(returncode)
