"""A tensor's history in words."""

import re
from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.tensor_values import has_a_bad_element
from tracer.graph.bad_element import bad_steps
from tracer.graph.modules import Modules
from tracer.graph.tensor_history import place_of_call
from tracer.report import quantities, tensors
from tracer.report.finding import Branch
from tracer.report.phrases import Phrases
from tracer.report.python_data import data_facts
from tracer.session.operators import Act, OperatorCall, OperatorFault, TensorStep
from tracer.session.places import is_users

_VERBS: dict[Act, str] = {
    "moved": "moved by {}",
    "computed": "computed by {}",
    "picked": "picked by {}",
    "filled": "made by {}",
    "made": "made by {}",
    "converted": "made from Python's data",
    "left empty": "left unwritten by {}",
    "loaded": "handed over by the loader",
    "returned": "returned by the dataset",
    "changed unseen": "changed by something that is no operator, such as a graph's replay, after {}",
    "made NaN": "made NaN by {}",
    "overflowed": "made infinite by {}",
    "sized": "sized by {}",
    "kept the size": "handed on by {}",
    "viewed": "laid out by {}",
}
_TORCHS_FUNCTIONS = re.compile(r"/torch/(nn/)?(functional\.py$|utils/rnn\.py$|init\.py$)")
_FLAWS = {"made NaN": "NaN", "overflowed": "infinity"}
_SIGNS = {"div": "/", "sub": "-", "mul": "*", "add": "+", "pow": "**"}


def operator_name(call: OperatorCall) -> str:
    """The function of torch's that the user called, such as `pad_sequence`, or else the operator."""
    called = list(takewhile(lambda frame: not is_users(frame.file), call.stack))
    is_torchs = 0 < len(called) < len(call.stack) and all(
        _TORCHS_FUNCTIONS.search(f.file or "") for f in called
    )
    name = called[-1].function if is_torchs else None
    return name if name and name[0] not in "_<" else call.operator.removeprefix("triton::")


def deed(step: TensorStep) -> str:
    return _VERBS[step.act].format(f"`{operator_name(step.call)}`")


def number(value: float) -> str:
    return str(value) if isinstance(value, int) else "NaN" if value != value else f"{value:g}"


def result(step: TensorStep) -> str | None:
    """What it gave: an element, or a shape."""
    tensor = step.array or step.tensor
    if step.act in ("sized", "kept the size", "viewed") and tensor:
        before = f", from {step.before:,}" if step.before is not None and step.axis is not None else ""
        strides = f", strides {tensor.strides}" if step.act == "viewed" else ""
        return f"shape {tensor.shape}{strides}{before}"
    if step.value is None:
        return None
    if tensor is None or not tensor.name:
        return number(step.value)
    return f"{tensors.element(tensor.name, step.at)} = {number(step.value)}"


def details(step: TensorStep) -> str:
    tensor, module = step.array or step.tensor, step.call.module
    parts = [tensors.layout(tensor) if tensor else "", f"in {tensors.module_name(module)}" if module else ""]
    return "; ".join(filter(None, [*parts, "in a loader worker" * step.call.in_worker]))


def breach(fault: OperatorFault, modules: Modules) -> str | None:
    """What the failing operator needed of the element, and did not get."""
    element, table, call = fault.element, fault.table, fault.call
    if not (fault.is_explained and element and element.value is not None and call):
        return None
    name, value = tensors.element(element.tensor.name or element.passed_as, element.at), number(element.value)
    if table is None:
        return f"`{name}` = {value} is given to `{call.operator}` as a probability" + (
            ", and its whole row is 0" if element.value == 0 else ""
        )
    if "loss" in call.operator and fault.valid:
        return f"`{name}` = {value} is a label, and the scores have classes 0 to {fault.valid[1] - 1:,}"
    indexed = replace(table.tensor, name=table.tensor.name and modules.short(table.tensor.name))
    if table.axis is None or not indexed.shape:
        indexed = replace(indexed, shape=(indexed.count,))
    return tensors.indexes(
        name, value, indexed, table.axis or 0, call.module and modules.shortened(call.module)
    )


def _where(call: OperatorCall, modules: Modules) -> str:
    place, module = place_of_call(call), call.module and modules.shortened(call.module)
    owner = (module.path or module.type) if module else place and place.function
    inside = f" in `{owner}`" if owner and owner != "<module>" else ""
    return inside + (f", {place}" if place else "") + (", in a loader worker" if call.in_worker else "")


def _moment(fault: OperatorFault, birth: TensorStep) -> str:
    way = next(list(o.history.walk()) for o in fault.operands if o.history and birth in o.history.walk())
    samples = (step.sample for step in way if step.sample is not None)
    loaded = next((step.call for step in way if step.act == "loaded"), birth.call)
    parts = [f"step {loaded.batch}"] if loaded.batch is not None else []
    parts += [f"sample {sample!r}" for sample in list(samples)[:1]]
    return ", ".join(
        parts or [f"call {birth.call.run:,}"] * (birth.call.run > 1 and birth.act != "changed unseen")
    )


def _births(fault: OperatorFault, anomalies: list[Anomaly]) -> list[TensorStep]:
    """The first NaN, or else the step from which on a bad element has been bad."""
    flaws = [step for step in fault.steps() if step.act in _FLAWS]
    return flaws[:2] or bad_steps(fault)[-1:] * has_a_bad_element(fault, anomalies)


def _birth(step: TensorStep) -> str:
    if step.array:
        return f"taken from NumPy's `{result(step)}`"
    if step.act not in _FLAWS:
        return deed(step)
    sign = _SIGNS.get(step.call.operator.removesuffix("_"))
    formula = f" ({f' {sign} '.join(map(number, step.scalars))})" if sign and len(step.scalars) == 2 else ""
    return f"the first {_FLAWS[step.act]} was made by `{operator_name(step.call)}`{formula}"


def history_facts(fault: OperatorFault, modules: Modules, anomalies: list[Anomaly]) -> Iterator[str]:
    for step in _births(fault, anomalies):
        yield "; ".join(filter(None, [_moment(fault, step), _birth(step) + _where(step.call, modules)]))
    yield from data_facts(anomalies)
    for anomaly in anomalies:
        place, subject, numbers = anomaly.at.place, anomaly.at.subject, anomaly.numbers
        if anomaly.kind == "shrunk" and isinstance(subject, TensorStep):
            yield f"that axis was {subject.before:,} long until `{operator_name(subject.call)}` at {place}"
        elif anomaly.kind == "discarded result":
            yield f"`{anomaly.names[0]}` at {place} returns a changed copy, which nothing receives"
        elif anomaly.kind == "narrow dtype":
            yield f"{numbers[0]:,} would be valid, and wraps to this in the `int{numbers[1]}` at {place}"
    if fault.invalid > 1 and fault.element and fault.table:
        elements = quantities.counted(fault.element.tensor.count, "element")
        yield f"{fault.invalid:,} of the tensor's {elements} are invalid"


def history_story(phrases: Phrases, fault: OperatorFault) -> Iterator[Branch]:
    def branch(step: TensorStep) -> Branch:
        place = place_of_call(step.call)
        text = deed(step) + (f" at {phrases.where(place)}" if place else "")
        given = result(step)
        return Branch(
            f"{given}, {text}" if given else text, details(step), children=tuple(map(branch, step.inputs))
        )

    for operand in fault.operands:
        if operand.history:
            yield Branch(
                f"history of `{operand.tensor.name or operand.passed_as}`",
                certainty="observed",
                children=(branch(operand.history),),
            )
