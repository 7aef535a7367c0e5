"""What stands out about single values: their anomalies, and the part that they play."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.contrast import wrapper_lines
from tracer.diagnosis.host_values import repairing_alone, wrong_counts
from tracer.diagnosis.python_data import PythonData
from tracer.diagnosis.scene import Scene
from tracer.diagnosis.sides import WORK, Side, shared_by_size_and_work
from tracer.diagnosis.tensor_marks import tensor_marks
from tracer.graph.model import Caller, Provenance, Value
from tracer.graph.places import place_of, users_frames
from tracer.graph.scope import Term
from tracer.graph.terms import nodes_of
from tracer.sass.expression import Argument, Builtin, Expression
from tracer.source import Guard, Step
from tracer.source.constants import LIMITS

_ARITHMETIC = ("wrap", "pitch as elements", "misaligning term", "offset past the buffer", "swapped bounds")


def marks_of(
    scene: Scene,
    anomalies: list[Anomaly],
    sides: Collection[tuple[Value, Side]],
    python_data: PythonData | None,
) -> dict[Value, set[str]]:
    marks: dict[Value, set[str]] = defaultdict(set)
    for anomaly in anomalies:
        marks[anomaly.at].add(anomaly.kind)
    odd = [a.at.subject for a in anomalies if a.kind in _ARITHMETIC and isinstance(a.at.subject, Term)]
    heaviest = [(value, term) for value, term in scene.all(Term) if term.node in scene.heaviest]
    for mark, values in (
        ("the largest term", [value for value, _ in heaviest]),
        (
            "a mention of the largest term",
            _mentioning(scene, [t for _, t in heaviest if t.node in scene.heaviest[-2:]]),
        ),
        ("a mention of an odd value", _mentioning(scene, odd)),
        ("a check of the index", _checking_the_index(scene, sides)),
        ("a constant with the bad value", _spelling(scene, anomalies)),
        ("the choice of the size", _choosing_the_size(scene)),
        ("a graph that outlived the buffer", _outliving(scene)),
        ("the wrong one of two counts", wrong_counts(scene)),
        ("a number that could repair it alone", repairing_alone(scene)),
        ("the parting of the size and the work", parting(scene.provenance, sides)),
    ):
        for value in values:
            marks[value].add(mark)
    for value, mark in chain(tensor_marks(scene, sides), python_data.marks() if python_data else ()):
        marks[value].add(mark)
    return marks


def parting(provenance: Provenance, sides: Collection[tuple[Value, Side]]) -> Iterator[Value]:
    """The host lines that take a count common to the size and the work, for one of them alone."""
    shared = shared_by_size_and_work(sides)
    pending, seen = list(shared), set(shared)
    for origin in pending:
        for use in provenance.graph.succ[origin]:
            step = use.subject
            if use in seen or use.is_on_device or not isinstance(step, Step):
                continue
            seen.add(use)
            if step.kind in ("return", "argument", "constructor") and not step.computes:
                pending.append(use)
            if step.kind != "return" and any((use, side) in sides for side in ("size", *WORK)):
                yield use


def _mentioning(scene: Scene, terms: Iterable[Term]) -> Iterator[Value]:
    """The optimiser often credits arithmetic to the line that uses it, so the source is asked as well."""
    names = {
        name for term in terms for node in nodes_of(term.node, Expression) if (name := _name(node, term))
    }
    for value, step in scene.all(Step) if names else ():
        is_mentioned = step.expr and any(names & {part.name, part.text} for part in step.expr.walk())
        if value.is_on_device and step.computes and is_mentioned:
            yield value


def _name(node: Expression, within: Term) -> str | None:
    if isinstance(node, Argument):
        return within.scope.slot(node.offset).name.rpartition(".")[2].partition("[")[0]
    return node.name if isinstance(node, Builtin) else None


def _spelling(scene: Scene, anomalies: list[Anomaly]) -> Iterator[Value]:
    """0 and 1 are everywhere, and prove nothing."""
    bad = {anomaly.numbers[0] % (1 << 32) for anomaly in anomalies if anomaly.kind == "wild index"} - {0, 1}
    for value, step in scene.all(Step) if bad else ():
        terms = step.expr.walk() if step.expr and not step.computes else []
        numbers = (int(term.name) if term.kind == "number" else LIMITS.get(term.name) for term in terms)
        if any(number is not None and number % (1 << 32) in bad for number in numbers):
            yield value


def _checking_the_index(scene: Scene, sides: Collection[tuple[Value, Side]]) -> Iterator[Value]:
    provenance = scene.provenance
    indices = {v for v, side in sides if side in ("index", "lookup") and v.is_on_device}
    for value, guard in scene.all(Guard):
        if any(provenance.by_key.get(step.key) in indices and step.computes for step in guard.steps):
            yield value


def _choosing_the_size(scene: Scene) -> Iterator[Value]:
    """The allocation's frame past the wrappers that only hand its size on."""
    buffer = scene.requirement.buffer
    made = scene.provenance.by_key.get(buffer.allocation.number) if buffer else None
    if made is None:
        return
    frames = users_frames(made.stack[scene.stopped.records.sources.sizing_frame(made.stack) :])
    wrappers = wrapper_lines(scene.stopped)
    frames = tuple(frame for frame in frames if (frame.file, frame.line) not in wrappers) or frames
    callers = (value for value, _ in scene.all(Caller))
    yield from (value for value in (made, *callers) if frames and value.place == place_of(frames[0]))


def _outliving(scene: Scene) -> Iterator[Value]:
    """The capture that fixed a pointer into a graph, and the replay that came after the free."""
    scope, buffer = scene.stopped.scope, scene.requirement.buffer
    if scope and scope.launch and scope.replay and buffer and buffer.freed:
        numbers = (scope.launch.number, scope.replay.number)
        if numbers[0] < buffer.freed.number < numbers[1]:
            yield from filter(None, map(scene.provenance.by_key.get, numbers))
