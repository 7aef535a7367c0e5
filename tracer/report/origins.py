"""The ranked lines, each with what it did."""

from tracer.diagnosis.ranking import Hypothesis
from tracer.diagnosis.sides import Side
from tracer.diagnosis.verdict import Diagnosis
from tracer.graph.model import Caller, Value
from tracer.graph.scope import Scope, Term
from tracer.graph.writing import Writing
from tracer.report import quantities, tensor_history
from tracer.report.finding import FIRST_ORIGINS, Origin
from tracer.report.phrases import Phrases
from tracer.sass.expression import Load
from tracer.session.ledger import Allocation, Copy, Event, Free, GraphLaunch, Launch, Limit, Memset, TensorMap
from tracer.session.observed import HostStore
from tracer.session.operators import TensorStep
from tracer.source import ArrayDeclaration, Guard, Step

_MAX_ORIGINS = 6
_LEAST_SHARE = 0.01
_PURPOSES: dict[Side, str] = {
    "index": "for the index",
    "guard": "for a check on the way",
    "grid": "for the launch's dimensions",
    "size": "for the size",
    "pointer": "for the pointer",
    "lifetime": "on the way to the free",
    "lookup": "for the address of a loaded value",
    "data": "for a loaded value",
    "fill": "which decides what is filled",
    "order": "on the way to a race",
}
_AT_ANOMALIES = {
    "wrap": "the arithmetic wrapped here",
    "possible wrap": "the arithmetic wrapped here",
    "narrowed": "the value was narrowed here",
    "negative remainder": "the remainder is negative here",
    "inclusive check": "lets a thread through at its bound",
    "partial check": "does not check every index",
    "short fill": "filled only a part of the buffer",
    "skipped element": "stores to the buffer, but left this element alone",
    "counter": "took the next slot from the counter",
    "null result": "the allocation returned null here",
    "recursion": "calls itself",
    "lost buffer": "allocated a buffer that nothing is given",
    "mismatched tensor": "made or passed a tensor that the kernel misreads",
    "shrunk": "made the table shorter than the index",
    "shrunk data": "made the table's data shorter than the index",
    "first held": "made such a value (observed)",
    "first missing": "made missing values (observed)",
    "discarded result": "discards its result",
    "narrow dtype": "chose a type that the index wraps in",
    "stride past the buffer": "gave the tensor map its strides",
    "widening cast": "cast the pointer to another type",
}


def chosen(diagnosis: Diagnosis) -> list[Hypothesis]:
    ranked = enumerate(diagnosis.ranked[:_MAX_ORIGINS])
    return [entry.best for at, entry in ranked if at < FIRST_ORIGINS or entry.share >= _LEAST_SHARE]


def origin_of(phrases: Phrases, diagnosis: Diagnosis, hypothesis: Hypothesis) -> Origin:
    place, value = hypothesis.place, hypothesis.values[0]
    kinds = (anomaly.kind for anomaly in diagnosis.anomalies if anomaly.at is value)
    role = next(filter(None, map(_AT_ANOMALIES.get, kinds)), None) or role_of(phrases, value, hypothesis.side)
    return Origin(place.file, place.line, role, place.function, place.offset, value.is_from_source)


def role_of(phrases: Phrases, value: Value, side: Side) -> str:
    purpose = _PURPOSES[side]
    match subject := value.subject:
        case Step():
            number = value.number
            gave = f" = {quantities.host_number(number)}" if number and number.value is not None else ""
            return f"{described_step(subject)}{gave}, {purpose}"
        case Guard():
            return (
                "bounds the loop"
                if subject.is_loop
                else "let the thread through"
                if side == "guard"
                else f"tested, {purpose}"
            )
        case ArrayDeclaration():
            return f"declared `{subject.name}`"
        case Caller():
            return (
                f"called `{subject.callee.function}`, {purpose}"
                if subject.callee.function
                else f"called on, {purpose}"
            )
        case Term(node=Load()):
            return f"loaded `{phrases.text(subject)}`"
        case Term():
            return f"computed a term, {purpose}"
        case Writing(variable=str(name)):
            return f"gave `{name}` its initial value"
        case TensorStep():
            return f"{tensor_history.deed(subject)} (observed)"
        case HostStore():
            return f"{'copied' if subject.is_copy else 'stored'} the value on the host (observed)"
        case Writing() if value.certainty == "observed":
            return f"stored the value{', outside its own buffers' if subject.is_stray else ''} (observed)"
        case Writing():
            return (
                "may have stored the value"
                if subject.candidate or subject.is_observed
                else "stored the value (inferred)"
            )
        case Scope():
            return f"launched `{subject.name}`, {purpose}"
        case Event():
            return _of_event(phrases, subject, side)
    return (
        "made the access"
        if value.pcs and phrases.stopped.trace and phrases.stopped.trace.access
        else "faulted"
    )


def described_step(step: Step) -> str:
    name = f"`{step.name}`" if step.name else "a value"
    if step.kind == "declaration":
        return f"declared {name} as `{step.value}`"
    if step.kind == "return":
        return "computed a result" if step.computes else "returned a value"
    if step.kind == "condition":
        return "tested a condition"
    verbs = {"argument": "passed", "element": "wrote", "allocation": "allocated", "loop": "stepped"}
    return f"{verbs.get(step.kind, 'computed' if step.computes else 'set')} {name}"


def _of_event(phrases: Phrases, event: Event, side: Side) -> str:
    records = phrases.stopped.records
    library = records.places.library_call(event)
    match event:
        case Allocation(result=failure) if failure:
            return f"failed to allocate {quantities.amount(event.size)}"
        case Allocation():
            return f"allocated {quantities.counted(event.size, 'byte')}" + (
                "" if side == "size" else " for a loaded value"
            )
        case Free():
            return "freed the buffer" if event.api.startswith("cu") else "let go of the tensor"
        case Launch() | Copy() if library and side == "data":
            return f"made a loaded value, with `{library}`"
        case Launch():
            return f"launched `{library or records.scope_of(event, None).name}`, {_PURPOSES[side]}"
        case Copy():
            return (
                "copied a loaded value to the GPU"
                if event.direction == "to-device"
                else "copied a loaded value"
            )
        case Memset():
            return "filled the buffer with this value"
        case Limit():
            return f"set the limit to {quantities.amount(event.value)}"
        case TensorMap():
            return "gave the tensor map its address" if event.encoding else "encoded the tensor map"
        case GraphLaunch():
            return "replayed the graph"
    return phrases.event(event)
