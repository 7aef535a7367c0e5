"""Anomalies in values that came out of memory."""

import math
from collections.abc import Iterator

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.scene import Scene
from tracer.graph.limits import conditions
from tracer.graph.model import Value
from tracer.graph.pointers import follow
from tracer.graph.scope import Term
from tracer.graph.terms import as_float, carriers, factors, nodes_of, read_by
from tracer.graph.writers import is_poison
from tracer.graph.writing import Writing
from tracer.sass.expression import Argument, Expression, Load, Operation, Turn
from tracer.session.ledger import Memset
from tracer.session.observed import HostStore
from tracer.session.places import is_from_python

_READS_EXAMINED = 24
_WILD = 16  # times the room
_NEAR = 16  # times the value; a larger count bounds something else


def reads(scene: Scene) -> Iterator[Anomaly]:
    driving, bad_values = _driving(scene), set[int | None]()
    operations = (term.node for _, term in scene.all(Term) if isinstance(term.node, Operation))
    floats = {operand for node in operations if node.float_inputs for operand in node.inputs}
    found = [(value, term) for value, term in scene.all(Term) if read_by(term.node)]
    for value, term in sorted(found, key=lambda read: read[1].node not in driving)[:_READS_EXAMINED]:
        node, load = term.node, read_by(term.node)
        assert load
        if stray := _stray(scene, value, Term(load.address, term.scope)):
            yield stray
            continue
        is_own = term.scope is scene.stopped.scope or term.node in driving
        if is_own and node not in driving:
            continue
        judge = _wild_float if node in floats else _out_of_range
        out_of_range = judge(scene, value, node) if is_own and isinstance(node, Load) else None
        yield from filter(None, [out_of_range])
        writing = scene.provenance.writings.get(value)
        if is_own and isinstance(node, Operation) and scene.requirement.room:
            yield from _counter(value, term, writing)
        matters = (
            (out_of_range and out_of_range.kind != "index within a bound")
            or isinstance(node, Operation)
            or not scene.requirement.room
            or not is_own
        )
        if is_own and matters:
            bad_values.add(node.value)
        if node.value in bad_values:  # an earlier kernel may only have moved it
            yield from _host_stores(scene, value)
        is_poisoned = is_poison(scene.stopped.evidence, node.value, node.bits) and node.bits >= 16
        if is_poisoned or (writing and (matters or node.value is None) and is_unwritten(writing)):
            yield Anomaly("unwritten", value)
        if writing and (matters or is_poisoned):
            yield from _gaps(scene, value)


def is_unwritten(writing: Writing) -> bool:
    origin = first_writing(writing)
    # With no poison to see, a kernel that stores only sometimes leaves the same doubt.
    is_doubtful = origin.candidate and bool(origin.sites) and all(site.conditional for site in origin.sites)
    return origin.kind == "nothing" or (
        is_doubtful and bool(origin.earlier and origin.earlier.kind == "nothing")
    )


def first_writing(writing: Writing) -> Writing:
    """Past the copies from one buffer on the GPU to another."""
    while writing.kind == "copy" and writing.earlier:
        writing = writing.earlier
    return writing


def _driving(scene: Scene) -> set[Expression]:
    """The nodes whose size carries into the address, or that bound a loop which does."""
    pointer, root = scene.requirement.pointer, scene.stopped.root
    if pointer is None:
        return set(nodes_of(root.node, Expression)) if root else set()
    base = (
        {pointer.base.node}
        if pointer.base and scene.requirement.need in ("mapped", "not null", "on the device", "aligned")
        else set()
    )
    carried = carriers(tuple((c, part.node) for c, part in pointer.parts))
    tests = (node.condition for node in carried if isinstance(node, Turn) and node in scene.heaviest)
    return {*base, *carried, *(load for test in tests if test for load in nodes_of(test, Load))}


def _stray(scene: Scene, value: Value, address: Term) -> Anomaly | None:
    """A read that had already left its own buffer, without faulting."""
    pointer = follow(scene.stopped.records, address)
    position, size = pointer.position, pointer.target.size
    is_outside = pointer.target.kind == "live" and position is not None and not 0 <= position < size
    return Anomaly("stray read", value, (position or 0, size)) if is_outside else None


