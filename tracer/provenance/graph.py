"""The provenance graph: edges run from where a value came from to where it was used."""

from collections.abc import Hashable
from typing import Any

import networkx as nx

from tracer.provenance import wording
from tracer.provenance.case import Case, Term
from tracer.provenance.finding import FAULT_NODE, Certainty, Fault, Instruction, NodeKind, Place
from tracer.provenance.leads import Lead
from tracer.provenance.narration import Narrator
from tracer.provenance.places import place_of, users_frames
from tracer.provenance.pointers import classify, passed_by_parent
from tracer.provenance.rules.heap import HEAP_LIMIT, limit_set
from tracer.provenance.rules.ledger import pointer_arguments
from tracer.provenance.rules.private import STACK_LIMIT
from tracer.provenance.scope import Scope
from tracer.provenance.terms import nodes_of, split
from tracer.provenance.views import instruction_at, registers_named
from tracer.provenance.writers import Writing
from tracer.sass.expression import (
    Argument,
    Builtin,
    CallResult,
    Constant,
    Expression,
    Load,
    Opaque,
    Sum,
    Turn,
)
from tracer.session.addresses import Buffer
from tracer.session.ledger import Event, Memset
from tracer.session.places import Stack

_MAX_NODES = 600
_LOADS_FOLLOWED = 6
_GUILTY_LEADS = 3
_KINDS: dict[type[Expression], NodeKind] = {
    Argument: "argument",
    Builtin: "thread-index",
    Constant: "constant",
    Load: "load",
    Opaque: "unknown",
}


def build_graph(case: Case, fault: Fault, headline: str, cause: str, leads: list[Lead]) -> "nx.DiGraph[str]":
    builder = _Builder(case)
    builder.add_fault(fault, headline)
    builder.add_limit({"device-heap-exhausted": HEAP_LIMIT, "stack-overflow": STACK_LIMIT}.get(cause))
    builder.add_leads(leads)
    return builder.graph


