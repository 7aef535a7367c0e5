"""The parts that lines play in the history of a failed operator's tensors."""

from collections.abc import Collection, Iterator

from tracer.diagnosis.scene import Scene
from tracer.diagnosis.sides import Side
from tracer.diagnosis.tensor_values import words_of
from tracer.graph.bad_element import bad_steps, first_bad_steps
from tracer.graph.model import Value
from tracer.graph.stray_lines import is_a_change_of_size
from tracer.session.operators import OperatorFault, TensorStep
from tracer.source import Step

SELECTING = ("index", "index_select", "masked_select", "gather", "take")


def tensor_marks(scene: Scene, sides: Collection[tuple[Value, Side]]) -> Iterator[tuple[Value, str]]:
    fault = scene.stopped.evidence.operators
    if fault is None:
        return
    for value, step in scene.all(Step):
        if step.definition and step.definition.kind == "element":
            yield value, "a store to Python's data"
        if step.expr and (value, "size") in sides and is_a_change_of_size(step.expr.statement):
            yield value, "a change to a model that was built"
    yield from _mentions(scene, fault, sides)
    values = {step: value for value, step in scene.all(TensorStep)}
    # The last selection is the one that should have numbered its indices anew.
    selections = [s for s in bad_steps(fault) if s.act == "moved" and s.call.operator in SELECTING]
    for value in filter(None, map(values.get, selections[:1])):
        yield value, "a selection that kept the bad index"
    if fault.is_padding:
        yield from _uses_of_padding(scene, fault, values)


def _uses_of_padding(
    scene: Scene, fault: OperatorFault, values: dict[TensorStep, Value]
) -> Iterator[tuple[Value, str]]:
    """The mark is meant, and whatever uses it should have passed over it."""
    uses = [
        (fault.call, scene.provenance.fault),
        *((step.call, values.get(step)) for step in bad_steps(fault)),
    ]
    own = [value for call, value in uses if value and call and not call.is_in_a_framework]
    yield from ((value, "a use of the ignored label") for value in own[:1])
    for value, step in scene.all(Step):
        if step.expr and step.expr.name == fault.loss_module:
            yield value, "a loss that does not ignore it"


def _mentions(
    scene: Scene, fault: OperatorFault, sides: Collection[tuple[Value, Side]]
) -> Iterator[tuple[Value, str]]:
    """The index and the length are often one number, so each counts only on its own side."""
    wanted: list[tuple[Side, object, str]] = [
        ("size", fault.valid and fault.valid[1], "the table's length in its line"),
        ("data", fault.element and fault.element.value, "the bad index in its line"),
        *(("data", number, "the range of the index in its line") for number in _ranges(fault)),
    ]
    lines, length = scene.stopped.records.seen_lines, wanted[0][1]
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
                and (number in seen or str(number) in words_of(step))
            ):
                yield value, mark


def _ranges(fault: OperatorFault) -> Iterator[float]:
    """The lengths from which the bad element was drawn."""
    for step in first_bad_steps(fault):
        if step.act == "made":
            yield from step.scalars
        sized = (each for each in step.walk() if each.act == "sized") if step.act == "picked" else ()
        yield from (each.tensor.shape[each.axis] for each in sized if each.tensor and each.axis is not None)
