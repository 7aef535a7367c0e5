"""Where, in Python's own data, a bad index or a table's length first appeared."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import networkx as nx

from tracer.diagnosis.anomaly import Anomaly, AnomalyKind
from tracer.diagnosis.python_roles import is_in_a_source_of_data, work_of
from tracer.diagnosis.scene import Scene
from tracer.graph.bad_element import birth_in_python
from tracer.graph.line_values import part_missing, part_with_length
from tracer.graph.model import Value
from tracer.session.lines import DataPart, LineValues
from tracer.session.operators import OperatorFault, TensorStep
from tracer.source import Step

_Finder = Callable[[float, LineValues], DataPart | None]


class _Found(NamedTuple):
    value: Value
    seen: LineValues
    part: DataPart


class PythonData:
    def __init__(self, scene: Scene, fault: OperatorFault) -> None:
        self._provenance, self._fault, self._lines = scene.provenance, fault, scene.stopped.records.seen_lines
        birth = birth_in_python(fault)
        self._number = birth.value if birth else None
        self._length = fault.valid[1] if fault.valid else None
        self._behind_the_index = self._behind(birth)
        self._behind_the_table = self._behind(fault.table.history if fault.table else None)
        self._holding = self._found(self._behind_the_index, self._lines.part_with, self._number)
        self._past_the_source = [found for found in self._holding if _works_on_input(found.value)]
        self._sizing = self._found(self._behind_the_table, part_with_length, self._length)

    def anomalies(self) -> Iterator[Anomaly]:
        shrunk = list(self._shrunk())
        yield from shrunk
        yield from _first("first missing", self._found(self._behind_the_index, part_missing, self._number))
        # An index that was valid until its table shrank was not made wrong.
        yield from _first("first held", [] if shrunk else self._past_the_source)

    def marks(self) -> Iterator[tuple[Value, str]]:
        yield from ((found.value, "a line that made such a value") for found in self._holding)
        yield from ((found.value, "a line that made the table's length") for found in self._sizing)
        yield from ((f.value, "the first line with the table's length") for f in _earliest(self._sizing))
        feeding = {v for found in _earliest(self._past_the_source) for v in self._inputs_of(found.value)}
        for value, seen in self._behind_the_index:
            if self._number is not None and value not in feeding and _lacks(self._number, seen):
                yield value, "a line that made no such value"

    def _inputs_of(self, use: Value | None) -> set[Value]:
        return nx.ancestors(self._provenance.graph, use) if use else set()

    def _behind(self, step: TensorStep | None) -> list[tuple[Value, LineValues]]:
        """The earliest to run first."""
        inputs = self._inputs_of(self._provenance.by_key.get(step))
        lines = (
            (value, seen)
            for value in self._provenance.graph
            if value in inputs and isinstance(value.subject, Step) and value.subject.kind != "condition"
            if (seen := self._lines.at(value.place)) and seen.order is not None
        )
        return sorted(lines, key=lambda pair: pair[1].order or 0)

    def _found(
        self, lines: list[tuple[Value, LineValues]], find: _Finder, number: float | None
    ) -> list[_Found]:
        if number is None:
            return []
        return [
            _Found(value, seen, part)
            for value, seen in lines
            if _stands_for_the_result(value, seen, number) and (part := find(number, seen))
        ]

    def _shrunk(self) -> Iterator[Anomaly]:
        """The first data of the table's length was made from some that had a row for every index."""
        furthest = self._fault.furthest or 0
        of_tensors = {v.place for v in self._provenance.graph if isinstance(v.subject, TensorStep)}
        for found in (each for each in _earliest(self._sizing)[:1] if each.value.place not in of_tensors):
            inputs = self._inputs_of(found.value)
            parts = (part for value, seen in self._behind_the_table if value in inputs for part in seen.made)
            if before := [n for part in parts for n in part.lengths if furthest < n <= 2 * furthest]:
                yield Anomaly(
                    "shrunk data", found.value, (min(before), self._length or 0), (found.part.name,)
                )


def _stands_for_the_result(value: Value, seen: LineValues, number: float) -> bool:
    """In a statement of several lines, the one that passed the number does. Elsewhere no argument does."""
    passing = {line for line, passed in seen.passed if passed == number} - {seen.line}
    if passing and value.place:
        return value.place.line in passing
    step = value.subject
    return not (isinstance(step, Step) and step.definition and step.definition.kind == "argument")


def _works_on_input(value: Value) -> bool:
    step = value.subject
    return isinstance(step, Step) and work_of(step) is not None and not is_in_a_source_of_data(step)


def _lacks(number: float, seen: LineValues) -> bool:
    is_known = seen.is_whole and seen.made and not any(part.is_opaque for part in seen.made)
    return bool(is_known) and not any(part.spans(number) for part in seen.made)


def _earliest(found: list[_Found]) -> list[_Found]:
    return [each for each in found if each.seen is found[0].seen]


def _first(kind: AnomalyKind, found: list[_Found]) -> Iterator[Anomaly]:
    for value, _, part in _earliest(found):
        yield Anomaly(kind, value, (part.low or 0, part.high or 0), (part.name,))
