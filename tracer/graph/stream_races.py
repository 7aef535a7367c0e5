"""Looks for missing order behind a fault: from each read, back through the work that fed it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from tracer.graph.model import Dimensions, Provenance, Value
from tracer.graph.overlaps import Overlaps, Read
from tracer.graph.race import StreamRace, StreamRaceKind
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import SUSPECTS_EXAMINED, Stopped
from tracer.graph.terms import read_by, split
from tracer.session.history import aligned_words, offset_within
from tracer.session.ledger import Copy, Event, Launch, Memset
from tracer.session.order import PAGE_LOCKED, Work
from tracer.source import Step

_WORK_EXAMINED = 20_000  # the latest
_READS_EXAMINED = 48
_READS_OF_A_BUFFER = 2
_MAX_HOPS = 4


class Found(NamedTuple):
    race: StreamRace
    at: Value  # the read, or the nearest value that it fed
    host_access: Step | None = None


class _Lead(NamedTuple):
    read: Read
    at: Value
    hops: int = 0


class _Result(NamedTuple):
    value: Value  # the line that copies it to the host
    copies: list[Work]  # from that line, latest first
    use: Work


def work_of(scope: Scope) -> Work | None:
    return Work(scope.launch, scope.replay) if scope.launch else None


class StreamRaces:
    def __init__(self, stopped: Stopped, provenance: Provenance) -> None:
        self._stopped, self._records, self._provenance = stopped, stopped.records, provenance
        self._order = stopped.records.order
        self._overlaps = Overlaps(stopped.records)
        self._beside = cache(self._find_beside)

    def find(self) -> Iterator[Found]:
        """Nearest the fault first."""
        if self._order.start is None:
            return
        yield from self._early_frees()
        results = list(self._results_on_the_way())
        leads = [*self._first_leads(), *self._sources_of(results)] if self._may_overlap() else []
        seen = {lead.read for lead in leads}
        for read, at, hops in islice(leads, _READS_EXAMINED):
            writer = self._last_writer(read)
            yield from (Found(race, at) for race in self._races_on(read, writer))
            behind = self._inputs(writer, read) if writer and hops < _MAX_HOPS else []
            leads += [_Lead(each, at, hops + 1) for each in behind if each not in seen]
            seen.update(behind)
        yield from self._host_reads(results)

    @cached_property
    def _work(self) -> list[Work]:
        """Latest first."""
        start = self._order.start or 0
        ran = (Work(*pair) for pair in self._records.executed)
        recent = takewhile(lambda work: work.call.number >= start, ran)
        queued = (work for work in recent if isinstance(work.event, Launch | Copy | Memset))
        return list(islice(queued, _WORK_EXAMINED))

    def _may_overlap(self) -> bool:
        """Most programs use one stream, and need no search."""
        streams = {(self._order.stream_of(work), work.call.thread) for work in self._work}
        return len(streams) > 1 or any(
            work.replay or (isinstance(work.event, Copy) and work.event.samples) for work in self._work
        )

    def _first_leads(self) -> list[_Lead]:
        leads: dict[Read, Value] = {}
        for value in self._provenance.graph:
            term = value.subject
            load = read_by(term.node) if isinstance(term, Term) else None
            if not isinstance(term, Term) or load is None or (work := work_of(term.scope)) is None:
                continue
            writing, base = self._provenance.writings.get(value), split(load.address).base
            address = load.address.value if load.space == "global" else writing and writing.address
            pointer = base.value if base and base.value and load.space == "global" else address
            alike = sum((read.work, read.pointer) == (work, pointer) for read in leads)
            if pointer and alike < _READS_OF_A_BUFFER:
                leads.setdefault(Read(work, pointer, address or None, max(load.bits // 8, 1)), value)
        found = [_Lead(read, value) for read, value in leads.items()]
        trace = self._stopped.trace
        if trace and trace.certainty in ("confirmed", "observed") and not self._has_lost_values():
            return found
        suspects = filter(None, map(work_of, self._stopped.distinct_suspects[-SUSPECTS_EXAMINED:]))
        return found + [
            _Lead(read, self._provenance.fault) for work in suspects for read in self._overlaps.reads_of(work)
        ]

    def _has_lost_values(self) -> bool:
        """A value in shared memory, or one that was not followed, may have come from any buffer."""
        terms = (
            (value, value.subject) for value in self._provenance.graph if isinstance(value.subject, Term)
        )
        return any(
            value.kind == "unknown" or ((load := read_by(term.node)) and load.space == "shared")
            for value, term in terms
        )

    def _inputs(self, writer: Work, read: Read) -> list[Read]:
        event = writer.event
        if isinstance(event, Copy) and event.source and (offset := offset_within(event, read.start)):
            source = event.source + offset[0] * event.source_pitch + offset[1]
            return [Read(writer, event.source, source, read.size)]
        return self._overlaps.reads_of(writer)

    def _find_beside(self, own: Work) -> list[Work]:
        """The work that may run at the same time: what was issued earlier, and then later, nearest first."""
        beside = [w for w in self._work if not w.call.result and self._order.are_unordered(w, own)]
        earlier = [work for work in beside if work.position < own.position]
        return earlier + beside[: len(beside) - len(earlier)][::-1]

    def _earlier_writers(self, read: Read, before: Work) -> Iterator[Work]:
        buffer = self._overlaps.buffer_of(read.work, read.start)
        born = buffer.allocation.number if buffer and buffer.allocation.kind != "symbol" else 0
        for work in takewhile(lambda work: work.call.number > born, self._work):
            if work.position < before.position and not work.call.result and self._may_write(work, read):
                yield work

    def _may_write(self, work: Work, read: Read) -> bool:
        writes = self._overlaps.writes(work, read)
        return bool(writes) or (writes is None and not self._is_shared_out(work, read))

    def _is_shared_out(self, work: Work, read: Read) -> bool:
        """Launches side by side that differ only in their numbers each take a part of their buffers."""
        launches = (each for each in (work, read.work) if isinstance(each.event, Launch))
        return any(self._is_sibling(own, other) for own in launches for other in self._beside(own))

    def _is_sibling(self, one: Work, other: Work) -> bool:
        first, second = one.event, other.event
        if not (isinstance(first, Launch) and isinstance(second, Launch) and first.kernel == second.kernel):
            return False
        pointers = [self._overlaps.given_to(work) for work in (one, other)]
        return pointers[0] == pointers[1] and first.arguments != second.arguments

    def _last_writer(self, read: Read) -> Work | None:
        writers = self._earlier_writers(read, read.work)
        return next((work for work in writers if self._order.precedes(work, read.work)), None)

    def _races_on(self, read: Read, writer: Work | None) -> Iterator[StreamRace]:
        for other in self._writers_beside(read.work, read):
            if writer and other.position < writer.position:
                yield self._race("two-writers", other, writer, read)
            elif other.position < read.work.position:
                yield self._race("early-read", other, read.work, read)
            else:
                yield self._race("early-write", read.work, other, read)
        for other in self._writers_beside(writer, read) if writer else ():
            if writer and self._order.precedes(other, read.work):
                first, second = sorted((other, writer), key=lambda work: work.position)
                yield self._race("two-writers", first, second, read)
        if isinstance(copy := read.work.event, Copy) and copy.samples:
            yield from self._refills(read, copy)
        if writer and writer.call.thread != read.work.call.thread:
            yield from self._between_threads(read, writer)

    def _writers_beside(self, work: Work, read: Read) -> Iterator[Work]:
        overlaps = self._overlaps
        writers = (other for other in self._beside(work) if self._may_write(other, read))
        return islice(
            (w for w in writers if not (overlaps.is_atomic(w, read) and overlaps.is_atomic(work, read))), 1
        )

    def _race(self, kind: StreamRaceKind, first: Work, second: Work, read: Read) -> StreamRace:
        overlaps = self._overlaps
        old, new = overlaps.buffer_of(first, read.start), overlaps.buffer_of(second, read.start)
        is_certain = all(overlaps.writes(work, read) for work in (first, second) if work != read.work)
        race = StreamRace(
            kind=kind, first=first, second=second, address=read.start, buffer=old, is_certain=is_certain
        )
        if old is None or new is None or old.allocation is new.allocation:
            return race
        freed = next(
            (b for b in self._records.addresses_at(None).freed if b.allocation is old.allocation), old
        )
        if freed.freed and self._order.are_unordered(first, Work(freed.freed)):
            return replace(race, kind="early-free", second=Work(freed.freed), buffer=freed)
        return replace(race, kind="reuse", buffer=freed)

    def _early_frees(self) -> Iterator[Found]:
        root, scope = self._stopped.root, self._stopped.scope
        base = split(root.node).base if root and self._stopped.trace and self._stopped.trace.access else None
        for work in filter(
            None, map(work_of, [scope] if scope else self._stopped.suspects[-SUSPECTS_EXAMINED:])
        ):
            pointers = [base.value] if base and base.value else [*self._overlaps.given_to(work).values()]
            held = {
                buffer.allocation.number for p in pointers if (buffer := self._overlaps.buffer_of(work, p))
            }
            for buffer in self._records.addresses_at(None).freed:
                if buffer.allocation.number in held and buffer.freed:
                    free = Work(buffer.freed)
                    if work.position < free.position and not self._order.precedes(work, free):
                        race = StreamRace(
                            kind="early-free", first=work, second=free, address=buffer.start, buffer=buffer
                        )
                        yield Found(race, self._provenance.fault)

    def _refills(self, read: Read, copy: Copy) -> Iterator[StreamRace]:
        """The source differed at a later copy, though the host could not yet know that this one had run."""
        if "Async" not in copy.api or self._has_host_functions:
            return
        later = (work for work in reversed(self._work) if work.position > read.work.position)
        unknowing = takewhile(lambda work: not self._order.host_knew(read.work, work.call.number), later)
        refilled = next((work for work in unknowing if _sends_other_values(copy, work.event)), None)
        if refilled and not self._is_written_by_the_gpu(read):
            buffer = self._overlaps.buffer_of(read.work, copy.source)
            yield StreamRace(
                kind="refill", first=read.work, second=refilled, address=read.start, buffer=buffer
            )

    @cached_property
    def _has_host_functions(self) -> bool:
        """A stream may run one that fills the buffer in its turn."""
        return any(
            not wait.ordering.api.startswith(("cuEvent", "cuStreamWait")) for wait in self._order.waits
        )

    def _is_written_by_the_gpu(self, read: Read) -> bool:
        pending = (work for work in self._work if not self._order.host_knew(work, read.work.call.number))
        return any(self._overlaps.writes(work, read) is not False for work in pending)

    def _between_threads(self, read: Read, writer: Work) -> Iterator[StreamRace]:
        """The reader's thread had written the bytes from the same line, and has not used them since."""
        places, thread = self._records.places, read.work.call.thread
        own = next((work for work in self._earlier_writers(read, writer) if work.call.thread == thread), None)
        if own is None or places.host_stack(own.event) != places.host_stack(writer.event):
            return
        between = (
            w
            for w in self._work
            if own.position < w.position < read.work.position and w.call.thread == thread
        )
        if not any(
            isinstance(w.event, Launch) and read.pointer in aligned_words(w.event.arguments) for w in between
        ):
            yield self._race("host-threads", writer, read.work, read)

    def _results_on_the_way(self) -> Iterator[_Result]:
        """The host's values that came back from the GPU."""
        copies: dict[tuple[str | None, int | None], list[Work]] = {}
        for work in self._work:
            if isinstance(work.event, Copy) and work.event.direction in ("to-host", "by-address"):
                place = self._records.places.host(work.event)
                copies.setdefault((place.file, place.line), []).append(work)
        for value in self._provenance.graph if copies else ():
            step = value.subject
            if isinstance(step, Step) and (step.file, step.line) in copies and (use := self._use_of(value)):
                earlier = [work for work in copies[step.file, step.line] if work.position < use.position]
                yield from [_Result(value, earlier, use)] if earlier else []

    def _sources_of(self, results: list[_Result]) -> Iterator[_Lead]:
        for value, (latest, *_), _ in results:
            if isinstance(copy := latest.event, Copy):
                yield _Lead(Read(latest, copy.source, copy.source), value)

    def _host_reads(self, results: list[_Result]) -> Iterator[Found]:
        """A pipeline reads one result while the next is under way, so none of a line's may have come."""
        for value, copies, use in results:
            latest = {w.event.destination: w for w in reversed(copies) if isinstance(w.event, Copy)}
            if any(self._order.host_knew(work, use.call.number) for work in latest.values()):
                continue
            address = next(address for address, work in latest.items() if work is copies[0])
            buffer = self._overlaps.buffer_of(copies[0], address)
            if buffer and buffer.allocation.kind in PAGE_LOCKED:
                users = (user.subject for user in self._provenance.graph.succ[value])
                reader = next((user for user in users if isinstance(user, Step)), None)
                race = StreamRace(
                    kind="host-read", first=copies[0], second=use, address=address, buffer=buffer
                )
                yield Found(race, value, reader)

    def _use_of(self, host_value: Value) -> Work | None:
        """The nearest call that it was passed to."""
        pending = [host_value]
        for value in pending:
            if isinstance(subject := value.subject, Term | Dimensions):
                return work_of(subject.scope)
            if isinstance(subject, Event):
                return Work(subject)
            pending += [use for use in self._provenance.graph.succ[value] if use not in pending]
        return None


def _sends_other_values(copy: Copy, later: Event) -> bool:
    if not isinstance(later, Copy) or later.source != copy.source:
        return False
    return any(before != after for before, after in zip(copy.samples, later.samples, strict=False))
