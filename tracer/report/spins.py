"""What a kernel that ran out of time was waiting for."""

import math
from collections.abc import Iterator
from dataclasses import replace

from tracer import sass
from tracer.graph.records import Records
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import Stopped
from tracer.graph.terms import nodes_of, read_by, signed, walk
from tracer.report import quantities
from tracer.report.finding import Finding
from tracer.report.narration import Narrator
from tracer.report.phrases import Phrases
from tracer.sass.expression import Constant, Expression, Load, Operation
from tracer.sass.results import Spin
from tracer.session.comparisons import MIRRORED
from tracer.session.evidence import Evidence
from tracer.session.memory import GLOBAL, Memory

# By the test that keeps the thread waiting, with the polled value on its left.
_AWAITED = {
    "<": "reach",
    "<=": "exceed",
    ">": "fall to",
    ">=": "fall below",
    "!=": "become",
    "==": "change from",
}


def describe_spin(finding: Finding, evidence: Evidence, memory: Memory) -> None:
    stopped = Stopped(Records(evidence, memory, lambda _: None))
    polls = ((spin, test) for spin in sass.find_spins(evidence, memory) for test in _polling_tests(spin))
    found = max(polls, key=lambda poll: poll[0].fits_registers, default=None)
    if found is None or (scope := stopped.scope) is None:
        return
    (spin, test), phrases, places = found, Phrases(stopped), stopped.records.places
    finding.frames = places.device_stack(spin.pc, spin.callers)
    finding.headline = (
        f"timed out while {scope.name} was running, at {places.device(spin.pc, spin.callers)} "
        f"in block {quantities.coordinates(spin.block)}"
    )
    waiting = _waiting(phrases, scope, spin, test)
    finding.spin = f"thread {quantities.coordinates(spin.thread)} {waiting}{_grid(evidence, scope)}"
    story = Narrator(phrases).value_story("it stays while", Term(test, scope), "inferred")
    # The running launch has written these bytes since any earlier call did.
    finding.story = (replace(story, children=tuple(replace(term, children=()) for term in story.children)),)
    if not spin.fits_registers:
        finding.notes.append(
            "the thread's registers differ from the recomputed ones, so the awaited value may be another"
        )


def _polled(spin: Spin, side: Expression) -> Expression | None:
    """The read in the loop that gives this side its value."""
    reads = (node for node in walk(side, into_loads=False) if read_by(node))
    return next((node for node in reads if any(pc in spin.loop for pc in node.pcs)), None)


def _polling_tests(spin: Spin) -> Iterator[Operation]:
    for test in nodes_of(spin.condition, Operation):
        if test.operator in _AWAITED and not test.float_inputs and any(_polled(spin, s) for s in test.inputs):
            yield test


def _waiting(phrases: Phrases, scope: Scope, spin: Spin, test: Operation) -> str:
    formulas, (left, right), operator = phrases.formulas(scope), test.inputs, test.operator
    if not _polled(spin, left):
        left, right, operator = right, left, MIRRORED[operator]
    read = _polled(spin, left)
    load = read_by(read) if read else None
    assert load
    name = formulas.element(load).removeprefix("*").removesuffix("[0]" * _is_alone(phrases, scope, load))
    now = _value_now(phrases, load)
    held = "its value could not be read" if now is None else f"it is {now:,}"
    # The compiler lets one lane add for its warp, and hands the result round.
    if read is not (left.inputs[0] if isinstance(left, Operation) and left.operator == "shuffle" else left):
        return f"waits for `{name}` to change, for as long as `{formulas.definition(test)}`; {held}"
    bound = f"`{formulas.text(right)}`" if right.value is None else formulas.value(right)
    source = "" if right.value is None or isinstance(right, Constant) else f" (`{formulas.text(right)}`)"
    return f"waits for `{name}` to {_AWAITED[operator]} {bound}{source}; {held}"


def _is_alone(phrases: Phrases, scope: Scope, load: Load) -> bool:
    """Whether it is all of its buffer, and so needs no subscript."""
    buffer = phrases.stopped.records.addresses_at(scope.moment).live_at(load.address.value or 0)
    return buffer is not None and 8 * buffer.size == load.bits


def _value_now(phrases: Phrases, load: Load) -> int | None:
    if load.value is not None or load.space != "global" or load.address.value is None:
        return load.value
    data = phrases.stopped.records.memory.read(GLOBAL, load.address.value, max(load.bits // 8, 1))
    return signed(int.from_bytes(data, "little"), 8 * len(data)) if isinstance(data, bytes) else None


def _grid(evidence: Evidence, scope: Scope) -> str:
    blocks, running = math.prod(scope.grid), evidence.stop.grids[0].resident_blocks if evidence.stop else None
    text = f", and the grid has {quantities.counted(blocks, 'block')}"
    return (
        f"{text}, of which {running:,} {'is' if running == 1 else 'are'} running"
        if running and running < blocks
        else text
    )
