"""The writers in the graph that a watched rerun saw at work."""

from collections.abc import Iterable, Iterator

from tracer.graph.model import Provenance, Value
from tracer.graph.places import users_frames
from tracer.graph.writing import Writing
from tracer.session.ledger import Event
from tracer.session.observed import HostStore
from tracer.session.operators import TensorStep


def watched_values(provenance: Provenance) -> set[Value]:
    calls = {w.event.number for w in _with_sources(provenance.writings.values()) if w.is_observed and w.event}

    def is_watched(value: Value) -> bool:
        match subject := value.subject:
            case Writing():
                return subject.is_observed
            case Event():
                uses = provenance.graph.succ[value].values()
                return subject.number in calls and any(use["role"] == "wrote" for use in uses)
        return isinstance(subject, HostStore) or (
            isinstance(subject, TensorStep) and bool(users_frames(value.stack))
        )

    return set(filter(is_watched, provenance.graph))


def _with_sources(writings: Iterable[Writing]) -> Iterator[Writing]:
    for writing in writings:
        yield writing
        yield from _with_sources((*filter(None, [writing.earlier]), *writing.inputs))
