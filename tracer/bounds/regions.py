"""What a stretch of code may do to a thread that is taken past it without running it."""

from collections.abc import Iterable
from dataclasses import dataclass

from tracer.bounds.needs import ON_STACK
from tracer.sass.isa import terms
from tracer.sass.isa.control_flow import Flow, Loop, Program
from tracer.sass.isa.terms import Transfer


@dataclass(frozen=True)
class Region:
    instructions: frozenset[int]
    changed: frozenset[int]  # registers
    frame_words: tuple[int, ...] | None  # that it stores to, from the stack pointer; None for any
    has_accesses: bool
    may_exit: bool


class Regions:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._branches: dict[int, tuple[int | None, Region]] = {}
        self._bodies: dict[Loop, Region] = {}
        self._heads: dict[int, Loop | None] = {}

    def loop_at(self, pc: int) -> Loop | None:
        if pc not in self._heads:
            self._heads[pc] = next((loop for loop in self._program.loops_around(pc) if loop.head == pc), None)
        return self._heads[pc]

    def body_of(self, loop: Loop) -> Region:
        if loop not in self._bodies:
            self._bodies[loop] = self._describe(self._flow(loop.head), loop.body)
        return self._bodies[loop]

    def after_branch(self, pc: int) -> tuple[int | None, Region]:
        """Where its ways meet, and what lies between. A run with no fault takes no way that traps."""
        if pc not in self._branches:
            flow = self._flow(pc)
            ends = frozenset(flow.exits | flow.returns)
            join = flow.join(pc, ends)
            between = flow.reachable_from(pc) if join is None else flow.between(pc, join, ends) | {pc}
            region = self._describe(flow, between)
            self._branches[pc] = (None if region.may_exit else join, region)
        return self._branches[pc]

    def _flow(self, pc: int) -> Flow:
        flow = self._program.flow(pc)
        assert flow is not None
        return flow

    def _describe(self, flow: Flow, addresses: Iterable[int]) -> Region:
        program, own = self._program, frozenset(addresses)
        callees = {flow.calls[pc] for pc in own & flow.calls.keys()}
        called = [
            lifted for entry in callees for _, lifted in program.instructions(program.callee_body(entry))
        ]
        direct = [transfer for _, lifted in program.instructions(own) for transfer in lifted.transfers]
        indirect = [transfer for lifted in called for transfer in lifted.transfers]
        # A function stores below its caller's frame, unless it was given a pointer into that.
        stores = [t for t in direct if t.kind != "read" and t.space in ON_STACK]
        stores += [
            t for t in indirect if t.kind != "read" and t.space in ON_STACK and _frame_offset(t) is None
        ]
        is_all_seen = all(program.callee_body(entry) for entry in callees)
        words: list[int] | None = [] if is_all_seen else None
        for store in stores:
            offset = _frame_offset(store)
            words = (
                None if words is None or offset is None else [*words, *range(offset, offset + store.size, 4)]
            )
        return Region(
            own,
            frozenset(program.changed_by(own)),
            None if words is None else tuple(words),
            any(transfer.space not in ("local", "constant") for transfer in direct + indirect),
            any(lifted.control is not None and lifted.control.kind == "exit" for lifted in called),
        )


def _frame_offset(transfer: Transfer) -> int | None:
    address = transfer.address
    parts = address.args if address.op == "add" else (address,)
    variable = [part for part in parts if part.op != "constant"]
    if transfer.space != "local" or [(p.op, p.detail) for p in variable] != [
        ("register", terms.STACK_POINTER)
    ]:
        return None
    return terms.to_signed(sum(part.detail for part in parts if part.op == "constant"), 32)
