"""What a rerun saw of Python's own data, in words."""

from collections.abc import Iterator, Sequence

from tracer.diagnosis.anomaly import Anomaly
from tracer.graph.bad_element import birth_in_python
from tracer.graph.line_values import part_missing, part_with_length
from tracer.graph.model import Value
from tracer.graph.records import Records
from tracer.session.operators import TensorStep
from tracer.source import Step


class DataReadings:
    def __init__(self, records: Records) -> None:
        fault = records.evidence.operators
        self._lines, birth = records.seen_lines, birth_in_python(fault) if fault else None
        self._number = birth.value if birth else None
        self._length = fault.valid[1] if fault and fault.valid else None

    def of(self, way: Sequence[Value]) -> str | None:
        """Over all the times that the first line of this way to the fault ran."""
        step, seen = way[0].subject, self._lines.at(way[0].place)
        if not (isinstance(step, Step) and step.definition and seen) or step.definition.kind == "argument":
            return None
        fed = next((value.subject for value in way if isinstance(value.subject, TensorStep)), None)
        if fed and fed.act == "sized":
            part = part_with_length(self._length, seen) if self._length else None
            return f"{part.name}: {self._length:,} long" if part and self._length in part.lengths else None
        if self._number is None:
            return None
        if part := self._lines.part_with(self._number, seen):
            return f"{part.name}: {_range(part.low or 0, part.high or 0)}"
        return f"{part.name}: has NaN" if (part := part_missing(self._number, seen)) else None


def data_facts(anomalies: list[Anomaly]) -> Iterator[str]:
    """A statement may have several values in the graph, and is told of once."""
    told = set()
    for anomaly in anomalies:
        place, name = anomaly.at.place, "".join(anomaly.names[:1])
        if anomaly.kind in told:
            continue
        told.add(anomaly.kind)
        if anomaly.kind == "first missing":
            yield f"the first missing values that were seen are in `{name}`, at {place}"
        elif anomaly.kind == "first held":
            yield f"`{name}` holds {_range(*anomaly.numbers)} at {place}"
        elif anomaly.kind == "shrunk data":
            before, after = anomaly.numbers
            yield f"`{name}` is {after:,} long at {place}, and is made from data that was {before:,} long"


def _range(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"
