"""Questions about the order of events in a ledger."""

from collections.abc import Iterator

from tracer.session.evidence import Evidence
from tracer.session.ledger import AnyEvent, Call, Copy, GraphLaunch, Launch


def executed(evidence: Evidence) -> Iterator[tuple[AnyEvent, GraphLaunch | None]]:
    """The work sent to the GPU, latest first. A graph's nodes stand where it was replayed."""
    events = evidence.ledger.events if evidence.ledger else []
    nodes: dict[int, list[AnyEvent]] = {}
    for event in events:
        if event.graph is not None:
            nodes.setdefault(event.graph, []).append(event)
    for event in reversed(events):
        if event.graph is not None:
            continue
        yield event, None
        if isinstance(event, GraphLaunch):
            replayed = (node for graph in event.graphs for node in nodes.get(graph, ()))
            yield from ((node, event) for node in sorted(replayed, key=lambda node: -node.number))


def unfinished_launches(evidence: Evidence) -> list[Launch]:
    """The launches that no later wait had seen end well, earliest first."""
    launches = []
    waited: set[int] = set()
    for event, replay in executed(evidence):
        if isinstance(event, Launch) and event.result == 0 and (replay or event).stream not in waited:
            launches.append(event)
        elif event.result == 0 and replay is None and waits(event):
            if event.api.startswith("cuCtx") or event.api == "exit":
                break
            waited.add(event.stream)
    return launches[::-1]


def waits(event: AnyEvent) -> bool:
    """Whether the call returns only when the earlier work of its stream is done."""
    if isinstance(event, Copy):
        return event.direction == "to-host" and "Async" not in event.api
    return isinstance(event, Call) and not event.api.startswith("cuEvent")
