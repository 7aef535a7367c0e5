"""Records each time that a warp comes to an instruction of interest."""

from dataclasses import dataclass, field

from tracer.sass.emulate.history import Definition, Frame, Group
from tracer.sass.emulate.machine import Machine
from tracer.sass.expression import SpaceName
from tracer.sass.isa.lanes import lanes_of, mask_of
from tracer.sass.isa.terms import STACK_POINTER, Transfer
from tracer.sass.recover.bad_addresses import AddressJudge, Suspicion


@dataclass(eq=False)
class Visit:
    pc: int
    time: int
    lanes: int
    frame: Frame
    registers: list[Definition]  # the first few, which hold the stack pointer and a call's arguments
    enabling: list[Definition] = field(default_factory=list)  # the instruction's own predicates
    transfer: Transfer | None = None
    address: Definition | None = None
    stored: list[Definition] = field(default_factory=list)
    suspects: dict[Suspicion, int] = field(default_factory=dict)

    @property
    def suspicion(self) -> Suspicion:
        return max((level for level, lanes in self.suspects.items() if lanes), default=Suspicion.NONE)

    @property
    def stack_pointer(self) -> Definition:
        return self.registers[STACK_POINTER]


def visit_call(machine: Machine, group: Group) -> Visit:
    suspects = {Suspicion.CERTAIN: group.mask}
    return Visit(group.pc, machine.time, group.mask, group.frame, machine.registers[:16], suspects=suspects)


def visit_access(machine: Machine, group: Group, bounds: AddressJudge | None) -> list[Visit]:
    """One visit for each of the instruction's transfers, unless its predicate turned every lane away."""
    instruction = machine.program.instruction(group.pc)
    visits = []
    for transfer in instruction.transfers if instruction else ():
        assert instruction is not None
        lanes, tests = group.mask, [term for term in (instruction.guard, transfer.enabled) if term]
        enabling = [machine.evaluate(test, group.pc, lanes) for test in tests]
        for test in enabling:
            lanes &= mask_of(test.value) | test.unknown
        if not lanes:
            continue
        address = machine.evaluate(transfer.address, group.pc, lanes)
        if transfer.stored and transfer is not instruction.transfers[0]:
            machine.carry(instruction.transfers[0], group.pc, lanes)
        stored = [machine.evaluate(word, group.pc, lanes) for word in transfer.stored]
        visit = Visit(
            group.pc,
            machine.time,
            lanes,
            group.frame,
            machine.registers[:2],
            enabling,
            transfer,
            address,
            stored,
        )
        if bounds:
            visit.suspects = judge(machine, bounds, visit, address)
        visits.append(visit)
    return visits


def judge(machine: Machine, bounds: AddressJudge, visit: Visit, address: Definition) -> dict[Suspicion, int]:
    transfer, lanes = visit.transfer, visit.lanes
    assert transfer is not None
    suspects = {Suspicion.UNKNOWN: lanes & address.unknown}
    if transfer.space == "local":
        suspects[Suspicion.CERTAIN] = bounds.overflowed(visit.stack_pointer) & lanes
    known = lanes & ~address.unknown
    for space, at, mask in machine.storage.resolve(transfer.space, address.value, known) if known else ():
        for level, found in bounds.judge(space, at, transfer.size, mask).items():
            suspects[level] = suspects.get(level, 0) | found
    return suspects


def addresses_of(machine: Machine, visit: Visit, meant: SpaceName = "global") -> dict[int, int | None]:
    """By lane, each in the terms of the space that it falls in, or of the one that it ran out of."""
    if visit.address is None or visit.transfer is None:
        return {}
    addresses: dict[int, int | None] = dict.fromkeys(lanes_of(visit.lanes))
    known = visit.lanes & ~visit.address.unknown
    for space, at, mask in machine.storage.resolve(visit.transfer.space, visit.address.value, known):
        start = (
            machine.launch_state.windows.get(meant)
            if space != meant and visit.transfer.space == "generic"
            else None
        )
        for lane in lanes_of(mask):
            whole = int(visit.address.value[lane])
            addresses[lane] = int(at[lane]) if start is None else (whole - start) % (1 << 32)
    return addresses
