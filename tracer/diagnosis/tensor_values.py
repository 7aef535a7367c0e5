"""Where, in the history of a tensor, a value became wrong for its use."""

from collections.abc import Collection, Iterator

from tracer.diagnosis.anomaly import BAD_READS, Anomaly, AnomalyKind
from tracer.diagnosis.scene import Scene
from tracer.graph.bad_element import FLAWS, first_bad_steps, wrapping_dtypes
from tracer.graph.stray_lines import discarded_copy
from tracer.session.operators import IGNORED_LABEL, Act, OperatorFault, TensorStep
from tracer.source import Step
from tracer.source.flow import terms_on_its_line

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


def tensor_values(scene: Scene, others: Collection[Anomaly]) -> Iterator[Anomaly]:
    fault = scene.stopped.evidence.operators
    if fault is None:
        return
    values = {step: value for value, step in scene.all(TensorStep)}
    shrinking = [step for step in values if _has_shrunk(fault, step)]
    yield from (Anomaly("shrunk", values[step]) for step in shrinking)
    yield from (Anomaly("first NaN", values[step]) for step in values if step.act in FLAWS)
    for step in first_bad_steps(fault) if has_a_bad_element(fault, others) else ():
        # `ids[2] = 77` converts the number that it stores, where `fill_` is given it.
        is_one_number = step.act == "converted" and step.at == () and not step.inputs
        kind = _AT_THE_FIRST_BAD.get("filled" if is_one_number else step.act)
        # An index that was valid until its table shrank was not made wrong, and nor was a loss's own mark.
        is_meant = step.value == IGNORED_LABEL or (shrinking and step.act != "computed")
        if kind and step in values and not is_meant:
            yield Anomaly(kind, values[step])
    yield from _narrow_dtypes(scene, fault)
    program = scene.stopped.records.sources.program
    for value, line in scene.all(Step):
        if line.expr and line.expr is discarded_copy(program, line.expr.statement):
            yield Anomaly("discarded result", value, names=(line.expr.name,))


def has_a_bad_element(fault: OperatorFault, anomalies: Collection[Anomaly]) -> bool:
    """A custom kernel states no range, so its index is bad only if the first run found it so."""
    return fault.is_explained or any(anomaly.kind in BAD_READS for anomaly in anomalies)


def _has_shrunk(fault: OperatorFault, step: TensorStep) -> bool:
    index = (fault.furthest or fault.element.value) if fault.element and fault.table else None
    if step.act != "sized" or index is None or step.before is None or not step.tensor or step.axis is None:
        return False
    return step.tensor.shape[step.axis] <= index < step.before


def _narrow_dtypes(scene: Scene, fault: OperatorFault) -> Iterator[Anomaly]:
    for name, numbers in wrapping_dtypes(fault).items():
        yield from (
            Anomaly("narrow dtype", value, numbers)
            for value, step in scene.all(Step)
            if name in words_of(step)
        )


def words_of(step: Step) -> set[str]:
    """Its names and literals."""
    terms = terms_on_its_line(step.expr) if step.expr else []
    return {word for term in terms for word in (term.name, term.text.strip("'\""))}
