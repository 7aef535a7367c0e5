"""Gathers the graph's values by line and side, and names what speaks for and against each."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tracer.diagnosis.anomaly import BAD_READS
from tracer.diagnosis.checks import compares
from tracer.diagnosis.contrast import Line
from tracer.diagnosis.ranking import Hypothesis, line_of
from tracer.diagnosis.requirements import Need
from tracer.diagnosis.sides import Bearing, Side, shared_by_size_and_work
from tracer.diagnosis.slips import Slip
from tracer.diagnosis.slips.indices import is_usual_thread_number
from tracer.graph.model import Caller, Value
from tracer.graph.scope import Term
from tracer.graph.writing import Writing
from tracer.session.observed import HostStore
from tracer.session.operators import TensorStep
from tracer.session.places import Place, is_users
from tracer.source import Guard, Step

_OF_A_POINTER: set[Side] = {"pointer", "index", "lookup", "data", "fill"}
# The sides from which a repair could meet each need.
_REPAIRING: dict[Need, set[Side]] = {
    "aligned": {"pointer", "index", "lookup", "data"},
    "live": {"lifetime", "pointer", "data"},
    "not null": _OF_A_POINTER,
    "on the device": _OF_A_POINTER,
    "mapped": _OF_A_POINTER | {"guard", "grid"},
    "allocated": {"size", "pointer"},
}
_OVERRUNS: tuple[Need, ...] = ("bounds", "near its base", "shared bounds", "local bounds")
_FAMILIES: dict[Need, str] = {
    **dict.fromkeys(_OVERRUNS, "an overrun"),
    **dict.fromkeys(("not null", "on the device", "mapped", "aligned", "live", "allocated"), "a bad pointer"),
}
# A line has only the first of these that fits any of its values.
_FORMS = (
    "numbers the thread as usual",
    "reads the input",
    "computes",
    "passes an argument",
    "is a constant",
    "hands on",
)
_OF_BYTES = ("foreign sizeof", "narrow sizeof", "bytes without sizeof", "sizeof alone")
_BY_ONE = ("plus one", "odd rounding", "offset past the stride", "clamp to the length", "inclusive test")
_ENLARGING = (*_BY_ONE, "foreign sizeof")  # these leave no buffer short
_OF_NAMES = ("crossed names", "unusual order", "mixed order")  # these can choose the wrong buffer
_BEFORE = "it is before the start"
_UNMOVED = "the pointer is its buffer's start"
_FORKS_TO_A_UNIT = 4  # keeps the feature near 1, as the others are
_NEAR, _FAR = ("it is one step past the end", "index past the end"), ("it is far past the end", "wild index")
_READS_INPUT = re.compile(r"argv|parse_args|add_argument|getenv|\bargs\.")


@dataclass(frozen=True, kw_only=True)
class Signs:
    """All that the ranking knows besides the graph."""

    need: Need = "bounds"
    marks: Mapping[Value, set[str]] = field(default_factory=dict)  # anomalies too
    slips: Mapping[Line, Collection[Slip]] = field(default_factory=dict)
    circumstances: Collection[str] = ()
    passing: Collection[Line] = ()
    wrappers: Collection[Line] = ()

    @cached_property
    def findings(self) -> set[str]:
        """The circumstances, and every mark on any value."""
        return set(self.circumstances).union(*self.marks.values())


def hypotheses(bearings: Mapping[tuple[Value, Side], Bearing], signs: Signs) -> list[Hypothesis]:
    shared = shared_by_size_and_work(bearings)
    found: dict[object, Hypothesis] = {}
    members: dict[Hypothesis, list[Bearing]] = defaultdict(list)
    for (value, side), bearing in bearings.items():
        if side not in _REPAIRING.get(signs.need, {side} - {"lifetime", "order"}):
            continue
        for place in filter(_is_known, filter(None, (value.place, *value.other_lines))):
            hypothesis = found.setdefault((line_of(place), side), Hypothesis(place, side))
            hypothesis.values.append(value)
            members[hypothesis].append(bearing)
            for name, amount in _of_value(value, side, bearing, signs, value in shared):
                hypothesis.features[name] = max(amount, hypothesis.features.get(name, 0))
    has_users = any(is_users(hypothesis.place.file) for hypothesis in found.values())
    for hypothesis, own in members.items():
        hypothesis.values.sort(key=lambda value: _telling(value, signs.marks.get(value, set())))
        if (
            hypothesis.side == "size"
            and (line_of(hypothesis.place), "pointer") in found
            and "is in a wrapper" not in _of_line(hypothesis, signs)
        ):
            hypothesis.features["asks for this very buffer"] = 1
        forms = [form for form in _FORMS if form in hypothesis.features]
        for lesser in forms[1:]:
            del hypothesis.features[lesser]
        apart = distances(own)
        users = {place for bearing in own for place in bearing.users} - {hypothesis.place}
        hypothesis.features |= {
            "lines that use it": math.log(len(users) or 1),
            "distance on the host": 0 if _is_on_device(hypothesis) else apart["distance"],
            **apart,
            **dict.fromkeys(_of_line(hypothesis, signs), 1),
        }
    return [h for h in found.values() if is_users(h.place.file) or not has_users]


def distances(bearings: list[Bearing]) -> dict[str, float]:
    return {
        "distance": math.log1p(min(bearing.lines for bearing in bearings)),
        "distance from an anomaly": math.log1p(min(bearing.past_anomaly for bearing in bearings)),
        "forks on the way": min(bearing.forks for bearing in bearings) / _FORKS_TO_A_UNIT,
    }


def _telling(value: Value, marks: set[str]) -> tuple[bool, ...]:
    """Sorts the most telling value of a line first."""
    return "narrowed" not in marks, not marks, value.is_from_source


def _is_on_device(hypothesis: Hypothesis) -> bool:
    return any(value.is_on_device for value in hypothesis.values)


def _subtracts(value: Value) -> bool:
    expr = value.subject.expr if isinstance(value.subject, Step) else None
    return expr is not None and any(part.kind == "operation" and part.name == "-" for part in expr.walk())


def _is_known(place: Place) -> bool:
    return bool(place.line or place.function)


def _of_value(
    value: Value, side: Side, bearing: Bearing, signs: Signs, is_shared: bool
) -> Iterator[tuple[str, float]]:
    yield from ((f"at {mark}", 1) for mark in signs.marks.get(value, ()))
    yield from ((f"behind {mark}", 1) for mark in bearing.anomalies)
    # A library's kernel has no lines, so its launch stands for its store.
    is_writer = side == "data" and bearing.use and bearing.use[0].kind not in ("argument", "host-value")
    forms = ["is the store"] if value.kind == "launch" and is_writer else _forms(value)
    yield from ((name, 1) for name in forms)
    if isinstance(value.subject, Writing) and value.subject.store and not value.subject.candidate:
        # Every value has a writer, so knowing it says little unless the value is wrong.
        is_bad = signs.need not in _OVERRUNS or not bearing.anomalies.isdisjoint(BAD_READS)
        yield "stores that very bad value" if is_bad else "stores that very value", 1
    kind = value.subject.kind if isinstance(value.subject, Step) else None
    if kind == "element" and side == "data":
        yield "writes an element", 1
    if kind == "allocation" and side != "data":  # `torch.full` makes the data too
        yield "allocates", 1
    if is_shared:
        yield "sizes the buffer and the work alike", 1


def _forms(value: Value) -> Iterator[str]:
    subject = value.subject
    if isinstance(subject, Step):
        yield from _forms_of_step(subject)
    elif isinstance(subject, Guard):
        is_bound = any(
            term.name in ("<", "<=", ">", ">=") or term.kind == "call" for term in subject.condition.walk()
        )
        # A branch chooses among a kernel's threads, but on the host it only leads to the call.
        branch = "is a branch" if value.is_on_device else "tests or loops"
        yield "is a loop's test" if subject.is_loop else "is a guard" if is_bound else branch
    elif isinstance(subject, Caller):
        yield "calls on the device" if value.is_on_device else "calls on the host"
    elif isinstance(subject, Term):
        yield "loads" if value.kind == "load" else "was executed"
    elif isinstance(subject, HostStore):
        yield "hands on"
    elif isinstance(subject, TensorStep):
        yield f"is an operator that {subject.act}"
    else:
        yield f"is the {value.kind}"


def _forms_of_step(step: Step) -> Iterator[str]:
    if step.kind == "declaration":
        yield "has a narrow type"
    elif step.expr and is_usual_thread_number(step.expr):
        yield "numbers the thread as usual"
    elif _READS_INPUT.search(step.value):
        yield "reads the input"
    elif step.kind in ("condition", "loop"):
        yield "tests or loops"
    elif compares(step):
        yield "compares"
    elif step.computes:
        yield "computes"
    else:
        yield (
            "is a constant"
            if step.literal
            else "passes an argument"
            if step.kind == "argument"
            else "hands on"
        )
    if step.is_floating:
        yield "is floating point"
    if step.mentions_sizeof:
        yield "takes sizeof"


def _could_matter(slip: str, side: Side, signs: Signs) -> bool:
    if side == "pointer" and _UNMOVED in signs.circumstances:
        return slip in _OF_NAMES
    if slip in _BY_ONE and side in ("index", "pointer"):
        return signs.findings.isdisjoint((_BEFORE, "it is beyond any one step"))
    if side == "size":
        return slip not in _ENLARGING and _BEFORE not in signs.circumstances
    return slip not in _OF_BYTES or side not in ("grid", "guard")


def _is_within(slip: Slip, hypothesis: Hypothesis) -> bool:
    """A line such as a launch has several expressions, and each bears on the fault in its own way."""
    steps = [value.subject for value in hypothesis.values if isinstance(value.subject, Step)]
    if (
        len(slip.texts) != 1
        or not steps
        or any(isinstance(v.subject, Term | Guard) for v in hypothesis.values)
    ):
        return True
    return any(slip.texts[0] in step.value or step.kind == "element" for step in steps)


def _of_line(hypothesis: Hypothesis, signs: Signs) -> Iterator[str]:
    side, line = hypothesis.side, (hypothesis.place.file, hypothesis.place.line)
    yield f"{side} of {_FAMILIES.get(signs.need, signs.need)}"
    if side == "size":
        yield from (f"size when {each}" for each in signs.circumstances if each != _UNMOVED)
    if (
        side in ("index", "data")
        and _BEFORE in signs.circumstances
        and any(map(_subtracts, hypothesis.values))
    ):
        yield f"subtracts, and {_BEFORE}"
    if side in ("index", "size") and "wild index" in signs.findings:
        yield "is beside a wild index"
    slips = [slip for slip in signs.slips.get(line, ()) if _could_matter(slip.kind, side, signs)]
    if slips and not any(_is_within(slip, hypothesis) for slip in slips):
        yield "its slip is elsewhere on the line"
    for slip in (slip.kind for slip in slips):
        yield slip
        if slip in _BY_ONE and not signs.findings.isdisjoint(_NEAR):
            yield "off by one, and the fault is near"
        if slip in _BY_ONE and not signs.findings.isdisjoint(_FAR):
            yield "off by one, and the fault is far"
    if _is_on_device(hypothesis):
        yield "is on the device"
    if line in signs.passing:
        yield "also served a launch that went well"
    if line in signs.wrappers:
        yield "is in a wrapper"
