"""What a run is asked to do, and what it hands back."""

from dataclasses import dataclass

from tracer.debugger.gpu import Gpu
from tracer.session.evidence import Evidence, Memcheck
from tracer.session.memory import Memory
from tracer.session.places import Dim3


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
    memcheck: Memcheck = "guard"
    align: int | None = None
    exit_barriers: bool = True
    record_only: bool = False
    under_debugger: bool = False
    autostep: LineWindow | InstructionWindow | None = None
    timeout: float | None = None
    stdin: int | None = None  # a descriptor; None passes on tracer's own


@dataclass(frozen=True)
class Capture:
    """`gpu` is set while a debugger still holds the target, and `memory` then reads through it."""

    evidence: Evidence
    memory: Memory
    gpu: Gpu | None = None
