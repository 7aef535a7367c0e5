"""Where, in Python's own data, a bad index or a table's length first appeared."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import networkx as nx

from tracer.diagnosis.anomaly import Anomaly, AnomalyKind
from tracer.diagnosis.scene import Scene
from tracer.diagnosis.tensor_values import first_bad_steps
from tracer.graph.line_values import SeenLines, part_missing, part_with_length
from tracer.graph.model import Value
from tracer.session.lines import DataPart, LineValues
from tracer.session.operators import Act, OperatorFault, TensorStep
from tracer.source import Step

_FROM_PYTHON: tuple[Act, ...] = ("converted", "returned", "loaded", "filled")
_Finder = Callable[[LineValues], DataPart | None]
_Found = list[tuple[Value, LineValues, DataPart]]


class PythonData:
    def __init__(self, scene: Scene, fault: OperatorFault) -> None:
        self._scene, self._fault, self._lines = scene, fault, SeenLines(fault)
        births = (step for step in first_bad_steps(fault) if step.act in _FROM_PYTHON)
        self._birth = next((step for step in births if step.value is not None), None)
        self._length = fault.valid[1] if fault.valid else None

    def anomalies(self) -> Iterator[Anomaly]:
        shrunk = list(self._shrunk())
        yield from shrunk
        if self._birth and (number := self._birth.value) is not None:
            gaps = _found(self._behind_the_index, partial(part_missing, number))
            yield from _first("first missing", gaps)
            # An index that was valid until its table shrank was not made wrong.
            yield from _first("first held", [] if shrunk else self._holding)

    def marks(self) -> Iterator[tuple[Value, str]]:
        yield from ((value, "a line that made such a value") for value, _, _ in self._holding)
        number = self._birth and self._birth.value
        for value, seen in self._behind_the_index if number is not None else ():
            is_known = seen.is_whole and seen.made and not any(part.is_opaque for part in seen.made)
            if is_known and not any(part.spans(number or 0) for part in seen.made):
                yield value, "a line that made no such value"
        yield from ((value, "a line that made the table's length") for value, _, _ in self._sizing)
        for anomaly in _first("shrunk data", self._sizing):
            yield anomaly.at, "the first line with the table's length"

    def _behind(self, step: TensorStep | None) -> list[tuple[Value, LineValues]]:
        """The earliest to run first."""
        provenance = self._scene.provenance
        use = provenance.by_key.get(step)
        values = nx.ancestors(provenance.graph, use) if use else ()
        lines = (
            (value, seen)
            for value in provenance.graph
            if value in values and isinstance(value.subject, Step)
            if (seen := self._lines.at(value.place)) and seen.order is not None
        )
        return sorted(lines, key=lambda pair: pair[1].order or 0)

    @cached_property
    def _behind_the_index(self) -> list[tuple[Value, LineValues]]:
        return [pair for pair in self._behind(self._birth) if _gives_the_result(*pair)]

    @cached_property
    def _behind_the_table(self) -> list[tuple[Value, LineValues]]:
        table = self._fault.table
        return [pair for pair in self._behind(table and table.history) if _gives_the_result(*pair)]

    @cached_property
    def _holding(self) -> _Found:
        number = self._birth and self._birth.value
        return (
            [] if number is None else _found(self._behind_the_index, partial(self._lines.part_with, number))
        )

    @cached_property
    def _sizing(self) -> _Found:
        return _found(self._behind_the_table, partial(part_with_length, self._length)) if self._length else []

    def _shrunk(self) -> Iterator[Anomaly]:
        """The first data of the table's length was made from some that had a row for every index."""
        furthest = self._fault.furthest
        for anomaly in _first("shrunk data", self._sizing) if furthest and furthest > 0 else ():
            inputs = nx.ancestors(self._scene.provenance.graph, anomaly.at)
            earlier = (seen for value, seen in self._behind_the_table if value in inputs)
            lengths = (length for seen in earlier for part in seen.made for length in part.lengths)
            if before := min((n for n in lengths if furthest and furthest < n <= 2 * furthest), default=None):
                yield Anomaly(anomaly.kind, anomaly.at, (before, self._length or 0), anomaly.names)
                return


def _gives_the_result(value: Value, seen: LineValues) -> bool:
    """What a statement made says nothing of the arguments that it passed on the way."""
    return isinstance(value.subject, Step) and value.subject.kind not in ("argument", "condition")


def _found(lines: list[tuple[Value, LineValues]], find: _Finder) -> _Found:
    return [(value, seen, part) for value, seen in lines if (part := find(seen))]


def _first(kind: AnomalyKind, found: _Found) -> Iterator[Anomaly]:
    for value, seen, part in found:
        if seen is found[0][1]:
            yield Anomaly(kind, value, (part.low or 0, part.high or 0), (part.name,))
