"""A missing order between two streams, or between the host and a stream."""

from collections.abc import Iterator

from tracer.diagnosis.races import JudgedRace
from tracer.graph.places import place_of, users_frames
from tracer.graph.race import Part, StreamRace, StreamRaceKind
from tracer.graph.scope import Term
from tracer.graph.terms import read_by
from tracer.report.finding import RaceSide
from tracer.report.phrases import Phrases
from tracer.report.races import RaceWords
from tracer.session.history import aligned_words
from tracer.session.ledger import Copy, Free, Launch, Memset
from tracer.session.order import Work
from tracer.session.places import is_from_python

# What the first side does to the bytes, and the second.
_ACTS: dict[StreamRaceKind, tuple[str, str]] = {
    "early-read": ("writes", "reads"),
    "early-write": ("reads", "overwrites"),
    "two-writers": ("writes", "writes"),
    "reuse": ("uses", "reuses"),
    "early-free": ("uses", "frees"),
    "refill": ("sends", "sends"),
    "host-read": ("brings", "relies on"),
    "host-threads": ("overwrites", "reads"),
}
_SENTENCES: dict[StreamRaceKind, str] = {
    "early-read": "{second} can read {data} before {first} has written it",
    "early-write": "{second} can overwrite {data} before {first} has read it",
    "two-writers": "{first} and {second} both write {data}, and either can be last",
    "reuse": "{second} reuses the memory of {data} while {first} may still need it",
    "early-free": "{second} can release {data} before {first} has used it",
    "refill": "the host fills {data} again before {first} has sent it",
    "host-read": "the host can read {data} before {first} has brought it",
    "host-threads": "two host threads share {data}: {first} overwrote what {second} was to read",
}


