"""The provenance graph: edges run from where a value came from to where it was used."""

from collections.abc import Hashable
from itertools import pairwise

import networkx as nx

from tracer.graph.pointers import classify, passed_by_parent
from tracer.graph.scope import Scope
from tracer.graph.terms import heaviest_path, nodes_of, split, wrapped
from tracer.graph.writers import Writing
from tracer.provenance.blame import mark_origins
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.provenance.rules.heap import HEAP_LIMIT, limit_set
from tracer.provenance.rules.ledger import pointer_arguments
from tracer.provenance.rules.private import STACK_LIMIT
from tracer.report import quantities
from tracer.report.finding import FAULT_NODE, Cause, Fault, NodeKind
from tracer.report.nodes import Nodes
from tracer.report.phrases import Phrases
from tracer.report.statements import Statement, statement_of
from tracer.report.views import traced_value
from tracer.sass.expression import (
    Argument,
    Builtin,
    CallResult,
    Constant,
    Expression,
    Load,
    Opaque,
    Operation,
    Sum,
    Turn,
)
from tracer.session.addresses import Buffer

_MAX_NODES = 600
_MAX_DEPTH = 24
_LOADS_FOLLOWED = 12
_PARTS_KEPT = 12
_LIMITS = {"device-heap-exhausted": HEAP_LIMIT, "stack-overflow": STACK_LIMIT}
_KINDS: dict[type[Expression], NodeKind] = {
    Argument: "argument",
    Builtin: "thread-index",
    Constant: "constant",
    Load: "load",
    Opaque: "unknown",
}
_REGIONS = {"stack": "the top of the thread's stack", "shared": "the start of the block's shared memory"}
_Lines = tuple[Hashable, ...]


def build_graph(
    case: Case, fault: Fault, headline: str, cause: Cause, leads: list[Lead]
) -> "nx.DiGraph[str]":
    nodes = Nodes(case)
    builder = _Builder(case, nodes, leads)
    builder.add_fault(fault, headline)
    if cause in _LIMITS:
        builder.add_limit(_LIMITS[cause])
    mark_origins(case, nodes, cause, leads)
    return nodes.graph


