"""Runs a warp through its control flow: divergence, calls, and branches that cannot be known."""

from collections.abc import Callable

import numpy as np

from tracer.sass.emulate.device_runtime import callee_in_table, simulate
from tracer.sass.emulate.history import Branch, Call, Definition, Frame, Group
from tracer.sass.emulate.machine import Machine, Step
from tracer.sass.emulate.skipped_code import Skipper
from tracer.sass.isa import terms
from tracer.sass.isa.control_flow import is_jump
from tracer.sass.isa.lanes import EVERY_LANE, flags_of, lanes_of, mask_of
from tracer.sass.isa.terms import Control, Instruction
from tracer.session.code import INSTRUCTION_SIZE

DEFAULT_BUDGET = 120_000  # warp instructions
_PROGRESS_EVERY = 1 << 14
_HURRIED_BUDGET = 20_000
_GUESS_COST = 30  # instructions that could be run in the time of skipping one branch


class Observer:
    """Looks on, and says where lanes are known to have gone. This one only lets the warp run."""

    watched: frozenset[int] = frozenset()
    deadline: int | None = None  # a time at which to end the run
    insistent = False  # whether lanes head for their goals even against a test that is known
    past_goal = False  # whether the lanes have been where they were first sought

    def arrive(self, group: Group) -> int:
        """Before a watched instruction. Returns the lanes that go on."""
        return group.mask

    def call(self, group: Group, callee: str) -> None:
        """Before a call to code that the session does not hold."""

    def goals(self, mask: int) -> list[tuple[int, frozenset[int]]]:
        """Sets of lanes, each with the instructions that it heads for."""
        return [(mask, frozenset())]


