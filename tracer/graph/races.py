"""Order in the graph: what is known to come first, and the races with their lines."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from tracer.graph import stream_races, thread_races
from tracer.graph.host import HostBuilder
from tracer.graph.model import NodeKind, Provenance, RaceValues, Value
from tracer.graph.places import users_frames
from tracer.graph.race import Part, Race, RaceLine, StreamRace, ThreadRace
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.sass.results import Touch
from tracer.session.ledger import Call, Copy, Event
from tracer.session.order import Work
from tracer.session.places import Place

_WAIT = re.compile(r"cu(da)?(Stream|Event|Device|Ctx)(Synchronize|WaitEvent)|synchronize|wait_(stream|event)")
_CANDIDATES = 8  # of each family, among which a certain one is sought
_FRAMES_SEARCHED = 3

_Found = TypeVar("_Found", stream_races.Found, thread_races.Found)


class RaceBuilder:
    def __init__(self, stopped: Stopped, provenance: Provenance, host: HostBuilder) -> None:
        self._stopped, self._records, self._provenance, self._host = (
            stopped,
            stopped.records,
            provenance,
            host,
        )

    def add(self) -> None:
        """Both searches end first, as they read the graph."""
        between_streams = _best(stream_races.StreamRaces(self._stopped, self._provenance).find())
        between_threads = _best(thread_races.ThreadRaces(self._stopped, self._provenance).find())
        self._add_order()
        if between_streams:
            self._add_between_streams(between_streams)
        if between_threads:
            self._add_between_threads(*between_threads)

    def _add_order(self) -> None:
        """From a writer to the launch that read its bytes, where a wait and not their stream orders them."""
        order, known = self._records.order, self._provenance.by_key
        for read, writing in self._provenance.writings.items():
            reader = stream_races.work_of(read.subject.scope) if isinstance(read.subject, Term) else None
            if reader is None or writing.event is None:
                continue
            writer = Work(writing.event, writing.scope.replay if writing.scope else None)
            streams = {order.stream_of(writer), order.stream_of(reader)}
            ends = known.get(writer.event.number), known.get(reader.event.number)
            if ends[0] and ends[1] and len(streams - {None}) == 2 and order.precedes(writer, reader):
                self._provenance.link(ends[0], ends[1], "ordered before")

    def _begin(self, race: Race, at: Value) -> RaceValues:
        node = Value(kind="race", subject=race, certainty="inferred")
        self._provenance.link(node, at, "raced")
        values = self._provenance.races[race] = RaceValues(node, at, {})
        return values

    def _add_between_streams(self, found: stream_races.Found) -> None:
        race, values = found.race, self._begin(found.race, found.at)
        calls: dict[Part, Event | None] = {"first": race.first.event, "second": race.second.event}
        if race.buffer and race.kind in ("reuse", "host-threads"):
            calls |= {"allocation": race.buffer.allocation, "free": race.buffer.freed}
        for part, event in calls.items():
            if event:
                values.lines[part] = self._host.event(event, values.node, "unordered")[0]
        access = Place(found.host_access.file, found.host_access.line) if found.host_access else None
        places: dict[Part, Place | None] = {
            "host access": self._refilling_line(race) if race.kind == "refill" else access,
            "idle wait": self._idle_wait(race),
        }
        for part, place in places.items():
            if place:
                self._add_line(values, RaceLine(race, part), "host-value", place)

    def _add_between_threads(self, race: ThreadRace, at: Value) -> None:
        values, conflict, places = self._begin(race, at), race.conflict, self._records.places
        sides: list[tuple[NodeKind, Touch]] = [("store", conflict.write), ("load", conflict.read)]
        parts: tuple[Part, Part] = ("first", "second") if conflict.is_write_first else ("second", "first")
        for part, (kind, touch) in zip(parts, sides, strict=True):
            line = self._add_line(values, RaceLine(race, part), kind, places.device(touch.pc, touch.callers))
            line.is_on_device, line.pcs = True, (touch.pc,)
            line.stack = places.device_stack(touch.pc, touch.callers)

    def _add_line(self, values: RaceValues, subject: RaceLine, kind: NodeKind, place: Place) -> Value:
        line = values.lines[subject.part] = Value(
            kind=kind, subject=subject, place=place, certainty="inferred"
        )
        self._provenance.link(line, values.node, "unordered")
        return line

    def _refilling_line(self, race: StreamRace) -> Place | None:
        site = self._records.copy_site(race.second.event) if isinstance(race.second.event, Copy) else None
        steps = site.source.contents("") if site and site.source else []
        return next((Place(step.file, step.line) for step in steps if step.is_content), None)

    def _idle_wait(self, race: StreamRace) -> Place | None:
        """A wait on the way to the later call, from whose line the ledger has no call."""
        records, places = self._records, self._records.places
        if race.second.replay or race.kind in ("reuse", "host-threads"):
            return None
        waits = [
            *(e for e in records.events if isinstance(e, Call)),
            *(w.ordering for w in records.order.waits),
        ]
        stacks = {wait.stack: wait for wait in waits}.values()
        ran = {(frame.file, frame.line) for wait in stacks for frame in places.host_stack(wait)}
        for frame in users_frames(places.host_stack(race.second.event))[:_FRAMES_SEARCHED]:
            for name, line in reversed(records.sources.calls_before(frame)):
                if _WAIT.fullmatch(name) and (frame.file, line) not in ran:
                    return Place(frame.file, line)
        return None


def _best(found: Iterable[_Found]) -> _Found | None:
    first = None
    for each in islice(found, _CANDIDATES):
        if each.race.is_certain:
            return each
        first = first or each
    return first
