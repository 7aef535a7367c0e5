"""Anomalies in the arithmetic of an address."""

from collections.abc import Iterator

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.scene import Scene
from tracer.graph.scope import Term
from tracer.graph.terms import carriers, linear_terms, nodes_of, wrapped
from tracer.sass.expression import Argument, Load, Operation, Sum
from tracer.source import Step

_REPAIRS_TRIED = 16
_TAME = range(1 << 24)


def wraps(scene: Scene) -> Iterator[Anomaly]:
    """A hash wraps on purpose, and a wild input overflows anything: neither is cured by more bits."""
    pointer = scene.requirement.pointer
    carried = carriers(tuple((c, part.node) for c, part in pointer.parts)) if pointer else []
    sums = [(value, term.node) for value, term in scene.all(Term) if isinstance(term.node, Sum)]
    for value, node in [pair for pair in sums if wrapped(pair[1])][:_REPAIRS_TRIED]:
        exact, used = node.exact or 0, node.value or 0
        if any(load.value not in _TAME for load in nodes_of(node, Load) if load.value is not None):
            continue
        # The address and the loop's test may each have their own copy of the sum.
        is_cured = scene.interventions.repairs({same: exact for _, same in sums if same.value == used})
        subtracts = node.constant < 0 or any(coefficient < 0 for coefficient, _ in linear_terms(node))
        if is_cured or (exact < 0 < used and subtracts and node in carried):
            yield Anomaly("wrap", value, (exact, used))
        elif is_cured is None and node in carried:
            yield Anomaly("possible wrap", value, (exact, used))


def negative_remainders(scene: Scene) -> Iterator[Anomaly]:
    for value, term in scene.all(Term):
        node = term.node
        if not isinstance(node, Operation) or node.operator != "%" or node.value is None or node.value >= 0:
            continue
        if scene.interventions.repairs({node: node.value + abs(node.inputs[1].value or 0)}) is not False:
            yield Anomaly("negative remainder", value, (node.value,))


def misalignments(scene: Scene) -> Iterator[Anomaly]:
    access, pointer = scene.requirement.access, scene.requirement.pointer
    if scene.requirement.need != "aligned" or access is None or pointer is None:
        return
    if (
        pointer.base
        and (pointer.base.node.value or 0) % access.size
        and (base := scene.value_of(pointer.base))
    ):
        yield Anomaly("misaligned base", base)
    for coefficient, part in pointer.parts:
        for inner, node in linear_terms(part.node):
            added, value = coefficient * inner * (node.value or 0), scene.value_of(Term(node, part.scope))
            if value and added % access.size:
                yield Anomaly("misaligning term", value, (coefficient * inner, added))
    casts = (value for value, step in scene.all(Step) if step.kind == "cast" and value.is_on_device)
    yield from (Anomaly("widening cast", cast) for cast in casts)


def offsets(scene: Scene) -> Iterator[Anomaly]:
    room, pointer, buffer = scene.requirement.room, scene.requirement.pointer, scene.requirement.buffer
    if room is None or pointer is None or pointer.base is None or room.position is None:
        return
    pitch = buffer.allocation.pitch if buffer and room.element > 1 else 0
    for coefficient, part in pointer.parts if pitch else ():
        for inner, term in linear_terms(part.node):
            is_pitch = any(argument.value == pitch for argument in nodes_of(term, Argument))
            value = scene.value_of(Term(term, part.scope))
            if value and is_pitch and coefficient * inner % room.element == 0:
                pitches = (Term(a, part.scope) for a in nodes_of(term, Argument) if a.value == pitch)
                yield Anomaly("pitch as elements", value, terms=tuple(pitches))
    moved, base = room.position - (pointer.offset or 0), scene.value_of(pointer.base)
    is_decisive = pointer.target.kind == "outside" or 0 <= (pointer.offset or 0) < room.size
    if (
        base
        and moved
        and is_decisive
        and not scene.is_in_an_arena
        and isinstance(pointer.base.node, Argument)
    ):
        yield Anomaly("moved pointer", base, (moved,))
    leaf, reach = scene.heaviest[-1] if scene.heaviest else None, room.reach
    if isinstance(leaf, Argument) and reach and (reach.lowest >= room.size or reach.end <= 0):
        value = scene.value_of(Term(leaf, pointer.base.scope))
        yield from [Anomaly("offset past the buffer", value)] if value else []
