"""The value that a line of the chain gave, in a few words."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from tracer.diagnosis.ranking import line_of
from tracer.graph.model import Dimensions, Provenance, Role, Value
from tracer.graph.places import users_frames
from tracer.graph.scope import Term
from tracer.graph.terms import split, wrapped
from tracer.graph.writing import Writing
from tracer.report import quantities, tensor_history
from tracer.report.finding import Certainty
from tracer.report.labels import label_of
from tracer.report.observations import watched_values
from tracer.report.phrases import Phrases
from tracer.report.python_data import DataReadings
from tracer.sass.expression import Argument, Load, Operation, Sum
from tracer.session.ledger import Allocation, Copy, Event, Free, Limit, Memset, TensorMap
from tracer.session.observed import HostStore
from tracer.session.operators import TensorStep
from tracer.source import Guard, Step

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LONGEST_NAME = 26


@dataclass(frozen=True)
class Reading:
    text: str
    certainty: Certainty
    is_landmark: bool = False  # it is worth a step, whatever its line does
    is_watched: bool = False
    is_worked_out: bool = False


class Readings:
    def __init__(self, phrases: Phrases, provenance: Provenance) -> None:
        self._phrases, self._graph = phrases, provenance.graph
        self._data = DataReadings(phrases.stopped.records)
        self._watched = watched_values(provenance)
        self._executed: dict[Hashable, list[Value]] = defaultdict(list)
        for value in provenance.graph:
            if isinstance(value.subject, Term) and value.place and value.place.line:
                self._executed[line_of(value.place)].append(value)

    def better(self, earlier: Reading | None, way: Sequence[Value]) -> Reading | None:
        """`way` runs from a value to the fault, and `earlier` is what its line gave before it."""
        reading = self._of(way)
        is_kept = (
            earlier
            and reading
            and (earlier.is_watched, earlier.is_landmark) > (reading.is_watched, reading.is_landmark)
        )
        return earlier if is_kept else reading or earlier

    def _of(self, way: Sequence[Value]) -> Reading | None:
        value, use = way[:2]
        role: Role = self._graph.edges[value, use]["role"]
        match subject := value.subject:
            case HostStore():
                text = "copied the bytes" if subject.is_copy else "stored it"
                if value.number and value.number.value is not None and not subject.is_copy:
                    text = f"stored {quantities.host_number(value.number)}"
                return Reading(text, "observed", is_landmark=not subject.is_copy, is_watched=True)
            case TensorStep() if given := tensor_history.result(subject):
                return Reading(given, "observed", is_landmark=bool(users_frames(value.stack)))
            case Writing():
                return self._of_writing(subject, role, value.certainty == "observed", use)
            case Term():
                return self._of_term(value, subject)
            case Event() if reading := self._of_event(subject, role, value in self._watched):
                return reading
        number = value.number
        if number and number.exact is not None:
            return self._of_number(value)
        held = Reading(text, "observed") if (text := self._data.of(way) or "") else None
        return self._passed(way) or held or self._of_number(value) or self._as_executed(value)

    def _of_number(self, value: Value) -> Reading | None:
        if not (number := value.number):
            return None
        step = value.subject if isinstance(value.subject, Step) else None
        if number.value is None:
            return Reading(quantities.host_number(number), "unknown")
        if step and step.value == str(number.value):
            return None  # the line spells it
        text = quantities.host_number(replace(number, is_worked_out=False))
        return Reading(
            f"{step.name} = {text}" if step and step.name else text,
            "inferred" if number.is_worked_out else "observed",
            is_landmark=number.exact is not None,
            is_worked_out=number.is_worked_out,
        )

    def _passed(self, way: Sequence[Value]) -> Reading | None:
        """What a launch was given has no line of its own, so it is told on the line that gave it."""
        for given in takewhile(lambda value: value.place is None, way[1:]):
            subject = given.subject
            if isinstance(subject, Dimensions):
                onward = way[way.index(given) + 1].subject
                if isinstance(onward, Term) and isinstance(onward.node, Argument):
                    return None  # the line's operands could not be matched with the arguments
                return Reading(label_of(self._phrases, given).value or "", "observed", True)
            if isinstance(subject, Term) and isinstance(subject.node, Argument):
                text = self._phrases.formulas(subject.scope).value(subject.node)
                is_pointer = text.startswith("0x")  # which a launch only hands on
                return Reading(f"{self._name(subject)} = {text}", given.certainty, not is_pointer)
        return None

    def _as_executed(self, value: Value) -> Reading | None:
        """A line that was read from the source may have been re-executed too."""
        subject, on_line = value.subject, self._executed.get(value.place and line_of(value.place), [])
        if not value.is_on_device or not isinstance(subject, Step | Guard):
            return None
        terms = ((v, v.subject) for v in on_line if isinstance(v.subject, Term))
        if isinstance(subject, Guard):
            fitting = [(v, term) for v, term in terms if _compares(term)]
        else:
            fitting = [
                (v, term) for v, term in terms if self._phrases.text(term) == subject.name or v.kind == "load"
            ]
        readings = {self._of_term(*pair) for pair in fitting}
        return readings.pop() if len(readings) == 1 else None  # else it ran several times

    def _of_term(self, value: Value, term: Term) -> Reading | None:
        node, formulas = term.node, self._phrases.formulas(term.scope)
        if node.value is None:
            return None
        if isinstance(node, Operation) and _compares(term):
            if any(side.value is None for side in node.inputs):
                return None
            sides = (
                quantities.real(side.value, side.bits) if node.float_inputs else formulas.value(side)
                for side in node.inputs
            )
            test = f" {node.operator} ".join(sides)
            return Reading(test if node.value else f"not {test}", value.certainty)
        if isinstance(node, Operation) and node.operator in ("&&", "||", "!"):
            return None
        if isinstance(node, Sum) and wrapped(node):
            return Reading(f"{node.exact:,} wrapped to {node.value:,}", value.certainty, is_landmark=True)
        if isinstance(node, Load) or formulas.variable_name(node) or formulas.result_name(node):
            text = f"{self._name(term)} = {formulas.value(node)}"
            return Reading(text, value.certainty, is_landmark=isinstance(node, Load))
        if isinstance(node, Sum) and node.bits == 64 and split(node).base:
            return None  # an address, of which the fault's step tells
        return Reading(f"computed {formulas.value(node)}", value.certainty)

    def _name(self, term: Term) -> str:
        name = self._phrases.text(term)
        return name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]

    def _of_writing(self, writing: Writing, role: Role, is_seen: bool, reader: Value) -> Reading | None:
        """A launch that was watched may have several stores, of which none is then seen."""
        if writing.scope is None:
            return None
        if role == "skipped this element":
            return Reading("left this element alone", "inferred")
        what = self._phrases.stored(writing, [reader.subject]) or "it"
        if role == "may have fed":
            return Reading("may have stored an input", "inferred")
        if writing.is_observed and not is_seen:
            return Reading("may have stored it", "inferred", True)
        text = f"{'may have ' if writing.candidate and not is_seen else ''}stored {what}"
        text = f"stray store of {what}" if writing.is_stray else text
        return Reading(text, "observed" if is_seen else "inferred", True, is_seen)

    def _of_event(self, event: Event, role: Role, is_watched: bool) -> Reading | None:
        if role in ("wrote", "may have written", "may have fed"):
            is_seen = role == "wrote" and is_watched
            text = "copied it in" if isinstance(event, Copy) else "wrote it"
            text = {"wrote": text, "may have written": "may have written it"}.get(
                role, "may have written an input"
            )
            return Reading(text, "observed" if is_seen else "inferred", True, is_seen)
        if role == "skipped this element":
            return Reading("left this element alone", "inferred", True)
        if isinstance(event, Allocation) and not event.result:
            if role == "left unwritten":
                return Reading("no write to it was found", "inferred", True)
            return Reading(quantities.counted(event.size, "byte"), "observed", True)
        if isinstance(event, Free):
            return Reading("freed", "observed", True)
        if isinstance(event, Allocation | Copy | Memset | Limit | TensorMap):
            return Reading(self._phrases.event(event), "observed", True)
        return None


def _compares(term: Term) -> bool:
    return isinstance(term.node, Operation) and term.node.operator in _COMPARISONS
