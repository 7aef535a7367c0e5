"""The static control flow of the captured code."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from tracer.sass.isa import terms
from tracer.sass.isa.semantics import lift, may_branch
from tracer.sass.isa.terms import Instruction, Transfer
from tracer.session.code import INSTRUCTION_SIZE, Code, Function

_SINK = -1
_RESULT_REGISTERS = (4, 5)


@dataclass(frozen=True)
class Loop:
    head: int
    tail: int  # the last branch back

    def __contains__(self, pc: int) -> bool:
        return self.head <= pc <= self.tail

    @property
    def body(self) -> range:
        return range(self.head, self.tail + INSTRUCTION_SIZE, INSTRUCTION_SIZE)


class Flow:
    """One code section's graph of instructions. Calls fall through."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.successors: dict[int, tuple[int, ...]] = {}
        self.calls: dict[int, int | None] = {}
        self.returns: set[int] = set()
        self.exits: set[int] = set()
        for index, text in enumerate(function.instructions):
            pc = function.address + INSTRUCTION_SIZE * index
            following = self._following(pc, lift(text)) if may_branch(text) else (pc + INSTRUCTION_SIZE,)
            self.successors[pc] = tuple(to for to in following if function.address <= to < function.end)
        self._distances: dict[tuple[frozenset[int], frozenset[int]], dict[int, int]] = {}
        self._joins: dict[frozenset[int], dict[int, int]] = {}

    def _following(self, pc: int, instruction: Instruction) -> tuple[int, ...]:
        control, onward = instruction.control, (pc + INSTRUCTION_SIZE,)
        if control is None:
            return onward
        if control.kind == "call" and not is_jump(pc, instruction):
            self.calls[pc] = control.targets[0] if control.targets else None
            return onward
        if control.kind == "return":
            self.returns.add(pc)
        elif control.kind == "exit":
            self.exits.add(pc)
        return control.targets + (onward if instruction.guard else ())

    @cached_property
    def _predecessors(self) -> dict[int, list[int]]:
        predecessors: dict[int, list[int]] = {pc: [] for pc in self.successors}
        for pc, following in self.successors.items():
            for to in following:
                predecessors.setdefault(to, []).append(pc)
        return predecessors

    @cached_property
    def loops(self) -> list[Loop]:
        """Innermost first. A block that was moved out of line also jumps back, but closes no cycle."""
        tails = {
            to: pc
            for pc, following in self.successors.items()
            for to in following
            if to < pc and pc in self._reach([to], lambda at, to=to, pc=pc: to <= at <= pc)
        }
        return sorted((Loop(head, tail) for head, tail in tails.items()), key=lambda loop: len(loop.body))

    def loops_around(self, pc: int) -> list[Loop]:
        return [loop for loop in self.loops if pc in loop]

    def distances(self, goals: frozenset[int], avoiding: frozenset[int] = frozenset()) -> dict[int, int]:
        """How many instructions lie between each one that can reach a goal and the nearest goal."""
        if (goals, avoiding) not in self._distances:
            found = {goal: 0 for goal in sorted(goals) if goal in self.successors}
            queue = deque(found)
            while queue:
                pc = queue.popleft()
                for earlier in self._predecessors[pc]:
                    if earlier not in found and earlier not in avoiding:
                        found[earlier] = found[pc] + 1
                        queue.append(earlier)
            self._distances[goals, avoiding] = found
        return self._distances[goals, avoiding]

    def join(self, pc: int, goals: frozenset[int]) -> int | None:
        """The first instruction that every path from `pc` to a goal passes."""
        if goals not in self._joins:
            reaching = self.distances(goals)
            backwards: nx.DiGraph[int] = nx.DiGraph()
            backwards.add_node(_SINK)
            for at in reaching:
                onward = (_SINK,) if at in goals else (to for to in self.successors[at] if to in reaching)
                backwards.add_edges_from((to, at) for to in onward)
            self._joins[goals] = nx.immediate_dominators(backwards, _SINK)
        join = self._joins[goals].get(pc, _SINK)
        return None if join == _SINK else join

    def decides(self, branch: int, way: int | None, goals: frozenset[int]) -> bool:
        """Whether going `way` from a branch is what led to a goal: no other way does within the same turn."""
        tails = frozenset(loop.tail for loop in self.loops_around(branch))
        reaching = self.distances(goals, avoiding=tails | {branch})
        return way in reaching and not any(to in reaching for to in self.successors[branch] if to != way)

    def between(self, pc: int, join: int, goals: frozenset[int]) -> set[int]:
        reaching = self.distances(goals)
        return self._reach(self.successors[pc], lambda at: at != join and at in reaching)

    def reachable_from(self, pc: int) -> set[int]:
        return self._reach([pc], lambda _: True)

    def _reach(self, starts: Iterable[int], allowed: Callable[..., bool]) -> set[int]:
        found: set[int] = set()
        pending = list(starts)
        while pending:
            pc = pending.pop()
            if pc not in found and pc in self.successors and allowed(pc):
                found.add(pc)
                pending += self.successors[pc]
        return found


