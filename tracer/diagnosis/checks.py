"""Anomalies in the checks that let a thread through."""

import re
from collections.abc import Iterator

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.scene import Scene
from tracer.diagnosis.slips.bounds import admitting_its_bound
from tracer.graph.declared import slot_read_by
from tracer.graph.limits import conditions, inequalities, limits, strides
from tracer.graph.model import Dimensions, Value
from tracer.graph.scope import Term
from tracer.graph.terms import nodes_of
from tracer.sass.expression import Builtin, Load
from tracer.source import Guard, Step


def inclusive_checks(scene: Scene) -> Iterator[Anomaly]:
    """A test that admits its own bound, when the thread stood at a bound."""
    access, room = scene.requirement.access, scene.requirement.room
    if room is None or (room.position or 0) < 0:
        return
    tests = [test for condition in conditions(access) for test in inequalities(condition)] if access else []
    sides = ([operand.value for operand in test.inputs] for test in tests)
    if not any(left is None or right is None or abs(left - right) <= 1 for left, right in sides):
        return
    for value, guard in scene.all(Guard):
        fed = [step for step in guard.steps if step.depth == 0]
        counts_from_one = any(re.search(r"\+ *1$|^1\b", step.value) for step in fed)
        parts = [(value, guard.condition, guard.holds)]
        parts += [
            (scene.provenance.by_key[s.key], s.expr, guard.holds)
            for s in fed
            if s.kind == "return" and s.expr
        ]
        for part, condition, holds in () if counts_from_one else parts:
            if admitting := admitting_its_bound(condition, holds):
                yield Anomaly("inclusive check", part, names=(admitting.text,))


def unchecked_indices(scene: Scene) -> Iterator[Anomaly]:
    """A grid is rounded up to whole blocks, so an index that grows with the block needs a check."""
    access, room, scope = scene.requirement.access, scene.requirement.room, scene.stopped.scope
    if access is None or room is None or scope is None or room.scope is not scope:
        return
    # An argument was passed whole, so a thread that reads inside one is no surplus thread.
    loads = (load for load in nodes_of(access.address, Load) if not slot_read_by(scope, load))
    addresses = [access.address, *(load.address for load in loads)]
    guards = [
        (value, guard)
        for value, guard in scene.all(Guard)
        if scene.provenance.graph.has_edge(value, scene.provenance.fault)
    ]
    checked = " ".join(text for _, guard in guards for text in (guard.text, *(s.value for s in guard.steps)))
    # Re-execution keeps only the last few comparisons, so the source speaks first.
    if not scene.stopped.records.places.line_text(scene.stopped.place):
        checked = " ".join(node.name for test in conditions(access) for node in nodes_of(test, Builtin))
    if re.search(r"cuda\.grid|program_id", checked):
        return
    unchecked = {
        node.name: node
        for address in addresses
        for node in nodes_of(address, Builtin)
        if strides(address).get(node.name, (0, 0))[0] and node.name not in checked
    }
    for at, axis in enumerate("xyz"):
        thread, block = unchecked.get(f"threadIdx.{axis}"), unchecked.get(f"blockIdx.{axis}")
        if thread and (block or scope.grid[at] == 1) and access.block[at] == scope.grid[at] - 1:
            index = (Term(thread, scope),)
            yield Anomaly("unchecked index", scene.provenance.fault, terms=index)
            yield from (
                Anomaly("partial check", value, terms=index) for value in _thread_checks(scene, guards)
            )
        elif block in scene.heaviest:
            yield Anomaly("unchecked block", scene.provenance.by_key[Dimensions(scope)])


def _thread_checks(scene: Scene, guards: list[tuple[Value, Guard]]) -> Iterator[Value]:
    """The lines that compare another of the thread's indices."""
    for value, guard in guards:
        if not guard.is_loop and any("Idx" in step.value for step in guard.steps):
            called = [s for s in guard.steps if s.depth == 0 and s.kind == "return" and compares(s)]
            yield from [scene.provenance.by_key[step.key] for step in called] or [value]


def compares(step: Step) -> bool:
    return step.expr is not None and any(term.name in ("<", "<=", ">", ">=") for term in step.expr.walk())


def unmasked_ranges(scene: Scene) -> Iterator[Anomaly]:
    """In Triton, a range of indices that feeds the address and not the mask."""
    stopped, fault = scene.stopped, scene.provenance.fault
    if scene.requirement.room is None:
        return
    sources = stopped.records.sources
    masked = {step.line for guard in sources.guards(stopped.frames) for step in guard.steps}
    for step in sources.pointing(stopped.frames):
        if "tl.arange" in step.value and step.name and step.line not in masked:
            yield Anomaly("unmasked range", fault, names=(step.name,))
            return


def swapped_bounds(scene: Scene) -> Iterator[Anomaly]:
    """The buffer has as many rows as another argument says, and agrees with the launch otherwise."""
    access, room, scope = scene.requirement.access, scene.requirement.room, scene.stopped.scope
    limit = next(iter(limits(access)), None) if access and room and room.scope else None
    if not (room and scope and limit) or limit.stride <= 0 or room.size % limit.stride:
        return
    rows, length = room.size // limit.stride, limit.bound.value or 0
    other = next((name for name, number in scope.counts().items() if number == rows < length), None)
    buffers = (scene.stopped.addresses.live_at(word) for word in scope.words(8).values())
    bound = scene.value_of(Term(limit.bound, scope))
    if (
        other
        and bound
        and (
            limit.stride % (length * room.element) == 0
            or any(b and b.size == length * limit.stride for b in buffers)
        )
    ):
        yield Anomaly("swapped bounds", bound, (length, rows), (other,))
