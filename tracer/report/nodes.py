"""The graph as it is being built: each thing has one node, and no edge closes a cycle."""

from collections.abc import Hashable
from itertools import pairwise

import networkx as nx

from tracer.graph.places import place_of, users_frames
from tracer.graph.scope import Scope
from tracer.provenance.case import Case
from tracer.report import quantities
from tracer.report.finding import FAULT_NODE, Certainty, NodeKind, Place
from tracer.report.views import EVENT_KINDS, described, instruction_at, registers_named
from tracer.session.ledger import Allocation, Copy, Event, Free, Memset
from tracer.session.places import Stack

_INSTRUCTIONS_KEPT = 40
_CALLERS_KEPT = 3


class Nodes:
    def __init__(self, case: Case) -> None:
        self.graph: nx.DiGraph[str] = nx.DiGraph()
        self.ids: dict[Hashable, str] = {FAULT_NODE: FAULT_NODE}  # an event's key is its number
        self._case = case

    def add(
        self,
        key: Hashable,
        kind: NodeKind,
        label: str,
        *,
        value: str | None = None,
        certainty: Certainty = "observed",
        place: Place | None = None,
        detail: str = "",
        pcs: tuple[int, ...] = (),
        parts: tuple[tuple[str, str], ...] = (),
        stack: Stack = (),
        from_source: bool = False,
    ) -> str:
        """`pcs` come nearest to the result first. The callers in `stack` become nodes too."""
        name = self.ids.setdefault(key, f"{kind}-{len(self.graph)}")
        if name in self.graph:
            return name
        pcs = tuple(sorted(list(dict.fromkeys(pcs))[:_INSTRUCTIONS_KEPT]))
        self.graph.add_node(
            name,
            kind=kind,
            label=label,
            value=value,
            certainty=certainty,
            place=None if place == Place() else place,
            detail=detail,
            parts=parts,
            guilty=False,
            rank=None,
            from_source=from_source,
            instructions=tuple(filter(None, (instruction_at(self._case, pc) for pc in pcs))),
            stack=stack,
            registers=registers_named(self._case, pcs),
        )
        callers = users_frames(stack) or (stack if kind == "access" else ())
        self._add_callers(
            name, callers, "inferred" if kind != "access" and certainty == "inferred" else "observed"
        )
        return name

    def link(self, origin: str | None, use: str, role: str) -> None:
        if origin and not self.graph.has_edge(origin, use) and not nx.has_path(self.graph, use, origin):
            self.graph.add_edge(origin, use, role=role)

    def event(self, event: Event, label: str | None = None, value: str | None = None) -> str:
        if event.number in self.ids:
            return self.ids[event.number]
        places = self._case.places
        through = places.library_call(event)
        return self.add(
            event.number,
            EVENT_KINDS[type(event)],
            label or described(self._case, event),
            value=value or _value_of(event),
            place=places.host(event),
            detail=f"`{places.runtime_call(event)}`" + (f", through `{through}`" if through else ""),
            stack=places.host_stack(event),
        )

    def launch(self, scope: Scope) -> str | None:
        shared = f", {scope.launch.shared_bytes}" if scope.launch and scope.launch.shared_bytes else ""
        shape = f"<<<{quantities.coordinates(scope.grid)}, {quantities.coordinates(scope.block)}{shared}>>>"
        if scope.launch:
            node = self.event(scope.launch, value=shape)
            if scope.replay:
                self.link(self.event(scope.replay), node, "replayed")
            return node
        if scope.parent is None:
            return None
        made = scope.device_launch
        node = self.add(
            scope,
            "launch",
            f"device-side launch of {scope.name}",
            value=shape,
            certainty="inferred",
            place=self._case.places.device(made.pc, made.callers) if made else None,
            stack=scope.launch_stack,
        )
        self.link(self.launch(scope.parent), node, "parent")
        return node

    def _add_callers(self, callee: str, stack: Stack, certainty: Certainty) -> None:
        places = list(dict.fromkeys(map(place_of, stack)))
        for depth, (called, place) in enumerate(pairwise(places[: 1 + _CALLERS_KEPT])):
            if called.function == "main":
                break
            label = f"{place.function or 'a function'} calls {called.function or 'a function'}"
            caller = self.add((label, *places[depth + 1 :]), "frame", label, certainty=certainty, place=place)
            self.link(caller, callee, "called")
            callee = caller


def _value_of(event: Event) -> str | None:
    match event:
        case Allocation(result=failure) if failure:
            return f"error {failure}"
        case Allocation() | Free():
            return f"at {event.address:#x}"
        case Copy() | Memset():
            return f"to {event.destination:#x}"
    return None
