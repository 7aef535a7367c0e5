"""The hypotheses when one of PyTorch's own checks failed.

Its user writes no address arithmetic, and the rerun has seen the values. So these have features of their own.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import get_args

from tracer.diagnosis.hypotheses import Signs, distances
from tracer.diagnosis.python_roles import Work, draws_at_random, is_in_a_source_of_data, work_of
from tracer.diagnosis.ranking import Hypothesis, line_of
from tracer.diagnosis.sides import Bearing, Side
from tracer.diagnosis.tensor_marks import SELECTING
from tracer.graph.model import Value
from tracer.session.operators import Act, TensorStep
from tracer.session.places import is_users
from tracer.source import Step

PREFIX = "operator: "
_OF_THE_INDEX = ("at a line that made such a value", "at the bad index in its line")
_OF_THE_LENGTH = ("at a line that made the table's length", "at the table's length in its line")
_WORK_OF_ACTS: dict[Act, Work] = {"computed": "does arithmetic", "converted": "converts"}


def operator_hypotheses(bearings: Mapping[tuple[Value, Side], Bearing], signs: Signs) -> list[Hypothesis]:
    found: dict[object, Hypothesis] = {}
    members: dict[Hypothesis, list[Bearing]] = defaultdict(list)
    for (value, side), bearing in bearings.items():
        if value.place and value.place.line:
            hypothesis = found.setdefault((line_of(value.place), side), Hypothesis(value.place, side))
            hypothesis.values.append(value)
            members[hypothesis].append(bearing)
    for hypothesis, own in members.items():
        hypothesis.values.sort(key=lambda value: (not signs.marks.get(value), value.is_from_source))
        features = dict.fromkeys(_traits(hypothesis, own, signs), 1.0) | distances(own)
        hypothesis.features = {PREFIX + name: amount for name, amount in features.items()}
    return [h for h in found.values() if is_users(h.place.file)] or list(found.values())


def _traits(hypothesis: Hypothesis, bearings: list[Bearing], signs: Signs) -> Iterator[str]:
    side, values = hypothesis.side, hypothesis.values
    # What went wrong deep in a framework was asked for by some other line than the one that starts it.
    own = [v for v in values if not (isinstance(v.subject, TensorStep) and v.subject.call.is_in_a_framework)]
    marks = {f"at {mark}" for value in own for mark in signs.marks.get(value, ())}
    marks -= set(_OF_THE_INDEX if side == "size" else _OF_THE_LENGTH)
    works = {work for value in own for work in _works(value)}
    yield from marks
    yield from (f"behind {kind}" for bearing in bearings for kind in bearing.anomalies)
    yield side
    yield from (f"{side} when {each}" for each in signs.circumstances if side in ("size", "data"))
    yield next((work for work in get_args(Work) if work in works), "only hands on")
    yield from (f"is an operator that {v.subject.act}" for v in own if isinstance(v.subject, TensorStep))
    if works and marks.intersection(_OF_THE_INDEX):
        yield "works on such a value"
    if works and marks.intersection(_OF_THE_LENGTH):
        yield "works out the table's length"
    if len(own) < len(values):
        yield "starts a framework"
    steps = [value.subject for value in values if isinstance(value.subject, Step)]
    if any(map(draws_at_random, steps)):
        yield "draws at random"
    if any(map(is_in_a_source_of_data, steps)):
        yield "is in a source of data"
    yield from (
        slip.kind for slip in signs.slips.get((hypothesis.place.file, hypothesis.place.line), ()) if marks
    )


def _works(value: Value) -> Iterator[Work]:
    subject = value.subject
    if isinstance(subject, Step) and (work := work_of(subject)):
        yield work
    elif isinstance(subject, TensorStep) and subject.call.operator in SELECTING:
        yield "selects"
    elif isinstance(subject, TensorStep) and subject.act in _WORK_OF_ACTS:
        yield _WORK_OF_ACTS[subject.act]
