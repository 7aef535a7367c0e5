"""Takes lanes past code that is not run, and makes unknown whatever that code may have changed."""

from collections.abc import Collection, Hashable

from tracer.sass.emulate.history import Frame, Group
from tracer.sass.emulate.machine import Machine
from tracer.sass.isa.control_flow import Flow, Loop
from tracer.sass.isa.terms import Transfer

_SKIPPED_BRANCH = "set under a condition that could not be recomputed"
_SKIPPED_LOOP = "changed by turns of a loop that were not re-executed"


class Skipper:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._program = machine.program
        self._changes: dict[Hashable, tuple[list[int], list[Transfer]]] = {}  # registers, and the stack
        self._cut: dict[tuple[Frame, Loop], int] = {}

    def skip(self, group: Group, flow: Flow, join: int, aims: frozenset[int]) -> None:
        """From a branch to where its paths meet."""
        key = (group.pc, join, aims)
        if key not in self._changes:
            self._survey(key, flow.between(group.pc, join, aims))
        self._lose(key, _SKIPPED_BRANCH, group.pc, group.mask)
        group.pc = join

    def last_turn(self, group: Group, target: int) -> None:
        """Goes back to the start of the outermost loop that has not been cut short yet."""
        loops = self._program.loops_around(group.pc)
        uncut = [loop for loop in loops if group.mask & ~self._cut.get((group.frame, loop), 0)]
        group.pc = uncut[-1].head if uncut else target

    def cut_loops_at(self, group: Group) -> int:
        """Lets any number of turns pass in the loops that start here. Returns the lanes, if one does."""
        loops = [loop for loop in self._program.loops_around(group.pc) if loop.head == group.pc]
        for loop in loops:
            if loop not in self._changes:
                self._survey(loop, loop.body)
            self._cut[group.frame, loop] = self._cut.get((group.frame, loop), 0) | group.mask
            self._lose(loop, _SKIPPED_LOOP, loop.tail, group.mask)
        return group.mask if loops else 0

    def _survey(self, key: Hashable, region: Collection[int]) -> None:
        self._changes[key] = sorted(self._program.changed_by(region)), self._program.stack_stores(region)

    def _lose(self, key: Hashable, reason: str, pc: int, mask: int) -> None:
        slots, stores = self._changes[key]
        self._machine.lose(slots, reason, pc, mask)
        for store in stores:
            self._machine.spoil(store, pc, mask)
        self._machine.time += len(slots) + len(stores)  # so that the budget bounds memory too
