"""The graph as it is shown: a node for each line, and the source only on the way from an origin."""

from collections import Counter
from collections.abc import Hashable

import networkx as nx

from tracer.diagnosis.ranking import Hypothesis, line_of
from tracer.diagnosis.verdict import Diagnosis
from tracer.graph.device import key_of
from tracer.graph.model import Caller, Dimensions, Provenance, Role, Value
from tracer.graph.places import users_frames
from tracer.graph.scope import Term
from tracer.graph.terms import read_by, split, wrapped
from tracer.report import quantities
from tracer.report.finding import FAULT_NODE, Fault
from tracer.report.labels import Label, label_of
from tracer.report.legs import Leg
from tracer.report.observations import watched_values
from tracer.report.origins import role_of
from tracer.report.phrases import Phrases
from tracer.report.views import instruction_at, registers_named
from tracer.sass.expression import Argument, Load, Opaque, Operation, Sum
from tracer.session.ledger import Event
from tracer.session.places import Place
from tracer.source import Step

_MAX_NODES = 600
_GUILTY_ORIGINS = 3
_CALLERS_KEPT = 3
_INSTRUCTIONS_KEPT = 40
_PARTS_KEPT = 12
_TURNS_KEPT = 2
_ASIDE: set[Role] = {
    "guard",
    "extent",
    "shaped the grid",
    "may have fed",
}  # drawn only on the way from an origin


def draw(
    phrases: Phrases,
    provenance: Provenance,
    diagnosis: Diagnosis,
    origins: list[Hypothesis],
    legs: list[Leg],
    fault: Fault,
    title: str,
) -> "nx.DiGraph[str]":
    drawing = _Drawing(phrases, provenance, {origin.values[0] for origin in origins})
    address = None if fault.address is None else hex(fault.address)
    drawing.add(provenance.fault, Label(title, address, fault.exception or ""), fault.place)
    if (scope := phrases.stopped.common_suspect) and not users_frames(provenance.fault.stack):
        # The kernel is a library's, so the user's lines are those that launched it.
        drawing.graph.nodes[FAULT_NODE]["stack"] += scope.launch_stack
    for rank, origin in enumerate(origins, 1):
        drawing.add_origin(origin, diagnosis.path_from(origin), rank)
    for leg in legs:
        drawing.add_path(leg.values)
    drawing.add_the_rest()
    return drawing.graph


