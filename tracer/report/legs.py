"""Which ways through the graph the chain takes: those that pass the lines most worth reading."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from tracer.diagnosis.ranking import Hypothesis, line_of
from tracer.diagnosis.sides import Side
from tracer.diagnosis.verdict import Diagnosis
from tracer.graph.device import key_of
from tracer.graph.model import Provenance, Value
from tracer.graph.scope import Term
from tracer.report.finding import FIRST_ORIGINS
from tracer.report.observations import watched_values
from tracer.session.operators import TensorStep
from tracer.session.places import Place
from tracer.source import Step

# A line's worth is its share of the ranking's weight, and these are in the same unit.
_WATCHED = 0.1
_FIRST_ORIGIN = 0.05  # so that it is shown in its place, and not after the chain
_COMPUTES = 0.002
_RECORDED = 0.01  # of a way through a recorded call, over one through its line's text alone
_STEP_ONWARD, _STEP_BACK = 0.002, 0.012  # the cost of a line between the origin and the fault, and before it
_PLAUSIBLE = 0.02  # of a second leg from a first origin or a watched writer, or of the size against the rest
_LIKELY = 0.06  # of any other second leg
_RIVALS_TRIED = 6

_State = tuple[Value, Side]


@dataclass(frozen=True)
class Leg:
    side: Side
    values: list[Value]  # from its birth to the fault


@dataclass(frozen=True)
class Course:
    legs: list[Leg]
    worth: Mapping[Hashable, float]  # of each line


class _Way(NamedTuple):
    worth: float
    states: tuple[_State, ...]
    lines: frozenset[Hashable]


def places_of(value: Value) -> list[Place]:
    """Its own line comes after those that the optimiser folded into it."""
    return [*sorted(value.other_lines, key=lambda place: place.line or 0), *filter(None, [value.place])]


def course_of(provenance: Provenance, diagnosis: Diagnosis) -> Course:
    worth = _worth_of_lines(provenance, diagnosis)
    return Course(_legs(provenance, diagnosis, worth), worth)


def _worth_of_lines(provenance: Provenance, diagnosis: Diagnosis) -> dict[Hashable, float]:
    worth: dict[Hashable, float] = defaultdict(float)
    watched = watched_values(provenance)
    for value in provenance.graph:
        is_computed = isinstance(value.subject, Step) and value.subject.computes
        is_telling = value in watched or (value.number and value.number.exact is not None)
        if value.place and (is_telling or is_computed):
            line = line_of(value.place)
            worth[line] = max(worth[line], _WATCHED if is_telling else _COMPUTES)
    for at, entry in enumerate(diagnosis.ranked):
        is_first = at < FIRST_ORIGINS and entry.share >= _PLAUSIBLE
        worth[line_of(entry.best.place)] += entry.share + _FIRST_ORIGIN * is_first
    return dict(worth)


def _legs(provenance: Provenance, diagnosis: Diagnosis, worth: Mapping[Hashable, float]) -> list[Leg]:
    """The way through the first origin, and that of its best rival from another side, if it is plausible."""
    if not diagnosis.ranked:
        return []
    ways, at_fault = _Ways(provenance, diagnosis, worth), frozenset(map(line_of, places_of(provenance.fault)))
    first, *rivals = (_state_of(entry.best) for entry in diagnosis.ranked[:_RIVALS_TRIED])
    watched = watched_values(provenance)
    wanted = [*rivals[: FIRST_ORIGINS - 1], *(state for state in diagnosis.bearings if state[0] in watched)]
    way = ways.through(first, at_fault)
    # When the faulting line is the first origin, nothing likely need lead to it.
    legs = [] if way.lines == at_fault else [_leg(way, first[1], diagnosis)]
    may_be_short = all(anomaly.kind != "wild index" for anomaly in diagnosis.anomalies)
    while len(legs) < 2:
        found = []
        for start in dict.fromkeys((*wanted, *rivals)):
            if start[0].place and line_of(start[0].place) in way.lines - at_fault:
                continue
            other = ways.through(start, way.lines)
            leg, sides = _leg(other, start[1], diagnosis), [taken.side for taken in legs]
            is_expected = start in wanted or not sides or (may_be_short and "size" in (leg.side, *sides))
            if leg.side not in sides and other.worth >= (_PLAUSIBLE if is_expected else _LIKELY):
                found.append((other, leg))
        if not found:
            break
        way, leg = max(found, key=lambda pair: pair[0].worth)
        legs.append(leg)
    return legs


def _leg(way: _Way, side: Side, diagnosis: Diagnosis) -> Leg:
    """The source's way to a pointer counts as the index's in the ranking, but is no index to a reader."""
    values, base = [value for value, _ in way.states], diagnosis.requirement.base
    terms = [value.subject for value in values if isinstance(value.subject, Term)]
    if side == "index" and base and terms and key_of(terms[0]) == key_of(base):
        steps = (value.subject for value in values if isinstance(value.subject, Step))
        side = "size" if any(step.kind == "allocation" for step in steps) else "pointer"
    return Leg(side, values)


def _state_of(origin: Hypothesis) -> _State:
    return origin.values[0], origin.side


class _Ways:
    def __init__(self, provenance: Provenance, diagnosis: Diagnosis, worth: Mapping[Hashable, float]) -> None:
        self._fault, self._worth = provenance.fault, worth
        self._onward: nx.DiGraph[_State] = nx.DiGraph()
        self._onward.add_nodes_from(diagnosis.bearings)
        for (value, side), bearing in diagnosis.bearings.items():
            alike = ((use, side) for use in provenance.graph.succ[value] if (use, side) in diagnosis.bearings)
            self._onward.add_edges_from(((value, side), use) for use in (bearing.use, *alike) if use)

    def through(self, start: _State, shown: frozenset[Hashable]) -> _Way:
        """Lines that are `shown` already are worth nothing more."""
        after = self._richest(start, shown, is_onward=True)
        before = self._richest(start, after.lines, is_onward=False)
        return _Way(after.worth + before.worth, before.states[:0:-1] + after.states, before.lines)

    def _richest(self, start: _State, shown: frozenset[Hashable], is_onward: bool) -> _Way:
        """A way onward must reach the fault, and a way back may stop anywhere. Neither follows a cycle."""
        graph = self._onward if is_onward else self._onward.reverse(copy=False)
        cost, best = _STEP_ONWARD if is_onward else _STEP_BACK, dict[_State, _Way]()
        for state in nx.dfs_postorder_nodes(graph, start):
            rests = [_Way(0, (), shown)] if state[0] is self._fault or not is_onward else []
            rests += [best[other] for other in graph[state] if other in best]
            own = frozenset(map(line_of, places_of(state[0])))
            gains = [
                rest.worth + sum(self._worth.get(line, 0) - cost for line in own - rest.lines)
                for rest in rests
            ]
            if rests:
                rest = rests[gains.index(max(gains))]
                is_call = state[0].kind in ("allocation", "copy", "memset") and not state[0].is_from_source
                worth = max(gains) + _RECORDED * (
                    (is_call and is_onward) or isinstance(state[0].subject, TensorStep)
                )
                best[state] = _Way(worth, (state, *rest.states), rest.lines | own)
        return best[start]
