"""Which work CUDA had to finish before which: happens-before, as a vector clock for each stream.

Wherever the ledger leaves doubt, work counts as ordered. So the host's threads share one clock, since
their locks are not seen, and work from before the ledger's last gap has finished.
"""

import heapq
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from tracer.session.addresses import AddressMap
from tracer.session.ledger import (
    Allocation,
    Call,
    Copy,
    Event,
    Free,
    GraphEdges,
    GraphLaunch,
    Launch,
    Ledger,
    Memset,
    Ordering,
)

_LEGACY, _PER_THREAD = (0, 1), 2  # handles
_NOT_READY = 600
_WAITING_FREES = ("cuMemFree", "cuMemFreeHost", "cuMemHostUnregister")
PAGE_LOCKED = ("pinned", "registered")


@dataclass(frozen=True, eq=False)
class Stream:
    handle: int
    thread: int | None = None  # whose default stream it is
    created: Ordering | None = None

    @property
    def is_legacy(self) -> bool:
        return self.handle in _LEGACY

    @property
    def is_blocking(self) -> bool:
        """Whether it and the legacy stream wait for each other."""
        return self.created is None or self.created.kind == "blocking stream"


@dataclass(frozen=True, eq=False)
class Work:
    """A call that a stream runs, or a node of a graph in one of its replays."""

    event: Event
    replay: GraphLaunch | None = None

    @property
    def call(self) -> Event:
        return self.replay or self.event

    @property
    def position(self) -> tuple[int, int]:
        return self.call.number, self.event.number if self.replay else -1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Work) and self.position == other.position

    def __hash__(self) -> int:
        return hash(self.position)


class Wait(NamedTuple):
    """An ordering, with the record of its event if it waits for one that had been recorded."""

    ordering: Ordering
    stream: Stream | None  # None on the host
    record: "Wait | None" = None


_Clock = Mapping[Stream, int]  # the last call of each stream that has finished


@dataclass
class _State:
    host: _Clock = field(default_factory=dict)
    streams: dict[Stream, _Clock] = field(default_factory=dict)
    markers: dict[int, tuple[Wait, _Clock]] = field(default_factory=dict)
    returning: dict[int, _Clock] = field(default_factory=dict)
    freed: dict[int, tuple[int, _Clock]] = field(default_factory=dict)  # by address, with the end


