"""Two accesses to the same bytes that nothing orders."""

from dataclasses import dataclass
from typing import Literal

from tracer.graph.scope import Scope
from tracer.sass.results import Conflict
from tracer.session.addresses import Buffer
from tracer.session.ledger import Event
from tracer.session.order import Work

StreamRaceKind = Literal[
    "early-read",  # the second reads what the first writes
    "early-write",  # the second writes what the first reads
    "two-writers",
    "reuse",  # the second has the first one's memory as another buffer
    "early-free",
    "refill",  # the host filled the source of the first copy again, for the second
    "host-read",  # the host used what the first, a copy, was to bring, for the second
    "host-threads",  # the first is another thread's write, between the second's own and its read
]


@dataclass(frozen=True, eq=False, kw_only=True)
class StreamRace:
    """`first` was issued first."""

    kind: StreamRaceKind
    first: Work
    second: Work
    address: int
    buffer: Buffer | None  # as `first` knew it
    is_certain: bool = True  # both were shown to reach those bytes, and not just given their buffer

    @property
    def is_in_a_graph(self) -> bool:
        return self.first.replay is not None and self.first.replay is self.second.replay

    @property
    def calls(self) -> tuple[Event, Event]:
        """Those whose streams the program should have ordered."""
        first, second = (
            work.event if self.is_in_a_graph else work.call for work in (self.first, self.second)
        )
        return first, second


@dataclass(frozen=True, eq=False, kw_only=True)
class ThreadRace:
    scope: Scope
    conflict: Conflict
    is_certain: bool  # the read was shown to lead to the fault

    @property
    def is_between_blocks(self) -> bool:
        return self.conflict.read.block != self.conflict.write.block


Race = StreamRace | ThreadRace

Part = Literal[
    "first",
    "second",
    "allocation",
    "free",
    "host access",  # the statement that refills or reads a pinned buffer
    "idle wait",  # one in the source that was never seen to run
]


@dataclass(frozen=True)
class RaceLine:
    """A line that has a part in a race, and no recorded call to stand for it."""

    race: Race
    part: Part
