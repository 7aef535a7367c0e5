"""The chain from the birth of a value to the fault: a step for each line, with the plumbing folded away."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from tracer.diagnosis.ranking import Hypothesis, line_of
from tracer.diagnosis.sides import Side
from tracer.graph.model import Provenance, Value
from tracer.graph.scope import Term
from tracer.report.finding import FIRST_ORIGINS, Fault, Link
from tracer.report.legs import Course, Leg, places_of
from tracer.report.origins import role_of
from tracer.report.phrases import Phrases
from tracer.report.readings import Reading, Readings
from tracer.report.wording import statement
from tracer.session.observed import HostStore
from tracer.session.places import Place, is_users
from tracer.source import Guard, Step

MAX_LINES = 11  # with those of the first origins that are not on it
_SUSPECT = 0.03  # a line with this share of the ranking's weight is shown, though it only carries a value
_LANDMARK = 0.02  # in the same unit
_LOOP_HEAD = re.compile(r"^for \([^()]*\) (?=.*;)")
_ACCESSOR = re.compile(r"return \*?(\w|\.|->)+(\[\w+\])?;")
_DEEDS = ("allocation", "free", "copy", "memset", "store", "load", "limit", "tensor-map")


@dataclass(eq=False)
class _Row:
    """The values that follow one another on one line."""

    place: Place
    side: Side
    leg: str | None
    source: str
    values: list[Value] = field(default_factory=list)
    reading: Reading | None = None

    @property
    def line(self) -> Hashable:
        return line_of(self.place)

    @property
    def is_host_copy(self) -> bool:
        stores = [value.subject for value in self.values if isinstance(value.subject, HostStore)]
        return bool(stores) and all(store.is_copy for store in stores)


def chain_of(
    phrases: Phrases, provenance: Provenance, course: Course, origins: list[Hypothesis], fault: Fault
) -> tuple[Link, ...]:
    worth, readings = course.worth, Readings(phrases, provenance)
    ranks = {line_of(origin.place): rank for rank, origin in enumerate(origins, 1)}
    legs = [_rows(leg, readings, phrases.stopped.evidence.sources, fault.place) for leg in course.legs]
    # The compiler credits some instructions to a brace.
    legs = [[row for row in leg if row.line in ranks or row.source not in ("{", "}")] for leg in legs]
    rows, ending = _joined(legs), list(ending_of(phrases, provenance, fault, ranks))
    first = {line for line, rank in ranks.items() if rank <= FIRST_ORIGINS} - {line_of(fault.place)}
    shown = _shown(rows, worth, first, MAX_LINES - len(ending) - len(first))
    links: list[Link] = []
    for row in rows:
        if row in shown:
            links.append(_link(phrases, row, ranks.get(row.line)))
        elif links and row.leg in (links[-1].leg, None) and row.place.line:
            links[-1] = replace(links[-1], folded=tuple(dict.fromkeys((*links[-1].folded, row.place))))
    return (*links, *ending)


def _rows(leg: Leg, readings: Readings, sources: Mapping[str, str], fault: Place) -> list[_Row]:
    """Up to the faulting line, and without it."""
    rows: list[_Row] = []
    for at, value in enumerate(leg.values[:-1]):
        for place in places_of(value):
            if not rows or rows[-1].line != line_of(place):
                rows.append(_Row(place, leg.side, leg.side, statement(sources, place)))
            rows[-1].values.append(value)
        if value.place:
            rows[-1].reading = readings.better(rows[-1].reading, leg.values[at:])
    return [row for row in rows if row.line != line_of(fault) and row.place != Place()]


def _joined(legs: list[list[_Row]]) -> list[_Row]:
    """Each leg's own rows, and then those that both end with."""
    if len(legs) < 2:
        return [row for leg in legs for row in leg]
    (one, other), shared = legs, list[_Row]()
    while one and other and one[-1].line == other[-1].line:
        other.pop()
        shared.insert(0, replace(one.pop(), leg=None))
    return [*one, *other, *shared]


def _shown(rows: list[_Row], worth: Mapping[Hashable, float], first: set[Hashable], room: int) -> set[_Row]:
    """The `first` origins, and as many of the other rows as there is `room` for. A line appears once."""
    by_line: dict[Hashable, _Row] = {}
    for before, row in zip([None, *rows], rows, strict=False):
        is_copied_on = row.is_host_copy and before is not None and before.is_host_copy
        known = by_line.get(row.line)
        if (row.line in first or not is_copied_on) and (not known or (row.reading and not known.reading)):
            by_line[row.line] = row

    def merit(row: _Row) -> float:
        return worth.get(row.line, 0) + (_LANDMARK if row.reading and row.reading.is_landmark else 0)

    others = [
        row
        for line, row in by_line.items()
        if line not in first and (worth.get(line, 0) >= _SUSPECT or not _is_plumbing(row))
    ]
    return {
        *(by_line[line] for line in first & set(by_line)),
        *sorted(others, key=merit, reverse=True)[:room],
    }


def _is_plumbing(row: _Row) -> bool:
    if row.reading and row.reading.is_landmark:
        return False
    if _ACCESSOR.fullmatch(row.source):
        return True
    return not is_users(row.place.file) or not any(map(_does_something, row.values))


def _does_something(value: Value) -> bool:
    if isinstance(value.subject, Step):
        return value.subject.computes or value.subject.kind == "element"
    return value.kind in _DEEDS or isinstance(value.subject, Term | Guard | HostStore)


def _link(phrases: Phrases, row: _Row, rank: int | None) -> Link:
    reading, last = row.reading, row.values[-1]
    text = row.source
    if any(value.kind in ("load", "store") for value in row.values):  # the loop's body made the access
        text = _LOOP_HEAD.sub("for (…) ", text)
    return Link(
        place=row.place,
        text=text or role_of(phrases, last, row.side),
        value=reading.text if reading else None,
        certainty=reading.certainty if reading else last.certainty,
        from_source=all(value.is_from_source for value in row.values),
        is_worked_out=bool(reading and reading.is_worked_out),
        is_watched=bool(reading and reading.is_watched),
        leg=row.leg,
        rank=rank,
    )


def ending_of(
    phrases: Phrases, provenance: Provenance, fault: Fault, ranks: Mapping[Hashable, int]
) -> Iterator[Link]:
    yield Link(
        place=fault.place,
        text=statement(phrases.stopped.evidence.sources, fault.place)
        or role_of(phrases, provenance.fault, "index"),
        value=None if fault.address is None else f"{fault.access or 'access'} at {fault.address:#x}",
        certainty=provenance.fault.certainty,
        leg="fault",
        rank=ranks.get(line_of(fault.place)),
    )
    if victim := phrases.stopped.evidence.observed.victim:
        if victim.overwritten:
            text = f"overwrote {victim.overwritten}"
            yield Link(place=fault.place, text=text, certainty="observed", is_watched=True, leg="victim")
        text = f"the first run's fault: {victim.headline}"
        yield Link(place=victim.place, text=text, certainty="observed", leg="victim")
