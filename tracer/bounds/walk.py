"""Takes a batch of threads through a kernel. A thread goes on only while its path is certain."""

from dataclasses import dataclass

import numpy as np

from tracer.bounds.accesses import Accesses, forget_stack, stack_slot
from tracer.bounds.batch import Batch, Registers
from tracer.bounds.loops import Turns
from tracer.bounds.needs import Needs
from tracer.bounds.reach import Reach
from tracer.bounds.regions import Region, Regions
from tracer.bounds.values import NEVER_SET, UNKNOWN, Value, merge, open_probes, select
from tracer.sass.isa import terms
from tracer.sass.isa.control_flow import is_jump
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import Instruction
from tracer.session.code import INSTRUCTION_SIZE

_DEEPEST_CALL = 32
_SCRATCH_REGISTERS = range(3, 16)  # of the calling convention, in which a function gives its results

_Place = tuple[int, ...]  # the calls that are open, outermost first, then the next instruction


@dataclass
class _Group:
    threads: Lanes
    registers: Registers


class Walk:
    """The earliest place runs first, so that paths meet again. Past half of `budget`, loops end early."""

    def __init__(self, needs: Needs, regions: Regions, batch: Batch, reach: Reach, budget: int) -> None:
        self.steps = 0
        self._needs = needs
        self._regions = regions
        self._batch = batch
        self._reach = reach
        self._budget = budget
        self._accesses = Accesses(batch, reach)
        self._waiting: dict[_Place, _Group] = {}
        self._stays: dict[_Place, Turns] = {}
        self._send((needs.kernel.address,), batch.running, dict.fromkeys(range(terms.PREDICATE), NEVER_SET))

    def run(self) -> None:
        with np.errstate(all="ignore"):
            while self._waiting and self.steps < self._budget:
                place = min(self._waiting)
                group = self._waiting.pop(place)
                self._batch.running = group.threads
                self._follow_loops(place, group)
                self._advance(place[:-1], place[-1], group)
        self._reach.is_cut_short |= bool(self._waiting)

    def _advance(self, calls: _Place, pc: int, group: _Group) -> None:
        while step := self._needs.step_from(pc):
            self.steps += 1
            if step.instruction.control:
                self._control(calls, step.pc, step.instruction, group)
                return
            self._execute(step.instruction, step.pc, group)
            pc = step.pc + INSTRUCTION_SIZE
            if self._needs.is_target(pc):
                self._send((*calls, pc), group.threads, group.registers)
                return

    def _execute(self, instruction: Instruction, pc: int, group: _Group) -> None:
        batch, registers, threads = self._batch, group.registers, group.threads
        guard = batch.evaluate(instruction.guard, registers, threads, pc) if instruction.guard else None
        results = {
            slot: batch.evaluate(term, registers, threads, pc) for slot, term in instruction.assignments
        }
        for transfer in instruction.transfers:
            results |= self._accesses.run(transfer, guard, registers, threads, pc)
        for slot, value in results.items():
            registers[slot] = value if guard is None else select(guard, value, registers.get(slot, UNKNOWN))

    def _send(self, place: _Place, threads: Lanes, registers: Registers) -> None:
        if not threads.any():
            return
        kept = {slot: value for slot, value in registers.items() if self._needs.is_needed(slot, place[-1])}
        if there := self._waiting.get(place):
            theirs = there.registers
            kept = {s: merge(threads, kept.get(s, UNKNOWN), theirs.get(s, UNKNOWN)) for s in kept | theirs}
            threads = threads | there.threads
        self._waiting[place] = _Group(threads, kept)

    def _follow_loops(self, place: _Place, group: _Group) -> None:
        for head, stay in list(self._stays.items()):
            depth = len(stay.calls)
            if place[:depth] != stay.calls or len(place) <= depth or place[depth] not in stay.loop:
                self._stays.pop(head).close()
        loop = self._regions.loop_at(place[-1])
        if loop is None:
            return
        if place not in self._stays:
            self._stays[place] = Turns(loop, place[:-1])
        elif self.steps > self._budget // 2:
            self._reach.is_cut_short = True
            self._stays[place].close()
            self._lose(self._regions.body_of(loop), group.registers, group.threads)
        else:
            self._stays[place].come_round(
                group.registers, group.threads, self._batch, self._reach, self.steps
            )

    def _control(self, calls: _Place, pc: int, instruction: Instruction, group: _Group) -> None:
        control, registers, taken = instruction.control, group.registers, group.threads
        assert control is not None
        if instruction.guard is not None:
            guard = self._decider(instruction.guard, pc, group)
            known = guard.known_in(group.threads)
            taken = known if guard.bits is None else known & guard.bits
            self._send((*calls, pc + INSTRUCTION_SIZE), known & ~taken, registers)
            self._pass_over(calls, pc, group.threads & ~known, registers)
        if not taken.any():
            return
        if control.kind == "jump" or is_jump(pc, instruction):
            if control.targets[0] != pc:
                self._send((*calls, control.targets[0]), taken, registers)
        elif control.kind == "table" and control.operand is not None:
            self._jump_through_table(calls, pc, self._decider(control.operand, pc, group), taken, registers)
        elif control.kind == "call":
            self._call(calls, pc, control.targets, taken, registers)
        elif control.kind == "return" and calls:
            self._send((*calls[:-1], calls[-1] + INSTRUCTION_SIZE), taken, registers)
        elif control.kind == "exit":
            self._batch.exited = self._batch.exited | taken

    def _decider(self, term: terms.Term, pc: int, group: _Group) -> Value:
        value = self._batch.evaluate(term, group.registers, group.threads, pc)
        for probe in open_probes(value):
            probe.limit(value.known_in(group.threads), 0)
        return value

    def _jump_through_table(
        self, calls: _Place, pc: int, offset: Value, threads: Lanes, registers: Registers
    ) -> None:
        known = offset.known_in(threads)
        self._pass_over(calls, pc, threads & ~known, registers)
        if offset.bits is not None:
            for distance in np.unique(np.broadcast_to(offset.bits, known.shape)[known]).tolist():
                target = pc + INSTRUCTION_SIZE + terms.to_signed(distance, 32)
                self._send((*calls, target), known & (offset.bits == distance), registers)

    def _call(
        self, calls: _Place, pc: int, targets: tuple[int, ...], threads: Lanes, registers: Registers
    ) -> None:
        program = self._needs.program
        if targets and program.code.function_at(targets[0]) and targets[0] not in program.code.externals:
            if len(calls) < _DEEPEST_CALL:
                self._send((*calls, pc, targets[0]), threads, registers)
            self._reach.is_cut_short |= len(calls) == _DEEPEST_CALL
            return
        self._reach.depends_on_data |= not targets
        kept = {s: v for s, v in registers.items() if s < terms.UNIFORM and s not in _SCRATCH_REGISTERS}
        self._send((*calls, pc + INSTRUCTION_SIZE), threads, kept)

    def _pass_over(self, calls: _Place, pc: int, threads: Lanes, registers: Registers) -> None:
        """Threads whose way from a branch is unknown go on where all ways meet, if there is such a place."""
        if not threads.any():
            return
        join, region = self._regions.after_branch(pc)
        self._reach.depends_on_data |= region.has_accesses
        if join is not None:
            registers = dict(registers)
            self._lose(region, registers, threads)
            for stay in self._stays.values():
                if stay.calls == calls and join in stay.loop and stay.loop.head in region.instructions:
                    stay.close()  # the threads may have come round any number of times
            self._send((*calls, join), threads, registers)

    def _lose(self, region: Region, registers: Registers, threads: Lanes) -> None:
        top = registers.get(terms.STACK_POINTER, UNKNOWN).known_in(threads)
        pointer = registers.get(terms.STACK_POINTER, UNKNOWN).bits
        if (
            region.frame_words is None
            or pointer is None
            or len(pointer) > 1
            or not np.array_equal(top, threads)
        ):
            if region.frame_words != ():
                forget_stack(registers)
        else:
            for offset in region.frame_words:
                registers.pop(stack_slot(int(pointer[0]) + offset), None)
        for slot in region.changed:
            registers.pop(slot, None)
