"""The verdict's origins in the graph, and the guilty path from the best of them to the fault."""

import networkx as nx

from tracer.graph.places import place_of
from tracer.graph.pointers import follow
from tracer.graph.terms import heaviest_path, split
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.report.finding import FAULT_NODE, Cause, NodeKind, Place
from tracer.report.nodes import Nodes
from tracer.report.views import EVENT_KINDS, traced_value
from tracer.sass.expression import Argument, Builtin, Expression
from tracer.session.ledger import Allocation, Event, Free, Launch

_GUILTY_LEADS = 3
_BAD_POINTER: set[Cause] = {
    "use-after-free",
    "host-pointer",
    "null-pointer",
    "failed-allocation",
    "misaligned-cast",
}
_BAD_EXTENT: set[Cause] = {"index-out-of-range", "index-overflow", "allocation-too-small"}


def mark_origins(case: Case, nodes: Nodes, cause: Cause, leads: list[Lead]) -> None:
    blame = _Blame(case, nodes, cause)
    origins = [blame.node_for(lead) for lead in leads]
    graph = nodes.graph
    graph.nodes[FAULT_NODE]["guilty"] = True
    for rank, (lead, origin) in enumerate(zip(leads, origins, strict=True), 1):
        graph.nodes[origin]["rank"] = rank
        if rank <= _GUILTY_LEADS:
            for name in blame.path_from(origin, lead):
                graph.nodes[name]["guilty"] = True


class _Blame:
    def __init__(self, case: Case, nodes: Nodes, cause: Cause) -> None:
        self._nodes, self._graph, self._cause = nodes, nodes.graph, cause
        self._launch = nodes.launch(case.scope) if case.scope else None
        self._site = case.places.device(*case.site) if case.site else None
        self._root = traced_value(case) if case.trace and case.trace.access else None
        base = follow(case, self._root).base if self._root else None
        self._base = nodes.ids.get(base.node) if base else None

    def node_for(self, lead: Lead) -> str:
        """The node on the lead's line that is nearest to what it explains, or else a new one."""
        graph, anchor = self._graph, self._anchor(lead)
        if anchor == FAULT_NODE and lead.place == self._site and not lead.place.line:
            return anchor  # in a library's kernel, the fault's own place is the user's call
        # A line of a writing kernel is anchored at its launch, and feeds its store.
        stores = (name for name in graph.successors(anchor) if graph.nodes[name]["kind"] == "store")
        store = next(stores, None) if isinstance(lead.anchor, Launch) else None
        behind = nx.shortest_path_length(graph.reverse(copy=False), store or anchor, weight=self._cost)
        near = [*behind, *nx.bfs_tree(graph, anchor), *graph]
        if found := next((name for name in near if _same_line(graph.nodes[name]["place"], lead.place)), None):
            return found
        kind: NodeKind = (
            "host-value" if isinstance(lead.anchor, Event | Argument) and not store else "operation"
        )
        is_on_host = lead.from_source or lead.place in map(place_of, graph.nodes[anchor]["stack"])
        if isinstance(lead.anchor, Launch) and not store and not is_on_host:
            kind = "store"  # of a kernel that was not stopped, so it is known only from its code
        node = self._nodes.add(
            lead, kind, lead.role, certainty="inferred", place=lead.place, from_source=lead.from_source
        )
        if kind == "store":
            self._nodes.link(anchor, node, "ran")
            self._nodes.link(node, FAULT_NODE, "may be")
        else:
            self._nodes.link(node, store or anchor, "feeds")
        return node

    def path_from(self, origin: str, lead: Lead) -> list[str]:
        graph = self._graph
        path: list[str] = nx.shortest_path(graph, origin, FAULT_NODE, weight=self._cost)
        if self._launch not in path or graph.nodes[path[path.index(self._launch) + 1]]["kind"] == "store":
            return path
        # A launch feeds every argument, and the shortest way on may well be through an innocent one.
        through = self._launched_wrongly(self._launch, lead)
        onward: list[str] = nx.shortest_path(graph, through, FAULT_NODE, weight=self._cost)
        return path[: path.index(self._launch) + 1] + onward

    def _cost(self, origin: str, _use: str, edge: dict[str, str]) -> int:
        if self._graph.nodes[origin]["guilty"]:
            return 1
        return 8 if edge["role"] in ("condition", "passed", "buffer") else 2

    def _anchor(self, lead: Lead) -> str:
        ids, anchor = self._nodes.ids, lead.anchor
        if isinstance(anchor, Expression):
            return ids.get(anchor) or ids.get((anchor, "part"), FAULT_NODE)
        if anchor is None or type(anchor) not in EVENT_KINDS:
            return FAULT_NODE
        node = self._nodes.event(anchor)
        if not nx.has_path(self._graph, node, FAULT_NODE):
            is_of_base = isinstance(anchor, Allocation | Free) and self._cause in _BAD_POINTER
            role = "failed" if anchor.result else "buffer" if is_of_base else "came before"
            self._nodes.link(node, self._base if self._base and is_of_base else FAULT_NODE, role)
        return node

    def _launched_wrongly(self, launch: str, lead: Lead) -> str:
        """What the launch got wrong: an argument, the shape of the grid, or failing those the access."""
        graph = self._graph
        passed = [name for name in graph.successors(launch) if graph.nodes[name]["kind"] == "argument"]
        named = [name for name in passed if f"`{graph.nodes[name]['label']}`" in lead.role]
        if named:
            return named[0]
        if self._cause in _BAD_POINTER and self._base in passed:
            return self._base
        if self._cause in _BAD_EXTENT and self._root and (leaf := self._largest_leaf(self._root)):
            self._nodes.link(launch, leaf, "shaped the grid")
            return leaf
        self._nodes.link(launch, FAULT_NODE, "ran")
        return FAULT_NODE

    def _largest_leaf(self, address: Term) -> str | None:
        path = heaviest_path(split(address.node).terms)
        return self._nodes.ids.get(path[-1]) if path and isinstance(path[-1], Argument | Builtin) else None


def _same_line(place: Place | None, other: Place) -> bool:
    return place is not None and (
        (place.file, place.line) == (other.file, other.line)
        if other.line
        else (place.function, place.offset) == (other.function, other.offset)
    )
