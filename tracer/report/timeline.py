"""The calls that touched a fault's buffers, each on its stream, and the waits between a race's sides."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Literal

from tracer.diagnosis.races import JudgedRace
from tracer.graph.host import EVENT_KINDS
from tracer.graph.pointers import classify
from tracer.graph.race import StreamRace
from tracer.graph.scope import Term
from tracer.graph.suspects import telling_suspects
from tracer.graph.terms import walk
from tracer.report.finding import Moment, MomentKind
from tracer.report.phrases import Phrases
from tracer.report.views import described, touches
from tracer.sass.expression import Argument, Load
from tracer.session.addresses import Buffer
from tracer.session.ledger import Allocation, Event, Free, Limit
from tracer.session.order import Wait, is_queued

_MAX_MOMENTS = 40
_WAITS_SHOWN = 6


def timeline(phrases: Phrases, judged: JudgedRace | None) -> tuple[Moment, ...]:
    race = judged.race if judged and isinstance(judged.race, StreamRace) else None
    if judged is None or race is None:
        return tuple(_calls(phrases, set()))
    first, second = race.calls
    parts = (first, second, *(value.subject for value in judged.values.lines.values()))
    calls = _calls(phrases, {event.number for event in parts if isinstance(event, Event)})
    sides: dict[int, Literal["first", "second"]] = {first.number: "first", second.number: "second"}
    moments = [replace(moment, side=sides.get(moment.number)) for moment in calls]
    moments += list(_waits(phrases, first, second))[-_WAITS_SHOWN:]
    return tuple(sorted(moments, key=lambda moment: moment.number))


def _calls(phrases: Phrases, wanted: set[int]) -> Iterator[Moment]:
    """A call that was repeated appears once, where it was last made."""
    stopped = phrases.stopped
    buffers = _involved(phrases)
    faulting = stopped.scope.moment if stopped.scope else None
    calls: dict[Hashable, list[Event]] = {}
    touching: dict[int, tuple[str, ...]] = {}
    for event in stopped.records.events:
        user = (stopped.scope.launch or event) if stopped.scope and event is stopped.scope.replay else event
        touched = tuple(name for name, buffer in buffers.items() if touches(user, buffer))
        is_single = (
            event.number in (faulting, *wanted) or event is stopped.surfacing_call or isinstance(event, Limit)
        )
        if touched or is_single:
            touching[event.number] = touched
            key = event.number if is_single or event.stack is None else (event.api, event.stack, touched)
            calls.setdefault(key, []).append(event)

    def moment(repeats: list[Event]) -> Moment:
        event = repeats[-1]
        text = described(phrases, event) + (f", the last of {len(repeats):,} here" if repeats[1:] else "")
        if event.number == faulting:
            text += ", which faulted"
        elif event is stopped.surfacing_call:
            text += ", where the error surfaces" if event.api != "exit" else ", with no wait for the GPU"
        kind: MomentKind = "fault" if event.number == faulting else EVENT_KINDS.get(type(event)) or "wait"
        stream = (
            phrases.streams.label(event)
            if is_queued(event) and not event.api.startswith("cuGraphAdd")
            else None
        )
        return Moment(
            event.number, kind, text, stopped.records.places.host(event), touching[event.number], stream
        )

    ordered = sorted(calls.values(), key=lambda repeats: repeats[-1].number)
    essential = [
        repeats
        for repeats in ordered[:-_MAX_MOMENTS]
        if isinstance(repeats[-1], Allocation | Free) or repeats[-1].number in (faulting, *wanted)
    ]
    return map(moment, essential + ordered[-_MAX_MOMENTS:])


def _waits(phrases: Phrases, first: Event, second: Event) -> Iterator[Moment]:
    records = phrases.stopped.records
    handles = {first.stream, second.stream}
    for wait in records.order.waits:
        call = wait.ordering
        if first.number <= call.number < second.number and (wait.stream is None or call.stream in handles):
            stream = phrases.streams.label(call) if wait.stream else None
            yield Moment(
                call.number, "wait", _described_wait(phrases, wait), records.places.host(call), (), stream
            )


def _described_wait(phrases: Phrases, wait: Wait) -> str:
    if wait.ordering.kind == "record":
        return "event recorded" if wait.ordering.api.startswith("cuEvent") else "host function queued"
    if wait.record is None:
        return "wait for an event whose record was not seen"
    record = wait.record.ordering
    place = phrases.where(phrases.stopped.records.places.host(record))
    return f"wait for {phrases.streams.phrase(record)} as of {place}"


def _involved(phrases: Phrases) -> dict[str, Buffer]:
    stopped = phrases.stopped
    if root := stopped.root:
        scope = root.scope
        terms = [Term(n, scope) for n in walk(root.node) if isinstance(n, Argument | Load) and n.bits == 64]
        terms += scope.parent.pointers() if scope.parent else []
    else:
        terms = [term for suspect in telling_suspects(stopped)[-1:] for term in suspect.pointers()]
    targets = ((term, classify(stopped.records, term.node.value, stopped.moment)) for term in terms[:16])
    return {phrases.text(term): target.buffer for term, target in targets if target.buffer}
