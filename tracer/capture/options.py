"""What a run is asked to do, and what it hands back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from tracer.session.evidence import Evidence, Memcheck
from tracer.session.memory import Memory
from tracer.session.places import Dim3

if TYPE_CHECKING:
    from tracer.debugger.gpu import Gpu


@dataclass(frozen=True)
class LineWindow:
    """An autostep window that the user chose."""

    file: str
    line: int


@dataclass(frozen=True)
class InstructionWindow:
    """An autostep window on the suspect instructions of one launch."""

    kernel: str
    launch: int  # how many launches the process makes before it
    offset: int  # from the kernel's entry
    instructions: int
    block: Dim3 | None = None


@dataclass(frozen=True)
class RunOptions:
    command: tuple[str, ...]
    memcheck: Memcheck = "off"
    align: int | None = None
    pools_off: bool = False  # as for `tensors`, with any other check
    exit_barriers: bool = True
    record_only: bool = False
    under_debugger: bool = False
    autostep: LineWindow | InstructionWindow | None = None
    timeout: float | None = None
    kill_on_fault: bool = False
    launchers_group: int | None = None  # the process group for the program, when tracer has left it
    stdin: int | None = None  # a descriptor; None passes on tracer's own

    @property
    def unpools(self) -> bool:
        return self.pools_off or self.memcheck == "tensors"


@dataclass(frozen=True)
class Capture:
    """`gpu` is set while a debugger still holds the target, and `memory` then reads through it."""

    evidence: Evidence
    memory: Memory
    gpu: Gpu | None = None


class Examiner(Protocol):
    """What is done with one process's evidence. Each faulting process is examined on a thread of its own."""

    def prepare(self) -> None:
        """Called while cuda-gdb attaches."""

    def keep(self, evidence: Evidence) -> None:
        """The evidence so far, in case there is no time for more. It may be called from any thread."""

    def examine(self, capture: Capture) -> None:
        """A faulting process waits until this returns, but only for a few seconds."""
