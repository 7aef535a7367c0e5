"""What was seen of a value's past: the host's variables, and what watched reruns answered.

Event numbers and addresses are those of the session's own run, whichever run made the observation.
"""

from typing import Literal

from msgspec import Struct, field

from tracer.session.memory import Snapshot
from tracer.session.places import Place, Stack


class FrameValues(Struct, frozen=True, omit_defaults=True):
    """The numbers in one of the user's frames. An inlined call is a frame of its own.

    A key is a variable and its members, joined by dots whatever the source writes: `n`, `plan.rows`,
    `this.count_`, `self.width`, and `items.size()` for a container's length. None means optimised out.
    """

    function: str | None
    file: str
    line: int
    variables: dict[str, int | float | None] = field(default_factory=dict)


class HostState(Struct, omit_defaults=True):
    event: int | None  # the call that the thread was in; None when it was read at the fault
    frames: tuple[FrameValues, ...]  # innermost first


class Change(Struct, omit_defaults=True, kw_only=True):
    """A call after which watched bytes differed. `before` and `after` are the first element that did."""

    event: int | None  # None if the ledger has dropped it
    name: str  # the kernel's linker name, or else the driver function; empty if no call was to blame
    stack: Stack = ()  # of a dropped call
    address: int
    before: bytes
    after: bytes
    changed_bytes: int


class DeviceWatch(Struct, omit_defaults=True, kw_only=True):
    """GPU bytes, read after each launch, copy, memset and graph replay since their allocation."""

    buffer: int  # the allocation's event number
    address: int
    size: int
    until: int | None  # the launch that read them; None for a watch that the user asked for
    changes: list[Change] = field(default_factory=list)  # the latest, in order
    count: int = 0  # of all changes
    value: bytes = b""  # the first 8 bytes at the end

    def holds(self, value: int) -> bool:
        return self.value == (value % (1 << 8 * self.size)).to_bytes(self.size, "little")[:8]


class KeptInputs(Struct):
    """The pages that re-execution read, as they were just before a launch."""

    event: int
    memory: Snapshot


class HostStore(Struct, omit_defaults=True):
    stack: Stack
    frames: tuple[FrameValues, ...] = ()
    is_copy: bool = False  # memcpy or memmove moved the bytes


class HostWatch(Struct, omit_defaults=True, kw_only=True):
    """How some bytes that a copy sent to the GPU came to be in its source."""

    copy: int  # its event number
    offset: int  # from the start of its source
    size: int
    value: int  # signed
    stores: list[HostStore] = field(default_factory=list)  # latest first, so the last is their birth
    problem: str = ""  # why the stores end where they do, if that is not at a birth


class Victim(Struct, omit_defaults=True):
    """The fault of the first run, when this session's fault is an earlier overrun that led to it."""

    headline: str
    place: Place
    overwritten: str | None = None  # the element that this launch was observed to change, as `name[3] = 7`


ExperimentKind = Literal[
    "wait",  # the host waited after each call from the place of `subject`
    "control",  # it added no wait
    "serial",  # it waited after every call
    "racecheck",  # of the kernel `subject`
    "watch",  # a watched rerun, which was made for another reason
]


RerunOutcome = Literal["faulted", "clean", "unclear"]


class Experiment(Struct, omit_defaults=True):
    """A rerun that tested a race."""

    kind: ExperimentKind
    subject: int | str | None  # an event's number, or a kernel's linker name
    outcome: RerunOutcome
    hazards: tuple[tuple[int, int], ...] = ()  # the pairs of lines that racecheck reported


class Observed(Struct, omit_defaults=True):
    states: list[HostState] = field(default_factory=list)
    watches: list[DeviceWatch] = field(default_factory=list)
    inputs: list[KeptInputs] = field(default_factory=list)
    host_watches: list[HostWatch] = field(default_factory=list)
    victim: Victim | None = None
    experiments: list[Experiment] = field(default_factory=list)
