"""The state of the GPU when it stopped."""

from msgspec import Struct, field

from tracer.session.places import Dim3

WARP_SIZE = 32


class DeviceFacts(Struct, omit_defaults=True):
    index: int = 0
    name: str | None = None
    architecture: int | None = None
    multiprocessors: int | None = None
    threads_per_multiprocessor: int | None = None
    blocks_per_multiprocessor: int | None = None
    registers_per_multiprocessor: int | None = None
    memory_bytes: int | None = None
    driver_version: int | None = None


class Grid(Struct, omit_defaults=True):
    """A kernel that was running, or waiting for its children."""

    id: int
    name: str
    entry: int | None  # address of the kernel's first instruction
    grid: Dim3
    block: Dim3
    parent: int | None = None  # id of the grid that launched it from the device
    resident_blocks: int | None = None


class Lane(Struct, omit_defaults=True):
    """A thread that had not exited. Its registers are those at `pc`, not at the error PC."""

    index: int
    thread: Dim3
    pc: int
    active: bool  # False when it had diverged from the lanes that were running
    registers: bytes = b""  # R0 upwards as little-endian words; empty when not captured
    predicates: int | None = None  # bit n is Pn


class Warp(Struct, omit_defaults=True, kw_only=True):
    grid: int
    block: Dim3
    sm: int
    slot: int
    lanes: list[Lane]
    exception: str | None = None  # in the debugger's words
    error_pc: int | None = None  # exact when present; asserts have none
    uniform_registers: bytes = b""
    uniform_predicates: int | None = None
    callers: list[int] = field(default_factory=list)  # return addresses of an active lane, innermost first
    call_depth: int | None = None  # more than len(callers) when the stack was cut short


class Observation(Struct, omit_defaults=True):
    """What a checker saw or computed, in this run or in a second one."""

    by: str  # "autostep", "compute-sanitizer" or bounds.CHECKER
    kernel: str
    offset: int  # of the instruction, from the start of its function
    block: Dim3
    thread: Dim3
    address: int | None = None
    text: str = ""
    function: str | None = None  # that the instruction lies in, where that is not the kernel


class Stop(Struct, omit_defaults=True):
    exception: str
    grids: list[Grid] = field(default_factory=list)  # the faulting grid first, then its ancestors
    warps: list[Warp] = field(default_factory=list)  # the debugger's focus first
    faulting_warps: int | None = None  # all that were seen, captured or not
    observations: list[Observation] = field(default_factory=list)
