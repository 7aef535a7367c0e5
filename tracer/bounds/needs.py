"""The part of a kernel that decides its addresses and its paths. The rest is never computed."""

from dataclasses import dataclass, replace
from functools import cached_property

from tracer.sass.isa import terms
from tracer.sass.isa.control_flow import Program
from tracer.sass.isa.semantics import may_branch
from tracer.sass.isa.terms import Instruction, Term, Transfer
from tracer.session.code import INSTRUCTION_SIZE, Function

_STACK = terms.SLOTS  # stands for all of the thread's local memory
CLUSTER_RANK = "cluster_rank"
ON_STACK = ("local", "generic")


@dataclass(frozen=True)
class Step:
    """The next instruction that matters, cut down to the part that does."""

    pc: int
    instruction: Instruction


def _read_by(part: Instruction) -> list[Term]:
    if not (part.assignments or part.transfers or part.control):
        return []
    read = [
        part.guard,
        part.control.operand if part.control else None,
        *(term for _, term in part.assignments),
    ]
    for transfer in part.transfers:
        read += [transfer.address, transfer.enabled, *transfer.stored]
    return [term for term in read if term is not None]


class Needs:
    def __init__(self, program: Program, kernel: Function) -> None:
        self.program = program
        self.kernel = kernel
        self._code = dict(program.instructions(sorted(program.callee_body(kernel.address))))
        for pc, instruction in self._code.items():
            # Elsewhere the rank is taken as 0, which is right for addresses in shared memory only.
            if "SR_CgaCtaId" in (program.code.text_at(pc) or ""):
                rank = tuple(
                    (slot, Term("special", 32, detail=CLUSTER_RANK)) for slot, _ in instruction.assignments
                )
                self._code[pc] = replace(instruction, assignments=rank)
        self._successors = self._link_calls()
        self._needed = dict.fromkeys(self._code, 0)  # before each instruction, as a set of bits
        self._settle()
        self._steps: dict[int, Step | None] = {}
        self._targets = {
            to for pc, onward in self._successors.items() for to in onward if to != pc + INSTRUCTION_SIZE
        }

    @property
    def is_followable(self) -> bool:
        """A branch with no model would be taken for an instruction that falls through."""
        unmodelled = (pc for pc, instruction in self._code.items() if not instruction.modelled)
        return not any(may_branch(self.program.code.text_at(pc) or "") for pc in unmodelled)

    @cached_property
    def constants(self) -> frozenset[int] | None:
        """The words of bank 0 that matter; None when the kernel indexes that bank."""
        parts = [self._part(pc) for pc in self._code]
        loads = (
            term for part in parts for t in part.transfers if t.space == "constant" for _, term in t.loaded
        )
        if any(term.detail.bank == 0 for term in loads):
            return None
        cells = (t.detail for part in parts for term in _read_by(part) for t in term.walk() if t.op == "bank")
        return frozenset(cell.offset & -4 for cell in cells if cell.bank == 0)

    def is_needed(self, slot: int, pc: int) -> bool:
        """Slots past the registers are words of local memory."""
        return bool(self._needed.get(pc, 0) >> min(slot, _STACK) & 1)

    def is_target(self, pc: int) -> bool:
        return pc in self._targets

    def step_from(self, pc: int) -> Step | None:
        """None outside the code. It never passes a place where paths meet."""
        if pc not in self._steps:
            at = pc
            while at in self._code:
                part = self._part(at)
                onward = at + INSTRUCTION_SIZE
                if part.assignments or part.transfers or part.control or onward in self._targets:
                    break
                at = onward
            self._steps[pc] = Step(at, part) if at in self._code else None
        return self._steps[pc]

    def _link_calls(self) -> dict[int, list[int]]:
        """A function returns to every place that calls it."""
        flows = {pc: flow for pc in self._code if (flow := self.program.flow(pc))}
        successors = {pc: list(flow.successors[pc]) for pc, flow in flows.items()}
        returns: dict[int, set[int]] = {}
        for pc, flow in flows.items():
            entry = flow.calls.get(pc)
            if entry is not None and entry in flows:
                if entry not in returns:
                    returns[entry] = flows[entry].reachable_from(entry) & flows[entry].returns
                successors[pc].append(entry)
                for end in returns[entry]:
                    successors[end].append(pc + INSTRUCTION_SIZE)
        return successors

    def _settle(self) -> None:
        predecessors: dict[int, list[int]] = {}
        for pc, onward in self._successors.items():
            for to in onward:
                predecessors.setdefault(to, []).append(pc)
        pending = dict.fromkeys(self._code)
        while pending:
            pc, _ = pending.popitem()
            needed = self._before(pc)
            if needed != self._needed[pc]:
                self._needed[pc] = needed
                pending |= dict.fromkeys(predecessors.get(pc, ()))

    def _after(self, pc: int) -> int:
        needed = 0
        for to in self._successors[pc]:
            needed |= self._needed.get(to, 0)
        return needed

    def _before(self, pc: int) -> int:
        part, needed = self._part(pc), self._after(pc)
        if part.guard is None:
            needed &= ~sum({1 << slot for slot, _ in part.results})
        needed |= any(transfer.loaded and transfer.space in ON_STACK for transfer in part.transfers) << _STACK
        return needed | sum({1 << slot for term in _read_by(part) for slot in term.slots})

    def _part(self, pc: int) -> Instruction:
        whole, needed = self._code[pc], self._after(pc)
        control = whole.control
        if control is not None and control.kind in ("open", "leave", "join", "meet", "gather"):
            control = None
        transfers = (self._cut(transfer, needed) for transfer in whole.transfers)
        return Instruction(
            whole.guard,
            tuple(pair for pair in whole.assignments if needed >> pair[0] & 1),
            tuple(transfer for transfer in transfers if transfer is not None),
            control,
        )

    @staticmethod
    def _cut(transfer: Transfer, needed: int) -> Transfer | None:
        loaded = tuple(pair for pair in transfer.loaded if needed >> pair[0] & 1)
        stored = transfer.stored if transfer.space in ON_STACK and needed >> _STACK & 1 else ()
        if transfer.space in ("local", "constant") and not loaded and not stored:
            return None
        return replace(transfer, loaded=loaded, stored=stored)
