"""Questions about the order of events in a ledger."""

import struct
import sys
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import (
    Allocation,
    AnyEvent,
    Call,
    Copy,
    Free,
    GraphLaunch,
    Launch,
    Memset,
    SlackWrite,
)
from tracer.session.order import Order, Work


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
            replayed = _replayed(event, nodes)
            yield from ((node, event) for node in sorted(replayed, key=lambda node: -node.number))


def _replayed(replay: GraphLaunch, nodes: Mapping[int, list[AnyEvent]]) -> Iterator[AnyEvent]:
    """Each node as it was last set."""
    updates: dict[int | None, int] | None = None
    for graph, last in zip_longest(replay.graphs, replay.as_of, fillvalue=sys.maxsize):
        events = [event for event in nodes.get(graph, ()) if event.number <= last]
        set_at = {event.node: event.number for event in events if event.replaces}
        updates = set_at if updates is None else updates
        yield from (e for e in events if e.number >= (updates.get(e.node) or set_at.get(e.node, 0)))


def suspect_launches(evidence: Evidence) -> list[tuple[Launch, GraphLaunch | None]]:
    """Earliest first: those given a buffer whose slack was written, or else those not seen to end well."""
    events = evidence.ledger.events if evidence.ledger else []
    if fault := evidence.computed_fault:
        ran = ((event, replay) for event, replay in executed(evidence) if isinstance(event, Launch))
        return [pair for pair in ran if pair[0].number == fault.launch][:1]
    slack = next((event for event in events if isinstance(event, SlackWrite)), None)
    overrun = next(
        (e for e in events if slack and isinstance(e, Allocation) and e.number == slack.allocation), None
    )
    if evidence.method == "sanitizer" and evidence.stop and not evidence.stop.grids:
        # The sanitizer may end only the kernel, so that the waits after it succeed.
        launches = [(event, replay) for event, replay in executed(evidence) if isinstance(event, Launch)]
        return _unfinished_launches(evidence) or launches[::-1]
    if evidence.is_latched:
        unfinished = _unfinished_launches(evidence) or _last_sent(evidence)
        return [pair for pair in unfinished if pair[0].may_hide_fault] or unfinished
    if overrun is None or evidence.stop:
        return _unfinished_launches(evidence)
    return [
        (event, replay)
        for event, replay in executed(evidence)
        if isinstance(event, Launch)
        and event.number > overrun.number
        and any(overrun.address <= word < overrun.end for word in aligned_words(event.arguments))
    ][::-1]


def aligned_words(data: bytes) -> list[int]:
    """Each 64-bit value that could be a pointer."""
    return [word for (word,) in struct.iter_unpack("<Q", data[: len(data) // 8 * 8])]


def offset_within(event: Copy | Memset, address: int) -> tuple[int, int] | None:
    """The row of its destination, and the byte in it."""
    offset = address - event.destination
    row, column = (
        divmod(offset, event.destination_pitch) if event.rows > 1 and event.destination_pitch else (0, offset)
    )
    return (row, column) if offset >= 0 and row < event.rows and column < event.size else None


def _last_sent(evidence: Evidence) -> list[tuple[Launch, GraphLaunch | None]]:
    """The last launch, or the kernels of the last graph. A latched fault can outlast a wait."""
    launches = [(event, replay) for event, replay in executed(evidence) if isinstance(event, Launch)]
    return [pair for pair in launches if pair is launches[0] or (pair[1] and pair[1] is launches[0][1])][::-1]


def _unfinished_launches(evidence: Evidence) -> list[tuple[Launch, GraphLaunch | None]]:
    launches = []
    waited: set[int] = set()
    waiting_frees = _waiting_frees(evidence)
    for event, replay in executed(evidence):
        if event.number in waiting_frees:
            break
        if isinstance(event, Launch) and not event.result and (replay or event).stream not in waited:
            launches.append((event, replay))
        elif event.result == 0 and replay is None and waits(event):
            if event.api.startswith("cuCtx"):
                break
            waited.add(event.stream)
    if launches[1:] and evidence.ledger and evidence.ledger.orderings:
        order = Order(evidence.ledger, AddressMap(evidence))
        launches = [pair for pair in launches if not order.was_seen_to_finish(Work(*pair))] or launches
    return launches[::-1]


def _waiting_frees(evidence: Evidence) -> set[int]:
    """cudaFree waits for its GPU, unless the buffer is stream-ordered. Other GPUs and threads may run on."""
    events = evidence.ledger.events if evidence.ledger else []
    allocations = [event for event in events if isinstance(event, Allocation)]
    if len({allocation.device for allocation in allocations}) > 1:
        return set()
    found, plain, launching = set(), set(), None
    for event in events:
        if isinstance(event, Allocation) and event.kind in ("device", "pitched"):
            plain.add(event.address)
        elif isinstance(event, Launch | GraphLaunch):
            launching = event.thread
        elif isinstance(event, Free) and event.api == "cuMemFree" and event.address in plain:
            plain.remove(event.address)
            if event.result == 0 and launching == event.thread:
                found.add(event.number)
    return found


def waits(event: AnyEvent) -> bool:
    """Whether the call returns only when the earlier work of its stream is done."""
    if isinstance(event, Copy):
        return event.direction == "to-host" and "Async" not in event.api
    return isinstance(event, Call) and not event.api.startswith(("cuEvent", "exit"))
