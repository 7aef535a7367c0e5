"""Follows a re-executed warp to its fault, and on to where the real one stopped."""

from tracer.sass.emulate.device_runtime import is_assertion
from tracer.sass.emulate.history import Group
from tracer.sass.emulate.runner import Observer, Runner
from tracer.sass.recover.bad_addresses import AddressJudge, Suspicion
from tracer.sass.recover.register_check import RealRegisters, RegisterCheck
from tracer.sass.recover.visits import Visit, visit_access, visit_call
from tracer.session.code import INSTRUCTION_SIZE, Code
from tracer.session.device import Warp

# A warp runs on after a fault. The longest seen: 127 instructions after a load, 5,300 after a store.
_RUN_ON = 600
LONGEST_RUN_ON = 12_000


class FaultSearch(Observer):
    """`targets` are the instructions that may have faulted: accesses, or calls that report an assertion."""

    def __init__(
        self, runner: Runner, bounds: AddressJudge, warp: Warp, targets: frozenset[int], asserting: bool
    ) -> None:
        self._runner = runner
        self._machine = runner.machine
        self._bounds = bounds
        self._real = RealRegisters(warp)
        self._targets = targets
        self._asserting = asserting
        self._stops = stops_of(warp, self._machine.launch_state.code)
        self._present = sum(self._stops.values())
        code = self._machine.launch_state.code
        self._in_runtime = asserting or any(code.function_at(lane.pc) is None for lane in warp.lanes)
        self._pending = 0  # lanes that made a suspect visit and have not come to their stop since
        self._suspected = 0
        self._certain = False
        self.visits: list[Visit] = []
        self.checks: dict[int, RegisterCheck] = {}  # the best at each stop
        self.watched = frozenset(self._stops) | (frozenset() if asserting else targets)

    def goals(self, mask: int) -> list[tuple[int, frozenset[int]]]:
        heading = [(mask & self._pending & lanes, frozenset([pc])) for pc, lanes in self._stops.items()]
        heading.append((mask & ~(self._pending & self._present), self._targets))
        return [(lanes, pcs) for lanes, pcs in heading if lanes]

    def call(self, group: Group, callee: str) -> None:
        if self._asserting and is_assertion(callee) and group.pc in self._targets:
            self._record(visit_call(self._machine, group))

    def arrive(self, group: Group) -> int:
        going_on = group.mask & ~self._check_registers(group)
        if group.pc in self._targets and not self._asserting and going_on:
            for visit in visit_access(self._machine, Group(group.pc, going_on, group.frame), self._bounds):
                self._record(visit)
            if (
                not self._suspected or self._targets <= self._stops.keys()
            ):  # a checker stops at the access itself
                going_on &= ~self._check_registers(group)
        return going_on

    def _record(self, visit: Visit) -> None:
        self.visits.append(visit)
        if visit.suspicion >= Suspicion.STRAY:  # the debugger can read some pages that a kernel cannot
            self._suspected |= visit.lanes
        if visit.suspicion >= Suspicion.UNKNOWN:
            self._pending |= visit.lanes
            self.past_goal = self.past_goal or self._runner.hurried
        if visit.suspicion == Suspicion.CERTAIN and not self._certain:
            self._certain = self.past_goal = True
            self.deadline = visit.time + LONGEST_RUN_ON
            self.checks.clear()

    def _check_registers(self, group: Group) -> int:
        """Returns the lanes whose state is the real one, so that their run is over."""
        lanes = group.mask & self._stops.get(group.pc, 0)
        if not lanes or not self.visits:
            return 0
        machine = self._machine
        registers = machine.registers
        check = RegisterCheck.compare(self._real, registers, machine.time, lanes, self._runner.clobbered)
        if self._in_runtime:  # the registers are those of a routine that is not followed
            check = RegisterCheck(machine.time, lanes, {}, 0, 0)
        best = self.checks.get(group.pc)
        if best is None or self._rank(check) > self._rank(best):
            self.checks[group.pc] = check
        self._pending &= ~lanes if not self.past_goal else -1
        if not lanes & self._suspected or (check.differing and not self._runner.hurried):
            return 0
        self.checks[group.pc] = check
        self._suspected &= ~lanes
        if not self._suspected & self._present:
            self.deadline = machine.time
        return lanes

    @staticmethod
    def _rank(check: RegisterCheck) -> tuple[float, int]:
        return -check.differing / max(check.lanes.bit_count(), 1), check.lanes.bit_count()

    def fault(self) -> Visit | None:
        """The first visit that must have faulted, or else the most suspect of those just before the stop."""
        certain = next((visit for visit in self.visits if visit.suspicion == Suspicion.CERTAIN), None)
        if certain or not self.visits:
            return certain
        end = max((check.time for check in self.checks.values()), default=None)
        earlier = [visit for visit in self.visits if end is None or visit.time <= end] or self.visits
        recent = [visit for visit in earlier if end is None or visit.time >= earlier[-1].time - _RUN_ON]
        worst = max(visit.suspicion for visit in recent)
        suspects = [visit for visit in recent if visit.suspicion == worst]
        # Only a known bound shows where a run of bad addresses began. Otherwise the stop is the best guide.
        began = worst == Suspicion.LIKELY and (suspects[0] is not recent[0] or end is None)
        time = (suspects[0] if began else suspects[-1]).time
        return next(visit for visit in suspects if visit.time == time)  # of a copy's two halves, the load


def stops_of(warp: Warp, code: Code) -> dict[int, int]:
    """The lanes at each PC. A lane inside the device runtime counts as just back from its call."""
    returning = next((pc for pc in warp.callers if code.function_at(pc - INSTRUCTION_SIZE)), None)
    stops: dict[int, int] = {}
    for lane in warp.lanes:
        pc = lane.pc if code.function_at(lane.pc) or returning is None else returning
        stops[pc] = stops.get(pc, 0) | 1 << lane.index
    return stops
