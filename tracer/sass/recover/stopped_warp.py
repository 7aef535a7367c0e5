"""Explains a warp that the GPU stopped: runs it again, in ever more sceptical ways until one fits."""

from collections.abc import Callable
from dataclasses import replace

from tracer.sass.emulate.device_runtime import RETURN_ADDRESS
from tracer.sass.emulate.launch_state import LaunchState, rank_of
from tracer.sass.emulate.machine import Machine
from tracer.sass.emulate.runner import DEFAULT_BUDGET, Runner
from tracer.sass.emulate.storage import Storage
from tracer.sass.expression import Expression, Opaque
from tracer.sass.isa.control_flow import Program
from tracer.sass.recover.bad_addresses import AddressJudge
from tracer.sass.recover.fault_search import FaultSearch, stops_of
from tracer.sass.recover.run_evidence import RunEvidence, StoppedWarp, conclude
from tracer.sass.results import WarpTrace
from tracer.session.addresses import AddressMap
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import WARP_SIZE, Stop, Warp
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory

_SUSPECTS_BEFORE_STOP = 128  # instructions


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

    The runs share `budget`, in instructions, but each that runs its loops gets an eighth at least.
    `progress` is told a run's count now and then.
    """
    case = _open_case(evidence, memory, addresses, warp)
    if isinstance(case, str):
        return WarpTrace(warp=warp, method="none", certainty="unknown", obstacles=(case,))
    return _best_run(case, budget, progress).trace


def trace_register(
    evidence: Evidence, memory: Memory, addresses: AddressMap, warp: int, lane: int, register: int
) -> Expression:
    """How a lane of `Stop.warps[warp]` came by the value that a general register holds at the stop."""
    lanes = evidence.stop.warps[warp].lanes if evidence.stop else []
    held = next(
        (each.registers[4 * register : 4 * register + 4] for each in lanes if each.index == lane), b""
    )
    if not held:
        return Opaque(value=None, bits=32, certainty="unknown", reason="the register was not captured")
    case = _open_case(evidence, memory, addresses, warp)
    if isinstance(case, str):
        reason = case
    elif case.asserting:
        reason = "the routine that reports an assertion has used the registers"
    elif found := _best_run(replace(case, register=(lane, register)), DEFAULT_BUDGET, None).register:
        return found
    else:
        reason = "not set on the way here, or not to the value that re-execution gives"
    return Opaque(value=int.from_bytes(held, "little"), bits=32, certainty="observed", reason=reason)


def _best_run(case: StoppedWarp, budget: int, progress: Callable[[int], None] | None) -> RunEvidence:
    def attempt(storage: Storage, instructions: int) -> tuple[RunEvidence, Runner]:
        runner = Runner(Machine(case.program, case.launch_state, storage), instructions, progress)
        search = FaultSearch(runner, case.bounds, case.warp, case.targets, case.asserting)
        runner.run(search)
        return conclude(case, runner, search), runner

    best, first = attempt(Storage(case.launch_state, thrifty=True), budget)
    spare = 0 if first.hurried else budget - first.machine.time
    retries: list[tuple[Storage, bool]] = []  # each with whether it runs its loops
    if first.hurried or spare >= first.machine.time:  # or they would be cut short where it was not
        retries += [(Storage(case.launch_state), True)] if first.machine.storage.withheld else []
        retries += (
            [(Storage(case.launch_state, yielding=True), True)] if first.machine.storage.exposed else []
        )
    retries += [(Storage(case.launch_state, distrustful=True), runs_loops) for runs_loops in (True, False)]
    for storage, runs_loops in retries:
        if not best.settled:
            finding, runner = attempt(storage, max(spare, budget // 8) if runs_loops else 0)
            best = max(best, finding, key=lambda finding: finding.rank)
            spare -= runner.machine.time
    return best


def _open_case(evidence: Evidence, memory: Memory, addresses: AddressMap, index: int) -> StoppedWarp | str:
    """The case, or why there is none."""
    stop = evidence.stop
    if stop is None or not 0 <= index < len(stop.warps) or not stop.warps[index].lanes:
        return "no stopped warp was captured"
    warp = stop.warps[index]
    if not all(0 <= lane.index < WARP_SIZE for lane in warp.lanes):
        return "the captured warp has lanes that no GPU has"
    launch_state = launch_state_of(evidence, memory, stop, index)
    if launch_state is None:
        return "the kernel's code was not captured"
    program = Program(evidence.code)
    asserting = "assert" in (warp.exception or stop.exception).lower()
    targets = _suspect_calls(program, warp) if asserting else _suspect_accesses(program, stop, warp)
    if not targets:
        return "the warp did not fault at a load, a store or an assertion in code that was captured"
    bounds = AddressJudge(evidence, addresses, launch_state, warp)
    return StoppedWarp(
        index, warp, launch_state, program, addresses, bounds, stop.observations, targets, asserting
    )


def launch_state_of(evidence: Evidence, memory: Memory, stop: Stop, index: int) -> LaunchState | None:
    warp = stop.warps[index]
    grid = next((grid for grid in stop.grids if grid.id == warp.grid), None)
    kernel = evidence.code.function_at(grid.entry) if grid and grid.entry is not None else None
    if grid is None or kernel is None:
        return None
    return LaunchState(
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


def _suspect_calls(program: Program, warp: Warp) -> frozenset[int]:
    """A warp that failed an assertion stands at the call that reports it, or just after."""
    active = sum(1 << lane.index for lane in warp.lanes if lane.active)
    stops = [pc for pc, lanes in stops_of(warp, program.code).items() if lanes & active]
    # When lanes have diverged, cuda-gdb can give a stale PC. The return address is still in its registers.
    links = [
        int.from_bytes(lane.registers[4 * RETURN_ADDRESS :][:8], "little")
        for lane in warp.lanes
        if lane.active
    ]
    nearby = program.instructions(pc - back for pc in {*stops, *links} for back in (0, INSTRUCTION_SIZE))
    return frozenset(pc for pc, lifted in nearby if lifted.control and lifted.control.kind == "call")


def _suspect_accesses(program: Program, stop: Stop, warp: Warp) -> frozenset[int]:
    if warp.error_pc is not None:
        return frozenset(pc for pc, lifted in program.instructions([warp.error_pc]) if lifted.transfers)
    standing = [lane.pc for lane in warp.lanes if lane.active][:1]
    if standing and program.is_trap(standing[0] - INSTRUCTION_SIZE):  # the frame did not fit the stack
        overflowed = "stack" in (warp.exception or stop.exception).lower()
        return frozenset(
            pc for pc, lifted in program.instructions(standing) if lifted.transfers and overflowed
        )
    before = [pc - INSTRUCTION_SIZE * n for pc in standing for n in range(_SUSPECTS_BEFORE_STOP)]
    accesses = [
        pc
        for pc, lifted in program.instructions(before)
        if any(t.space != "constant" for t in lifted.transfers)
    ]
    # With no exception, a checker has stopped the warp at the access itself.
    return frozenset(standing if stop.exception == "none" and accesses[:1] == standing else accesses)
