"""Where, in the history of a tensor, a value became wrong for its use."""

from collections.abc import Collection, Iterator

from tracer.diagnosis.anomaly import BAD_READS, Anomaly, AnomalyKind
from tracer.diagnosis.scene import Scene
from tracer.graph.model import Value
from tracer.session.operators import Act, OperatorFault, TensorStep
from tracer.source import Guard, Step
from tracer.source.model import Expr

_AT_THE_FIRST_BAD: dict[Act, AnomalyKind] = {
    "computed": "computed out of range",
    "filled": "filled out of range",
    "made": "made out of range",
    "picked": "made out of range",
    "converted": "given out of range",
    "returned": "given out of range",
    "loaded": "given out of range",
    "moved": "given out of range",  # by a tensor whose own history is unknown
    "left empty": "unwritten tensor",
}
_SELECTING = ("index", "index_select", "masked_select", "gather", "take")
_FLAWS: tuple[Act, ...] = ("made NaN", "overflowed")
_NARROW_DTYPES = {"int8": 8, "int16": 16, "short": 16}


def tensor_values(scene: Scene, others: Collection[Anomaly]) -> Iterator[Anomaly]:
    fault = scene.stopped.evidence.operators
    if fault is None:
        return
    values = {step: value for value, step in scene.all(TensorStep)}
    shrinking = [step for step in values if _has_shrunk(fault, step)]
    yield from (Anomaly("shrunk", values[step]) for step in shrinking)
    yield from (Anomaly("first NaN", values[step]) for step in values if step.act in _FLAWS)
    # A custom kernel states no range, so its index is bad only if the first run found it so.
    is_bad = fault.is_explained or any(anomaly.kind in BAD_READS for anomaly in others)
    for step in _first_bad_steps(fault) if is_bad else ():
        kind = _AT_THE_FIRST_BAD.get(step.act)
        # An index that was valid until its table shrank was not made wrong.
        if kind and step in values and (step.act == "computed" or not shrinking):
            yield Anomaly(kind, values[step])
    yield from _narrow_dtypes(scene, fault)
    yield from _loose_limits(scene, fault)


def bad_steps(fault: OperatorFault) -> list[TensorStep]:
    """Those from which the element has been bad all the way to the fault, nearest it first."""
    steps = [fault.element.history] if fault.element and fault.element.history else []
    for step in steps:
        steps += [earlier for earlier in step.inputs if _is_as_bad(fault, earlier, step)]
    return steps


def _is_as_bad(fault: OperatorFault, step: TensorStep, use: TensorStep) -> bool:
    """A float counts only if it was merely rounded, as any other is in units of its own."""
    if step.act in _FLAWS or step.value is None or use.value is None:
        return step.act in _FLAWS or (use.act in ("moved", "loaded", "returned") and step.at is not None)
    is_index = isinstance(step.value, int) or abs(step.value - use.value) < 1
    return step.value != step.value or step.value == use.value or (is_index and fault.is_invalid(step.value))


def _first_bad_steps(fault: OperatorFault) -> list[TensorStep]:
    bad = bad_steps(fault)
    return [step for step in bad if not any(earlier in bad for earlier in step.inputs)]


def _has_shrunk(fault: OperatorFault, step: TensorStep) -> bool:
    index = fault.element.value if fault.element and fault.table else None
    if step.act != "sized" or index is None or step.before is None or not step.tensor or step.axis is None:
        return False
    return step.tensor.shape[step.axis] <= index < step.before


def _narrow_dtypes(scene: Scene, fault: OperatorFault) -> Iterator[Anomaly]:
    """A line that names a signed type in which a valid index would have wrapped to this negative one."""
    index = fault.element.value if fault.element and fault.valid else None
    if not isinstance(index, int) or index >= -1:  # -1 is a mark of its own in every type
        return
    for name, bits in _NARROW_DTYPES.items():
        if -index <= 1 << bits - 1 and not fault.is_invalid(meant := index + (1 << bits)):
            naming = (value for value, step in scene.all(Step) if name in _words(step))
            yield from (Anomaly("narrow dtype", value, (meant, bits)) for value in naming)


def _words(step: Step) -> set[str]:
    """Its names and literals."""
    terms = step.expr.walk() if step.expr else []
    return {word for term in terms for word in (term.name, term.text.strip("'\""))}


def _loose_limits(scene: Scene, fault: OperatorFault) -> Iterator[Anomaly]:
    """A check on the way compares what became the index with a limit that is past the table's end."""
    if not (fault.valid and fault.call and fault.element and fault.element.history):
        return
    bound, index = fault.valid[1], fault.element.value or 0
    earlier = {
        step.value for step in fault.element.history.walk() if isinstance(step.value, int) and step.value > 1
    }
    for value, guard in scene.all(Guard):
        sides = _lesser_and_greater(guard)
        frames = [
            frame for frame in fault.call.frames if frame.file == guard.file and frame.line >= guard.line
        ]
        if not sides or not frames:
            continue
        variables = min(frames, key=lambda frame: frame.line).variables
        lesser, limit = (variables.get(side.text) for side in sides)
        if lesser in earlier and isinstance(limit, int) and bound <= index <= limit and bound < limit:
            chosen = _definition(scene, guard, sides[1].text) or value
            yield Anomaly("loose limit", chosen, (limit, bound), (guard.text, sides[1].text))


def _lesser_and_greater(guard: Guard) -> tuple[Expr, Expr] | None:
    test = guard.condition
    if test.kind != "operation" or test.name not in ("<", "<=", ">", ">=") or len(test.parts) != 2:
        return None
    first, second = test.parts
    return (first, second) if test.name.startswith("<") == guard.holds else (second, first)


def _definition(scene: Scene, check: Guard, name: str) -> Value | None:
    """An object's member may have been set under another name for the object."""
    steps = (step for step in check.steps if (step.name or "").rpartition(".")[2] == name.rpartition(".")[2])
    return next((scene.provenance.by_key.get(step.key) for step in steps), None)


def tensor_marks(scene: Scene) -> Iterator[tuple[Value, str]]:
    fault = scene.stopped.evidence.operators
    if fault is None:
        return
    # The two are often one number, which must not count twice.
    numbers = {
        fault.valid[1] if fault.valid else None: "the table's length in its line",
        fault.element.value if fault.element else None: "the bad index in its line",
    }
    for value, step in scene.all(Step):
        if step.definition and step.definition.kind == "element":
            yield value, "a store to Python's data"
        for number, mark in numbers.items():
            # 0 and 1 are everywhere.
            is_there = str(number) in _words(step) or (
                value.number is not None and value.number.value == number
            )
            if number not in (None, 0, 1) and is_there:
                yield value, mark
    selections = [
        each for each in bad_steps(fault) if each.act == "moved" and each.call.operator in _SELECTING
    ]
    # The last selection is the one that should have numbered its indices anew.
    for value in filter(None, map(scene.provenance.by_key.get, selections[:1])):
        yield value, "a selection that kept the bad index"
