"""What the program asked of the CUDA driver, in order."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from tracer.session.places import Dim3, Stack

ASSERT_ERROR = 710
# The errors after which a context is unusable, by CUresult.
FATAL_ERRORS = {
    226: "an invalid access to a peer GPU, or a hardware error",
    700: "an illegal memory access",
    702: "a kernel that ran past the watchdog's limit",
    ASSERT_ERROR: "a failed device-side assert",
    714: "a hardware stack error",
    715: "an illegal instruction",
    716: "a misaligned address",
    717: "an operation on the wrong address space",
    718: "an invalid program counter",
    719: "a launch failure",
    721: "a kernel that exited with tensor memory still allocated",
}

AllocationKind = Literal[
    "device",
    "pitched",
    "async",  # stream-ordered, from the default pool or another
    "managed",
    "pinned",
    "registered",
    "virtual",  # a range mapped with cuMemMap
    "symbol",  # a __device__ or __constant__ variable that the host looked up
    "tensor",  # a framework's array inside one of its pool blocks
    "imported",  # from another process or a graphics API, which may write it unseen
]
# "computed" bytes are no copy of others: they were decompressed, converted, or combined with what was there.
Direction = Literal["to-device", "to-host", "on-device", "by-address", "computed"]


class Event(Struct, kw_only=True, omit_defaults=True, tag_field="event", tag=str.lower):
    """One driver call."""

    number: int  # rises in the order of the calls, across threads
    api: str  # the driver function, without its _v2 or _ptsz suffix
    result: int | None = 0  # a CUresult; None while the call has not returned
    thread: int = 0
    stream: int = 0
    stack: int | None = None  # key of Ledger.stacks
    owners: int | None = None  # key of Ledger.owners
    graph: int | None = None  # set when the call was captured into a graph, not run
    node: int | None = None  # of that graph, where it is known
    replaces: bool = False  # the earlier events of that node, as the first of a call that set it


class Guard(Struct, frozen=True):
    """How the recorder placed a buffer. Reserved addresses outside the mapping fault."""

    mapped_start: int
    mapped_end: int
    reserved_start: int
    reserved_end: int


class Allocation(Event, kw_only=True):
    kind: AllocationKind
    address: int  # 0 when the call failed
    size: int
    device: int = 0
    pitch: int = 0
    width: int = 0  # bytes asked for in each row of a pitched allocation
    name: str | None = None  # of a symbol
    guard: Guard | None = None
    poisoned: bool = False

    @property
    def end(self) -> int:
        return self.address + self.size


class Free(Event, kw_only=True):
    address: int


class Copy(Event, kw_only=True):
    """`rows` runs of `size` bytes, a pitch apart. An end with no address, such as a CUDA array, is 0."""

    destination: int
    source: int
    size: int
    direction: Direction
    rows: int = 1
    destination_pitch: int = 0
    source_pitch: int = 0
    samples: bytes = b""  # hashes of some words of a pinned source as it was at the call, from its start on


class Memset(Event, kw_only=True):
    destination: int
    size: int  # bytes in each row
    value: int
    element_size: int = 1
    rows: int = 1
    destination_pitch: int = 0


class Limit(Event, kw_only=True):
    limit: int  # a CUlimit
    value: int


class Launch(Event, kw_only=True):
    kernel: str  # the linker's name
    grid: Dim3
    block: Dim3
    shared_bytes: int = 0
    arguments: bytes = b""  # laid out as the kernel sees them
    layout: tuple[tuple[int, int], ...] = ()  # offset and size of each argument
    may_hide_fault: bool = False  # it had no exit barriers, so its last stores fault only at a later launch


class GraphLaunch(Event, kw_only=True):
    """A replay of every event whose `graph` is one of `graphs`: the graph and its children."""

    graphs: tuple[int, ...]  # the executable graph first, whose own events are updates
    as_of: tuple[int, ...] = ()  # for each, the last event that counts: a graph is copied when it is used


class Call(Event, kw_only=True):
    """Any other call, kept because it waits for the GPU or returned a fatal error.

    A wait that does not show that every earlier launch had finished has the result 600, "not ready".
    """


class SlackWrite(Event, kw_only=True):
    """Bytes beside a guarded buffer that no longer held the poison when they were checked."""

    allocation: int  # its event number
    offset: int  # of the first changed byte, from the buffer's start
    data: bytes


class TensorShape(Struct, frozen=True, omit_defaults=True):
    """Axis 0 is the innermost, and has no stride."""

    sizes: tuple[int, ...]  # in elements
    strides: tuple[int, ...]  # in bytes, from axis 1 on
    element_bits: int
    is_interleaved: bool = False  # axis 0 then takes more than its elements, so extents are lower bounds

    @property
    def extent(self) -> int:
        """The bytes from the first element's start to the last one's end."""
        return self.extent_below(len(self.sizes))

    def extent_below(self, axis: int) -> int:
        steps = zip(self.sizes[1:axis], self.strides, strict=False)
        return -(-self.sizes[0] * self.element_bits // 8) + sum((size - 1) * stride for size, stride in steps)


class TensorMap(Event, kw_only=True):
    """A descriptor for bulk tensor copies was encoded, or given another address."""

    descriptor: bytes  # as the call left it
    address: int
    shape: TensorShape | None = None
    encoding: int | None = None  # the number of the event that gave the shape, if this one did not


class GraphEdges(Event, kw_only=True):
    """Those of an executable graph, between the nodes of the graph that it was made from."""

    edges: tuple[tuple[int, int], ...] = ()


AnyEvent = (
    Allocation
    | Free
    | Copy
    | Memset
    | Limit
    | Launch
    | GraphLaunch
    | Call
    | SlackWrite
    | TensorMap
    | GraphEdges
)

OrderingKind = Literal[
    "record",  # the marker is an event, or stands for a host function
    "stream waits",  # for the marker
    "host saw marker",
    "host saw stream",
    "returned",  # the call whose number is the marker, after other threads had made theirs
    "blocking stream",  # was created
    "non-blocking stream",
]


class Ordering(Event, kw_only=True):
    """A call that orders work. It has no number of its own, and follows the event that has `number`."""

    kind: OrderingKind
    marker: int = 0


class Ledger(Struct, omit_defaults=True):
    events: list[AnyEvent] = field(default_factory=list)
    stacks: dict[int, Stack] = field(default_factory=dict)
    dropped: int = 0  # older events that were left out to bound the size
    launches: int = 0  # dropped ones included
    guarded: int = 0
    unquarantined: int = 0  # of those, the freed ones that were still mapped at a later launch
    unguarded: dict[str, int] = field(default_factory=dict)  # allocations, by why no guard served
    poison: int | None = None  # the byte that fills fresh memory
    device_limits: dict[int, int] = field(default_factory=dict)  # by CUlimit, as the driver gave them
    # Each Frame.owner, by its depth from 1 for the outermost. Calls from one place so share one stack.
    owners: dict[int, dict[int, int]] = field(default_factory=dict)

    orderings: list[Ordering] = field(default_factory=list)
    ordered_from: int | None = None  # the first event from which all calls are here; None with no orderings
    unfollowed_order: str | None = None  # a driver function that ordered work in some other way

    def stack_of(self, event: Event) -> Stack:
        stack = () if event.stack is None else self.stacks.get(event.stack, ())
        if event.owners not in self.owners:
            return stack
        owners = self.owners[event.owners]
        return tuple(
            replace(frame, owner=owners[depth]) if depth in owners else frame
            for depth, frame in zip(range(len(stack), 0, -1), stack, strict=True)
        )
