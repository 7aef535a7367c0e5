"""Everything that is known about one run. Analysis and reports read nothing else."""

import os
from typing import Literal

from msgspec import Struct, field, structs

from tracer.session.bounds import BoundsCheck, ComputedFault
from tracer.session.code import Code
from tracer.session.compiled import CompiledCall
from tracer.session.device import DeviceFacts, Stop
from tracer.session.ledger import Ledger, SlackWrite
from tracer.session.memory import Snapshot
from tracer.session.observed import Observed
from tracer.session.operators import OperatorFault
from tracer.session.places import Dim3, Stack
from tracer.session.signatures import Signature
from tracer.session.tensors import Module, Sighting

Outcome = Literal["gpu-fault", "no-fault-seen", "host-crash", "timeout", "interrupted"]
Memcheck = Literal["bounds", "guard", "guard-before", "tensors", "sanitizer", "off"]
Method = Literal["attach", "launch", "core", "driver-core", "sanitizer", "record-only"]


class Process(Struct, omit_defaults=True):
    host: str | None = None
    pid: int | None = None
    rank: int | None = None
    command: list[str] = field(default_factory=list)
    status: int | None = None  # as a shell gives it; None when tracer ended the process

    def without_arguments(self) -> "Process":
        return structs.replace(self, command=self.command[:1])


class HostRegion(Struct, frozen=True):
    """A line of /proc/PID/maps."""

    start: int
    end: int
    permissions: str
    name: str


class HostCrash(Struct, omit_defaults=True):
    signal: int
    address: int | None = None
    stack: Stack = ()


class PrintedAssertion(Struct):
    """The first failed assertion, as the driver printed it."""

    file: str
    line: int
    function: str
    block: Dim3
    thread: Dim3
    condition: str


class Cell(Struct, frozen=True):
    """A notebook's. Its text is among the sources, under its name."""

    name: str
    is_timed: bool  # the text is the body of a `%%time`


class RunningTest(Struct):
    """One phase of a test that pytest ran."""

    node_id: str
    phase: str  # `setup`, `call` or `teardown`
    first: int  # the event number of its first launch
    last: int


class FirstVerdict(Struct):
    """What the release that made the session concluded."""

    release: str
    cause: str
    confidence: str
    summary: str


class Evidence(Struct, omit_defaults=True, kw_only=True):
    outcome: Outcome
    method: Method
    memcheck: Memcheck = "off"
    align: int | None = None
    used_gpu: bool = True
    uses_pool: bool = False  # a framework hands out pieces of its allocations
    pools_off: bool = False  # but it was made to ask the driver for each
    may_hide_last_store: bool = True  # some kernel could exit before its last store had faulted
    time: float | None = None  # of the fault, in seconds since the epoch
    run_seconds: float | None = None  # from the program's start until then
    process: Process = field(default_factory=Process)
    device: DeviceFacts = field(default_factory=DeviceFacts)
    ledger: Ledger | None = None
    stop: Stop | None = None
    is_latched: bool = False  # the GPU stopped with no faulting warp, as it does when that warp has exited
    assertion: PrintedAssertion | None = None
    code: Code = field(default_factory=Code)
    memory: Snapshot = field(default_factory=Snapshot)
    host_map: list[HostRegion] = field(default_factory=list)
    crash: HostCrash | None = None
    signatures: dict[str, Signature] = field(default_factory=dict)  # by the kernel's linker name
    sources: dict[str, str] = field(default_factory=dict)  # by the path that frames give
    library_lines: dict[str, str] = field(default_factory=dict)  # of installed packages, by `path:line`
    tensors: list[Sighting] = field(default_factory=list)  # the better named first
    modules: dict[int, Module] = field(default_factory=dict)  # by the `owner` that frames give
    cells: dict[str, Cell] = field(default_factory=dict)  # by the name of the file that each ran as
    compiled: dict[int, CompiledCall] = field(default_factory=dict)  # by the key of its stack
    tests: list[RunningTest] = field(default_factory=list)
    bounds: BoundsCheck | None = None
    observed: Observed = field(default_factory=Observed)
    operators: OperatorFault | None = None
    passes: list[str] = field(default_factory=list)  # the other runs that led to this one
    gaps: list[str] = field(default_factory=list)  # what capture could not get, and why
    first_verdict: FirstVerdict | None = None

    @property
    def computed_fault(self) -> ComputedFault | None:
        return self.bounds.fault if self.bounds else None

    @property
    def is_hardware_fault(self) -> bool:
        """Whether the GPU itself raised it, and so should again in a run with no checker."""
        events = self.ledger.events if self.ledger and not self.stop else ()
        is_checked = (
            self.computed_fault
            or self.method == "sanitizer"
            or any(isinstance(e, SlackWrite) for e in events)
        )
        return self.outcome == "gpu-fault" and not is_checked

    @property
    def has_own_memory(self) -> bool:
        """Whether the driver placed the buffers, and nothing checked the accesses on the GPU."""
        return self.memcheck in ("off", "bounds")


def printable(word: str) -> str:
    """A session holds Unicode, and a path or an argument need not be."""
    return os.fsencode(word).decode(errors="backslashreplace")