def _out_of_range(scene: Scene, value: Value, load: Load) -> Anomaly | None:
    room, pointer, number = scene.requirement.room, scene.requirement.pointer, load.value
    if scene.requirement.need == "near its base" and load in scene.heaviest and number is not None:
        return Anomaly("wild index", value, (number,))
    if room is None or room.position is None or pointer is None or number is None:
        return None
    strides = [
        (stride, node)
        for coefficient, part in pointer.parts
        for stride, node in factors(part.node, coefficient)
        if stride and node.value is not None
    ]
    stride = next((stride for stride, node in strides if node is load), 0)
    moved = -(scene.interventions.shift(load, 0) or 0)
    if not moved:  # it bounds a loop, or acts through something that cannot be evaluated
        is_wild = abs(number) > room.size or (number < 0 and load in scene.heaviest)
        return Anomaly("wild index", value, (number,)) if is_wild else None
    count = [room.size // abs(stride)] if stride else []
    bounds = (
        scene.stopped.scope.counts().items() if scene.stopped.scope and count and number >= count[0] else ()
    )
    # A count that the kernel checks its threads against says nothing about its data.
    spent = {
        a.value
        for test in (conditions(room.access) if room.access else ())
        if not nodes_of(test, Load)
        for a in nodes_of(test, Argument)
    }
    if bound := next(
        ((name, n) for name, n in bounds if number < n <= _NEAR * number and n not in spent), None
    ):
        return Anomaly("index within a bound", value, (number, bound[1]), bound[:1])
    if (number < 0 and room.position < 0) or abs(moved) > _WILD * room.size:
        return Anomaly("wild index", value, (number, *count))
    if abs(moved) >= room.size or (scene.interventions.repairs({load: 0}) and 2 * moved >= room.size):
        is_inside = bool(count) and 0 <= number < count[0] and len(strides) > 1
        return None if is_inside else Anomaly("index past the end", value, (number, *count))
    rows = [step for step, node in strides if isinstance(node, Load) and step > stride > 0]
    return Anomaly("index past its row", value, (number,)) if rows and moved >= min(rows) else None


def _wild_float(scene: Scene, value: Value, load: Load) -> Anomaly | None:
    """Its bits are no measure of it, and a factor may yet scale it down."""
    room = scene.requirement.room
    if room is None or load.value is None or abs(as_float(load)) <= room.size:
        return None
    return Anomaly("wild index", value, (load.value,))


def _counter(value: Value, ticket: Term, writing: Writing | None) -> Iterator[Anomaly]:
    event = writing.event if writing else None
    threads = math.prod(ticket.scope.grid) * math.prod(ticket.scope.block)
    if isinstance(event, Memset) and event.value and event.element_size == 1:
        start = int.from_bytes(bytes([event.value & 0xFF]) * (ticket.node.bits // 8), "little")
        yield Anomaly("counter set by bytes", value, (start,))
    elif not isinstance(event, Memset) and (ticket.node.value or 0) > _WILD * threads:
        yield Anomaly("wild index", value, (ticket.node.value or 0,))
    elif writing and writing.scope and writing.scope.symbol == ticket.scope.symbol:
        yield Anomaly("counter not reset", value)
    else:
        yield Anomaly("counter", value)


def _gaps(scene: Scene, reader: Value) -> Iterator[Anomaly]:
    """The calls and stores that wrote beside the element, and not to it."""
    pending = [reader]
    for use in pending:
        for origin, role in scene.provenance.inputs(use):
            if role == "skipped this element":
                yield Anomaly("skipped element" if origin.kind == "store" else "short fill", origin)
            elif role == "wrote" and origin.kind == "copy" and origin not in pending:
                pending.append(origin)


def _host_stores(scene: Scene, reader: Value) -> Iterator[Anomaly]:
    """Not Python's, whose statements store whole lists and arrays, with elements that were made elsewhere."""
    pending = [reader]
    for use in pending:
        for origin, role in scene.provenance.inputs(use):
            if role != "wrote" or origin in pending or origin.is_on_device:
                continue
            pending.append(origin)
            store = origin.subject
            if isinstance(store, HostStore) and not store.is_copy and not is_from_python(store.stack):
                yield Anomaly("bad store", origin)
