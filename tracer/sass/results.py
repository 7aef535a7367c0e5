"""What re-execution found out."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tracer.sass.expression import Certainty, Expression, SpaceName
from tracer.session.places import Dim3

AccessKind = Literal["read", "write", "atomic"]


@dataclass(frozen=True, kw_only=True)
class Access:
    """One thread's execution of a memory instruction."""

    pc: int
    kind: AccessKind
    space: SpaceName  # a generic address is resolved to the space that it falls in
    size: int
    block: Dim3
    thread: Dim3
    lane: int
    address: Expression
    stored: Expression | None = None
    visit: int | None = None  # how often the thread had run this instruction before
    guards: tuple[Expression, ...] = ()  # the last comparisons that let the thread get here, latest first
    callers: tuple[int, ...] = ()  # PCs of the calls that were open, innermost first


@dataclass(frozen=True, kw_only=True)
class FailedAssertion:
    pc: int  # of the call
    thread: Dim3
    lane: int
    condition: Expression | None  # the comparison that led there
    message: str | None = None
    file: str | None = None
    line: int | None = None
    callers: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class WarpTrace:
    """The explanation of one stopped warp."""

    warp: int  # index into Stop.warps
    method: Literal["re-executed", "recomputed", "none"]
    certainty: Certainty  # of the faulting address, or of the assertion's condition
    access: Access | None = None  # of the lowest guilty lane
    assertion: FailedAssertion | None = None
    addresses: dict[int, int | None] = field(default_factory=dict)  # by lane, at the faulting visit
    guilty: tuple[int, ...] = ()
    first_overrun: Access | None = None  # an earlier visit that left its buffer and did not fault
    call_depth: int = 0
    stack_bytes: int | None = None  # in use at the fault
    instructions: int = 0
    registers_matched: int = 0
    registers_differing: int = 0
    obstacles: tuple[str, ...] = ()  # why re-execution was blocked or is in doubt, in a user's words

    @property
    def root(self) -> Expression | None:
        """The faulting address, or the condition that failed an assertion."""
        if self.access:
            return self.access.address
        return self.assertion.condition if self.assertion else None


@dataclass(frozen=True, kw_only=True)
class DeviceLaunch:
    """A launch that a thread of a parent kernel made, found by running the parent again."""

    pc: int
    block: Dim3
    thread: Dim3
    arguments: dict[int, Expression]  # by offset in the child's arguments; a pointer is one entry
    callers: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SkippedStore:
    """The thread whose element an address is ran to its end, and did not store to it."""

    pc: int  # of the store that it passed by
    block: Dim3
    thread: Dim3
    condition: Expression | None  # the comparison that turned it away


@dataclass(frozen=True, kw_only=True)
class StoreSite:
    """A store or atomic instruction whose address derives from a given pointer."""

    pc: int
    kind: AccessKind
    conditional: bool  # some threads that passed the kernel's early exits can skip it


class Touch(NamedTuple):
    """One thread at one memory instruction."""

    pc: int
    callers: tuple[int, ...]
    kind: AccessKind
    block: Dim3
    thread: Dim3


@dataclass(frozen=True, kw_only=True)
class Conflict:
    """Two threads of a launch touch one word, with no barrier between."""

    space: SpaceName
    address: int
    read: Touch
    write: Touch
    is_write_first: bool  # in the program's text, and so in what its author meant


@dataclass(frozen=True, kw_only=True)
class Spin:
    """A test that keeps a stopped thread in a loop."""

    pc: int
    callers: tuple[int, ...]
    block: Dim3
    thread: Dim3
    loop: frozenset[int]  # its instructions, and those of what it calls
    condition: Expression  # true for as long as the thread stays
    fits_registers: bool
