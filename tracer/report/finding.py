"""The description of one run. Every report renders this, and decides nothing itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from tracer.diagnosis.causes import Cause, Confidence
from tracer.session.bounds import BoundsCheck
from tracer.session.evidence import Outcome, Process
from tracer.session.places import Dim3, Place, Stack
from tracer.session.questions import Question

if TYPE_CHECKING:
    import networkx as nx

Certainty = Literal["observed", "confirmed", "inferred", "unknown"]
MomentKind = Literal["allocation", "free", "copy", "memset", "launch", "limit", "tensor-map", "fault", "wait"]
FAULT_NODE = "fault"
FIRST_ORIGINS = 3  # every report shows these


@dataclass(frozen=True)
class Fault:
    """Where the GPU faulted. An unknown value is None."""

    kernel: str | None = None
    file: str | None = None  # the innermost frame in the user's own source
    line: int | None = None
    function: str | None = None
    offset: int | None = None  # of the instruction in its function
    access: Literal["read", "write", "atomic"] | None = None
    size: int | None = None
    address: int | None = None
    space: str | None = None
    block: Dim3 | None = None
    thread: Dim3 | None = None
    exception: str | None = None
    instruction: str | None = None
    test: str | None = None  # that launched the kernel: pytest's node id, or failing that its function
    test_phase: str | None = None

    @property
    def place(self) -> Place:
        return Place(self.file, self.line, self.function, self.offset)


@dataclass(frozen=True)
class Origin:
    """A line worth reading, and why."""

    file: str | None
    line: int | None
    role: str
    function: str | None = None
    offset: int | None = None
    from_source: bool = False  # found by reading the source, not from the run

    @property
    def place(self) -> Place:
        return Place(self.file, self.line, self.function, self.offset)


@dataclass(frozen=True)
class Verdict:
    cause: Cause
    confidence: Confidence
    summary: str
    origins: tuple[Origin, ...] = ()  # the one most worth reading first
    evidence: tuple[str, ...] = ()
    remedy: str | None = None


@dataclass(frozen=True)
class Branch:
    """A line of the story, from the address down to where its parts came from."""

    text: str
    detail: str = ""
    certainty: Certainty | None = None
    excerpt: Place | None = None  # a line to show
    children: tuple[Branch, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Link:
    """A step of the chain: one line, and what it gave."""

    place: Place
    text: str  # its source, or with none, what it did
    value: str | None = None
    certainty: Certainty
    from_source: bool = False  # only the source says that it leads to the fault
    is_worked_out: bool = False  # a host value computed from its neighbours, and not read
    is_watched: bool = False  # a watched rerun saw it happen
    leg: str | None = None  # what it bears on; None once the legs have met, until "fault" and "victim"
    rank: int | None = None  # among the verdict's origins
    folded: tuple[Place, ...] = ()  # the lines left out between it and the next step


@dataclass(frozen=True, kw_only=True)
class Within:
    """The module that was running, and the innermost line of an installed package that says what for."""

    text: str | None  # names the module
    module: str | None  # its whole path
    module_type: str | None
    place: Place | None
    source: str | None  # of that line


@dataclass(frozen=True, kw_only=True)
class TensorView:
    """A tensor that bears on the fault."""

    label: str  # its name, or what stands in for one, with the coordinates
    text: str  # the next four in words
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: str
    name: str | None
    passed_as: str | None  # the kernel's own name for it
    coordinates: tuple[int, ...] | None  # of the element that was read
    library: str
    is_weight: bool
    certainty: Certainty


@dataclass(frozen=True)
class LaneView:
    index: int
    state: Literal["guilty", "innocent", "inactive", "exited"]
    thread: Dim3 | None = None
    address: int | None = None


@dataclass(frozen=True)
class Extent:
    """A range to draw beside the faulting address."""

    name: str
    start: int
    size: int
    role: Literal["base", "neighbour"]  # "base" is the one that the pointer came from
    freed: bool = False


@dataclass(frozen=True)
class Moment:
    """An event in the life of the buffers involved."""

    number: int
    kind: MomentKind
    text: str
    place: Place
    buffers: tuple[str, ...] = ()
    stream: str | None = None  # None for a call that runs on the host
    side: Literal["first", "second"] | None = None  # of the race


@dataclass(frozen=True, kw_only=True)
class RaceSide:
    """Between streams it has a stream and a host thread, and between threads a block and a thread."""

    what: str
    act: str
    places: tuple[Place, ...]  # the user's, innermost first
    stream: str | None = None
    host_thread: int | None = None
    block: Dim3 | None = None
    thread: Dim3 | None = None


@dataclass(frozen=True)
class RaceView:
    kind: str
    is_cause: bool
    first: RaceSide  # which should have finished before the second began
    second: RaceSide


@dataclass(frozen=True)
class Instruction:
    offset: int
    text: str
    place: Place
    faulting: bool = False


@dataclass(frozen=True)
class OtherFault:
    """A fault in another process of the same run."""

    pid: int | None
    rank: int | None
    headline: str
    is_repeat: bool  # it has the same cause, kernel and line
    session: str | None


@dataclass(frozen=True)
class WatchedChange:
    what: str
    places: tuple[Place, ...]  # the user's frames, innermost first
    offset: int  # in the buffer, of the first element that changed
    before: str
    after: str
    changed_bytes: int


@dataclass(frozen=True)
class WatchedBytes:
    """What `--watch` saw of one buffer."""

    allocated: str
    buffer_size: int
    offset: int
    size: int
    count: int  # of all changes
    changes: tuple[WatchedChange, ...]  # the latest, in order
    story: tuple[Branch, ...]  # of the last change to any watched buffer


@dataclass(kw_only=True)
class Finding:
    """Texts are lower case with no final stop, and put names from the program in `backticks`.

    `graph` has edges from origin to use, each with a `role`; the access is the node FAULT_NODE. Each
    node has `kind` (a NodeKind), `label`, `value` (text or None), `certainty`, `place` (Place or None),
    `detail`, `guilty` (it lies between an origin of the verdict and the fault), `from_source`,
    `instructions` (tuple of Instruction), `stack` (a Stack), `registers` (name to value, at the stop), `rank`
    (among the verdict's origins, from 1, or None) and `parts` (formula and value of its line's inner steps).
    """

    outcome: Outcome
    headline: str
    process: Process
    device: int | None = None
    device_name: str | None = None
    time: float | None = None
    unchecked: tuple[str, ...] = ()  # kinds of fault that this run could have missed
    fault: Fault | None = None
    verdict: Verdict | None = None
    race: RaceView | None = None
    spin: str | None = None  # what a kernel that timed out was waiting for
    graph: nx.DiGraph[str] | None = None  # None when there was no fault
    address_certainty: Certainty = "unknown"
    bounds: BoundsCheck | None = None
    chain: tuple[Link, ...] = ()  # each leg from its birth, then what they share, up to the fault
    story: tuple[Branch, ...] = ()
    histories: tuple[Branch, ...] = ()  # of the tensors that a rerun followed
    within: Within | None = None
    tensors: tuple[TensorView, ...] = ()
    frames: Stack = ()  # the device frames at the fault; for a host crash, the host's
    notes: list[str] = field(default_factory=list)
    gists: dict[str, str] = field(default_factory=dict)  # of the lesser notes, which share one line
    other_faults: tuple[OtherFault, ...] = ()
    # For -v and for the page.
    stacks: dict[str, Stack] = field(default_factory=dict)  # whole host stacks, by a title for each
    lanes: tuple[LaneView, ...] = ()
    registers: dict[str, int] = field(default_factory=dict)  # of the guilty lane, at the stop
    listing: tuple[Instruction, ...] = ()  # around the faulting instruction
    extents: tuple[Extent, ...] = ()
    timeline: tuple[Moment, ...] = ()
    checks: tuple[str, ...] = ()  # how the address was found and verified
    sources: dict[str, str] = field(default_factory=dict)
    watches: tuple[WatchedBytes, ...] = ()
    # For the choice of a further run, by the numbers of the session's events.
    questions: tuple[Question, ...] = ()
    launch: int | None = None  # that faulted
    overwritten: dict[int, str] = field(default_factory=dict)  # what a launch was seen to store: `a[3] = 7`