class Runner:
    """Past `budget`, loops are cut short: what they change becomes unknown, and one last turn is run."""

    def __init__(self, machine: Machine, budget: int, progress: Callable[[int], None] | None = None) -> None:
        self.machine = machine
        self.branches: list[Branch] = []
        self.calls: list[Call] = []
        self.hurried = budget <= 0
        self.guessed = 0  # lanes that met a branch which could not be recomputed
        self.uncounted = 0  # those that were kept in a loop, or let out of it, on a guess
        self.exited = 0
        self.strayed = False  # some lanes left the captured code
        self.clobbered = 0  # the time of the last call that may have changed any scratch register
        self._budget = budget
        self._progress = progress
        self._program = machine.program
        self._observer = Observer()
        self._groups = [Group(machine.launch_state.kernel.address, machine.live, Frame())]
        self._barriers: dict[tuple[Frame, str], int] = {}
        self._steps: dict[int, Step | None] = {}
        self._instructions: dict[int, Instruction | None] = {}
        self._skipper = Skipper(machine)

    def run(self, observer: Observer) -> None:
        self._observer = observer
        machine, report_at = self.machine, _PROGRESS_EVERY
        with np.errstate(all="ignore"):
            while machine.time < self._end() and (group := self._next_group()):
                self._advance(group)
                self.hurried |= machine.time >= self._budget
                if self._progress and machine.time >= report_at:
                    self._progress(machine.time)
                    report_at += _PROGRESS_EVERY

    @property
    def obstacles(self) -> list[str]:
        """What kept the run from being a faithful one, in a user's words."""
        obstacles = {
            "a loop was too long to re-execute, so only its last turn was recomputed": self.hurried,
            "some memory that the warp read is not in the session": self.machine.storage.missing,
            "some branches depend on values that could not be recomputed": self.guessed and not self.hurried,
            "the warp ran code that was not captured": self.strayed,
        }
        return [obstacle for obstacle, applies in obstacles.items() if applies]

    def _end(self) -> int:
        deadline = self._observer.deadline
        return self._budget + _HURRIED_BUDGET if deadline is None else deadline

    def _next_group(self) -> Group | None:
        groups = self._groups
        if len(groups) == 1 and groups[0].mask and not groups[0].awaited:
            return groups[0]
        groups[:] = [group for group in groups if group.mask]
        live = self.machine.live
        ready = [group for group in groups if not group.awaited & live & ~group.mask]
        # If every group waits, the lanes that they wait for were sent another way.
        group = min(ready or groups, key=lambda g: (-g.frame.depth, g.pc), default=None)
        if group is not None and group.awaited:
            group.awaited = 0
            group.pc += INSTRUCTION_SIZE
        return group

    def _advance(self, group: Group) -> None:
        """Runs a group up to and including its next control instruction."""
        machine, steps, watched = self.machine, self._steps, self._observer.watched
        while True:
            pc = group.pc
            if self.hurried and not self._observer.past_goal:
                self.guessed |= self._skipper.cut_loops_at(group)
            if pc in watched:
                self._retire(group, group.mask & ~self._observer.arrive(group))
                if not group.mask or machine.time >= self._end():
                    return
            step = steps[pc] if pc in steps else self._compile(pc)
            machine.time += 1
            if step is None:
                self._control(group, self._instructions[pc])
                return
            step(group.mask)
            group.pc = pc + INSTRUCTION_SIZE

    def _compile(self, pc: int) -> Step | None:
        instruction = self._instructions[pc] = self._program.instruction(pc)
        self._steps[pc] = (
            self.machine.step(instruction, pc) if instruction and not instruction.control else None
        )
        return self._steps[pc]

    def _retire(self, group: Group, lanes: int) -> None:
        group.mask &= ~lanes
        self.machine.live &= ~lanes

    def _split(self, group: Group, lanes: int) -> Group:
        """A group of just `lanes`, at the same place."""
        if lanes == group.mask:
            return group
        group.mask &= ~lanes
        self._groups.append(Group(group.pc, lanes, group.frame))
        return self._groups[-1]

    def _control(self, group: Group, instruction: Instruction | None) -> None:
        if instruction is None or instruction.control is None:
            self.strayed = True
            self._retire(group, group.mask)
            return
        pc, control, lanes = group.pc, instruction.control, group.mask
        taken, unsure, condition = lanes, 0, None
        if instruction.guard is not None:
            condition = self.machine.evaluate(instruction.guard, pc, lanes)
            unsure = condition.unknown & lanes
            taken = mask_of(condition.value) & lanes & ~unsure
        kind = "jump" if control.kind == "call" and is_jump(pc, instruction) else control.kind
        target = control.targets[0] if kind == "jump" else None
        if kind in ("jump", "exit", "return"):
            if condition is not None and self._observer.insistent and self._is_gate(group, target):
                taken, unsure = 0, lanes
            if unsure and self._program.is_trap(pc + INSTRUCTION_SIZE):  # a -G build checks its stack
                taken, condition = taken | unsure, None
            elif unsure:
                taken |= self._guess(group, unsure, target, condition)
                lanes &= group.mask
            if condition is not None or (target is not None and target <= pc):
                self.branches.append(Branch(self.machine.time, pc, target, lanes, taken, condition))
        elif kind != "trap":
            taken |= unsure
        if skipping := lanes & ~taken:
            self._split(group, skipping).pc += INSTRUCTION_SIZE
        if taken and target is not None:
            self._jump(group, target)
        elif taken:
            self._perform(group, control)

    def _is_gate(self, group: Group, target: int | None) -> bool:
        """Whether only one way from a branch can lead to the goals."""
        flow, aims = self._program.aims(group.pc, self._observer.goals(group.mask)[0][1])
        reaching = flow.distances(aims)
        return (target in reaching) != (group.pc + INSTRUCTION_SIZE in reaching)

    def _jump(self, group: Group, target: int) -> None:
        if target == group.pc:
            self._retire(group, group.mask)
        elif self.hurried and target < group.pc and not self._observer.past_goal:
            self._skipper.last_turn(group, target)
        else:
            group.pc = target

    def _perform(self, group: Group, control: Control) -> None:
        barrier = (group.frame, control.barrier)
        if control.kind == "call":
            self._call(group, control)
        elif control.kind == "table":
            self._jump_through_table(group, control)
        elif control.kind == "return" and group.frame.parent is not None:
            group.pc, group.frame = group.frame.call + INSTRUCTION_SIZE, group.frame.parent
        elif control.kind == "join":
            self._wait(group, self._barriers.get(barrier, 0))
        elif control.kind == "meet" and control.operand is not None:
            if control.barrier == terms.BLOCK_BARRIER:
                self.machine.storage.pass_barrier()
            lanes = self.machine.evaluate(control.operand, group.pc, group.mask)
            self._wait(group, 0 if lanes.unknown & group.mask else int(lanes.value[lanes_of(group.mask)[0]]))
        elif control.kind == "gather" and control.operand is not None:
            for part, members in self._by_value(
                group, self.machine.evaluate(control.operand, group.pc, group.mask)
            ):
                self._wait(part, members or 0, among=members or EVERY_LANE)
        elif control.kind in ("open", "leave"):
            opened = control.kind == "open"
            self._barriers[barrier] = group.mask if opened else self._barriers.get(barrier, 0) & ~group.mask
            for other in self._groups:
                other.awaited &= ~group.mask if other.frame is group.frame and not opened else -1
            group.pc += INSTRUCTION_SIZE
        else:
            self.exited |= group.mask if control.kind == "exit" else 0
            self._retire(group, group.mask)

    def _wait(self, group: Group, awaited: int, among: int = EVERY_LANE) -> None:
        for other in self._groups:
            here = other.pc == group.pc and other.frame is group.frame
            if here and other is not group and other.awaited and other.mask & among:
                group.mask |= other.mask
                other.mask = 0
        group.awaited = awaited | group.mask

    def _by_value(self, group: Group, definition: Definition) -> list[tuple[Group, int | None]]:
        known = group.mask & ~definition.unknown
        parts: list[tuple[int, int | None]] = [
            (mask_of(definition.value == value) & known, value)
            for value in sorted(set(definition.value[flags_of(known)].tolist()))
        ]
        parts.append((group.mask & ~known, None))
        return [(self._split(group, lanes), value) for lanes, value in parts if lanes]

    def _jump_through_table(self, group: Group, control: Control) -> None:
        assert control.operand is not None
        pc = group.pc
        for part, offset in self._by_value(group, self.machine.evaluate(control.operand, pc, group.mask)):
            if offset is not None:
                part.pc = pc + INSTRUCTION_SIZE + terms.to_signed(offset, 32)
                continue
            self.guessed |= part.mask
            for lanes, goals in self._observer.goals(part.mask):
                self._steer(self._split(part, lanes), goals)

    def _call(self, group: Group, control: Control) -> None:
        pc = group.pc
        if control.operand is None:
            self._enter(group, control.targets[0], self._program.name_of(control.targets[0]))
            return
        address = self.machine.evaluate(control.operand, pc, group.mask)
        for part, entry in self._by_value(group, address):
            name = self._program.name_of(entry or 0) or callee_in_table(self.machine, address, part.mask)
            self._enter(part, entry, name)

    def _enter(self, group: Group, entry: int | None, name: str) -> None:
        self.calls.append(Call(self.machine.time, name, entry))
        if (
            entry is not None
            and entry not in self._program.code.externals
            and self._program.code.function_at(entry)
        ):
            group.pc, group.frame = entry, group.frame.enter(group.pc)
            return
        self._observer.call(group, name)
        self.clobbered = self.machine.time
        simulate(self.machine, name, group.pc, group.mask)
        group.pc += INSTRUCTION_SIZE

    def _guess(self, group: Group, unsure: int, target: int | None, condition: Definition | None) -> int:
        """Returns the lanes that should branch. Those that skip to where the paths meet leave the group."""
        pc, taken = group.pc, 0
        self.guessed |= unsure
        if not self.hurried:
            self._budget = max(self._budget - _GUESS_COST, self.machine.time)
        loops = self._program.loops_around(pc)
        if loops and (target is None or target not in loops[0] or target <= pc):
            self.uncounted |= unsure
        for lanes, goals in self._observer.goals(unsure):
            flow, aims = self._program.aims(group.pc, goals)
            distances = flow.distances(aims)
            onward = distances.get(pc + INSTRUCTION_SIZE)
            branching = 0 if pc in aims and target is None else distances.get(target or 0)
            if onward is None or branching is None or target is None:
                taken |= lanes if onward is None and branching is not None else 0
                continue
            # Where only one way leads there in this turn, in some turn the lanes must have gone that way.
            direct = next(
                (way for way in (target, pc + INSTRUCTION_SIZE) if flow.decides(pc, way, aims)), None
            )
            join = flow.join(pc, aims)
            if join is None or (direct and self.hurried and self._observer.past_goal):
                taken |= lanes if (direct == target if direct else branching < onward) else 0
                continue
            if direct:
                self.branches.append(
                    Branch(self.machine.time, pc, target, lanes, lanes * (direct == target), condition)
                )
            group.mask &= ~lanes
            self._groups.append(Group(pc, lanes, group.frame))
            self._skipper.skip(self._groups[-1], flow, join, aims)
        return taken

    def _steer(self, group: Group, goals: frozenset[int]) -> None:
        flow, aims = self._program.aims(group.pc, goals)
        distances = flow.distances(aims)
        ways = sorted({to for to in flow.successors[group.pc] if to in distances}, key=distances.__getitem__)
        if len(ways) > 1 and (join := flow.join(group.pc, aims)) is not None:
            self._skipper.skip(group, flow, join, aims)
        elif ways:
            group.pc = ways[0]
        else:
            self._retire(group, group.mask)
