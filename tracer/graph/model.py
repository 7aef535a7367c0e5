"""The graph of values. Edges run from where a value came from to where it was used. It holds no prose."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

import networkx as nx

from tracer.graph.race import Part, Race, RaceLine
from tracer.graph.scope import Scope, Term
from tracer.graph.writing import Writing
from tracer.sass.expression import Certainty
from tracer.session.ledger import Event
from tracer.session.observed import HostStore
from tracer.session.operators import TensorStep
from tracer.session.places import Place, Stack
from tracer.source import ArrayDeclaration, Guard, Step
from tracer.source.quantities import Quantity, Solution

MAX_VALUES = 2_500
MAX_DEFINITIONS = 8_000  # in the source; slices overlap, so they can be followed many times and add no value

NodeKind = Literal[
    "access",
    "operation",
    "load",
    "argument",
    "thread-index",
    "constant",
    "frame",
    "launch",
    "allocation",
    "free",
    "copy",
    "memset",
    "store",
    "limit",
    "tensor-map",
    "host-value",
    "race",
    "unknown",
]
Role = Literal[
    "address",
    "base",
    "index",
    "operand",
    "condition",
    "guard",
    "bounds the loop",
    "loaded from",
    "passed",
    "passed by the parent",
    "shaped the grid",
    "buffer",
    "size",
    "bounds",
    "freed",
    "wrote",
    "may have written",
    "may have fed",  # wrote a buffer that a writing kernel was given
    "value",
    "overran",  # the address of a store that left its own buffer
    "extent",  # decides which bytes a store or a copy reaches
    "left unwritten",
    "skipped this element",
    "called",
    "ran",
    "may be meant",  # a buffer that nothing was given, beside a pointer that is null
    "replayed",
    "feeds",
    "ordered before",  # by a wait between two streams
    "unordered",  # has a part in a race
    "raced",
]


@dataclass(frozen=True)
class Dimensions:
    """A launch's grid and block, or with `is_shared`, its bytes of dynamic shared memory."""

    scope: Scope
    is_shared: bool = False


@dataclass(frozen=True)
class Caller:
    """A frame above a call or an access, `depth` of the user's frames up."""

    callee: Place
    depth: int


@dataclass(frozen=True)
class HostNumber:
    value: int | float | None  # None: it was optimised out, and could not be worked out
    is_worked_out: bool = False  # from its neighbours, and not read from the process
    operands: str = ""  # its expression with their values, such as `4 * 32,900 * 32,900`
    exact: int | None = None  # what that comes to, if the value was narrowed from it


Subject = (
    Term
    | Step
    | Guard
    | ArrayDeclaration
    | Event
    | Writing
    | Dimensions
    | Caller
    | Scope
    | HostStore
    | TensorStep
    | Race
    | RaceLine
)


@dataclass(eq=False, kw_only=True)
class Value:
    kind: NodeKind
    subject: Subject | None = None  # the evidence that it stands for
    place: Place | None = None
    other_lines: tuple[Place, ...] = ()  # whose instructions the optimiser folded into it
    certainty: Certainty = "observed"
    is_on_device: bool = False
    pcs: tuple[int, ...] = ()
    stack: Stack = ()
    number: HostNumber | None = None  # of a line of host code

    @property
    def is_from_source(self) -> bool:
        return isinstance(self.subject, Step | Guard | ArrayDeclaration)


@dataclass(frozen=True)
class RaceValues:
    node: Value
    at: Value  # the read, or the nearest value that it fed
    lines: dict[Part, Value]


class Provenance:
    """It may have cycles, as a loop's test feeds the counter that it tests."""

    def __init__(self, fault: Value, definitions_followed: Callable[[], int] = lambda: 0) -> None:
        self.fault = fault
        self._definitions_followed = definitions_followed
        self.graph: nx.DiGraph[Value] = nx.DiGraph()
        self.graph.add_node(fault)
        self.by_key: dict[Hashable, Value] = {}
        self.writings: dict[Value, Writing] = {}  # of the reads whose writers were looked for
        self.races: dict[Race, RaceValues] = {}
        self.solution = Solution((), {}, {})  # of the host's arithmetic
        self.received: dict[tuple[int, str | int], Quantity] = {}  # by event, and the part of its call
        self.stopped_at: Value | None = None  # where the budget first ran out before the evidence did

    def has_room_behind(self, use: Value) -> bool:
        is_full = len(self.graph) >= MAX_VALUES or self._definitions_followed() >= MAX_DEFINITIONS
        if is_full:
            self.stop_at(use)
        return not is_full

    def stop_at(self, use: Value) -> None:
        self.stopped_at = self.stopped_at or use

    def add(self, key: Hashable, value: Value, use: Value, role: Role) -> tuple[Value, bool]:
        """Links the value that has this key to its use, and says whether it is new."""
        known = self.by_key.setdefault(key, value)
        self.link(known, use, role)
        return known, known is value

    def link(self, origin: Value, use: Value, role: Role) -> None:
        if origin is not use and not self.graph.has_edge(origin, use):
            self.graph.add_edge(origin, use, role=role)

    def inputs(self, use: Value) -> list[tuple[Value, Role]]:
        return [(origin, edge["role"]) for origin, edge in self.graph.pred[use].items()]
