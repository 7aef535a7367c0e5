"""Weighs one run of a stopped warp against the real registers, and says what it shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.emulate.runner import Runner
from tracer.sass.emulate.slicing import Node, Slicer
from tracer.sass.expression import Certainty, Expression
from tracer.sass.folding import Explainer, Support
from tracer.sass.isa.control_flow import Program
from tracer.sass.isa.lanes import EVERY_LANE, lanes_of, mask_of
from tracer.sass.recover.access_expressions import AccessDescriber, extent_of
from tracer.sass.recover.back_solving import Solver
from tracer.sass.recover.bad_addresses import AddressJudge, Suspicion
from tracer.sass.recover.fault_search import LONGEST_RUN_ON, FaultSearch
from tracer.sass.recover.guilty_lanes import guilty_lanes
from tracer.sass.recover.read_only_buffers import ReadOnlyBuffers
from tracer.sass.recover.register_check import RegisterCheck, is_exact, vouched_for
from tracer.sass.recover.visits import Visit, addresses_of, judge
from tracer.sass.results import Access, WarpTrace
from tracer.session.addresses import AddressMap
from tracer.session.device import WARP_SIZE, Observation, Warp

_EARLIER_VISITS = 48  # solving each takes as long as a thousand instructions
_UNEXPLAINED = (Suspicion.NONE, Suspicion.UNKNOWN)


@dataclass(frozen=True)
class StoppedWarp:
    """What every run of one warp has in common."""

    index: int
    warp: Warp
    launch_state: LaunchState
    program: Program
    addresses: AddressMap
    bounds: AddressJudge
    observations: list[Observation]
    targets: frozenset[int]
    asserting: bool
    register: tuple[int, int] | None = None  # a lane and a register to explain too


@dataclass(frozen=True)
class RunEvidence:
    trace: WarpTrace
    suspicion: Suspicion = Suspicion.NONE
    contradicted: bool = False  # by a real register
    settled: bool = False  # no other way to run the warp could do better
    register: Expression | None = None

    @property
    def rank(self) -> tuple[bool, ...]:
        found, suspect = self.trace.method != "none", self.suspicion >= Suspicion.LIKELY
        explained = self.suspicion >= Suspicion.UNKNOWN and not self.contradicted
        return self.settled, explained and suspect, explained, suspect, found


def conclude(case: StoppedWarp, runner: Runner, search: FaultSearch) -> RunEvidence:
    visit = search.fault()
    if visit is None:
        obstacles = ("re-execution did not come to the faulting instruction", *runner.obstacles)
        count = runner.machine.time
        return RunEvidence(
            WarpTrace(
                warp=case.index, method="none", certainty="unknown", instructions=count, obstacles=obstacles
            )
        )
    weighing = _Weighing(case, runner, search, visit)
    return weighing.assertion() if case.asserting else weighing.access()


class _Weighing:
    def __init__(self, case: StoppedWarp, runner: Runner, search: FaultSearch, visit: Visit) -> None:
        self._case = case
        self._runner = runner
        self._visits = search.visits
        self._visit = visit
        self._slicer = Slicer(runner.machine)
        self._solver = Solver()
        self._checks = [
            check.without_strays(self._slicer) for check in search.checks.values() if check.time >= visit.time
        ]

    def assertion(self) -> RunEvidence:
        """The runtime has used the registers by now. The check is that just the same lanes fail again."""
        visit, runner = self._visit, self._runner
        real = sum(1 << lane.index for lane in self._case.warp.lanes if lane.active)
        guilty = lanes_of(visit.lanes & real or visit.lanes)
        describer = AccessDescriber(runner, self._slicer, visit, guilty[0])
        recomputed = any(test.value is None for test, _ in describer.outcomes[:1])
        self._solver.solve(describer.nodes, describer.outcomes[:1])
        agrees = visit.lanes == real and not recomputed and not runner.hurried
        confirmed = frozenset(test for test, _ in describer.outcomes[:1] if agrees)
        assertion = describer.assertion(Support(confirmed=confirmed, stopped=True, in_step=agrees))
        certainty: Certainty = (
            "unknown" if assertion.condition is None else "confirmed" if agrees else "inferred"
        )
        doubts = [] if visit.lanes & real else ["other lanes fail the assertion when it is recomputed"]
        trace = replace(self._trace(guilty, certainty, recomputed, doubts), assertion=assertion)
        return RunEvidence(
            trace, Suspicion.UNKNOWN if recomputed else Suspicion.CERTAIN, bool(doubts), settled=agrees
        )

    def access(self) -> RunEvidence:
        runner = self._runner
        solved = self._solve_addresses(self._visit, from_registers=True)
        for _ in range(_EARLIER_VISITS):
            if not (earlier := self._earlier_fault()):
                break
            self._visit, solved = earlier
        visit = self._visit
        guilt = guilty_lanes(
            self._case.warp, self._case.addresses, runner, self._slicer, solved, self._checks
        )
        guilty, lane = guilt.lanes, guilt.lanes[0]
        describer = AccessDescriber(runner, self._slicer, visit, lane)
        self._solver.solve(describer.nodes, self._survivors(1 << lane))

        support, differing = self._support(lane)
        access = describer.access(support, None if runner.hurried else self._visits)
        if support.in_step and not differing and access.address.certainty == "inferred" and guilt.borne_out:
            steady = ReadOnlyBuffers(self._case.launch_state, self._case.addresses)
            access = describer.access(
                replace(support, steady=steady), None if runner.hurried else self._visits
            )
        warp = self._case.warp
        bystander = warp.error_pc is not None and warp.exception is None and not self._case.observations
        guessed_lane = bystander or not guilt.singled_out or self._solver.supposed_null
        certainty = self._certainty(access)
        certainty = "inferred" if guessed_lane and certainty == "confirmed" else certainty
        doubts = {
            "the GPU gave no error PC, so the instruction is the most suspect one": len(self._case.targets)
            > 1,
            "no lane's recomputed address is known to be bad": visit.suspicion == Suspicion.NONE,
            "the warp that faulted had exited, so this is another that ran the same code": bystander,
            "which of the warp's lanes faulted is a guess": guessed_lane and not bystander,
            "the allocator's result was lost, but only a null would fault": self._solver.supposed_null,
            "the registers that held the address were overwritten": support.in_step
            and access.address.certainty == "inferred",
            "the result could not be compared with the real registers": not self._check_of(lane),
            "some real registers differ, so memory may have changed since the warp read it": differing,
        }
        assert visit.address is not None
        recomputed = bool(visit.address.unknown >> lane & 1) or runner.hurried
        trace = replace(
            self._trace(
                guilty, certainty, recomputed, [doubt for doubt, applies in doubts.items() if applies]
            ),
            access=access,
            addresses=addresses_of(runner.machine, solved, access.space),
            first_overrun=self._first_overrun(access),
        )
        agrees = certainty == "confirmed" or (support.in_step and not differing and certainty == "inferred")
        settled = (agrees or self._solver.supposed_null) and visit.suspicion not in _UNEXPLAINED
        register = self._register(*self._case.register) if self._case.register else None
        return RunEvidence(trace, visit.suspicion, differing, settled, register)

    def _survivors(self, lanes: int) -> Iterator[tuple[Node, int]]:
        """The real values of the lanes' registers that re-execution could not know."""
        return (fact for check in self._checks for fact in check.unknowns(self._slicer, lanes))

    def _check_of(self, lane: int) -> RegisterCheck | None:
        return next((check for check in self._checks if check.lanes >> lane & 1 and check.held), None)

    def _support(self, lane: int) -> tuple[Support, bool]:
        """What the lane's real registers bear out, and whether any of them differs."""
        check, solver = self._check_of(lane), self._solver
        matching, differing = (
            check.nodes(self._slicer, lane, matching=wanted) if check else [] for wanted in (True, False)
        )
        in_step = check is not None and not any(map(is_exact, differing))
        confirmed = (vouched_for(matching) - (solver.assumed - set(matching))) | solver.derived
        support = Support(stopped=True)
        if in_step:
            support = Support(
                frozenset(solver.observed),
                frozenset(confirmed),
                stopped=True,
                in_step=True,
                counted=not self._runner.uncounted >> lane & 1,
            )
        return support, bool(differing)

    def _register(self, lane: int, slot: int) -> Expression | None:
        """None unless the recomputed value is the real one."""
        check = self._check_of(lane)
        if check is None or slot not in check.held:
            return None
        definition, real = check.held[slot]
        node = self._slicer.node(definition, lane)
        self._solver.solve([node], self._survivors(1 << lane))
        if node.value != real[lane]:
            return None
        places = (next(each.pc for each in self._case.warp.lanes if each.index == lane),)
        explainer = Explainer(self._runner, self._slicer, self._support(lane)[0], check.time, places)
        if slot % 2 and slot - 1 in check.held:
            return explainer.upper_half(self._slicer.node(check.held[slot - 1][0], lane), node)
        return explainer.value(node)

    def _trace(
        self, guilty: tuple[int, ...], certainty: Certainty, recomputed: bool, doubts: list[str]
    ) -> WarpTrace:
        runner, launch_state, visit = self._runner, self._case.launch_state, self._visit
        obstacles = [] if launch_state.has_bank else ["the kernel's arguments were not captured"]
        if runner.machine.storage.distrustful:
            obstacles.append("memory has changed since the warp read it, so values were taken from registers")
        obstacles += runner.obstacles if recomputed or (certainty != "confirmed" and runner.guessed) else []
        pointer = self._slicer.node(visit.stack_pointer, guilty[0]).value
        return WarpTrace(
            warp=self._case.index,
            method="recomputed" if recomputed else "re-executed",
            certainty=certainty,
            guilty=guilty,
            call_depth=visit.frame.depth,
            stack_bytes=launch_state.stack_top - pointer
            if pointer is not None and launch_state.has_bank
            else None,
            instructions=runner.machine.time,
            registers_matched=sum(check.matched for check in self._checks),
            registers_differing=sum(check.differing for check in self._checks),
            obstacles=(*obstacles, *(doubts if certainty != "confirmed" else ())),
        )

    def _solve_addresses(self, visit: Visit, *, from_registers: bool) -> Visit:
        """Lanes whose address the real registers give away are judged again. Returns a copy that has them."""
        assert visit.address is not None
        if not visit.address.unknown & visit.lanes:
            return visit
        nodes = {lane: self._slicer.node(visit.address, lane) for lane in lanes_of(visit.lanes)}
        for lane, node in nodes.items():
            self._solver.solve([node], self._survivors(1 << lane if from_registers else 0))
        if from_registers:  # a value that was shuffled may have survived in another lane
            self._solver.solve(nodes.values(), self._survivors(EVERY_LANE))
        if (
            from_registers and not self._solver.is_complete
        ):  # a loop put many steps between a pointer and its use
            explainer = Explainer(self._runner, self._slicer, Support(), visit.time, (visit.pc,))
            for node in nodes.values():
                self._solver.infer(explainer.base_words(node), node)
        if all(node.value is None for node in nodes.values()):
            self._solver.suppose_null(nodes.values())
        values = [nodes[lane].value if lane in nodes else None for lane in range(WARP_SIZE)]
        solved = replace(
            visit.address,
            value=np.array([value or 0 for value in values], visit.address.value.dtype),
            unknown=mask_of(np.array([value is None for value in values])),
        )
        visit.suspects = judge(self._runner.machine, self._case.bounds, visit, solved)
        return replace(visit, address=solved)

    def _earlier_fault(self) -> tuple[Visit, Visit] | None:
        """The warp runs on after a fault. Now that more is known, the visit before may prove bad too."""
        visit = self._visit
        before = next((v for v in reversed(self._visits) if v.pc == visit.pc and v.time < visit.time), None)
        if before is None or (before.suspicion, visit.suspicion) != (Suspicion.UNKNOWN, Suspicion.CERTAIN):
            return None
        if self._runner.hurried or self._visits[-1].time - before.time > LONGEST_RUN_ON:
            return None
        solved = self._solve_addresses(before, from_registers=False)
        return (before, solved) if before.suspicion == Suspicion.CERTAIN else None

    def _certainty(self, access: Access) -> Certainty:
        address = access.address
        if address.value is None:
            return "unknown"
        if any(
            (o.block, o.thread, o.address) == (access.block, access.thread, address.value)
            for o in self._case.observations
        ):
            return "confirmed"
        located = self._case.warp.error_pc is not None or len(self._case.targets) == 1
        located &= self._visit.suspicion not in _UNEXPLAINED
        return "confirmed" if located and address.certainty in ("observed", "confirmed") else "inferred"

    def _first_overrun(self, access: Access) -> Access | None:
        """The first earlier visit outside the buffer that the faulting address was derived from."""
        case, storage = self._case, self._runner.machine.storage
        extent = extent_of(access, case.launch_state, case.addresses)
        if extent is None:
            return None
        for visit in (
            visit for visit in self._visits if visit.time < self._visit.time and visit.pc == access.pc
        ):
            assert visit.address is not None and visit.transfer is not None
            known = visit.lanes & ~visit.address.unknown
            for space, at, mask in storage.resolve(visit.transfer.space, visit.address.value, known):
                outside = mask_of((at < extent.start) | (at > max(extent.stop - access.size, 0))) & mask
                if outside and space == access.space:
                    describer = AccessDescriber(self._runner, self._slicer, visit, lanes_of(outside)[0])
                    first = describer.access(Support(stopped=True), self._visits)
                    return first if extent_of(first, case.launch_state, case.addresses) == extent else None
        return None