class StreamRaceWords(RaceWords):
    def __init__(self, phrases: Phrases, judged: JudgedRace, race: StreamRace) -> None:
        super().__init__(phrases, judged)
        self._race, self._records = race, phrases.stopped.records

    @property
    def kind(self) -> str:
        return self._race.kind

    def sentence(self) -> str:
        race = self._race
        text = _SENTENCES[race.kind].format(
            first=self._side(race.first), second=self._side(race.second), data=self._data()
        )
        return f"{text}: no edge of their graph joins them" if race.is_in_a_graph else text

    def facts(self) -> Iterator[str]:
        yield from super().facts()
        race = self._race
        if "idle wait" in self._lines:
            yield f"no call was recorded from the wait at {self._where('idle wait')}"
        yield from self._futile_waits()
        if race.kind == "refill":
            copied = self._phrases.called_at(race.second.event)
            yield f"it held other values at a later copy from it, at {copied} (observed)"
        if race.kind == "reuse" and "free" in self._lines:
            yield f"it went back to its pool at {self._where('free')}, which does not wait for other streams"
        if not race.is_certain:
            yield "both were given this memory, and the very bytes that each touches are not known"

    def remedy(self) -> str:
        race, streams = self._race, self._phrases.streams
        first, second = self._where("first"), self._where("second")
        host = self._where("host access") if "host access" in self._lines else None
        is_python = is_from_python(self._lines["second"].stack)
        source, waiting = map(streams.phrase, race.calls)
        if race.kind == "host-threads":
            return (
                "give each thread its own buffer, or hold a lock from its write until its read has finished"
            )
        if race.kind == "reuse" and race.buffer and race.buffer.allocation.kind == "tensor":
            made = self._where("allocation")
            return f"call `record_stream` on the tensor from {made} with {source}, before it is let go"
        if race.kind in ("refill", "host-read"):
            wait = "`synchronize()`" if is_python else "`cudaEventSynchronize`"
            before = (
                f"before {host}"
                if host
                else f"before the buffer is {'filled' if race.kind == 'refill' else 'read'}"
            )
            return f"record an event after {first}, and wait for it with {wait} {before}"
        if race.kind == "early-free":
            return f"free it on {source}, or make {waiting} wait for an event that is recorded after {first}"
        if race.is_in_a_graph and race.second.event.api.startswith("cuGraph"):
            return f"make the node of {second} depend on that of {first}"
        if is_python:
            return f"before {second}, make {waiting} wait for {source}, with `wait_stream` or `wait_event`"
        return (
            f"call `cudaEventRecord` on {source} after {first}, "
            f"and `cudaStreamWaitEvent` on {waiting} before {second}"
        )

    def deed(self, part: Part) -> str:
        race = self._race
        if part in ("first", "second"):
            work, act = self._work(part)
            return (
                f"{act} it, in a graph"
                if race.is_in_a_graph
                else f"{act} it, on {self._phrases.streams.phrase(work.call)}"
            )
        return {
            "allocation": "allocated it",
            "free": "let go of it",
            "host access": "fills it again" if race.kind == "refill" else "reads it on the host",
            "idle wait": "was never seen to wait",
        }[part]

    def side(self, part: Part) -> RaceSide:
        (work, act), stack = self._work(part), self._lines[part].stack
        places = tuple(map(place_of, users_frames(stack)))
        if part == "second" and (on_host := self._lines.get("host access")) and on_host.place:
            places = (on_host.place, *places)
        stream = self._phrases.streams.label(self._race.calls[part == "second"])
        return RaceSide(
            what=self._name(work), act=act, places=places, stream=stream, host_thread=work.call.thread
        )

    def _work(self, part: Part) -> tuple[Work, str]:
        race, index = self._race, int(part == "second")
        return (race.first, race.second)[index], _ACTS[race.kind][index]

    def _name(self, work: Work) -> str:
        event = work.event
        if called := self._records.places.library_call(event):
            return f"`{called}`"
        if isinstance(event, Launch):
            return f"`{self._records.scope_of(event, work.replay).name}`"
        nouns = {Copy: "the copy", Memset: "the memset", Free: "the free"}
        return nouns.get(type(event), "the allocation")

    def _side(self, work: Work) -> str:
        race = self._race
        text = f"{self._name(work)} at {self._phrases.where(self._records.places.host(work.event))}"
        is_threaded = race.first.call.thread != race.second.call.thread
        where = [f"on {self._phrases.streams.phrase(work.call)}"] * (not race.is_in_a_graph)
        where += [f"from thread {work.call.thread}"] * is_threaded
        return f"{text} ({', '.join(where)})" if where else text

    def _data(self) -> str:
        """As the source of a copy calls it, or a kernel, or the line that allocated it."""
        race, records, read = self._race, self._records, self._judged.values.at.subject
        event = race.first.event
        site = records.copy_site(event) if isinstance(event, Copy) and race.kind == "refill" else None
        if site and site.source:
            return f"the pinned buffer `{site.source.text}`"
        if race.buffer and race.buffer.allocation.kind == "tensor":
            name = records.tensors.name_of(race.buffer.allocation)
            return (
                f"`{name}`"
                if name
                else f"the tensor from {self._phrases.where(records.places.host(race.buffer.allocation))}"
            )
        load = read_by(read.node) if isinstance(read, Term) else None
        if isinstance(read, Term) and load and load.address.value == race.address:
            return f"`{self._phrases.text(read)}`"
        names = (name for work in (race.second, race.first) for name in self._parameters(work))
        if name := next(names, None):
            return f"`{name}`"
        return (
            f"the buffer from {self._phrases.called_at(race.buffer.allocation)}"
            if race.buffer
            else "a buffer"
        )

    def _parameters(self, work: Work) -> Iterator[str]:
        buffer = self._race.buffer
        if isinstance(work.event, Launch) and buffer:
            scope, words = (
                self._records.scope_of(work.event, work.replay),
                aligned_words(work.event.arguments),
            )
            slots = (
                scope.slot(8 * at)
                for at, word in enumerate(words)
                if buffer.start <= word <= self._race.address
            )
            yield from (slot.name for slot in reversed(list(slots)) if slot.is_named)

    def _futile_waits(self) -> Iterator[str]:
        """The last wait before the second side that could have ordered it."""
        race, order, where = self._race, self._records.order, self._phrases.called_at
        first, second = race.first.call.number, race.second.call.number
        waiting = (None, order.stream_of(race.second))
        between = (
            w for w in reversed(order.waits) if first <= w.ordering.number < second and w.stream in waiting
        )
        for wait in (wait for wait in between if wait.ordering.kind != "record" and wait.ordering.stack):
            ledger = self._records.evidence.ledger
            if wait.record is None and ledger and ledger.ordered_from == 1:
                yield f"the wait at {where(wait.ordering)} is for an event that had not been recorded"
                return
            if wait.record and wait.record.stream is order.stream_of(race.first):
                yield (
                    f"the wait at {where(wait.ordering)} is for an event that was recorded too early, "
                    f"at {where(wait.record.ordering)}"
                )
                return