class _Builder:
    def __init__(self, case: Case, nodes: Nodes, leads: list[Lead]) -> None:
        self._case = case
        self._nodes = nodes
        self._phrases = Phrases(case)
        self._blamed = {
            lead.anchor for lead in leads if isinstance(lead.anchor, Expression) and not lead.from_source
        }
        self._anchors = {lead.anchor for lead in leads if isinstance(lead.anchor, Expression)}
        self._followed: set[Hashable] = set()

    def add_fault(self, fault: Fault, headline: str) -> None:
        case, nodes, root = self._case, self._nodes, traced_value(self._case)
        nodes.add(
            FAULT_NODE,
            "access",
            headline,
            value=None if fault.address is None else hex(fault.address),
            certainty=case.trace.certainty if case.trace else "unknown",
            place=fault.place,
            detail=fault.exception or "",
            pcs=case.site[:1] if case.site else (),
            stack=case.frames,
        )
        if root:
            role = "address" if case.trace and case.trace.access else "condition"
            nodes.link(self._term(root, (), role), FAULT_NODE, role)
        for suspect in case.distinct_suspects[-3:]:
            launch = nodes.launch(suspect)
            for term in () if root else pointer_arguments(suspect)[:16]:
                nodes.link(self._term(term, ()), FAULT_NODE, "may be the base")
            if launch and not nx.has_path(nodes.graph, launch, FAULT_NODE):
                nodes.link(launch, FAULT_NODE, "ran")

    def add_limit(self, which: int) -> None:
        name = "device heap" if which == HEAP_LIMIT else "stack of each thread"
        nodes, ledger = self._nodes, self._case.evidence.ledger
        if limit := limit_set(self._case, which):
            node = nodes.event(limit, f"limit on the {name}", quantities.amount(limit.value))
        else:
            size = ledger.device_limits.get(which) if ledger else None
            node = nodes.add(
                "limit",
                "limit",
                f"{'default ' if ledger else ''}limit on the {name}",
                value=quantities.amount(size) if size else None,
                certainty="observed" if size else "unknown",
            )
        calls = (name for key, name in nodes.ids.items() if isinstance(key, CallResult))
        nodes.link(node, next(calls, FAULT_NODE) if which == HEAP_LIMIT else FAULT_NODE, "bounds")

    def _term(self, term: Term, below: _Lines, role: str = "operand") -> str:
        """`below` has the line of each node between this one and the fault."""
        node, nodes = term.node, self._nodes
        key = _identity(term)
        if key in nodes.ids:
            return nodes.ids.setdefault(node, nodes.ids[key])
        lines = (*below, self._line(node))
        statement = self._statement(term, lines, is_address=role in ("address", "base"))
        name = nodes.ids[node] = self._describe(term, key, statement, role)
        for part in statement.parts:
            nodes.ids.setdefault((part, "part"), name)
        if len(nodes.graph) < _MAX_NODES and len(lines) < _MAX_DEPTH:
            # Where two ways back are equally short, blame and the walk take the first: the largest term.
            heavy = heaviest_path(split(node).terms)
            for operand, use in sorted(statement.inputs.items(), key=lambda pair: pair[0] not in heavy):
                nodes.link(self._term(Term(operand, term.scope), lines, use), name, use)
            self._add_past(term, name, lines, role)
        elif statement.inputs:
            reason = f"the graph stops at {_MAX_NODES} nodes, and at {_MAX_DEPTH} steps from the fault"
            cut = nodes.add((key, "cut"), "unknown", "earlier steps", certainty="unknown", detail=reason)
            nodes.link(cut, name, "operand")
        return name

    def _statement(self, term: Term, lines: _Lines, *, is_address: bool) -> Statement:
        formulas = self._case.formulas(term.scope)

        def stands_alone(node: Expression) -> bool:
            if node in self._blamed or wrapped(node) or formulas.variable_name(node):
                return True
            # A line that comes again is an earlier turn of a loop. A load's label spells its address.
            is_own_address = isinstance(term.node, Load) and node is term.node.address
            return bool(node.pcs) and self._line(node) not in (None, *lines) and not is_own_address

        def site(node: Expression) -> Hashable:
            if node in self._anchors or not isinstance(node, Load | Opaque):
                return node
            base = split(node.address).base if isinstance(node, Load) else None
            return self._line(node), base and _identity(Term(base, term.scope))

        return statement_of(term.node, is_address=is_address, stands_alone=stands_alone, site=site)

    def _line(self, node: Expression) -> Hashable:
        place = self._case.places.device(node.pcs[0]) if node.pcs else None
        return (place.file, place.line) if place and place.line else None

    def _describe(self, term: Term, key: Hashable, statement: Statement, role: str) -> str:
        node, formulas = term.node, self._case.formulas(term.scope)
        label, detail = formulas.definition(node), self._phrases.detail(term)
        kind = _KINDS.get(type(node), "operation")
        if (name := formulas.variable_name(node)) and name != label:
            label = f"{name} = {label}"
        elif isinstance(node, Load) and not formulas.variable_of(node) and node.address.value is not None:
            label = formulas.element(node)
        elif isinstance(node, Operation) and node.operator == "select":
            label = f"chosen: {label}"
        elif isinstance(node, Opaque):
            label = "not followed further"
        elif isinstance(node, Builtin) and node.name in _REGIONS:
            kind, detail = "constant", _REGIONS[node.name]
        if statement.repeats:
            detail += f"; {quantities.counted(statement.repeats, 'more input')} like these not drawn"
        parts = ((formulas.definition(part), formulas.value(part)) for part in statement.parts[:_PARTS_KEPT])
        value = quantities.pointer(node.value) if role in ("address", "base") else formulas.value(node)
        if isinstance(node, Sum) and wrapped(node):
            value += f", wrapped from {node.exact}"
        place = None
        if isinstance(node, Argument) and (launch := self._nodes.launch(term.scope)):
            place = self._nodes.graph.nodes[launch]["place"]
        elif node.pcs and not isinstance(node, Argument | Builtin | Constant):
            place = self._case.places.device(node.pcs[0])
        return self._nodes.add(
            key,
            kind,
            label,
            value=None if node.value is None else value,
            certainty=node.certainty,
            place=place,
            detail=detail,
            pcs=tuple(pc for part in (node, *statement.parts) for pc in part.pcs),
            parts=tuple(dict.fromkeys(parts)),
        )

    def _add_past(self, term: Term, user: str, lines: _Lines, role: str) -> None:
        """What a leaf of the expression has behind it: a loop's bound, a launch, a buffer or a writer."""
        node, scope, nodes = term.node, term.scope, self._nodes
        if isinstance(node, Turn) and node.condition:
            for bound in nodes_of(node.condition, Argument):
                nodes.link(self._term(Term(bound, scope), lines), user, "bounds the loop")
        if inner := passed_by_parent(term):
            nodes.link(self._term(inner, lines, role), user, "passed by the parent")
        elif isinstance(node, Argument | Load) and node.bits == 64:
            target = classify(self._case, node.value, self._case.addresses_at(scope.moment))
            if target.buffer:
                nodes.link(self._buffer(target.buffer), user, "buffer")
            elif target.kind == "host":
                like = "like " if target.by_appearance else ""
                nodes.graph.nodes[user]["value"] += f", {like}host {target.region}"
        if isinstance(node, Argument):
            nodes.link(nodes.launch(scope), user, "passed")
        if isinstance(node, Load) and node.bank != 4 and self._is_worth_following(node, scope):
            self._add_writer(self._case.writer_of(node, scope), user, lines)

    def _is_worth_following(self, load: Load, scope: Scope) -> bool:
        """Finding a writer re-executes a kernel, so in an earlier kernel one load speaks for its buffer."""
        base = split(load.address).base
        key = _identity(Term(base, scope)) if base and scope is not self._case.scope else load
        if load not in self._anchors and (key in self._followed or len(self._followed) >= _LOADS_FOLLOWED):
            return False
        self._followed.add(key)
        return True

    def _add_writer(self, writing: Writing, reader: str, lines: _Lines) -> None:
        node = self._writer(writing, reader, lines)
        role = "may have written" if writing.candidate else "wrote"
        self._nodes.link(node, reader, "left unwritten" if writing.kind == "nothing" else role)
        for skipped in writing.skipped:
            self._nodes.link(self._writer(skipped, reader, lines), reader, "skipped this element")
        for source in (*filter(None, [writing.earlier]), *writing.inputs):
            instead = writing.candidate and source is writing.earlier
            self._add_writer(source, reader if instead else node, lines)

    def _writer(self, writing: Writing, reader: str, lines: _Lines) -> str:
        nodes, event, scope, store = self._nodes, writing.event, writing.scope, writing.store
        if writing.kind == "nothing" and writing.buffer:
            return nodes.event(writing.buffer.allocation)
        if event is None:
            return nodes.add(
                (reader, "writer"), "unknown", "writer unknown", certainty="unknown", detail=writing.reason
            )
        if not scope or not writing.sites:
            return (scope and nodes.launch(scope)) or nodes.event(event)
        pc, callers = (store.pc, store.callers) if store else (writing.sites[0].pc, ())
        stored = store.stored if store else None
        node = nodes.add(
            (event.number, pc, writing.address if store else None),
            "store",
            f"store in {scope.name}",
            value=self._case.formulas(scope).value(stored) if stored and stored.value is not None else None,
            certainty="inferred",
            place=self._case.places.device(pc, callers),
            detail=f"by block {quantities.coordinates(store.block)} thread {quantities.coordinates(store.thread)}"
            if store
            else "",
            pcs=(pc,),
            stack=self._case.places.device_stack(pc, callers),
        )
        nodes.link(nodes.launch(scope), node, "ran")
        if stored:
            nodes.link(self._term(Term(stored, scope), (*lines, None)), node, "value")
        return node

    def _buffer(self, buffer: Buffer) -> str:
        life = [self._nodes.event(event) for event in (buffer.allocation, buffer.freed) if event]
        for allocated, freed in pairwise(life):
            self._nodes.link(allocated, freed, "buffer")
        return life[-1]


def _identity(term: Term) -> Hashable:
    """An argument or a built-in is one node, however often it was read."""
    if isinstance(term.node, Argument):
        return term.scope, term.node.offset
    return (term.scope, term.node.name, term.node.value) if isinstance(term.node, Builtin) else term.node
