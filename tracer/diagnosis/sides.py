"""How each value bears on the fault: through the index, a guard, the size, the data, and so on."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tracer.graph.model import Provenance, Role, Value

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
]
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
    "extent": {_EVERY: "fill"},
    "left unwritten": {_EVERY: "fill"},
    "skipped this element": {_EVERY: "fill"},
}
# Past these, a value no longer carries what was odd about its use.
_UNRELATED: set[Role] = {"loaded from", "buffer", "guard", "ran"}


@dataclass
class Bearing:
    lines: int  # between the value and the fault
    use: "tuple[Value, Side] | None"  # the next on the shortest way there
    marks: dict[str, int] = field(default_factory=dict)  # of the values that it feeds: lines to the nearest


def bearings(provenance: Provenance, marks: Mapping[Value, set[str]]) -> dict[tuple[Value, Side], Bearing]:
    """A value may bear on the fault from several sides, as a length that sizes a buffer and bounds a loop."""
    start: tuple[Value, Side] = provenance.fault, "index"
    found, pending = {start: Bearing(0, None)}, deque([start])
    while pending:
        use, side = state = pending.popleft()
        bearing = found[state]
        own = {} if use is provenance.fault else dict.fromkeys(marks.get(use, ()), 0)
        for origin, role in provenance.inputs(use):
            # A read that left its own buffer is the first overrun, and is looked at as the fault is.
            turns = {} if role == "loaded from" and "stray read" in own else _TURNS.get(role, {})
            onward = origin, turns.get(side) or turns.get(_EVERY) or side
            step = int(
                origin.place is not None and origin.place.line is not None and not _share_a_line(origin, use)
            )
            carried = {**bearing.marks, **own}
            if role in _UNRELATED:
                carried = {mark: lines for mark, lines in carried.items() if mark == "stray read"}
            known = found.setdefault(onward, Bearing(bearing.lines + step + 1, state))
            news = {m: n + step for m, n in carried.items() if n + step < known.marks.get(m, n + step + 1)}
            if bearing.lines + step < known.lines:
                known.lines, known.use = bearing.lines + step, state
            elif not news:
                continue
            known.marks |= news
            pending.append(onward)
    return found


def _share_a_line(one: Value, other: Value) -> bool:
    return bool(one.place and other.place) and str(one.place) == str(other.place)
