"""What each value of the graph is called in a drawing."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracer.graph.declared import variable_of
from tracer.graph.model import Caller, Dimensions, Role, Value
from tracer.graph.pointers import classify
from tracer.graph.race import RaceLine, StreamRace, ThreadRace
from tracer.graph.records import HEAP_LIMIT
from tracer.graph.scope import Scope, Term
from tracer.graph.terms import wrapped
from tracer.graph.writing import Writing
from tracer.report import quantities, tensor_history, tensors
from tracer.report.origins import described_step
from tracer.report.phrases import Phrases
from tracer.report.views import described
from tracer.sass.expression import Argument, Builtin, Load, Opaque, Operation, Sum
from tracer.session.ledger import Allocation, Copy, Event, Free, Launch, Limit, Memset, TensorMap
from tracer.session.observed import HostStore
from tracer.session.operators import TensorStep
from tracer.source import ArrayDeclaration, Guard, Step

_REGIONS = {"stack": "the top of the thread's stack", "shared": "the start of the block's shared memory"}


@dataclass
class Label:
    text: str
    value: str | None = None
    detail: str = ""


def label_of(phrases: Phrases, value: Value, uses: Sequence[tuple[Value, Role]] = ()) -> Label:
    match subject := value.subject:
        case Term():
            return _of_term(phrases, subject, any(role in ("address", "base") for _, role in uses))
        case Event():
            return _of_event(phrases, subject)
        case Writing():
            return _of_writing(phrases, subject, [use.subject for use, _ in uses])
        case Step():
            return Label(
                described_step(subject), quantities.host_number(value.number) if value.number else None
            )
        case HostStore():
            is_known = value.number and value.number.value is not None
            return Label(
                "copy on the host" if subject.is_copy else "store on the host",
                quantities.host_number(value.number) if value.number and is_known else None,
                "a watchpoint saw it in a further run",
            )
        case TensorStep():
            return Label(
                tensor_history.deed(subject), tensor_history.result(subject), tensor_history.details(subject)
            )
        case Guard():
            return Label(f"checks `{subject.text}`")
        case ArrayDeclaration():
            return Label(f"declared `{subject.name}`", subject.extent_text)
        case Caller():
            caller = value.place.function if value.place else None
            return Label(f"{caller or 'a function'} calls {subject.callee.function or 'a function'}")
        case Dimensions():
            what = "shared memory" if subject.is_shared else "grid"
            return Label(f"{what} of {subject.scope.name}", _shape(subject.scope))
        case StreamRace() | ThreadRace():
            return Label("nothing orders these")
        case RaceLine(part="first" | "second"):
            return Label("store by another thread" if value.kind == "store" else "load with no barrier")
        case RaceLine():
            return Label("wait that did not run" if subject.part == "idle wait" else "access by the host")
        case Scope():
            return Label(f"device-side launch of {subject.name}", _shape(subject))
    return Label("")


def _of_term(phrases: Phrases, term: Term, is_address: bool) -> Label:
    node, formulas, records = term.node, phrases.formulas(term.scope), phrases.stopped.records
    label = Label(formulas.definition(node), detail=phrases.detail(term))
    if (name := formulas.variable_name(node)) and name != label.text:
        label.text = f"{name} = {label.text}"
    elif (
        isinstance(node, Load)
        and not variable_of(records.evidence.code, node)
        and node.address.value is not None
    ):
        label.text = formulas.element(node)
    elif isinstance(node, Operation) and node.operator == "select":
        label.text = f"chosen: {label.text}"
    elif isinstance(node, Opaque):
        label.text = "not followed further"
    elif isinstance(node, Builtin) and node.name in _REGIONS:
        label.detail = _REGIONS[node.name]
    if node.value is not None:
        label.value = quantities.pointer(node.value) if is_address else formulas.value(node)
        is_pointer = isinstance(node, Argument | Load) and node.bits == 64
        target = classify(records, node.value, term.scope.moment) if is_pointer else None
        if isinstance(node, Sum) and wrapped(node):
            label.value += f", wrapped from {node.exact}"
        elif target and target.kind == "host":
            label.value += f", {'like ' if target.by_appearance else ''}host {target.region}"
    if view := formulas.tensor_of(node):
        label.detail += f"; {tensors.layout(view.tensor)}" + " (inferred)" * view.is_inferred
    return label


def _of_event(phrases: Phrases, event: Event) -> Label:
    records = phrases.stopped.records
    through = records.places.library_call(event)
    detail = f"`{records.places.runtime_call(event)}`" + (f", through `{through}`" if through else "")
    label = Label(described(phrases, event), detail=detail)
    match event:
        case Allocation(result=failure) if failure:
            label.value = f"error {failure}"
        case Allocation() | Free() | TensorMap():
            label.value = f"at {event.address:#x}"
        case Copy() | Memset():
            label.value = f"to {event.destination:#x}"
        case Launch():
            label.value = _shape(records.scope_of(event, None))
        case Limit():
            label.text = (
                f"limit on the {'device heap' if event.limit == HEAP_LIMIT else 'stack of each thread'}"
            )
            label.value = quantities.amount(event.value)
    return label


def _of_writing(phrases: Phrases, writing: Writing, readers: list[object]) -> Label:
    scope, store = writing.scope, writing.store
    if scope is None:
        text = f"initial value of {writing.variable}" if writing.variable else "writer unknown"
        return Label(text, detail=writing.reason)
    label = Label(f"store in {scope.name}")
    if store:
        label.detail = (
            f"by block {quantities.coordinates(store.block)} thread {quantities.coordinates(store.thread)}"
        )
    facts = [label.detail, "a watched rerun saw this launch change the bytes" * writing.is_observed]
    label.detail = "; ".join(
        filter(None, [*facts, "it was given no pointer into this buffer" * writing.is_stray])
    )
    label.value = phrases.stored(writing, readers)
    return label


def _shape(scope: Scope) -> str:
    shared = f", {scope.launch.shared_bytes}" if scope.launch and scope.launch.shared_bytes else ""
    return f"<<<{quantities.coordinates(scope.grid)}, {quantities.coordinates(scope.block)}{shared}>>>"
