"""Explains a warp that the GPU stopped."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tracer.sass.accounts import Account
from tracer.sass.bounds import Bounds, Suspicion
from tracer.sass.chase import Chase, stops_of
from tracer.sass.expression import Certainty, Expression, Sum
from tracer.sass.flow import Program
from tracer.sass.folding import Support
from tracer.sass.landing import is_exact, vouched_for
from tracer.sass.lanes import EVERY_LANE, lanes_of, mask_of
from tracer.sass.machine import Machine
from tracer.sass.primitives import UNSIGNED
from tracer.sass.results import Access, WarpTrace
from tracer.sass.runner import Runner
from tracer.sass.setting import Setting, rank_of
from tracer.sass.slicing import Node, Slicer
from tracer.sass.solving import Solver
from tracer.sass.storage import Storage
from tracer.sass.visits import Visit, judge
from tracer.session.addresses import AddressMap
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import WARP_SIZE, Warp
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory

DEFAULT_BUDGET = 150_000
_SUSPECTS_BEFORE_STOP = 128  # instructions


@dataclass(frozen=True)
class _Approach:
    thrifty: bool = False
    distrustful: bool = False
    hurried: bool = False


@dataclass(frozen=True)
class _Finding:
    trace: WarpTrace
    suspicion: Suspicion = Suspicion.NONE
    settled: bool = False  # no other approach could do better
    withheld: bool = False
    hurried: bool = False

    @property
    def rank(self) -> tuple[bool, bool, Suspicion, bool, bool]:
        trace = self.trace
        confirmed = trace.certainty == "confirmed"
        return (
            self.settled,
            self.suspicion >= Suspicion.LIKELY,
            self.suspicion,
            confirmed,
            trace.method != "none",
        )


def trace_warp(
    evidence: Evidence,
    memory: Memory,
    addresses: AddressMap,
    warp: int,
    *,
    budget: int = DEFAULT_BUDGET,
    progress: Callable[[int], None] | None = None,
) -> WarpTrace:
    """Finds the guilty lanes of `Stop.warps[warp]`, and how their address was computed.

    `budget` bounds each run, in instructions, and `progress` is told the count now and then.
    """
    setting = _setting_of(evidence, memory, warp)
    if isinstance(setting, str):
        return WarpTrace(warp=warp, method="none", certainty="unknown", obstacles=(setting,))
    case = _Case(evidence, addresses, setting, warp, progress)
    if not case.targets:
        obstacle = "the warp did not stop at a memory access or an assertion in code that was captured"
        return WarpTrace(warp=warp, method="none", certainty="unknown", obstacles=(obstacle,))
    findings = [case.attempt(_Approach(thrifty=True), budget)]
    if findings[0].hurried:
        budget //= 8
    later = [_Approach(distrustful=True), _Approach(distrustful=True, hurried=True)]
    for approach in [_Approach(), *later] if findings[0].withheld else later:
        if not findings[-1].settled:
            findings.append(case.attempt(approach, budget))
    return max(findings, key=lambda finding: finding.rank).trace


def _setting_of(evidence: Evidence, memory: Memory, index: int) -> Setting | str:
    stop = evidence.stop
    if stop is None or not 0 <= index < len(stop.warps) or not stop.warps[index].lanes:
        return "no stopped warp was captured"
    warp = stop.warps[index]
    grid = next((grid for grid in stop.grids if grid.id == warp.grid), None)
    kernel = evidence.code.function_at(grid.entry) if grid and grid.entry is not None else None
    if grid is None or kernel is None:
        return "the kernel's code was not captured"
    if not all(0 <= lane.index < WARP_SIZE for lane in warp.lanes):
        return "the captured warp has lanes that no GPU has"
    return Setting(
        code=evidence.code,
        memory=memory,
        kernel=kernel,
        grid=grid.grid,
        block=grid.block,
        block_index=warp.block,
        first_thread=max(rank_of(warp.lanes[0].thread, grid.block) - warp.lanes[0].index, 0),
        grid_id=grid.id,
        warp=index,
    )


class _Case:
    def __init__(
        self,
        evidence: Evidence,
        addresses: AddressMap,
        setting: Setting,
        index: int,
        progress: Callable[[int], None] | None,
    ) -> None:
        assert evidence.stop is not None
        self._addresses = addresses
        self._setting = setting
        self._index = index
        self._progress = progress
        self._observations = evidence.stop.observations
        self._warp = warp = evidence.stop.warps[index]
        self._program = Program(evidence.code)
        self._bounds = Bounds(evidence, addresses, setting, warp)
        self._asserting = "assert" in (warp.exception or evidence.stop.exception).lower()
        self._exact_pc = self._asserting or warp.error_pc is not None
        self.targets = self._calls() if self._asserting else self._accesses(warp)

    def _calls(self) -> frozenset[int]:
        active = sum(1 << lane.index for lane in self._warp.lanes if lane.active)
        stops = stops_of(self._warp, self._setting.code)
        places = [
            pc - back for pc, lanes in stops.items() if lanes & active for back in (0, INSTRUCTION_SIZE)
        ]
        return frozenset(
            pc
            for pc, lifted in self._program.instructions(places)
            if lifted.control and lifted.control.kind == "call"
        )

    def _accesses(self, warp: Warp) -> frozenset[int]:
        """With no error PC: the access at which the lanes stand, or else those just before it."""
        standing = [lane.pc for lane in warp.lanes if lane.active][:1]
        before = [pc - INSTRUCTION_SIZE * n for pc in standing for n in range(_SUSPECTS_BEFORE_STOP)]
        for places in (
            [[warp.error_pc]]
            if warp.error_pc is not None
            else [standing if not warp.exception or warp.exception == "none" else [], before]
        ):
            found = [
                pc
                for pc, lifted in self._program.instructions(places)
                if any(t.space != "constant" for t in lifted.transfers)
                or (warp.error_pc and lifted.transfers)
            ]
            if found:
                return frozenset(found)
        return frozenset()

    def attempt(self, approach: _Approach, budget: int) -> _Finding:
        storage = Storage(self._setting, thrifty=approach.thrifty, distrustful=approach.distrustful)
        runner = Runner(Machine(self._program, self._setting, storage), budget, self._progress)
        runner.hurried = approach.hurried
        chase = Chase(runner, self._bounds, self._warp, self.targets, self._asserting)
        runner.run(chase)
        visit = chase.fault()
        if visit is None:
            obstacles = (
                "re-execution did not come to the faulting instruction",
                *_obstacles(runner, approach),
            )
            trace = WarpTrace(
                warp=self._index,
                method="none",
                certainty="unknown",
                instructions=runner.machine.time,
                obstacles=obstacles,
            )
            return _Finding(trace, withheld=storage.withheld, hurried=runner.hurried)
        return replace(
            self._explain(runner, chase, visit, approach), withheld=storage.withheld, hurried=runner.hurried
        )

    def _explain(self, runner: Runner, chase: Chase, visit: Visit, approach: _Approach) -> _Finding:
        slicer, solver = Slicer(runner.machine), Solver()
        landings = [landing for landing in chase.landings.values() if landing.time >= visit.time]
        survivors = [fact for landing in landings for fact in landing.unknowns(slicer, EVERY_LANE)]
        addresses = self._solve_addresses(runner.machine, slicer, solver, visit, survivors)
        guilty = self._guilty(visit)
        lane = guilty[0]
        account = Account(runner, slicer, visit, lane)
        solver.solve(account.nodes, survivors)

        matching, differing = (
            [n for each in landings for n in each.nodes(slicer, lane, matching=m)] for m in (True, False)
        )
        landed = any(landing.lanes >> lane & 1 and landing.matched for landing in landings)
        in_step = landed and not any(map(is_exact, differing))
        confirmed = (
            vouched_for(matching) - (solver.assumed - set(matching)) | solver.derived if in_step else set()
        )
        support = Support(
            frozenset(solver.observed),
            frozenset(confirmed),
            stopped=True,
            in_step=in_step and not runner.hurried,
        )

        skipped = runner.hurried
        access = account.access(support, None if skipped else chase.visits) if visit.transfer else None
        assertion = None if access else account.assertion(support)
        subject = access.address if access else assertion.condition if assertion else None
        certainty = self._certainty(subject, access, visit)
        recomputed = bool(solver.observed and visit.address and visit.address.unknown >> lane & 1) or skipped
        stack_pointer = slicer.node(visit.stack_pointer, lane).value
        obstacles = _obstacles(runner, approach) if recomputed or certainty != "confirmed" else []
        obstacles += self._doubts(visit, landed, bool(differing) and certainty != "confirmed")
        trace = WarpTrace(
            warp=self._index,
            method="recomputed" if recomputed else "re-executed",
            certainty=certainty,
            access=access,
            assertion=assertion,
            addresses=addresses,
            guilty=guilty,
            first_overrun=self._first_overrun(runner, slicer, chase.visits, visit, access)
            if access
            else None,
            call_depth=max(visit.frame.depth, self._warp.call_depth or 0) if skipped else visit.frame.depth,
            stack_bytes=None
            if stack_pointer is None or not self._setting.has_bank
            else self._setting.stack_top - stack_pointer,
            instructions=runner.machine.time,
            registers_matched=sum(landing.matched for landing in landings),
            registers_differing=sum(landing.differing for landing in landings),
            obstacles=tuple(obstacles),
        )
        suspect = visit.suspicion >= Suspicion.LIKELY
        settled = suspect and (
            certainty == "confirmed" or (certainty == "inferred" and in_step and not differing)
        )
        return _Finding(trace, visit.suspicion, settled)

    def _solve_addresses(
        self,
        machine: Machine,
        slicer: Slicer,
        solver: Solver,
        visit: Visit,
        survivors: list[tuple[Node, int]],
    ) -> dict[int, int | None]:
        """Each lane's address, in its own space's terms. Lanes that are solved here are judged again."""
        if visit.address is None or visit.transfer is None:
            return {}
        nodes = {lane: slicer.node(visit.address, lane) for lane in lanes_of(visit.lanes)}
        solver.solve(nodes.values(), survivors)
        values = [nodes[lane].value if lane in nodes else None for lane in range(WARP_SIZE)]
        unknown = mask_of(np.array([value is None for value in values]))
        array = np.array([value or 0 for value in values], UNSIGNED[visit.transfer.address.bits])
        solved = replace(visit.address, value=array, unknown=unknown)
        visit.suspects = judge(machine, self._bounds, visit.transfer, solved, visit.lanes)
        addresses: dict[int, int | None] = dict.fromkeys(nodes)
        for _, at, mask in machine.storage.resolve(visit.transfer.space, array, visit.lanes & ~unknown):
            addresses |= {lane: int(at[lane]) for lane in lanes_of(mask)}
        return addresses

    def _guilty(self, visit: Visit) -> tuple[int, ...]:
        lanes = visit.suspects.get(visit.suspicion) or visit.lanes
        if visit.suspicion == Suspicion.CERTAIN and visit.transfer and visit.transfer.space == "shared":
            lanes |= visit.suspects.get(Suspicion.LIKELY, 0)
        present = sum(1 << lane.index for lane in self._warp.lanes if lane.active or not self._asserting)
        return lanes_of(lanes & present or lanes)

    def _certainty(self, subject: Expression | None, access: Access | None, visit: Visit) -> Certainty:
        if subject is None or subject.value is None:
            return "unknown"
        if access and any(
            (seen.block, seen.thread, seen.address) == (access.block, access.thread, subject.value)
            for seen in self._observations
        ):
            return "confirmed"
        sure = subject.certainty in ("observed", "confirmed")
        return "confirmed" if sure and self._exact_pc and visit.suspicion >= Suspicion.LIKELY else "inferred"

    def _doubts(self, visit: Visit, landed: bool, differing: bool) -> list[str]:
        doubts = {
            "the GPU gave no error PC, so the instruction is the most suspect one near the stop": not self._exact_pc,
            "no lane's recomputed address is known to be bad": visit.suspicion < Suspicion.UNKNOWN,
            "the result could not be compared with the real registers": not landed,
            "some real registers differ from the recomputed ones: memory may have changed since it was read": differing,
        }
        return [doubt for doubt, applies in doubts.items() if applies]

    def _first_overrun(
        self, runner: Runner, slicer: Slicer, visits: list[Visit], fault: Visit, access: Access
    ) -> Access | None:
        """The first earlier visit outside the buffer that the faulting address was derived from."""
        extent = self._extent(access)
        for visit in visits:
            if extent is None or visit.time >= fault.time:
                break
            assert visit.address is not None and visit.transfer is not None
            for space, at, mask in runner.machine.storage.resolve(
                visit.transfer.space, visit.address.value, visit.lanes
            ):
                outside = (
                    mask_of((at < extent.start) | (at > max(extent.stop - access.size, 0)))
                    & mask
                    & ~visit.address.unknown
                )
                if outside and space == access.space:
                    first = Account(runner, slicer, visit, lanes_of(outside)[0]).access(
                        Support(stopped=True), visits
                    )
                    return first if self._extent(first) == extent else None
        return None

    def _extent(self, access: Access) -> range | None:
        if access.space == "local":
            return range(self._setting.stack_top)
        if access.space == "shared":
            return range(self._setting.shared_end) if self._setting.shared_end else None
        base = access.address.terms[0][1] if isinstance(access.address, Sum) else access.address
        buffer = self._addresses.live_at(base.value) if base.value else None
        return range(buffer.start, buffer.end) if buffer else None


def _obstacles(runner: Runner, approach: _Approach) -> list[str]:
    obstacles = {
        "a loop was not re-executed to its end; its last turn was recomputed from the registers": runner.hurried,
        "loaded values were taken from the registers, as memory may have changed since": approach.distrustful,
        "some memory that the warp read is not in the session": runner.machine.storage.missing,
        "the kernel's arguments were not captured": not runner.machine.setting.has_bank,
        "some branches depend on values that could not be recomputed": bool(runner.guessed)
        and not runner.hurried,
        "the warp ran code that was not captured": runner.strayed,
    }
    return [obstacle for obstacle, applies in obstacles.items() if applies]