class Order:
    def __init__(self, ledger: Ledger | None, addresses: AddressMap) -> None:
        ledger = ledger or Ledger()
        self._ledger, self._addresses = ledger, addresses
        self.start = None if ledger.unfollowed_order else ledger.ordered_from
        self.waits: list[Wait] = []
        self.creations = [each for each in ledger.orderings if each.kind.endswith("blocking stream")]
        self._streams: dict[tuple[int, int | None], Stream] = {}
        self._started: dict[int, tuple[Stream, _Clock]] = {}
        self._host_clocks: list[tuple[int, _Clock]] = [(0, {})]  # each from an event's number on
        self._late = {each.marker for each in ledger.orderings if each.kind == "returned"}
        self._successors = cache(self._find_successors)
        self._descendants = cache(self._find_descendants)
        self._state = _State()
        if self.start is not None:
            events = (e for e in ledger.events if e.number >= self.start and e.graph is None)
            for each in heapq.merge(events, ledger.orderings, key=attrgetter("number")):
                self._follow_ordering(each) if isinstance(each, Ordering) else self._follow(each)

    def stream_of(self, work: Work) -> Stream | None:
        """None where its order is not known."""
        return self._started.get(work.call.number, (None,))[0]

    def stream_given_to(self, event: Event) -> Stream:
        """Also for a call that was captured, or is too old for its order to be known."""
        made = (each for each in reversed(self.creations) if each.stream == event.stream)
        created = next(
            (each for each in made if each.number < event.number + isinstance(event, Ordering)), None
        )
        return Stream(*_key_of(event), created)

    def precedes(self, first: Work, second: Work) -> bool:
        if first.position >= second.position:
            return False
        if first.replay and first.replay is second.replay:
            return self._leads_to(first.event, second.event, first.replay)
        stream, later = self.stream_of(first), self._started.get(second.call.number)
        return stream is None or later is None or later[1].get(stream, 0) >= first.call.number

    def are_unordered(self, one: Work, other: Work) -> bool:
        first, second = sorted((one, other), key=attrgetter("position"))
        return first != second and not self.precedes(first, second)

    def host_knew(self, work: Work, moment: int) -> bool:
        """Whether the host had seen the work finish when it made the call with this number."""
        _, clock = self._host_clocks[bisect_right(self._host_clocks, moment, key=lambda pair: pair[0]) - 1]
        stream = self.stream_of(work)
        return stream is None or clock.get(stream, 0) >= work.call.number

    def was_seen_to_finish(self, work: Work) -> bool:
        stream = self.stream_of(work)
        return stream is not None and self._state.host.get(stream, 0) >= work.call.number

    def _stream(self, event: Event) -> Stream:
        key = _key_of(event)
        if key not in self._streams:
            self._streams[key] = Stream(*key)
        return self._streams[key]

    def _reached(self, stream: Stream) -> _Clock:
        """All that must have finished before the stream's next work starts."""
        clocks = self._state.streams
        implied = (
            clock
            for other, clock in clocks.items()
            if other is stream
            or (other.is_legacy and stream.is_blocking)
            or (stream.is_legacy and other.is_blocking)
        )
        return _joined(self._state.host, *implied)

    def _host_learns(self, clock: _Clock, after: int) -> None:
        self._state.host = _joined(self._state.host, clock)
        self._host_clocks.append((after + 1, self._state.host))

    def _follow(self, event: Event) -> None:
        if is_queued(event):
            stream = self._stream(event)
            before = _joined(self._reached(stream), *self._earlier_frees(event))
            self._started[event.number] = stream, before
            if not event.result:
                self._state.streams[stream] = {**before, stream: event.number}
                self._note_free(event, self._state.streams[stream])
        if (awaited := self._awaited_by(event)) is None:
            return
        if event.number in self._late:
            self._state.returning[event.number] = awaited
        else:
            self._host_learns(awaited, event.number)

    def _note_free(self, event: Event, clock: _Clock) -> None:
        if isinstance(event, Free) and (
            buffer := self._addresses.before(event.number).live_at(event.address)
        ):
            self._state.freed[buffer.start] = buffer.end, clock

    def _earlier_frees(self, event: Event) -> Iterator[_Clock]:
        """The driver hands out stream-ordered memory again only behind its free."""
        if isinstance(event, Allocation):
            freed = self._state.freed.items()
            yield from (clock for start, (end, clock) in freed if start < event.end and event.address < end)

    def _awaited_by(self, event: Event) -> _Clock | None:
        if event.result not in (0, _NOT_READY):
            return None
        if isinstance(event, Call) and not event.api.startswith("cuEvent"):
            is_whole = not event.api.startswith("cuStream")
        elif isinstance(event, Free) and event.api in _WAITING_FREES:
            if self._kind_at(event.address, event) == "async":
                return None
            is_whole = True
        elif isinstance(event, Copy) and self._blocks(event):
            is_whole = "Peer" in event.api
        else:
            return None
        return _joined(*self._state.streams.values()) if is_whole else self._reached(self._stream(event))

    def _kind_at(self, address: int, call: Event) -> str | None:
        buffer = self._addresses.before(call.number).live_at(address)
        return buffer.allocation.kind if buffer else None

    def _blocks(self, copy: Copy) -> bool:
        """A copy within the GPU returns at once, whatever its name, and one to pageable memory never does."""
        if "Async" in copy.api:
            return copy.direction in ("to-host", "by-address") and not self._kind_at(copy.destination, copy)
        if copy.direction == "by-address":
            ends = (self._kind_at(end, copy) for end in (copy.source, copy.destination))
            return any(kind in (None, "managed", *PAGE_LOCKED) for kind in ends)
        return copy.direction in ("to-host", "to-device") or "Peer" in copy.api

    def _follow_ordering(self, ordering: Ordering) -> None:
        state = self._state
        record, marked = state.markers.get(ordering.marker, (None, {}))
        match ordering.kind:
            case "blocking stream" | "non-blocking stream":
                self._streams[ordering.stream, None] = Stream(ordering.stream, created=ordering)
            case "record":
                stream = self._stream(ordering)
                state.streams[stream] = self._reached(stream)
                self.waits.append(Wait(ordering, stream))
                state.markers[ordering.marker] = self.waits[-1], state.streams[stream]
            case "stream waits":
                stream = self._stream(ordering)
                state.streams[stream] = _joined(self._reached(stream), marked)
                self.waits.append(Wait(ordering, stream, record))
            case "host saw marker":
                self._host_learns(marked, ordering.number)
                self.waits.append(Wait(ordering, None, record))
            case "host saw stream":
                self._host_learns(self._reached(self._stream(ordering)), ordering.number)
            case "returned":
                self._host_learns(state.returning.pop(ordering.marker, {}), ordering.number)

    def _leads_to(self, first: Event, second: Event, replay: GraphLaunch) -> bool:
        """Only the edges of the outermost graph are known."""
        executable = replay.graphs[0]
        is_listed = all(node.graph in replay.graphs[:2] for node in (first, second))
        if not (is_listed and first.node and second.node) or self._successors(executable) is None:
            return True
        return second.node in self._descendants(executable, first.node) or first.node in self._descendants(
            executable, second.node
        )

    def _find_successors(self, executable: int) -> dict[int, list[int]] | None:
        lists = (e for e in self._ledger.events if isinstance(e, GraphEdges) and e.graph == executable)
        if (listed := next(lists, None)) is None:
            return None
        successors: dict[int, list[int]] = {}
        for start, end in listed.edges:
            successors.setdefault(start, []).append(end)
        return successors

    def _find_descendants(self, executable: int, node: int) -> set[int]:
        """With the node itself. Every run imports this module, and networkx would slow its start."""
        successors, found, pending = self._successors(executable) or {}, set(), [node]
        while pending:
            if (reached := pending.pop()) not in found:
                found.add(reached)
                pending += successors.get(reached, ())
        return found


def _key_of(event: Event) -> tuple[int, int | None]:
    handle = _LEGACY[0] if event.stream in _LEGACY else event.stream
    return handle, event.thread if handle == _PER_THREAD else None


def is_queued(event: Event) -> bool:
    if isinstance(event, Allocation | Free):
        return event.api.endswith("Async")
    return isinstance(event, Launch | GraphLaunch | Copy | Memset)


def _joined(*clocks: _Clock) -> _Clock:
    joined: dict[Stream, int] = {}
    for clock in clocks:
        for stream, number in clock.items():
            if number > joined.get(stream, 0):
                joined[stream] = number
    return joined
