"""How each value bears on the fault: through the index, a guard, the size, the data, and so on."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from tracer.diagnosis.anomaly import Anomaly
from tracer.graph.model import Provenance, Role, Value
from tracer.session.observed import HostStore
from tracer.session.operators import TensorStep
from tracer.session.places import Place
from tracer.source import Step

Side = Literal[
    "index",
    "guard",
    "grid",
    "size",
    "pointer",
    "lifetime",
    "lookup",  # the address of a load whose value went into the index
    "data",  # the value that was stored there
    "fill",  # whether anything was stored there, and in which buffer
    "order",  # whether two accesses to it had to come one after the other
]
WORK: frozenset[Side] = frozenset(("index", "guard", "grid"))
"""The sides that decide how far a launch reaches."""
_EVERY = None
# By the role of an edge: the side that it leads to from each side, or from every other.
_TURNS: dict[Role, dict[Side | None, Side]] = {
    "base": {"index": "pointer", "pointer": "pointer", _EVERY: "fill"},
    "index": {"pointer": "index"},
    "guard": {"index": "guard"},
    "bounds the loop": {"index": "guard", "lookup": "guard"},
    "loaded from": {"data": "data", "fill": "fill", _EVERY: "lookup"},
    "shaped the grid": {"data": "fill", "fill": "fill", _EVERY: "grid"},
    "buffer": {"pointer": "size", _EVERY: "fill"},
    "size": {"pointer": "size"},
    "bounds": {_EVERY: "size"},
    "freed": {"pointer": "lifetime", "index": "lifetime"},
    "may be meant": {_EVERY: "pointer"},
    "wrote": {_EVERY: "data"},
    "may have written": {_EVERY: "data"},
    "may have fed": {_EVERY: "data"},
    "overran": {_EVERY: "index"},
    "extent": {_EVERY: "fill"},
    "left unwritten": {_EVERY: "fill"},
    "skipped this element": {_EVERY: "fill"},
    "raced": {_EVERY: "order"},
}
# Past these, a value no longer carries what was odd about its use.
_UNRELATED: set[Role] = {"loaded from", "buffer", "guard", "ran"}


@dataclass
class Bearing:
    lines: int  # between the value and the fault
    past_anomaly: int  # the same, to the nearest anomaly if that is nearer
    use: "tuple[Value, Side] | None"  # the next on the shortest way there
    users: frozenset[Place | None] = frozenset()  # of the values that it feeds, on any side
    anomalies: set[str] = field(default_factory=set)  # the kinds found at the values that it feeds
    forks: float = 0  # minus the log of the chance that a random walk back from an anomaly comes this way


def bearings(provenance: Provenance, anomalies: Iterable[Anomaly]) -> dict[tuple[Value, Side], Bearing]:
    """A value may bear on the fault from several sides, as a length that sizes a buffer and bounds a loop."""
    kinds: dict[Value, set[str]] = defaultdict(set)
    for anomaly in (anomaly for anomaly in anomalies if anomaly.at is not provenance.fault):
        kinds[anomaly.at].add(anomaly.kind)
    start: tuple[Value, Side] = provenance.fault, "index"
    found, pending = {start: Bearing(0, 0, None)}, deque([start])
    while pending:
        use, side = state = pending.popleft()
        bearing = found[state]
        for origin, role in provenance.inputs(use):
            if role == "buffer" and side == "guard":  # a pointer that is only tested for null
                continue
            if role == "ordered before" or (side == "order" and role not in ("unordered", "called")):
                continue
            # A read that left its own buffer is the first overrun, and is looked at as the fault is.
            is_stray = role == "loaded from" and "stray read" in kinds[use]
            turns = _TURNS.get("overran" if is_stray else role, {})
            onward = origin, turns.get(side) or turns.get(_EVERY) or side
            lines = bearing.lines + (_is_on_another_line(origin, use) and not _only_carries(use))
            carried = bearing.anomalies | kinds[use]
            carried &= {"stray read"} if role in _UNRELATED else carried
            if onward not in found:
                users = frozenset(user.place for user in provenance.graph.succ[origin])
                found[onward] = Bearing(lines + 1, lines + 1, state, users)
            known = found[onward]
            past = min(lines, (0 if kinds[use] else bearing.past_anomaly) + lines - bearing.lines)
            if lines < known.lines or past < known.past_anomaly or not carried <= known.anomalies:
                known.past_anomaly = min(past, known.past_anomaly)
                known.use = state if lines < known.lines else known.use
                known.lines, known.anomalies = min(lines, known.lines), known.anomalies | carried
                pending.append(onward)
    _count_forks(found, kinds)
    return found


def shared_by_size_and_work(found: Collection[tuple[Value, Side]]) -> set[Value]:
    return {v for v, side in found if side in WORK and v.is_from_source and (v, "size") in found}


def _count_forks(found: dict[tuple[Value, Side], Bearing], kinds: Mapping[Value, set[str]]) -> None:
    """One of two lines is likelier than one of fifty, however far away. An anomaly shows which way to go."""
    behind: dict[tuple[Value, Side] | None, list[tuple[Value, Side]]] = defaultdict(list)
    for state, bearing in found.items():
        behind[bearing.use].append(state)
    pending = list(behind[None])
    for use in pending:
        ways = {value.place or value for value, _ in behind[use]}
        for state in behind[use]:
            found[state].forks = 0 if kinds.get(state[0]) else found[use].forks + math.log(len(ways))
        pending += behind[use]


def _only_carries(value: Value) -> bool:
    step = value.subject
    if isinstance(step, HostStore):
        return step.is_copy
    if isinstance(step, TensorStep):
        return step.act in ("moved", "loaded", "returned", "kept the size")
    return (
        isinstance(step, Step)
        and not step.computes
        and step.kind in ("return", "initialiser", "assignment", "constructor")
    )


def _is_on_another_line(origin: Value, use: Value) -> bool:
    return origin.place is not None and origin.place.line is not None and str(origin.place) != str(use.place)
