"""One lane's view of a run: a graph of single values, built only as far back as somebody looks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from tracer.sass.emulate.history import Definition
from tracer.sass.emulate.machine import Machine
from tracer.sass.emulate.storage import THRIFTY_PAGES, Storage
from tracer.sass.expression import SpaceName
from tracer.sass.isa import terms
from tracer.sass.isa.lanes import broadcast
from tracer.sass.isa.primitives import evaluate
from tracer.sass.isa.terms import Site, Term


class Node:
    """The value of a term in one lane at one time. Copies and the warp's own stores are looked through."""

    __slots__ = ("_args", "_slicer", "definition", "lane", "op", "term", "value")

    def __init__(
        self, slicer: Slicer, term: Term, definition: Definition, lane: int, value: int | None
    ) -> None:
        self._slicer = slicer
        self._args: tuple[Node, ...] | None = None
        self.term = term
        self.op = term.op
        self.definition = definition
        self.lane = lane
        self.value = value

    @property
    def args(self) -> tuple[Node, ...]:
        if self._args is None:
            self._args = self._slicer.operands(self)
        return self._args

    @property
    def bits(self) -> int:
        return self.term.bits

    @property
    def detail(self) -> Any:
        return self.term.detail

    @property
    def pc(self) -> int:
        return self.definition.pc

    @property
    def site(self) -> Site:
        return self.definition.pc, self.term

    @property
    def time(self) -> int:
        return self.definition.time

    @property
    def order(self) -> tuple[int, int]:
        """Sorts operands before their users."""
        return self.time, self.term.size

    @property
    def fixed(self) -> int | None:
        """The value, if it is written in the code."""
        return self.value if self.op == "constant" else None

    @property
    def space(self) -> SpaceName:
        """Of a load. A generic address that is not known counts as global."""
        spaces = self.definition.reading.spaces if self.definition.reading else ()
        default: SpaceName = "global" if self.args[0].bits == 64 else "shared"
        return next((name for name, lanes in spaces if lanes >> self.lane & 1), default)

    @property
    def low_word(self) -> Node | None:
        """The word that the same load brought just before this one, or the sum that this carry is out of."""
        if self.op == "carry":
            return self._slicer.sum_under(self)
        before = self.definition.reading.word_before if self.definition.reading else None
        return before and self._slicer.node(before, self.lane)

    def in_memory(self) -> int | None:
        """What a load would bring from the memory of the stopped GPU, if its address is known by now."""
        address = self.args[0].value
        return None if address is None else self._slicer.read(self, address)

    def compute(self) -> int | None:
        """The value that follows from those of the operands."""
        if self.op == "shuffle":
            return self.args[0].value if self.args[1].value is not None else None
        values = [arg.value for arg in self.args]
        if self.op == "select" and values[0] is not None:
            return values[1] if values[0] else values[2]
        known = [value for value in values if value is not None]
        return evaluate(self.term, known) if known and len(known) == len(values) else None


class Slicer:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._at_stop = Storage(machine.launch_state, max_pages=THRIFTY_PAGES)
        self._nodes: dict[tuple[Term, int, int], Node] = {}

    def node(self, definition: Definition, lane: int) -> Node:
        while True:
            definition = definition.in_lane(lane)
            term = definition.term
            source = definition.reading.source(lane) if definition.reading else None
            if term.op == "register":
                definition = definition.inputs[0]
            elif source and term.detail.size == 4:
                definition, lane, _ = source
            elif term.op == "xor" and (swapped := _swapped(definition, lane)):
                definition = swapped
            else:
                break
        key = (term, definition.time, lane)
        if key not in self._nodes:
            value = None if definition.unknown >> lane & 1 else int(definition.value[lane])
            if source:
                term = terms.extract(
                    terms.register(0), 8 * source[2], 8 * term.detail.size, signed=term.detail.signed
                )
            self._nodes[key] = Node(self, term, definition, lane, value)
        return self._nodes[key]

    def sum_under(self, carry: Node) -> Node:
        term = terms.carrying_sum(carry.term)
        inputs = dict(zip(carry.definition.term.slots, carry.definition.inputs, strict=True))
        definition = replace(carry.definition, term=term, inputs=[inputs[slot] for slot in term.slots])
        return self._part(term, definition, carry.lane)

    def read(self, load: Node, address: int) -> int | None:
        instruction = self._machine.program.instruction(load.pc)
        assert instruction is not None
        at, lane = broadcast(address, load.args[0].bits), load.lane
        [reading] = self._at_stop.load(instruction.transfers[0].space, at, 1 << lane, [load.detail], load.pc)
        return None if reading.unknown else int(reading.value[lane])

    def operands(self, node: Node) -> tuple[Node, ...]:
        definition, lane = node.definition, node.lane
        if node.op == "extract" and definition.reading and node.term not in definition.term.walk():
            source = definition.reading.source(lane)
            assert source is not None
            return (self.node(*source[:2]),)
        if node.op == "shuffle":
            source = self._part(node.term.args[1], definition, lane)
            return self._part(
                node.term.args[0], definition, lane if source.value is None else source.value & 31
            ), source
        return tuple(self._part(arg, definition, lane) for arg in node.term.args)

    def _part(self, term: Term, definition: Definition, lane: int) -> Node:
        if term.op == "register":
            return self.node(definition.inputs[definition.term.slots.index(term.detail)], lane)
        key = (term, definition.time, lane)
        if key not in self._nodes:
            node = self._nodes[key] = Node(self, term, definition, lane, None)
            if term.args:
                node.value = node.compute()
            elif term.op != "live" and (values := self._machine.leaf(term, definition.pc)) is not None:
                node.value = int(values[lane])
        return self._nodes[key]


def _swapped(definition: Definition, lane: int) -> Definition | None:
    """The b of (a ^ b) ^ a, which is how unoptimised code swaps two registers."""
    if not _is_plain_xor(definition):
        return None
    inputs = [source.in_lane(lane) for source in definition.inputs]
    for mixed, other in (inputs, inputs[::-1]):
        if _is_plain_xor(mixed) and other in (halves := [source.in_lane(lane) for source in mixed.inputs]):
            return halves[halves[0] is other]
    return None


def _is_plain_xor(definition: Definition) -> bool:
    term = definition.term
    return term.op == "xor" and len(term.slots) == 2 and all(arg.op == "register" for arg in term.args)


def walk(roots: Iterable[Node], onward: Callable[[Node], Iterable[Node]], limit: int) -> Iterator[Node]:
    """Breadth first, so that a limit keeps the nearest nodes."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for count, node in enumerate(found):
        if count >= limit:
            return
        yield node
        for arg in onward(node):
            if arg not in seen:
                seen.add(arg)
                found.append(arg)
