"""What `--watch` saw: each call that changed the bytes, and the trace-back of the last."""

from tracer.graph.places import place_of, users_frames
from tracer.graph.records import Records
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.report import quantities
from tracer.report.finding import Branch, Finding, WatchedBytes, WatchedChange
from tracer.report.narration import Narrator
from tracer.report.phrases import Phrases
from tracer.session.evidence import Evidence
from tracer.session.ledger import Launch
from tracer.session.memory import Memory
from tracer.session.observed import Change, DeviceWatch
from tracer.source.type_names import name_in_symbol


def describe_watches(finding: Finding, evidence: Evidence, memory: Memory) -> None:
    records = Records(evidence, memory, lambda _: None)
    describer = _Describer(Stopped(records))
    watches = [watch for watch in evidence.observed.watches if watch.until is None]
    latest = max(watches, key=lambda watch: watch.changes[-1].event or 0 if watch.changes else -1)
    # The trace-back comes last, where a terminal leaves it in sight.
    finding.watches = tuple(
        describer.watch(watch, is_traced=watch is latest)
        for watch in sorted(watches, key=lambda w: w is latest)
    )
    finding.questions += tuple(records.observations.questions)


class _Describer:
    def __init__(self, stopped: Stopped) -> None:
        self._stopped, self._records, self._phrases = stopped, stopped.records, Phrases(stopped)
        self._events = {event.number: event for event in self._records.events}

    def watch(self, watch: DeviceWatch, is_traced: bool) -> WatchedBytes:
        allocation = self._events[watch.buffer]
        buffer = self._records.addresses_at(watch.buffer + 1).live_at(watch.address)
        start = buffer.start if buffer else watch.address
        is_float = any(map(self._is_float, watch.changes))
        return WatchedBytes(
            allocated=self._phrases.called_at(allocation),
            buffer_size=buffer.size if buffer else watch.size,
            offset=watch.address - start,
            size=watch.size,
            count=watch.count,
            changes=tuple(self._change(change, start, is_float) for change in watch.changes),
            story=self._story(watch.changes[-1]) if is_traced and watch.changes else (),
        )

    def _change(self, change: Change, start: int, is_float: bool) -> WatchedChange:
        event = self._events.get(change.event or 0)
        stack = self._records.places.host_stack(event) if event else change.stack
        what = (
            self._phrases.event(event) if event else name_in_symbol(change.name) or "no call that was watched"
        )
        if event and (library := self._records.places.library_call(event)):
            what = library
        return WatchedChange(
            what=what,
            places=tuple(dict.fromkeys(map(place_of, users_frames(stack)))),
            offset=change.address - start,
            before=_shown(change.before, is_float),
            after=_shown(change.after, is_float),
            changed_bytes=change.changed_bytes,
        )

    def _is_float(self, change: Change) -> bool:
        """Whether the kernel declares its pointer to these bytes so."""
        launch = self._events.get(change.event or 0)
        if not isinstance(launch, Launch):
            return False
        scope, buffer = (
            self._records.scope_of(launch, None),
            self._stopped.records.addresses_at(launch.number),
        )
        own = buffer.live_at(change.address)
        fields = (scope.slot(at).field for at, word in scope.words(8).items() if own and own.holds(word))
        return any(
            field.pointee and all(part.is_float and part.size == len(change.after) for part in field.pointee)
            for field in fields
            if field
        )

    def _story(self, change: Change) -> tuple[Branch, ...]:
        writing, narrator = self._stopped.writers.of_change(change), Narrator(self._phrases)
        story = narrator.writer_story(writing)
        if writing.store and writing.scope:
            story += [narrator.value_story("at", Term(writing.store.address, writing.scope), "inferred")]
        return tuple(story)


def _shown(data: bytes, is_float: bool) -> str:
    """With no type to go by, a large number is given as its bits."""
    bits, number = int.from_bytes(data, "little"), int.from_bytes(data, "little", signed=True)
    if is_float:
        return quantities.real(bits, 8 * len(data))
    return str(number) if abs(number) < 1 << 24 else f"{bits:#0{2 + 2 * len(data)}x}"