class _Drawing:
    def __init__(self, phrases: Phrases, provenance: Provenance, origins: set[Value]) -> None:
        self.graph: nx.DiGraph[str] = nx.DiGraph()
        self._phrases = phrases
        self._provenance = provenance
        self._origins = origins
        self._watched = watched_values(provenance)
        self._names: dict[Value, str] = {}

    def add(self, value: Value, label: Label | None = None, place: Place | None = None) -> str:
        if value in self._names:
            return self._names[value]
        name = self._names[value] = (
            FAULT_NODE if value.kind == "access" else f"{value.kind}-{len(self.graph)}"
        )
        uses = self._provenance.graph.succ[value].items() if value in self._provenance.graph else ()
        label = label or label_of(self._phrases, value, [(use, edge["role"]) for use, edge in uses])
        term, place = value.subject, place or value.place
        if isinstance(term, Event) and value in self._watched:
            label.detail += "; a watched rerun saw the bytes change"
        if isinstance(term, Term) and isinstance(term.node, Argument):
            place = next(
                (launch.place for launch, role in self._provenance.inputs(value) if role == "passed"), None
            )
        self.graph.add_node(
            name,
            kind=value.kind,
            label=label.text,
            value=label.value,
            certainty=value.certainty,
            place=None if place == Place() else place,
            detail=label.detail,
            parts=(),
            guilty=name == FAULT_NODE,
            rank=None,
            from_source=value.is_from_source,
            stack=value.stack,
        )
        self._set_code(name, value.pcs)
        return name

    def add_path(self, path: list[Value]) -> list[str]:
        """`path` runs to the fault."""
        stops = [at for at, value in enumerate(path) if not at or self._stays_on_path(value, path[at + 1 :])]
        names = [self.add(path[at]) for at in stops]
        # From the fault back, so that a link left out to avoid a cycle strands nothing.
        for at, name, use in reversed(list(zip(stops, names, names[1:], strict=False))):
            self._link(name, use, self._provenance.graph.edges[path[at], path[at + 1]]["role"])
        return names

    def add_origin(self, origin: Hypothesis, path: list[Value], rank: int) -> None:
        names = self.add_path(path)
        shown_at = self.graph.nodes[names[0]]["place"]
        if shown_at is None or line_of(shown_at) != line_of(origin.place):  # it was folded into another line
            folded = Value(kind="operation", place=origin.place, certainty=path[0].certainty)
            names.insert(0, self.add(folded, Label(role_of(self._phrases, path[0], origin.side))))
            self._link(names[0], names[1], "operand")
        self.graph.nodes[names[0]]["rank"] = rank
        for name in names if rank <= _GUILTY_ORIGINS or origin.side == "order" else ():
            self.graph.nodes[name]["guilty"] = True

    def add_the_rest(self) -> None:
        pending = list(self._names)
        for value in pending:
            if value not in self._provenance.graph:
                continue
            if len(self.graph) >= _MAX_NODES:
                cut = Label("earlier steps", detail=f"the drawing stops at {_MAX_NODES} nodes")
                self._link(
                    self.add(Value(kind="unknown", certainty="unknown"), cut), self._names[value], "operand"
                )
                return
            for origin, role in self._inputs(value):
                pending += [] if origin in self._names else [origin]
                self._link(self.add(origin), self._names[value], role)

    def _inputs(self, use: Value) -> list[tuple[Value, Role]]:
        """Past the operations of the use's own line, which become its parts."""
        pending, seen, sites = self._provenance.inputs(use), {use}, Counter[Hashable]()
        found, parts = [], []
        for value, role in pending:
            if value in seen or (value not in self._names and self._is_left_out(value, role, use)):
                continue
            seen.add(value)
            if value not in self._names and self._is_part(value, use):
                parts.append(value)
                pending += [
                    (v, role if how == "operand" else how) for v, how in self._provenance.inputs(value)
                ]
                continue
            sites[site := _site(value)] += 1
            if sites[site] <= _TURNS_KEPT or value in self._names:
                found.append((value, role))
        self._set_parts(use, parts, sum(max(count - _TURNS_KEPT, 0) for count in sites.values()))
        return found

    def _is_left_out(self, value: Value, role: Role, use: Value) -> bool:
        if isinstance(value.subject, Dimensions):
            return use.kind not in ("access", "store")
        is_far_caller = isinstance(value.subject, Caller) and value.subject.depth > _CALLERS_KEPT
        return value.is_from_source or role in _ASIDE or is_far_caller

    def _stays_on_path(self, value: Value, onward: list[Value]) -> bool:
        if isinstance(value.subject, Step):
            is_known = value.number is not None and value.number.value is not None
            return value in self._origins or value.subject.computes or is_known
        return not onward or not self._is_part(value, onward[0]) or isinstance(value.subject, Dimensions)

    def _is_part(self, value: Value, use: Value) -> bool:
        term = value.subject
        if not isinstance(term, Term) or not isinstance(term.node, Sum | Operation) or read_by(term.node):
            return isinstance(term, Dimensions)
        if value in self._origins or wrapped(term.node) or not isinstance(use.subject, Term):
            return False
        if self._phrases.formulas(term.scope).variable_name(term.node):
            return False
        # A load's label spells its address.
        is_on_its_line = not (value.place and value.place.line and use.place) or line_of(
            value.place
        ) == line_of(use.place)
        return is_on_its_line or use.kind == "load"

    def _set_parts(self, use: Value, parts: list[Value], repeats: int) -> None:
        node = self.graph.nodes[self._names[use]]
        terms = [part.subject for part in parts if isinstance(part.subject, Term)][:_PARTS_KEPT]
        spelled = ((self._phrases.formulas(term.scope), term.node) for term in terms)
        node["parts"] = tuple(dict.fromkeys((f.definition(part), f.value(part)) for f, part in spelled))
        node["detail"] += (
            f"; {quantities.counted(repeats, 'more input')} like these not drawn" if repeats else ""
        )
        if parts:
            self._set_code(self._names[use], tuple(pc for part in (use, *parts) for pc in part.pcs))

    def _set_code(self, name: str, pcs: tuple[int, ...]) -> None:
        stopped, pcs = self._phrases.stopped, tuple(sorted(list(dict.fromkeys(pcs))[:_INSTRUCTIONS_KEPT]))
        self.graph.nodes[name]["instructions"] = tuple(
            filter(None, (instruction_at(stopped, pc) for pc in pcs))
        )
        self.graph.nodes[name]["registers"] = registers_named(stopped, pcs)

    def _link(self, origin: str, use: str, role: str) -> None:
        if not self.graph.has_edge(origin, use) and not nx.has_path(self.graph, use, origin):
            self.graph.add_edge(origin, use, role=role)


def _site(value: Value) -> Hashable:
    """Equal for one step in several turns of a loop, unrolled or not."""
    term = value.subject
    if not isinstance(term, Term) or not isinstance(term.node, Load | Opaque):
        return value
    base = split(term.node.address).base if isinstance(term.node, Load) else None
    return value.place and line_of(value.place), base and key_of(Term(base, term.scope))
