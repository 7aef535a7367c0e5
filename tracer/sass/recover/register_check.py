"""Compares a re-executed warp with the real one, at the place where each lane stopped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tracer.sass.emulate.history import Definition
from tracer.sass.emulate.slicing import Node, Slicer, walk
from tracer.sass.isa import terms
from tracer.sass.isa.lanes import lanes_of, mask_of
from tracer.sass.isa.primitives import Lanes
from tracer.session.device import WARP_SIZE, Warp

_PRESERVED_BY_CALLS = frozenset((1, 2, *range(16, 20), *range(22, 32)))
# A change to one operand of these changes the result, so a result that matches vouches for its operands.
_FAITHFUL = ("add", "neg", "not", "xor", "mul", "shl", "sext", "zext", "pair", "low", "shuffle")
_INEXACT = ("load", "float", "lost", "unknown", "atomic", "result", "ballot", "match", "reduce", "shuffle")
_MAX_VOUCHED = 4000
_MAX_STALE = 1  # a register may still await the value that it was to get


class RealRegisters:
    def __init__(self, warp: Warp) -> None:
        self.values: dict[int, Lanes] = {}
        captured = [lane for lane in warp.lanes if lane.registers and 0 <= lane.index < WARP_SIZE]
        self.lanes = sum(1 << lane.index for lane in captured)
        count = min((len(lane.registers) // 4 for lane in captured), default=0)
        table = np.zeros((count, WARP_SIZE), np.uint32)
        for lane in captured:
            table[:, lane.index] = np.frombuffer(lane.registers, np.uint32, count)
        self.values = dict(enumerate(table[: terms.UNIFORM - 1]))
        if all(lane.active for lane in warp.lanes):  # otherwise they hold what the last group to run left
            count = min(len(warp.uniform_registers) // 4, terms.IN_FLIGHT - terms.UNIFORM)
            uniform = np.frombuffer(warp.uniform_registers, np.uint32, count)
            self.values |= {terms.UNIFORM + n: np.full(WARP_SIZE, value) for n, value in enumerate(uniform)}


@dataclass(frozen=True)
class RegisterCheck:
    """The state of some lanes as they came to their stop."""

    time: int
    lanes: int
    held: dict[int, tuple[Definition, Lanes]]  # by slot: the definition, and the real values
    matched: int
    differing: int

    @classmethod
    def compare(
        cls, real: RealRegisters, registers: list[Definition], time: int, lanes: int, clobbered: int
    ) -> "RegisterCheck":
        held, matched, differing = {}, 0, 0
        for slot, values in real.values.items():
            definition = registers[slot]
            if definition.time and (definition.time >= clobbered or slot in _PRESERVED_BY_CALLS):
                held[slot] = (definition, values)
                known = lanes & real.lanes & ~definition.unknown
                wrong = (known and mask_of(definition.value != values) & known).bit_count()
                matched += known.bit_count() - wrong
                differing += wrong
        return cls(time, lanes & real.lanes, held, matched, differing)

    def without_strays(self, slicer: Slicer) -> "RegisterCheck":
        """Drops the lanes whose registers are plainly from another place, as when the PC given was stale."""
        strays = sum(
            1 << lane
            for lane in lanes_of(self.lanes if self.differing else 0)
            if sum(map(is_exact, self.nodes(slicer, lane, matching=False))) > _MAX_STALE
        )
        return replace(self, lanes=self.lanes & ~strays)

    def unknowns(self, slicer: Slicer, lanes: int) -> Iterator[tuple[Node, int]]:
        for definition, values in self.held.values():
            for lane in lanes_of(definition.unknown & self.lanes & lanes):
                yield slicer.node(definition, lane), int(values[lane])

    def nodes(self, slicer: Slicer, lane: int, *, matching: bool) -> list[Node]:
        pairs = [
            (slicer.node(d, lane), int(values[lane]))
            for d, values in self.held.values()
            if self.lanes >> lane & 1
        ]
        return [node for node, value in pairs if node.value is not None and (node.value == value) == matching]


def vouched_for(nodes: Iterable[Node]) -> set[Node]:
    """The nodes, and those behind them that could not have differed without changing them."""

    def onward(node: Node) -> Iterable[Node]:
        if node.op == "select" and node.args[0].value is not None:
            return [node.args[1] if node.args[0].value else node.args[2]]
        if node.op == "mul":
            return [arg for arg, other in zip(node.args, node.args[::-1], strict=True) if other.value]
        return node.args if node.op in _FAITHFUL else ()

    return set(walk(nodes, onward, _MAX_VOUCHED))


def is_exact(node: Node) -> bool:
    """Whether a value owes nothing to memory that may have changed, or to approximate arithmetic."""
    parts = walk([node], lambda n: n.args, _MAX_VOUCHED)
    return not any(part.op in _INEXACT and (part.op != "load" or part.space != "constant") for part in parts)
