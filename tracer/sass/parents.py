"""Finds the thread of a parent kernel that launched a child from the device."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

from tracer.sass.folding import Explainer, Support
from tracer.sass.guessing import guess_thread
from tracer.sass.history import Definition, Frame, Group
from tracer.sass.lanes import lanes_of
from tracer.sass.relaunch import Relaunch, WarpIndex, Watch
from tracer.sass.results import DeviceLaunch
from tracer.sass.runner import DEFAULT_BUDGET, Runner
from tracer.sass.runtime import is_launch, parameter_buffer
from tracer.sass.slicing import Slicer
from tracer.sass.terms import Cell
from tracer.session.addresses import AddressMap
from tracer.session.code import Function
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory
from tracer.session.places import Dim3

_MAX_WARPS = 256
_MAX_ARGUMENT_BYTES = 4096
_POINTERS = range(1 << 40, 1 << 57)


@dataclass(frozen=True)
class _Candidate:
    runner: Runner
    pc: int
    time: int
    frame: Frame
    lane: int
    words: dict[int, tuple[Definition, int]]  # what the thread stored for the child, by offset
    matching: int
    differing: int


def find_device_launch(
    evidence: Evidence,
    memory: Memory,
    addresses: AddressMap,
    *,
    parent: Function,
    grid: Dim3,
    block: Dim3,
    arguments: bytes,
    child_arguments: bytes,
    budget: int = DEFAULT_BUDGET,
) -> DeviceLaunch | None:
    """Runs the parent's warps until one passes `child_arguments`. A word that cannot be recomputed matches
    anything, and the launch that matches the most words wins."""
    launch = Relaunch(evidence.code, memory, parent, grid, block, arguments, None)
    layout = _child_layout(evidence)
    queue = deque(islice(launch.warps(), _MAX_WARPS))
    tried: set[WarpIndex] = set()
    best, guessed = None, False
    while queue and budget > 0 and not (best and best.matching == len(best.words)):
        warp = queue.popleft()
        if warp in tried:
            continue
        tried.add(warp)
        runner = launch.runner(warp, budget)
        candidates = _launches(runner, child_arguments[:_MAX_ARGUMENT_BYTES])
        budget -= runner.machine.time
        fitting = [c for c in (best, *candidates) if c and c.matching and not c.differing]
        best = max(fitting, key=lambda candidate: candidate.matching, default=None)
        if candidates and not guessed:
            guessed = True
            for offset, expression in _describe(candidates[0], layout).arguments.items():
                wanted = int.from_bytes(child_arguments[offset : offset + expression.bits // 8], "little")
                guess = guess_thread(expression, wanted, grid, block)
                queue.extendleft([launch.locate(*guess[:2])[0]] if guess and guess[2] == 0 else [])
    return _describe(best, layout) if best else None


def _child_layout(evidence: Evidence) -> tuple[tuple[int, int], ...]:
    entry = evidence.stop.grids[0].entry if evidence.stop and evidence.stop.grids else None
    child = evidence.code.function_at(entry or 0)
    return child.parameters if child else ()


def _launches(runner: Runner, wanted: bytes) -> list[_Candidate]:
    machine, found = runner.machine, list[_Candidate]()
    cells = [Cell(offset, min(len(wanted) - offset, 4)) for offset in range(0, len(wanted), 4)]

    def look(group: Group, callee: str) -> bool:
        buffer = parameter_buffer(machine, group.pc, group.mask) if is_launch(callee) else None
        if buffer is None:
            return False
        readings = machine.storage.load("global", buffer, group.mask, cells, group.pc)
        for lane in lanes_of(group.mask):
            stored = {c: r for c, r in zip(cells, readings, strict=True) if lane in r.own_lanes}
            outcomes = [
                int(reading.value[lane]) == int.from_bytes(wanted[cell.offset :][:4], "little")
                for cell, reading in stored.items()
                if not reading.unknown >> lane & 1
            ]
            words = {cell.offset: source[:2] for cell, r in stored.items() if (source := r.source(lane))}
            found.append(
                _Candidate(
                    runner,
                    group.pc,
                    machine.time,
                    group.frame,
                    lane,
                    words,
                    sum(outcomes),
                    outcomes.count(False),
                )
            )
        return any(c.words and c.matching == len(c.words) for c in found[-len(lanes_of(group.mask)) :])

    program, kernel = machine.program, machine.setting.kernel
    flows = filter(None, (program.flow(function.address) for function in (kernel, *program.code.functions)))
    calls = frozenset(
        pc for flow in flows for pc, entry in flow.calls.items() if is_launch(program.name_of(entry or 0))
    )
    runner.run(Watch(on_call=look, aims=calls))
    return found


def _describe(candidate: _Candidate, layout: tuple[tuple[int, int], ...]) -> DeviceLaunch:
    runner, setting = candidate.runner, candidate.runner.machine.setting
    slicer = Slicer(runner.machine)
    explainer = Explainer(runner, slicer, Support(), candidate.time, (candidate.pc, *candidate.frame.calls))
    nodes = {offset: slicer.node(*source) for offset, source in candidate.words.items()}
    arguments = {}
    for offset, node in nodes.items():
        upper = nodes.get(offset + 4) if offset % 8 == 0 and (offset, 4) not in layout else None
        if upper and ((offset, 8) in layout or (upper.value or 0) << 32 in _POINTERS):
            arguments[offset] = explainer.value(node, upper)
        elif offset - 4 not in arguments or arguments[offset - 4].bits < 64:
            arguments[offset] = explainer.value(node)
    return DeviceLaunch(
        pc=candidate.pc,
        block=setting.block_index,
        thread=setting.thread(candidate.lane),
        arguments=arguments,
        callers=candidate.frame.calls,
    )
