"""What a run leaves behind: each value remembers the instruction and the inputs that made it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracer.sass.isa import terms
from tracer.sass.isa.lanes import EVERY_LANE, broadcast
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import Term


@dataclass(eq=False, slots=True)
class Definition:
    """One execution of a term by some lanes. The others keep what `previous` gave them."""

    term: Term
    pc: int
    time: int
    inputs: list[Definition]  # of the registers in term.slots
    value: Lanes
    unknown: int  # lanes whose value means nothing
    mask: int = EVERY_LANE
    previous: Definition | None = None
    reading: Any = None  # for a load, the storage.Reading that served it

    def in_lane(self, lane: int) -> Definition:
        definition = self
        while not definition.mask >> lane & 1 and definition.previous is not None:
            definition = definition.previous
        return definition


def undefined(bits: int) -> Definition:
    term = terms.unknown("a register that was not set on the path taken", bits)
    return Definition(term, 0, 0, [], broadcast(0, bits), EVERY_LANE)


@dataclass(eq=False)
class Frame:
    """An open call. Lanes that came through the same calls share one."""

    call: int = 0
    parent: Frame | None = None
    depth: int = 0
    _children: dict[int, Frame] = field(default_factory=dict)

    def enter(self, call: int) -> Frame:
        if call not in self._children:
            self._children[call] = Frame(call, self, self.depth + 1)
        return self._children[call]

    @property
    def calls(self) -> tuple[int, ...]:
        calls, frame = [], self
        while frame.parent is not None:
            calls.append(frame.call)
            frame = frame.parent
        return tuple(calls)


@dataclass(eq=False)
class Group:
    """Lanes that run together."""

    pc: int
    mask: int
    frame: Frame
    awaited: int = 0  # while waiting at a barrier, the lanes that must come


class Branch(NamedTuple):
    """A conditional branch, or a jump back."""

    time: int
    pc: int
    target: int | None  # None for an exit or a return
    lanes: int
    taken: int
    condition: Definition | None


class Call(NamedTuple):
    time: int
    callee: str
    entry: int | None
