"""Finds the thread of a parent kernel that launched a child from the device."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from tracer.sass.emulate.device_runtime import is_launch, parameter_buffer
from tracer.sass.emulate.history import Definition, Frame, Group
from tracer.sass.emulate.recorded_launch import Callbacks, Relaunch, WarpIndex
from tracer.sass.emulate.runner import DEFAULT_BUDGET, Runner
from tracer.sass.emulate.slicing import Slicer
from tracer.sass.folding import Explainer, Support
from tracer.sass.isa.lanes import lanes_of
from tracer.sass.isa.terms import Cell
from tracer.sass.recover.access_expressions import base_of
from tracer.sass.recover.thread_guesses import guess_thread
from tracer.sass.results import DeviceLaunch
from tracer.session.addresses import AddressMap
from tracer.session.code import Function
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory
from tracer.session.places import Dim3

_MAX_WARPS = 256
_MAX_ARGUMENT_BYTES = 4096
_HIGH_POINTERS = range(1 << 40, 1 << 57)  # a lower value may as well be two small fields of a struct

_Layout = tuple[tuple[int, int], ...]  # the offset and size of each argument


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
    wanted, best = child_arguments[:_MAX_ARGUMENT_BYTES], None
    for warp in dict.fromkeys(
        chain(_guess_warps(launch, wanted, layout, addresses), islice(launch.warps(), _MAX_WARPS))
    ):
        if budget <= 0 or (best and best.matching == len(best.words)):
            break
        runner = launch.runner(warp, budget)
        fitting = [c for c in (best, *_launches(runner, wanted)) if c and c.matching and not c.differing]
        best = max(fitting, key=lambda candidate: candidate.matching, default=None)
        budget -= runner.machine.time
    return _describe(best, layout, addresses) if best else None


def _guess_warps(
    launch: Relaunch, wanted: bytes, layout: _Layout, addresses: AddressMap
) -> Iterator[WarpIndex]:
    """Few threads launch, so the first warp is made to. That shows how the arguments follow from indices."""
    runner = launch.runner(((0, 0, 0), 0), DEFAULT_BUDGET // 4)
    for candidate in _launches(runner, wanted, insistent=True)[:1]:
        for offset, expression in _describe(candidate, layout, addresses).arguments.items():
            value = int.from_bytes(wanted[offset : offset + expression.bits // 8], "little")
            guess = guess_thread(expression, value, launch.launch_state.grid, launch.launch_state.block)
            if guess and guess[2] == 0:
                yield launch.locate(*guess[:2])[0]


def _child_layout(evidence: Evidence) -> _Layout:
    entry = evidence.stop.grids[0].entry if evidence.stop and evidence.stop.grids else None
    child = evidence.code.function_at(entry or 0)
    return child.parameters if child else ()


def _launches(runner: Runner, wanted: bytes, *, insistent: bool = False) -> list[_Candidate]:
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
        return insistent or any(
            c.words and c.matching == len(c.words) for c in found[-len(lanes_of(group.mask)) :]
        )

    program, kernel = machine.program, machine.launch_state.kernel
    flows = filter(None, (program.flow(function.address) for function in (kernel, *program.code.functions)))
    calls = frozenset(
        pc for flow in flows for pc, entry in flow.calls.items() if is_launch(program.name_of(entry or 0))
    )
    runner.run(Callbacks(on_call=look, aims=calls, insistent=insistent))
    return found


def _describe(candidate: _Candidate, layout: _Layout, addresses: AddressMap) -> DeviceLaunch:
    runner, launch_state = candidate.runner, candidate.runner.machine.launch_state
    slicer = Slicer(runner.machine)
    explainer = Explainer(runner, slicer, Support(), candidate.time, (candidate.pc, *candidate.frame.calls))
    nodes = {offset: slicer.node(*source) for offset, source in candidate.words.items()}
    arguments = {}
    for offset, node in nodes.items():
        upper = nodes.get(offset + 4) if offset % 8 == 0 and (offset, 4) not in layout else None
        whole = explainer.value(node, upper) if upper else None
        base = (whole and base_of(whole).value) or 0
        if whole and (
            (offset, 8) in layout
            or addresses.live_at(base)
            or addresses.freed_at(base)
            or base in _HIGH_POINTERS
        ):
            arguments[offset] = whole
        elif offset - 4 not in arguments or arguments[offset - 4].bits < 64:
            arguments[offset] = explainer.value(node)
    return DeviceLaunch(
        pc=candidate.pc,
        block=launch_state.block_index,
        thread=launch_state.thread(candidate.lane),
        arguments=arguments,
        callers=candidate.frame.calls,
    )
