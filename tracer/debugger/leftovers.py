"""What cuda-gdb leaves behind when it is killed or crashes, and removes only on an orderly exit."""

import contextlib
import os
import re
import signal
from pathlib import Path

from tracer.debugger.channel import remove_debugger_files
from tracer.system import processes

_AGENTS = (b"NvDebugAgent\n", b"cudbgprocess\n")
_BREAKPOINT = {"aarch64": bytes.fromhex("000020d4")}.get(os.uname().machine, b"\xcc")
# Code from a file, with pages that have been written to.
_CHANGED_CODE = re.compile(rb"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)\n(?:[A-Z].*\n)*?Anonymous: +[1-9]", re.M)
_PAGE = 4096


def remove_files(scratch: Path, pid: int, since: float) -> None:
    remove_debugger_files(scratch, pid)
    for helper in scratch.glob("cuda-dbg/*"):
        with contextlib.suppress(OSError, ValueError):
            if helper.stat().st_mtime >= since and not processes.is_running(int(helper.name)):
                helper.rmdir()


def end_agents() -> None:
    """The driver starts one for each debugger. After a stalled attach it stays, and holds the streams."""
    for pid in processes.descendants(os.getpid()):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_bytes() in _AGENTS:
                processes.send(pid, signal.SIGKILL)


def remove_breakpoints(pid: int) -> None:
    """While it attaches, cuda-gdb has some in the loader and the driver. Any would kill the process."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for start, end, offset, name in _CHANGED_CODE.findall(Path(f"/proc/{pid}/smaps").read_bytes()):
            with contextlib.suppress(OSError), open(name, "rb") as file:
                for at in range(0, int(end, 16) - int(start, 16), _PAGE):
                    _restore(
                        memory.fileno(),
                        int(start, 16) + at,
                        os.pread(file.fileno(), _PAGE, int(offset, 16) + at),
                    )


def _restore(memory: int, address: int, original: bytes) -> None:
    current, size = os.pread(memory, len(original), address), len(_BREAKPOINT)
    for at in range(0, len(current), size) if current != original else ():
        if current[at : at + size] == _BREAKPOINT != original[at : at + size]:
            os.pwrite(memory, original[at : at + size], address + at)