def is_jump(pc: int, instruction: Instruction) -> bool:
    """Some loops are left by a conditional CALL that only steps over the branch back."""
    control = instruction.control
    return bool(control and instruction.guard and control.targets == (pc + 2 * INSTRUCTION_SIZE,))


class Program:
    """All the code of a session, lifted and analysed on demand."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._flows: dict[int, Flow] = {}
        self._towards: dict[tuple[Flow, frozenset[int]], frozenset[int]] = {}
        self._bodies: dict[int | None, set[int]] = {}
        self._names = {function.address: function.symbol for function in code.functions}
        for function in code.functions:
            self._names |= function.entries
        self._names |= code.externals
        self._lifted: dict[int, Instruction | None] = {}

    def instruction(self, pc: int) -> Instruction | None:
        if pc not in self._lifted:
            text = None if pc % INSTRUCTION_SIZE else self.code.text_at(pc)
            self._lifted[pc] = None if text is None else lift(text)
        return self._lifted[pc]

    def is_trap(self, pc: int) -> bool:
        instruction = self.instruction(pc)
        return bool(instruction and instruction.control and instruction.control.kind == "trap")

    def flow(self, pc: int) -> Flow | None:
        function = self.code.function_at(pc)
        if function is not None and function.address not in self._flows:
            self._flows[function.address] = Flow(function)
        return self._flows[function.address] if function else None

    def name_of(self, entry: int) -> str:
        return self._names.get(entry, "")

    def loops_around(self, pc: int) -> list[Loop]:
        flow = self.flow(pc)
        return flow.loops_around(pc) if flow else []

    def callee_body(self, entry: int | None) -> set[int]:
        """Everything that a call may run, through further calls."""
        if entry in self._bodies:
            return self._bodies[entry]
        body = self._bodies[entry] = set()
        pending = [entry]
        while pending:
            start = pending.pop()
            if start is not None and start not in body and (flow := self.flow(start)):
                reached = flow.reachable_from(start)
                body |= reached
                pending += [callee for pc, callee in flow.calls.items() if pc in reached]
        return body

    def calls_towards(self, flow: Flow, goals: frozenset[int]) -> frozenset[int]:
        """The calls in one section that may lead to a goal."""
        if (flow, goals) not in self._towards:
            leading = {entry for entry in set(flow.calls.values()) if goals & self.callee_body(entry)}
            self._towards[flow, goals] = frozenset(pc for pc, entry in flow.calls.items() if entry in leading)
        return self._towards[flow, goals]

    def aims(self, pc: int, goals: frozenset[int]) -> tuple[Flow, frozenset[int]]:
        """The goals as the function at `pc` can reach them: directly, through a call, or only by ending."""
        flow = self.flow(pc)
        assert flow is not None
        for aims in (goals | self.calls_towards(flow, goals), frozenset(flow.returns)):
            if pc in flow.distances(aims):
                return flow, aims
        return flow, frozenset(flow.exits)

    def changed_by(self, region: Iterable[int]) -> set[int]:
        """The registers that running some of `region` may leave with another value."""
        changed: set[int] = set()
        for pc, instruction in self.instructions(region):
            changed |= _written(instruction)
            flow = self.flow(pc)
            if flow and pc in flow.calls:
                callee = [lifted for _, lifted in self.instructions(self.callee_body(flow.calls[pc]))]
                written = {slot for lifted in callee for slot in _written(lifted)}
                changed |= written - _saved(callee) if callee else set(_RESULT_REGISTERS)
        return changed - {terms.STACK_POINTER}

    def stack_stores(self, region: Iterable[int]) -> list[Transfer]:
        """Those to a fixed place in the frame."""
        transfers = (transfer for _, lifted in self.instructions(region) for transfer in lifted.transfers)
        return [t for t in transfers if t.stored and t.address.slots == (terms.STACK_POINTER,)]

    def instructions(self, region: Iterable[int]) -> Iterator[tuple[int, Instruction]]:
        return ((pc, instruction) for pc in region if (instruction := self.instruction(pc)) is not None)


def _written(instruction: Instruction) -> set[int]:
    return {slot for slot, term in instruction.results if not (term.op == "register" and term.detail == slot)}


def _saved(body: list[Instruction]) -> set[int]:
    """Registers that a function pushes on its stack and pops again."""
    on_stack = [t for lifted in body for t in lifted.transfers if t.address.slots == (terms.STACK_POINTER,)]
    pushed = {slot for transfer in on_stack for word in transfer.stored for slot in word.slots}
    return pushed & {slot for transfer in on_stack for slot, _ in transfer.loaded}
