"""Where, in the history of a tensor, a value became wrong for its use."""

from collections.abc import Collection, Iterator

from tracer.diagnosis.anomaly import BAD_READS, Anomaly, AnomalyKind
from tracer.diagnosis.scene import Scene
from tracer.diagnosis.sides import Side
from tracer.graph.line_values import SeenLines
from tracer.graph.model import Value
from tracer.session.operators import Act, OperatorFault, TensorStep
from tracer.source import Guard, Step
from tracer.source.flow import terms_on_its_line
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
SELECTING = ("index", "index_select", "masked_select", "gather", "take")
_RESCALING = ("floor_divide", "div", "remainder", "fmod")
_IGNORED_LABEL = -100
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
    for step in first_bad_steps(fault) if has_a_bad_element(fault, others) else ():
        kind = _AT_THE_FIRST_BAD.get(step.act)
        # An index that was valid until its table shrank was not made wrong, and nor was a loss's own mark.
        is_meant = step.value == _IGNORED_LABEL or (shrinking and step.act != "computed")
        if kind and step in values and not is_meant:
            yield Anomaly(kind, values[step])
    yield from _narrow_dtypes(scene, fault)
    yield from _loose_limits(scene, fault)


def has_a_bad_element(fault: OperatorFault, anomalies: Collection[Anomaly]) -> bool:
    """A custom kernel states no range, so its index is bad only if the first run found it so."""
    return fault.is_explained or any(anomaly.kind in BAD_READS for anomaly in anomalies)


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
    is_index &= use.call.operator.removesuffix("_") not in _RESCALING
    return step.value != step.value or step.value == use.value or (is_index and fault.is_invalid(step.value))


def first_bad_steps(fault: OperatorFault) -> list[TensorStep]:
    bad = bad_steps(fault)
    return [step for step in bad if not any(earlier in bad for earlier in step.inputs)]


def _has_shrunk(fault: OperatorFault, step: TensorStep) -> bool:
    index = (fault.furthest or fault.element.value) if fault.element and fault.table else None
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
    terms = terms_on_its_line(step.expr) if step.expr else []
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


def tensor_marks(scene: Scene, sides: Collection[tuple[Value, Side]]) -> Iterator[tuple[Value, str]]:
    fault = scene.stopped.evidence.operators
    if fault is None:
        return
    for value, step in scene.all(Step):
        if step.definition and step.definition.kind == "element":
            yield value, "a store to Python's data"
    yield from _mentions(scene, fault, sides)
    index, bad = fault.element.value if fault.element else None, bad_steps(fault)
    # The last selection is the one that should have numbered its indices anew.
    selections = [each for each in bad if each.act == "moved" and each.call.operator in SELECTING]
    for value in filter(None, map(scene.provenance.by_key.get, selections[:1])):
        yield value, "a selection that kept the bad index"
    for value, operation in scene.all(TensorStep):
        if index is not None and _clamps_the_other_end(operation, index):
            yield value, "a clamp of the other end only"
    if index == _IGNORED_LABEL and fault.call:
        uses = [
            (fault.call, scene.provenance.fault),
            *((s.call, scene.provenance.by_key.get(s)) for s in bad),
        ]
        for value in [value for call, value in uses if value and not call.is_in_a_framework][:1]:
            yield value, "a use of the ignored label"
    for value, step in scene.all(Step) if fault.is_a_void_label and fault.call and fault.call.module else ():
        if step.expr and fault.call and fault.call.module and step.expr.name == fault.call.module.type:
            yield value, "a loss that does not ignore it"


def _clamps_the_other_end(step: TensorStep, index: float) -> bool:
    is_one_sided = step.call.operator.startswith("clamp") and len(step.scalars) == 1
    return is_one_sided and step.value is not None and (step.value < step.scalars[0]) == (index < 0)


def _mentions(
    scene: Scene, fault: OperatorFault, sides: Collection[tuple[Value, Side]]
) -> Iterator[tuple[Value, str]]:
    """The index and the length are often one number, so each counts only on its own side."""
    wanted: list[tuple[Side, object, str]] = [
        ("size", fault.valid and fault.valid[1], "the table's length in its line"),
        ("data", fault.element and fault.element.value, "the bad index in its line"),
        *(("data", number, "the range of the index in its line") for number in _ranges(fault)),
    ]
    lines, length = SeenLines(fault), wanted[0][1]
    sizing = {value.place for value, side in sides if side == "size"}
    for value, step in scene.all(Step):
        seen = {*lines.passed_at(value.place), value.number and value.number.value}
        for side, number, mark in wanted:
            if side == "data" and number == length and value.place in sizing:
                continue
            # 0 and 1 are everywhere.
            if (
                number not in (None, 0, 1)
                and (value, side) in sides
                and (number in seen or str(number) in _words(step))
            ):
                yield value, mark


def _ranges(fault: OperatorFault) -> Iterator[float]:
    """The lengths from which the bad element was drawn."""
    for step in first_bad_steps(fault):
        if step.act == "made":
            yield from step.scalars
        sized = (each for each in step.walk() if each.act == "sized") if step.act == "picked" else ()
        yield from (each.tensor.shape[each.axis] for each in sized if each.tensor and each.axis is not None)
