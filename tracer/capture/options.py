"""What a run is asked to do, and what it hands back."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tracer.session.evidence import Evidence, Memcheck
from tracer.session.memory import Memory
from tracer.session.places import Dim3, Stack

if TYPE_CHECKING:
    from tracer.debugger.gpu import Gpu


@dataclass(frozen=True)
class Line:
    """One that the user chose. `file` may be any tail of its path."""

    file: str
    line: int

    def is_in(self, stack: Stack) -> bool:
        tail = f"/{os.path.normpath(self.file).lstrip('/')}"
        return any(frame.line == self.line and f"/{frame.file}".endswith(tail) for frame in stack)


@dataclass(frozen=True)
class InstructionWindow:
    """An autostep window on the suspect instructions of one launch."""

    kernel: str
    launch: int  # how many launches the process makes before it
    offset: int  # from the kernel's entry
    instructions: int
    block: Dim3 | None = None


@dataclass(frozen=True)
class WatchRequest:
    line: Line  # that allocated the buffer, at any depth of the stack
    offset: int = 0
    size: int | None = None  # None is the rest of the buffer


class Watcher(Protocol):
    """Makes a run a watched one, whose faults are known already and are not examined."""

    follows_host_bytes: bool
    follows_operators: bool  # in Python, which must get the error before it can answer

    def prepare(self, folder: Path) -> None: ...

    def collect(self, folder: Path) -> None:
        """The program has ended."""


@dataclass(frozen=True)
class RunOptions:
    command: tuple[str, ...]
    memcheck: Memcheck = "off"
    align: int | None = None
    pools_off: bool = False  # as for `tensors`, with any other check
    exit_barriers: bool = True
    record_only: bool = False
    under_debugger: bool = False
    autostep: Line | InstructionWindow | None = None
    timeout: float | None = None
    kill_on_fault: bool = False
    launchers_group: int | None = None  # the process group for the program, when tracer has left it
    stdin: int | None = None  # a descriptor; None passes on tracer's own
    watcher: Watcher | None = None
    racecheck: str | None = None  # the kernel to run under that tool
    watch: WatchRequest | None = None  # the ledger is then kept even with no fault, to find the buffer in

    @property
    def checks_bounds(self) -> bool:
        return self.memcheck == "bounds" and not (self.watcher or self.autostep)

    @property
    def unpools(self) -> bool:
        return self.pools_off or self.memcheck == "tensors"


@dataclass(frozen=True)
class Capture:
    """`gpu` is set while a debugger still holds the target, and `memory` then reads through it."""

    evidence: Evidence
    memory: Memory
    gpu: Gpu | None = None
    cell_output: Path | None = None  # a notebook's kernel waits for this file, and shows it under a cell


class Examiner(Protocol):
    """What is done with one process's evidence. Each faulting process is examined on a thread of its own."""

    def prepare(self) -> None:
        """Called while cuda-gdb attaches."""

    def keep(self, evidence: Evidence) -> None:
        """The evidence so far, in case there is no time for more. It may be called from any thread."""

    def examine(self, capture: Capture) -> None:
        """A faulting process waits until this returns, but only for a few seconds."""