class _Builder:
    def __init__(self, case: Case) -> None:
        self.graph: nx.DiGraph[str] = nx.DiGraph()
        self._case = case
        self._narrator = Narrator(case)
        self._ids: dict[Hashable, str] = {"fault": FAULT_NODE}
        self._loads_followed = 0

    def add_fault(self, fault: Fault, headline: str) -> None:
        case, trace, scope = self._case, self._case.trace, self._case.scope
        pcs = case.site[:1] if case.site else ()
        certainty = trace.certainty if trace else "unknown"
        value = None if fault.address is None else hex(fault.address)
        self._node(
            "fault",
            "access",
            headline,
            value,
            certainty,
            fault.place,
            fault.exception or "",
            pcs,
            case.frames,
        )
        self._add_frames("fault", case.frames, FAULT_NODE)
        root = trace and (
            trace.access.address if trace.access else trace.assertion and trace.assertion.condition
        )
        if root and scope:
            self._edge(
                self._term(Term(root, scope)),
                FAULT_NODE,
                "address" if trace and trace.access else "condition",
            )
        for suspect in case.suspects[-3:]:
            launch = self._launch(suspect)
            for term in () if root else pointer_arguments(suspect)[:16]:
                self._edge(self._term(term), FAULT_NODE, "may be the base")
            if launch and not nx.has_path(self.graph, launch, FAULT_NODE):
                self._edge(launch, FAULT_NODE, "ran")

    def add_limit(self, which: int | None) -> None:
        if which is None:
            return
        name = "device heap" if which == HEAP_LIMIT else "stack of each thread"
        ledger = self._case.evidence.ledger
        if limit := limit_set(self._case, which):
            node = self._event(limit, "limit", f"limit on the {name}", wording.amount(limit.value))
        else:
            size = ledger.device_limits.get(which) if ledger else None
            known = wording.amount(size) if size else None
            node = self._node(
                "limit", "limit", f"default limit on the {name}", known, "observed" if size else "unknown"
            )
        calls = [n for key, n in self._ids.items() if isinstance(key, CallResult)]
        self._edge(node, calls[0] if calls else FAULT_NODE, "bounds")

    def add_leads(self, leads: list[Lead]) -> None:
        """Gives each origin a node, and marks all that lies between the best of them and the fault."""
        guilty = {FAULT_NODE}
        for rank, lead in enumerate(leads):
            anchor = self._ids.get(
                lead.anchor.number if isinstance(lead.anchor, Event) else lead.anchor, FAULT_NODE
            )
            near = [anchor, *self.graph.predecessors(anchor), *self.graph.successors(anchor), *self.graph]
            node = next((n for n in near if _same_line(self.graph.nodes[n]["place"], lead.place)), None)
            if node is None:
                kind: NodeKind = "host-value" if isinstance(lead.anchor, Event | Argument) else "operation"
                certainty: Certainty = "inferred" if lead.from_source else "observed"
                node = self._node(lead, kind, lead.role, None, certainty, lead.place)
                self.graph.nodes[node]["from_source"] = lead.from_source
                self._edge(node, anchor, "feeds")
            if rank < _GUILTY_LEADS and nx.has_path(self.graph, node, FAULT_NODE):
                guilty.update(nx.shortest_path(self.graph, node, FAULT_NODE))
        for node in guilty:
            self.graph.nodes[node]["guilty"] = True

    def _term(self, term: Term) -> str:
        node, scope = term.node, term.scope
        key = _identity(term)
        if key in self._ids:
            return self._ids.setdefault(node, self._ids[key])
        formulas = self._case.formulas(scope)
        name, spelled = formulas.variable_name(node), formulas.definition(node)
        is_leaf = isinstance(node, Argument | Builtin | Constant)
        identifier = self._ids[node] = self._node(
            key,
            _KINDS.get(type(node), "operation"),
            f"{name} = {spelled}" if name else spelled,
            None if node.value is None else formulas.value(node),
            node.certainty,
            self._case.places.device(node.pcs[0]) if node.pcs and not is_leaf else None,
            self._narrator.detail(term),
            node.pcs,
        )
        if len(self.graph) < _MAX_NODES:
            self._add_inputs(term, identifier)
        return identifier

    def _add_inputs(self, term: Term, user: str) -> None:
        node, scope = term.node, term.scope
        base = split(node).base if isinstance(node, Sum) else None
        for operand in node.operands:
            if not isinstance(operand, Constant) or operand is base:
                role = "address" if isinstance(node, Load) else "base" if operand is base else "operand"
                self._edge(self._term(Term(operand, scope)), user, role)
        if isinstance(node, Turn) and node.condition:
            for bound in nodes_of(node.condition, Argument):
                self._edge(self._term(Term(bound, scope)), user, "bounds the loop")
        if isinstance(node, Argument):
            if inner := passed_by_parent(term):
                self._edge(self._term(inner), user, "computed by the parent")
            self._edge(self._launch(scope), user, "passed")
        if isinstance(node, Argument | Load) and node.bits == 64:
            target = classify(self._case, node.value, self._case.addresses_at(scope.moment))
            if target.buffer and not passed_by_parent(term):
                self._edge(self._buffer(target.buffer), user, "points into")
        if isinstance(node, Load) and node.bank != 4 and self._loads_followed < _LOADS_FOLLOWED:
            self._loads_followed += 1
            self._add_writer(self._case.writer_of(node, scope), user)

    def _add_writer(self, writing: Writing, reader: str) -> None:
        event, text = writing.event, self._narrator.writer(writing)
        certainty: Certainty = "inferred" if writing.candidate or writing.kind == "kernel" else "observed"
        if event is None:
            node = self._node(
                (reader, "writer"), "unknown", text, None, "unknown" if writing.reason else "observed"
            )
            self._edge(node, reader, "wrote")
        elif writing.scope and writing.sites:
            store = writing.store
            pc = store.pc if store else writing.sites[0].pc
            place = self._case.places.device(pc, store.callers if store else ())
            node = self._node(
                (event.number, pc),
                "store",
                f"store in {writing.scope.name}",
                None,
                certainty,
                place,
                text,
                (pc,),
            )
            self._edge(self._launch(writing.scope), node, "ran")
            if store and store.stored:
                self._edge(self._term(Term(store.stored, writing.scope)), node, "value")
        elif writing.scope:
            node = self._launch(writing.scope) or reader
        else:
            kind: NodeKind = "memset" if isinstance(event, Memset) else "copy"
            node = self._event(event, kind, self._narrator.event(event), None)
        self._edge(node, reader, "may have written" if writing.candidate else "wrote")
        for source in (*filter(None, [writing.earlier]), *writing.inputs):
            self._add_writer(source, reader if writing.candidate and source is writing.earlier else node)

    def _launch(self, scope: Scope) -> str | None:
        label = f"launch of {scope.name}"
        shape = f"<<<{wording.coordinates(scope.grid)}, {wording.coordinates(scope.block)}>>>"
        if scope.launch:
            node = self._event(scope.launch, "launch", label, shape)
            if scope.replay:
                self._edge(self._event(scope.replay, "launch", "replay of the graph", None), node, "replayed")
            return node
        if scope.parent is None:
            return None
        made = scope.device_launch
        place = self._case.places.device(made.pc, made.callers) if made else None
        node = self._node(
            scope, "launch", f"device-side {label}", shape, "inferred", place, stack=scope.launch_stack
        )
        self._edge(self._launch(scope.parent), node, "parent")
        return node

    def _buffer(self, buffer: Buffer) -> str:
        allocation = buffer.allocation
        node = self._event(allocation, "allocation", self._narrator.event(allocation), hex(buffer.start))
        if buffer.freed is None:
            return node
        freed = self._event(buffer.freed, "free", self._narrator.event(buffer.freed), hex(buffer.start))
        self._edge(node, freed, "freed")
        return freed

    def _event(self, event: Event, kind: NodeKind, label: str, value: str | None) -> str:
        if event.number not in self._ids:
            stack, place = self._case.places.host_stack(event), self._case.places.host(event)
            node = self._node(event.number, kind, label, value, "observed", place, event.api, stack=stack)
            self._add_frames(event.number, stack, node)
        return self._ids[event.number]

    def _add_frames(self, key: Hashable, stack: Stack, callee: str) -> None:
        for depth, frame in enumerate(dict.fromkeys(users_frames(stack)[1:4])):
            place = place_of(frame)
            caller = self._node(
                (key, "frame", depth), "frame", f"call in {place.function}", None, "observed", place
            )
            self._edge(caller, callee, "called")
            callee = caller

    def _node(
        self,
        key: Hashable,
        kind: NodeKind,
        label: str,
        value: str | None,
        certainty: Certainty,
        place: Place | None = None,
        detail: str = "",
        pcs: tuple[int, ...] = (),
        stack: Stack = (),
    ) -> str:
        identifier = self._ids.setdefault(key, f"{kind}-{len(self.graph)}")
        instructions: tuple[Instruction, ...] = tuple(
            filter(None, (instruction_at(self._case, pc) for pc in sorted(set(pcs))[:12]))
        )
        attributes: dict[str, Any] = {
            "kind": kind,
            "label": label,
            "value": value,
            "certainty": certainty,
            "place": place,
            "detail": detail,
            "guilty": False,
            "from_source": False,
            "instructions": instructions,
            "stack": stack,
            "registers": registers_named(self._case, pcs),
        }
        if identifier not in self.graph:
            self.graph.add_node(identifier, **attributes)
        return identifier

    def _edge(self, origin: str | None, use: str, role: str) -> None:
        if origin and origin != use and not nx.has_path(self.graph, use, origin):
            self.graph.add_edge(origin, use, role=role)


def _identity(term: Term) -> Hashable:
    """An argument or a built-in is one node, however often it was read."""
    if isinstance(term.node, Argument):
        return term.scope, term.node.offset
    return (term.scope, term.node.name, term.node.value) if isinstance(term.node, Builtin) else term.node


def _same_line(place: Place | None, other: Place) -> bool:
    return place is not None and (
        (place.file, place.line) == (other.file, other.line) if other.line else place == other
    )
