"""Finds what a stopped warp was waiting for: the test that keeps it in a loop which polls memory."""

from collections.abc import Iterable, Iterator
from itertools import islice

from tracer.sass.emulate.history import Definition, Group
from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.emulate.machine import Machine
from tracer.sass.emulate.recorded_launch import Callbacks
from tracer.sass.emulate.runner import Runner
from tracer.sass.emulate.slicing import Slicer
from tracer.sass.emulate.storage import Storage
from tracer.sass.folding import Explainer, Support
from tracer.sass.isa.control_flow import Program
from tracer.sass.recover.back_solving import Solver
from tracer.sass.recover.register_check import RealRegisters, RegisterCheck
from tracer.sass.recover.stopped_warp import launch_state_of
from tracer.sass.results import Spin
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import Lane, Warp
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory

_BUDGET = 20_000  # instructions, for each loop
_LONGEST_LOOP = 256  # instructions, with what it calls
_LOOPS_TRIED = 4


def find_spins(evidence: Evidence, memory: Memory) -> Iterator[Spin]:
    """For each loop that a captured lane stands in, and that may do nothing but wait."""
    stop, program = evidence.stop, Program(evidence.code)
    standing: dict[frozenset[int], tuple[int, Lane]] = {}
    for index, warp in enumerate(stop.warps if stop else ()):
        for lane in {lane.pc: lane for lane in reversed(warp.lanes)}.values():
            if loop := polling_loop(program, (lane.pc, *warp.callers * lane.active)):
                standing.setdefault(loop, (index, lane))
    for loop, (index, lane) in islice(standing.items(), _LOOPS_TRIED):
        assert stop
        if state := launch_state_of(evidence, memory, stop, index):
            yield from spins_in(program, state, stop.warps[index], lane.index, loop)


def polling_loop(program: Program, stack: Iterable[int]) -> frozenset[int] | None:
    """The innermost loop around a stack's places, if it reads memory and stores nothing."""
    loop = next(filter(None, (_loop_through(program, pc) for pc in stack)), frozenset[int]())
    body = _with_callees(program, loop)
    transfers = [t for _, lifted in program.instructions(body) for t in lifted.transfers]
    kinds = {t.kind for t in transfers if t.space not in ("constant", "local")}
    return loop if len(body) <= _LONGEST_LOOP and kinds and "write" not in kinds else None


def _loop_through(program: Program, start: int) -> frozenset[int]:
    """The shortest way back to an instruction. With exit barriers, it need not be in one piece."""
    flow = program.flow(start)
    distances = flow.distances(frozenset([start])) if flow else {}
    way: list[int] = []
    while flow and way[-1:] != [start]:
        onward = [to for to in flow.successors[way[-1] if way else start] if to in distances]
        if not onward:
            break
        way.append(min(onward, key=distances.__getitem__))
    return frozenset(way)


def _with_callees(program: Program, loop: frozenset[int]) -> frozenset[int]:
    """In a debug build, even an atomic is a call."""
    callees = (flow.calls.get(pc) for pc in loop if (flow := program.flow(pc)))
    return loop.union(*map(program.callee_body, callees))


def _ways_out(program: Program, loop: frozenset[int]) -> dict[int, bool]:
    """The branches that can leave it, each with the outcome that stays inside."""
    ways = {}
    for pc, lifted in program.instructions(sorted(loop)):
        if lifted.guard is not None and lifted.control and lifted.control.kind in ("jump", "exit", "return"):
            stays_if_taken = any(target in loop for target in lifted.control.targets)
            if stays_if_taken != (pc + INSTRUCTION_SIZE in loop):
                ways[pc] = stays_if_taken
    return ways


def spins_in(
    program: Program, state: LaunchState, warp: Warp, lane: int, loop: frozenset[int]
) -> Iterator[Spin]:
    """The warp may have been through the loop before, so the turn that fits its registers counts."""
    runner = Runner(Machine(program, state, Storage(state, settled=True)), _BUDGET)
    machine, real, ways = runner.machine, RealRegisters(warp), _ways_out(program, loop)
    changing = program.changed_by(loop)
    real.values = {slot: values for slot, values in real.values.items() if slot not in changing}
    best: dict[int, tuple[RegisterCheck, Definition, tuple[int, ...]]] = {}

    def look(group: Group) -> bool:
        instruction = program.instruction(group.pc)
        if not (group.mask >> lane & 1 and instruction and instruction.guard):
            return False
        test = machine.evaluate(instruction.guard, group.pc, group.mask)
        if test.unknown >> lane & 1 or bool(test.value[lane]) == ways[group.pc]:
            check = RegisterCheck.compare(real, machine.registers, machine.time, 1 << lane, runner.clobbered)
            if group.pc not in best or check.differing < best[group.pc][0].differing:
                best[group.pc] = check, test, group.frame.calls
        return len(best) == len(ways) and not any(check.differing for check, _, _ in best.values())

    runner.run(Callbacks(frozenset(ways), look, aims=frozenset(ways)))
    for pc, (check, test, callers) in best.items():
        slicer = Slicer(machine)
        node = slicer.node(test, lane)
        Solver().solve([node], check.unknowns(slicer, 1 << lane))
        explainer = Explainer(runner, slicer, Support(stopped=True), check.time, (pc, *callers))
        yield Spin(
            pc=pc,
            callers=callers,
            block=warp.block,
            thread=state.thread(lane),
            loop=_with_callees(program, loop),
            condition=explainer.condition(node, ways[pc]),
            fits_registers=not check.differing,
        )
